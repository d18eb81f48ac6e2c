// What the user grants a script beyond the reader's confinement, and what the script gets of the environment.
#pragma once

#include "app/system/installation.h"
#include "engine/report/definition.h"

#include <string>
#include <vector>

namespace fuselens {

struct ScriptAccess {
    std::vector<std::string> paths;     ///< Further files and folders that it may read.
    std::vector<std::string> variables; ///< The names of further environment variables that it gets.
    bool isTrusted = false;             ///< It may run where the system cannot confine it.
};

/// The reader's environment, as NAME=VALUE: what it takes to start Python, and what the user allows.
std::vector<std::string> readerEnvironment(const ScriptAccess& access);

/// Names the withheld variables that the script's text mentions, since it may have fallen back on other sizes without
/// them. Gives nothing if there are none.
std::optional<std::string> noteOnWithheldVariables(std::string_view scriptText, const ScriptAccess& access);

/// An edited kernel may come in a stranger's Report, and the compiler is not confined. So this throws Error(BadInput)
/// for an edit that would make the compiler read a file, unless `access` is trusted.
void requireSelfContained(const WhatIf& whatIf, const ScriptAccess& access);

/// Whether the script is one of the samples that came with Fuselens, which are trusted.
bool isSample(const std::filesystem::path& script, const Installation& installation);

} // namespace fuselens
