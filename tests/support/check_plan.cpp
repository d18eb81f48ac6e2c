#include "tests/support/check_plan.h"

#include "engine/reference/input_data.h"
#include "tests/emulator/emulator.h"

namespace fuselens {
namespace {

constexpr uint64_t inputSeed = 1;

StorageRecipe recipeFor(DType type, IntegerRange integers) {
    if (type == DType::Bool)
        return {.type = type, .first = int64_t{0}, .second = int64_t{2}};
    if (isInteger(type))
        return {.type = type, .first = integers.lowest, .second = integers.limit};
    return {.type = type, .first = -2.0, .second = 2.0};
}

Scalar defaultScalar(DType type) {
    return type == DType::Bool ? Scalar(true) : isInteger(type) ? Scalar(int64_t{3}) : Scalar(0.75);
}

} // namespace

Case randomCase(const Graph& graph, IntegerRange integers) {
    Case made;
    std::map<int, int> sharedStorages;
    for (const GraphInput& input : graph.inputs) {
        if (!input.isTensor) {
            made.inputs.push_back({.scalar = defaultScalar(input.type), .type = input.type});
            continue;
        }
        int storage = static_cast<int>(made.storages.size());
        if (input.storage >= 0)
            storage = sharedStorages.emplace(input.storage, storage).first->second;
        if (storage == std::ssize(made.storages))
            made.storages.push_back(recipeFor(input.type, integers));
        // The address is aligned as promised, and no better.
        const int64_t offset = input.alignment < 16 ? ceilDiv(input.alignment, bytesOf(input.type)) : 0;
        StorageRecipe& recipe = made.storages[storage];
        const int64_t end = (offset + storageSpan(input.sizes, input.strides)) * bytesOf(input.type);
        recipe.count = std::max(recipe.count, ceilDiv(end, bytesOf(recipe.type)));
        made.inputs.push_back({{}, input.type, storage, input.sizes, input.strides, offset});
    }
    return made;
}

CheckReport checkPlan(const Graph& graph, const Plan& plan, Device& device) {
    const Case source = randomCase(graph);
    if (!dynamic_cast<Emulator*>(&device))
        return checkOnDevice(graph, plan, device, InputData(device, source, inputSeed).arguments());

    const InputData onHost(source, inputSeed);
    std::vector<DeviceMemory> storages;
    for (size_t i = 0; i < source.storages.size(); ++i) {
        storages.emplace_back(device, source.storages[i].count * bytesOf(source.storages[i].type));
        device.upload(storages[i].address(), reinterpret_cast<const void*>(onHost.storages()[i]), storages[i].bytes());
    }
    std::vector<CallArgument> arguments = onHost.arguments();
    for (size_t i = 0; i < arguments.size(); ++i)
        if (const int storage = source.inputs[i].storage; storage >= 0)
            arguments[i].address += storages[storage].address() - onHost.storages()[storage];
    // With the execution on other poison, that makes two, each with blocks and threads in an order of its own.
    return checkOnDevice(graph, plan, device, arguments, {.repeats = 1, .referenceOnHost = true});
}

testing::AssertionResult isRight(const CheckReport& report) {
    if (report.verdict < Verdict::Wrong)
        return testing::AssertionSuccess();
    testing::AssertionResult failure = testing::AssertionFailure();
    for (const OutputCheck& output : report.outputs)
        if (output.verdict >= Verdict::Wrong)
            failure << output.label << (output.verdict == Verdict::Wrong ? " is wrong: " : " is unstable: ")
                    << output.detail << '\n';
    for (const std::string& note : report.notes)
        failure << note << '\n';
    return failure;
}

} // namespace fuselens
