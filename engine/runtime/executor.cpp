#include "engine/runtime/executor.h"

#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// A replay costs the host about as much as two or three launches, and recording one as much as several calls.
constexpr size_t stepsWorthReplaying = 6;
constexpr int callsBeforeRecording = 3;
/// A caching allocator soon cycles through a few sets of addresses; each needs a recording of its own.
constexpr size_t recordingsKept = 4;

} // namespace

/// Holds CUDA graphs of the Plan. Each is recorded for one set of addresses and scalars, once that set has recurred.
class Executor::Replays {
public:
    explicit Replays(size_t valueCount) {
        for (Entry& entry : m_entries)
            entry.values.resize(valueCount);
    }

    /// Returns false when the caller must launch the steps itself.
    bool replay(Executor& executor) {
        // A caller who is capturing a graph of their own needs the launches themselves.
        if (executor.m_device.isCapturing())
            return false;
        Entry& entry = entryFor(executor.m_values);
        entry.lastCall = ++m_calls;
        if (++entry.calls == callsBeforeRecording)
            entry.recording = executor.m_device.record([&] { executor.runSteps(); });
        if (entry.recording)
            entry.recording->replay();
        return entry.recording != nullptr;
    }

private:
    struct Entry {
        std::vector<uint64_t> values;
        int64_t calls = 0;
        int64_t lastCall = 0;
        std::unique_ptr<Recording> recording;
    };

    Entry& entryFor(const std::vector<uint64_t>& values) {
        Entry* oldest = m_entries.data();
        for (Entry& entry : m_entries) {
            if (entry.values == values)
                return entry;
            oldest = entry.lastCall < oldest->lastCall ? &entry : oldest;
        }
        oldest->values = values;
        oldest->calls = 0;
        oldest->recording.reset();
        return *oldest;
    }

    std::array<Entry, recordingsKept> m_entries;
    int64_t m_calls = 0;
};

Executor::Executor(Device& device, const Plan& plan, ExecutorOptions options)
    : m_device(device), m_plan(plan), m_options(options),
      m_sizes(plan.open ? plan.open->symbols->hints() : SizeValues()), m_scratchUses(findScratchUses(plan)),
      m_arena(layOutArena(plan, m_scratchUses, m_sizes)) {
    loadKernels();
    m_values.resize(plan.buffers.size() + m_scalars.size() + 1 + (plan.open ? plan.open->symbols->count() : 0));
    evaluateSteps();
    for (int i = 0; i < plan.buffers.size(); ++i) {
        if (plan.buffers[i].role == Buffer::Role::Input)
            m_inputBuffers.push_back(i);
        else if (plan.buffers[i].role == Buffer::Role::Output)
            m_outputBuffers.push_back(i);
    }
    if (std::ranges::count(m_scalars, Parameter::Source::IndexFault, &Parameter::source) > 0)
        m_indexFaultRecord = device.indexFaultRecord();
    if (!options.borrowsScratch)
        allocateScratch();
    if (options.allowReplay && plan.steps.size() >= stepsWorthReplaying)
        m_replays = std::make_unique<Replays>(m_values.size());
}

Executor::~Executor() = default;

void Executor::loadKernels() {
    std::vector<const KernelReport*> kernels;
    for (const Step& step : m_plan.steps) {
        if (const auto* launch = std::get_if<KernelLaunch>(&step.work))
            kernels.push_back(&m_plan.segments[step.segment].kernels[launch->kernel]);
        else
            m_workspaceBytes = m_device.workspaceBytes();
    }
    const std::vector<KernelHandle> handles = m_device.load(kernels);

    std::map<std::pair<Parameter::Source, int>, int> scalarPlaces;
    const auto placeOf = [&](const Parameter& parameter) {
        if (parameter.source == Parameter::Source::Buffer)
            return parameter.index;
        const auto [place, isNew] =
            scalarPlaces.try_emplace({parameter.source, parameter.index}, m_plan.buffers.size() + m_scalars.size());
        if (isNew)
            m_scalars.push_back(parameter);
        return place->second;
    };
    auto handle = handles.begin();
    for (const Step& step : m_plan.steps) {
        LoadedStep& loaded = m_steps.emplace_back();
        if (const auto* launch = std::get_if<KernelLaunch>(&step.work)) {
            loaded.kernel = *handle++;
            for (const Parameter& parameter : launch->parameters)
                loaded.parameters.push_back(placeOf(parameter));
        }
        m_launchParameters.resize(std::max(m_launchParameters.size(), loaded.parameters.size()));
    }
}

void Executor::placeScratch(DevicePointer scratch, DevicePointer counters) {
    for (size_t i = 0; i < m_plan.buffers.size(); ++i) {
        const Buffer::Role role = m_plan.buffers[i].role;
        if (role == Buffer::Role::Scratch || role == Buffer::Role::Counters)
            m_values[i] = (role == Buffer::Role::Scratch ? scratch : counters) + m_arena.offsets[i];
    }
}

void Executor::allocateScratch() {
    const bool keepIntermediates = m_options.keepIntermediates;
    const auto allocate = [&](int64_t bytes) {
        return bytes > 0 ? m_memory.emplace_back(m_device, bytes).address() : 0;
    };
    const DevicePointer counters = allocate(m_arena.counterBytes);
    if (counters)
        m_device.fill(counters, 0, m_arena.counterBytes);
    placeScratch(keepIntermediates ? 0 : allocate(m_arena.bytes), counters);
    for (size_t i = 0; i < m_plan.buffers.size() && keepIntermediates; ++i)
        if (m_plan.buffers[i].role == Buffer::Role::Scratch)
            m_values[i] = m_memory.emplace_back(m_device, m_sizes(m_plan.buffers[i].bytes)).address();
    workspace() = allocate(m_workspaceBytes);
}

void Executor::lendScratch(DevicePointer memory) {
    // The Device's counters are zero already, which saves the call a memset.
    DevicePointer counters = m_arena.counterBytes > 0 ? m_device.sharedCounters(m_arena.counterBytes) : 0;
    if (!counters && m_arena.counterBytes > 0) {
        counters = memory + m_arena.bytes;
        m_device.fill(counters, 0, m_arena.counterBytes);
    }
    placeScratch(memory, counters);
    workspace() = memory + m_arena.bytes + m_arena.counterBytes;
}

void Executor::evaluateSteps() {
    for (size_t step = 0; step < m_steps.size(); ++step) {
        if (const auto* call = std::get_if<MatmulCall>(&m_plan.steps[step].work))
            m_steps[step].call = withValues(*call, std::cref(m_sizes));
        else
            m_steps[step].blocks = m_sizes(std::get<KernelLaunch>(m_plan.steps[step].work).blocks);
    }
    // A recording fixes grids and library calls, which may depend on a symbol even where no parameter does.
    const int symbols = m_plan.open ? m_plan.open->symbols->count() : 0;
    for (int symbol = 0; symbol < symbols; ++symbol)
        m_values[m_values.size() - symbols + symbol] = m_sizes.ofSymbol(symbol);
}

void Executor::setSizes(const SizeValues& values) {
    m_sizes = values;
    evaluateSteps();
    m_ownOutputs.clear();
    const auto grows = [](const Buffer& buffer) {
        return buffer.bytes.isOpen() && (buffer.role == Buffer::Role::Scratch || buffer.role == Buffer::Role::Counters);
    };
    if (std::ranges::none_of(m_plan.buffers, grows))
        return;
    m_arena = layOutArena(m_plan, m_scratchUses, m_sizes);
    if (!m_options.borrowsScratch) {
        m_memory.clear();
        allocateScratch();
    }
}

uint64_t Executor::bitsOf(const Parameter& parameter, std::span<const CallArgument> arguments,
                          GeneratorState generator) const {
    using Source = Parameter::Source;
    switch (parameter.source) {
    case Source::Buffer: return m_values[parameter.index];
    case Source::Integer: return integerOf(arguments[parameter.index].scalar);
    case Source::Real: return std::bit_cast<uint64_t>(realOf(arguments[parameter.index].scalar));
    case Source::Imaginary: {
        const auto* complex = std::get_if<std::complex<double>>(&arguments[parameter.index].scalar);
        return std::bit_cast<uint64_t>(complex ? complex->imag() : 0.0);
    }
    case Source::GeneratorSeed: return generator.seed;
    case Source::GeneratorOffset: return generator.offset;
    case Source::GeneratorOffsetAddress: return generator.offsetAddress;
    case Source::OpenSize:
    case Source::Reciprocal: return sizeBits(parameter.source, m_sizes(parameter.size));
    case Source::IndexFault: return m_indexFaultRecord;
    case Source::Line: break;
    }
    return parameter.index;
}

void Executor::setArguments(std::span<const CallArgument> arguments, GeneratorState generator,
                            std::span<const DevicePointer> outputs) {
    ensure(arguments.size() == m_plan.graph.inputs.size(), "a call has an argument for each input");
    ensure(outputs.empty() || outputs.size() == m_outputBuffers.size(), "a call has an address for each output");
    for (const int buffer : m_inputBuffers)
        m_values[buffer] = arguments[m_plan.buffers[buffer].slot].address;
    for (size_t i = 0; i < m_outputBuffers.size(); ++i) {
        const int buffer = m_outputBuffers[i];
        if (outputs.empty() && i == m_ownOutputs.size())
            m_ownOutputs.emplace_back(m_device, m_sizes(m_plan.buffers[buffer].bytes));
        m_values[buffer] = outputs.empty() ? m_ownOutputs[i].address() : outputs[i];
    }
    for (size_t i = 0; i < m_scalars.size(); ++i)
        m_values[m_plan.buffers.size() + i] = bitsOf(m_scalars[i], arguments, generator);
}

void Executor::run(std::span<const CallArgument> arguments, GeneratorState generator,
                   std::span<const DevicePointer> outputs) {
    setArguments(arguments, generator, outputs);
    launch();
}

void Executor::launch() {
    if (!m_replays || !m_replays->replay(*this))
        runSteps();
}

void Executor::runStep(int step) {
    const auto& [kernel, places, blocks, call] = m_steps[step];
    if (call)
        return m_device.multiply(*call, m_values, workspace());
    for (size_t i = 0; i < places.size(); ++i)
        m_launchParameters[i] = m_values[places[i]];
    m_device.launch(kernel, {m_launchParameters.data(), places.size()}, blocks,
                    {std::get<KernelLaunch>(m_plan.steps[step].work).tensorMaps, m_values});
}

void Executor::runSteps() {
    for (int step = 0; step < m_steps.size(); ++step)
        runStep(step);
}

DevicePointer Executor::addressOf(const TensorRef& tensor) const {
    return m_values[tensor.buffer] + m_sizes(tensor.offset) * bytesOf(tensor.type);
}

} // namespace fuselens
