// Builds text for a terminal or a log. Everything given to it is escaped, and colour appears only where asked for.
#pragma once

#include "engine/report/table.h"

#include <cstdio>
#include <string>
#include <string_view>

namespace fuselens {

std::string markdownOf(const Table& table);

struct Medium {
    bool isTerminal = false;
    bool hasColour = false;
    int columns = 120;

    /// Examines a stream, and honours NO_COLOR and TERM=dumb.
    static Medium of(std::FILE* stream);
};

class Page {
public:
    explicit Page(Medium medium = {}) : m_medium(medium) {}

    void blank() { m_text += '\n'; }
    void line(int indent, const Line& spans);
    /// On a terminal, the text is wrapped at spaces. A log keeps a sentence on one line, where grep finds it.
    void paragraph(int indent, std::string_view text, Ink ink = Ink::Plain);
    /// Writes code line for line, and never wraps it.
    void listing(int indent, std::string_view text);
    /// Writes the rows and then the caption, but not the title. A narrow terminal loses the columns that it needs
    /// least.
    void table(int indent, Table table);

    const Medium& medium() const { return m_medium; }
    const std::string& text() const { return m_text; }

private:
    Medium m_medium;
    std::string m_text;
};

} // namespace fuselens
