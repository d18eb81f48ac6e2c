// The regression gate over many scripts. Each is measured, judged and handed on by itself, so no Report outlives its
// script and one bad script never stops the rest.
#pragma once

#include "app/batch/gate.h"
#include "app/batch/measurer.h"
#include "app/job/scripts.h"

namespace fuselens {

struct Batch {
    std::vector<ScriptFile> scripts; ///< Of all shards.
    Job job;                         ///< For each script in turn.
    Depth depth = Depth::GpuIfPresent;
    std::optional<Baseline> baseline;
    GateRules rules; ///< Its `comparisons` is worked out from the baseline.
    Shard shard;
    int jobs = 1;
};

struct ScriptResult {
    std::string script;
    Report report; ///< With no fusions, for a script that is gone or did not open.
    std::vector<CaseRecord> records;
};

struct BatchObserver {
    /// Called one at a time, as each script ends. `done` of `total` includes it. If it throws, so does the batch.
    std::function<void(const ScriptResult&, size_t done, size_t total)> onScript;
    std::function<void(std::string_view)> onOutput;
};

struct BatchResult {
    std::vector<CaseRecord> records; ///< Sorted by script.
    std::vector<std::string> notes;
};

/// Throws Error(Missing) when a required GPU is.
BatchResult runBatch(const Batch& batch, const BatchObserver& observer);

} // namespace fuselens
