// The figures that the terminal, the exports and the window derive from a Report's samples.
#pragma once

#include "engine/report/compilers.h"

#include <span>

namespace fuselens {

// These need at least one value.
/// Returns the value below which `share` of the samples lie, interpolated between neighbours.
double quantile(std::span<const double> samples, double share);
double median(std::span<const double> samples);
/// Returns the interquartile range as a share of the median.
double spread(std::span<const double> samples);
double geometricMean(std::span<const double> values);

// These return nothing for what is not known.
std::optional<double> medianUs(const FusionReport& fusion, const std::string& timingKey = ownCompiler);
/// Returns the time that no kernel can beat. An older Report has only the measured copy to go by.
std::optional<double> floorUs(const FusionReport& fusion);
/// Returns `us`, a time of that timing key, as a multiple of the floor. An imported time has no such multiple.
std::optional<double> multipleOfFloor(const FusionReport& fusion, const std::string& timingKey,
                                      std::optional<double> us);
/// Returns the sum of the medians of a segment's activities.
std::optional<double> segmentUs(const FusionReport& fusion, int segment, const std::string& compiler = ownCompiler);

/// Returns false for times that were read from a file, and so may come from another GPU or other inputs.
bool wasTimedHere(const FusionReport& fusion, const std::string& timingKey);
/// Lists the timing keys that have samples, in the order in which to show them.
std::vector<std::string> timingKeysOf(const FusionReport& fusion);
/// Lists the host's phases and their times in the order in which they happen. Unknown phases come last.
std::vector<std::pair<std::string, double>> phasesInOrder(const std::map<std::string, double>& times);
/// These are the phases of compiling, and then those of a call.
constexpr std::array<std::string_view, 11> hostPhaseOrder = {
    "read", "import", "passes", "segment", "schedule", "codegen", "compile", "load", "allocate", "arguments", "launch"};

/// Counts in floating point, because an op may be a broadcast of any size.
double elementsOf(const OpReport& op);
/// Turns a sum of sizes into a whole number, however large it has grown.
int64_t wholeBytes(double bytes);
/// Returns the bytes of an op's result that a segment reads or writes. A gather reads only some of its table.
int64_t bytesMovedOf(const FusionReport& fusion, const SegmentReport& segment, int op);
int64_t bytesAcrossCuts(const FusionReport& fusion);
/// Returns the summed size of the ops' results.
int64_t bytesOfOps(const FusionReport& fusion, const std::vector<int>& ops);
/// Does the same, but a broadcast that Fuselens does not store counts as what it repeats, since it stays expanded.
int64_t bytesInMemoryOf(const FusionReport& fusion, std::vector<int> ops);
/// Returns the op whose elements a broadcast repeats. Any other op is returned itself.
int beneathBroadcasts(const FusionReport& fusion, int op);
/// Returns the cut's own figure, or else the size of its values. It is `notKnown` if the cut has neither.
int64_t bytesOfCut(const FusionReport& fusion, const CutReport& cut);
/// Segments with equal signatures differ only in their tensors, as those of repeated layers do, and are shown once.
size_t signatureOf(const SegmentReport& segment);
/// Fewer equal segments that do not feed each other, such as those of dQ, dK and dV, are each shown as themselves.
constexpr size_t minFoldedTwins = 5;

} // namespace fuselens
