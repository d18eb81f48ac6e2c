#include "tests/compiler/plan_limits.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

constexpr size_t mostKernelParameters = 4096 / 8;
constexpr int64_t mostBlocks = (int64_t{1} << 31) - 1;
/// Of source, for each op of a kernel. More means that something has grown out of proportion.
constexpr size_t mostBytesPerOp = 4 << 10;

std::string faultOf(const SegmentReport& segment, const KernelLaunch& launch, const Target& target) {
    const KernelReport& kernel = segment.kernels.at(launch.kernel);
    if (kernel.block[0] % 32 != 0 || kernel.block[0] < 32 || kernel.block[0] > 1024)
        return fmt::format("{} threads in a block", kernel.block[0]);
    if (kernel.grid[0] < 1 || kernel.grid[0] > mostBlocks || kernel.grid[0] % kernel.cluster != 0 ||
        kernel.cluster > target.largestCluster)
        return fmt::format("{} blocks in clusters of {}", kernel.grid[0], kernel.cluster);
    if (kernel.sharedBytes > target.sharedPerBlock)
        return fmt::format("{} bytes of shared memory, of {}", kernel.sharedBytes, target.sharedPerBlock);
    if (launch.parameters.size() > mostKernelParameters)
        return fmt::format("{} parameters", launch.parameters.size());
    if (kernel.source.size() > (segment.ops.size() + 32) * mostBytesPerOp)
        return fmt::format("{} bytes of source for {} ops", kernel.source.size(), segment.ops.size());
    return "";
}

} // namespace

testing::AssertionResult plansWithinLimits(const Graph& graph, const PlanOptions& options) try {
    const Plan plan = makePlan(graph, options);
    for (const CutReport& cut : plan.cuts)
        if (!cut.reason.ends_with('.') || cut.from >= cut.to || cut.blamed.empty())
            return testing::AssertionFailure() << fmt::format("cut {} to {}: '{}'", cut.from, cut.to, cut.reason);
    for (const Step& step : plan.steps) {
        const SegmentReport& segment = plan.segments[step.segment];
        if (const auto* launch = std::get_if<KernelLaunch>(&step.work))
            if (const std::string fault = faultOf(segment, *launch, options.target); !fault.empty())
                return testing::AssertionFailure()
                       << fmt::format("segment {} has {}; {}: {}", step.segment, fault, segment.scheduler,
                                      testing::PrintToString(segment.schedule));
    }
    return testing::AssertionSuccess();
} catch (const Error& error) {
    return testing::AssertionFailure() << error.what();
}

} // namespace fuselens
