#include "engine/report/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace fuselens {

namespace {

void eraseColumn(Table& table, size_t column) {
    const auto erase = [&](auto& cells) {
        if (column < cells.size())
            cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(column));
    };
    erase(table.columns);
    std::ranges::for_each(table.rows, erase);
}

} // namespace

void Table::dropEmptyColumns() {
    for (size_t column = columns.size(); column-- > 0;)
        if (std::ranges::all_of(rows,
                                [&](const Line& row) { return column >= row.size() || row[column].text.empty(); }))
            eraseColumn(*this, column);
}

void Table::dropColumns(Need need) {
    for (size_t column = columns.size(); column-- > 0;)
        if (columns[column].need <= need)
            eraseColumn(*this, column);
}

void Table::shorten(size_t maxRows) {
    // To say that one row was left out would take as much room as the row.
    if (rows.empty() || rows.size() - 1 <= maxRows)
        return;
    caption =
        fmt::format("… and {} more{}. {}", rows.size() - maxRows, costs.empty() ? "" : ", which cost less", caption);
    costs.resize(rows.size());
    std::vector<Line> kept;
    for (const size_t position : costliestPositions(std::exchange(costs, {}), maxRows))
        kept.push_back(std::move(rows[position]));
    rows = std::move(kept);
}

std::vector<size_t> costliestPositions(const std::vector<double>& costs, size_t count) {
    std::vector<size_t> positions(costs.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, std::greater<>(), [&](size_t position) { return costs[position]; });
    positions.resize(std::min(count, positions.size()));
    std::ranges::sort(positions);
    return positions;
}

std::string inMidSentence(std::string text) {
    if (text.size() > 1 && std::isupper(static_cast<unsigned char>(text[1])) == 0)
        text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
    return text;
}

Line inlineFacts(const Table& facts) {
    Line line;
    for (size_t column = 0; column < facts.columns.size(); ++column) {
        const std::string title = inMidSentence(facts.columns[column].title);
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
