// What a call needs of PyTorch, through the hooks of `fuselens/execution/hooks.py`. The module links no part of PyTorch.
#pragma once

#include "importers/binding/execution/dlpack.h"
#include "importers/binding/object.h"

#include "engine/bind/inputs.h"
#include "engine/runtime/executor.h"

namespace fuselens {

/// Where a tensor lies: a GPU's ordinal, or one of these.
constexpr int hostDevice = -1;
constexpr int otherDevice = -2;

struct TensorPlace {
    DevicePointer address = 0;
    int device = hostDevice;
};

class TorchBridge {
public:
    explicit TorchBridge(const Object& hooks);

    bool isTensor(PyObject* object) const;
    /// Sets the type, sizes and strides of `layout`, in the memory that it already has.
    TensorPlace read(PyObject* tensor, InputDescription& layout) const;
    /// The CUstream that PyTorch would use on that GPU.
    void* currentStream(int device) const;
    int currentDevice() const;
    /// Takes `draws` from PyTorch's generator for the device.
    GeneratorState draw(int device, int draws) const;
    const Object& hooks() const { return m_hooks; }

private:
    Object m_hooks;
    Object m_tensorType;
    Object m_currentStream;
    const dlpack::ExchangeApi* m_exchange = nullptr;
};

} // namespace fuselens
