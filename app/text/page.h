// Builds text for a terminal or a log. Everything given to it is escaped, and colour appears only where asked for.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

enum class Ink { Plain, Strong, Faint, Accent, Good, Warning, Bad };

struct Span {
    std::string text;
    Ink ink = Ink::Plain;
};
using Line = std::vector<Span>;

struct Table {
    /// A letter for each column: 'l' or 'r', for the side that it keeps to.
    std::string alignment;
    std::vector<std::string> header; ///< May be empty.
    std::vector<Line> rows;          ///< A Span for each cell; a row may be short.

    /// Removes the columns that are empty in every row.
    void dropEmptyColumns();
};

std::string markdownOf(const Table& table);

struct Medium {
    bool isTerminal = false;
    bool hasColour = false;
    int columns = 120;

    /// Honours NO_COLOR and TERM=dumb.
    static Medium of(std::FILE* stream);
};

class Page {
public:
    explicit Page(Medium medium = {}) : m_medium(medium) {}

    void blank() { m_text += '\n'; }
    void line(int indent, const Line& spans);
    /// On a terminal, wrapped at spaces. A log keeps a sentence on one line, where grep finds it.
    void paragraph(int indent, std::string_view text, Ink ink = Ink::Plain);
    /// Line for line, never wrapped.
    void listing(int indent, std::string_view text);
    void table(int indent, const Table& table);

    const Medium& medium() const { return m_medium; }
    const std::string& text() const { return m_text; }

private:
    Medium m_medium;
    std::string m_text;
};

} // namespace fuselens
