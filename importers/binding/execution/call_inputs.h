// Reads the arguments of one `execute`. The next call reuses the memory, so a warm call allocates nothing.
#pragma once

#include "importers/binding/execution/torch_bridge.h"

namespace fuselens {

class CallInputs {
public:
    CallInputs(const Definition& definition, bool onGpu);

    /// `inputs` is a list or a tuple, whose own lists and tuples are flattened.
    void read(const TorchBridge& torch, PyObject* inputs);
    /// Throws for a tensor that has elements but no memory. Such a tensor is enough to plan with, but not to run on.
    void requireMemory() const;

    /// The scalars' values are those of this call.
    std::span<const InputDescription> descriptions() const { return {m_descriptions.data(), m_count}; }
    std::span<const CallArgument> arguments() const { return {m_arguments.data(), m_count}; }
    /// It encodes all that a Plan depends on, apart from the values of scalars. It ends with the device.
    const std::vector<int64_t>& signature() const { return m_signature; }
    /// Returns a GPU's ordinal, or hostDevice.
    int device() const { return m_device; }

private:
    void add(const TorchBridge& torch, PyObject* value);
    void addScalar(const Scalar& value);
    void findOverlaps();

    struct Span {
        DevicePointer begin;
        DevicePointer end;
        size_t slot;
    };

    bool m_onGpu;
    bool m_writesInPlace = false;
    std::vector<bool> m_declaredOnHost;
    size_t m_count = 0;
    int m_device = hostDevice;
    std::vector<InputDescription> m_descriptions;
    std::vector<CallArgument> m_arguments;
    std::vector<int64_t> m_signature;
    std::vector<Span> m_spans;
};

} // namespace fuselens
