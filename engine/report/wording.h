// How a Report's figures and names are written, the same in the terminal, the exports and the window.
#pragma once

#include "engine/report/compilers.h"

#include <string_view>

namespace fuselens {

/// This appears wherever Fuselens's segments or kernels are shown.
constexpr std::string_view provenanceNotice = "Segments and kernels are Fuselens's own, not nvFuser's.";

/// "512 B", "8.32 kB", "126 MB". The units are powers of 1000, as those of bandwidths are.
std::string formatBytes(int64_t bytes);
/// "0.85 µs", "41.3 µs", "1.20 ms", "2.50 s"
std::string formatTime(double microseconds);
/// "1.12×"
std::string formatMultiple(double multiple);
/// "BFloat16[2, 4800]"
std::string formatTensor(DType type, const Shape& shape);
/// "2×4800", or "scalar"
std::string formatExtents(const Shape& shape);
/// "bf16 2×4800", for a narrow column.
std::string formatShortTensor(DType type, const Shape& shape);
/// "42%", "3.5%"
std::string formatShare(double share);
/// "1.20 GFLOP"
std::string formatFlops(double flops);
/// "75×8×1"
std::string formatDim3(const Dim3& extents);
/// "scalar, 2 bytes", "8 wide, 16 bytes"
std::string formatVector(const AccessReport& access);
/// "1 miss", "2 misses". With no `plural`, an "s" is added.
std::string formatCount(int64_t count, std::string_view singular, std::string_view plural = {});
/// "1 launch", "2 launches"
std::string formatLaunches(int64_t count);
std::string joined(const std::vector<std::string>& parts, std::string_view separator);
/// Returns the lines without their newlines. A final newline does not start another line.
std::vector<std::string> splitLines(std::string_view text);

/// Returns the verdict's name in JSON. People read `verdictCell` instead.
std::string_view nameOf(Verdict verdict);
constexpr bool isRight(Verdict verdict) {
    return verdict == Verdict::Exact || verdict == Verdict::Rounding;
}
/// Returns false for a fusion that was not checked.
inline bool isWrong(const FusionReport& fusion) {
    return fusion.check && !isRight(fusion.check->verdict);
}
/// Returns an entry of the environment, or nothing if the run did not record it.
std::string factOf(const std::map<std::string, std::string>& environment, const std::string& key);
/// "NVIDIA H100 80GB HBM3, planned for sm_90, driver 13.0, …"
std::string describeEnvironment(const std::map<std::string, std::string>& environment);

/// "backward, 4 calls, first in layers.3.mlp". It is empty for a repro.
std::string describeRole(const ModelRole& role);
/// Returns a module's path, and "layer 0.qkv" where the model is itself a list, whose modules have only numbers.
std::string labelOfModule(const std::string& path);
/// "model.py:14, in layers.0.mlp"
std::string describeLocation(const Location& location);

/// Returns what identifies a Report's fusions from run to run: their names, with "#2", "#3"… where one repeats.
std::vector<std::string> fusionKeys(const Report& report);
/// Returns each value's one name, which `--cut` takes too. It is the script's variable; with a count, as in "x#3",
/// where the script assigns that variable more than once; or else the value's number, as in "%7".
std::vector<std::string> namesOfValues(const Definition& definition);
/// This names all the values to return one, so a loop should call namesOfValues once and pass its result.
std::string nameOfValue(const Definition& definition, int value);
std::string nameOfValue(const std::vector<std::string>& names, int value);
/// Returns the name that the op has in the IR.
std::string nameOfOp(const FusionReport& fusion, int op);
/// "T7 = sum"
std::string titleOfOp(const FusionReport& fusion, int op);
/// "Float[64, 197]"
std::string typeOfOp(const FusionReport& fusion, int op);
/// "T1, T4, T7 and 5 more"
std::string listOps(const FusionReport& fusion, const std::vector<int>& ops);
/// "nvFuser, Inductor"
std::string listCompilers(const std::vector<std::string>& compilers);
/// Returns a scheduler's name for people to read. Other compilers' schedulers keep their own names.
std::string labelOfScheduler(const std::string& scheduler);
/// "segment 1: pointwise"
std::string titleOfSegment(const Compilation& compilation, int segment);
/// "nvFuser's nvfuser_resize_g1, of segment 0: resize"
std::string titleOfKernel(const FusionReport& fusion, const std::string& compiler, int segment,
                          const KernelReport& kernel);
/// "0 → 1"
std::string titleOfCut(const CutReport& cut);
/// Returns the cut's reason, or says that its compiler gave none.
std::string reasonOfCut(const CutReport& cut);
/// Shortens a C++ signature, such as those of PyTorch's kernels, to the operation in its template arguments and the
/// function: "MulFunctor (elementwise_kernel)". Any other name stays as it is.
std::string shortKernelName(std::string_view name);

/// Returns a kernel's source without its device helpers.
std::string_view bodyOf(const KernelReport& kernel);
/// Returns the IR, with op N on line N + 1.
std::string irListing(const FusionReport& fusion);

} // namespace fuselens
