// The runner's client. It keeps one runner process, with its GPU context and caches, from request to request, and
// replaces it after anything that may have left it unsound. Any thread may use it, but only one at a time.
#pragma once

#include "app/job/conversation.h"
#include "app/job/hosts.h"

#include <memory>

namespace fuselens {

class RunnerClient {
public:
    /// Starts a runner that can serve such a request, if none is running, and returns without waiting for it.
    void prepare(const Request& request, const Hosts& hosts);
    Outcome serve(const Request& request, const Hosts& hosts, const Supervision& supervision,
                  const std::function<void(Partial&&)>& onPartial);
    /// The next request gets a new process.
    void stop();
    /// Returns the client of a second runner, in which nvFuser may crash or hang without harm to the first.
    RunnerClient& forNvfuser();

private:
    void listCommands();
    /// Starts the first of the remaining commands that can be executed.
    void startNext();

    std::unique_ptr<Child> m_child;
    std::unique_ptr<RunnerClient> m_nvfuser;
    std::vector<Command> m_fallbacks; ///< These are tried if m_child turns out unable to start.
    Failure m_startFailure;
    Hosts m_hosts;
    bool m_hasPeers = false;
    bool m_awaitsGreeting = false;
};

} // namespace fuselens
