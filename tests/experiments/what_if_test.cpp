#include "app/experiments/choice_words.h"
#include "engine/export/input_layouts.h"
#include "engine/export/unbind.h"
#include "engine/report/json.h"
#include "engine/runner/runner.h"
#include "engine/runner/what_if.h"
#include "tests/compiler/check_all.h"
#include "tests/emulator/emulator.h"
#include "tests/experiments/plan_with_choices.h"
#include "tests/script/script.h"
#include "tests/support/fuzz_setting.h"
#include "tests/support/row_fusions.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using testing::HasSubstr;

/// x, y = exp(x), z = y + y, and z is returned.
Case doubledExp() {
    Script script;
    const ValueRef y = script.op("exp", {script.tensor(DType::Float, {16, 64})});
    script.output(script.op("add", {y, y}));
    script.source.definition.valueNames = {"x", "y", "y"};
    return script.source;
}

template <class Work>
std::string refusalOf(const Work& work) {
    try {
        work();
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::BadInput);
        return error.what();
    }
    return "it was accepted";
}

class WhatIfTest : public testing::Test {
protected:
    Case subject = doubledExp();

    FusionReport check(const WhatIf& whatIf) { return answer(Request::Action::Check, whatIf); }
    FusionReport plan(const WhatIf& whatIf) { return answer(Request::Action::Inspect, whatIf); }
    FusionReport answer(Request::Action action, const WhatIf& whatIf) {
        Request request{.action = action, .source = subject, .compile = false, .useCache = false};
        request.source.whatIf = whatIf;
        FusionReport fusion;
        Runner(nullptr, &m_emulator).answer(requestFromJson(toJson(request)), [&](const Message& message) {
            if (const auto* partial = std::get_if<Partial>(&message))
                fusion = partial->fusion;
        });
        return fusionFromJson(toJson(fusion));
    }
    std::string refusal(const WhatIf& whatIf) {
        return refusalOf([&] { check(whatIf); });
    }

private:
    Emulator m_emulator;
};

TEST_F(WhatIfTest, ACutAndAScheduleAreFollowedAndKeptWithTheResult) {
    const WhatIf whatIf{.cuts = {1}, .choices = {{1, "threads", 64}, {1, "vector_width", 2}}};
    const FusionReport fusion = check(whatIf);
    ASSERT_EQ(fusion.launches, 2);
    EXPECT_EQ(fusion.segments[1].kernels[0].block[0], 64);
    EXPECT_EQ(fusion.segments[1].kernels[0].accesses.at(0).vectorWidth, 2);
    EXPECT_TRUE(isRight(*fusion.check));
    EXPECT_TRUE(fusion.source.whatIf == whatIf);
}

/// Returns the strides with which the first cut's value is stored.
Shape stridesAtCut(const FusionReport& fusion) {
    return fusion.ops.at(fusion.cuts.at(0).values.at(0)).strides;
}

TEST_F(WhatIfTest, ALayoutIsGivenToAnInputAnIntermediateOrAnOutput) {
    const FusionReport input = check({.layouts = {{0, {1, 0}}}});
    EXPECT_EQ(input.ops[0].strides, (Shape{1, 16}));
    EXPECT_EQ(input.source.inputs, subject.inputs);
    EXPECT_TRUE(isRight(*input.check));

    const FusionReport copied = check({.layouts = {{0, {1, 0}, true}}});
    EXPECT_EQ(copied.ops[0].strides, (Shape{64, 1}));
    EXPECT_EQ(stridesAtCut(copied), (Shape{1, 16}));
    EXPECT_TRUE(isRight(*copied.check));

    const FusionReport stored = plan({.cuts = {1}, .layouts = {{1, {1, 0}}}});
    EXPECT_EQ(stored.launches, 2);
    EXPECT_EQ(stridesAtCut(stored), (Shape{1, 16}));
    EXPECT_THAT(stored.cuts[0].reason, HasSubstr("what-if"));
    EXPECT_EQ(plan({.layouts = {{2, {1, 0}}}}).outputs[0].strides, (Shape{1, 16}));
    EXPECT_THAT(refusal({.layouts = {{0, {0, 0}}}}), HasSubstr("each of its 2 axes once"));
}

TEST_F(WhatIfTest, GivenValuesKeepTheirPlacesInAnotherLayout) {
    subject.inputs[0] = {.type = DType::Bool, .storage = 0, .sizes = {2, 3}, .strides = {4, 1}, .offset = 1};
    subject.storages[0] = {.fill = StorageRecipe::Fill::Literal, .type = DType::Bool, .count = 8, .bytes = ".abc.def"};
    subject.whatIf.layouts = {{0, {1, 0}}};
    EXPECT_EQ(withChosenInputLayouts(subject).storages[0].bytes, "adbecf");
}

TEST_F(WhatIfTest, AScriptsOwnCutKeepsItsStrideOrderAndCanBeRemoved) {
    Script script;
    const ValueRef y = script.op("exp", {script.tensor(DType::Float, {16, 64})});
    const ValueRef stored = script.op("segment_set", {script.op("stride_order", {y, Shape{0, 1}})});
    script.output(script.op("neg", {stored}));
    subject = script.source;
    const FusionReport fusion = check({});
    EXPECT_EQ(stridesAtCut(fusion), (Shape{1, 16}));
    EXPECT_THAT(fusion.cuts.at(0).reason, HasSubstr("asks for a cut here"));
    EXPECT_TRUE(isRight(*fusion.check));
    EXPECT_EQ(plan({.merges = {stored.id}}).launches, 1);
    EXPECT_THAT(refusal({.merges = {0}}), HasSubstr("at no cut"));
}

TEST_F(WhatIfTest, ACutThatTheCostModelChoseIsRemoved) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {1, 1 << 22});
    const ValueRef total = script.op("sum", {x, Shape{1}, true});
    script.output(script.op("div", {x, total}));
    subject = script.source;
    ASSERT_EQ(plan({}).segments.size(), 2);
    EXPECT_EQ(plan({.merges = {total.id}}).segments.size(), 1);
}

TEST_F(WhatIfTest, AProductMayUseTheLibraryAndTf32ButCannotLoseItsCut) {
    EXPECT_THAT(refusal({.allowsTf32 = true}), HasSubstr("no float32 matrix product"));
    Script script;
    const ValueRef x = script.tensor(DType::Float, {16, 16});
    const ValueRef product = script.op("matmul", {x, x});
    script.output(script.op("exp", {product}));
    subject = script.source;
    WhatIf whatIf{.implementations = {{product.id, "library"}}, .allowsTf32 = true};
    const FusionReport fusion = check(whatIf);
    EXPECT_THAT(fusion.segments.at(0).libraryCall, HasSubstr("TF32"));
    EXPECT_TRUE(isRight(*fusion.check));
    whatIf.merges = {product.id};
    EXPECT_THAT(refusal(whatIf), HasSubstr("cuBLASLt"));
    EXPECT_THAT(refusal({.implementations = {{product.id, "magic"}}}), HasSubstr("its choices are library"));
}

TEST_F(WhatIfTest, AnEditedKernelIsTheOneThatRunsAndMustKeepItsInterface) {
    const KernelReport original = check({}).segments.at(0).kernels.at(0);
    const auto edited = [&](const std::string& from, const std::string& to) {
        std::string source = original.source;
        return WhatIf{.edits = {{original.name, source.replace(source.rfind(from), from.size(), to)}}};
    };
    EXPECT_EQ(editFrom(original.source).kernel, original.name);
    EXPECT_EQ(check(edited("fastExp(", "2 * fastExp(")).check->verdict, Verdict::Wrong);
    EXPECT_THAT(refusal(edited("fastExp(", "fastExq(")), HasSubstr("\"fastExq\" is undefined"));
    EXPECT_THAT(refusal(edited("out_y_2) {", "out_y_2, int more) {")), HasSubstr("keep the original's parameters"));
    EXPECT_THAT(refusal(edited("__launch_bounds__(256", "__launch_bounds__(32")), HasSubstr("launch bounds below"));
    EXPECT_THAT(refusal(edited(original.name, "other")), HasSubstr("must define"));
    EXPECT_THAT(refusal({.edits = {{"other", original.source}}}), HasSubstr("the kernels are " + original.name));
}

TEST_F(WhatIfTest, AnImpossibleChoiceIsRefusedWithItsReason) {
    EXPECT_THAT(refusal({.cuts = {0}}), HasSubstr("it is an input"));
    EXPECT_THAT(refusal({.cuts = {2}}), HasSubstr("no op uses it"));
    EXPECT_THAT(refusal({.cuts = {9}}), HasSubstr("none of that number"));
    EXPECT_THAT(refusal({.schedulers = {{0, "outer reduction"}}}), HasSubstr("no other can take it"));
    EXPECT_THAT(refusal({.choices = {{1, "threads", 64}}}), HasSubstr("the fusion has 1 segment"));
    EXPECT_THAT(refusal({.choices = {{0, "tile_rows", 8}}}), HasSubstr("choices are threads, vector_width"));
    EXPECT_THAT(refusal({.choices = {{0, "threads", 100}}}), HasSubstr("a multiple of 32"));
    EXPECT_THAT(refusal({.choices = {{0, "vector_width", 0}}}), HasSubstr("a power of two up to 8"));
    EXPECT_THAT(refusal({.choices = {{0, "columns", 8}}}), HasSubstr("it follows from the sizes"));

    const Graph softmax = rowFusion("softmax", DType::Float, 64, 4096);
    const auto refusalFor = [&](const std::vector<ScheduleChoice>& choices) {
        return refusalOf([&] { planWithChoices(softmax, {}, choices); });
    };
    EXPECT_THAT(refusalFor({{0, "threads_per_row", 512}, {0, "rows_per_block", 4}}), HasSubstr("2048 threads"));
    EXPECT_THAT(refusalFor({{0, "column_blocks", 16}}), HasSubstr("a cluster would have 16 blocks"));
    EXPECT_THAT(refusalFor({{0, "threads_per_row", 32}, {0, "vectors_per_thread", 1}}), HasSubstr("makes it 32"));
}

TEST(WhatIfWords, NameValuesAndChoices) {
    const Definition definition = doubledExp().definition;
    EXPECT_EQ(valueNamed(definition, "x"), 0);
    EXPECT_EQ(valueNamed(definition, "y#2"), 2);
    EXPECT_EQ(valueNamed(definition, "y@2"), 1);
    EXPECT_EQ(valueNamed(definition, "3"), 2);
    EXPECT_THAT(refusalOf([&] { valueNamed(definition, "y"); }), HasSubstr("from y#1 to y#2"));
    for (const char* bad : {"", "w", "y#3", "y@", "4", "#1"})
        EXPECT_THROW(valueNamed(definition, bad), Error) << bad;
    EXPECT_EQ(namesToCutAfter(definition), (std::map<int, std::string>{{1, "y#1"}}));

    EXPECT_TRUE(choiceFrom("2.threads=64") == (ScheduleChoice{2, "threads", 64}));
    EXPECT_TRUE(choiceFrom("threads=64") == (ScheduleChoice{0, "threads", 64}));
    for (const char* bad : {"", "threads", "=4", "1.=4", "x.threads=4", "threads=1.5", "99999999999.threads=4"})
        EXPECT_THROW(choiceFrom(bad), Error) << bad;
    EXPECT_TRUE(schedulerFrom("1=outer-reduction") == (SchedulerChoice{1, "outer reduction"}));
    EXPECT_TRUE(layoutFrom(doubledExp(), "x=column-major") == layoutFrom(doubledExp(), "x=1,0"));
    for (const char* bad : {"x", "x=", "=1,0", "x=channels-last", "x=1,,0"})
        EXPECT_THROW(layoutFrom(doubledExp(), bad), Error) << bad;
    EXPECT_THROW(editFrom("int main() {}"), Error);
}

std::vector<Graph> oneGraphForEachScheduler(std::mt19937_64& random) {
    constexpr std::array<int64_t, 6> lengths = {6, 64, 197, 512, 1025, 3000};
    const int64_t columns = lengths[random() % lengths.size()];
    const int64_t rows = std::array<int64_t, 3>{3, 40, 300}[random() % (columns > 1000 ? 2 : 3)];
    std::vector<Graph> graphs = {linearChain(DType::Float, rows, {16, 16, 8})};
    for (const char* name : {"softmax", "layer_norm", "layer_norm_backward", "row_sum", "column_sum"})
        graphs.push_back(rowFusion(name, random() % 2 ? DType::Float : DType::BFloat16, rows, columns));
    for (int kind = 0; kind < 3; ++kind) {
        Graph& graph = graphs.emplace_back();
        const NodeId x = graph.input(DType::Float, {kind == 2 ? 12 : rows, columns});
        const NodeId other = kind == 1 ? graph.permute(graph.input(DType::Float, {columns, rows}), {1, 0}) : x;
        graph.output(kind == 2 ? softmaxOf(graph, x, {0}) : graph.elementwise(Op::Add, {x, other}));
    }
    return graphs;
}

TEST(WhatIfFuzz, EverySchedulerOnOfferIsTakenAndGivesRightResults) {
    Emulator emulator;
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 1); ++seed) {
        std::mt19937_64 random(seed);
        std::vector<Subject> subjects;
        for (const Graph& graph : oneGraphForEachScheduler(random)) {
            PlanOptions options{.target = emulator.target()};
            const SegmentReport natural = makePlan(graph, options).segments.at(0);
            for (const std::string& name : natural.otherSchedulers) {
                options.schedulers[0] = name;
                subjects.push_back({natural.scheduler + " as " + name, graph, makePlan(graph, options)});
                EXPECT_EQ(subjects.back().plan.segments[0].scheduler, name);
            }
        }
        EXPECT_GE(subjects.size(), 4);
        expectAllRight(subjects, emulator);
    }
}

// FUSELENS_FUZZ_GRAPHS asks for more rounds.
TEST(WhatIfFuzz, EveryChoiceThatIsAcceptedGivesRightResults) {
    constexpr std::array<int64_t, 16> values = {0, 1, 1, 2, 2, 3, 4, 4, 5, 8, 16, 32, 64, 96, 128, 256};
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    for (uint64_t seed = first; seed < first + fuzzSetting("FUSELENS_FUZZ_GRAPHS", 1); ++seed) {
        std::mt19937_64 random(seed);
        Emulator emulator;
        std::vector<Subject> subjects;
        for (const Graph& graph : oneGraphForEachScheduler(random)) {
            const PlanOptions options{.target = emulator.target()};
            const SegmentReport natural = makePlan(graph, options).segments.at(0);
            const std::vector<Knob>& fields = natural.knobs;
            ASSERT_FALSE(fields.empty()) << natural.scheduler;
            for (int attempt = 0; attempt < 200; ++attempt) {
                std::map<std::string, int64_t> chosen;
                for (int count = 1 + static_cast<int>(random() % 3); count > 0; --count)
                    chosen[fields[random() % fields.size()].name] = values[random() % values.size()];
                std::vector<ScheduleChoice> choices;
                choices.reserve(chosen.size());
                for (const auto& [field, value] : chosen)
                    choices.push_back({0, field, value});
                try {
                    Plan plan = planWithChoices(graph, options, choices);
                    if (plan.segments[0].schedule == natural.schedule)
                        continue;
                    const std::string name = natural.scheduler + testing::PrintToString(chosen) + " gives " +
                                             testing::PrintToString(plan.segments[0].schedule);
                    subjects.push_back({name, graph, std::move(plan)});
                    break;
                } catch (const Error& error) {
                    ASSERT_EQ(error.kind(), ErrorKind::BadInput) << error.what();
                }
            }
        }
        EXPECT_GE(subjects.size(), 8);
        expectAllRight(subjects, emulator);
    }
}

} // namespace
} // namespace fuselens
