// The one place through which a file that the user named is written. An output replaces only an earlier output of
// the same kind, so a forgotten or misplaced argument, as in `--csv *.py`, never destroys a script or a database.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace fuselens {

enum class OutputKind {
    Report,
    Baseline,
    CasesJunit,
    CasesCsv,
    CasesMarkdown,
    Screenshot,
    Kernels, ///< Any file of a CUDA, PTX or cubin export.
    Stages,  ///< Any of the texts of the compiler's stages.
    Svg,
    Dot,
    Html,
    Markdown,
    Trace,
    Repro,
    Sweep, ///< Any of a sweep's files.
};

/// The last line of a repro that Fuselens wrote. Nothing else tells it from the user's own scripts.
constexpr std::string_view reproSignature = "# Written by Fuselens.\n";
/// A screenshot's PNG text holds this under the key "Software".
constexpr const char* screenshotSignature = "Fuselens screenshot";

/// Throws Error(BadInput) for an empty argument, `--option=` included. It is what an unset shell variable leaves.
void refuseEmptyArguments(const std::vector<std::string>& arguments);
/// Throws Error(BadInput) for a name that shows a mistake on the command line: one that is empty or looks like an
/// option, or a script's name for anything but a script.
void requireOutputName(const std::filesystem::path& path, bool isScript = false);
/// Throws Error(BadInput) unless `writeOutput` may write there. Call it before long work. Links are followed, and a
/// pipe or a device such as /dev/stdout takes any kind.
void requireWritable(const std::filesystem::path& path, OutputKind kind);

/// Checks again, since the file may have appeared during the work, and then calls `writeFile`.
void writeOutput(const std::filesystem::path& path, OutputKind kind, std::string_view contents);

} // namespace fuselens
