#include "engine/plan/plan.h"

namespace fuselens {

std::vector<const KernelReport*> kernelsOf(const Plan& plan) {
    std::vector<const KernelReport*> kernels;
    for (const SegmentReport& segment : plan.segments) {
        for (const KernelReport& kernel : segment.kernels)
            kernels.push_back(&kernel);
    }
    return kernels;
}

} // namespace fuselens
