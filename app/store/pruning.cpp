#include "app/store/pruning.h"

#include <set>

namespace fuselens {

std::vector<int64_t> runsToPrune(const std::vector<RunRecord>& runs, size_t keep,
                                 const std::optional<std::string>& spareFrom) {
    std::vector<int64_t> doomed;
    std::set<std::string> names;
    for (size_t i = 0; i < runs.size(); ++i) {
        const RunRecord& run = runs[i];
        const bool ownsName = !run.name.empty() && run.isWhole() && names.insert(run.name).second;
        if (!ownsName && i >= keep && !(spareFrom && run.startedAt >= *spareFrom))
            doomed.push_back(run.id);
    }
    return doomed;
}

} // namespace fuselens
