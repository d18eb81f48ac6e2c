#include "app/job/child.h"

#include <fmt/core.h>

#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace fuselens {
namespace {

using namespace std::chrono_literals;

constexpr int lifelineDescriptor = messageDescriptor + 1;
/// How soon a cancel is noticed, or the end of a child whose own children hold its descriptors open.
constexpr std::chrono::milliseconds pollInterval = 50ms;
/// A child closes its descriptors a moment before it can be reaped.
constexpr std::chrono::milliseconds exitInterval = 1ms;

void check(bool succeeded) {
    if (!succeeded)
        throw Error(ErrorKind::Internal, fmt::format("cannot connect to a child process: {}", std::strerror(errno)));
}

/// The two ends of a pipe or socket, numbered above those that the child receives so that no dup2 overwrites one.
struct Ends {
    Descriptor reading;
    Descriptor writing;
};

Ends raised(const std::array<int, 2>& numbers) {
    const Ends low{Descriptor(numbers[0]), Descriptor(numbers[1])};
    const auto raise = [](const Descriptor& end) {
        Descriptor copy(::fcntl(end.number(), F_DUPFD_CLOEXEC, lifelineDescriptor + 1));
        check(copy.number() >= 0);
        return copy;
    };
    return {raise(low.reading), raise(low.writing)};
}

Ends makePipe() {
    std::array<int, 2> numbers{};
    check(::pipe2(numbers.data(), O_CLOEXEC) == 0);
    return raised(numbers);
}

Ends makeSocket() {
    std::array<int, 2> numbers{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()) == 0);
    return raised(numbers);
}

pid_t spawn(const std::vector<std::string>& command, Child::Link link, int socket, int output, int lifeline) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    if (link == Child::Link::StandardStreams) {
        ::posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
        ::posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    } else {
        ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    }
    ::posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, socket, messageDescriptor);
    ::posix_spawn_file_actions_adddup2(&actions, lifeline, lifelineDescriptor);
    ::posix_spawn_file_actions_addclosefrom_np(&actions, lifelineDescriptor + 1);

    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t id = 0;
    const int failure =
        ::posix_spawn(&id, command.front().c_str(), &actions, &attributes, argumentVector(command).data(), environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (failure != 0)
        throw Error(ErrorKind::Missing, fmt::format("cannot start {}: {}", command.front(), std::strerror(failure)));
    return id;
}

/// Hands one read to `sink`, and closes `source` at its end.
void readSome(Descriptor& source, const Child::OutputSink& sink) {
    std::array<char, 65536> chunk;
    const ssize_t count = ::read(source.number(), chunk.data(), chunk.size());
    if (count > 0)
        sink({chunk.data(), static_cast<size_t>(count)});
    else if (count == 0 || errno != EINTR)
        source = Descriptor();
}

} // namespace

Child::Child(const std::vector<std::string>& command, Link link) {
    Ends socket = makeSocket();
    Ends output = makePipe();
    Ends lifeline = makePipe();
    m_id = spawn(command, link, socket.writing.number(), output.writing.number(), lifeline.reading.number());
    m_socket = std::move(socket.reading);
    m_output = std::move(output.reading);
    m_lifeline = std::move(lifeline.writing);
    // Nothing is ever written to the lifeline, so its only event is our end closing, and the kernel then sends the
    // group SIGKILL. PR_SET_PDEATHSIG would reach no grandchild, and would fire when the spawning thread ends.
    ::fcntl(lifeline.reading.number(), F_SETOWN, -m_id);
    ::fcntl(lifeline.reading.number(), F_SETSIG, SIGKILL);
    ::fcntl(lifeline.reading.number(), F_SETFL, O_ASYNC);
}

Child::~Child() {
    // The child is reaped only here, so its number cannot have passed to another process.
    ::kill(-m_id, SIGKILL);
    ::kill(m_id, SIGKILL);
    while (::waitpid(m_id, nullptr, 0) < 0 && errno == EINTR) {
    }
}

void Child::send(std::string_view line) {
    m_outgoing.erase(0, std::exchange(m_sent, 0));
    m_outgoing += line;
    m_outgoing += '\n';
}

std::variant<std::string, Child::Silence> Child::receive(Clock::time_point deadline, const std::stop_token& stop,
                                                         const OutputSink& onOutput) {
    while (true) {
        if (stop.stop_requested())
            return Silence::Cancelled;
        if (Clock::now() >= deadline)
            return Silence::TimedOut;
        if (std::optional<std::string> line = m_incoming.takeLine())
            return std::move(*line);
        // Asked before reading: all that an ended child wrote is then already there to read.
        const bool ended = hasEnded();
        const auto wait = ended ? 0ms : m_socket.number() < 0 ? exitInterval : pollInterval;
        if (!exchange(wait, onOutput) && ended)
            return Silence::Ended;
    }
}

bool Child::exchange(std::chrono::milliseconds wait, const OutputSink& onOutput) {
    const auto socketEvents = static_cast<short>(POLLIN | (m_sent < m_outgoing.size() ? POLLOUT : 0));
    std::array<pollfd, 2> watched = {{{m_output.number(), POLLIN, 0}, {m_socket.number(), socketEvents, 0}}};
    const int ready = ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
    if (watched[0].revents != 0)
        readSome(m_output, onOutput);
    if ((watched[1].revents & POLLOUT) != 0) {
        const ssize_t count = ::send(m_socket.number(), m_outgoing.data() + m_sent, m_outgoing.size() - m_sent,
                                     MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count >= 0)
            m_sent += count;
        else if (errno != EAGAIN && errno != EINTR)
            m_sent = m_outgoing.size(); // The child has gone, as reading will show.
    }
    if ((watched[1].revents & ~POLLOUT) != 0)
        readSome(m_socket, [this](std::string_view bytes) {
            m_incoming.append(bytes);
            m_bytesReceived += bytes.size();
        });
    return ready != 0;
}

bool Child::hasEnded() {
    if (m_end)
        return true;
    siginfo_t info{};
    // The call fails where an inherited SIG_IGN for SIGCHLD has had the child reaped already.
    if (::waitid(P_PID, m_id, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0)
        return false;
    m_end = info;
    ::kill(-m_id, SIGKILL);
    return true;
}

std::optional<int> Child::exitCode() const {
    return m_end && m_end->si_code == CLD_EXITED ? std::optional(m_end->si_status) : std::nullopt;
}

std::string Child::describeEnd() const {
    if (const std::optional<int> code = exitCode())
        return fmt::format("exited with code {}", *code);
    return describeSignal(m_end ? m_end->si_status : 0);
}

std::string describeSignal(int signal) {
    if (signal == SIGKILL)
        return "was killed with SIGKILL (as happens when memory runs out)";
    const char* name = ::sigabbrev_np(signal);
    return name == nullptr ? "ended" : fmt::format("crashed with SIG{} ({})", name, ::sigdescr_np(signal));
}

std::vector<char*> argumentVector(const std::vector<std::string>& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& word : command)
        arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    return arguments;
}

} // namespace fuselens
