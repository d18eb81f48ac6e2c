// Runs the command line as a user would.
#pragma once

#include "app/system/files.h"

#include <cstdlib>
#include <ostream>
#include <sys/wait.h>

namespace fuselens {

struct Transcript {
    int exitCode = 0;
    std::string out;
    std::string err;

    friend std::ostream& operator<<(std::ostream& stream, const Transcript& transcript) {
        return stream << "standard output:\n" << transcript.out << "standard error:\n" << transcript.err;
    }
};

/// Runs a shell command in `folder`, which also holds its data and caches, with `programs` first on PATH.
inline Transcript shell(const std::filesystem::path& folder, const std::filesystem::path& programs,
                        const std::string& command) {
    setenv("TEST_FOLDER", folder.c_str(), 1);
    setenv("TEST_PROGRAMS", programs.c_str(), 1);
    // No Python of the user's takes part unless a test names it.
    const std::string script = R"(cd "$TEST_FOLDER"; unset VIRTUAL_ENV CONDA_PREFIX; )"
                               R"(export PATH="$TEST_PROGRAMS:/usr/bin:/bin" XDG_DATA_HOME="$PWD/data" )"
                               R"(XDG_CACHE_HOME="$PWD/cache" TMPDIR="$PWD"; ()" +
                               command + ") >.out 2>.err";
    const int status = std::system(script.c_str());
    return {WEXITSTATUS(status), readFile(folder / ".out"), readFile(folder / ".err")};
}

} // namespace fuselens
