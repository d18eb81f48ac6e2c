#include "app/cli/commands.h"
#include "app/system/machine.h"

#include <cmath>
#include <poll.h>
#include <thread>

namespace fuselens {
namespace {

/// A connection that dies silently is never closed, and an idle runner holds GPU memory. A live client starts another.
constexpr int maxIdleMs = 10 * 60 * 1000;
/// How long the end of the service may wait for the thread that watches the connection.
constexpr int watchIntervalMs = 100;

bool awaitInput(short events, int milliseconds) {
    pollfd input{STDIN_FILENO, events, 0};
    return ::poll(&input, 1, milliseconds) > 0;
}

} // namespace

int serveRemotely(const Options& options, Console& console) {
    std::signal(SIGPIPE, SIG_IGN);
    Channel requests(STDIN_FILENO);
    const Channel answers(STDOUT_FILENO);
    RunnerClient runner;
    // The other side keeps the clock, and cancels by hanging up. With no terminal, sshd sends no signal for that.
    const std::stop_source hangUp;
    const std::jthread watcher([&](const std::stop_token& isOver) {
        while (!isOver.stop_requested() && !awaitInput(POLLRDHUP, watchIntervalMs)) {
        }
        hangUp.request_stop();
    });
    const Supervision supervision{.timeoutSeconds = HUGE_VAL,
                                  .stop = hangUp.get_token(),
                                  .onPhase = [&](const std::string& phase) { answers.send(Progress{phase}); },
                                  .onOutput = [&](std::string_view bytes) { console.relay(bytes); }};
    while (awaitInput(POLLIN, maxIdleMs)) {
        const std::optional<Request> request = requests.receiveRequest();
        if (!request)
            break;
        Outcome outcome;
        try {
            outcome = runner.serve(*request, options.job.hosts, supervision, [&](Partial&& partial) {
                if (!processorName().empty())
                    partial.environment["cpu"] = processorName();
                answers.send(std::move(partial));
            });
        } catch (const Error& error) {
            outcome = {.end = Outcome::End::Failed, .failure = {error.kind(), error.what()}};
        }
        if (outcome.end == Outcome::End::Cancelled)
            break;
        answers.send(outcome.end == Outcome::End::Done ? Message(outcome.done) : Message(outcome.failure));
    }
    return 0;
}

} // namespace fuselens
