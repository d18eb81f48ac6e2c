// The sentences that the terminal, the exports and the window say about a fusion. Nothing here is escaped.
#pragma once

#include "engine/report/comparison.h"
#include "engine/report/table.h"

namespace fuselens {

constexpr std::string_view floorMeaning =
    "The floor is the longer of the needed bytes at the speed of a copy and the FLOPs at peak.";
constexpr std::string_view verdictMeaning =
    "An exact result equals the float64 reference. A correct one differs from it only by rounding.";
constexpr std::string_view whyNoSass =
    "SASS comes from nvdisasm, which was not found or is too old. `fuselens doctor` says how to install it.";

/// Returns the lines that open a compiler's part of a report. Fuselens's give its counts and its time, and how each
/// other compiler differs. Another compiler's say where its kernels came from, and what is missing from them.
/// A command that they offer picks the fusion with `arguments`; see `argumentsOfFusion`.
std::vector<Span> headlinesOf(const FusionReport& fusion, const std::string& compiler, const std::string& arguments);

/// Says whose segments and kernels these are, and where they came from.
std::string describeProvenance(const FusionReport& fusion, const std::string& compiler);
/// Returns the notice for the foot of a document that may show other compilers' kernels too.
std::string_view provenanceOfDocument(bool showsOthers);
bool hasOtherCompilers(const Report& report);

/// Returns "nvFuser: 2 launches, 336 µs. Fuselens: 1 launch, 217 µs. Only nvFuser cuts after T16 (157 MB)."
std::string describeDifference(const FusionReport& fusion, const std::string& compiler);
/// Names the compilers that do without a cut, and marks those that compute its values in more than one kernel.
std::string listFusers(const FusionReport& fusion, const ComparedCut& compared);
/// Returns "157 MB, fused by Fuselens" for a graph's edge, or as much of that as is known.
std::string describeCut(const FusionReport& fusion, const ComparedCut& compared);
/// Gives another compiler's failure, or else its first wrong result. It is empty if there is neither.
std::string describeFault(const FusionReport& fusion, const std::string& compiler);
/// Returns " on NVIDIA A100" or " in another run" for imported times, and nothing for times measured here.
std::string whereTimed(const FusionReport& fusion, const std::string& compiler);

/// Says what ran and which segment first went wrong, and adds the check's notes.
std::string describeCheck(const CheckReport& check);
/// Says how many kernels were compiled and how many came from each cache, and why the others missed.
std::string describeCompiles(const CompileReport& compiles);
/// Lists the reader's notes and the runner's, each once; or another compiler's own.
std::vector<std::string> notesOf(const FusionReport& fusion, const std::string& compiler);

} // namespace fuselens
