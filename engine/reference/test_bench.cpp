#include "engine/reference/test_bench.h"

#include "engine/platform/error.h"
#include "engine/reference/comparison.h"

namespace fuselens {

TestBench::TestBench(const Graph& graph, const Plan& plan, Device& device, std::span<const CallArgument> arguments,
                     const CheckOptions& options)
    : m_graph(graph), m_plan(plan), m_device(device), m_arguments(arguments), m_generator(options.generator),
      m_deviceMachine(options.referenceOnHost ? nullptr : deviceMachine(device)),
      m_originals(arguments.begin(), arguments.end()) {
    ensure(arguments.size() == graph.inputs.size(), "an argument for each input");
    for (const GraphOutput& output : graph.outputs)
        if (output.overwrites >= 0)
            m_overwritten.insert(output.overwrites);

    for (int slot = 0; slot < std::ssize(graph.inputs); ++slot) {
        if (!graph.inputs[slot].isTensor)
            continue;
        const int storage = graph.inputs[slot].storage;
        bool overlapsOverwritten = false;
        for (const int other : m_overwritten)
            overlapsOverwritten |= other != slot && storage >= 0 && graph.inputs[other].storage == storage;
        if (!overlapsOverwritten)
            m_fingerprints[slot] = untouchableFingerprint(slot);

        Tensor original = inputTensor(slot);
        if (overlapsOverwritten || m_overwritten.contains(slot)) {
            const DeviceMemory& snapshot = m_snapshots[slot] = DeviceMemory(device, spanBytes(original));
            device.copy(snapshot.address(), original.planes.value, snapshot.bytes());
            original.planes.value = snapshot.address();
        }
        original = fetch(original);
        m_originals[slot].address = original.planes.value;
        m_originalMemory.push_back(original.memory);
    }
}

TestBench::~TestBench() {
    try {
        restoreInputs();
        m_device.synchronize();
    } catch (const Error&) { // NOLINT(bugprone-empty-catch)
        // Only a Device that has faulted refuses, and that fault is already on its way to the caller.
    }
}

void TestBench::execute(Executor& executor, uint8_t poison) {
    restoreInputs();
    executor.setArguments(m_arguments, m_generator);
    for (int buffer = 0; buffer < std::ssize(m_plan.buffers); ++buffer) {
        const auto [role, slot, bytes] = m_plan.buffers[buffer];
        if (role == Buffer::Role::Output || role == Buffer::Role::Scratch)
            m_device.fill(executor.addressOf(buffer), poison, bytes);
    }
    executor.run(m_arguments, m_generator);
    m_device.synchronize();
}

Tensor TestBench::fetch(Tensor onDevice) {
    if (m_deviceMachine)
        return onDevice;
    onDevice.memory = hostMachine().allocate(spanBytes(onDevice));
    m_device.download(portable::pointerTo<void>(*onDevice.memory), onDevice.planes.value, spanBytes(onDevice));
    onDevice.planes.value = *onDevice.memory;
    return onDevice;
}

Tensor TestBench::fetch(const Executor& executor, const TensorRef& tensor) {
    return fetch(borrowedTensor(executor.addressOf(tensor), tensor.type, tensor.sizes, tensor.strides));
}

std::vector<int> TestBench::damagedInputs() {
    std::vector<int> damaged;
    for (const auto& [slot, before] : m_fingerprints)
        if (untouchableFingerprint(slot) != before)
            damaged.push_back(slot);
    return damaged;
}

Tensor TestBench::inputTensor(int slot) const {
    const GraphInput& input = m_graph.inputs[slot];
    return borrowedTensor(m_arguments[slot].address, input.type, input.sizes, input.strides);
}

uint64_t TestBench::untouchableFingerprint(int slot) {
    const Tensor input = fetch(inputTensor(slot));
    const Tensor span = borrowedTensor(input.planes.value, input.type, {storageSpan(input.sizes, input.strides)}, {1});
    return fingerprint(machine(), span) - (m_overwritten.contains(slot) ? fingerprint(machine(), input) : 0);
}

void TestBench::restoreInputs() {
    for (const auto& [slot, snapshot] : m_snapshots)
        m_device.copy(m_arguments[slot].address, snapshot.address(), snapshot.bytes());
}

} // namespace fuselens
