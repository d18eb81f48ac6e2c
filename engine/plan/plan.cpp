#include "engine/plan/plan.h"

namespace fuselens {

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
