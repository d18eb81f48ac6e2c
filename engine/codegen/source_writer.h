// Builds indented source text, and remembers which lines stand for which op.
#pragma once

#include "engine/plan/plan.h"

#include <fmt/core.h>

namespace fuselens {

class SourceWriter {
public:
    template <typename... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        append(fmt::format(format, std::forward<Arguments>(arguments)...));
    }
    /// A line that ends in an opening brace.
    template <typename... Arguments>
    void open(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        openWith(fmt::format(format, std::forward<Arguments>(arguments)...));
    }
    void close(std::string_view suffix = "");
    /// Closes a brace and opens another on the same line, as for `else`.
    void reopen(const std::string& head);
    /// Closes braces until `depth` are open.
    void closeTo(int depth);
    int depth() const { return m_depth; }

    /// Opens `for (int name = 0; name < count; ++name)`, unrolled `unroll` times, or wholly if that is 0.
    void openLoop(std::string_view name, int64_t count, int unroll = 0);
    /// Opens `if (condition)`, unless the condition is empty.
    void openIf(std::string_view condition);
    /// A comment that starts a paragraph.
    void heading(std::string_view text);
    /// Credits the last line to an op.
    void credit(NodeId op);

    int lines() const { return m_lines; }
    const std::string& text() const { return m_text; }
    const std::vector<SourceSpan>& spans() const { return m_spans; }

private:
    void append(std::string_view text);
    void openWith(const std::string& head);

    std::string m_text;
    std::vector<SourceSpan> m_spans;
    int m_depth = 1; ///< The text is a function's body.
    int m_lines = 0;
};

/// The conditions that are not empty, joined by &&.
std::string allOf(const std::vector<std::string>& conditions);
/// "name * factor", or as much of it as is needed; empty if the name is.
std::string times(const std::string& name, int64_t factor);
/// The terms that are not empty, joined by +; "0" if there are none.
std::string sumOf(const std::vector<std::string>& terms);

} // namespace fuselens
