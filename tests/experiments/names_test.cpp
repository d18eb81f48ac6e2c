// A value has one name, the script's own, in the IR, the CUDA and the reasons.
#include "engine/report/kernel_names.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "engine/runner/runner.h"
#include "engine/runtime/nvrtc.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

FusionReport planned(const Case& source) {
    FusionReport fusion;
    Runner(nullptr, nullptr).answer({.source = source, .arch = "sm_90", .compile = false}, [&](const Message& message) {
        if (const auto* partial = std::get_if<Partial>(&message))
            fusion = partial->fusion;
    });
    return fusion;
}

TEST(Names, TheIrAndTheCudaHaveTheScriptsNamesAndEqualLayersStayOneKernel) {
    Script script;
    ValueRef x = script.tensor(DType::Float, {16, 64});
    for (int layer = 0; layer < 2; ++layer)
        x = script.op("segment_set", {script.op("exp", {x})});
    script.output(x);
    script.source.definition.valueNames = {"x", "h", "first", "h", "second"};
    const FusionReport fusion = planned(script.source);

    using testing::HasSubstr;
    EXPECT_THAT(irListing(fusion), HasSubstr("h#2: Float[16, 64] = exp(first)"));
    EXPECT_THAT(irListing(fusion), HasSubstr("strides [64, 1] (row-major)"));
    EXPECT_THAT(fusion.cuts.at(0).reason, HasSubstr("first"));
    EXPECT_THAT(fusion.segments.at(0).kernels[0].source, HasSubstr("h_1 = fastExp(x)"));
    EXPECT_THAT(fusion.segments.at(1).kernels[0].source, HasSubstr("h_2 = fastExp(first)"));
    EXPECT_THAT(fusion.segments[1].kernels[0].source, HasSubstr("out_second"));
    EXPECT_EQ(fusion.distinctKernels, 1);
    EXPECT_EQ(signatureOf(fusion.segments[0]), signatureOf(fusion.segments[1]));
}

TEST(Names, NoNameChangesTheMachineCode) {
    const std::vector<std::string> names = {"float", "t2",    "t0",     "lane",  "vector",   "fastExp", "NULL", "größe",
                                            "a;b",   "x*/\n", "__half", "Index", "in_float", "v0",      "",     "3d"};
    Script script;
    ValueRef x = script.tensor(DType::Float, {16, 64});
    for (size_t i = 1; i < names.size(); ++i)
        x = i % 2 ? script.op("exp", {x}) : script.op("add", {x, ValueRef{x.id - 1}});
    script.output(x);
    const KernelReport numbered = planned(script.source).segments.at(0).kernels.at(0);
    script.source.definition.valueNames = names;
    const KernelReport named = planned(script.source).segments.at(0).kernels.at(0);

    EXPECT_NE(named.source, numbered.source);
    EXPECT_EQ(digestOfCode(named), digestOfCode(numbered.source));
    EXPECT_EQ(compileWithNvrtc(named.name, named.source, 90).ptx,
              compileWithNvrtc(named.name, numbered.source, 90).ptx);
}

} // namespace
} // namespace fuselens
