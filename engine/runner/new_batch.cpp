#include "engine/runner/new_batch.h"

#include "engine/bind/signatures.h"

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
    return !input.sizes.empty() &&
           input.strides.front() == *std::max_element(input.strides.begin(), input.strides.end());
}

} // namespace

std::optional<std::vector<InputDescription>> withSmallerBatch(const Case& source) {
    std::vector<InputDescription> inputs = describeInputs(source);
    std::optional<int64_t> batch;
    size_t slot = 0;
    for (const Statement& statement : source.definition.statements) {
        if (!declaresInput(statement) || slot == inputs.size())
            continue;
        InputDescription& input = inputs[slot++];
        if (!leavesLeadingSizeOpen(statement) || !leadsInMemory(input) || input.sizes.front() <= 2)
            continue;
        batch = batch.value_or(input.sizes.front());
        if (input.sizes.front() == batch)
            --input.sizes.front();
    }
    return batch ? std::optional(std::move(inputs)) : std::nullopt;
}

} // namespace fuselens
