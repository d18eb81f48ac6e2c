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
/// Segment N is estimated at (N + 1) × 10 µs × `scale`, against a floor of 10 µs. A finding on the last one would gain
/// half of the time lost.
void addEstimates(FusionReport& fusion, double scale = 1);
void addCheck(FusionReport& fusion, Verdict verdict, const std::string& ran = "kernels");

struct StepShape {
    int layers = 1;
    int blocks = 1; ///< Each layer has this many, and each is a fusion and then a matrix product, forward and backward.
    bool isRecorded = false;
};

/// A model's step. If it is recorded, a forward fusion takes 50 µs, a backward one 70 and a product 20, and the GPU is
/// idle for 5 µs before each call.
Report stepReport(const StepShape& shape);

} // namespace fuselens
