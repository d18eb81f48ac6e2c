#include "app/job/reader.h"

#include "app/job/scratch.h"
#include "engine/confinement/confinement.h"
#include "engine/report/limits.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// After its last message, a reader has this long to flush the script's output and exit.
constexpr std::chrono::seconds exitGrace(2);
/// This is above PyTorch's pools on the largest machines, and far below the system's supply of process numbers.
constexpr int maxThreads = 2000;

std::optional<std::string> excessOf(const Child& reader, const ScratchFolder& scratch, const Reading& reading) {
    // The folder of a process's threads has a link for each, and two of its own.
    std::error_code error;
    if (std::filesystem::hard_link_count(fmt::format("/proc/{}/task", reader.id()), error) > maxThreads + 2 && !error)
        return fmt::format("started more than {} threads", maxThreads);
    if (reader.bytesReceived() > maxReportBytes)
        return fmt::format("gave more than {} GiB of fusions and inputs", maxReportBytes >> 30);
    if (std::ssize(reading.cases) > maxFusions)
        return fmt::format("gave more than {} fusions and input sets", maxFusions);
    return scratchExcess(scratch);
}

Reading readWith(Command command, const ScriptAccess& access, Supervision supervision) {
    Reading reading;
    const Clock::time_point start = Clock::now();
    const ScratchFolder scratch;
    command.insert(command.end(), {"--scratch", scratch.path()});
    std::optional<Child> child;
    try {
        child.emplace(command, Child::Link::MessageDescriptor, readerEnvironment(access));
    } catch (const Error& error) {
        return {.outcome = {.end = Outcome::End::NotStarted, .failure = {error.kind(), error.what()}}};
    }
    supervision.findExcess = [&] { return excessOf(*child, scratch, reading); };
    reading.outcome = converse(*child, "reader", "import", supervision, [&](Message&& message) {
        if (auto* found = std::get_if<CaseFound>(&message)) {
            // A script can forge the message, and an edited kernel would run outside its confinement.
            found->source.whatIf = {};
            found->source.tuning.reset();
            reading.cases.push_back(std::move(found->source));
        } else if (auto* script = std::get_if<ScriptFound>(&message); script != nullptr && !reading.text) {
            // Only the first comes from before the script ran, and so cannot be forged.
            reading.text = std::move(script->text);
            reading.hasDumps = script->hasDumps;
        }
    });
    reading.milliseconds = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    if (reading.outcome.end == Outcome::End::Done || reading.outcome.end == Outcome::End::Failed) {
        // It stays watched, since a script can send a last message of its own and carry on.
        const Clock::time_point deadline = Clock::now() + exitGrace;
        const Child::OutputSink onOutput = supervision.onOutput ? supervision.onOutput : [](std::string_view) {};
        while (Clock::now() < deadline && !supervision.stop.stop_requested() && !supervision.findExcess()) {
            const auto received = child->receive(Clock::now() + watchInterval, supervision.stop, onOutput);
            if (received == decltype(received)(Child::Silence::Ended))
                break;
        }
    }
    return reading;
}

Reading readWithFirstThatStarts(const std::vector<Command>& commands, const ScriptAccess& access,
                                const Supervision& supervision) {
    Reading reading{.outcome = {.end = Outcome::End::NotStarted}};
    for (const Command& command : commands) {
        reading = readWith(command, access, supervision);
        if (reading.outcome.end != Outcome::End::NotStarted)
            return reading;
    }
    reading.outcome.failure.message += "\nFuselens needs Python 3.10 or later: name one with --python.";
    return reading;
}

Reading readWithTorchIfNeeded(Command arguments, const ScriptAccess& access, bool valuesMatter, const Hosts& hosts,
                              const Supervision& supervision) {
    Reading first =
        readWithFirstThatStarts(hostCommands(hosts, HostOrder::EmbeddedFirst, arguments), access, supervision);
    if (first.outcome.failure.isPytorchCode) {
        arguments.emplace_back("--pytorch");
        Reading model =
            readWithFirstThatStarts(hostCommands(hosts, HostOrder::UsersOnly, arguments), access, supervision);
        model.hasDumps = model.hasDumps || first.hasDumps; // They can be shown even without PyTorch.
        return model.outcome.end == Outcome::End::NotStarted ? first : model;
    }
    const bool needsTorch = first.outcome.failure.needsTorch;
    const Done& done = first.outcome.done;
    if (!needsTorch && !(done.wantsTorch && (valuesMatter || !done.omissions.empty())))
        return first;

    arguments.emplace_back("--real-torch");
    Reading second = readWithFirstThatStarts(hostCommands(hosts, HostOrder::UsersOnly, arguments), access, supervision);
    const Outcome& outcome = second.outcome;
    if (outcome.end == Outcome::End::NotStarted ||
        (outcome.end != Outcome::End::Done && outcome.failure.kind == ErrorKind::Missing))
        return first;
    // Better values for some fusions are not worth the loss of others.
    const bool endedEarly = outcome.end == Outcome::End::Done && second.cases.size() < first.cases.size();
    if (needsTorch || (outcome.end != Outcome::End::Failed && outcome.end != Outcome::End::Lost && !endedEarly))
        return second;
    first.outcome.done.notes.push_back("Reading with real PyTorch failed, so the stand-in's inputs were kept: " +
                                       (endedEarly ? "it reached fewer fusions" : outcome.failure.message));
    first.outcome.failure.refusedPath = outcome.failure.refusedPath;
    return first;
}

} // namespace

Reading readScript(const std::filesystem::path& script, const Command& options, const ScriptAccess& access,
                   bool valuesMatter, const Hosts& hosts, const Supervision& supervision) {
    if (const auto reason = whyNoConfinement(); reason && !access.isTrusted && !isSample(script, hosts.installation))
        throw Error(ErrorKind::Missing, describeUnconfined(*reason));
    Command arguments = {"read", script};
    arguments.insert(arguments.end(), options.begin(), options.end());
    for (const std::string& path : access.paths)
        arguments.insert(arguments.end(), {"--allow-read", path});
    Reading reading = readWithTorchIfNeeded(arguments, access, valuesMatter, hosts, supervision);
    if (const std::optional<std::string> note = noteOnWithheldVariables(reading.text.value_or(""), access))
        reading.outcome.done.notes.push_back(*note);
    return reading;
}

} // namespace fuselens
