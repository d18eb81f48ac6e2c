// What all the fusions of a process share: PyTorch, the kernel compiler and the GPUs.
#pragma once

#include "importers/binding/execution/torch_bridge.h"

#include "engine/runtime/cuda_device.h"

namespace fuselens {

/// It lives until the process ends, as PyTorch's CUDA state does, so that a fusion may be freed at any time.
class Engine {
public:
    Engine(const Object& hooks, bool onGpu) : torch(hooks), onGpu(onGpu) {}

    CudaDevice& device(int ordinal) { return m_devices.try_emplace(ordinal, compiler, ordinal).first->second; }

    const TorchBridge torch;
    /// Otherwise tensors are on the CPU, and the reference interpreter computes them.
    const bool onGpu;
    KernelCompiler compiler;

private:
    std::map<int, CudaDevice> m_devices;
};

} // namespace fuselens
