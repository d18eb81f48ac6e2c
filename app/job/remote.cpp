#include "app/job/remote.h"

#include "app/system/machine.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

constexpr int sshFailed = 255;
constexpr int commandNotFound = 127;
constexpr size_t maxComplaintBytes = 2000;
constexpr std::string_view versionLead = "fuselens ";
/// Whatever comes before it was printed by the remote shell's start-up files.
constexpr std::string_view startMark = "--fuselens--";

/// Quotes one word so that a POSIX shell, csh and fish all read it alike.
std::string shellQuoted(std::string_view word) {
    std::string quoted = "'";
    for (const char character : word)
        quoted += character == '\'' ? "'\\''" : std::string(1, character);
    return quoted + "'";
}

/// Finds the colon before PREFIX, and passes over those of an IPv6 address and of ssh://HOST:PORT.
size_t prefixColon(const std::string& remote) {
    const size_t scheme = remote.find("://");
    const size_t start = scheme == std::string::npos ? 0 : scheme + 1;
    return std::min(remote.find(":/", start), remote.find(":~/", start));
}

/// Returns the remote program's path, quoted for the remote shell.
std::string programOf(const std::string& remote) {
    const size_t colon = prefixColon(remote);
    if (colon == std::string::npos)
        return "fuselens";
    const std::string path = remote.substr(colon + 1) + "/bin/fuselens";
    return path.starts_with('~') ? "~/" + shellQuoted(path.substr(2)) : shellQuoted(path);
}

Outcome unusable(const std::string& message) {
    return {.end = Outcome::End::NotStarted, .failure = {ErrorKind::Missing, message}};
}

Outcome explainEnd(const Child& ssh, const std::string& remote, std::string said) {
    std::erase(said, '\r');
    said.erase(said.find_last_not_of('\n') + 1);
    const std::string machine = machineOf(remote);
    const std::string quote = said.empty() ? "" : " (" + said + ")";
    if (ssh.exitCode() == sshFailed)
        return unusable(fmt::format("cannot connect to {0}{1}. `ssh {0} true` must work with no question asked: log in "
                                    "by key, and accept the host's key first",
                                    machine, quote));
    if (ssh.exitCode() == commandNotFound && said.find("shared libraries") == std::string::npos)
        return unusable(fmt::format("Fuselens is not installed on {0}{1}. Install version {2} on its PATH or in "
                                    "~/.local, or say where it is, as in --host {0}:/opt/fuselens",
                                    machine, quote, fuselensVersion()));
    return unusable(fmt::format("the Fuselens on {} {} before it started{}. Install version {} there", machine,
                                ssh.describeEnd(), quote, fuselensVersion()));
}

} // namespace

std::string machineOf(const std::string& remote) {
    return remote.substr(0, prefixColon(remote));
}

Command remoteCommand(const Hosts& hosts, const std::string& verb) {
    const std::optional<std::filesystem::path> ssh = findProgram("ssh");
    if (!ssh)
        throw Error(ErrorKind::Missing, "a remote host needs ssh: install the package openssh-client");
    // A shell that is not interactive seldom has the default prefix on its PATH.
    const std::string script =
        fmt::format(R"(PATH="$PATH:$HOME/.local/bin"; echo {}; "$0" --version && exec "$0" "$@")", startMark);
    std::string line = fmt::format("exec sh -c {} {} {}", shellQuoted(script), programOf(hosts.remote), verb);
    if (!hosts.python.empty())
        line += " --python " + shellQuoted(hosts.python);

    Command command = {*ssh, "-T"};
    // A child outside the terminal's process group cannot ask for a password. A silent peer counts as lost after 30 s.
    for (const char* option : {"BatchMode=yes", "RemoteCommand=none", "ConnectTimeout=20", "ServerAliveInterval=10",
                               "ServerAliveCountMax=3"})
        command.insert(command.end(), {"-o", option});
    command.insert(command.end(), {"--", machineOf(hosts.remote), line});
    return command;
}

std::optional<Outcome> awaitGreeting(Child& ssh, const std::string& remote, const Supervision& supervision) {
    const std::string phase = "connecting to " + machineOf(remote);
    if (supervision.onPhase)
        supervision.onPhase(phase);
    std::string said;
    const Child::OutputSink keep = [&](std::string_view bytes) {
        said += bytes;
        said.erase(0, said.size() - std::min(said.size(), maxComplaintBytes));
    };
    for (bool hasStarted = false;;) {
        const auto received = ssh.receive(supervision.deadline(), supervision.stop, keep);
        if (const auto* silence = std::get_if<Child::Silence>(&received))
            return *silence == Child::Silence::Ended ? explainEnd(ssh, remote, said)
                                                     : explain(*silence, ssh, "ssh", {phase}, supervision);
        const auto& line = std::get<std::string>(received);
        if (!hasStarted)
            hasStarted = line.ends_with(startMark);
        else if (line == fmt::format("{}{}", versionLead, fuselensVersion()))
            return std::nullopt;
        else
            return unusable(fmt::format("{} has \"{:.80}\", and this is version {}. Install the same version on both",
                                        machineOf(remote), line, fuselensVersion()));
    }
}

void blameConnection(Outcome& outcome, Child& ssh, const std::string& remote) {
    const bool isCutOff = outcome.end == Outcome::End::Lost || outcome.end == Outcome::End::NotStarted;
    if (isCutOff && ssh.hasEnded() && ssh.exitCode().value_or(sshFailed) == sshFailed)
        outcome = {.end = Outcome::End::Lost,
                   .failure = {ErrorKind::Internal, fmt::format("the connection to {} was lost (phase: {})",
                                                                machineOf(remote), outcome.phase)}};
}

} // namespace fuselens
