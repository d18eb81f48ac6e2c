// From the paths on a command line to the scripts that they mean.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fuselens {

struct ScriptFile {
    std::filesystem::path path; ///< As the user would write it.
    /// Relative to the deepest folder that holds all that was asked for, so it is the same in every checkout.
    std::string name;
};

/// A folder stands for the *.py files below it, sorted, but for hidden ones and `__init__.py`. Each script is given
/// once. Throws Error(BadInput) for a path that does not exist or cannot be listed.
std::vector<ScriptFile> findScripts(const std::vector<std::string>& paths);

} // namespace fuselens
