// How a Report's figures and names are written, the same in the terminal and the window.
#pragma once

#include "engine/report/compilers.h"

#include <string_view>

namespace fuselens {

/// Stands wherever segments or kernels are shown.
constexpr std::string_view provenanceNotice = "Segments and kernels are Fuselens's own, not nvFuser's.";

/// "512 B", "8.32 kB", "126 MB": powers of 1000, as bandwidths are.
std::string formatBytes(int64_t bytes);
/// "0.85 µs", "41.3 µs", "1.20 ms", "2.50 s"
std::string formatTime(double microseconds);
/// "1.12×"
std::string formatMultiple(double multiple);
/// "BFloat16[2, 4800]"
std::string formatTensor(DType type, const Shape& shape);
/// "75×8×1"
std::string formatDim3(const Dim3& extents);
/// "1 launch", "2 launches". With no `plural`, an "s" is added.
std::string formatCount(int64_t count, std::string_view singular, std::string_view plural = {});
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
/// Without their newlines; a last newline starts no line.
std::vector<std::string> splitLines(std::string_view text);

std::string_view nameOf(Verdict verdict);
constexpr bool isRight(Verdict verdict) {
    return verdict == Verdict::Exact || verdict == Verdict::Rounding;
}
/// "2 launches, 2 segments, 1 cut, 2 distinct kernels; 134 MB of inputs and outputs"
std::string describeCounts(const FusionReport& fusion);
/// What follows Fuselens's time, as in ", 1.02× the copy, 3.10× faster than eager".
std::string describeStanding(const FusionReport& fusion);
/// Empty where the run did not record it.
std::string factOf(const std::map<std::string, std::string>& environment, const std::string& key);
/// "NVIDIA H100 80GB HBM3, planned for sm_90, driver 13.0, …"
std::string describeEnvironment(const std::map<std::string, std::string>& environment);
/// What tells a Report's fusions apart from run to run: their names, with "#2", "#3"… where one repeats.
std::vector<std::string> fusionKeys(const Report& report);
/// The script's variable for a value, or "value 7".
std::string nameOfValue(const Definition& definition, int value);
/// The script's variable for an op, or else the IR's "t7".
std::string nameOfOp(const FusionReport& fusion, int op);
/// A sentence for each choice, as in "What-if: a cut is forced after T7."
std::vector<std::string> describeWhatIf(const Case& source);
/// A kernel's source after its device helpers.
std::string_view bodyOf(const KernelReport& kernel);

} // namespace fuselens
