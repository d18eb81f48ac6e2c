// What a call needs of PyTorch, through the hooks of `fuselens/execution/hooks.py`. The module links no part of
// PyTorch.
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

struct RandomStart {
    GeneratorState generator;
    Object tensor; ///< During a capture it owns `generator.offsetAddress`, so it must be held until the launch.
};

class TorchBridge {
public:
    explicit TorchBridge(const Object& hooks);

    bool isTensor(PyObject* object) const;
    /// Sets the type, sizes and strides of `layout`, in the memory that it already has.
    TensorPlace read(PyObject* tensor, InputDescription& layout) const;
    /// Whether the tensor's values are the negatives of those in its memory, as in `z.conj().imag`.
    bool isLazilyNegated(PyObject* tensor) const;
    /// The CUstream that PyTorch would use on that GPU.
    void* currentStream(int device) const;
    int currentDevice() const;
    /// Advances PyTorch's generator for the device, and gives a call its random numbers. A call that is captured gets,
    /// on each replay, the numbers that it would get if it were made then.
    RandomStart startRandom(int device) const;
    const Object& hooks() const { return m_hooks; }

private:
    friend class BorrowedMemory;

    Object m_hooks;
    Object m_tensorType;
    Object m_isNegated;
    Object m_currentStream;
    Object m_allocate;
    Object m_free;
    const dlpack::ExchangeApi* m_exchange = nullptr;
};

/// Memory from PyTorch's allocator, on the current device, for work on one stream. It can be given back as soon as that
/// work is queued: the allocator lends it again only on the same stream, and a CUDA graph keeps what it has captured.
class BorrowedMemory {
public:
    /// With no bytes, nothing is borrowed and the address is 0.
    BorrowedMemory(const TorchBridge& torch, int64_t bytes, void* stream);
    BorrowedMemory(const BorrowedMemory&) = delete;
    BorrowedMemory& operator=(const BorrowedMemory&) = delete;
    ~BorrowedMemory();

    DevicePointer address() const { return m_address; }

private:
    const TorchBridge& m_torch;
    Object m_handle;
    DevicePointer m_address = 0;
};

} // namespace fuselens
