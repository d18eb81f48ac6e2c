#include "engine/standalone/manifest.h"

#include "engine/ir/print.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"
#include "engine/runtime/targets.h"

#include <fmt/format.h>

#include <numeric>

namespace fuselens {
namespace {

/// An entry a line, which reads better than a number a line.
std::string listOf(const std::vector<std::string>& entries) {
    return entries.empty() ? "[]" : "[\n    " + joined(entries, ",\n    ") + "\n  ]";
}

std::string inputEntry(const InputRecipe& input) {
    if (input.scalar)
        return fmt::format(R"({{"dtype": "{}", "value": {}}})", nameOf(input.type), jsonValue(*input.scalar));
    return fmt::format(R"({{"dtype": "{}", "sizes": {}, "strides": {}, "alignment": {}, "storage": {}, "offset": {}}})",
                       nameOf(input.type), shapeText(input.sizes), shapeText(input.strides),
                       std::gcd(input.offset % 16 * bytesOf(input.type), 16), input.storage, input.offset);
}

std::string bufferEntry(const Buffer& buffer, int64_t place) {
    constexpr std::array roles = {"input", "output", "scratch", "counters"}; // In the order of Role.
    const bool isArgument = buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Output;
    return fmt::format(R"({{"role": "{}", "{}": {}, "bytes": {}}})", roles[static_cast<size_t>(buffer.role)],
                       isArgument ? "number" : "offset", place, buffer.bytes);
}

std::string tensorFields(const TensorRef& tensor) {
    return fmt::format(R"("buffer": {}, "offset": {}, "dtype": "{}", "sizes": {}, "strides": {})", tensor.buffer,
                       tensor.offset, nameOf(tensor.type), shapeText(tensor.sizes), shapeText(tensor.strides));
}

std::string parameterEntry(const Parameter& parameter, const Plan& plan) {
    using enum Parameter::Source;
    switch (parameter.source) {
    case Buffer: return fmt::format(R"({{"buffer": {}}})", parameter.index);
    case Integer: return fmt::format(R"({{"integer_of_input": {}}})", parameter.index);
    case Real: return fmt::format(R"({{"real_of_input": {}}})", parameter.index);
    case Imaginary: return fmt::format(R"({{"imaginary_of_input": {}}})", parameter.index);
    case GeneratorSeed: return R"({"generator": "seed"})";
    case GeneratorOffset: return R"({"generator": "offset"})";
    default: return fmt::format(R"({{"integer": {}}})", plan.batch.value().size);
    }
}

std::string launchEntry(const Step& step, const Plan& plan, const Inventory& inventory, const std::string& extension) {
    if (const auto* call = std::get_if<MatmulCall>(&step.work))
        return fmt::format(R"({{"segment": {}, "library": "cublasLtMatmul", "left": {{{}}}, "right": {{{}}}, {})"
                           R"("result": {{{}}}}})",
                           step.segment, tensorFields(call->left), tensorFields(call->right),
                           call->bias ? fmt::format(R"("bias": {{{}}}, )", tensorFields(*call->bias)) : "",
                           tensorFields(call->result));
    const auto& launch = std::get<KernelLaunch>(step.work);
    const KernelReport& kernel = plan.segments[step.segment].kernels[launch.kernel];
    std::vector<std::string> parameters;
    parameters.reserve(launch.parameters.size());
    for (const Parameter& parameter : launch.parameters)
        parameters.push_back(parameterEntry(parameter, plan));
    return fmt::format(R"({{"segment": {}, "kernel": "{}", "file": "{}", "grid": [{}], "block": [{}], "cluster": {}, )"
                       R"("shared_bytes": {}, "arguments": [{}]}})",
                       step.segment, kernel.name,
                       inventory.kernels[inventory.kernelOfSource.at(kernel.source)].path(extension),
                       fmt::join(kernel.grid, ", "), fmt::join(kernel.block, ", "), kernel.cluster, kernel.sharedBytes,
                       joined(parameters, ", "));
}

} // namespace

std::string manifestOf(const Case& source, const Plan& plan, const Inventory& inventory, int arch,
                       const std::string& extension) {
    std::map<std::string, std::vector<std::string>> lists;
    for (const InputRecipe& input : source.inputs)
        lists["inputs"].push_back(inputEntry(input));
    for (size_t i = 0; i < plan.outputs.size(); ++i)
        lists["outputs"].push_back(
            fmt::format(R"({{{}, "returned": {}}})", tensorFields(plan.outputs[i]), plan.graph.outputs[i].returned));
    for (size_t i = 0; i < plan.buffers.size(); ++i)
        lists["buffers"].push_back(bufferEntry(plan.buffers[i], inventory.places[i]));
    for (const Step& step : plan.steps)
        lists["launches"].push_back(launchEntry(step, plan, inventory, extension));

    std::string text =
        fmt::format("{{\n  \"schema\": 1,\n  \"fusion\": {},\n  \"arch\": \"{}\",\n"
                    "  \"scratch_bytes\": {},\n  \"counter_bytes\": {}",
                    jsonString(source.definition.name), archName(arch), inventory.scratchBytes, inventory.counterBytes);
    for (const char* key : {"inputs", "outputs", "buffers", "launches"})
        text += fmt::format(",\n  \"{}\": {}", key, listOf(lists[key]));
    return text + "\n}\n";
}

} // namespace fuselens
