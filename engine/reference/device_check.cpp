#include "engine/ir/print.h"
#include "engine/reference/comparison.h"
#include "engine/reference/judge.h"
#include "engine/reference/layout_check.h"
#include "engine/reference/test_bench.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr const char* ranKernels = "kernels";
// Bytes of 0xff are NaN in every floating type, and no valid Bool. As an integer they are a plausible −1, so one
// execution is poisoned with another byte.
constexpr uint8_t poison = 0xff;
constexpr uint8_t otherPoison = 0x5a;

std::vector<Tensor> outputsOf(TestBench& bench, const Executor& executor, const Plan& plan) {
    std::vector<Tensor> outputs;
    outputs.reserve(plan.outputs.size());
    for (const TensorRef& output : plan.outputs)
        outputs.push_back(bench.fetch(executor, output));
    return outputs;
}

std::vector<uint64_t> fingerprintsOfRun(TestBench& bench, Executor& executor, const Plan& plan, uint8_t fill) {
    bench.execute(executor, fill);
    std::vector<uint64_t> fingerprints;
    for (const Tensor& output : outputsOf(bench, executor, plan))
        fingerprints.push_back(fingerprint(bench.machine(), output));
    return fingerprints;
}

/// The script's Graph allows each add and multiply to be fused or not, in each place where its value is used. The
/// Plan's Graph has decided that, so its ranges are narrow enough to show a value that the kernels round in two ways.
void judgeAsPlanned(TestBench& bench, const Plan& plan, std::span<const Claim> claims, std::span<OutputCheck> checks) {
    std::vector<Claim> rounded;
    std::vector<OutputCheck*> roundedChecks;
    for (size_t i = 0; i < claims.size(); ++i) {
        if (checks[i].verdict == Verdict::Rounding) {
            rounded.push_back({plan.graph.outputs[i].node, claims[i].actual});
            roundedChecks.push_back(&checks[i]);
        }
    }
    Evaluation planned = bench.evaluationOf(plan.graph);
    planned.roundsAsWritten = true;
    const std::vector<OutputCheck> strict = judge(planned, rounded).checks;
    for (size_t i = 0; i < strict.size(); ++i) {
        if (strict[i].verdict == Verdict::Wrong) {
            roundedChecks[i]->verdict = Verdict::Wrong;
            roundedChecks[i]->detail = "with each value rounded once, as planned, " + strict[i].detail;
        }
    }
}

Judgement judgeExecutions(TestBench& bench, const Graph& graph, const Plan& plan, Device& device,
                          const CheckOptions& options) {
    Executor executor(device, plan);
    const std::vector<uint64_t> fromOtherPoison = fingerprintsOfRun(bench, executor, plan, otherPoison);
    const std::vector<uint64_t> first = fingerprintsOfRun(bench, executor, plan, poison);
    std::vector<int> changedRuns(first.size(), 0);
    for (int run = 1; run < options.repeats; ++run) {
        const std::vector<uint64_t> again = fingerprintsOfRun(bench, executor, plan, poison);
        for (size_t i = 0; i < first.size(); ++i)
            changedRuns[i] += again[i] != first[i];
    }

    std::vector<Claim> claims = outputClaims(graph, outputsOf(bench, executor, plan), options.eager);
    for (Claim& claim : claims)
        if (claim.eager)
            claim.eager = bench.fetch(*claim.eager);
    Judgement judgement = judge(bench.evaluationOf(graph), claims);
    judgeAsPlanned(bench, plan, claims, judgement.checks);

    for (size_t i = 0; i < first.size(); ++i) {
        OutputCheck& check = judgement.checks[i];
        if (changedRuns[i] > 0) {
            check.verdict = Verdict::Unstable;
            check.detail =
                fmt::format("{} of {} repeats differ from the first execution{}{}", changedRuns[i], options.repeats - 1,
                            check.detail.empty() ? "" : "; in the last, ", check.detail);
        } else if (fromOtherPoison[i] != first[i] && check.verdict != Verdict::Wrong) {
            check.verdict = Verdict::Unstable;
            check.detail = "it differs when output and scratch memory start with other contents";
        }
    }
    for (const int slot : bench.damagedInputs())
        judgement.checks.push_back({.label = fmt::format("input {}", slot),
                                    .verdict = Verdict::Wrong,
                                    .detail = "memory that no output overwrites has changed"});
    return judgement;
}

/// Runs the Plan once more with every segment's results kept, and judges those against the Plan's own Graph.
void blameSegment(TestBench& bench, const Plan& plan, Device& device, CheckReport& report) {
    Executor executor(device, plan, {.keepIntermediates = true});
    bench.execute(executor, poison);
    std::vector<Claim> claims;
    std::vector<int> segments;
    for (const Step& step : plan.steps) {
        if (std::ranges::count(segments, step.segment) > 0)
            continue;
        for (const NodeId id : plan.segments[step.segment].writes) {
            const auto location = plan.locations.find(id);
            if (location == plan.locations.end() || location->second.sizes != plan.graph[id].shape)
                continue;
            // A scatter has since written into the tensor that it starts from.
            if (std::any_of(std::next(location), plan.locations.end(),
                            [&](const auto& later) { return later.second.buffer == location->second.buffer; }))
                continue;
            claims.push_back({id, bench.fetch(executor, location->second)});
            segments.push_back(step.segment);
        }
    }
    const std::vector<OutputCheck> checks = judge(bench.evaluationOf(plan.graph), claims).checks;
    const auto bad = std::ranges::find(checks, Verdict::Wrong, &OutputCheck::verdict);
    if (bad == checks.end())
        return;
    const size_t index = bad - checks.begin();
    report.firstBadSegment = segments[index];
    report.notes.push_back(fmt::format("The first wrong value is written by segment {}. In {}, {}.", segments[index],
                                       nodeText(plan.graph, claims[index].node), bad->detail));
}

} // namespace

CheckReport checkOnDevice(const Graph& graph, const Plan& plan, Device& device, std::span<const CallArgument> arguments,
                          const CheckOptions& options) {
    if (std::optional<CheckReport> faults = findLayoutFaults(graph, plan, ranKernels))
        return *faults;
    TestBench bench(graph, plan, device, arguments, options);
    CheckReport report = reportOf(graph, judgeExecutions(bench, graph, plan, device, options), ranKernels);
    if (report.verdict < Verdict::Wrong)
        return report;

    blameSegment(bench, plan, device, report);
    for (size_t i = 0; i < plan.outputs.size() && !report.firstBadSegment; ++i)
        if (report.outputs[i].verdict >= Verdict::Wrong)
            report.firstBadSegment = segmentWriting(plan, i);
    return report;
}

} // namespace fuselens
