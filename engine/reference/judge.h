// Gives verdicts on values, whatever computed them.
#pragma once

#include "engine/reference/check.h"
#include "engine/reference/evaluation.h"

namespace fuselens {

/// A result that claims to be a node's value.
struct Claim {
    NodeId node = noNode;
    Tensor actual;
    std::optional<Tensor> eager;
};

struct Judgement {
    std::vector<OutputCheck> checks; ///< One for each claim, without labels: exact, rounding or wrong.
    std::vector<std::string> notes;
};

/// An Evaluation that rounds as written is judged by its ranges alone, with no trials.
Judgement judge(const Evaluation& reference, std::span<const Claim> claims);

/// For each node, the largest unit roundoff among the roundings that go into it.
std::vector<double> coarsestUnits(const Graph& graph);
/// Evaluates in the declared types, with each op off by about its allowance. Trials count from 0.
void evaluateTrial(const Evaluation& evaluation, int trial, const std::set<NodeId>& wanted, const NodeVisitor& visit);

/// A claim for each of the Graph's outputs. It has eager's result where that has the output's shape and type, and no
/// random number goes into it.
std::vector<Claim> outputClaims(const Graph& graph, std::span<const Tensor> actual, std::span<const PeerOutput> eager);

/// Labels the checks of a Graph's outputs, and takes the worst verdict.
CheckReport reportOf(const Graph& graph, Judgement judgement, std::string ran);

/// A peer's tensor as the Graph sees it: a complex one is real, with a last axis of 2.
Tensor tensorOf(const PeerOutput& output);

} // namespace fuselens
