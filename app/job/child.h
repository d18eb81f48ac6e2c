// A child process that exchanges lines of text with us. It leads a process group of its own, and the whole group dies
// with this object, or with this process however that ends.
#pragma once

#include "engine/platform/descriptor.h"
#include "engine/platform/interruption.h"
#include "engine/platform/process.h"
#include "engine/report/channel.h"

#include <chrono>
#include <csignal>
#include <functional>
#include <stop_token>

namespace fuselens {

using Clock = std::chrono::steady_clock;

class Child {
public:
    /// Where the child finds the socket. What it prints elsewhere is its output.
    enum class Link { MessageDescriptor, StandardStreams };
    /// The reason why `receive` returned no line.
    enum class Silence { Ended, TimedOut, Cancelled };
    using OutputSink = std::function<void(std::string_view)>;

    /// `command` starts with the program's path. Throws Error(Missing) when it cannot be executed.
    explicit Child(const std::vector<std::string>& command, Link link = Link::MessageDescriptor,
                   const Environment& environment = std::nullopt);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    /// Queues a line, which leaves during `receive`, so a child that does not read cannot block its parent.
    void send(std::string_view line);
    std::variant<std::string, Silence> receive(Clock::time_point deadline, const std::stop_token& stop,
                                               const OutputSink& onOutput);

    pid_t id() const { return m_id; }
    /// Counts the bytes of every line so far, including one that is unfinished.
    size_t bytesReceived() const { return m_bytesReceived; }

    bool hasEnded();
    /// Returns nothing while the child runs, or if a signal ended it.
    std::optional<int> exitCode() const;
    /// Returns "exited with code 7", or the words of `describeSignal`.
    std::string describeEnd() const;

private:
    /// Waits at most `wait`, and then reads and writes whatever is ready. Returns false if nothing was.
    bool exchange(std::chrono::milliseconds wait, const OutputSink& onOutput);

    pid_t m_id = 0;
    Descriptor m_socket;
    Descriptor m_output;
    Descriptor m_lifeline;
    std::string m_outgoing;
    size_t m_sent = 0;
    LineBuffer m_incoming;
    size_t m_bytesReceived = 0;
    std::optional<siginfo_t> m_end;
    std::optional<InterruptHook> m_killOnInterrupt;
};

/// Returns words such as "crashed with SIGABRT (Aborted)".
std::string describeSignal(int signal);

} // namespace fuselens
