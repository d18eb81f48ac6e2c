#include "app/cli/session.h"

#include "app/cli/inputs.h"
#include "app/job/fusion_choice.h"
#include "app/system/files.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <unistd.h>

namespace fuselens {
namespace {

/// Returns the scripts of the stored run with that name or number, unless it names a file or no run.
std::optional<std::vector<ScriptFile>> scriptsOfRun(const std::string& name, const Options& options) {
    std::error_code ignored;
    if (std::filesystem::exists(splitScriptName(name).file, ignored) ||
        !std::filesystem::exists(databasePath(options), ignored))
        return std::nullopt;
    const Store store(databasePath(options));
    const auto isNamed = [&](const RunRecord& run) { return run.name == name || std::to_string(run.id) == name; };
    if (std::ranges::none_of(store.runs(), isNamed))
        return std::nullopt;
    std::vector<ScriptFile> scripts;
    for (const StoredCase& stored : store.cases(store.findRun(name).id))
        if (stored.record.position && (scripts.empty() || scripts.back().name != stored.record.script))
            scripts.push_back({stored.record.script, stored.record.script,
                               std::make_shared<const Report>(store.report(stored.report))});
    if (scripts.empty())
        throw Error(ErrorKind::BadInput, fmt::format("the run {} has no fusion", name));
    return scripts;
}

} // namespace

Session::Session(const Options& options, Console& console)
    : m_options(options), m_console(console),
      m_bench(options.job, m_runner,
              {.onPhase = [&console](const std::string& phase, int, int) { console.setStatus(phase + "…"); },
               .onOutput = [&console](std::string_view bytes) { console.relay(bytes); }}) {
    m_bench.job.request.against = options.against.value_or(std::vector<std::string>{"eager"});
    m_bench.keepValues = options.keepValues;
    if (options.noGpu)
        m_bench.whyNoGpu = options.job.request.compile ? "--no-gpu was given" : "--no-compile was given";
}

std::vector<ScriptFile> Session::inputs() {
    const std::string& path = m_options.paths.front();
    std::optional<std::vector<ScriptFile>> stored = scriptsOfRun(path, m_options);
    std::vector<ScriptFile> all = stored ? std::move(*stored) : findInputs({path});
    if (all.empty())
        throw Error(ErrorKind::BadInput, path + ": it holds no *.py files");
    m_fusion = m_options.fusion;
    if (m_fusion.empty())
        return all;
    std::vector<std::pair<const ScriptFile*, std::string>> matches;
    std::vector<std::string> titles;
    for (const ScriptFile& input : all) {
        if (m_fusion == input.name || m_fusion.starts_with(input.name + "::")) {
            m_fusion.erase(0, input.name.size() + 2);
            return {input};
        }
        if (!input.report)
            titles.push_back(input.name);
        for (const std::string& key : input.report ? fusionKeys(*input.report) : std::vector<std::string>()) {
            if (m_fusion == key || m_fusion == std::to_string(titles.size()))
                matches.emplace_back(&input, key);
            titles.push_back(input.name + "::" + key);
        }
    }
    if (all.size() == 1)
        return all;
    if (matches.size() != 1)
        throw Error(ErrorKind::BadInput, fmt::format("{}: --fusion {} does not pick one fusion; choose among {}", path,
                                                     m_fusion, joined(titles, ", ")));
    m_fusion = matches.front().second;
    return {*matches.front().first};
}

Report Session::loadOne(bool mayFail) {
    const std::vector<ScriptFile> all = inputs();
    if (all.size() > 1)
        m_console.remark(fmt::format("{} has {} scripts. This is the first, {}; --fusion SCRIPT picks another.",
                                     m_options.paths.front(), all.size(), all.front().name),
                         Ink::Warning);
    return load(all.front(), false, mayFail);
}

Report Session::load(const ScriptFile& input, bool compile, bool mayFail) {
    m_input = input;
    Job job = m_options.job;
    job.request = {.arch = job.request.arch,
                   .compile = compile,
                   .useCache = job.request.useCache,
                   .preciseMath = job.request.preciseMath,
                   .useTuning = job.request.useTuning};
    job.needsValues = true;
    JobResult result = examineInput(input, job, m_runner, m_console);
    for (const JobFailure& failure : result.failures)
        if (!failure.fusion || !mayFail)
            throw Error(failure.kind, describe(failure, input.path));
    m_bench.job.script = input.report ? std::filesystem::path() : input.path;
    return std::move(result.report);
}

int Session::chooseFusion(const Report& report) {
    const int fusion = fusionNamed(report, m_fusion);
    if (!namesFusion() && report.fusions.size() > 1)
        m_console.remark(fmt::format("{} has {} fusions. This is the first, {}; --fusion picks another.",
                                     m_input.path.string(), report.fusions.size(), report.fusions[0].name),
                         Ink::Warning);
    return fusion;
}

int Session::chooseWhatIf(const Report& report) {
    const bool goesOn = !namesFusion() && report.fusions.size() == 2 && !report.fusions[1].source.whatIf.empty();
    return goesOn ? 1 : chooseFusion(report);
}

void Session::requireRoom(const Export& made) {
    const std::vector<std::filesystem::path> existing = filesInTheWay(made);
    if (existing.empty() || m_options.force)
        return;
    m_console.setStatus("");
    if (::isatty(STDIN_FILENO) != 0 && m_console.showsStatus()) {
        m_console.relay(describeInTheWay(existing) + ". Overwrite? [y/N] ");
        if (std::string answer; std::getline(std::cin, answer) && (answer == "y" || answer == "yes"))
            return;
    }
    throw Error(ErrorKind::BadInput, describeInTheWay(existing) + "; nothing was written. Pass --force to overwrite");
}

std::optional<Store> Session::openStore() const {
    std::error_code ignored;
    if (m_options.database.empty() && !std::filesystem::exists(databasePath(m_options), ignored))
        return std::nullopt;
    return Store(databasePath(m_options), Store::Mode::CreateIfMissing);
}

} // namespace fuselens
