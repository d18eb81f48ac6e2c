#include "tests/fusions/execution.h"

#include "engine/bind/bind.h"
#include "engine/ir/rounding.h"
#include "engine/tuning/compile_plan.h"
#include "tests/emulator/emulator.h"

namespace fuselens {

Execution::Execution(Device& device, const Case& source, bool cutEverywhere)
    : m_device(device), m_cutEverywhere(cutEverywhere), m_graph(bind(source)),
      m_plan(makePlan(m_graph, {.target = device.target(), .cutEverywhere = cutEverywhere})), m_inputs(device, source) {
}

void Execution::run(GeneratorState generator) {
    if (!m_executor)
        m_executor.emplace(m_device, m_plan, ExecutorOptions{.keepIntermediates = true});
    m_executor->run(m_inputs.arguments(), generator);
}

Numbers Execution::input(int slot) {
    const GraphInput& input = m_graph.inputs.at(slot);
    return read(m_inputs.arguments()[slot].address, input.type, input.sizes, input.strides);
}

Numbers Execution::read(const TensorRef& tensor) {
    return read(m_executor->addressOf(tensor), tensor.type, tensor.sizes, tensor.strides);
}

Numbers Execution::read(DevicePointer first, DType type, const Shape& sizes, const Shape& strides) {
    std::vector<std::byte> bytes(storageSpan(sizes, strides) * bytesOf(type));
    if (!bytes.empty())
        m_device.download(bytes.data(), first, std::ssize(bytes));
    Numbers numbers(elementCount(sizes));
    for (int64_t element = 0; element < std::ssize(numbers); ++element) {
        int64_t offset = 0;
        for (int64_t axis = std::ssize(sizes) - 1, rest = element; axis >= 0; rest /= sizes[axis--])
            offset += rest % sizes[axis] * strides[axis];
        numbers[element] = realOf(loadElement(type, bytes.data(), offset));
    }
    return numbers;
}

CheckReport Execution::check() {
    const bool emulated = dynamic_cast<Emulator*>(&m_device) != nullptr;
    return checkOnDevice(m_graph, m_plan, m_device, m_inputs.arguments(), {.repeats = 2, .referenceOnHost = emulated});
}

std::list<Execution> prepare(Device& device, const std::vector<Case>& sources, const std::vector<bool>& cuts) {
    std::list<Execution> executions;
    std::vector<const KernelReport*> kernels;
    for (const Case& source : sources)
        for (const bool cut : cuts)
            for (const KernelReport* kernel : kernelsOf(executions.emplace_back(device, source, cut).plan()))
                kernels.push_back(kernel);
    device.load(kernels);
    return executions;
}

Plan planOf(const Case& source, bool cutEverywhere) {
    return makePlan(bind(source), {.cutEverywhere = cutEverywhere});
}

} // namespace fuselens
