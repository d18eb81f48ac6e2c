// The compiler's entry point, from a Graph to a Plan. It runs three steps: `segmentGraph`, `compileSegment` for each
// segment, and `link`. Whoever tries other schedules calls those steps itself, and so segments the Graph only once.
#pragma once

#include "engine/passes/copies.h"
#include "engine/plan/plan.h"

namespace fuselens {

struct PlanOptions {
    Target target;
    bool preciseMath = false;
    bool cutEverywhere = false; ///< Every op that computes gets a segment of its own.
    ImplementationChoices implementations;
    /// The kernels on both sides of a cut that carries a node of one of these origins become one, if that can be
    /// written.
    std::vector<int> merges;
    /// By segment, the scheduler to use if it can take the segment.
    std::map<int, std::string> schedulers;
    /// This says for each segment how often its kernels have spilled. Each time, it gets more registers to spare.
    std::map<int, int> spills;
    /// Per segment, values for the choices of its schedule, by their names in SegmentReport::schedule. Nothing checks
    /// them.
    std::map<int, std::map<std::string, int64_t>> overrides;
    /// The Graph's open sizes belong to these, if it has any; see engine/compiler/open_plan.h.
    std::shared_ptr<Symbols> symbols;
};

/// A segment that has spilled this many times has no roomier schedule left.
constexpr int spillRetries = 3;

Plan makePlan(const Graph& graph, const PlanOptions& options);

} // namespace fuselens
