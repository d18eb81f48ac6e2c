#include "importers/binding/execution/torch_bridge.h"

#include "importers/binding/conversions.h"

namespace fuselens {
namespace {

/// The common types. The rest go through Python, which also sees a complex tensor's lazy conjugation.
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

} // namespace

TorchBridge::TorchBridge(const Object& hooks)
    : m_hooks(hooks), m_tensorType(hooks.attribute("tensor_type")), m_currentStream(hooks.attribute("current_stream")) {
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
        // For so few numbers, calls to memmove would cost more than the copying.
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

void* TorchBridge::currentStream(int device) const {
    return reinterpret_cast<void*>(toBits(m_currentStream.call({toPython(device)}).get()));
}

int TorchBridge::currentDevice() const {
    return static_cast<int>(toInteger(m_hooks.attribute("current_device").call().get()));
}

GeneratorState TorchBridge::draw(int device, int draws) const {
    const std::vector<Object> state =
        unpack(m_hooks.attribute("draw").call({toPython(device), toPython(draws)}).get(), 2);
    return {toBits(state[0].get()), toBits(state[1].get())};
}

} // namespace fuselens
