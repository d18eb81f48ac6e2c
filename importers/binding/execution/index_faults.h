// Turns the IndexFaults that kernels report into Python exceptions, without stalling the GPU. A fault is raised by the
// first call of any fusion that finds it, and by the next call of the same fusion at the latest.
#pragma once

#include "engine/runtime/cuda_device.h"

#include <set>

namespace fuselens {

/// The GPUs on which a kernel that checks indices has been loaded. Its users hold the GIL.
class IndexFaults {
public:
    void watch(CudaDevice& device) { m_devices.insert(&device); }
    /// Throws if a kernel that has run by now met an index that was out of range.
    void raise();
    /// Waits until the GPUs have finished all their work, and then does the same.
    void awaitAndRaise();

private:
    std::set<CudaDevice*> m_devices;
};

/// Keeps the host at most one call of a fusion ahead of the GPU, so that the call before has reported its faults.
class IndexCheckLag {
public:
    /// Call this once a call has been launched on `stream`. It waits for the call before, during which the GPU has this
    /// one to go on with, and with `waitsForThisCall` for this one too. It releases the GIL.
    void afterLaunch(const CudaDevice& device, void* stream, bool waitsForThisCall);

private:
    const CudaDevice* m_device = nullptr;
    std::optional<CudaEvent> m_endOfLatestCall;
};

} // namespace fuselens
