// Keeps the table in docs/script-support.md true: its ops are the engine's, and they take just the types it lists.
#include "engine/bind/signatures.h"
#include "tests/script/example_calls.h"

#include <gtest/gtest.h>

#include <fstream>
#include <utility>

namespace fuselens {
namespace {

using enum DType;
using Support = std::map<std::string, std::string>;

/// Each name in backticks in a row's first cell, with the row's second cell.
Support documented() {
    std::ifstream page(FUSELENS_SUPPORT_PAGE);
    Support support;
    for (std::string row; std::getline(page, row);) {
        if (!row.starts_with("| `"))
            continue;
        const size_t end = row.find(" | ");
        const std::string types = row.substr(end + 3, row.find(" |", end + 3) - end - 3);
        for (size_t open = row.find('`'); open < end;) {
            const size_t close = row.find('`', open + 1);
            EXPECT_TRUE(support.emplace(row.substr(open + 1, close - open - 1), types).second) << row;
            open = row.find('`', close + 1);
        }
    }
    return support;
}

std::string typesTakenBy(std::string_view op) {
    const std::pair<std::string, std::vector<DType>> groups[] = {
        {"bool", {Bool}},
        {"integer", {Int32, Int}},
        {"narrow", {Half, BFloat16, Float8E4M3, Float8E5M2, Float8E8M0}},
        {"float", {Float, Double}},
        {"complex", {ComplexFloat, ComplexDouble}},
    };
    std::string taken;
    for (const auto& [name, types] : groups) {
        const bool takes = ExampleCalls(types[0]).add(op);
        for (const DType type : std::span(types).subspan(1))
            EXPECT_EQ(ExampleCalls(type).add(op), takes) << op << " of " << nameOf(type);
        if (takes)
            taken += (taken.empty() ? "" : ", ") + name;
    }
    return taken == "bool, integer, narrow, float, complex" ? "all"
           : taken == "bool, integer, narrow, float"        ? "real"
                                                            : taken;
}

TEST(SupportPage, ListsEachOpWithTheTypesItTakes) {
    Support page = documented();
    for (const std::string_view op : ExampleCalls::ops())
        EXPECT_EQ(std::exchange(page[std::string(op)], ""), typesTakenBy(op)) << op;
    for (const std::string_view op : refusedOps())
        EXPECT_EQ(std::exchange(page[std::string(op)], ""), "refused") << op;
    for (const auto& [op, types] : page)
        EXPECT_EQ(types, "") << "there is no op " << op;
}

} // namespace
} // namespace fuselens
