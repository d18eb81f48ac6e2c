// Reports made in code, for the window's tests and its benchmark. Their figures are invented.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

struct ChainShape {
    int segments = 3;
    int opsPerSegment = 4;
    /// Segments this far apart are alike; 0 for none.
    int period = 0;
    /// A segment also reads the one this far before it; 0 for none.
    int skip = 0;
    /// The chains that run side by side.
    int lanes = 1;
};

constexpr int madeHelperLines = 5;

/// A chain of segments, each with an input of its own, one kernel and a cut before it. Op N is called "TN", stands on
/// line N + 3 of the script, and has one line of its kernel.
Report chainReport(const ChainShape& shape = {});

/// Segment N takes (N + 1) × 10 µs × `scale`, the copy 20 µs and eager 300 µs.
void addTimings(FusionReport& fusion, double scale = 1);
void addCheck(FusionReport& fusion, Verdict verdict, const std::string& ran = "kernels");

} // namespace fuselens
