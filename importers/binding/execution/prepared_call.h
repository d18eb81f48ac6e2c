// One fusion made ready for one signature of inputs: its Plan, its loaded kernels, and how to make its outputs.
#pragma once

#include "importers/binding/execution/call_inputs.h"
#include "importers/binding/execution/engine.h"

namespace fuselens {

class PreparedCall {
public:
    PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs);

    /// Whether these inputs give the same values to the scalars that shaped the Graph.
    bool serves(const CallInputs& inputs) const;
    /// Starts the work on PyTorch's current stream, and gives the list of outputs. `objects` is what `inputs` read.
    Object run(const CallInputs& inputs, PyObject* objects);

    const Graph& graph() const { return m_graph; }
    const Plan& plan() const { return m_plan; }
    /// Null on the CPU.
    CudaDevice* device() const { return m_device; }

private:
    void prepareOutputs(int device);
    void useCurrentStream(int device);

    Engine& m_engine;
    CudaDevice* m_device = nullptr;
    Graph m_graph;
    Plan m_plan;
    std::unique_ptr<Executor> m_executor;
    std::vector<std::pair<size_t, Scalar>> m_pinned;

    std::vector<Object> m_allocators; ///< Each gives the tensor of one output buffer.
    Object m_assemble;                ///< Makes the outputs from those and the inputs; None when they are the outputs.
    std::vector<DevicePointer> m_addresses;
    InputDescription m_layout;

    bool m_hasScratch = false;
    std::optional<void*> m_lastStream;
};

} // namespace fuselens
