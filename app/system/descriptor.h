// Ownership of a file descriptor.
#pragma once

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

    /// -1 when it holds none.
    int number() const { return m_number; }

private:
    int m_number = -1;
};

} // namespace fuselens
