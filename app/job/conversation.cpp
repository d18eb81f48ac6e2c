#include "app/job/conversation.h"

#include "engine/report/json.h"

#include <fmt/core.h>

#include <atomic>

namespace fuselens {
namespace {

/// Work that started before this moment has run out of time.
std::atomic<Clock::time_point> expiredBefore = Clock::time_point::min();

/// Holds a child's output back until it has clearly started, since the loader's complaint about a host that has a
/// fallback is only noise.
class HeldOutput {
public:
    explicit HeldOutput(const Child::OutputSink& sink) : m_sink(sink) {}

    void append(std::string_view bytes) {
        m_held += bytes;
        if (m_released || m_held.size() > maxHeldBytes)
            release();
    }
    void release() {
        m_released = true;
        if (m_sink && !m_held.empty())
            m_sink(m_held);
        m_held.clear();
    }
    bool released() const { return m_released; }
    std::string_view held() const { return std::string_view(m_held).substr(0, m_held.find_last_not_of("\r\n") + 1); }

private:
    static constexpr size_t maxHeldBytes = 8192;

    const Child::OutputSink& m_sink;
    std::string m_held;
    bool m_released = false;
};

Outcome ending(Outcome::End end, const std::string& cause, const Progress& last, ErrorKind kind = ErrorKind::Internal) {
    return {.end = end,
            .failure = {kind, fmt::format("{} (phase: {})", cause, last.phase), last.line},
            .phase = last.phase};
}

std::optional<Outcome> stopIfExcessive(const Supervision& supervision, const Progress& last) {
    const std::optional<std::string> excess = supervision.findExcess ? supervision.findExcess() : std::nullopt;
    if (!excess)
        return std::nullopt;
    return ending(Outcome::End::Stopped, "the script was stopped, as it " + *excess, last, ErrorKind::BadInput);
}

} // namespace

Outcome explain(Child::Silence silence, const Child& child, std::string_view role, const Progress& last,
                const Supervision& supervision) {
    switch (silence) {
    case Child::Silence::Cancelled: return ending(Outcome::End::Cancelled, "cancelled", last);
    case Child::Silence::TimedOut:
        return ending(Outcome::End::TimedOut, fmt::format("timed out after {:g} s", supervision.timeoutSeconds), last);
    case Child::Silence::Ended: break;
    }
    return ending(Outcome::End::Lost, fmt::format("the {} {}", role, child.describeEnd()), last);
}

void expireTimeouts() {
    expiredBefore = Clock::now();
}

Clock::time_point Supervision::deadline() const {
    if (start < expiredBefore.load())
        return start;
    constexpr double maxSeconds = 1e9; // This is far from overflowing the clock.
    const std::chrono::duration<double> limit(std::min(timeoutSeconds, maxSeconds));
    return start + waited + std::chrono::duration_cast<Clock::duration>(limit);
}

Outcome converse(Child& child, std::string_view role, std::string phase, const Supervision& supervision,
                 const std::function<void(Message&&)>& onMessage) {
    Progress last{std::move(phase)};
    if (supervision.onPhase)
        supervision.onPhase(last.phase);
    HeldOutput output(supervision.onOutput);
    const Child::OutputSink hold = [&](std::string_view bytes) { output.append(bytes); };
    Clock::time_point nextLook = Clock::now() + watchInterval;
    while (true) {
        const Clock::time_point listening = Clock::now();
        const auto received = child.receive(std::min(nextLook, supervision.deadline()), supervision.stop, hold);
        if (last.phase == waitingForGpu)
            supervision.waited += Clock::now() - listening;
        const auto* silence = std::get_if<Child::Silence>(&received);
        if (silence && *silence == Child::Silence::TimedOut && Clock::now() < supervision.deadline()) {
            if (std::optional<Outcome> stopped = stopIfExcessive(supervision, last))
                return std::move(*stopped);
            nextLook = Clock::now() + watchInterval;
            continue;
        }
        if (!output.released() && silence && child.exitCode()) {
            return {.end = Outcome::End::NotStarted,
                    .failure = {ErrorKind::Missing,
                                fmt::format("the {} {} before it started{}{}", role, child.describeEnd(),
                                            output.held().empty() ? "" : ": ", output.held())},
                    .phase = last.phase};
        }
        output.release();
        if (silence)
            return explain(*silence, child, role, last, supervision);

        Message message;
        try {
            message = messageFromJson(std::get<std::string>(received));
        } catch (const Error& error) {
            return ending(Outcome::End::Lost, fmt::format("the {} sent a bad message: {}", role, error.what()), last);
        }
        if (auto* done = std::get_if<Done>(&message))
            return stopIfExcessive(supervision, last).value_or(Outcome{.done = std::move(*done)});
        if (auto* failure = std::get_if<Failure>(&message))
            return {.end = Outcome::End::Failed, .failure = std::move(*failure)};
        if (const auto* progress = std::get_if<Progress>(&message)) {
            if (progress->phase != last.phase && supervision.onPhase)
                supervision.onPhase(progress->phase);
            last = {progress->phase, progress->line != 0 ? progress->line : last.line};
        } else {
            onMessage(std::move(message));
        }
    }
}

} // namespace fuselens
