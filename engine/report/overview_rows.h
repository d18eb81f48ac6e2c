// The parts from which overview.cpp, overview_step.cpp and step_findings.cpp grow an Overview's tree.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

/// A row with the rows under it, before they are ranked and numbered.
struct OverviewBranch {
    OverviewRow row;
    std::vector<OverviewBranch> children;
    std::vector<int> stepCalls; ///< The positions in ModelReport::calls that the row stands for.
};

/// Returns the branch for one call of a fusion. Its name is `key`, and its subtitle says what it computes. A lone
/// segment gets a row only `withLoneSegment`, since it repeats the fusion's figures.
OverviewBranch fusionBranch(const ScriptReport& script, int fusion, const std::string& key, bool withLoneSegment);
/// Turns the figures of one call into those of `calls`. A `recordedUs` for all the calls replaces their time.
void repeatBranch(OverviewBranch& branch, int64_t calls, std::optional<double> recordedUs = std::nullopt);
/// Sets a group's figures to the sums of its children's.
void sumChildren(OverviewBranch& group);

/// Whether the row of an op that is left to PyTorch is a float32 product that TF32 would move to the tensor cores.
bool missesTensorCores(const ModelReport& model, const OverviewRow& row, const PeakRates& peak);
/// Adds the findings that span several calls to the rows of a step's calls, and counts their gains as time lost.
void addStepFindings(const Report& report, const PeakRates& peak, std::vector<OverviewBranch>& leaves);
/// Returns the branch of a PyTorch model's step.
OverviewBranch stepBranch(const ScriptReport& script, Overview::Grouping grouping);

} // namespace fuselens
