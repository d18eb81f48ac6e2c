#include "app/text/page.h"

#include "app/system/machine.h"
#include "app/text/escape.h"
#include "engine/report/encoding.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sys/ioctl.h>
#include <unistd.h>

namespace fuselens {
namespace {

Line headerRow(const Table& table) {
    Line row;
    for (const std::string& title : table.header)
        row.push_back({title, Ink::Faint});
    return row;
}

} // namespace

void Table::dropEmptyColumns() {
    for (size_t column = alignment.size(); column-- > 0;) {
        if (std::ranges::any_of(rows,
                                [&](const Line& row) { return column < row.size() && !row[column].text.empty(); }))
            continue;
        const auto erase = [&](auto& cells) {
            if (column < cells.size())
                cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(column));
        };
        erase(alignment);
        erase(header);
        std::ranges::for_each(rows, erase);
    }
}

std::string markdownOf(const Table& table) {
    const auto rowText = [&](const Line& row) {
        std::string text;
        for (size_t column = 0; column < table.alignment.size(); ++column)
            text +=
                column < row.size() && !row[column].text.empty() ? "| " + forMarkdown(row[column].text) + " " : "| ";
        return text + "|\n";
    };
    std::string text = rowText(headerRow(table));
    for (const char side : table.alignment)
        text += side == 'r' ? "|--:" : "|---";
    text += "|\n";
    for (const Line& row : table.rows)
        text += rowText(row);
    return text;
}

Medium Medium::of(std::FILE* stream) {
    Medium medium;
    medium.isTerminal = ::isatty(::fileno(stream)) != 0 && environmentValue("TERM") != "dumb";
    medium.hasColour = medium.isTerminal && environmentValue("NO_COLOR").empty();
    if (winsize size{}; medium.isTerminal && ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        medium.columns = size.ws_col;
    return medium;
}

void Page::line(int indent, const Line& spans) {
    constexpr std::array<std::string_view, 7> codes = {"", "1", "2", "36", "32", "33", "1;31"}; // In the order of Ink.
    m_text.append(indent, ' ');
    for (const Span& span : spans) {
        if (m_medium.hasColour && span.ink != Ink::Plain && !span.text.empty())
            m_text += fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<size_t>(span.ink)], forOneLine(span.text));
        else
            m_text += forOneLine(span.text);
    }
    m_text.erase(m_text.find_last_not_of(' ') + 1);
    m_text += '\n';
}

void Page::paragraph(int indent, std::string_view text, Ink ink) {
    constexpr int narrowest = 30;
    constexpr int widestReadable = 120;
    const size_t room = std::clamp(m_medium.columns, indent + narrowest, indent + widestReadable) - indent;
    for (const std::string& whole : splitLines(text)) {
        std::string_view rest = whole;
        while (m_medium.isTerminal && rest.size() > room) {
            const size_t space = std::min(rest.rfind(' ', room), rest.find(' ', room));
            if (space == std::string_view::npos)
                break;
            line(indent, {{std::string(rest.substr(0, space)), ink}});
            rest.remove_prefix(space + 1);
        }
        line(indent, {{std::string(rest), ink}});
    }
}

void Page::listing(int indent, std::string_view text) {
    for (const std::string& each : splitLines(text))
        line(indent, {{each}});
}

void Page::table(int indent, const Table& table) {
    std::vector<Line> rows = table.rows;
    if (!table.header.empty())
        rows.insert(rows.begin(), headerRow(table));
    std::vector<int> widths(table.alignment.size());
    for (const Line& row : rows)
        for (size_t column = 0; column < row.size(); ++column)
            widths.at(column) = std::max(widths.at(column), widthOf(forOneLine(row[column].text)));
    for (const Line& row : rows) {
        Line spans;
        for (size_t column = 0; column < row.size(); ++column) {
            const Span padding{std::string(widths[column] - widthOf(forOneLine(row[column].text)), ' ')};
            const bool keepsRight = table.alignment[column] == 'r';
            spans.insert(spans.end(), {keepsRight ? padding : row[column], keepsRight ? row[column] : padding, {"  "}});
        }
        line(indent, spans);
    }
}

} // namespace fuselens
