#include "engine/standalone/manifest.h"

#include "engine/report/json.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace fuselens {
namespace {

JsonValue inputEntry(const InputRecipe& input) {
    if (input.scalar)
        return {{"dtype", nameOf(input.type)}, {"value", jsonOfScalar(*input.scalar)}};
    return {{"dtype", nameOf(input.type)}, {"sizes", input.sizes},
            {"strides", input.strides},    {"alignment", std::gcd(input.offset % 16 * bytesOf(input.type), 16)},
            {"storage", input.storage},    {"offset", input.offset}};
}

JsonValue bufferEntry(const Buffer& buffer, int64_t place) {
    constexpr std::array roles = {"input", "output", "scratch", "counters"}; // In the order of Role.
    const bool isArgument = buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::Output;
    return {{"role", roles[static_cast<size_t>(buffer.role)]},
            {isArgument ? "number" : "offset", place},
            {"bytes", buffer.bytes.fixed()}};
}

JsonValue tensorEntry(const TensorRef& tensor) {
    return {{"buffer", tensor.buffer},
            {"offset", tensor.offset.fixed()},
            {"dtype", nameOf(tensor.type)},
            {"sizes", tensor.sizes.numbers()},
            {"strides", tensor.strides.numbers()}};
}

JsonValue parameterEntry(const Parameter& parameter) {
    using enum Parameter::Source;
    switch (parameter.source) {
    case Buffer: return {{"buffer", parameter.index}};
    case Integer: return {{"integer_of_input", parameter.index}};
    case Real: return {{"real_of_input", parameter.index}};
    case Imaginary: return {{"imaginary_of_input", parameter.index}};
    case GeneratorSeed: return {{"generator", "seed"}};
    case GeneratorOffset: return {{"generator", "offset"}};
    case GeneratorOffsetAddress: return {{"integer", 0}};
    case Parameter::Source::IndexFault: return {{"index_fault_bytes", 16}};
    case Line: return {{"integer", parameter.index}};
    default: return {{"integer", sizeBits(parameter.source, parameter.size)}};
    }
}

JsonValue launchEntry(const Step& step, const Plan& plan, const Inventory& inventory, const std::string& extension) {
    if (const auto* call = std::get_if<MatmulCall>(&step.work)) {
        JsonValue entry = {{"segment", step.segment},
                           {"library", "cublasLtMatmul"},
                           {"left", tensorEntry(call->left)},
                           {"right", tensorEntry(call->right)}};
        if (call->bias)
            entry["bias"] = tensorEntry(*call->bias);
        if (call->residual)
            entry["residual"] = tensorEntry(*call->residual);
        entry["result"] = tensorEntry(call->result);
        return entry;
    }
    const auto& launch = std::get<KernelLaunch>(step.work);
    const KernelReport& kernel = plan.segments[step.segment].kernels[launch.kernel];
    JsonValue arguments = JsonValue::array();
    for (const TensorMap& map : launch.tensorMaps)
        arguments.push_back({{"tensor_map", tensorEntry(map.tensor)}, {"box", map.box}});
    for (const Parameter& parameter : launch.parameters)
        arguments.push_back(parameterEntry(parameter));
    return {{"segment", step.segment},
            {"kernel", kernel.name},
            {"file", inventory.kernels[inventory.kernelOfSource.at(kernel.source)].path(extension)},
            {"grid", kernel.grid},
            {"block", kernel.block},
            {"cluster", kernel.cluster},
            {"shared_bytes", kernel.sharedBytes},
            {"arguments", arguments}};
}

} // namespace

std::string manifestOf(const Case& source, const Plan& plan, const Inventory& inventory, int arch,
                       const std::string& extension) {
    JsonValue manifest = {{"schema", 1},
                          {"fusion", source.definition.name},
                          {"arch", inventory.archName(arch)},
                          {"scratch_bytes", inventory.scratchBytes},
                          {"counter_bytes", inventory.counterBytes}};
    for (const char* list : {"inputs", "outputs", "buffers", "launches"})
        manifest[list] = JsonValue::array();
    for (const InputRecipe& input : source.inputs)
        manifest["inputs"].push_back(inputEntry(input));
    for (size_t i = 0; i < plan.outputs.size(); ++i)
        manifest["outputs"].emplace_back(tensorEntry(plan.outputs[i]))["returned"] = plan.graph.outputs[i].returned;
    for (size_t i = 0; i < plan.buffers.size(); ++i)
        manifest["buffers"].push_back(bufferEntry(plan.buffers[i], inventory.places[i]));
    for (const Step& step : plan.steps)
        manifest["launches"].push_back(launchEntry(step, plan, inventory, extension));
    return jsonTextOf(std::move(manifest));
}

} // namespace fuselens
