#include "engine/bind/bind.h"
#include "engine/export/repro_script.h"
#include "engine/export/resize.h"
#include "engine/export/retype.h"
#include "engine/export/shrink.h"
#include "engine/export/unbind.h"
#include "engine/platform/error.h"
#include "engine/reference/input_data.h"
#include "tests/script/script.h"
#include "tests/support/random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace fuselens {
namespace {

TEST(Resize, ShapesThatAreWrittenInTheScriptFollow) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {6, 10, 16});
    const ValueRef rows = script.op("reshape", {x, Shape{60, 2, 8}});
    const ValueRef half = script.op("slice", {x, Shape{0, 0, 8}, Shape{6, 10, 16}});
    const ValueRef bias =
        script.op("broadcast_in_dim", {script.tensor(DType::Float, {16}), Shape{6, 10, 16}, Shape{2}});
    script.output(rows);
    script.output(script.op("add", {script.op("pad", {half, Shape{8, 0}}), bias}));

    const std::vector<ReturnedTensor> longer = returnedTensors(resized(script.source, 10, 7));
    EXPECT_EQ(longer[0].sizes, (Shape{42, 2, 8}));
    EXPECT_EQ(longer[1].sizes, (Shape{6, 7, 16}));
    const std::vector<ReturnedTensor> wider = returnedTensors(resized(script.source, 16, 64));
    EXPECT_EQ(elementCount(wider[0].sizes), 60 * 64);
    EXPECT_EQ(wider[1].sizes, (Shape{6, 10, 64}));
    EXPECT_THROW(resized(script.source, 16, int64_t{1} << 39), Error);
}

TEST(Resize, BoundsFollowFromWhatTheirSlicesMustMatch) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {10, 16});
    const ValueRef table = script.tensor(DType::Float, {512, 16});
    const ValueRef placed = script.op("add", {x, script.op("slice", {table, Shape{0, 0}, Shape{10, 16}})});
    const ValueRef earlier = script.op("slice", {placed, Shape{0, 0}, Shape{9, 16}});
    script.output(script.op("sub", {earlier, script.op("slice", {x, Shape{1, 0}, Shape{10, 16}})}));
    script.output(script.op("squeeze", {script.op("slice", {x, Shape{9, 0}, Shape{10, 16}}), Shape{0}}));

    const std::vector<ReturnedTensor> longer = returnedTensors(resized(script.source, 10, 37));
    EXPECT_EQ(longer[0].sizes, (Shape{36, 16}));
    EXPECT_EQ(longer[1].sizes, (Shape{16}));
}

TEST(Resize, LayoutsKeepTheirOrderGapsAndOffsets) {
    Script script;
    script.output(script.op("neg", {script.tensor(DType::Half, {8, 5, 3}, {1, 11, 0}, 2)}));
    const Case result = retyped(resized(script.source, 8, 20), DType::Double);
    EXPECT_EQ(result.inputs[0].strides, (Shape{1, 23, 0}));
    EXPECT_EQ(result.inputs[0].offset, 2);
    EXPECT_EQ(returnedTensors(result)[0].type, DType::Double);
    EXPECT_NO_THROW(InputData{result});
}

TEST(Shrink, AnyGraphShrinksToTheOneOpThatMattersThroughValidCases) {
    for (uint64_t seed = 0; seed < 60; ++seed) {
        const Case source = unbind(randomGraph(seed, 500, {.mostSteps = 20, .rareOps = true}));
        const std::vector<Statement>& statements = source.definition.statements;
        const Argument output = statements.back().arguments.at("output");
        const std::string op = statements.at(std::get<ValueRef>(output.value).id).op;
        if (op.starts_with("define_"))
            continue;
        SCOPED_TRACE(op + " in\n" + reproScript(source));
        const Case result = shrink(source, [&](const Case& candidate) {
            EXPECT_NO_THROW(fuselens::bind(candidate); InputData{candidate}) << reproScript(candidate);
            return std::ranges::count(candidate.definition.statements, op, &Statement::op) > 0;
        });
        EXPECT_EQ(sizeOf(result).ops, 1) << reproScript(result);
    }
}

TEST(Shrink, ASizeStopsAtTheLeastThatShowsTheFault) {
    Script script;
    script.output(script.op("sum", {script.op("exp", {script.tensor(DType::Float, {5000, 1237})}), Shape{1}}));
    const Case result = shrink(script.source, [](const Case& candidate) {
        const Shape& sizes = candidate.inputs.at(0).sizes;
        return sizes.size() == 2 && sizes[0] >= 777 && sizes[1] % 2 == 1;
    });
    EXPECT_EQ(result.inputs[0].sizes, (Shape{777, 3}));
}

} // namespace
} // namespace fuselens
