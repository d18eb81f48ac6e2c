// Compares how several compilers grouped the same ops. It claims a difference only between ops that both have placed.
#pragma once

#include "engine/report/compilers.h"

namespace fuselens {

/// Returns true for an input or a constant, which a segment's count and drawing leave out.
bool isLeaf(const OpReport& op);
/// Returns false for inputs, constants, views and casts. Compilers move, repeat and drop those freely, so they say
/// nothing about how a fusion was cut.
bool computes(const OpReport& op);
/// Follows each op back through views and casts, to the op or the input whose elements it shows.
std::vector<int> originsOfOps(const FusionReport& fusion);

/// A cut, with the compilers that do not make it.
struct ComparedCut {
    const CutReport* cut = nullptr;
    /// Each of these compilers has a segment that holds both a value that crosses the cut and an op that uses it.
    std::vector<std::string> fusedBy;

    bool isFusedBy(const std::string& compiler) const;
};

/// Compares each of a compiler's cuts, in their order, with all the other compilers' segments.
std::vector<ComparedCut> compareCuts(const FusionReport& fusion, const std::string& compiler);

/// Lists the ops that compute something but could not be placed in any of another compiler's segments.
std::vector<int> unmatchedOpsOf(const FusionReport& fusion, const std::string& compiler);

/// Returns the segment that holds most of `ops`, or nothing if no segment holds any.
std::optional<int> closestSegment(const Compilation& compilation, const std::vector<int>& ops);

/// Lists the Definition's values after which another compiler cuts and Fuselens does not. They are a WhatIf's `cuts`.
/// A broadcast is replaced by what it repeats, since a what-if would store every copy of each element.
std::vector<int> cutsToTry(const FusionReport& fusion, const std::string& compiler);

} // namespace fuselens
