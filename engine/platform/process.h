// Starts other programs, with no shell, and reads this one's environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <vector>

namespace fuselens {

/// NAME=VALUE entries, or nothing to inherit this program's environment.
using Environment = std::optional<std::vector<std::string>>;

/// Returns one of this program's environment variables, or an empty string when it is unset.
std::string environmentValue(const char* name);

struct ProcessOptions {
    /// The child's descriptor N is a copy of the Nth of these, or /dev/null for -1. It inherits no others. Each must
    /// be at least N, so that an earlier copy cannot overwrite it.
    std::vector<int> descriptors;
    bool leadsGroup = false; ///< The child gets a process group of its own, which the terminal does not signal.
    Environment environment;
};

/// A program whose name has no slash is looked up on PATH. The child starts with default signal handling. Throws
/// Error(Missing) when it cannot be executed.
pid_t startProcess(const std::vector<std::string>& command, const ProcessOptions& options);

struct ProgramResult {
    bool succeeded = false;
    std::string output; ///< Standard output and standard error, together.
};

/// Starts a program and waits for it. Its standard input is a file in memory that holds `input`, so a program that
/// needs a path may be given /dev/stdin, and nothing is left on disk after a kill. Gives nothing when it cannot be
/// started.
std::optional<ProgramResult> runToEnd(const std::vector<std::string>& command, std::string_view input = {});

/// Returns the null-terminated array that `exec` takes. It points into `words`.
std::vector<char*> argumentVector(const std::vector<std::string>& words);

} // namespace fuselens
