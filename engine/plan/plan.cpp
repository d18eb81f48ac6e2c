#include "engine/plan/plan.h"

#include <algorithm>
#include <bit>

namespace fuselens {

uint64_t sizeBits(Parameter::Source source, int64_t value) {
    constexpr int dividendBits = 31;
    if (source != Parameter::Source::Reciprocal)
        return value;
    // A kernel with larger numbers has 64-bit indices, and divides in the ordinary way.
    if (value < 1 || value > int64_t{1} << dividendBits)
        return 0;
    // This is Granlund and Montgomery's multiplier, which is exact for every dividend of that many bits.
    const uint64_t divisor = value;
    const uint64_t shift = dividendBits + std::bit_width(divisor - 1);
    return shift << 32 | ((uint64_t{1} << shift) + divisor - 1) / divisor;
}

const SizeCondition* OpenSizes::firstBroken(const SizeValues& values) const {
    const auto broken =
        std::ranges::find_if(conditions, [&](const SizeCondition& condition) { return !condition.holds(values); });
    return broken == conditions.end() ? nullptr : &*broken;
}

TensorRef withValues(const TensorRef& tensor, const SizeEvaluation& valueOf) {
    return {tensor.buffer, tensor.type, withValues(tensor.sizes, valueOf), withValues(tensor.strides, valueOf),
            valueOf(tensor.offset)};
}

MatmulCall withValues(MatmulCall call, const SizeEvaluation& valueOf) {
    for (TensorRef* tensor : {&call.left, &call.right, &call.result})
        *tensor = withValues(*tensor, valueOf);
    for (std::optional<TensorRef>* addend : {&call.bias, &call.residual})
        if (addend->has_value())
            *addend = withValues(addend->value(), valueOf);
    return call;
}

std::vector<int*> bufferNumbersIn(Step& step) {
    std::vector<int*> numbers;
    if (auto* call = std::get_if<MatmulCall>(&step.work)) {
        numbers = {&call->left.buffer, &call->right.buffer, &call->result.buffer};
        for (std::optional<TensorRef>* addend : {&call->bias, &call->residual})
            if (addend->has_value())
                numbers.push_back(&addend->value().buffer);
        return numbers;
    }
    auto& launch = std::get<KernelLaunch>(step.work);
    for (TensorMap& map : launch.tensorMaps)
        numbers.push_back(&map.tensor.buffer);
    for (Parameter& parameter : launch.parameters)
        if (parameter.source == Parameter::Source::Buffer)
            numbers.push_back(&parameter.index);
    return numbers;
}

void renumberBuffers(Step& step, const std::vector<int>& numbers) {
    for (int* number : bufferNumbersIn(step))
        *number = numbers.at(*number);
}

std::vector<const KernelReport*> kernelsOf(const Plan& plan) {
    std::vector<const KernelReport*> kernels;
    for (const SegmentReport& segment : plan.segments) {
        for (const KernelReport& kernel : segment.kernels)
            kernels.push_back(&kernel);
    }
    return kernels;
}

} // namespace fuselens
