// Something that holds memory and runs CUDA source: a GPU, or the tests' emulator. Work runs in the order given.
#pragma once

#include "engine/plan/plan.h"

#include <functional>
#include <memory>
#include <span>

namespace fuselens {

using DevicePointer = uint64_t;
/// A loaded kernel with its launch configuration; valid while its Device lives.
using KernelHandle = const void*;

/// Launches that were recorded once, with their parameters, and can be given again in one call.
class Recording {
public:
    virtual ~Recording() = default;
    /// False when it cannot be replayed just now; then nothing was launched.
    virtual bool replay() = 0;
};

class Device {
public:
    virtual ~Device() = default;

    virtual const Target& target() const = 0;
    /// Aligned to 256 bytes, with arbitrary contents.
    virtual DevicePointer allocate(int64_t bytes) = 0;
    virtual void release(DevicePointer memory) noexcept = 0;
    virtual void upload(DevicePointer to, const void* from, int64_t bytes) = 0;
    /// Waits for earlier work.
    virtual void download(void* to, DevicePointer from, int64_t bytes) = 0;
    virtual void copy(DevicePointer to, DevicePointer from, int64_t bytes) = 0;
    virtual void fill(DevicePointer memory, uint8_t byte, int64_t bytes) = 0;

    /// Compiles many kernels at once, each distinct source once. Reads name, source, grid, block, cluster, sharedBytes.
    virtual std::vector<KernelHandle> load(std::span<const KernelReport* const> kernels) = 0;
    /// Each parameter is the 8 bytes of a pointer, a long long or a double. `blocks` replaces the grid, unless it is 0.
    virtual void launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks = 0) = 0;
    /// `buffers` holds the address of each buffer that the call's tensors name.
    virtual void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers) = 0;
    /// Waits for earlier work, and throws its fault if it had one.
    virtual void synchronize() = 0;
    /// Records the launches and products that the function gives, without running them. Null where that is impossible.
    virtual std::unique_ptr<Recording> record(const std::function<void()>& /*work*/) { return nullptr; }
};

} // namespace fuselens
