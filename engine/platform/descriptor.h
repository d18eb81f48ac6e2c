// Owns a file descriptor, and reads or writes all of it despite interruptions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unistd.h>
#include <utility>

namespace fuselens {

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : m_number(number) {}
    Descriptor(Descriptor&& other) noexcept : m_number(std::exchange(other.m_number, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(m_number, other.m_number);
        return *this;
    }
    ~Descriptor() {
        if (m_number >= 0)
            ::close(m_number);
    }

    /// Returns -1 when it holds none.
    int number() const { return m_number; }

    // When these fail, errno has the reason. If no descriptor is held, that is the reason why none could be opened.
    std::optional<std::string> read(size_t maxBytes = SIZE_MAX) const;
    bool write(std::string_view contents) const;

private:
    int m_number = -1;
};

} // namespace fuselens
