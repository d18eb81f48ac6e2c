// The parts from which overview.cpp and overview_step.cpp grow an Overview's tree. Nothing else includes this.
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

/// Returns the branch of a PyTorch model's step.
OverviewBranch stepBranch(const ScriptReport& script, Overview::Grouping grouping);

} // namespace fuselens
