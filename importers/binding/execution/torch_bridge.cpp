#include "importers/binding/execution/torch_bridge.h"

#include "importers/binding/conversions.h"

namespace fuselens {
namespace {

/// Converts the common types. Others are read through Python, which also checks a complex tensor for lazy conjugation.
std::optional<DType> plainType(const dlpack::Tensor& tensor) {
    if (tensor.lanes != 1)
        return std::nullopt;
    switch (tensor.typeCode << 8 | tensor.bits) {
    case dlpack::Bool << 8 | 8: return DType::Bool;
    case dlpack::Int << 8 | 32: return DType::Int32;
    case dlpack::Int << 8 | 64: return DType::Int;
    case dlpack::Float << 8 | 16: return DType::Half;
    case dlpack::Bfloat << 8 | 16: return DType::BFloat16;
    case dlpack::Float << 8 | 32: return DType::Float;
    case dlpack::Float << 8 | 64: return DType::Double;
    default: return std::nullopt;
    }
}

uint64_t toBits(PyObject* object) {
    return std::get<int64_t>(toScalar(object));
}

/// Computes what `torch.randint(2**62, (1,))` gives on a GPU whose generator is in this state: the first two words of
/// Philox4x32-10, with the seed as its key and the offset, in blocks of four words, as its counter.
uint64_t firstRandomInteger(uint64_t seed, uint64_t offset) {
    std::array<uint32_t, 4> words = {static_cast<uint32_t>(offset >> 2), static_cast<uint32_t>(offset >> 34), 0, 0};
    for (uint32_t round = 0; round < 10; ++round) {
        const uint64_t first = uint64_t{0xD2511F53} * words[0];
        const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
        words = {static_cast<uint32_t>((second >> 32) ^ words[1] ^ (seed + round * 0x9E3779B9U)),
                 static_cast<uint32_t>(second),
                 static_cast<uint32_t>((first >> 32) ^ words[3] ^ ((seed >> 32) + round * 0xBB67AE85U)),
                 static_cast<uint32_t>(first)};
    }
    return (uint64_t{words[0]} << 32 | words[1]) % (uint64_t{1} << 62);
}

} // namespace

TorchBridge::TorchBridge(const Object& hooks)
    : m_hooks(hooks), m_tensorType(hooks.attribute("tensor_type")), m_isNegated(m_tensorType.attribute("is_neg")),
      m_currentStream(hooks.attribute("current_stream")), m_allocate(hooks.attribute("allocate")),
      m_free(hooks.attribute("free")) {
    const Object capsule = hooks.attribute("exchange_api");
    if (PyCapsule_IsValid(capsule.get(), dlpack::capsuleName)) {
        const auto* table = static_cast<dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.get(), dlpack::capsuleName));
        if (table->major == dlpack::majorVersion && table->tensorFromObject)
            m_exchange = table;
    }
}

bool TorchBridge::isTensor(PyObject* object) const {
    return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(m_tensorType.get()));
}

TensorPlace TorchBridge::read(PyObject* tensor, InputDescription& layout) const {
    dlpack::Tensor view = {};
    if (m_exchange && m_exchange->tensorFromObject(tensor, &view) != 0) {
        PyErr_Clear();
    } else if (const std::optional<DType> type = plainType(view); type && (view.strides || view.rank == 0)) {
        layout.type = *type;
        // For so few numbers, a loop is faster than a call to memmove.
        layout.sizes.resize(view.rank);
        layout.strides.resize(view.rank);
        for (int axis = 0; axis < view.rank; ++axis) {
            layout.sizes[axis] = view.sizes[axis];
            layout.strides[axis] = view.strides[axis];
        }
        const int elsewhere = view.deviceType == dlpack::Cpu ? hostDevice : otherDevice;
        return {reinterpret_cast<DevicePointer>(view.data) + view.byteOffset,
                view.deviceType == dlpack::Cuda ? view.deviceId : elsewhere};
    }

    const std::vector<Object> fields = unpack(m_hooks.attribute("layout_of").call({Object::borrowed(tensor)}).get(), 5);
    layout.type = toDType(fields[2].get());
    layout.sizes = toVector(fields[3].get(), toInteger);
    layout.strides = toVector(fields[4].get(), toInteger);
    return {toBits(fields[0].get()), static_cast<int>(toInteger(fields[1].get()))};
}

bool TorchBridge::isLazilyNegated(PyObject* tensor) const {
    // DLPack does not carry this flag, and a tensor of any layout may have it.
    return Object(PyObject_CallFunctionObjArgs(m_isNegated.get(), tensor, nullptr)).get() == Py_True;
}

void* TorchBridge::currentStream(int device) const {
    return reinterpret_cast<void*>(toBits(m_currentStream.call({toPython(device)}).get()));
}

int TorchBridge::currentDevice() const {
    return static_cast<int>(toInteger(m_hooks.attribute("current_device").call().get()));
}

// PyTorch shows a captured kernel its generator's state only through C++ headers. But its own random ops can be
// captured, so one integer of `randint` serves as a call's offset: read from a tensor in a capture, and worked out here
// otherwise.
RandomStart TorchBridge::startRandom(int device) const {
    Object drawn = m_hooks.attribute("draw").call({toPython(device)});
    if (isTensor(drawn.get())) {
        InputDescription layout;
        const DevicePointer address = read(drawn.get(), layout).address;
        if (device == hostDevice)
            return {{.offset = *reinterpret_cast<const uint64_t*>(address)}};
        return {{.offsetAddress = address}, std::move(drawn)};
    }
    const std::vector<Object> state = unpack(drawn.get(), 2);
    return {{.offset = firstRandomInteger(toBits(state[0].get()), toBits(state[1].get()))}};
}

BorrowedMemory::BorrowedMemory(const TorchBridge& torch, int64_t bytes, void* stream) : m_torch(torch) {
    if (bytes == 0)
        return;
    m_handle = torch.m_allocate.call({toPython(bytes), Object(PyLong_FromVoidPtr(stream))});
    m_address = toBits(m_handle.get());
}

BorrowedMemory::~BorrowedMemory() {
    if (!m_handle.get())
        return;
    PyObject* result = PyObject_CallFunctionObjArgs(m_torch.m_free.get(), m_handle.get(), nullptr);
    if (!result)
        PyErr_WriteUnraisable(m_torch.m_free.get());
    Py_XDECREF(result);
}

} // namespace fuselens
