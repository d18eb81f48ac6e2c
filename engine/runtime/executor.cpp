#include "engine/runtime/executor.h"

#include "engine/platform/error.h"
#include "engine/runtime/arena.h"

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// A replay costs the host about as much as two or three launches, and recording one as much as several calls.
constexpr size_t stepsWorthReplaying = 6;
constexpr int callsBeforeRecording = 3;
/// A caching allocator soon cycles through a few sets of addresses; each needs a recording of its own.
constexpr size_t recordingsKept = 4;

template <class T>
T realPartOf(const Scalar& scalar) {
    if (const auto* complex = std::get_if<std::complex<double>>(&scalar))
        return static_cast<T>(complex->real());
    if (const auto* real = std::get_if<double>(&scalar))
        return static_cast<T>(*real);
    if (const auto* integer = std::get_if<int64_t>(&scalar))
        return static_cast<T>(*integer);
    return std::get<bool>(scalar);
}

uint64_t bitsOf(const Parameter& parameter, std::span<const CallArgument> arguments, GeneratorState generator,
                int64_t batch) {
    using enum Parameter::Source;
    if (parameter.source == Batch)
        return batch;
    if (parameter.source == GeneratorSeed || parameter.source == GeneratorOffset)
        return parameter.source == GeneratorSeed ? generator.seed : generator.offset;
    const Scalar& scalar = arguments[parameter.index].scalar;
    if (parameter.source == Integer)
        return realPartOf<int64_t>(scalar);
    if (parameter.source == Real)
        return std::bit_cast<uint64_t>(realPartOf<double>(scalar));
    const auto* complex = std::get_if<std::complex<double>>(&scalar);
    return std::bit_cast<uint64_t>(complex ? complex->imag() : 0.0);
}

} // namespace

/// Recordings of the Plan, each for one set of addresses and scalars that keeps coming back.
class Executor::Replays {
public:
    explicit Replays(size_t valueCount) {
        for (Entry& entry : m_entries)
            entry.values.resize(valueCount);
    }

    /// False when the caller must launch the steps itself.
    bool replay(Executor& executor) {
        Entry& entry = entryFor(executor.m_values);
        entry.lastCall = ++m_calls;
        if (++entry.calls == callsBeforeRecording)
            entry.recording = executor.m_device.record([&] { executor.runSteps(); });
        return entry.recording && entry.recording->replay();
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
    : m_device(device), m_plan(plan), m_batch(plan.batch ? plan.batch->size : 0) {
    loadKernels();
    m_values.resize(plan.buffers.size() + m_scalars.size() + 1);
    allocateBuffers(options.keepIntermediates);
    if (options.allowReplay && plan.steps.size() >= stepsWorthReplaying)
        m_replays = std::make_unique<Replays>(m_values.size());
}

Executor::~Executor() = default;

void Executor::loadKernels() {
    std::vector<const KernelReport*> kernels;
    for (const Step& step : m_plan.steps) {
        if (const auto* launch = std::get_if<KernelLaunch>(&step.work))
            kernels.push_back(&m_plan.segments[step.segment].kernels[launch->kernel]);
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
            loaded.grid = launch->grid;
            for (const Parameter& parameter : launch->parameters)
                loaded.parameters.push_back(placeOf(parameter));
        }
        m_launchParameters.resize(std::max(m_launchParameters.size(), loaded.parameters.size()));
    }
}

void Executor::allocateBuffers(bool keepIntermediates) {
    const auto allocate = [&](int64_t bytes) { return m_memory.emplace_back(m_device, bytes).address(); };
    const ArenaLayout layout = keepIntermediates ? ArenaLayout{} : layOutArena(m_plan);
    const DevicePointer arena = layout.bytes > 0 ? allocate(layout.bytes) : 0;
    bool hasCounters = false;
    for (int i = 0; i < m_plan.buffers.size(); ++i) {
        const Buffer& buffer = m_plan.buffers[i];
        switch (buffer.role) {
        case Buffer::Role::Input: m_inputBuffers.push_back(i); break;
        case Buffer::Role::Output: m_outputBuffers.push_back(i); break;
        case Buffer::Role::Scratch:
            m_values[i] = keepIntermediates ? allocate(buffer.bytes) : arena + layout.offsets[i];
            break;
        case Buffer::Role::Counters:
            m_values[i] = allocate(buffer.bytes);
            m_device.fill(m_values[i], 0, buffer.bytes);
            hasCounters = true;
            break;
        }
    }
    // The first call may come on another stream.
    if (hasCounters)
        m_device.synchronize();
}

void Executor::setBatch(int64_t size) {
    ensure(m_plan.batch && size > 0 && size <= m_plan.batch->largest, "a batch size that the Plan serves");
    if (size > std::max(m_batch, m_plan.batch->size))
        m_ownOutputs.clear();
    m_batch = size;
}

int64_t Executor::roomFor(const Buffer& buffer) const {
    return buffer.grows ? std::max(buffer.bytes, buffer.bytes / m_plan.batch->size * m_batch) : buffer.bytes;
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
            m_ownOutputs.emplace_back(m_device, roomFor(m_plan.buffers[buffer]));
        m_values[buffer] = outputs.empty() ? m_ownOutputs[i].address() : outputs[i];
    }
    for (size_t i = 0; i < m_scalars.size(); ++i)
        m_values[m_plan.buffers.size() + i] = bitsOf(m_scalars[i], arguments, generator, m_batch);
    // A recording holds its grids, which may depend on the batch though no parameter does.
    m_values.back() = m_batch;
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
    if (const auto* call = std::get_if<MatmulCall>(&m_plan.steps[step].work))
        return m_device.multiply(*call, m_values);
    const auto& [kernel, places, grid] = m_steps[step];
    for (size_t i = 0; i < places.size(); ++i)
        m_launchParameters[i] = m_values[places[i]];
    m_device.launch(kernel, {m_launchParameters.data(), places.size()}, grid ? grid->blocksFor(m_batch) : 0);
}

void Executor::runSteps() {
    for (int step = 0; step < m_steps.size(); ++step)
        runStep(step);
}

DevicePointer Executor::addressOf(const TensorRef& tensor) const {
    return m_values[tensor.buffer] + tensor.offset * bytesOf(tensor.type);
}

} // namespace fuselens
