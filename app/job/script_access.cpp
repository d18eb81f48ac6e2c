#include "app/job/script_access.h"

#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <unistd.h>

namespace fuselens {
namespace {

/// These find the interpreter and its libraries, set the locale and the threads, or are meant for the script.
constexpr const char* harmlessVariables =
    "PATH HOME USER LOGNAME LANG LANGUAGE LC_ALL LC_CTYPE LC_NUMERIC LC_MESSAGES TZ "
    "LD_LIBRARY_PATH LD_PRELOAD ASAN_OPTIONS LSAN_OPTIONS UBSAN_OPTIONS "
    "PYTHONPATH PYTHONHOME PYTHONUSERBASE PYTHONNOUSERSITE PYTHONHASHSEED PYTHONUTF8 PYTHONIOENCODING PYTHONWARNINGS "
    "PYTHONDONTWRITEBYTECODE VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION ASDF_DATA_DIR ASDF_PYTHON_VERSION "
    "OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS MKL_THREADING_LAYER KMP_DUPLICATE_LIB_OK "
    "CUDA_HOME CUDA_PATH CUDA_VISIBLE_DEVICES NVFUSER_DUMP NVFUSER_ENABLE NVFUSER_DISABLE FUSELENS_ARGS";

bool isPassedOn(std::string_view name, const ScriptAccess& access) {
    std::istringstream names(harmlessVariables);
    for (std::string harmless; names >> harmless;)
        if (name == harmless)
            return true;
    return std::ranges::find(access.variables, name) != access.variables.end();
}

std::string_view variableName(std::string_view entry) {
    return entry.substr(0, entry.find('='));
}

/// Errs towards yes, and so needs no lexer: any comment before the directive's name counts as its `#`.
bool includesFile(std::string_view source) {
    std::string text;
    for (const char character : source)
        if (character != '\\' && std::isgraph(static_cast<unsigned char>(character)) != 0)
            text += character;
    for (const std::string lead : {"#", "%:", "?\?=", "*/"})
        for (const char* directive : {"include", "import", "embed"})
            if (text.find(lead + directive) != std::string::npos)
                return true;
    return false;
}

} // namespace

std::vector<std::string> readerEnvironment(const ScriptAccess& access) {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry != nullptr; ++entry)
        if (isPassedOn(variableName(*entry), access))
            entries.emplace_back(*entry);
    return entries;
}

std::optional<std::string> noteOnWithheldVariables(std::string_view scriptText, const ScriptAccess& access) {
    const auto mentions = [&](const std::string& words) { return scriptText.find(words) != std::string_view::npos; };
    if (!mentions("environ") && !mentions("getenv"))
        return std::nullopt;
    std::vector<std::string> names;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string name(variableName(*entry));
        // The reader sets TMPDIR itself.
        if (name != "TMPDIR" && !isPassedOn(name, access) && (mentions('"' + name + '"') || mentions("'" + name + "'")))
            names.push_back(name);
    }
    if (names.empty())
        return std::nullopt;
    std::ranges::sort(names);
    return fmt::format("The script did not get {} from your environment. To let it, pass --allow-env {}.",
                       joined(names, ", "), joined(names, ","));
}

void requireSelfContained(const WhatIf& whatIf, const ScriptAccess& access) {
    for (const KernelEdit& edit : whatIf.edits)
        if (!access.isTrusted && includesFile(edit.source))
            throw Error(ErrorKind::BadInput,
                        fmt::format("the edited kernel {} includes a file, whose text could end up in the Report. Put "
                                    "that text into the kernel, or pass --trust if you wrote the edit",
                                    edit.kernel));
}

bool isSample(const std::filesystem::path& script, const Installation& installation) {
    std::error_code error;
    const std::string samples = std::filesystem::canonical(installation.samples, error).string() + "/";
    // The script's own folder is on its path, so a link to a sample from a stranger's folder is no sample.
    const std::filesystem::path folder = std::filesystem::absolute(script).parent_path();
    return !error && (std::filesystem::canonical(folder, error).string() + "/").starts_with(samples);
}

} // namespace fuselens
