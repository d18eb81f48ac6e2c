// The ways in which work can fail. Each kind has its own exit code, so a user's mistake never looks like our bug.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fuselens {

/// The values are the program's exit codes.
enum class ErrorKind { BadInput = 2, Missing = 3, Internal = 4 };

class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message, int line = 0)
        : std::runtime_error(message), m_kind(kind), m_line(line) {}

    ErrorKind kind() const { return m_kind; }
    /// The script's line, from 1; 0 when no line is to blame.
    int line() const { return m_line; }

private:
    ErrorKind m_kind;
    int m_line;
};

/// Throws an internal Error when an invariant of Fuselens's own does not hold.
void ensure(bool holds, std::string_view invariant, std::source_location where = std::source_location::current());

} // namespace fuselens
