// The figures that the terminal and the window derive from a Report's samples.
#pragma once

#include "engine/report/report.h"

#include <span>

namespace fuselens {

// These need at least one value.
/// The value below which `share` of the samples lie, interpolated between neighbours.
double quantile(std::span<const double> samples, double share);
double median(std::span<const double> samples);
/// The interquartile range as a share of the median.
double spread(std::span<const double> samples);
double geometricMean(std::span<const double> values);

// A contender is a key of FusionReport::timings. The result is absent where something was not measured.
std::optional<double> medianUs(const FusionReport& fusion, const std::string& contender = "fuselens");
std::optional<double> multipleOfCopy(const FusionReport& fusion, const std::string& contender = "fuselens");
/// The compulsory bytes over the median time.
std::optional<double> gigabytesPerSecond(const FusionReport& fusion, const std::string& contender = "fuselens");
/// The sum of the medians of a segment's activities.
std::optional<double> segmentUs(const FusionReport& fusion, int segment);
/// Those that have samples, in the order to show them: Fuselens, the copy, eager, torch.compile, then any others.
std::vector<std::string> contendersOf(const FusionReport& fusion);
/// FusionReport::hostMs, in the order in which the phases happen.
std::vector<std::pair<std::string, double>> hostPhasesInOrder(const FusionReport& fusion);

/// False for a fusion that failed before it was segmented, whose counts therefore mean nothing.
bool isPlanned(const FusionReport& fusion);
int64_t bytesAcrossCuts(const FusionReport& fusion);

} // namespace fuselens
