// The compilers that a Report can hold: their keys, their names, and the way to each one's Compilation.
// A "compiler" is `ownCompiler` or a key of FusionReport::others. A "timing key" is a key of FusionReport::timings; the
// copy, the op-by-op replay and the user's script have one too, but no Compilation.
#pragma once

#include "engine/report/report.h"

#include <string_view>

namespace fuselens {

constexpr const char* ownCompiler = "fuselens";
/// These are the other compilers that Fuselens can run itself.
constexpr std::array<const char*, 2> runnableCompilers = {"nvfuser", "inductor"};

/// Returns false for a fusion that Fuselens did not get as far as segmenting, whose counts therefore mean nothing.
bool isPlanned(const FusionReport& fusion);
/// Returns true for a dump that was opened with no script, and so cannot be planned or run.
bool isOnlyDump(const FusionReport& fusion);
/// Lists the compilers that have a Compilation of the fusion, with Fuselens first.
std::vector<std::string> compilersOf(const FusionReport& fusion);
/// Returns an empty Compilation for a compiler that the fusion lacks.
const Compilation& compilationOf(const FusionReport& fusion, const std::string& compiler);
/// Returns null for Fuselens, and for a compiler that the fusion lacks.
const OtherCompilation* findOther(const FusionReport& fusion, const std::string& compiler);

/// Returns "inductor" for the peer "compile" of `--against`. Every other peer keeps its name.
std::string compilerOfPeer(const std::string& peer);
/// Returns "torch_compile" for "inductor". Every other compiler is timed under its own key.
std::string timingKeyOf(const std::string& compiler);
std::string compilerOfTiming(const std::string& timingKey);

/// Returns the short name of a compiler or a timing key: "nvFuser", "torch.compile", "eager". Files use these names as
/// keys, so they do not change.
std::string nameOfCompiler(std::string_view key);
/// Returns the name that people read. It differs from the short one only for eager, which is the "op-by-op replay".
std::string labelOfCompiler(std::string_view key);
/// Does the same for one of a fusion's timings. Eager keeps its name where it runs the user's own calls.
std::string labelOfTiming(const FusionReport& fusion, std::string_view key);
/// Returns "CUDA" or "Triton".
std::string_view languageOf(std::string_view compiler);
/// Returns a sentence with the commands that record a compiler's kernels, or nothing if Fuselens knows none.
std::string_view howToRecord(std::string_view compiler);

} // namespace fuselens
