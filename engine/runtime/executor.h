// Runs a Plan on a Device. All the work that can be done once is done on construction, so that a warm call only
// patches parameters and launches, and allocates nothing on the host.
#pragma once

#include "engine/runtime/arena.h"
#include "engine/runtime/device_memory.h"

namespace fuselens {

/// One argument of a call: the address of a tensor's first element, or a host scalar.
struct CallArgument {
    DevicePointer address = 0;
    Scalar scalar;
};

/// The Philox state at which a call's random numbers start. The call uses Graph::generatorDraws() offsets.
struct GeneratorState {
    uint64_t seed = 0;
    uint64_t offset = 0;
    /// Unless this is 0, kernels read the offset from here when they run, so each replay of a graph can have its own.
    DevicePointer offsetAddress = 0;
};

struct ExecutorOptions {
    /// Gives each scratch buffer an allocation of its own instead of a place in the arena. Every location of the Plan
    /// can then be read after a call, and a sanitizer sees each buffer's true bounds.
    bool keepIntermediates = false;
    /// Lets a long Plan be replayed as a CUDA graph.
    bool allowReplay = true;
    /// The caller lends scratch memory for each call, through lendScratch(), and the Executor allocates none.
    bool borrowsScratch = false;
};

/// The Device and the Plan must outlive it. Calls may overlap on the Device only if each was lent its own scratch
/// memory.
class Executor {
public:
    /// Loads the Plan's kernels, and allocates its scratch memory unless that is borrowed.
    Executor(Device& device, const Plan& plan, ExecutorOptions options = {});
    Executor(const Executor&) = delete;
    Executor& operator=(const Executor&) = delete;
    ~Executor();

    /// Lists the Plan's buffers whose role is Output, in ascending order.
    const std::vector<int>& outputBuffers() const { return m_outputBuffers; }

    /// Sets the open sizes of the calls that follow, which start as the hints. They must meet the Plan's conditions.
    void setSizes(const SizeValues& values);

    /// A call needs this much memory for intermediates, partial results, counters and cuBLASLt's workspace.
    int64_t scratchBytes() const { return m_arena.bytes + m_arena.counterBytes + m_workspaceBytes; }
    /// Lends the next call scratchBytes() of memory, aligned to 256 bytes and with any contents. The Device's stream
    /// must not change before that call. Later work on that stream may use the memory for something else.
    void lendScratch(DevicePointer memory);

    /// Whether a kernel takes indices from a tensor, and so may report an IndexFault to the Device.
    bool checksIndices() const { return m_indexFaultRecord != 0; }

    /// Starts one execution and does not wait for it. `arguments` has one entry for each of the Graph's inputs.
    /// `outputs` holds an address for each of outputBuffers(); when it is empty, the Executor's own memory is used,
    /// which the next such call overwrites.
    void run(std::span<const CallArgument> arguments, GeneratorState generator = {},
             std::span<const DevicePointer> outputs = {});

    /// run() is setArguments() followed by launch(). A caller who times each step calls runStep() instead of launch().
    void setArguments(std::span<const CallArgument> arguments, GeneratorState generator = {},
                      std::span<const DevicePointer> outputs = {});
    void launch();
    void runStep(int step);

    /// These give the address that a buffer, or a tensor's first element, had in the latest call.
    DevicePointer addressOf(int buffer) const { return m_values[buffer]; }
    DevicePointer addressOf(const TensorRef& tensor) const;

private:
    /// `parameters` holds the position in m_values of each of the kernel's parameters.
    struct LoadedStep {
        KernelHandle kernel = nullptr;
        std::vector<int> parameters;
        int64_t blocks = 0;             ///< Unless it is 0, it replaces the kernel's grid.
        std::optional<MatmulCall> call; ///< A library call has this instead, with the sizes of the latest call.
    };
    class Replays;

    void loadKernels();
    void placeScratch(DevicePointer scratch, DevicePointer counters);
    void allocateScratch();
    uint64_t bitsOf(const Parameter& parameter, std::span<const CallArgument> arguments,
                    GeneratorState generator) const;
    DevicePointer& workspace() { return m_values[m_plan.buffers.size() + m_scalars.size()]; }
    void evaluateSteps();
    void runSteps();

    Device& m_device;
    const Plan& m_plan;
    ExecutorOptions m_options;
    SizeValues m_sizes;
    std::vector<LoadedStep> m_steps;
    std::vector<int> m_inputBuffers;
    std::vector<int> m_outputBuffers;
    std::vector<Parameter> m_scalars; ///< The parameters that are not buffers.
    ScratchUses m_scratchUses;
    ArenaLayout m_arena;
    int64_t m_workspaceBytes = 0;
    DevicePointer m_indexFaultRecord = 0;
    /// All that a recording of the steps depends on: the address of each buffer, the bits of each of m_scalars, the
    /// address of the workspace, and the value of each symbol.
    std::vector<uint64_t> m_values;
    std::vector<uint64_t> m_launchParameters;
    std::vector<DeviceMemory> m_memory;
    std::vector<DeviceMemory> m_ownOutputs;
    std::unique_ptr<Replays> m_replays;
};

} // namespace fuselens
