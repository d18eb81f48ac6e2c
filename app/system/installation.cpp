#include "app/system/installation.h"

#include "engine/platform/error.h"
#include "engine/platform/process.h"

#include <sstream>
#include <unistd.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// The wheel has no embedded host. Its launcher names in this variable the Python that it is installed in.
constexpr const char* wheelPython = "FUSELENS_WHEEL_PYTHON";

bool isProgram(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

} // namespace

Installation Installation::under(const fs::path& prefix) {
    return {.window = prefix / FUSELENS_BIN_DIR / "fuselens-gui",
            .layout = prefix / FUSELENS_LIBEXEC_DIR / "fuselens-layout",
            .embeddedHost = prefix / FUSELENS_LIBEXEC_DIR / "fuselens-python",
            .hostScript = prefix / FUSELENS_PYTHON_DIR / "host.py",
            .samples = prefix / FUSELENS_SHARE_DIR / "samples"};
}

Installation Installation::current() {
    Installation installation = under(fs::read_symlink("/proc/self/exe").parent_path().parent_path());
    if (const std::string python = environmentValue(wheelPython); !python.empty())
        installation.embeddedHost = python;
    return installation;
}

std::optional<fs::path> findProgram(const std::string& name) {
    // Links stay unresolved: a virtual environment's Python knows itself by the link's folder.
    if (name.find('/') != std::string::npos)
        return isProgram(name) ? std::optional(fs::absolute(name)) : std::nullopt;
    std::istringstream folders(environmentValue("PATH"));
    for (std::string folder; std::getline(folders, folder, ':');)
        if (const fs::path candidate = fs::path(folder) / name; isProgram(candidate))
            return fs::absolute(candidate);
    return std::nullopt;
}

std::optional<fs::path> findUserPython(const std::string& chosen) {
    if (!chosen.empty()) {
        if (std::optional<fs::path> python = findProgram(chosen))
            return python;
        throw Error(ErrorKind::Missing,
                    "there is no Python at " + chosen + ": name the interpreter itself, such as venv/bin/python");
    }
    for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
        if (const std::string prefix = environmentValue(variable); !prefix.empty())
            if (std::optional<fs::path> python = findProgram(prefix + "/bin/python"))
                return python;
    for (const std::string& name : {environmentValue(wheelPython), std::string("python3"), std::string("python")})
        if (std::optional<fs::path> python = findProgram(name))
            return python;
    return std::nullopt;
}

} // namespace fuselens
