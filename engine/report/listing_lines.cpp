#include "engine/report/listing_lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <unordered_set>

namespace fuselens {
namespace {

constexpr std::string_view markPrefix = "\t// line ";

} // namespace

std::string listingMark(int line, std::string_view cuda) {
    cuda.remove_prefix(std::min(cuda.find_first_not_of(" \t"), cuda.size()));
    return fmt::format("{}{}: {}\n", markPrefix, line, cuda);
}

std::vector<int> cudaLinesOf(std::string_view listing) {
    std::vector<int> lines;
    int current = 0;
    for (const auto piece : std::views::split(listing, '\n')) {
        if (const std::string_view text(piece.begin(), piece.end()); text.starts_with(markPrefix))
            std::from_chars(text.data() + markPrefix.size(), text.data() + text.size(), current);
        lines.push_back(current);
    }
    return lines;
}

std::vector<int> listingLinesOf(std::string_view listing, const std::vector<int>& cudaLines) {
    const std::unordered_set<int> wanted(cudaLines.begin(), cudaLines.end());
    std::vector<int> lines;
    for (int line = 1; const int origin : cudaLinesOf(listing)) {
        if (wanted.contains(origin))
            lines.push_back(line);
        ++line;
    }
    return lines;
}

} // namespace fuselens
