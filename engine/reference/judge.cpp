#include "engine/reference/judge.h"

#include "engine/reference/comparison.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr std::string_view mostlyNanEnding = "mostly NaN in the reference too, so agreeing with it proves little.";

/// A claim whose ranges are vague, and the worst that the trials did on it.
struct VagueClaim {
    size_t index = 0;
    NodeId node = noNode;
    Tensor reference;
    Differences differences;
    Differences trials = {};
};

void runTrial(const Evaluation& evaluation, int trial, std::vector<VagueClaim>& vague) {
    std::set<NodeId> wanted;
    for (const VagueClaim& claim : vague)
        wanted.insert(claim.node);
    const auto record = [&](NodeId id, const Tensor& value) {
        for (VagueClaim& claim : vague)
            if (claim.node == id)
                portable::keepWorst(claim.trials, compare(evaluation.machine, claim.reference, value));
    };
    evaluateTrial(evaluation, trial, wanted, record);
}

/// Why a result is further off than the trials explain; empty when it is not.
std::string excessOverTrials(Machine& machine, const VagueClaim& claim, const Tensor& actual, double unit) {
    const Differences &found = claim.differences, &trials = claim.trials;
    const auto element = [&](int64_t index) { return describeElement(machine, claim.reference, actual, index); };
    switch (portable::excessOf(found, trials, isFloating(actual.type), unit)) {
    case portable::Excess::Unlike:
        return fmt::format("{}; {} elements differ so, and at most {} in trial evaluations", element(found.firstUnlike),
                           found.unlike, trials.unlike);
    case portable::Excess::LargestError:
        return fmt::format("{}; trial evaluations are off by at most {:.3g}", element(found.worst),
                           trials.largestError);
    case portable::Excess::Norm:
        return fmt::format("the L2 error is {:.3g}, and at most {:.3g} in trial evaluations; the worst {}",
                           std::sqrt(found.squaredErrors), std::sqrt(trials.squaredErrors), element(found.worst));
    case portable::Excess::None: break;
    }
    return {};
}

OutputCheck checkAgainstRanges(Machine& machine, const Tensor& reference, const Claim& claim,
                               const Differences& differences) {
    OutputCheck check = {.verdict = differences.inexact > 0 ? Verdict::Rounding : Verdict::Exact,
                         .error = relativeError(differences)};
    if (differences.outside > 0) {
        check.verdict = Verdict::Wrong;
        check.detail = fmt::format("{}; {} of {} elements are wrong",
                                   describeElement(machine, reference, claim.actual, differences.firstOutside),
                                   differences.outside, reference.count());
    }
    if (claim.eager)
        check.eagerError = relativeError(compare(machine, reference, *claim.eager));
    return check;
}

std::vector<bool> dependenceOnDraws(const Graph& graph) {
    std::vector<bool> depends(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id)
        depends[id] = graph[id].kind == Kind::Random ||
                      std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return bool(depends[operand]); });
    return depends;
}

} // namespace

bool isMostlyNan(const CheckReport& report) {
    return std::ranges::any_of(report.notes, [](const std::string& note) { return note.ends_with(mostlyNanEnding); });
}

std::vector<double> coarsestUnits(const Graph& graph) {
    std::vector<double> units(graph.size(), 0);
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        for (const NodeId operand : node.operands)
            units[id] = std::max(units[id], units[operand]);
        const bool computes =
            node.kind == Kind::Elementwise || (node.kind >= Kind::Reduce && node.kind <= Kind::Scatter);
        if (computes && isFloating(node.type))
            units[id] = std::max(units[id], isNarrow(node.type) ? 0.5 / (1 << portable::formatOf(node.type).mantissa)
                                                                : 16 * portable::unitOf(node.type));
    }
    return units;
}

void evaluateTrial(const Evaluation& evaluation, int trial, const std::set<NodeId>& wanted, const NodeVisitor& visit) {
    evaluateNodes(evaluation, trial == 0 ? Arithmetic::Outward : Arithmetic::Jittered, wanted, visit, trial);
}

Judgement judge(const Evaluation& evaluation, std::span<const Claim> claims) {
    Judgement judgement = {.checks = std::vector<OutputCheck>(claims.size())};
    std::set<NodeId> wanted;
    std::map<NodeId, std::vector<size_t>> claimsOf;
    for (size_t i = 0; i < claims.size(); ++i) {
        wanted.insert(claims[i].node);
        claimsOf[claims[i].node].push_back(i);
    }

    std::vector<VagueClaim> vague;
    int mostlyNan = 0;
    const auto judgeNode = [&](NodeId id, const Tensor& reference) {
        for (const size_t i : claimsOf[id]) {
            const Differences differences = compare(evaluation.machine, reference, claims[i].actual);
            judgement.checks[i] = checkAgainstRanges(evaluation.machine, reference, claims[i], differences);
            mostlyNan += differences.undefined * 2 > reference.count() ? 1 : 0;
            if (!evaluation.roundsAsWritten && portable::needsTrials(differences, reference.count()))
                vague.push_back({i, id, reference, differences});
        }
    };
    evaluateNodes(evaluation, Arithmetic::Bounded, wanted, judgeNode);
    if (mostlyNan > 0)
        judgement.notes.push_back(fmt::format("{} of the {} results {} {}", mostlyNan, claims.size(),
                                              mostlyNan == 1 ? "is" : "are", mostlyNanEnding));
    if (vague.empty())
        return judgement;

    judgement.notes.push_back(
        fmt::format("The error bounds of {} of the {} results are too wide to mean much, so those "
                    "were also judged against trial evaluations in the declared types.",
                    vague.size(), claims.size()));
    const std::vector<double> units = coarsestUnits(evaluation.graph);
    for (int trial = 0; trial < portable::maxTrials && !vague.empty(); ++trial) {
        runTrial(evaluation, trial, vague);
        std::erase_if(vague, [&](const VagueClaim& claim) {
            std::string& detail = judgement.checks[claim.index].detail;
            detail = excessOverTrials(evaluation.machine, claim, claims[claim.index].actual, units[claim.node]);
            return detail.empty();
        });
    }
    for (const VagueClaim& claim : vague)
        judgement.checks[claim.index].verdict = Verdict::Wrong;
    return judgement;
}

Tensor tensorOf(const PeerOutput& output) {
    Shape sizes = output.sizes;
    Shape strides = output.strides;
    if (isComplex(output.type)) {
        for (int64_t& stride : strides)
            stride *= 2;
        sizes.push_back(2);
        strides.push_back(1);
    }
    return borrowedTensor(output.address, partTypeOf(output.type), sizes, strides);
}

std::vector<Claim> outputClaims(const Graph& graph, std::span<const Tensor> actual, std::span<const PeerOutput> eager) {
    const std::vector<bool> isRandom = dependenceOnDraws(graph);
    std::vector<Claim> claims;
    size_t returned = 0;
    for (const GraphOutput& output : graph.outputs) {
        claims.push_back({output.node, actual[claims.size()]});
        if (!output.returned || returned >= eager.size())
            continue;
        const Tensor peer = tensorOf(eager[returned++]);
        if (!isRandom[output.node] && peer.sizes == graph[output.node].shape && peer.type == graph[output.node].type)
            claims.back().eager = peer;
    }
    return claims;
}

CheckReport reportOf(const Graph& graph, Judgement judgement, std::string ran) {
    CheckReport report = {
        .ran = std::move(ran), .outputs = std::move(judgement.checks), .notes = std::move(judgement.notes)};
    int returned = 0;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
        const GraphOutput& output = graph.outputs[i];
        report.outputs[i].label =
            output.returned ? fmt::format("output {}", returned++) : fmt::format("input {}", output.overwrites);
    }
    for (const OutputCheck& check : report.outputs)
        report.verdict = std::max(report.verdict, check.verdict);
    return report;
}

} // namespace fuselens
