// In a Report's PTX and SASS, a comment before each run of instructions names the line of CUDA that it came from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

/// Returns that comment, with its newline. `cuda` is the text of the line.
std::string listingMark(int line, std::string_view cuda);

/// Returns the line of CUDA for each line of a listing, or 0 before the first comment.
std::vector<int> cudaLinesOf(std::string_view listing);
/// Returns the lines of a listing, from 1, that came from any of `cudaLines`.
std::vector<int> listingLinesOf(std::string_view listing, const std::vector<int>& cudaLines);

} // namespace fuselens
