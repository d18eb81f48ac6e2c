#include "engine/reference/peer_check.h"

#include "engine/ir/print.h"
#include "engine/reference/comparison.h"
#include "engine/reference/judge.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A peer's Float and Double ops may err by this many times Fuselens's allowance. A larger factor would forgive coarser
/// approximations of functions, and miss smaller faults.
constexpr double peerUnitFactor = 16;
/// A unit above this one comes from rounding to a narrow type, which no peer does more coarsely.
constexpr double largestWideUnit = 0x1p-16;
/// Each further trial costs one evaluation of the graph, and widens the room only a little.
constexpr int peerTrials = 2;

std::vector<bool> dependenceOn(const Graph& graph, std::initializer_list<Kind> kinds) {
    std::vector<bool> depends(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id)
        depends[id] = std::ranges::count(kinds, graph[id].kind) > 0 ||
                      std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return bool(depends[operand]); });
    return depends;
}

/// The Graph as a compiler computes it that never rounds to Half or BFloat16 inside a kernel.
struct UnroundedGraph {
    Graph graph;
    std::vector<NodeId> nodes; ///< The node that stands for each of the original's.

    explicit UnroundedGraph(const Graph& original) {
        graph.inputs = original.inputs;
        for (NodeId id = 0; id < original.size(); ++id) {
            Node node = original[id];
            for (NodeId& operand : node.operands)
                operand = nodes[operand];
            const bool isWidened = node.type == DType::Half || node.type == DType::BFloat16;
            const bool isInput = node.kind == Kind::Input;
            if (isWidened && !isInput)
                node.type = DType::Float;
            const NodeId added = graph.add(std::move(node));
            nodes.push_back(isWidened && isInput ? graph.cast(added, DType::Float) : added);
        }
    }
};

/// Returns whether a result that left the reference's ranges is no further off than looser arithmetic explains.
bool isExplained(const Evaluation& evaluation, const Claim& claim, double unit, std::string& detail) {
    Machine& machine = evaluation.machine;
    Tensor reference;
    evaluateNodes(evaluation, Arithmetic::Bounded, {claim.node},
                  [&](NodeId, const Tensor& value) { reference = value; });
    Differences trials = {};
    const auto record = [&](NodeId, const Tensor& value) {
        portable::keepWorst(trials, compare(machine, reference, value));
    };
    for (int trial = 0; trial < peerTrials; ++trial)
        evaluateTrial(evaluation, trial, {claim.node}, record);
    const UnroundedGraph unrounded(evaluation.graph);
    evaluateNodes({machine, unrounded.graph, evaluation.arguments, evaluation.generator}, Arithmetic::Declared,
                  {unrounded.nodes[claim.node]}, record);

    const Differences found = compare(machine, reference, claim.actual);
    const double peerUnit = unit < largestWideUnit ? unit * peerUnitFactor : unit;
    const portable::Excess excess = portable::excessOf(found, trials, isFloating(claim.actual.type), peerUnit);
    // The first element that is out of range may be a harmless rounding.
    const int64_t worst = excess == portable::Excess::Unlike ? found.firstUnlike : found.worst;
    if (excess != portable::Excess::None && found.outside > 0 && worst != found.firstOutside)
        detail += "; at the worst, " + describeElement(machine, reference, claim.actual, worst);
    return excess == portable::Excess::None;
}

/// Lists the results that can be judged, and labels them in `report`. Its notes name the others.
std::vector<Claim> peerClaims(const Graph& graph, std::span<const CallArgument> arguments,
                              std::span<const PeerOutput> returned, CheckReport& report) {
    const std::vector<bool> isRandom = dependenceOn(graph, {Kind::Random});
    std::vector<Claim> claims;
    int position = 0;
    for (const GraphOutput& output : graph.outputs) {
        const Node& node = graph[output.node];
        const int slot = output.overwrites;
        const std::string label = output.returned ? fmt::format("output {}", position) : fmt::format("input {}", slot);
        const Tensor actual = output.returned ? tensorOf(returned[position++])
                                              : borrowedTensor(arguments[slot].address, graph.inputs[slot].type,
                                                               graph.inputs[slot].sizes, graph.inputs[slot].strides);
        if (isRandom[output.node]) {
            report.notes.push_back(fmt::format("It has its own random numbers, so {} was not judged.", label));
        } else if (actual.sizes != node.shape || actual.type != node.type) {
            report.notes.push_back(fmt::format("Its {} is {}{} rather than {}{}, so it was not judged.", label,
                                               nameOf(actual.type), shapeText(actual.sizes), nameOf(node.type),
                                               shapeText(node.shape)));
        } else {
            claims.push_back({output.node, actual});
            report.outputs.push_back({.label = label});
        }
    }
    return claims;
}

} // namespace

CheckReport checkPeer(const Evaluation& reference, std::span<const CallArgument> peerArguments,
                      std::span<const PeerOutput> returned) {
    const Graph& graph = reference.graph;
    CheckReport report{.ran = "kernels"};
    if (const auto wanted = std::ranges::count_if(graph.outputs, &GraphOutput::returned);
        wanted != std::ssize(returned)) {
        report.notes.push_back(
            fmt::format("It returned {} tensors rather than {}, so none was judged.", returned.size(), wanted));
        return report;
    }
    const std::vector<Claim> claims = peerClaims(graph, peerArguments, returned, report);
    const std::vector<OutputCheck> labels = std::exchange(report.outputs, {});
    std::vector<OutputCheck> checks = judge(reference, claims).checks;
    const std::vector<double> units = coarsestUnits(graph);
    const std::vector<bool> dependsOnOrder = dependenceOn(graph, {Kind::Sort, Kind::Scatter});
    for (size_t i = 0; i < claims.size(); ++i) {
        OutputCheck& check = checks[i];
        const NodeId node = claims[i].node;
        check.label = labels[i].label;
        if (check.verdict == Verdict::Wrong && units[node] > 0 &&
            isExplained(reference, claims[i], units[node], check.detail)) {
            check.verdict = Verdict::Rounding;
            check.detail.clear();
        }
        if (check.verdict == Verdict::Wrong && dependsOnOrder[node]) {
            report.notes.push_back(fmt::format("Its {} differs from the reference, but equal keys or repeated indices "
                                               "may be taken in any order, so it was not judged.",
                                               check.label));
            continue;
        }
        report.verdict = std::max(report.verdict, check.verdict);
        report.outputs.push_back(std::move(check));
    }
    return report;
}

} // namespace fuselens
