#include "engine/report/channel.h"

#include "engine/report/json.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <sys/socket.h>
#include <unistd.h>

namespace fuselens {

std::optional<std::string> LineBuffer::takeLine() {
    const size_t end = m_bytes.find('\n', m_searched);
    if (end == std::string::npos) {
        m_bytes.erase(0, m_taken);
        m_taken = 0;
        m_searched = m_bytes.size();
        return std::nullopt;
    }
    std::string line = m_bytes.substr(m_taken, end - m_taken);
    m_taken = m_searched = end + 1;
    return line;
}

void Channel::send(const Message& message) const {
    sendLine(toJson(message));
}

void Channel::send(const Request& request) const {
    sendLine(toJson(request));
}

void Channel::sendLine(std::string line) const {
    line += '\n';
    for (std::string_view rest = line; !rest.empty();) {
        ssize_t sent = ::send(m_descriptor, rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno == ENOTSOCK)
            sent = ::write(m_descriptor, rest.data(), rest.size());
        if (sent >= 0)
            rest.remove_prefix(sent);
        else if (errno != EINTR)
            throw Error(ErrorKind::Internal, std::string("cannot send a message: ") + std::strerror(errno));
    }
}

std::optional<Request> Channel::receiveRequest() {
    const std::optional<std::string> line = receiveLine();
    return line ? std::optional(requestFromJson(*line)) : std::nullopt;
}

std::optional<std::string> Channel::receiveLine() {
    std::array<char, 65536> chunk;
    while (true) {
        if (std::optional<std::string> line = m_received.takeLine())
            return line;
        const ssize_t count = ::read(m_descriptor, chunk.data(), chunk.size());
        if (count > 0)
            m_received.append({chunk.data(), static_cast<size_t>(count)});
        else if (count == 0 || errno == ECONNRESET)
            return std::nullopt;
        else if (errno != EINTR)
            throw Error(ErrorKind::Internal, std::string("cannot receive a message: ") + std::strerror(errno));
    }
}

} // namespace fuselens
