// Sends the cases of a batch or a stored run wherever the options ask.
#pragma once

#include "app/cli/options.h"
#include "app/terminal/console.h"

namespace fuselens {

/// Standard output gets JSON, or the conclusion after the cases themselves unless they are `alreadyListed`.
void outputCases(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes, bool alreadyListed,
                 const Options& options, Console& console);

/// Writes only the files.
void writeCaseFiles(const std::vector<CaseRecord>& records, const std::vector<std::string>& notes,
                    const CaseFiles& files);

} // namespace fuselens
