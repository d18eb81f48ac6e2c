// Holds a fusion's Plan, loaded kernels and output allocators. They serve one signature of inputs, or where the Plan
// has open sizes, every signature that meets its conditions.
#pragma once

#include "importers/binding/execution/call_inputs.h"
#include "importers/binding/execution/call_outputs.h"
#include "importers/binding/execution/engine.h"

#include "engine/runner/open_fusion.h"

namespace fuselens {

class PreparedCall {
public:
    /// The sizes in which `inputs` differ from the `earlier` calls are left open. `whyCompiled` is for the Report.
    PreparedCall(Engine& engine, const Definition& definition, const CallInputs& inputs,
                 std::span<const CallDescription> earlier, std::string whyCompiled);

    /// Whether these inputs have the signature and the pinned scalars that it is set to.
    bool isSetTo(const CallInputs& inputs) const;
    /// Takes on these inputs' sizes. Returns false if the Plan does not serve them.
    bool switchTo(const CallInputs& inputs);
    /// Says why the Plan does not serve these inputs.
    std::string refusalOf(const CallInputs& inputs) const;
    /// Starts the work on PyTorch's current stream, and gives the list of outputs. `objects` is what `inputs` read.
    Object run(const CallInputs& inputs, PyObject* objects, IndexCheckLag& lag);

    bool isOpen() const { return m_open.has_value(); }
    /// These two have the sizes of the latest call.
    Graph graph() const;
    Plan plan() const;
    /// This is null on the CPU.
    CudaDevice* device() const { return m_device; }

private:
    void makePlanFor(const Definition& definition, const CallInputs& inputs, std::span<const CallDescription> earlier);
    const Plan& ownPlan() const { return m_open ? m_open->plan : m_exactPlan; }
    /// Returns the slot of a pinned scalar that has another value in these inputs, or −1.
    int findChangedScalar(const CallInputs& inputs, bool ignoresOpen) const;
    void takeSizes(const CallInputs& inputs);
    void launch(const CallInputs& inputs, GeneratorState generator, IndexCheckLag& lag);

    struct PinnedScalar {
        int slot = 0;
        Scalar value;
        bool isOpen = false;
    };

    Engine& m_engine;
    CudaDevice* m_device = nullptr;
    CallDescription m_planned;
    std::string m_whyCompiled;
    Graph m_graph; ///< It has the exact sizes of `m_planned`.
    Plan m_exactPlan;
    std::optional<OpenFusion> m_open;
    std::unique_ptr<Executor> m_executor;
    std::optional<CallOutputs> m_outputs;

    // These describe the latest call.
    std::vector<int64_t> m_signature;
    std::vector<PinnedScalar> m_pinned;
    SizeValues m_sizes;

    SizeValues m_trialSizes;
    bool m_hasRun = false;
};

} // namespace fuselens
