// What a batch is compared with: the digests of an earlier run's good cases, from the database or from a small file.
#pragma once

#include "app/diff/digest.h"
#include "app/store/store.h"

namespace fuselens {

/// The keys are the scripts' relative paths.
using Baseline = std::map<std::string, ScriptDigests>;

/// A failed case is left out, since its figures set no standard.
ScriptDigests digestsOf(const Report& report, const std::vector<CaseRecord>& records);

/// Completes the digests of a script that has a failed case with those of its earlier baseline. Otherwise a failure
/// would erase the standard, and the case could come back as `new` however much worse it was.
void carryOver(const ScriptDigests& earlier, ScriptDigests& digests);

/// A number stands for that run alone. A name stands for its newest whole run that was not rejected, completed by
/// `carryOver` from the runs before it. Throws Error(BadInput) for a run that is not whole.
Baseline baselineOf(const Store& store, const std::string& nameOrNumber);

/// Writes one case a line, in a fixed order, so that a change to the file reads well in a review.
std::string baselineToJson(const Baseline& baseline);
/// Throws Error(BadInput) for anything but a baseline of a known version that lists each case once.
Baseline baselineFromJson(std::string_view text);

} // namespace fuselens
