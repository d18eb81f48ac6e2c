#include "app/text/page.h"

#include "app/text/escape.h"
#include "engine/platform/process.h"
#include "engine/report/encoding.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <sys/ioctl.h>
#include <unistd.h>

namespace fuselens {
namespace {

Line headerRow(const Table& table) {
    Line row;
    for (const TableColumn& column : table.columns)
        row.push_back({column.title, Ink::Faint});
    return row;
}

std::vector<int> widthsOf(const Table& table) {
    std::vector<int> widths;
    widths.reserve(table.columns.size());
    for (const TableColumn& column : table.columns)
        widths.push_back(widthOf(forOneLine(column.title)));
    for (const Line& row : table.rows)
        for (size_t column = 0; column < row.size(); ++column)
            widths.at(column) = std::max(widths.at(column), widthOf(forOneLine(row[column].text)));
    return widths;
}

} // namespace

std::string markdownOf(const Table& table) {
    const auto rowText = [&](const Line& row) {
        std::string text;
        for (size_t column = 0; column < table.columns.size(); ++column)
            text +=
                column < row.size() && !row[column].text.empty() ? "| " + forMarkdown(row[column].text) + " " : "| ";
        return text + "|\n";
    };
    std::string text = rowText(headerRow(table));
    for (const TableColumn& column : table.columns)
        text += column.holds == Holds::Figures ? "|--:" : "|---";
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
    constexpr int minColumns = 30;  // On a narrower terminal, wrapping would leave a word or two on each line.
    constexpr int maxColumns = 120; // Longer lines are hard to read.
    const size_t room = std::clamp(m_medium.columns, indent + minColumns, indent + maxColumns) - indent;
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

void Page::table(int indent, Table table) {
    constexpr int gap = 2;
    const auto width = [&] {
        const std::vector<int> widths = widthsOf(table);
        return std::accumulate(widths.begin(), widths.end(), indent + gap * (static_cast<int>(widths.size()) - 1));
    };
    for (const Need need : {Need::OnRequest, Need::Lowest, Need::Low, Need::Medium})
        if (m_medium.isTerminal && width() > m_medium.columns)
            table.dropColumns(need);
    const std::vector<int> widths = widthsOf(table);
    std::vector<Line>& rows = table.rows;
    if (Line header = headerRow(table); !textOf(header).empty())
        rows.insert(rows.begin(), std::move(header));
    for (const Line& row : rows) {
        Line spans;
        for (size_t column = 0; column < row.size(); ++column) {
            const Span padding{std::string(widths[column] - widthOf(forOneLine(row[column].text)), ' ')};
            const bool keepsRight = table.columns[column].holds == Holds::Figures;
            spans.insert(spans.end(), {keepsRight ? padding : row[column], keepsRight ? row[column] : padding, {"  "}});
        }
        line(indent, spans);
    }
    paragraph(indent, table.caption, Ink::Faint);
}

} // namespace fuselens
