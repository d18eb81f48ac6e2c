// A Device holds memory and runs CUDA source. It is a GPU, or the tests' emulator. Work runs in the order it is queued.
#pragma once

#include "engine/plan/plan.h"
#include "engine/runtime/index_fault.h"

#include <functional>
#include <memory>
#include <span>

namespace fuselens {

using DevicePointer = uint64_t;
/// Refers to a loaded kernel and its launch configuration. It is valid while its Device lives.
using KernelHandle = const void*;

/// A CUDA graph: launches that were recorded with their parameters, and can be replayed in one call.
class Recording {
public:
    virtual ~Recording() = default;
    virtual void replay() = 0;
};

/// A launch's tensor maps, with the address of each buffer that they name.
struct MappedTensors {
    std::span<const TensorMap> maps;
    std::span<const DevicePointer> buffers;

    DevicePointer addressOf(const TensorMap& map) const {
        return buffers[map.tensor.buffer] + map.tensor.offset * bytesOf(map.tensor.type);
    }
};

class Device {
public:
    virtual ~Device() = default;

    virtual const Target& target() const = 0;
    /// The memory is aligned to 256 bytes, and is not initialised.
    virtual DevicePointer allocate(int64_t bytes) = 0;
    virtual void release(DevicePointer memory) noexcept = 0;
    virtual void upload(DevicePointer to, const void* from, int64_t bytes) = 0;
    /// Waits for earlier work.
    virtual void download(void* to, DevicePointer from, int64_t bytes) = 0;
    virtual void copy(DevicePointer to, DevicePointer from, int64_t bytes) = 0;
    virtual void fill(DevicePointer memory, uint8_t byte, int64_t bytes) = 0;

    /// Compiles and loads the kernels, each distinct source once. It reads their name, source and launch fields.
    virtual std::vector<KernelHandle> load(std::span<const KernelReport* const> kernels) = 0;
    /// Each parameter is the 8 bytes of a pointer, a long long or a double. `blocks` replaces the grid, unless it is 0.
    /// The kernel takes any tensor maps before the other parameters.
    virtual void launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks = 0,
                        const MappedTensors& mapped = {}) = 0;
    /// `buffers` holds the address of each buffer that the call's tensors name. `workspace` has workspaceBytes(), and
    /// nothing else may use it until the product is finished.
    virtual void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace) = 0;
    virtual int64_t workspaceBytes() const { return 0; }
    /// Waits for earlier work, and throws if that work failed.
    virtual void synchronize() = 0;
    /// Records the work that the function queues, without running it. Returns null where that is impossible.
    virtual std::unique_ptr<Recording> record(const std::function<void()>& /*work*/) { return nullptr; }
    /// Whether the caller is capturing the work in a CUDA graph of their own, so that it does not run now.
    virtual bool isCapturing() const { return false; }
    /// Returns zeroed memory that belongs to the current stream, or 0 if there is none of that size. Kernels must leave
    /// it zeroed.
    virtual DevicePointer sharedCounters(int64_t /*bytes*/) { return 0; }

    /// Returns the address of the IndexFault that all kernels report to. It is valid while the Device lives.
    virtual DevicePointer indexFaultRecord() = 0;
    /// Returns and clears what has been reported. Work that has not run yet has reported nothing.
    virtual std::optional<IndexFault> takeIndexFault() = 0;
};

} // namespace fuselens
