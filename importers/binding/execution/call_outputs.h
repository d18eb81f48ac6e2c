// Makes a call's output tensors with PyTorch's allocator, as `fuselens/execution/outputs.py` arranges it for a Plan.
#pragma once

#include "importers/binding/execution/torch_bridge.h"

namespace fuselens {

class CallOutputs {
public:
    /// `graph` is the Plan's Graph before the passes. Both must outlive this.
    CallOutputs(const TorchBridge& torch, const Graph& graph, const Plan& plan, int device);

    /// Gives the outputs of the calls that follow these sizes. It must be called before the first.
    void setSizes(const SizeValues& values);
    /// Allocates a tensor for each of the Plan's output buffers, and returns them as a list.
    Object allocate();
    /// The addresses of the latest tensors.
    std::span<const DevicePointer> addresses() const { return m_addresses; }
    /// Returns the list of outputs, given the call's inputs and its buffers.
    Object assemble(PyObject* inputs, Object buffers) const;

private:
    struct Allocation {
        TensorRef tensor; ///< It spans the whole buffer.
        Object allocator;
        Object sizes;
        Object strides;
    };

    const TorchBridge& m_torch;
    std::vector<const TensorRef*> m_returned;
    std::vector<Allocation> m_allocations;
    Object m_assemble; ///< It is None if the buffers are the outputs.
    Object m_layouts;  ///< For `m_assemble`, the sizes, strides and offset of each returned tensor.
    std::vector<DevicePointer> m_addresses;
    InputDescription m_allocated;
};

} // namespace fuselens
