#include "app/job/scripts.h"

#include "app/system/files.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> scriptsBelow(const fs::path& folder) {
    std::vector<fs::path> scripts;
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
        const std::string name = entry->path().filename();
        std::error_code ignored; // A dangling link is a script that fails, not one that goes unnoticed.
        if (name.starts_with('.'))
            entry.disable_recursion_pending();
        else if (name.ends_with(".py") && name != "__init__.py" && !entry->is_directory(ignored))
            scripts.push_back(entry->path().lexically_normal());
    }
    std::ranges::sort(scripts);
    return scripts;
}

fs::path whole(const fs::path& path) {
    return fs::absolute(path).lexically_normal();
}

} // namespace

std::vector<ScriptFile> findScripts(const std::vector<std::string>& paths) {
    std::vector<ScriptFile> scripts;
    std::set<fs::path> seen;
    fs::path root;
    for (const std::string& given : paths) {
        try {
            if (!fs::exists(given))
                throw Error(ErrorKind::BadInput, fmt::format("{}: no such file or folder", given));
            const bool isFolder = fs::is_directory(given);
            const fs::path folder = isFolder ? whole(given) : whole(given).parent_path();
            root = root.empty() ? folder : commonFolder(root, folder);
            for (const fs::path& script : isFolder ? scriptsBelow(given) : std::vector<fs::path>{given})
                if (seen.insert(whole(script)).second)
                    scripts.push_back({script});
        } catch (const fs::filesystem_error& error) {
            throw Error(ErrorKind::BadInput, fmt::format("cannot read {}: {}", given, error.code().message()));
        }
    }
    for (ScriptFile& script : scripts)
        script.name = whole(script.path).lexically_relative(root);
    return scripts;
}

} // namespace fuselens
