// Kernels and findings as files. The command line and the window both go through `makeExport` and `writeExport`.
#pragma once

#include "app/experiments/workbench.h"

#include <span>

namespace fuselens {

struct ExportFormat {
    std::string_view name;      ///< As after `--format`.
    std::string_view extension; ///< Of its one file; empty for a folder of kernels.
    std::string_view title;
};

/// The first is the default.
std::span<const ExportFormat> exportFormats();

struct ExportOrder {
    std::string format = "cuda";
    std::optional<int> fusion;  ///< Absent for all.
    std::optional<int> segment; ///< For a repro of that segment alone.
    /// A folder; or the file itself, if it has the format's extension and there is only one.
    std::filesystem::path destination;
};

struct Export {
    std::map<std::filesystem::path, std::string> files;
    std::vector<std::string> notes;
};

/// Writes nothing. Kernels and segments are planned again by the runner; all else comes from the Report alone.
Export makeExport(Workbench& bench, const Report& report, const ExportOrder& order);

/// Files that are named relative to a folder.
Export exportInto(const std::filesystem::path& folder, const std::map<std::string, std::string>& files);

/// Those of its files that exist, and that writing would therefore replace.
std::vector<std::filesystem::path> filesInTheWay(const Export& made);
/// "a/b.svg exists", or "a/b.cu and 7 more files exist".
std::string describeInTheWay(const std::vector<std::filesystem::path>& files);
/// Replaces what is in the way, so ask first.
void writeExport(const Export& made);
/// "Wrote a/b.svg", or "Wrote 17 files in a".
std::string describeWritten(const Export& made);

} // namespace fuselens
