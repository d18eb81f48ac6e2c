// FUSELENS_FUZZ_FIRST and FUSELENS_FUZZ_GRAPHS choose other seeds, and more of them.
#include "tests/compiler/check_all.h"
#include "tests/emulator/device_test.h"
#include "tests/support/random_graph.h"

#include <cstdlib>

namespace fuselens {
namespace {

uint64_t setting(const char* name, uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text ? std::stoull(text) : otherwise;
}

class Fuzz : public DeviceTest {};

TEST_P(Fuzz, KernelsAgreeWithTheReference) {
    constexpr uint64_t batch = 40;
    const uint64_t first = setting("FUSELENS_FUZZ_FIRST", 0);
    const uint64_t end = first + setting("FUSELENS_FUZZ_GRAPHS", 80);
    for (uint64_t start = first; start < end; start += batch) {
        std::vector<Subject> subjects;
        for (uint64_t seed = start; seed < std::min(start + batch, end); ++seed) {
            SCOPED_TRACE(seed);
            const bool isLarge = GetParam() == Backend::Gpu && seed % 2 == 1;
            Graph graph = randomGraph(seed, isLarge ? 2'000'000 : seed % 4 == 0 ? 20'000 : 2'000);
            Plan plan = makePlan(graph, {.target = device().target(), .cutEverywhere = seed % 16 == 15});
            subjects.push_back({"seed " + std::to_string(seed), std::move(graph), std::move(plan)});
        }
        expectAllRight(subjects, device());
    }
}

FUSELENS_ON_EVERY_DEVICE(Fuzz);

TEST(FuzzPlans, EveryCutHasAReasonAndEveryLaunchFits) {
    const Target target;
    for (uint64_t seed = 0; seed < setting("FUSELENS_FUZZ_GRAPHS", 300); ++seed) {
        SCOPED_TRACE(seed);
        const Plan plan = makePlan(randomGraph(seed, int64_t{1} << (10 + seed % 24)), {.target = target});
        for (const CutReport& cut : plan.cuts) {
            EXPECT_TRUE(cut.reason.ends_with('.')) << cut.reason;
            EXPECT_LT(cut.from, cut.to);
        }
        for (const KernelReport* kernel : kernelsOf(plan)) {
            EXPECT_TRUE(kernel->block[0] % 32 == 0 && kernel->block[0] <= 1024) << kernel->block[0];
            EXPECT_TRUE(kernel->grid[0] > 0 && kernel->grid[0] % kernel->cluster == 0) << kernel->grid[0];
            EXPECT_LE(kernel->sharedBytes, target.sharedPerBlock);
        }
    }
}

} // namespace
} // namespace fuselens
