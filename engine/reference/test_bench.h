// Runs a Plan again and again from one starting state, and brings its tensors to where the reference is computed.
#pragma once

#include "engine/reference/check.h"
#include "engine/reference/evaluation.h"

namespace fuselens {

/// Inputs that the Plan may write get their old values back before each execution, and on destruction.
class TestBench {
public:
    TestBench(const Graph& graph, const Plan& plan, Device& device, std::span<const CallArgument> arguments,
              const CheckOptions& options);
    TestBench(const TestBench&) = delete;
    TestBench& operator=(const TestBench&) = delete;
    ~TestBench();

    /// Where the reference is computed.
    Machine& machine() { return m_deviceMachine ? *m_deviceMachine : hostMachine(); }
    /// `graph` on the arguments as they were at first.
    Evaluation evaluationOf(const Graph& graph) { return {machine(), graph, m_originals, m_generator}; }

    /// Fills outputs and scratch memory with `poison`, and runs the Plan once.
    void execute(Executor& executor, uint8_t poison);
    /// A tensor in the Device's memory, as machine() can read it.
    Tensor fetch(Tensor onDevice);
    Tensor fetch(const Executor& executor, const TensorRef& tensor);

    /// The inputs in which something has changed that no output overwrites.
    std::vector<int> damagedInputs();

private:
    Tensor inputTensor(int slot) const;
    /// Hashes the memory between the input's first and last elements that the Plan must leave alone.
    uint64_t untouchableFingerprint(int slot);
    void restoreInputs();

    const Graph& m_graph;
    const Plan& m_plan;
    Device& m_device;
    std::span<const CallArgument> m_arguments;
    GeneratorState m_generator;
    std::unique_ptr<Machine> m_deviceMachine; ///< It is null when the reference is computed on the host.
    std::set<int> m_overwritten;
    std::map<int, DeviceMemory> m_snapshots; ///< These are for the inputs that are overwritten, or overlap one that is.
    std::map<int, uint64_t> m_fingerprints;
    std::vector<CallArgument> m_originals;
    std::vector<Block> m_originalMemory;
};

} // namespace fuselens
