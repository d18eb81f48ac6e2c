// What each segment is called, and how much of its fusion's time it loses. Cards, rows and bars all take both from
// here.
#pragma once

#include "engine/report/findings.h"
#include "engine/report/op_patterns.h"
#include "engine/report/table.h"

namespace fuselens {

/// A rate of arithmetic, beside the most that the GPU can do in those types.
struct FlopRate {
    double flopsPerUs = 0;
    double shareOfPeak = 0;
};

struct Standing {
    /// Its module, the script's helper function, a known pattern or its costliest ops, whichever is known first. Twins
    /// add their shape, or else their line.
    std::string name;
    std::optional<TimeFigure> time;
    /// The segments' figures add up to the fusion's time lost. Each is its time less its share of the fusion's floor.
    std::optional<double> lostUs;
    Loss loss = Loss::Unknown;    ///< This grades `lostUs` against the time of the slowest segment.
    std::optional<FlopRate> rate; ///< This is set for matrix products and attention.
};

/// Returns a Standing for each of a compiler's segments. `scriptText` supplies the names of helper functions.
std::vector<Standing> standingsOf(const FusionReport& fusion, const std::string& compiler,
                                  std::string_view scriptText = {});

Loss gradeLoss(std::optional<double> lostUs, double timeUs);
/// Returns "loses 10–30%" and so on, for a legend.
std::string_view labelOfLoss(Loss loss);

/// Returns the peak rate for products of that type. A Float product reaches the tensor cores only with TF32.
double peakFlopsPerUs(const PeakRates& peak, DType type, bool usesTf32);
/// Takes a Float product to use TF32 if it is faster than it could be without.
FlopRate flopRateOf(const PeakRates& peak, DType type, double flops, double us);
/// Returns nothing unless the segment holds a matrix product or attention, and its FLOPs and time are known.
std::optional<FlopRate> flopRateOf(const FusionReport& fusion, const std::string& compiler, int segment);

/// Returns the tensor of which the segments move the most bytes, or -1 if they move none.
int mainTensorOf(const FusionReport& fusion, std::span<const SegmentReport> segments);

} // namespace fuselens
