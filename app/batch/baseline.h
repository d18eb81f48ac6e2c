// What a batch is compared with: the digests of an earlier run's good cases, from the database or from a small file.
#pragma once

#include "app/diff/digest.h"
#include "app/store/store.h"

namespace fuselens {

/// By the keys of `fusionKeys`.
using ScriptDigests = std::map<std::string, Digest>;
/// By the scripts' relative paths.
using Baseline = std::map<std::string, ScriptDigests>;

/// A failed case is left out, since its figures set no standard.
ScriptDigests digestsOf(const Report& report, const std::vector<CaseRecord>& records);
Baseline baselineOf(const Store& store, int64_t run);

/// One case a line, in a fixed order, so that a change to the file reads well in a review.
std::string baselineToJson(const Baseline& baseline);
/// Throws Error(BadInput) for anything but a baseline of a known version.
Baseline baselineFromJson(std::string_view text);

} // namespace fuselens
