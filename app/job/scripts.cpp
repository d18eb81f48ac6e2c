#include "app/job/scripts.h"

#include "app/system/files.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// A link that leads nowhere counts, so that a script or a folder that has gone fails instead of going unnoticed.
bool isScriptOfSuite(const fs::path& path) {
    if (std::error_code ignored; !fs::exists(path, ignored))
        return hasExtension(path, ".py") || !path.has_extension();
    if (path.filename() == "__init__.py" || hasExtension(path, ".ipynb"))
        return readFile(path).find("add_output") != std::string::npos;
    return hasExtension(path, ".py");
}

std::vector<fs::path> scriptsBelow(const fs::path& root) {
    std::vector<fs::path> scripts;
    std::set<fs::path> visited;
    // Links are entered last, so a folder that is also reached by its own name goes by that name.
    std::set<std::pair<bool, fs::path>> pending = {{false, root}};
    while (!pending.empty()) {
        const auto [isLinked, folder] = pending.extract(pending.begin()).value();
        if (!visited.insert(fs::canonical(folder)).second)
            continue;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            if (entry.path().filename().native().starts_with('.'))
                continue;
            if (std::error_code ignored; entry.is_directory(ignored))
                pending.emplace(isLinked || entry.is_symlink(), entry.path());
            else if (isScriptOfSuite(entry.path()))
                scripts.push_back(entry.path().lexically_normal());
        }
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
            if (!fs::exists(splitScriptName(given).file))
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
