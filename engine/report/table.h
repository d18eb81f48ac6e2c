// Text and tables for people to read, before they have a format. The terminal, Markdown, HTML and the window each draw
// any Table in their own way, so a table's content is computed once. Nothing here is escaped.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fuselens {

/// Says what a piece of text means. Each medium chooses the colour or the weight.
enum class Ink { Plain, Strong, Faint, Accent, Good, Warning, Bad };

/// Grades the share of a time that is lost against the floor. Cards and bars take their colours from it.
enum class Loss { Unknown, Little, Some, Much, Most };

/// A piece of a line, or a cell of a table.
struct Span {
    std::string text;
    Ink ink = Ink::Plain;
    std::optional<double> figure; ///< The window sorts by this, if it is set, rather than by the text.
    std::string detail;           ///< This is shown beside the text where there is room, and otherwise as a tool tip.
    std::optional<Loss> loss;     ///< If this is set, the window puts its colour before the text.
};
using Line = std::vector<Span>;

/// Figures are aligned to the right. Prose takes whatever width the other columns leave.
enum class Holds { Words, Figures, Prose };

/// Says which columns to give up first where a table is too wide.
enum class Need { OnRequest, Lowest, Low, Medium, High, Always };

struct TableColumn {
    std::string title;
    Holds holds = Holds::Words;
    std::string meaning; ///< This explains the column in a tool tip.
    Need need = Need::Always;
};

struct Table {
    std::vector<TableColumn> columns;
    std::vector<Line> rows; ///< A row may have fewer cells than there are columns.
    std::string title;
    std::string caption;
    std::vector<double> costs; ///< This is empty, or has a cost for each row.

    /// Removes the columns that are empty in every row.
    void dropEmptyColumns();
    /// Removes the columns whose need is no higher than `need`.
    void dropColumns(Need need);
    /// Keeps about `maxRows` rows, and counts the others in the caption. The costliest are kept, or else the first.
    void shorten(size_t maxRows);
};

/// Holds all that defines one column: its heading, and how to compute its cell from a Row.
template <class Row>
struct ColumnRule {
    TableColumn column;
    std::function<Span(const Row&)> cellOf;
};

/// Computes a line for each of `rows`, in their order. Columns that no row fills are left out.
template <class Row>
Table tabulate(std::string title, const std::vector<Row>& rows, const std::vector<ColumnRule<Row>>& rules) {
    Table table = {.rows = std::vector<Line>(rows.size()), .title = std::move(title)};
    for (const ColumnRule<Row>& rule : rules) {
        table.columns.push_back(rule.column);
        for (size_t i = 0; i < rows.size(); ++i)
            table.rows[i].push_back(rule.cellOf(rows[i]));
    }
    table.dropEmptyColumns();
    return table;
}

/// Lists the positions of the `count` highest costs, in ascending order. Of equal costs, the first are taken.
std::vector<size_t> costliestPositions(const std::vector<double>& costs, size_t count);

/// Takes the capital off a title, unless it starts with an acronym.
std::string inMidSentence(std::string text);
/// Writes a table of one row as running text: "grid 75×8×1 (600 blocks), registers 40 (per thread)".
Line inlineFacts(const Table& facts);
std::string textOf(const Line& line);

} // namespace fuselens
