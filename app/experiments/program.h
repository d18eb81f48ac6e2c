// Runs another program on a text of ours, within a time limit.
#pragma once

#include "app/job/conversation.h"

namespace fuselens {

struct ProgramEnd {
    std::string how; ///< "exited with code 1", "timed out", or as `describeSignal`.
    std::optional<int> exitCode;
    std::string output; ///< This holds both streams. Very long output keeps only its start and its end.
};

/// Writes `contents` to a temporary file of that name, and runs the command with the file's path as its last word.
/// Throws Error(Missing) when the program cannot be started.
ProgramEnd runOnFile(std::vector<std::string> command, const std::string& name, std::string_view contents,
                     const Supervision& supervision);

} // namespace fuselens
