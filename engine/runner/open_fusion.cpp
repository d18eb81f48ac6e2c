#include "engine/runner/open_fusion.h"

#include "engine/bind/bind.h"
#include "engine/bind/signatures.h"
#include "engine/compiler/open_plan.h"
#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {
namespace {

bool leavesLeadingSizeOpen(const Statement& declaration) {
    const auto shape = declaration.arguments.find("shape");
    if (shape == declaration.arguments.end())
        return false;
    const auto* sizes = std::get_if<std::vector<Argument>>(&shape->second.value);
    return sizes && !sizes->empty() && sizes->front() == Argument{Scalar{int64_t{-1}}};
}

/// Shortening any other axis would leave gaps in a dense tensor.
bool leadsInMemory(const InputDescription& input) {
    return !input.sizes.empty() && input.strides.front() == std::ranges::max(input.strides);
}

/// The inputs whose leading axis may be the batch.
std::vector<int> batchCandidates(const Definition& definition, std::span<const InputDescription> inputs) {
    std::vector<int> slots;
    int slot = -1;
    for (const Statement& statement : definition.statements) {
        if (!declaresInput(statement) || ++slot >= std::ssize(inputs))
            continue;
        const InputDescription& input = inputs[slot];
        if (leavesLeadingSizeOpen(statement) && leadsInMemory(input) && input.sizes[0] > smallestOpenSize &&
            (slots.empty() || input.sizes[0] == inputs[slots[0]].sizes[0]))
            slots.push_back(slot);
    }
    return slots;
}

bool canBind(const Definition& definition, std::span<const InputDescription> inputs) {
    try {
        fuselens::bind(definition, inputs);
        return true;
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::BadInput)
            return false;
        throw;
    }
}

} // namespace

bool OpenFusion::serves(std::span<const InputDescription> call, SizeValues& values) const {
    return inputs.read(call, values) && plan.open->firstBroken(values) == nullptr;
}

std::string OpenFusion::refusalOf(std::span<const InputDescription> call) const {
    SizeValues values;
    const bool isRead = inputs.read(call, values);
    const SizeCondition* broken = values != SizeValues() ? plan.open->firstBroken(values) : nullptr;
    if (broken != nullptr)
        return fmt::format("the plan requires that {}, since {}", broken->text(), broken->reason);
    return isRead ? "" : inputs.differenceFrom(call);
}

OpenFusion planOpenFusion(const Definition& definition, OpenInputs inputs, PlanOptions options,
                          KernelCompiler* compiler) {
    options.symbols = inputs.symbols();
    OpenSegments open = compileOpenSegments(
        [&] { return fuselens::bind(definition, inputs.describe(), options.symbols.get()); }, options);
    Plan plan = compiler != nullptr ? compilePlan(open.segmented, std::move(open.segments), *compiler)
                                    : link(open.segmented, std::move(open.segments));
    sealConditions(plan, options.symbols);
    return {std::move(inputs), std::move(open.bound), std::move(plan)};
}

std::optional<CallDescription> withSmallerBatch(const Case& source) {
    const CallDescription inputs = describeInputs(source);
    std::vector<int> slots = batchCandidates(source.definition, inputs);
    // A vector that is as long as the batch may be a weight all the same, so the second try leaves vectors alone.
    for (int tries = 0; tries < 2 && !slots.empty(); ++tries) {
        CallDescription smaller = inputs;
        for (const int slot : slots)
            --smaller[slot].sizes[0];
        if (canBind(source.definition, smaller))
            return smaller;
        std::erase_if(slots, [&](int slot) { return inputs[slot].sizes.size() == 1; });
    }
    return std::nullopt;
}

} // namespace fuselens
