// Lines up two sequences for showing side by side.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fuselens {

enum class Change { Same, Changed, Removed, Added };

/// Positions from 0. `before` is absent for Added, and `after` for Removed.
struct Match {
    Change change = Change::Same;
    std::optional<int> before;
    std::optional<int> after;
    bool operator==(const Match&) const = default;
};

/// Lists every element of both sequences once, in order. The Same elements are a longest common subsequence, unless the
/// two differ in thousands of places. Between them, elements are paired as Changed until one side runs out.
std::vector<Match> align(const std::vector<std::string>& before, const std::vector<std::string>& after);

} // namespace fuselens
