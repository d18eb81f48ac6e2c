#include "app/job/reader.h"

namespace fuselens {
namespace {

/// How long a reader may take to flush the script's output and tidy up after its last word.
constexpr std::chrono::seconds exitGrace(2);

Reading readWith(const Command& command, const Supervision& supervision) {
    Reading reading;
    const Clock::time_point start = Clock::now();
    std::optional<Child> child;
    try {
        child.emplace(command);
    } catch (const Error& error) {
        return {.outcome = {.end = Outcome::End::NotStarted, .failure = {error.kind(), error.what()}}};
    }
    reading.outcome = converse(*child, "reader", "import", supervision, [&](Message&& message) {
        if (auto* found = std::get_if<CaseFound>(&message))
            reading.cases.push_back(std::move(found->source));
    });
    reading.milliseconds = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    if (reading.outcome.end == Outcome::End::Done || reading.outcome.end == Outcome::End::Failed) {
        const Clock::time_point deadline = Clock::now() + exitGrace;
        const Child::OutputSink onOutput = supervision.onOutput ? supervision.onOutput : [](std::string_view) {};
        while (std::holds_alternative<std::string>(child->receive(deadline, supervision.stop, onOutput))) {
        }
    }
    return reading;
}

Reading readWithFirstThatStarts(const std::vector<Command>& commands, const Supervision& supervision) {
    Reading reading{.outcome = {.end = Outcome::End::NotStarted}};
    for (const Command& command : commands) {
        reading = readWith(command, supervision);
        if (reading.outcome.end != Outcome::End::NotStarted)
            return reading;
    }
    reading.outcome.failure.message += "\nFuselens needs Python 3.10 or later: name one with --python.";
    return reading;
}

} // namespace

Reading readScript(const std::filesystem::path& script, const std::vector<std::string>& shapes, bool valuesMatter,
                   const Hosts& hosts, const Supervision& supervision) {
    Command arguments = {"read", script};
    for (const std::string& shape : shapes)
        arguments.insert(arguments.end(), {"--shape", shape});
    Reading first = readWithFirstThatStarts(hostCommands(hosts, HostOrder::EmbeddedFirst, arguments), supervision);
    const bool needsTorch = first.outcome.failure.needsTorch;
    if (!needsTorch && !(first.outcome.done.wantsTorch && valuesMatter))
        return first;

    arguments.emplace_back("--real-torch");
    Reading second = readWithFirstThatStarts(hostCommands(hosts, HostOrder::UsersOnly, arguments), supervision);
    const Outcome& outcome = second.outcome;
    if (outcome.end == Outcome::End::NotStarted ||
        (outcome.end != Outcome::End::Done && outcome.failure.kind == ErrorKind::Missing))
        return first;
    if (needsTorch || (outcome.end != Outcome::End::Failed && outcome.end != Outcome::End::Lost))
        return second;
    first.outcome.done.notes.push_back("Reading with real PyTorch failed, so the stand-in's inputs were kept: " +
                                       outcome.failure.message);
    return first;
}

} // namespace fuselens
