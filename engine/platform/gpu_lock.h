// Makes one user's runners take turns at timing, since two on one GPU would slow each other's kernels.
#pragma once

#include "engine/platform/descriptor.h"

#include <functional>

namespace fuselens {

/// Processes that CUDA_VISIBLE_DEVICES points at different GPUs do not wait for each other, and where no lock can be
/// made, nobody waits.
class GpuLock {
public:
    /// Waits for its turn. If another process has the GPU, it calls `beforeWaiting` first.
    explicit GpuLock(const std::function<void()>& beforeWaiting);
    GpuLock(const GpuLock&) = delete;
    GpuLock& operator=(const GpuLock&) = delete;
    ~GpuLock();

private:
    Descriptor m_file;
};

} // namespace fuselens
