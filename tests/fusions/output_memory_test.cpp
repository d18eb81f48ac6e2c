// Which outputs share memory with an input or with each other, and how many bytes a fusion must therefore move.
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <functional>

namespace fuselens {
namespace {

using enum DType;
using testing::ElementsAre;

/// A letter for the memory of each output: 'x' for an input's, and 'a', 'b' and so on for new buffers.
std::string memoriesOf(const Plan& plan) {
    std::map<int, char> letters;
    std::string text;
    for (const TensorRef& output : plan.outputs)
        text += plan.buffers[output.buffer].role == Buffer::Role::Input
                    ? 'x'
                    : letters.try_emplace(output.buffer, static_cast<char>('a' + letters.size())).first->second;
    return text;
}

struct Example {
    const char* name;
    /// Adds the outputs, given a Float input of 6 × 8.
    std::function<void(Script&, ValueRef)> define;
    const char* memories;
    int64_t elementsMoved;
    Shape lastStrides;
};

ValueRef expanded(Script& script, ValueRef x) {
    return script.op("broadcast_in_dim", {x, {4, 6, 8}, {1, 2}});
}

const std::vector<Example>& examples() {
    static const std::vector<Example> table = {
        {"views of an input",
         [](Script& s, ValueRef x) {
             s.output(s.op("set", {x}));
             s.output(s.op("permute", {expanded(s, x), {2, 0, 1}}));
         },
         "xx",
         0,
         {1, 0, 8}},
        {"views of an output",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             s.output(s.op("permute", {y, {1, 0}}));
             s.output(y);
             s.output(y);
             s.output(s.op("slice", {s.op("reshape", {y, {12, 4}}), {1, 1}, {5, 3}}));
         },
         "aaaa",
         96,
         {4, 1}},
        {"views of one intermediate",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             s.output(s.op("reshape", {y, {48}}));
             s.output(s.op("permute", {y, {1, 0}}));
         },
         "aa",
         96,
         {1, 8}},
        {"small slices of one intermediate",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             s.output(s.op("slice", {y, {0, 0}, {1, 8}}));
             s.output(s.op("slice", {y, {5, 0}, {6, 8}}));
         },
         "ab",
         32,
         {8, 1}},
        {"views of what equals an input",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("pow", {x, 1.0});
             s.output(s.op("reshape", {y, {48}}));
             s.output(s.op("permute", {y, {1, 0}}));
         },
         "aa",
         96,
         {1, 8}},
        {"outputs that merely prove equal",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             s.output(y);
             s.output(s.op("pow", {y, 1.0}));
             s.output(s.op("permute", {s.op("exp", {x}), {1, 0}}));
         },
         "abc",
         192,
         {1, 8}},
        {"a reshape that needs a copy",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             const ValueRef flat = s.op("reshape", {s.op("permute", {y, {1, 0}}), {48}});
             s.output(y);
             s.output(flat);
             s.output(s.op("reshape", {flat, {4, 12}}));
         },
         "abb",
         144,
         {12, 1}},
        {"demanded layouts",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("exp", {x});
             const ValueRef turned = s.op("permute", {y, {1, 0}});
             s.op("add_output", {y, {0, 1}});
             s.op("add_output", {turned, {1, 0}});
             s.op("add_output", {turned, {0, 1}});
         },
         "aab",
         144,
         {1, 8}},
        {"an expanded result",
         [](Script& s, ValueRef x) { s.output(expanded(s, s.op("neg", {x}))); },
         "a",
         96,
         {0, 8, 1}},
        {"a result of expanded operands",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("mul", {expanded(s, x), s.op("exp", {expanded(s, x)})});
             s.output(y);
             s.output(s.op("reshape", {y, {2, 2, 48}}));
         },
         "aa",
         96,
         {0, 0, 1}},
        {"an expanded sum",
         [](Script& s, ValueRef x) {
             s.output(s.op("neg", {s.op("broadcast_in_dim", {s.op("sum", {x, {1}}), {6, 8}, {0}})}));
         },
         "a",
         54,
         {1, 0}},
        {"an expanded result in a demanded layout",
         [](Script& s, ValueRef x) { s.op("add_output", {expanded(s, s.op("neg", {x})), {2, 1, 0}}); },
         "a",
         240,
         {48, 8, 1}},
        {"a constant is expanded only where the script says",
         [](Script& s, ValueRef) { s.output(expanded(s, s.op("full", {{6, 8}, 1.0, Float}))); },
         "a",
         48,
         {0, 8, 1}},
        {"a dense input that is declared as expanded",
         [](Script& s, ValueRef) {
             const ValueRef dense = s.tensor(Float, {6, 8});
             s.amend("contiguity", {Given(), true});
             s.output(s.op("neg", {dense}));
         },
         "a",
         96,
         {8, 1}},
        {"an input that is written and returned twice",
         [](Script& s, ValueRef x) {
             const ValueRef y = s.op("neg", {x});
             s.overwrite(x, y);
             s.output(y);
             s.output(y);
         },
         "xx",
         96,
         {8, 1}},
    };
    return table;
}

Case caseOf(const Example& example) {
    Script script;
    example.define(script, script.tensor(Float, {6, 8}));
    return script.source;
}

TEST(OutputMemory, FollowsTheScriptsViews) {
    for (const Example& example : examples()) {
        SCOPED_TRACE(example.name);
        const Plan plan = planOf(caseOf(example));
        EXPECT_EQ(memoriesOf(plan), example.memories);
        EXPECT_EQ(plan.compulsoryBytes, example.elementsMoved * 4);
        EXPECT_EQ(plan.outputs.back().strides, example.lastStrides);
    }
}

TEST(OutputMemory, AnOpThatChangesNothingStillGivesANewTensor) {
    Script script;
    const ValueRef x = script.tensor(Float, {6, 1});
    const ValueRef whole = script.tensor(Int, {6});
    for (const ValueRef same :
         {script.op("pow", {x, 1.0}), script.op("floor", {whole}), script.op("abs", {script.tensor(Bool, {6})}),
          script.op("cast", {script.op("cast", {x, Double}), Float}), script.op("sum", {x, {1}}),
          script.op("pad", {x, {0, 0}}), script.op("cat", {Given({Given(x)}), 0}), script.op("real", {x}),
          script.op("permute", {script.op("pow", {x, 1.0}), {1, 0}})})
        script.output(same);
    EXPECT_EQ(memoriesOf(planOf(script.source)), "abcdefghi");
}

TEST(OutputMemory, ViewsOfALibraryProductNeedNoKernel) {
    Script script;
    const ValueRef y = script.op("matmul", {script.tensor(Float, {128, 128}), script.tensor(Float, {128, 256})});
    script.output(script.op("slice", {y, {0, 0}, {128, 128}}));
    script.output(script.op("slice", {y, {0, 128}, {128, 256}}));
    const Plan plan = planOf(script.source);
    EXPECT_EQ(plan.steps.size(), 1);
    EXPECT_EQ(memoriesOf(plan), "aa");
    EXPECT_THAT(plan.outputs[1].strides, ElementsAre(256, 1));
    EXPECT_EQ(plan.outputs[1].offset, 128);
}

class OutputMemories : public DeviceTest {};

TEST_P(OutputMemories, HoldTheRightValues) {
    std::vector<Case> sources;
    for (const Example& example : examples())
        sources.push_back(caseOf(example));
    auto example = examples().begin();
    for (Execution& execution : prepare(device(), sources, {false})) {
        SCOPED_TRACE(example++->name);
        EXPECT_LE(execution.check().verdict, Verdict::Rounding);
    }
}

FUSELENS_ON_EVERY_DEVICE(OutputMemories);

} // namespace
} // namespace fuselens
