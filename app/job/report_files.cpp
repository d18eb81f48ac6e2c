#include "app/job/report_files.h"

#include "app/system/files.h"
#include "engine/report/json.h"
#include "engine/report/overview.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// Inside one JSON document, a line that ends in `}` is never followed by one that starts with `{`. So that is where
/// the next document starts, whether each takes one line or `jq` has indented it.
size_t endOfDocument(std::string_view text, size_t start) {
    for (size_t at = text.find("\n{", start); at != std::string::npos; at = text.find("\n{", at + 1))
        if (const size_t last = text.find_last_not_of(" \t\r\n", at); last != std::string::npos && text[last] == '}')
            return at + 1;
    return text.size();
}

void nameByScript(std::vector<NamedReport>& reports) {
    fs::path root = fs::path(reports.front().report->scriptPath).parent_path();
    for (const NamedReport& named : reports)
        root = commonFolder(root, fs::path(named.report->scriptPath).parent_path());
    std::map<std::string, int> uses;
    for (auto& [name, report] : reports) {
        name = root.empty() ? report->scriptPath : fs::path(report->scriptPath).lexically_relative(root).string();
        if (const int use = ++uses[name]; use > 1)
            name += fmt::format("#{}", use);
    }
}

} // namespace

std::vector<NamedReport> readReports(const fs::path& path) {
    const std::string text = readFile(path);
    std::vector<NamedReport> reports;
    for (size_t start = 0; reports.empty() || start < text.size();) {
        const std::string_view document = std::string_view(text).substr(start, endOfDocument(text, start) - start);
        try {
            reports.push_back({.report = std::make_shared<Report>(reportFromJson(document))});
        } catch (const Error& error) {
            const auto line = static_cast<int>(std::ranges::count(std::string_view(text).substr(0, start), '\n')) + 1;
            throw Error(error.kind(), error.what(), document.size() < text.size() ? line : 0);
        }
        start += document.size();
    }
    nameByScript(reports);
    return reports;
}

std::vector<ScriptFile> findInputs(const std::vector<std::string>& paths) {
    const std::vector<ScriptFile> files = findScripts(paths);
    std::vector<ScriptFile> inputs;
    for (const ScriptFile& file : files) {
        std::vector<NamedReport> reports;
        try {
            if (kindOfFile(file.path) == FileKind::Report)
                reports = readReports(file.path);
        } catch (const Error&) {
            reports.clear(); // One bad file must not stop the others.
        }
        if (reports.empty())
            inputs.push_back(file);
        for (const auto& [name, report] : reports) {
            ScriptFile& input = inputs.emplace_back(file);
            input.report = report;
            if (reports.size() > 1) {
                input.path += ":" + name;
                input.name = files.size() == 1 ? name : file.name + ":" + name;
            }
        }
    }
    return inputs;
}

std::map<int, std::string> failuresToShow(const Report& report, const std::vector<JobFailure>& failures) {
    std::map<int, std::string> shown;
    for (const JobFailure& failure : failures) {
        const bool isKnown = failure.fusion && *failure.fusion < std::ssize(report.fusions);
        if (failure.kind != ErrorKind::Missing || !isKnown || !isPlanned(report.fusions[*failure.fusion]))
            shown.emplace(isKnown ? *failure.fusion : ScriptReport::wholeScript,
                          (failure.line > 0 ? fmt::format("line {}: ", failure.line) : "") + failure.message);
    }
    return shown;
}

std::string titleOfInputs(const std::vector<std::string>& paths) {
    fs::path common = fs::absolute(paths.at(0)).lexically_normal();
    for (const std::string& path : paths)
        common = commonFolder(common, fs::absolute(path).lexically_normal());
    return (common.has_filename() ? common : common.parent_path()).filename();
}

JobResult runOnInput(const ScriptFile& input, Job job, RunnerClient& runner, const JobObserver& observer,
                     const std::stop_token& stop) {
    if (input.report)
        return rerunJob(*input.report, job, runner, observer, stop);
    try {
        const FileKind kind = kindOfFile(input.path);
        if (kind == FileKind::Database)
            throw Error(ErrorKind::BadInput, "this is an SQLite database, not a repro script. If Fuselens made it, "
                                             "list its runs with `fuselens history --db FILE`");
        if (kind == FileKind::Report)
            return rerunJob(*readReports(input.path).front().report, job, runner, observer, stop);
    } catch (const Error& error) {
        return {.failures = {{error.kind(), error.what(), error.line()}}};
    }
    job.script = input.path;
    return runJob(job, runner, observer, stop);
}

} // namespace fuselens
