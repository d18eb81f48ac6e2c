#include "app/diff/alignment.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using Sequence = std::vector<std::string>;

int longestCommon(const Sequence& a, const Sequence& b) {
    std::vector length(a.size() + 1, std::vector<int>(b.size() + 1));
    for (size_t i = 0; i < a.size(); ++i)
        for (size_t j = 0; j < b.size(); ++j)
            length[i + 1][j + 1] = a[i] == b[j] ? length[i][j] + 1 : std::max(length[i][j + 1], length[i + 1][j]);
    return length.back().back();
}

TEST(Alignment, PairsOffWhatLiesBetweenTheSame) {
    EXPECT_THAT(align({"a", "b", "c"}, {"a", "x", "y", "c"}),
                testing::ElementsAre(Match{Change::Same, 0, 0}, Match{Change::Changed, 1, 1},
                                     Match{Change::Added, std::nullopt, 2}, Match{Change::Same, 2, 3}));
}

TEST(Alignment, NamesEachElementOnceAndKeepsTheMost) {
    std::mt19937 random(3);
    const auto draw = [&] {
        Sequence sequence(random() % 12);
        for (std::string& element : sequence)
            element = std::to_string(random() % 3);
        return sequence;
    };
    for (int trial = 0; trial < 3000; ++trial) {
        const Sequence before = draw();
        const Sequence after = draw();
        int x = 0;
        int y = 0;
        int same = 0;
        for (const Match& match : align(before, after)) {
            ASSERT_TRUE(!match.before || *match.before == x++);
            ASSERT_TRUE(!match.after || *match.after == y++);
            same += match.change == Change::Same && before.at(*match.before) == after.at(*match.after) ? 1 : 0;
        }
        ASSERT_EQ(std::tuple(x, y, same), std::tuple(before.size(), after.size(), longestCommon(before, after)));
    }
}

TEST(Alignment, GivesUpGracefullyOnThousandsOfEdits) {
    const std::vector<Match> matches = align(Sequence(1500, "a"), Sequence(1501, "b"));
    EXPECT_EQ(matches.size(), 1501);
    EXPECT_EQ(matches.front().change, Change::Changed);
}

} // namespace
} // namespace fuselens
