#include "engine/report/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fuselens {

void Table::dropEmptyColumns() {
    for (size_t column = columns.size(); column-- > 0;) {
        if (std::ranges::any_of(rows,
                                [&](const Line& row) { return column < row.size() && !row[column].text.empty(); }))
            continue;
        const auto erase = [&](auto& cells) {
            if (column < cells.size())
                cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(column));
        };
        erase(columns);
        std::ranges::for_each(rows, erase);
    }
}

void Table::shorten(size_t maxRows) {
    // To say that one row was left out would take as much room as the row.
    if (rows.empty() || rows.size() - 1 <= maxRows)
        return;
    caption = fmt::format("… and {} more. {}", rows.size() - maxRows, caption);
    rows.resize(maxRows);
}

Line inlineFacts(const Table& facts) {
    Line line;
    for (size_t column = 0; column < facts.columns.size(); ++column) {
        std::string title = facts.columns[column].title;
        title[0] = static_cast<char>(std::tolower(title[0]));
        const Span& cell = facts.rows.front()[column];
        line.push_back({fmt::format("{}{} ", column == 0 ? "" : ", ", title)});
        line.push_back({cell.text, cell.ink});
        if (!cell.detail.empty())
            line.push_back({fmt::format(" ({})", cell.detail), Ink::Faint});
    }
    return line;
}

std::string textOf(const Line& line) {
    std::string text;
    for (const Span& span : line)
        text += span.text;
    return text;
}

} // namespace fuselens
