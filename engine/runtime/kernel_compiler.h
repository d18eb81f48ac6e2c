// CUDA source to machine code, by NVRTC. Equal sources compile once, distinct ones in parallel, and results are kept in
// memory and on disk. It needs no GPU.
#pragma once

#include "engine/report/report.h"

#include <memory>
#include <span>

namespace fuselens {

struct CompiledKernel {
    std::string cubin;
    std::string ptx;
    int registers = 0;
    int64_t spillBytes = 0; ///< Stored to local memory by each thread, for want of registers.
};

/// For one thread at a time. NVRTC is loaded by the first call that needs it.
class KernelCompiler {
public:
    /// Keeps results on disk in `cacheFolder`; with an empty name, in memory only.
    explicit KernelCompiler(const std::string& cacheFolder = defaultCacheFolder());
    ~KernelCompiler();

    /// Forgets what is in memory, and changes the folder.
    void reset(const std::string& cacheFolder);

    /// `fuselens/kernels` in the user's XDG cache folder; empty for a user who has none.
    static std::string defaultCacheFolder();

    /// One result for each kernel, of which only the name and the source are read. `arch` is 90 for sm_90.
    /// What the caches did for each distinct source is added to `log`.
    std::vector<std::shared_ptr<const CompiledKernel>> compile(std::span<const KernelReport* const> kernels, int arch,
                                                               CompileReport* log = nullptr);

private:
    struct Caches;
    std::unique_ptr<Caches> m_caches;
};

} // namespace fuselens
