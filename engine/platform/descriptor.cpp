#include "engine/platform/descriptor.h"

#include <algorithm>
#include <array>
#include <cerrno>

namespace fuselens {

std::optional<std::string> Descriptor::read(size_t maxBytes) const {
    std::string contents;
    std::array<char, 1 << 16> chunk;
    while (m_number >= 0) {
        const ssize_t count = ::read(m_number, chunk.data(), std::min(chunk.size(), maxBytes - contents.size()));
        if (count == 0)
            return contents;
        if (count > 0)
            contents.append(chunk.data(), count);
        else if (errno != EINTR)
            break;
    }
    return std::nullopt;
}

bool Descriptor::write(std::string_view contents) const {
    while (m_number >= 0 && !contents.empty()) {
        const ssize_t count = ::write(m_number, contents.data(), contents.size());
        if (count >= 0)
            contents.remove_prefix(count);
        else if (errno != EINTR)
            return false;
    }
    return m_number >= 0;
}

} // namespace fuselens
