// Checks many Plans with one call of the Device's compiler, which is what takes the time.
#pragma once

#include "engine/ir/print.h"
#include "engine/tuning/compile_plan.h"
#include "tests/support/check_plan.h"

namespace fuselens {

struct Subject {
    std::string name;
    Graph graph;
    Plan plan;
};

inline void expectAllRight(const std::vector<Subject>& subjects, Device& device) {
    std::vector<const KernelReport*> kernels;
    for (const Subject& subject : subjects)
        std::ranges::copy(kernelsOf(subject.plan), std::back_inserter(kernels));
    device.load(kernels);
    for (const Subject& subject : subjects) {
        SCOPED_TRACE(subject.name);
        EXPECT_TRUE(isRight(checkPlan(subject.graph, subject.plan, device))) << graphText(subject.graph);
    }
}

} // namespace fuselens
