// The regression gate over many scripts. Each is measured, judged and handed on by itself, so no Report outlives its
// script and one bad script never stops the rest.
#pragma once

#include "app/batch/gate.h"
#include "app/batch/measurer.h"
#include "app/job/scripts.h"

namespace fuselens {

struct Batch {
    std::vector<ScriptFile> scripts; ///< The scripts of all shards.
    Job job;                         ///< It is applied to each script in turn.
    Depth depth = Depth::GpuIfPresent;
    std::optional<Baseline> baseline;
    GateRules rules; ///< Only its thresholds are read.
    Shard shard;
    int jobs = 1;
};

struct ScriptResult {
    std::string script;
    Report report; ///< It has no fusions for a script that is gone or did not open.
    std::vector<CaseRecord> records;
};

struct BatchObserver {
    /// It is called as each script ends, one call at a time. `done` of `total` includes it. If it throws, so does the
    /// batch.
    std::function<void(const ScriptResult&, size_t done, size_t total)> onScript;
    std::function<void(std::string_view)> onOutput;
};

struct BatchResult {
    std::vector<CaseRecord> records; ///< Sorted by script.
    std::vector<std::string> notes;
};

/// Returns a hash of what the shards of one batch have in common: the scripts, the baseline and Fuselens's version.
std::string suiteHashOf(const Batch& batch);

/// Throws Error(Missing) when a GPU is required and there is none.
BatchResult runBatch(const Batch& batch, const BatchObserver& observer);

} // namespace fuselens
