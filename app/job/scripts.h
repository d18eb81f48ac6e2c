// From the paths on a command line to the scripts that they mean.
#pragma once

#include "engine/report/report.h"

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace fuselens {

struct ScriptFile {
    std::filesystem::path path; ///< As the user would write it.
    /// Relative to the deepest folder that holds all that was asked for, so it is the same in every checkout.
    std::string name;
    /// Set where the script is known only by its Report; `path` then serves only to name it in messages.
    std::shared_ptr<const Report> report;
};

/// A folder stands for the *.py files below it, sorted, through symbolic links too. Hidden entries are left out, and an
/// `__init__.py` or a notebook counts only if it defines a fusion. Each script is given once. Throws Error(BadInput)
/// for a path that does not exist or cannot be listed.
std::vector<ScriptFile> findScripts(const std::vector<std::string>& paths);

} // namespace fuselens
