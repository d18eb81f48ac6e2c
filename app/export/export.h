// Kernels and findings as files. The command line and the window both go through `makeExport` and `writeExport`.
#pragma once

#include "app/experiments/workbench.h"
#include "app/system/output_files.h"
#include "engine/report/overview.h"

#include <span>

namespace fuselens {

struct ExportFormat {
    std::string_view name;      ///< This is the word that follows `--format`.
    std::string_view extension; ///< This is empty for a format that is a folder of kernels.
    std::string_view title;
    OutputKind kind;
};

/// The first is the default.
std::span<const ExportFormat> exportFormats();

struct ExportOrder {
    std::string format = "cuda";
    std::optional<int> fusion;  ///< If this is absent, all fusions are exported.
    std::optional<int> segment; ///< If this is set, the repro holds only that segment.
    /// This is a folder, or the file itself if there is only one and this has the format's extension.
    std::filesystem::path destination;
    bool isNarrowed = false; ///< See ScriptReport::isNarrowed.
};

struct Export {
    OutputKind kind = OutputKind::Kernels;
    std::map<std::filesystem::path, std::string> files;
    std::vector<std::string> notes;
};

/// Writes nothing. Kernels and segments are planned again by the runner; all else comes from the Report alone.
Export makeExport(Workbench& bench, const Report& report, const ExportOrder& order);

/// Returns true for the formats that hold any number of scripts in one file: HTML and Markdown.
bool isDocument(std::string_view format);
/// Exports the scripts of a folder, whose name is `title`: as one document, or else into a folder for each script.
Export makeExport(Workbench& bench, const std::vector<ScriptReport>& scripts, const std::string& title,
                  const ExportOrder& order);

/// Places files that are named relative to a folder.
Export exportInto(OutputKind kind, const std::filesystem::path& folder,
                  const std::map<std::string, std::string>& files);

/// Lists the earlier outputs that writing would replace. Throws Error(BadInput) if anything else is in the way.
std::vector<std::filesystem::path> filesInTheWay(const Export& made);
/// "a/b.svg exists", or "a/b.cu and 7 more files exist".
std::string describeInTheWay(const std::vector<std::filesystem::path>& files);
/// Replaces earlier outputs, which the user may have edited, so ask first. It writes nothing if any file is refused.
void writeExport(const Export& made);
/// "Wrote a/b.svg", or "Wrote 17 files in a".
std::string describeWritten(const Export& made);

} // namespace fuselens
