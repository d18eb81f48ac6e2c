#include "app/diff/matching.h"

#include "engine/report/wording.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace fuselens {
namespace {

using Partners = std::map<std::string, std::string>;

FusionReport fusionOf(const std::string& name, const std::vector<std::string>& ops) {
    FusionReport fusion;
    fusion.name = name;
    for (const std::string& op : ops)
        fusion.source.definition.statements.push_back({op});
    return fusion;
}

ScriptDigests scriptOf(const std::vector<FusionReport>& fusions) {
    ScriptDigests digests;
    for (const std::string& key : fusionKeys({.fusions = fusions}))
        digests.emplace(key, digestOf(fusions[digests.size()], {}));
    return digests;
}

TEST(Matching, AnEditedFusionIsFoundBehindAnInsertedOne) {
    const FusionReport old = fusionOf("id0", {"input", "neg", "exp", "output"});
    EXPECT_EQ(matchFusions(scriptOf({old}), scriptOf({fusionOf("id0", {"input", "abs", "exp", "output"}),
                                                      fusionOf("id1", {"input", "neg", "cut", "exp", "output"})})),
              (Partners{{"id1", "id0"}}));
}

TEST(Matching, ANewFusionDoesNotHideALostOne) {
    const ScriptDigests before = scriptOf({fusionOf("id0", {"input", "neg", "output"})});
    EXPECT_EQ(matchFusions(before, scriptOf({fusionOf("other", {"input", "abs", "output"})})), Partners());
    EXPECT_EQ(matchFusions(before, scriptOf({fusionOf("id1", {"input", "a", "b", "c", "output"})})), Partners());
}

TEST(Matching, SurvivesAnyShuffleWithEdits) {
    std::mt19937 random(3);
    for (int trial = 0; trial < 50; ++trial) {
        std::vector<int> order(6);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, random);
        const auto made = [](int identity, bool isEdited) {
            std::vector<std::string> ops = {"input", "op" + std::to_string(identity), "output"};
            if (isEdited)
                ops.emplace_back("cut");
            return fusionOf("f", ops);
        };
        const auto keyAt = [](int position) { return position == 0 ? "f" : "f#" + std::to_string(position + 1); };
        std::vector<FusionReport> before;
        std::vector<FusionReport> after;
        Partners expected;
        for (int i = 0; i < std::ssize(order); ++i) {
            after.push_back(made(order[i], random() % 2 == 0));
            // The last identity is that of the inserted fusion.
            if (i + 1 < std::ssize(order))
                before.push_back(made(i, false));
            if (order[i] + 1 < std::ssize(order))
                expected[keyAt(i)] = keyAt(order[i]);
        }
        EXPECT_EQ(matchFusions(scriptOf(before), scriptOf(after)), expected);
    }
}

} // namespace
} // namespace fuselens
