// Runs the command line as a user would.
#pragma once

#include "app/system/files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <sys/wait.h>

namespace fuselens {

struct Transcript {
    std::string out;
    std::string err;
};

/// Runs a shell command in `folder`, which also holds its data and caches, with `programs` first on PATH.
/// Fails the test unless it exits with `exitCode`.
inline Transcript shell(const std::filesystem::path& folder, const std::filesystem::path& programs,
                        const std::string& command, int exitCode) {
    setenv("TEST_FOLDER", folder.c_str(), 1);
    setenv("TEST_PROGRAMS", programs.c_str(), 1);
    // No Python of the user's takes part unless a test names it.
    const std::string script = R"(cd "$TEST_FOLDER"; unset VIRTUAL_ENV CONDA_PREFIX; )"
                               R"(export PATH="$TEST_PROGRAMS:/usr/bin:/bin" XDG_DATA_HOME="$PWD/data" )"
                               R"(XDG_CACHE_HOME="$PWD/cache" TMPDIR="$PWD"; ()" +
                               command + ") >.out 2>.err";
    const int status = std::system(script.c_str());
    Transcript transcript{readFile(folder / ".out"), readFile(folder / ".err")};
    EXPECT_EQ(WEXITSTATUS(status), exitCode) << command << '\n' << transcript.out << transcript.err;
    return transcript;
}

} // namespace fuselens
