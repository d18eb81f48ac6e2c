// Says where a fusion loses time, and why. All of it follows from a Report, so it needs no GPU and no planner, and
// holds for stored Reports as far as their data goes.
#pragma once

#include "engine/report/compilers.h"

namespace fuselens {

struct TimeFigure {
    double us = 0;
    bool isEstimate = false; ///< It is shown with a "~".
};

/// Returns the measured time of one call, or else the estimate.
std::optional<TimeFigure> timeOfFusion(const FusionReport& fusion, const std::string& compiler = ownCompiler);
std::optional<TimeFigure> timeOfSegment(const FusionReport& fusion, int segment,
                                        const std::string& compiler = ownCompiler);
/// Returns the time of one call above its floor, and any for which the GPU waits for the host. It is never negative.
std::optional<TimeFigure> timeLost(const FusionReport& fusion, const std::string& compiler = ownCompiler);

struct FindingKind {
    std::string_view key; ///< This is Finding::kind.
    std::string_view title;
};
constexpr std::array<FindingKind, 11> findingKinds = {{
    {"stored_twice", "Stored twice"},
    {"uncoalesced", "Uncoalesced accesses"},
    {"mixed_layouts", "Mixed layouts"},
    {"transposed_temporary", "Read across its layout"},
    {"cut", "Cut"},
    {"idle_sms", "Idle SMs"},
    {"spills", "Register spills"},
    {"no_tensor_cores", "No tensor cores"},
    {"stored_scores", "Stored attention scores"},
    {"other_compiler", "Another compiler is faster"},
    {"host_bound", "Bound by the host"},
}};
/// An unknown kind is its own title.
std::string titleOfFindingKind(std::string_view kind);

/// Returns the findings on one compiler's kernels, with the largest gain first. Their gains add up to no more than the
/// time lost, apart from another compiler's lead, which has the same causes as the rest.
std::vector<Finding> rankFindings(const FusionReport& fusion, const std::string& compiler = ownCompiler);
/// Returns the findings of each of `compilersOf` in turn.
std::vector<Finding> rankAllFindings(const FusionReport& fusion);
/// Returns the part of the time lost that none of `findings`, which are those of `rankFindings`, explains.
double unexplainedUs(const FusionReport& fusion, const std::vector<Finding>& findings,
                     const std::string& compiler = ownCompiler);
/// Returns what to say after the findings: "Within 10% of the floor.", "About 12 µs are unexplained.", or nothing.
std::string closingSentence(const FusionReport& fusion, const std::vector<Finding>& findings,
                            const std::string& compiler = ownCompiler);

} // namespace fuselens
