#include "app/job/runner_client.h"

#include "app/job/remote.h"
#include "engine/report/json.h"

namespace fuselens {

void RunnerClient::prepare(const Request& request, const Hosts& hosts) {
    const bool needsPeers = request.needsPyTorch();
    if (m_child && m_hosts == hosts && (m_hasPeers || !needsPeers) && !m_child->hasEnded())
        return;
    m_child.reset();
    m_hosts = hosts;
    m_hasPeers = needsPeers;
    listCommands();
    startNext();
}

void RunnerClient::stop() {
    m_child.reset();
    m_nvfuser.reset();
}

RunnerClient& RunnerClient::forNvfuser() {
    if (!m_nvfuser)
        m_nvfuser = std::make_unique<RunnerClient>();
    return *m_nvfuser;
}

void RunnerClient::listCommands() {
    if (m_hosts.remote.empty())
        m_fallbacks = hostCommands(m_hosts, m_hasPeers ? HostOrder::UsersFirst : HostOrder::EmbeddedFirst, {"serve"});
    else
        m_fallbacks = {remoteCommand(m_hosts, "serve")};
}

void RunnerClient::startNext() {
    m_child.reset();
    m_awaitsGreeting = !m_hosts.remote.empty();
    while (!m_child && !m_fallbacks.empty()) {
        try {
            m_child =
                std::make_unique<Child>(m_fallbacks.front(), m_hosts.remote.empty() ? Child::Link::MessageDescriptor
                                                                                    : Child::Link::StandardStreams);
        } catch (const Error& error) {
            m_startFailure = {error.kind(), error.what()};
        }
        m_fallbacks.erase(m_fallbacks.begin());
    }
}

Outcome RunnerClient::serve(const Request& request, const Hosts& hosts, const Supervision& supervision,
                            const std::function<void(Partial&&)>& onPartial) {
    const std::string line = toJson(request);
    for (prepare(request, hosts); m_child; startNext()) {
        if (std::exchange(m_awaitsGreeting, false)) {
            if (const std::optional<Outcome> refusal = awaitGreeting(*m_child, m_hosts.remote, supervision)) {
                m_child.reset();
                return *refusal;
            }
        }
        m_child->send(line);
        Outcome outcome = converse(*m_child, "runner", "starting the runner", supervision, [&](Message&& message) {
            if (auto* partial = std::get_if<Partial>(&message))
                onPartial(std::move(*partial));
        });
        if (!m_hosts.remote.empty())
            blameConnection(outcome, *m_child, m_hosts.remote);
        if (outcome.end == Outcome::End::NotStarted) {
            m_startFailure = outcome.failure;
            continue;
        }
        listCommands(); // This host has started once, so it is tried first again if its runner exits.
        // An internal error may be a GPU fault, which spoils the context for good.
        const bool mayHaveFaulted = outcome.end != Outcome::End::Done && outcome.failure.kind == ErrorKind::Internal;
        if (mayHaveFaulted || !request.againstScript.empty())
            m_child.reset();
        return outcome;
    }
    return {.end = Outcome::End::NotStarted, .failure = m_startFailure};
}

} // namespace fuselens
