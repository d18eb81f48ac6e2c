// Holds a fusion's Plan, loaded kernels and output allocators for one signature of inputs. Where the Plan's batch is
// open, they serve every batch size.
#pragma once

#include "importers/binding/execution/call_inputs.h"
#include "importers/binding/execution/engine.h"

namespace fuselens {

class PreparedCall {
public:
    PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs);

    /// Switches to these inputs' batch size. Returns false if they differ in anything else that the Plan depends on.
    bool switchTo(const CallInputs& inputs);
    /// Starts the work on PyTorch's current stream, and gives the list of outputs. `objects` is what `inputs` read.
    Object run(const CallInputs& inputs, PyObject* objects, IndexCheckLag& lag);

    /// These two have the sizes of the latest call.
    Graph graph() const;
    Plan plan() const;
    /// This is null on the CPU.
    CudaDevice* device() const { return m_device; }

private:
    void compile(const Definition& definition, const CallInputs& inputs);
    void prepareOutputs(int device);
    void launch(const CallInputs& inputs, GeneratorState generator, IndexCheckLag& lag);

    Engine& m_engine;
    CudaDevice* m_device = nullptr;
    Graph m_graph;
    Plan m_plan;
    std::unique_ptr<Executor> m_executor;
    std::vector<std::pair<size_t, Scalar>> m_pinned;
    std::vector<int64_t> m_signature;
    std::vector<size_t> m_batchWords; ///< Where the signature holds the batch size, if the Plan's batch is open.
    int64_t m_batch = 0;

    /// Each allocates the tensor of one output buffer. It takes the batch size if the batch is open.
    std::vector<Object> m_allocators;
    Object m_assemble; ///< It makes the outputs from the buffers and inputs, or is None if the buffers are the outputs.
    std::vector<DevicePointer> m_addresses;
    InputDescription m_layout;

    bool m_hasRun = false;
};

} // namespace fuselens
