#include "app/store/pruning.h"

namespace fuselens {
namespace {

/// A run makes the older runs of its name unnecessary, unless one of them stands higher.
enum class Standing { None, Incomplete, Rejected, HasBadCases, Clean };

Standing standingOf(const RunRecord& run) {
    if (run.name.empty() || run.isSuperseded)
        return Standing::None;
    if (!run.isWhole())
        return Standing::Incomplete;
    return run.isRejected() ? Standing::Rejected : run.badCases > 0 ? Standing::HasBadCases : Standing::Clean;
}

} // namespace

std::vector<int64_t> runsToPrune(const std::vector<RunRecord>& runs, size_t keep,
                                 const std::optional<std::string>& spareFrom) {
    std::vector<int64_t> doomed;
    std::map<std::string, Standing> highest;
    for (size_t i = 0; i < runs.size(); ++i) {
        const RunRecord& run = runs[i];
        if (standingOf(run) > highest[run.name])
            highest[run.name] = standingOf(run);
        else if (i >= keep && !(spareFrom && run.startedAt >= *spareFrom))
            doomed.push_back(run.id);
    }
    return doomed;
}

} // namespace fuselens
