#include "engine/bind/open_batch.h"

#include "engine/bind/inputs.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using enum DType;
using testing::ElementsAre;

std::optional<OpenGraph> open(const Script& script) {
    return bindWithOpenBatch(script.source.definition, describeInputs(script.source), bind(script.source), 1000);
}

TEST(OpenBatch, TellsAWeightFromAVectorThatIsAsLongAsTheBatch) {
    Script script;
    const ValueRef x = script.tensor(Float, {8, 8});
    const Given shape{script.op("size", {x, 0}), script.op("size", {x, 1})};
    const ValueRef weight = script.op("broadcast_in_dim", {script.tensor(Float, {8}), shape, {1}});
    const ValueRef mean = script.op("broadcast_in_dim", {script.tensor(Float, {8}), shape, {0}});
    script.output(script.op("mul", {script.op("sub", {x, mean}), weight}));
    const OpenGraph result = open(script).value();
    EXPECT_THAT(result.inputs, ElementsAre(0, 2));
    EXPECT_THAT(result.graph[result.graph.outputs[0].node].shape, ElementsAre(result.batch, 8));
    EXPECT_GE(result.batch * 8, 1000);
}

TEST(OpenBatch, AllowsAMeanAlongARowButNotOverTheBatch) {
    for (const int axis : {0, 1}) {
        Script script;
        const ValueRef x = script.tensor(Float, {6, 10});
        const ValueRef count = script.op("size", {x, axis});
        script.output(script.op("mul", {script.op("sum", {x, {axis}}), script.op("reciprocal", {count})}));
        EXPECT_EQ(open(script).has_value(), axis == 1);
    }
}

TEST(OpenBatch, IsRefusedWhereAConstantOrAComparisonTiesTheSizeDown) {
    Script reshaped;
    reshaped.output(reshaped.op("reshape", {reshaped.tensor(Float, {6, 10}), {60}}));
    EXPECT_FALSE(open(reshaped));

    // This is false at 6 and at the prime alike, but not at every size.
    Script compared;
    const ValueRef x = compared.tensor(Float, {6, 10});
    compared.output(compared.op("mul", {x, compared.op("eq", {compared.op("size", {x, 0}), 7})}));
    EXPECT_FALSE(open(compared));
}

} // namespace
} // namespace fuselens
