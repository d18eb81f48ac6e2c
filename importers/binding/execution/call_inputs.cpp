#include "importers/binding/execution/call_inputs.h"

#include "engine/platform/error.h"
#include "importers/binding/conversions.h"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

namespace fuselens {
namespace {

bool isSequence(PyObject* object) {
    return PyList_Check(object) || PyTuple_Check(object);
}

template <typename Visit>
void forEachItem(PyObject* sequence, Visit visit) {
    const bool isList = PyList_Check(sequence);
    for (Py_ssize_t i = 0; i < (isList ? PyList_Size(sequence) : PyTuple_Size(sequence)); ++i)
        visit(isList ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i));
}

const Argument& argumentOf(const Statement& statement, const std::string& name) {
    static const Argument none;
    const auto found = statement.arguments.find(name);
    return found == statement.arguments.end() ? none : found->second;
}

} // namespace

CallInputs::CallInputs(const Definition& definition, bool onGpu) : m_onGpu(onGpu) {
    for (const Statement& statement : definition.statements) {
        if (statement.op == "define_tensor")
            m_declaredOnHost.push_back(argumentOf(statement, "is_cpu") == Argument{Scalar{true}});
        else if (statement.op == "define_scalar" && argumentOf(statement, "value") == Argument{})
            m_declaredOnHost.push_back(true);
        else if (statement.op == "add_output" && argumentOf(statement, "alias_input") != Argument{})
            m_writesInPlace = true;
    }
}

void CallInputs::read(const TorchBridge& torch, PyObject* inputs) {
    if (!isSequence(inputs))
        throw Error(ErrorKind::BadInput, "execute takes a list or a tuple of inputs");
    m_count = 0;
    m_device = hostDevice;
    m_signature.clear();
    forEachItem(inputs, [&](PyObject* entry) {
        if (isSequence(entry))
            forEachItem(entry, [&](PyObject* item) { add(torch, item); });
        else
            add(torch, entry);
    });
    // Overlap matters only to a fusion that writes to an input.
    if (m_writesInPlace)
        findOverlaps();
    if (m_onGpu && m_device == hostDevice)
        m_device = torch.currentDevice();
    m_signature.push_back(m_device);
}

void CallInputs::add(const TorchBridge& torch, PyObject* value) {
    if (m_count == m_descriptions.size()) {
        m_descriptions.emplace_back();
        m_arguments.emplace_back();
    }
    const auto hostValue = [&] { return toScalar(Object::borrowed(value).attribute("item").call().get()); };
    if (!torch.isTensor(value)) {
        if (const std::optional<Scalar> scalar = asScalar(value))
            return addScalar(*scalar);
        if (PyObject_HasAttrString(value, "item")) // NumPy's scalars have this method.
            return addScalar(hostValue());
        throw Error(ErrorKind::BadInput, fmt::format("input {} is neither a tensor nor a number", m_count));
    }

    InputDescription& description = m_descriptions[m_count];
    const TensorPlace place = torch.read(value, description);
    const bool declaredOnHost = m_count < m_declaredOnHost.size() && m_declaredOnHost[m_count];
    if (description.sizes.empty() && (declaredOnHost || (m_onGpu && place.device == hostDevice)))
        return addScalar(hostValue());
    if (torch.isLazilyNegated(value))
        throw Error(ErrorKind::BadInput,
                    fmt::format("input {} is a lazily negated tensor: pass its resolve_neg() instead", m_count));
    if (m_onGpu ? place.device < 0 : place.device != hostDevice)
        throw Error(ErrorKind::BadInput, fmt::format("input {} is not on {}", m_count, m_onGpu ? "a GPU" : "the CPU"));
    if (m_device != hostDevice && place.device != m_device)
        throw Error(ErrorKind::BadInput, fmt::format("input {} is on cuda:{}, but an earlier one is on cuda:{}",
                                                     m_count, place.device, m_device));
    m_device = place.device;

    description.scalar.reset();
    description.alignment = 1 << std::countr_zero(place.address | 16U);
    description.storage = -1;
    m_signature.push_back(std::ssize(description.sizes) << 16 | description.alignment << 8 |
                          static_cast<int>(description.type));
    for (size_t axis = 0; axis < description.sizes.size(); ++axis) {
        m_signature.push_back(description.sizes[axis]);
        m_signature.push_back(description.strides[axis]);
    }
    m_arguments[m_count++].address = place.address;
}

void CallInputs::requireMemory() const {
    for (size_t slot = 0; slot < m_count; ++slot) {
        const InputDescription& input = m_descriptions[slot];
        if (m_arguments[slot].address == 0 && !input.scalar && storageSpan(input.sizes, input.strides) > 0)
            throw Error(ErrorKind::BadInput,
                        fmt::format("input {} has no memory: its storage was freed, or it is a fake tensor", slot));
    }
}

void CallInputs::addScalar(const Scalar& value) {
    m_descriptions[m_count] = {.scalar = value};
    m_arguments[m_count++] = {.scalar = value};
    m_signature.push_back(-1 - static_cast<int64_t>(value.index()));
}

void CallInputs::findOverlaps() {
    m_spans.clear();
    for (size_t slot = 0; slot < m_count; ++slot) {
        const InputDescription& input = m_descriptions[slot];
        const int64_t bytes = input.scalar ? 0 : storageSpan(input.sizes, input.strides) * bytesOf(input.type);
        if (bytes > 0)
            m_spans.push_back({m_arguments[slot].address, m_arguments[slot].address + bytes, slot});
    }
    std::ranges::sort(m_spans, {}, &Span::begin);
    for (size_t first = 0, last = 0; first < m_spans.size(); first = last) {
        // A group is numbered by its lowest slot, which does not depend on where the allocator put it.
        DevicePointer end = m_spans[first].end;
        size_t lowest = m_spans[first].slot;
        for (last = first + 1; last < m_spans.size() && m_spans[last].begin < end; ++last) {
            end = std::max(end, m_spans[last].end);
            lowest = std::min(lowest, m_spans[last].slot);
        }
        for (size_t i = first; i < last && last - first > 1; ++i)
            m_descriptions[m_spans[i].slot].storage = static_cast<int>(lowest);
    }
    for (const InputDescription& input : descriptions())
        m_signature.push_back(input.storage);
}

} // namespace fuselens
