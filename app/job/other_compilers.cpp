#include "app/job/other_compilers.h"

#include "engine/report/json.h"
#include "engine/report/outline.h"

namespace fuselens {
namespace {

/// The child answers with one Partial for each fusion, in their order, and then with the fusions that it adds.
Outcome importWith(const Command& command, const std::string& outlines, Report& report,
                   const Supervision& supervision) {
    std::optional<Child> child;
    try {
        child.emplace(command);
    } catch (const Error& error) {
        return {.end = Outcome::End::NotStarted, .failure = {error.kind(), error.what()}};
    }
    child->send(outlines);
    size_t next = 0;
    return converse(*child, "reader of dumps", "read dumps", supervision, [&](Message&& message) {
        auto* const partial = std::get_if<Partial>(&message);
        if (partial == nullptr)
            return;
        if (next < report.fusions.size())
            adoptOthers(report.fusions[next], std::move(partial->fusion));
        else
            report.fusions.push_back(std::move(partial->fusion));
        ++next;
    });
}

} // namespace

Outcome importDumps(const std::vector<std::filesystem::path>& files, const std::filesystem::path& pasted,
                    Report& report, const Hosts& hosts, const Supervision& supervision) {
    Command arguments = {"dumps", pasted};
    arguments.insert(arguments.end(), files.begin(), files.end());
    Report outlines{.scriptPath = report.scriptPath};
    for (const FusionReport& fusion : report.fusions)
        outlines.fusions.push_back(outlineOf(fusion));
    if (report.model && !report.model->leftToPytorch.empty())
        outlines.model = {.leftToPytorch = {{.op = report.model->leftToPytorch.front().op}}};
    const std::string line = toJson(outlines);
    Outcome outcome{.end = Outcome::End::NotStarted};
    for (const Command& command : hostCommands(hosts, HostOrder::EmbeddedFirst, arguments)) {
        outcome = importWith(command, line, report, supervision);
        if (outcome.end != Outcome::End::NotStarted)
            break;
    }
    return outcome;
}

Outcome runNvfuser(Request request, RunnerClient& runner, const Hosts& hosts, Supervision supervision,
                   FusionReport& fusion, std::map<std::string, std::string>& environment) {
    request.against = {"nvfuser"};
    request.onlyPeers = true;
    request.againstScript.clear();
    request.exportFormat.clear();
    supervision.start = Clock::now();
    supervision.waited = {};
    Outcome outcome = runner.serve(request, hosts, supervision, [&](Partial&& partial) {
        adoptOthers(fusion, std::move(partial.fusion));
        environment.merge(partial.environment);
    });
    const bool isMissing = outcome.failure.kind == ErrorKind::Missing && !fusion.others.contains("nvfuser");
    if (outcome.end == Outcome::End::Done || outcome.end == Outcome::End::Cancelled || isMissing)
        return outcome;
    // A GPU fault is reported twice, and nvFuser's own message says more.
    if (std::string& failure = fusion.others["nvfuser"].failure; failure.empty())
        failure = outcome.failure.message;
    return {};
}

} // namespace fuselens
