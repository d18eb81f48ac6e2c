// Something that holds memory and runs CUDA source: a GPU, or the tests' emulator. Work runs in the order given.
#pragma once

#include "engine/plan/plan.h"
#include "engine/runtime/index_fault.h"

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
    virtual void replay() = 0;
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
    /// `buffers` holds the address of each buffer that the call's tensors name. `workspace` has workspaceBytes(), and
    /// nothing else may use it until the product is finished.
    virtual void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace) = 0;
    virtual int64_t workspaceBytes() const { return 0; }
    /// Waits for earlier work, and throws its fault if it had one.
    virtual void synchronize() = 0;
    /// Records the launches and products that the function gives, without running them. Null where that is impossible.
    virtual std::unique_ptr<Recording> record(const std::function<void()>& /*work*/) { return nullptr; }
    /// Whether the caller is capturing the work in a CUDA graph of their own, so that it does not run now.
    virtual bool isCapturing() const { return false; }
    /// Zeroed memory that only work in order with this work uses, and that the work must leave zeroed. It is 0 where
    /// there is none of that size.
    virtual DevicePointer sharedCounters(int64_t /*bytes*/) { return 0; }

    /// The IndexFault that all kernels report to. It is valid while the Device lives.
    virtual DevicePointer indexFaultRecord() = 0;
    /// Gives and clears what has been reported. Work that has not run yet has reported nothing.
    virtual std::optional<IndexFault> takeIndexFault() = 0;
};

} // namespace fuselens
