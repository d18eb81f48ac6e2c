#include "engine/plan/plan.h"

namespace fuselens {

void renumberBuffers(Step& step, const std::vector<int>& numbers) {
    if (auto* call = std::get_if<MatmulCall>(&step.work)) {
        for (TensorRef* tensor : {&call->left, &call->right, &call->result, call->bias ? &*call->bias : nullptr})
            if (tensor)
                tensor->buffer = numbers.at(tensor->buffer);
        return;
    }
    for (Parameter& parameter : std::get<KernelLaunch>(step.work).parameters)
        if (parameter.source == Parameter::Source::Buffer)
            parameter.index = numbers.at(parameter.index);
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
