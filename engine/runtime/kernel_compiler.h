// Compiles CUDA source to machine code with NVRTC. Equal sources compile once, and distinct ones in parallel. Results
// are cached in memory and on disk. It needs no GPU.
#pragma once

#include "engine/report/report.h"
#include "engine/runtime/disk_cache.h"

#include <memory>
#include <span>
#include <unordered_map>

namespace fuselens {

struct CompiledKernel {
    std::string cubin;
    std::string ptx;
    int registers = 0;
    int64_t spillBytes = 0; ///< Each thread spills this many bytes of registers to local memory.
};

/// It serves one thread at a time. NVRTC is loaded by the first call that needs it.
class KernelCompiler {
public:
    /// Caches results on disk in `cacheFolder`. If that is empty, they are cached in memory only.
    explicit KernelCompiler(const std::string& cacheFolder = defaultCacheFolder());

    /// Returns `fuselens/kernels` in the user's XDG cache folder, or an empty string for a user who has none.
    static std::string defaultCacheFolder();

    /// Returns one result for each kernel, and reads only its name and source. `arch` is 90 for sm_90.
    /// The cache hit or miss of each distinct source is added to `log`.
    std::vector<std::shared_ptr<const CompiledKernel>> compile(std::span<const KernelReport* const> kernels, int arch,
                                                               CompileReport* log = nullptr);

private:
    std::optional<DiskCache> m_disk;
    /// The memory cache is keyed by architecture, and then by source.
    std::map<int, std::unordered_map<std::string, std::shared_ptr<const CompiledKernel>>> m_memory;
    int64_t m_bytesInMemory = 0;
};

} // namespace fuselens
