// The memory that tensors hold over the time of a model's step, or of one call of a fusion.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

/// The time in which one call of a step, or one segment of a fusion, runs.
struct MemorySpan {
    double lengthUs = 0;
    int64_t bytes = 0;
    int row = 0; ///< The Overview's row for it.
    int segment = -1;
};

struct MemoryProfile {
    std::vector<MemorySpan> spans; ///< In the order in which they run, with no gaps.
    bool isRecorded = false;       ///< The bytes are the allocator's own figures.
    bool hasTimes = false;         ///< Where this is false, each span has a length of 1.
};

/// Returns the profile of the step that a row belongs to, or else of its fusion. A tensor counts from the call that
/// writes it to the last that reads it; a fusion's inputs and outputs are never freed. Other rows have no spans.
MemoryProfile memoryProfileOf(const Overview& overview, int row);
/// Returns "Peak memory is ~1.20 GB, in backward › mlp.", or nothing for an empty profile.
std::string describePeakMemory(const Overview& overview, const MemoryProfile& profile);

} // namespace fuselens
