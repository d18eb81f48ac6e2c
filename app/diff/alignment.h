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

/// Names every element of both once, in order. It keeps as many the Same as can be, unless they differ in thousands of
/// places; between those, elements are paired off as Changed while both sides have some.
std::vector<Match> align(const std::vector<std::string>& before, const std::vector<std::string>& after);

} // namespace fuselens
