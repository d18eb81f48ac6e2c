#include "app/diff/significance.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace fuselens {
namespace {

std::vector<double> run(size_t count, double first) {
    std::vector<double> samples(count);
    std::iota(samples.begin(), samples.end(), first);
    return samples;
}

TEST(Significance, AgreesWithCountingEveryOrdering) {
    // A mask says which of the ranks 0 to 9 are the four afters'.
    std::vector<std::pair<int, double>> outcomes;
    for (unsigned mask = 0; mask < 1024; ++mask) {
        if (std::popcount(mask) != 4)
            continue;
        std::vector<double> before;
        std::vector<double> after;
        for (int rank = 0; rank < 10; ++rank)
            ((mask >> rank & 1) != 0 ? after : before).push_back(rank);
        outcomes.emplace_back(std::accumulate(after.begin(), after.end(), 0.0), mannWhitneyPValue(before, after));
    }
    for (const auto& outcome : outcomes) {
        const auto asHigh =
            std::ranges::count_if(outcomes, [&](const auto& other) { return other.first >= outcome.first; });
        EXPECT_NEAR(outcome.second, static_cast<double>(asHigh) / 210, 1e-12);
    }
}

TEST(Significance, FifteenSamplesApartAreOneOrderingInAllOfThem) {
    EXPECT_NEAR(mannWhitneyPValue(run(15, 0), run(15, 20)) * 155'117'520, 1, 1e-9);
    EXPECT_NEAR(minPValue(15, 15) * 155'117'520, 1, 1e-9);
    EXPECT_NEAR(mannWhitneyPValue(run(15, 20), run(15, 0)), 1, 1e-9);
}

TEST(Significance, TiesAreNoEvidence) {
    const std::vector<double> equal(15, 2.0);
    EXPECT_GE(mannWhitneyPValue(equal, equal), 0.5);
}

TEST(Significance, TheNormalCurveTakesOverSmoothly) {
    EXPECT_NEAR(mannWhitneyPValue(run(50, 0), run(50, 5.5)), mannWhitneyPValue(run(51, 0), run(51, 5.5)), 0.003);
    EXPECT_LT(mannWhitneyPValue(run(1000, 0), run(1000, 200)), 1e-20);
}

} // namespace
} // namespace fuselens
