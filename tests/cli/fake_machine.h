// The real command line in a FakeInstallation, for what needs a GPU or a fault made to order.
#pragma once

#include "tests/cli/shell.h"
#include "tests/job/fake_installation.h"

#include <gmock/gmock.h>

namespace fuselens {

class FakeMachine : public testing::Test, protected FakeInstallation {
protected:
    FakeMachine() {
        std::filesystem::create_directory(path("bin"));
        std::filesystem::copy(FUSELENS_PROGRAM, path("bin"));
    }

    Transcript run(const std::string& command, int exitCode = 0) const {
        return shell(path(), path("bin"), command, exitCode);
    }
    /// A shell script on PATH.
    void writeProgram(const std::string& name, const std::string& body) const {
        std::filesystem::permissions(write("bin/" + name, "#!/bin/sh\n" + body), std::filesystem::perms::owner_all);
    }
};

} // namespace fuselens
