// What is left out of a Report before it goes into a file or to standard output, from where people pass it on.
// The reader has already left out the log around the script.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Gives the text with only the last part of each absolute path.
std::string withoutFolders(std::string_view text);
std::vector<std::string> withoutFolders(std::vector<std::string> texts);

/// Replaces each input whose values are not written in the script by a recipe for random values of a similar range.
/// Gives the note that says so, which the Case gets too; nothing if no values were replaced.
std::optional<std::string> replaceRealValues(Case& source, std::string_view scriptText);

struct SharedReport {
    Report report;
    std::vector<std::string> notes; ///< These say which values were replaced.
};

/// Gives the Report with no absolute path outside the script's own lines and, unless `keepValues`, no real values.
/// An absolute `scriptPath` becomes `scriptName`, or else its last part.
SharedReport forSharing(Report report, bool keepValues, const std::string& scriptName = "");

} // namespace fuselens
