#include "app/job/child.h"

#include <fmt/core.h>

#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace fuselens {
namespace {

using namespace std::chrono_literals;

static_assert(messageDescriptor == STDERR_FILENO + 1, "a child's descriptors are listed in order");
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

/// Leaves the child unreaped, so that its number cannot pass to another process.
void killGroupAndWait(pid_t leader) {
    ::kill(-leader, SIGKILL);
    ::kill(leader, SIGKILL);
    siginfo_t info{};
    while (::waitid(P_PID, leader, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
    }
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

Child::Child(const std::vector<std::string>& command, Link link, const Environment& environment) {
    Ends socket = makeSocket();
    Ends output = makePipe();
    Ends lifeline = makePipe();
    const int messages = socket.writing.number();
    const int printed = output.writing.number();
    const bool usesStreams = link == Link::StandardStreams;
    const ProcessOptions options{.descriptors = {usesStreams ? messages : -1, usesStreams ? messages : printed, printed,
                                                 messages, lifeline.reading.number()},
                                 .leadsGroup = true,
                                 .environment = environment};
    // The child must be dead before its scratch folder is removed, or it might write there again.
    m_killOnInterrupt.emplace([&] { m_id = startProcess(command, options); }, [this] { killGroupAndWait(m_id); });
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
    killGroupAndWait(m_id);
    m_killOnInterrupt.reset();
    ::waitpid(m_id, nullptr, 0);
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
        // This is asked before reading, so that all that an ended child wrote is already there to read.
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

} // namespace fuselens
