// Kernels report every index that is out of range, and nothing else. The emulator's sanitizer sees any stray access.
#include "engine/bind/bind.h"
#include "engine/reference/index_ranges.h"
#include "engine/reference/input_data.h"
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

class IndexChecks : public DeviceTest {
protected:
    void SetUp() override {
        DeviceTest::SetUp();
        if (!IsSkipped())
            device().takeIndexFault(); // The GPU is shared with earlier tests.
    }

    std::optional<IndexFault> faultOf(Execution& execution) {
        execution.run();
        device().synchronize();
        return device().takeIndexFault();
    }
};
FUSELENS_ON_EVERY_DEVICE(IndexChecks);

/// Each indexes an axis of size 4 with the three `indices`, in the last op before its output.
std::vector<Case> everyIndexingOp(DType type, const Numbers& indices) {
    std::vector<Case> cases;
    const auto add = [&](const auto& define) {
        Script script;
        const ValueRef table = script.tensor(DType::Float, {4, 8});
        const ValueRef list = script.filled(type, {3}, indices);
        const ValueRef grid = script.op("broadcast_in_dim", {list, {3, 8}, {0}});
        script.output(define(script, table, list, grid));
        cases.push_back(script.source);
    };
    add([](Script& s, ValueRef x, ValueRef list, ValueRef) { return s.op("index_select", {x, list, 0}); });
    add([](Script& s, ValueRef x, ValueRef list, ValueRef) { return s.op("embedding_fwd", {list, x}); });
    add([](Script& s, ValueRef x, ValueRef, ValueRef grid) { return s.op("gather", {x, grid, 0}); });
    add([](Script& s, ValueRef x, ValueRef, ValueRef grid) { return s.op("take_along_axis", {x, grid, 0}); });
    add([](Script& s, ValueRef x, ValueRef, ValueRef grid) { return s.op("scatter", {x, grid, 1.5, 0}); });
    add([](Script& s, ValueRef x, ValueRef list, ValueRef) {
        return s.op("index_put_accumulate", {x, list, s.tensor(DType::Float, {3, 8})});
    });
    // No address depends on this index.
    add([](Script& s, ValueRef, ValueRef list, ValueRef) {
        return s.op("index_select", {s.tensor(DType::Float, {4, 8}, {0, 1}), list, 0});
    });
    return cases;
}

TEST_P(IndexChecks, EveryOpReportsTheIndexTheSizeAndTheLine) {
    // The last would be 1 if it were cut to 32 bits.
    for (const auto& [type, index] :
         {std::pair<DType, int64_t>{DType::Int32, 4}, {DType::Int, -5}, {DType::Int, (1LL << 32) + 1}}) {
        const std::vector<Case> cases = everyIndexingOp(type, {3, static_cast<double>(index), 0});
        auto source = cases.begin();
        for (Execution& execution : prepare(device(), cases, {false})) {
            const Statement& op = source++->definition.statements.end()[-2];
            const IndexFault fault = faultOf(execution).value_or(IndexFault{});
            EXPECT_EQ(fault.error().what(), "index " + std::to_string(index) +
                                                " is out of range for an axis of size 4, in the op at line " +
                                                std::to_string(op.line))
                << op.op;
        }
    }
    for (Execution& execution : prepare(device(), everyIndexingOp(DType::Int, {3, 1, 0}), {false}))
        EXPECT_FALSE(faultOf(execution));
}

/// Gathers at `raw - 100`, so the 0 of any masked load would be out of range, and uses the result in many schedules.
std::vector<Case> gathersInEverySchedule(int64_t rows, int64_t columns, const Numbers& raw) {
    std::vector<Case> cases;
    const auto add = [&](const auto& use) {
        for (const Shape& shape : {Shape{rows, columns}, Shape{rows, 1}}) {
            Script script;
            const ValueRef index = script.op("sub", {script.filled(DType::Int, shape, raw), 100});
            const ValueRef table = script.tensor(DType::Float, {7, columns});
            script.output(use(script, script.op("take_along_axis", {table, index, 0})));
            cases.push_back(script.source);
        }
    };
    add([](Script& s, ValueRef y) { return s.op("pad", {y, {3, 2, 1, 1}}); });
    add([&](Script& s, ValueRef y) { return s.op("cat", {{s.tensor(DType::Float, {rows, 3}), y}, 1}); });
    add([](Script& s, ValueRef y) { return s.op("sum", {y, {0}}); });
    add([](Script& s, ValueRef y) { return s.op("sub", {y, s.op("max", {y, {1}, true})}); });
    add([&](Script& s, ValueRef y) { return s.op("add", {s.tensor(DType::Float, {rows, columns}, {1, rows}), y}); });
    add([&](Script& s, ValueRef y) { return s.op("matmul", {y, s.tensor(DType::Float, {columns, 5})}); });
    return cases;
}

TEST_P(IndexChecks, ThreadsAndLanesWithNoElementReportNothing) {
    const std::vector<Case> cases = gathersInEverySchedule(37, 45, {100, 106, 103});
    int number = 0;
    for (Execution& execution : prepare(device(), cases, {false})) {
        EXPECT_FALSE(faultOf(execution)) << number;
        EXPECT_LE(execution.check().verdict, Verdict::Rounding) << number++;
    }
}

TEST_P(IndexChecks, EveryScheduleReportsTheLastRowsIndex) {
    Numbers raw(37, 100);
    raw.back() = 107;
    int number = 0;
    for (Execution& execution : prepare(device(), gathersInEverySchedule(37, 45, raw), {false}))
        EXPECT_EQ(faultOf(execution).value_or(IndexFault{}).index, 7) << number++;
}

TEST_P(IndexChecks, AnIndexWhoseElementIsDiscardedIsNoFault) {
    const auto lossAt = [](const Numbers& given) {
        Script script;
        const ValueRef labels = script.filled(DType::Int, {3}, given);
        const ValueRef picked = script.op("gather", {script.filled(DType::Float, {4}, {10, 11, 12, 13}), labels, 0});
        script.output(script.op("where", {script.op("ne", {labels, -100}), script.op("neg", {picked}), 0.0}));
        return script.source;
    };
    for (Execution& execution : fusedAndCut(device(), {lossAt({2, -100, 3})})) {
        EXPECT_FALSE(faultOf(execution)) << execution.label();
        EXPECT_THAT(execution.output(0), testing::ElementsAre(-12, 0, -13));
    }
    for (Execution& execution : fusedAndCut(device(), {lossAt({2, -100, -99})}))
        EXPECT_EQ(faultOf(execution).value_or(IndexFault{}).index, -99) << execution.label();
}

TEST(IndexRanges, RandomIndicesAreDrawnInRangeThroughTheOpsThatLeadToThem) {
    // The script draws from [-50, 50), and the axis has 10 elements.
    const auto rangeFor = [](const auto& indexFrom) {
        Script script;
        const ValueRef raw = script.tensor(DType::Int, {3});
        script.source.storages[0].first = int64_t{-50};
        script.source.storages[0].second = int64_t{50};
        script.output(script.op("index_select", {script.tensor(DType::Float, {10}), indexFrom(script, raw), 0}));
        drawIndicesInRange(bind(script.source), script.source);
        const StorageRecipe& recipe = script.source.storages[0];
        return std::pair(std::get<int64_t>(recipe.first), std::get<int64_t>(recipe.second));
    };
    using testing::Pair;
    EXPECT_THAT(rangeFor([](Script&, ValueRef i) { return i; }), Pair(0, 10));
    EXPECT_THAT(rangeFor([](Script& s, ValueRef i) { return s.op("add", {i, 2}); }), Pair(-2, 8));
    EXPECT_THAT(rangeFor([](Script& s, ValueRef i) { return s.op("mul", {3, i}); }), Pair(0, 4));
    EXPECT_THAT(rangeFor([](Script& s, ValueRef i) { return s.op("add", {i, s.op("iota", {3})}); }), Pair(0, 8));
    EXPECT_THAT(rangeFor([](Script& s, ValueRef i) { return s.op("where", {s.op("ne", {i, -100}), i, 0}); }),
                Pair(0, 10));
    EXPECT_THAT(rangeFor([](Script& s, ValueRef i) { return s.op("clamp", {i, 0, 9}); }), Pair(-50, 50));
}

TEST(IndexRanges, ARandomMaskIsFlippedOnlyWhereItWouldChooseAnIndexThatIsOutOfRange) {
    for (const bool isNegated : {false, true}) {
        // Every second label becomes -100. The mask that should say so is an input, stored with its axes swapped.
        Script script;
        const ValueRef stored = script.tensor(DType::Bool, {2, 32});
        script.source.storages[0] = {.type = DType::Bool, .count = 64, .first = int64_t{0}, .second = int64_t{2}};
        const ValueRef tokens = script.filled(DType::Int, {32, 2}, {3, 0});
        const ValueRef labels = script.op("where", {script.op("eq", {tokens, 0}), -100, tokens});
        const ValueRef mask = script.op("set", {script.op("permute", {stored, {1, 0}})});
        const ValueRef index = isNegated ? script.op("where", {script.op("logical_not", {mask}), 0, labels})
                                         : script.op("where", {mask, labels, 0});
        script.output(script.op("take_along_axis", {script.tensor(DType::Float, {32, 10}), index, 1}));
        const Graph graph = bind(script.source);
        const auto requireInRange = [&] {
            const InputData inputs(script.source);
            requireIndicesInRange({hostMachine(), graph, inputs.arguments()});
        };
        EXPECT_ANY_THROW(requireInRange());

        std::string expected(64, '\0');
        hostMachine().download(expected.data(), InputData(script.source).storages()[0], 32);
        ASSERT_THAT(expected, testing::Contains('\1'));
        EXPECT_THAT(drawIndicesInRange(graph, script.source),
                    testing::ElementsAre(testing::HasSubstr("mask in input 0")));
        EXPECT_EQ(script.source.storages[0].bytes, expected);
        EXPECT_NO_THROW(requireInRange());
    }
}

} // namespace
} // namespace fuselens
