#include "app/cli/commands.h"

#include <cmath>

namespace fuselens {

int serveRemotely(const Options& options, Console& console) {
    Channel requests(STDIN_FILENO);
    const Channel answers(STDOUT_FILENO);
    RunnerClient runner;
    while (const std::optional<Request> request = requests.receiveRequest()) {
        // The other side keeps the clock. When it hangs up, our next answer fails, and the runner ends with us.
        const Supervision supervision{.timeoutSeconds = HUGE_VAL,
                                      .onPhase = [&](const std::string& phase) { answers.send(Progress{phase}); },
                                      .onOutput = [&](std::string_view bytes) { console.relay(bytes); }};
        const Outcome outcome = runner.serve(*request, options.job.hosts, supervision,
                                             [&](Partial&& partial) { answers.send(std::move(partial)); });
        answers.send(outcome.end == Outcome::End::Done ? Message(outcome.done) : Message(outcome.failure));
    }
    return 0;
}

} // namespace fuselens
