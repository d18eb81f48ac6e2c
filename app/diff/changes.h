// Says in sentences what changed between two runs of one fusion.
#pragma once

#include "app/diff/digest.h"

namespace fuselens {

struct ExactChanges {
    std::vector<std::string> worse;
    std::vector<std::string> better;
};

/// Compares what needs no GPU: launches, distinct kernels, bytes across cuts, vector widths and spills.
ExactChanges exactChanges(const Digest& before, const Digest& after);
/// Does the same for two Digests of another compiler, and also compares its failures and wrong results.
ExactChanges otherCompilersChanges(const Digest& before, const Digest& after);

/// Says what else might have changed a time: whether and how the kernels and the environment differ. It is never empty.
std::vector<std::string> otherChanges(const Digest& before, const Digest& after);

/// Returns words such as "driver 13.1, was 13.0" for each key that both have and that differs.
std::vector<std::string> environmentChanges(const Digest& before, const Digest& after);

/// Returns words such as "45.3 µs, was 41.0 µs (+10.5%)".
std::string timeChange(double beforeUs, double afterUs);

} // namespace fuselens
