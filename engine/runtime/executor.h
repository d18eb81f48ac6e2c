// Runs a Plan on a Device. All the work that can be done once is done on construction, so that a warm call only
// patches parameters and launches, and allocates nothing on the host.
#pragma once

#include "engine/runtime/device_memory.h"

namespace fuselens {

/// One argument of a call: the address of a tensor's first element, or a host scalar.
struct CallArgument {
    DevicePointer address = 0;
    Scalar scalar;
};

/// The state of the random generator at the start of a call. The caller advances it by Graph::generatorDraws.
struct GeneratorState {
    uint64_t seed = 0;
    uint64_t offset = 0;
};

struct ExecutorOptions {
    /// Gives each scratch buffer an allocation of its own instead of a place in the arena. Every location of the Plan
    /// can then be read after a call, and a sanitizer sees each buffer's true bounds.
    bool keepIntermediates = false;
    /// Lets a long Plan be replayed as a CUDA graph.
    bool allowReplay = true;
};

/// The Device and the Plan must outlive it. Calls share scratch memory, so they must not overlap on the Device.
class Executor {
public:
    /// Loads the Plan's kernels, and allocates its scratch memory and counters.
    Executor(Device& device, const Plan& plan, ExecutorOptions options = {});
    Executor(const Executor&) = delete;
    Executor& operator=(const Executor&) = delete;
    ~Executor();

    /// The Plan's buffers whose role is Output, ascending.
    const std::vector<int>& outputBuffers() const { return m_outputBuffers; }

    /// For the calls that follow, of a Plan with an open batch.
    void setBatch(int64_t size);

    /// Starts one execution and does not wait for it. `arguments` has one entry for each of the Graph's inputs.
    /// `outputs` holds an address for each of outputBuffers(); when it is empty, the Executor's own memory is used,
    /// which the next such call overwrites.
    void run(std::span<const CallArgument> arguments, GeneratorState generator = {},
             std::span<const DevicePointer> outputs = {});

    /// run() is setArguments(), then launch(); or, for callers that look at the steps one by one, each runStep().
    void setArguments(std::span<const CallArgument> arguments, GeneratorState generator = {},
                      std::span<const DevicePointer> outputs = {});
    void launch();
    void runStep(int step);

    /// Where a buffer began, and where a tensor's first element was, in the latest call.
    DevicePointer addressOf(int buffer) const { return m_values[buffer]; }
    DevicePointer addressOf(const TensorRef& tensor) const;

private:
    /// A step with its kernel loaded, and for each parameter its place in m_values.
    struct LoadedStep {
        KernelHandle kernel = nullptr;
        std::vector<int> parameters;
        std::optional<GridRule> grid;
    };
    class Replays;

    void loadKernels();
    void allocateBuffers(bool keepIntermediates);
    int64_t roomFor(const Buffer& buffer) const;
    void runSteps();

    Device& m_device;
    const Plan& m_plan;
    int64_t m_batch;
    std::vector<LoadedStep> m_steps;
    std::vector<int> m_inputBuffers;
    std::vector<int> m_outputBuffers;
    std::vector<Parameter> m_scalars; ///< The parameters that are not buffers.
    std::vector<uint64_t> m_values; ///< The address of each buffer, the bits of each of m_scalars, and the batch size.
    std::vector<uint64_t> m_launchParameters;
    std::vector<DeviceMemory> m_memory;
    std::vector<DeviceMemory> m_ownOutputs;
    std::unique_ptr<Replays> m_replays;
};

} // namespace fuselens
