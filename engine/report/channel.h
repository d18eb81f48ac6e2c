// Lines of JSON over a descriptor: how the application, a reader and a runner talk.
#pragma once

#include "engine/report/messages.h"

#include <optional>
#include <string>
#include <string_view>

namespace fuselens {

/// Cuts a stream of bytes into lines, however it arrives.
class LineBuffer {
public:
    void append(std::string_view bytes) { m_bytes += bytes; }
    /// Returns the next whole line, without its newline.
    std::optional<std::string> takeLine();
    /// Counts the bytes that `takeLine` has not yet returned.
    size_t pending() const { return m_bytes.size() - m_taken; }

private:
    std::string m_bytes;
    size_t m_taken = 0;
    size_t m_searched = 0; ///< No newline lies between m_taken and here, so a long line is scanned only once.
};

/// A blocking end of a socket or pipe, which it does not own. A peer that has gone is an Error(Internal) when sending
/// (and no SIGPIPE, on a socket), and an empty result when receiving.
class Channel {
public:
    explicit Channel(int descriptor = messageDescriptor) : m_descriptor(descriptor) {}

    void send(const Message& message) const;
    void send(const Request& request) const;
    /// `line` holds no newline.
    void sendLine(std::string line) const;

    std::optional<Request> receiveRequest();
    std::optional<std::string> receiveLine();

private:
    int m_descriptor;
    LineBuffer m_received;
};

} // namespace fuselens
