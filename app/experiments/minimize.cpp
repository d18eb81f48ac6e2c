#include "app/experiments/minimize.h"

#include "app/experiments/program.h"
#include "app/job/sharing.h"
#include "app/system/output_files.h"
#include "engine/export/repro_script.h"
#include "engine/report/json.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselens {
namespace {

using Action = Request::Action;
using Kind = Condition::Kind;

/// A kernel must be this much slower to count, because two runs of one kernel differ by less.
constexpr double slowerBeyond = 1.05;

struct Cancelled {};

double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Returns a failure's first line without the words that hold a digit, because sizes, addresses and kernel names change
/// as the fusion shrinks.
std::string signatureOf(const std::string& message) {
    const std::string line = message.substr(0, message.find('\n')) + " ";
    std::string signature;
    for (size_t start = 0, end = 0; (end = line.find(' ', start)) != std::string::npos; start = end + 1)
        if (const std::string word = line.substr(start, end - start);
            word.find_first_of("0123456789") == std::string::npos)
            signature += word + " ";
    return signature;
}

/// What a Case does, as far as a Condition cares.
struct Behaviour {
    std::string signature; ///< Cases that fail alike share this. It is empty if the Condition does not hold.
    std::string words;
};

class Observer {
public:
    Observer(Workbench& bench, const Report& origin, const Condition& condition)
        : m_bench(bench), m_origin(origin), m_condition(condition) {
        Request& request = bench.job.request;
        request.against.clear();
        request.compile = condition.kind != Kind::Launches;
        request.check = condition.kind != Kind::Slower;
        request.onlyPeers = condition.kind == Kind::Differs;
        if (condition.kind == Kind::Slower || condition.kind == Kind::Differs)
            request.against = {condition.peer};
    }

    double commandSeconds = 0;

    /// Throws if something is missing, such as a GPU.
    Behaviour observe(const Case& source) {
        if (m_condition.kind == Kind::Command)
            return observeCommand(source);
        const Kind kind = m_condition.kind;
        const Action action = kind == Kind::Launches ? Action::Inspect
                              : kind == Kind::Slower ? Action::Profile
                                                     : Action::Check;
        const JobResult result = kind == Kind::Crash && !m_bench.job.request.onCpu
                                     ? m_bench.tryOnGpu(m_origin, {source}, action)
                                     : m_bench.run(m_origin, {source}, action);
        if (result.cancelled)
            throw Cancelled();
        if (result.failures.empty())
            return observeFusion(result.report.fusions.at(0));
        const JobFailure& failure = result.failures.front();
        if (failure.kind == ErrorKind::Missing)
            throwIfFailed(result);
        const bool isCrash = (kind == Kind::Crash || kind == Kind::Differs) && failure.kind == ErrorKind::Internal;
        return {isCrash ? signatureOf(failure.message) : "",
                "it fails with: " + failure.message.substr(0, failure.message.find('\n'))};
    }

private:
    Behaviour observeFusion(const FusionReport& fusion) const {
        switch (m_condition.kind) {
        case Kind::Wrong: {
            const std::string verdict(nameOf(fusion.check.value().verdict));
            return {isRight(fusion.check->verdict) ? "" : verdict, "its verdict is " + verdict};
        }
        case Kind::Launches:
            if (fusion.launches <= m_condition.launches)
                return {"", "it takes " + formatCount(fusion.launches, "launch", "launches")};
            return {"more", "it takes more than " + formatCount(m_condition.launches, "launch", "launches")};
        case Kind::Slower: return observeTimes(fusion);
        case Kind::Differs: return observePeer(fusion);
        default:
            return {"", m_bench.whyNoGpu.empty() ? "it runs with no crash"
                                                 : "it compiles with no crash, and " + m_bench.whyNoGpu};
        }
    }

    Behaviour observePeer(const FusionReport& fusion) const {
        const std::string compiler = compilerOfPeer(m_condition.peer);
        const std::string name = nameOfCompiler(compiler);
        const OtherCompilation* const other = findOther(fusion, compiler);
        if (other == nullptr)
            throw Error(ErrorKind::Missing, joined(fusion.notes, " "));
        if (!other->failure.empty())
            return {signatureOf(other->failure),
                    fmt::format("{} fails: {}", name, other->failure.substr(0, other->failure.find('\n')))};
        if (!other->check)
            return {"", fmt::format("{}'s results were not judged. {}", name, joined(other->notes, " "))};
        const bool isWrong = !isRight(other->check->verdict);
        return {isWrong ? "wrong" : "", fmt::format("{}'s result is {}", name, isWrong ? "wrong" : "right")};
    }

    Behaviour observeTimes(const FusionReport& fusion) const {
        const std::string peer = timingKeyOf(compilerOfPeer(m_condition.peer));
        const std::optional<double> ours = medianUs(fusion);
        const std::optional<double> theirs = medianUs(fusion, peer);
        if (!ours || !theirs)
            return {"", "it has no time to compare. " + joined(fusion.notes, " ")};
        if (*ours <= *theirs * slowerBeyond)
            return {"", fmt::format("it takes {}, and {} takes {}", formatTime(*ours), nameOfCompiler(peer),
                                    formatTime(*theirs))};
        return {"slower",
                fmt::format("it is over {:.0f}% slower than {}", (slowerBeyond - 1) * 100, nameOfCompiler(peer))};
    }

    Behaviour observeCommand(const Case& source) {
        // The path reaches the shell as an argument, so none of its characters means anything there.
        std::string command = m_condition.command;
        if (command.find("{}") == std::string::npos)
            command += " {}";
        for (const std::string_view mark : {"'{}'", "\"{}\"", "{}"})
            for (size_t at = command.find(mark); at != std::string::npos; at = command.find(mark, at))
                command.replace(at, mark.size(), "\"$1\"");
        const std::string script = reproScript(source);
        const Clock::time_point start = Clock::now();
        const ProgramEnd end =
            runOnFile({"/bin/sh", "-c", command, "sh"}, "candidate.py", script, m_bench.supervision());
        commandSeconds += secondsSince(start);
        if (m_bench.isCancelled())
            throw Cancelled();
        const std::string tail = end.output.substr(end.output.size() - std::min<size_t>(end.output.size(), 400));
        // These are the shell's codes for a program that it cannot find or start.
        if (end.exitCode == 126 || end.exitCode == 127)
            return {"", "the command cannot be run: " + tail};
        if (end.output.find(m_condition.expected) == std::string::npos)
            return {"", fmt::format("the command {} without printing \"{}\". Its output ends: {}", end.how,
                                    m_condition.expected, tail)};
        return {
            end.how,
            fmt::format("the command {}{}", end.how,
                        m_condition.expected.empty() ? "" : fmt::format(", printing \"{}\"", m_condition.expected))};
    }

    Workbench& m_bench;
    const Report& m_origin;
    const Condition& m_condition;
};

} // namespace

Minimized minimize(Workbench& bench, const Report& origin, int fusion, const Condition& condition,
                   const std::function<void(const Minimized&)>& onSmaller) {
    if (condition.kind == Kind::Command && condition.command.find_first_not_of(' ') == std::string::npos)
        throw Error(ErrorKind::BadInput, "the command is empty");
    const Clock::time_point start = Clock::now();
    Case source = origin.fusions.at(fusion).source;
    source.whatIf = {}; // Its choices name values and segments that are about to go.
    Minimized result{.before = sizeOf(source)};
    Case written;
    const auto keep = [&](const Case& smallest) {
        written = smallest;
        result.valuesNote = bench.keepValues ? "" : replaceRealValues(written, origin.scriptText).value_or("");
        // The script for a report of nvFuser's fault imports the module that has the fault.
        const bool blamesNvfuser = condition.kind == Kind::Differs && condition.peer == "nvfuser";
        result.script = result.valuesNote.empty() ? "" : "# " + result.valuesNote + "\n";
        result.script += reproScript(written, blamesNvfuser ? "nvfuser_direct" : "nvfuser");
        result.script += reproSignature;
        result.after = sizeOf(smallest);
    };
    keep(source);
    Observer observer(bench, origin, condition);
    const auto observe = [&](const Case& candidate) {
        bench.enter(fmt::format("trial {}, down to {}", ++result.trials, formatCount(result.after.ops, "op")));
        Behaviour behaviour = observer.observe(candidate);
        result.seconds = secondsSince(start);
        result.commandSeconds = observer.commandSeconds;
        return behaviour;
    };
    try {
        const Behaviour original = observe(source);
        if (original.signature.empty())
            throw Error(ErrorKind::BadInput, "the condition does not hold of the whole fusion: " + original.words);
        result.condition = original.words;
        if (onSmaller)
            onSmaller(result);
        shrink(source, [&](const Case& candidate) {
            if (observe(candidate).signature != original.signature)
                return false;
            keep(candidate);
            if (onSmaller)
                onSmaller(result);
            return true;
        });
        if (!result.valuesNote.empty() && observe(written).signature != original.signature)
            result.valuesNote += " The condition holds only with the real values.";
    } catch (const Cancelled&) {
        result.cancelled = true;
    }
    result.seconds = secondsSince(start);
    return result;
}

std::string describe(const CaseSize& size) {
    return fmt::format("{}, {}, {} of {}", formatCount(size.ops, "op"), formatCount(size.outputs, "output"),
                       formatCount(size.inputs, "input"), formatCount(size.elements, "element"));
}

std::string describe(const Minimized& result) {
    std::string text =
        fmt::format("Before: {}.\nAfter: {}{}.\nThroughout, {}.\n{} took {}", describe(result.before),
                    describe(result.after), result.cancelled ? ", when it was cancelled" : "", result.condition,
                    formatCount(result.trials, "trial"), formatTime(result.seconds * 1e6));
    if (result.commandSeconds > 0)
        text += fmt::format(", of which {} in the command", formatTime(result.commandSeconds * 1e6));
    if (result.after.ops == 0 || (result.after.ops == 1 && result.commandSeconds > 0))
        text += ".\nSo little is left that the condition may hold of any fusion: check that it singles out the fault";
    return text + "." + (result.valuesNote.empty() ? "" : "\n" + result.valuesNote);
}

std::string toJson(const Minimized& result) {
    const auto jsonOfSize = [](const CaseSize& size) -> JsonValue {
        return {{"ops", size.ops}, {"outputs", size.outputs}, {"inputs", size.inputs}, {"elements", size.elements}};
    };
    return jsonTextOf({{"condition", result.condition},
                       {"before", jsonOfSize(result.before)},
                       {"after", jsonOfSize(result.after)},
                       {"trials", result.trials},
                       {"seconds", result.seconds},
                       {"command_seconds", result.commandSeconds},
                       {"script", result.script}},
                      JsonStyle::OneLine);
}

} // namespace fuselens
