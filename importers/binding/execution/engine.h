// What all the fusions of a process share: PyTorch, the kernel compiler and the GPUs.
#pragma once

#include "importers/binding/execution/index_faults.h"
#include "importers/binding/execution/torch_bridge.h"

#include "engine/runtime/cuda_device.h"

namespace fuselens {

/// It lives until the process ends, as PyTorch's CUDA state does. So a fusion may be freed at any time, and a CUDA
/// graph that has captured its kernels can still be replayed. Its users hold the GIL.
class Engine {
public:
    Engine(const Object& hooks, bool onGpu) : torch(hooks), onGpu(onGpu) {}

    CudaDevice& device(int ordinal) { return m_devices.try_emplace(ordinal, compiler, ordinal).first->second; }

    const TorchBridge torch;
    /// When this is false, tensors are on the CPU, and the reference interpreter computes them.
    const bool onGpu;
    KernelCompiler compiler;
    IndexFaults indexFaults;

private:
    std::map<int, CudaDevice> m_devices;
};

} // namespace fuselens
