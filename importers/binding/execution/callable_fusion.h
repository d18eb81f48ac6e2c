// A Definition that Python can call. Its first call is planned for exact sizes. Once a size has changed, later plans
// leave it open, and each then serves a whole range of calls.
#pragma once

#include "importers/binding/execution/prepared_call.h"

#include <list>
#include <mutex>

namespace fuselens {

class CallableFusion {
public:
    static constexpr const char* capsuleName = "fuselens.CallableFusion";

    CallableFusion(Engine& engine, Definition definition)
        : m_engine(engine), m_definition(std::move(definition)), m_inputs(m_definition, engine.onGpu) {}

    /// Hold this around any other call: PyTorch releases the GIL while it allocates, so the GIL is not enough.
    std::unique_lock<std::mutex> waitForTurn();
    /// Reads the inputs, and finds or makes the PreparedCall for them.
    PreparedCall& prepare(PyObject* inputs);
    Object call(PyObject* inputs) {
        PreparedCall& prepared = prepare(inputs);
        m_inputs.requireMemory();
        return prepared.run(m_inputs, inputs, m_lag);
    }
    /// Counts these inputs as an earlier call, so that even the first plan leaves open the sizes in which they differ.
    void expect(CallDescription inputs);
    /// Makes the Plan that a call with these inputs would get, without compiling its kernels.
    Plan planAhead(const CallDescription& inputs, const PlanOptions& options) const;
    /// Throws if the fusion has never been called.
    const PreparedCall& latest() const;
    const Definition& definition() const { return m_definition; }
    /// How many calls have missed the cache.
    int misses() const { return m_misses; }

private:
    void addEntry();

    Engine& m_engine;
    Definition m_definition;
    CallInputs m_inputs;
    std::list<PreparedCall> m_entries;           ///< The most recently used comes first.
    std::vector<CallDescription> m_plannedCalls; ///< The inputs of the first call, and of the latest that were planned.
    IndexCheckLag m_lag;
    int m_misses = 0;
    std::mutex m_mutex;
};

} // namespace fuselens
