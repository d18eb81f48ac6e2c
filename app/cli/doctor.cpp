#include "app/cli/commands.h"
#include "app/job/remote.h"
#include "app/job/survey.h"
#include "app/system/machine.h"
#include "engine/report/encoding.h"
#include "engine/report/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselens {
namespace {

std::string toJson(const std::vector<SurveyResult>& findings) {
    JsonValue parts = JsonValue::object();
    for (const SurveyResult& finding : findings)
        parts[finding.part] = {
            {"usable", finding.isUsable}, {"essential", finding.isEssential}, {"text", finding.text}};
    return jsonTextOf({{"fuselens", fuselensVersion()}, {"parts", parts}}, JsonStyle::OneLine);
}

std::vector<SurveyResult> surveyRemotely(const Hosts& hosts, const Supervision& supervision) {
    Child ssh(remoteCommand(hosts, "doctor --json"), Child::Link::StandardStreams);
    if (const std::optional<Outcome> refusal = awaitGreeting(ssh, hosts.remote, supervision))
        throw Error(refusal->failure.kind, refusal->failure.message);
    const auto answer = ssh.receive(supervision.deadline(), supervision.stop, supervision.onOutput);
    if (!std::holds_alternative<std::string>(answer))
        throw Error(ErrorKind::Missing, fmt::format("the Fuselens on {} gave no answer", machineOf(hosts.remote)));
    const JsonValue parts = JsonValue::parse(std::get<std::string>(answer)).at("parts");
    std::vector<SurveyResult> findings;
    for (const auto& [part, state] : parts.items())
        findings.push_back(
            {part, state.at("usable"), restoreStrayBytes(state.at("text").get<std::string>()), state.at("essential")});
    return findings;
}

void print(Page& page, const std::vector<SurveyResult>& findings) {
    Table table = {.columns = std::vector<TableColumn>(3)};
    for (const SurveyResult& finding : findings)
        table.rows.push_back(
            {{finding.part, Ink::Strong},
             finding.isUsable ? Span{"ok", Ink::Good} : Span{"missing", finding.isEssential ? Ink::Bad : Ink::Warning},
             {finding.isUsable ? finding.text : ""}});
    page.table(2, table);
    for (const SurveyResult& finding : findings) {
        if (!finding.isUsable) {
            page.blank();
            page.paragraph(0, finding.part + ": " + finding.text + ".");
        }
    }
}

} // namespace

int showInstalledParts(const Options& options, Console& console) {
    const Hosts& hosts = options.job.hosts;
    const Supervision supervision{.timeoutSeconds = options.job.timeoutSeconds,
                                  .onOutput = [&](std::string_view bytes) { console.relay(bytes); }};
    console.setStatus("looking…");
    const std::vector<SurveyResult> findings =
        hosts.remote.empty() ? surveyMachine(hosts, supervision) : surveyRemotely(hosts, supervision);
    console.setStatus("");

    Page page = console.resultPage();
    page.line(0, {{fmt::format("Fuselens {} on {}", fuselensVersion(),
                               hosts.remote.empty() ? "this machine" : machineOf(hosts.remote)),
                   Ink::Strong}});
    print(page, findings);
    console.result(options.json ? toJson(findings) : page.text());
    const bool canInspect = std::ranges::none_of(
        findings, [](const SurveyResult& finding) { return finding.isEssential && !finding.isUsable; });
    return canInspect ? 0 : static_cast<int>(ErrorKind::Missing);
}

} // namespace fuselens
