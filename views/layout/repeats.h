// Finds repeated layers in a sequence of segments or ops, so that they can be drawn once.
#pragma once

#include <cstddef>
#include <vector>

namespace fuselens {

/// `count` copies, back to back, of the `period` items that start at `first`.
struct Repeat {
    int first = 0;
    int period = 1;
    int count = 1;

    int length() const { return period * count; }
    bool operator==(const Repeat&) const = default;
};

/// Cuts a sequence into pieces, in order: runs of three or more copies that cover at least `shortest` items, and
/// single items. Items with equal signatures are alike.
std::vector<Repeat> splitIntoRepeats(const std::vector<size_t>& signatures, int shortest);

} // namespace fuselens
