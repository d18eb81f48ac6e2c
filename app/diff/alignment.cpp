#include "app/diff/alignment.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Memory grows with the square of the edits; 2,000 take 8 MB.
constexpr int maxEdits = 2000;

using Sequence = std::vector<std::string>;
using Pair = std::pair<int, int>;

/// Myers's search. `reach[d][i]` is how far into `before` a path of d edits gets when i of them are removals.
std::vector<Pair> commonSubsequence(const Sequence& before, const Sequence& after) {
    std::vector<std::vector<int>> reach;
    const auto endsInAddition = [&](int edits, int removals) {
        return removals == 0 || (removals < edits && reach[edits - 1][removals - 1] < reach[edits - 1][removals]);
    };
    const auto runStart = [&](int edits, int removals) {
        if (edits == 0)
            return 0;
        return endsInAddition(edits, removals) ? reach[edits - 1][removals] : reach[edits - 1][removals - 1] + 1;
    };
    const auto traceBack = [&](int edits, int removals) {
        std::vector<Pair> pairs;
        for (; edits >= 0; --edits) {
            for (int x = reach[edits][removals] - 1; x >= runStart(edits, removals); --x)
                pairs.emplace_back(x, x - (2 * removals - edits));
            if (!endsInAddition(edits, removals))
                --removals;
        }
        std::ranges::reverse(pairs);
        return pairs;
    };
    for (int edits = 0; edits <= maxEdits; ++edits) {
        reach.emplace_back();
        for (int removals = 0; removals <= edits; ++removals) {
            int x = runStart(edits, removals);
            int y = x - (2 * removals - edits);
            for (; x < std::ssize(before) && y < std::ssize(after) && before[x] == after[y]; ++x)
                ++y;
            reach.back().push_back(x);
            if (x >= std::ssize(before) && y >= std::ssize(after))
                return traceBack(edits, removals);
        }
    }
    return {};
}

} // namespace

std::vector<Match> align(const Sequence& before, const Sequence& after) {
    std::vector<Match> matches;
    int x = 0;
    int y = 0;
    const auto advanceTo = [&](int endX, int endY) {
        for (; x < endX && y < endY; ++x, ++y)
            matches.push_back({before[x] == after[y] ? Change::Same : Change::Changed, x, y});
        while (x < endX)
            matches.push_back({Change::Removed, x++, std::nullopt});
        while (y < endY)
            matches.push_back({Change::Added, std::nullopt, y++});
    };
    for (const auto& [sameX, sameY] : commonSubsequence(before, after)) {
        advanceTo(sameX, sameY);
        advanceTo(sameX + 1, sameY + 1);
    }
    advanceTo(static_cast<int>(before.size()), static_cast<int>(after.size()));
    return matches;
}

} // namespace fuselens
