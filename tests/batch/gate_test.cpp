#include "app/batch/gate.h"

#include "app/diff/matching.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Digest timed(double medianUs) {
    Digest digest = digestOf(exampleFusion(), exampleReport().environment);
    digest.samplesUs = exampleTiming(medianUs).samplesUs;
    return digest;
}

/// `measurements` are the first and then each fresh one; asking for more fails the test.
CaseRecord gate(const std::vector<std::optional<Digest>>& measurements, const GateRules& rules = {},
                const Digest& baseline = timed(50)) {
    CaseRecord record;
    applyGate(record, baseline, *measurements[0], rules, [&](int round) { return measurements.at(round + 1); });
    return record;
}

TEST(Gate, ATimeMustPassTheThreshold) {
    EXPECT_EQ(gate({timed(52.4)}).status, CaseStatus::Passed);
    EXPECT_EQ(gate({timed(55)}, {.timeThreshold = 0.2}).status, CaseStatus::Passed);
    const CaseRecord slow = gate({timed(55), timed(55), timed(54)});
    EXPECT_EQ(slow.status, CaseStatus::Regressed);
    EXPECT_THAT(slow.findings,
                ElementsAre("55.0 µs, was 50.0 µs (+10.0%), and two further measurements confirm it: the code is "
                            "identical, and so is the recorded environment"));
}

TEST(Gate, ATimeMustBeSignificantAmongAllTheCases) {
    Digest noisy = timed(55);
    std::fill_n(noisy.samplesUs.begin(), 3, 40);
    EXPECT_EQ(gate({noisy, noisy, noisy}).status, CaseStatus::Regressed);
    EXPECT_EQ(gate({noisy}, {.comparisons = 100}).status, CaseStatus::Passed);
    noisy.samplesUs = {90};
    EXPECT_THAT(gate({noisy}).findings, ElementsAre(HasSubstr("too few samples")));
}

TEST(Gate, ATimeMustHoldWhenMeasuredAgain) {
    const CaseRecord fluke = gate({timed(55), timed(55), timed(50)});
    EXPECT_EQ(fluke.status, CaseStatus::Passed);
    EXPECT_THAT(fluke.notes, ElementsAre(HasSubstr("but not when measured again")));
    EXPECT_EQ(gate({timed(55), std::nullopt}).status, CaseStatus::Failed);
}

TEST(Gate, ARegressionNamesItsCause) {
    Digest now = timed(60);
    now.environment["driver"] = "13.1";
    now.copyUs = 48;
    EXPECT_THAT(gate({now, now, now}).findings,
                ElementsAre(HasSubstr(
                    "the code is identical; the environment differs: driver 13.1, was 13.0; the copy is slower too")));
    now.kernels[1].block = {32, 1, 1};
    EXPECT_THAT(gate({now, now, now}).findings, ElementsAre(HasSubstr("kernel 1: block 256×1×1 to 32×1×1")));
}

TEST(Gate, WhatCannotBeComparedDoesNotPassUnlessTheUserLeftItOut) {
    Digest untimed = timed(50);
    untimed.samplesUs.clear();
    untimed.spillBytes.reset();
    EXPECT_EQ(gate({untimed}).status, CaseStatus::Failed);
    const CaseRecord exactOnly = gate({untimed}, {.expectsTimes = false});
    EXPECT_EQ(exactOnly.status, CaseStatus::Passed);
    EXPECT_THAT(exactOnly.notes, ElementsAre(HasSubstr("spills were not"), HasSubstr("times were not")));

    Digest now = timed(500);
    now.environment["device"] = "Slow GPU";
    EXPECT_THAT(gate({now}).findings, ElementsAre(HasSubstr("different devices (Slow GPU, was Test GPU)")));
    EXPECT_EQ(gate({now}).status, CaseStatus::Failed);
    ++now.launches;
    EXPECT_EQ(gate({now}).status, CaseStatus::Regressed);
}

TEST(Gate, HostPhasesAreGatedLoosely) {
    Digest now = timed(50);
    now.hostMs["segment"] = 90;
    EXPECT_EQ(gate({now}).status, CaseStatus::Passed);
    now.hostMs["compile"] = 9000;
    ++now.compiles;
    EXPECT_EQ(gate({now}).status, CaseStatus::Passed) << "a colder cache is no regression";
    now.hostMs["segment"] = 400;
    EXPECT_THAT(gate({now, now, now}).findings,
                ElementsAre(HasSubstr("the host's segment phase takes 400 ms, was 2.00 ms")));
    EXPECT_EQ(gate({now, timed(50)}).status, CaseStatus::Passed);
}

TEST(Gate, SimulatedNoiseRaisesNoAlarmAndHidesNoRegression) {
    std::mt19937 random(5);
    std::normal_distribution<double> noise(1, 0.01);
    const auto measure = [&](double medianUs) {
        Digest digest = timed(medianUs);
        const double bias = 1 + (noise(random) - 1) / 2;
        for (double& sample : digest.samplesUs) {
            sample = medianUs * bias * noise(random);
            sample *= random() % 50 == 0 ? 3 : 1;
        }
        return digest;
    };
    for (int trial = 0; trial < 100; ++trial) {
        for (const double us : {50, 55}) {
            // The baseline is drawn first, since compilers evaluate arguments in different orders.
            const Digest baseline = measure(50);
            EXPECT_EQ(gate({measure(us), measure(us), measure(us)}, {.comparisons = 24}, baseline).status,
                      us == 50 ? CaseStatus::Passed : CaseStatus::Regressed);
        }
    }
}

TEST(Baseline, OneFromTheFirstReleaseOpensAndMatchesByItsKernels) {
    const Baseline baseline = baselineFromJson(R"({"baseline_schema": 1, "cases": [
{"script":"a.py","fusion":"f","launches":1,"distinct_kernels":1,"cut_bytes":0,"compulsory_bytes":4096,"spill_bytes":0,
 "kernels":[{"scheduler":"pointwise","code":"5f","grid":[1,1,1],"block":[128,1,1],"shared_bytes":0,"registers":14}],
 "vectors":{"load of input 0":[4,16]},"host_ms":{"read":90.5},"compiles":1,"environment":{"arch":"sm_90"}}
]})");
    const ScriptDigests& old = baseline.at("a.py");
    EXPECT_EQ(old.at("f").accesses.at("load of input 0").bytes, 16);
    Digest moved = old.at("f");
    moved.definitionHash = "known now";
    EXPECT_THAT(matchFusions(old, {{"f", timed(50)}, {"f#2", moved}}), ElementsAre(testing::Pair("f#2", "f")));
}

TEST(Baseline, SurvivesItsFile) {
    Digest stored = timed(50);
    // A title only words a finding about the newer run, so a baseline has no need of it.
    for (auto& [key, access] : stored.accesses)
        access.title.clear();
    const Baseline baseline = {{"a \"b\"\xFF.py", {{"f", stored}, {"f#2", Digest()}}}};
    EXPECT_EQ(baselineFromJson(baselineToJson(baseline)), baseline);
    EXPECT_LT(baselineToJson(baseline).size(), 1700);
    for (const char* text : {"", "[]", R"({"schema": 1, "fusions": []})", R"({"baseline_schema": 2, "cases": []})",
                             R"({"baseline_schema": 1, "cases": [{"script": "a.py", "fusion": "f"}]})"})
        EXPECT_THROW(baselineFromJson(text), Error) << text;

    std::vector<std::string> lines = splitLines(baselineToJson(baseline));
    ASSERT_EQ(lines.size(), 4);
    lines[1] += lines[1];
    EXPECT_THAT([&] { baselineFromJson(joined(lines, "")); }, testing::ThrowsMessage<Error>(HasSubstr("twice")));
}

} // namespace
} // namespace fuselens
