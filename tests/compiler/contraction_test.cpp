// ptxas contracts a plain multiply and add wherever it likes. Here the host compiler is told to do the same.
#include "tests/compiler/check_all.h"
#include "tests/emulator/emulator.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/random_graph.h"
#include "tests/support/row_fusions.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

class EagerContraction : public testing::Test {
protected:
    void SetUp() override {
        if (!canContract())
            GTEST_SKIP() << "this processor has no fused multiply-add";
    }

    static Subject subjectOf(std::string name, Graph graph) {
        Plan plan = makePlan(graph, {.target = smallTarget()});
        return {std::move(name), std::move(graph), std::move(plan)};
    }

    Emulator contracting{smallTarget(), 1, Contraction::Eager};
};

/// A softmax of huge logits. Its one row is too long to keep on chip, so the product is computed twice.
Graph softmaxOfHugeLogits() {
    Graph graph;
    const NodeId x = graph.input(DType::Float, {1, 60'000});
    graph.output(softmaxOf(graph, graph.elementwise(Op::Mul, {x, graph.constant(DType::Float, 0x1.7p28)}), {1}));
    return graph;
}

TEST_F(EagerContraction, ChangesNoResult) {
    std::vector<Subject> subjects{subjectOf("huge logits", softmaxOfHugeLogits())};
    for (const char* name : {"layer_norm", "layer_norm_backward"})
        subjects.push_back(subjectOf(name, rowFusion(name, DType::Float, 24, 100)));
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 10); ++seed)
        subjects.push_back(subjectOf("seed " + std::to_string(seed), randomGraph(seed, 2'000, {.rareOps = true})));

    Emulator plain;
    expectAllRight(subjects, contracting);
    expectAllRight(subjects, plain);
    for (const auto& [name, graph, plan] : subjects) {
        // An output's distance from the reference changes with any of its bits.
        const CheckReport fused = checkPlan(graph, plan, contracting), unfused = checkPlan(graph, plan, plain);
        for (size_t i = 0; i < fused.outputs.size(); ++i)
            EXPECT_EQ(fused.outputs[i].error, unfused.outputs.at(i).error) << name << ", output " << i;
    }
}

TEST_F(EagerContraction, OfPlainOperatorsIsCalledWrong) {
    auto [name, graph, plan] = subjectOf("", softmaxOfHugeLogits());
    for (SegmentReport& segment : plan.segments) {
        KernelReport& kernel = segment.kernels.at(0);
        kernel.source.insert(0, "#define __fmul_rn(a, b) ((a) * (b))\n#define __fsub_rn(a, b) ((a) - (b))\n");
        kernel.helperLines += 2;
    }
    EXPECT_EQ(checkPlan(graph, plan, contracting).verdict, Verdict::Wrong);
}

} // namespace
} // namespace fuselens
