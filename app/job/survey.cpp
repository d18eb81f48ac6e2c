#include "app/job/survey.h"

#include "engine/confinement/confinement.h"
#include "engine/report/json.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// Reads the lines of `host.py survey`. Each is an array of a part, a state and a text.
std::vector<SurveyResult> probe(const Command& command, const Supervision& supervision) {
    Child child(command);
    std::vector<SurveyResult> findings;
    std::string output;
    const Child::OutputSink keep = [&](std::string_view bytes) { output += bytes; };
    auto received = child.receive(supervision.deadline(), supervision.stop, keep);
    for (; std::holds_alternative<std::string>(received);
         received = child.receive(supervision.deadline(), supervision.stop, keep)) {
        const std::vector<std::string> fields = sentencesFromJson(std::get<std::string>(received));
        ensure(fields.size() == 3, "a finding has three fields");
        findings.push_back({fields[0], fields[1] == "usable", fields[2], fields[0] == "NVRTC"});
    }
    if (child.exitCode() != 0)
        throw Error(ErrorKind::Missing,
                    fmt::format("{} {}{}{}", command.front(), child.hasEnded() ? child.describeEnd() : "timed out",
                                output.empty() ? "" : ": ", output.substr(0, output.find_last_not_of('\n') + 1)));
    return findings;
}

/// Probes with the first of `commands` that works. `host` is the part to blame when none does.
std::vector<SurveyResult> probeFirst(const std::vector<Command>& commands, SurveyResult host,
                                     const Supervision& supervision) {
    std::string cause = "no Python was found";
    for (const Command& command : commands) {
        try {
            return probe(command, supervision);
        } catch (const Error& error) {
            cause = error.what();
        }
    }
    host.text = cause + ". Install Python 3.10 or later, or name one with --python";
    return {host};
}

SurveyResult findWindow(const Installation& installation) {
    if (findProgram(installation.window))
        return {"window", true, installation.window};
    return {"window", false, "this installation is headless. Install the .deb, or run `make install` in the sources"};
}

SurveyResult findConfinement() {
    if (const std::optional<std::string> reason = whyNoConfinement())
        return {"confinement", false, "this system cannot confine scripts: " + *reason + ". They need --trust"};
    if (const std::optional<std::string> reason = whyNoReadLimits())
        return {"confinement", true, "seccomp alone: a hostile script could read your files, since " + *reason};
    return {"confinement", true, "Landlock and seccomp"};
}

SurveyResult findSsh() {
    const std::optional<std::filesystem::path> ssh = findProgram("ssh");
    return {"ssh", ssh.has_value(), ssh ? ssh->string() : "--host needs it. Install the package openssh-client"};
}

} // namespace

std::vector<SurveyResult> surveyMachine(const Hosts& hosts, const Supervision& supervision) {
    std::vector<SurveyResult> findings = probeFirst(hostCommands(hosts, HostOrder::EmbeddedFirst, {"survey", "engine"}),
                                                    {.part = "reader", .isEssential = true}, supervision);
    for (SurveyResult& finding :
         probeFirst(hostCommands(hosts, HostOrder::UsersOnly, {"survey", "pytorch"}), {"Python"}, supervision))
        findings.push_back(std::move(finding));
    findings.insert(findings.end(), {findConfinement(), findWindow(hosts.installation), findSsh()});
    return findings;
}

} // namespace fuselens
