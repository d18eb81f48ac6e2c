#include "app/system/output_files.h"

#include "app/system/files.h"
#include "engine/platform/error.h"
#include "engine/report/limits.h"

#include <fmt/core.h>

#include <cstring>
#include <unistd.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// How to recognise a file of one kind: it starts with `start`, and holds `mark` somewhere.
struct Signature {
    std::string_view title;
    std::string_view start;
    std::string_view mark;
};

/// These words begin the notice of whose kernels are shown, which every exported page and graph carries.
constexpr std::string_view provenance = "Segments and kernels are Fuselens";

Signature signatureOf(OutputKind kind) {
    switch (kind) {
    case OutputKind::Report: return {"a Report", "{", "\"script_text\""};
    case OutputKind::Baseline: return {"a baseline", "", "\"baseline_schema\""};
    case OutputKind::CasesJunit: return {"a JUnit file", "<?xml", "<testsuites name=\"fuselens\""};
    case OutputKind::CasesCsv: return {"a CSV file of cases", "script,fusion,status,", ""};
    case OutputKind::CasesMarkdown: return {"a summary of cases", "### Fuselens: ", ""};
    case OutputKind::Screenshot: return {"a screenshot", "\x89PNG", screenshotSignature};
    case OutputKind::Kernels: return {"part of an export of kernels", "{", "\"counter_bytes\""};
    case OutputKind::Stages: return {"a stage of the compiler", "", "] = "};
    case OutputKind::Svg: return {"an SVG graph", "<", provenance};
    case OutputKind::Dot: return {"a DOT graph", "digraph", provenance};
    case OutputKind::Html: return {"an HTML report", "<!", provenance};
    case OutputKind::Markdown: return {"a Markdown summary", "## Fusion ", provenance};
    case OutputKind::Trace: return {"a trace", "{", "Durations are measured, but not starts"};
    case OutputKind::Repro: return {"a repro", "", reproSignature};
    case OutputKind::Sweep: return {"part of a sweep", "{", "\"kernel_exponents\""};
    }
    throw Error(ErrorKind::Internal, "internal error: a kind of output has no signature");
}

bool bears(const fs::path& path, const Signature& signature) {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored))
        return false;
    return readHead(path, signature.start.size()) == signature.start &&
           readHead(path, maxReportBytes).find(signature.mark) != std::string::npos;
}

/// An output of several files is recognised by the one that describes the rest.
bool isEarlierOutput(const fs::path& path, OutputKind kind) {
    const Signature signature = signatureOf(kind);
    const fs::path folder = path.parent_path();
    if (kind == OutputKind::Sweep)
        return bears(folder / "sweep.json", signature);
    if (kind == OutputKind::Stages)
        return bears(folder / "00_bind.txt", signature);
    if (kind != OutputKind::Kernels)
        return bears(path, signature);
    if (folder.filename() == "kernels" && bears(folder.parent_path() / "manifest.json", signature))
        return true;
    // An export of PTX has a manifest too, but a README or a CMakeLists.txt beside that one is the user's.
    return bears(folder / "manifest.json", signature) &&
           (path.filename() == "manifest.json" || bears(folder / "reference.txt", {.mark = "Fuselens's reference"}));
}

[[noreturn]] void refuse(const fs::path& path, std::string_view cause) {
    throw Error(ErrorKind::BadInput, fmt::format("cannot write {}: {}", path.string(), cause));
}

/// The folder need not exist yet.
void requireWritableFolder(const fs::path& folder) {
    std::error_code ignored;
    fs::path nearest = fs::absolute(folder.empty() ? "." : folder, ignored);
    while (!fs::exists(nearest, ignored) && nearest.has_relative_path())
        nearest = nearest.parent_path();
    const int cause = !fs::is_directory(nearest, ignored) ? ENOTDIR : ::access(nearest.c_str(), W_OK) == 0 ? 0 : errno;
    if (cause != 0)
        throw Error(ErrorKind::BadInput, fmt::format("cannot write in {}: {}", nearest.string(), std::strerror(cause)));
}

} // namespace

void refuseEmptyArguments(const std::vector<std::string>& arguments) {
    std::string previous;
    for (const std::string& word : arguments) {
        const bool isBareOption = word.starts_with("--") && word.find('=') == word.size() - 1;
        if (isBareOption || word.find_first_not_of(" \t\r\n") == std::string::npos) {
            const std::string option = isBareOption ? word : previous;
            throw Error(ErrorKind::BadInput,
                        fmt::format("{} is empty. Is a shell variable unset?",
                                    option.starts_with('-') ? "the argument after " + option : "an argument"));
        }
        previous = word;
    }
}

void requireOutputName(const fs::path& path, bool isScript) {
    if (path.empty())
        throw Error(ErrorKind::BadInput, "the name of the file or folder to write is empty");
    if (path.native().starts_with('-'))
        refuse(path, "an output is not printed, and its name may not start with a dash. Was the name left out?");
    if (hasExtension(path, ".py") && !isScript)
        refuse(path, "that is the name of a script. Was the name of the output left out?");
}

void requireWritable(const fs::path& path, OutputKind kind) {
    requireOutputName(path, kind == OutputKind::Repro);
    if (isStream(path))
        return;
    const fs::path target = linkTarget(path);
    std::error_code ignored;
    const fs::file_status status = fs::status(target, ignored);
    if (!target.has_filename() || (fs::exists(status) && !fs::is_regular_file(status)))
        refuse(path, "it is not a regular file");
    requireWritableFolder(target.parent_path());
    if (!fs::exists(status))
        return;
    // A link inside an exported folder may lead to any file, which the folder's manifest does not vouch for.
    const bool isOurs = fs::file_size(target, ignored) == 0 || isEarlierOutput(target, kind);
    if (!isOurs)
        refuse(path,
               fmt::format("it exists, and is not {} that Fuselens wrote. Choose another name, or delete it first",
                           signatureOf(kind).title));
    // The superuser may write anything, so the mode is read as well.
    if ((status.permissions() & fs::perms::owner_write) == fs::perms::none || ::access(target.c_str(), W_OK) != 0)
        refuse(path, "it is read-only");
}

void writeOutput(const fs::path& path, OutputKind kind, std::string_view contents) {
    requireWritable(path, kind);
    writeFile(path, contents);
}

} // namespace fuselens
