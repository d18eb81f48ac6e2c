#include "engine/runner/cpu_budget.h"

#include "engine/bind/bind.h"
#include "engine/export/resize.h"
#include "engine/reference/check.h"
#include "engine/reference/input_data.h"
#include "engine/reference/machine.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// A quicker check is over before anyone could act on an estimate.
constexpr double minAnnouncedSeconds = 10;
/// The size that is offered should take about this long.
constexpr double offeredSeconds = 2;

bool bindsResized(const Case& source, int64_t from, int64_t to) {
    try {
        bind(resized(source, from, to));
        return true;
    } catch (const Error&) {
        return false;
    }
}

/// Offers to shrink the outermost axis of the largest input that can shrink by `factor`, or else its longest axis.
std::string offerOfSmallerSize(const Case& source, double factor) {
    const auto largest =
        std::ranges::max_element(source.inputs, {}, [](const InputRecipe& input) { return elementCount(input.sizes); });
    Shape sizes = largest == source.inputs.end() ? Shape{} : largest->sizes;
    std::ranges::stable_sort(sizes, std::greater<>(), [&](int64_t size) { return std::min<double>(size, factor); });
    for (const int64_t from : sizes) {
        const int64_t to = std::max<int64_t>(std::llround(static_cast<double>(from) / factor), 2);
        if (to < from && bindsResized(source, from, to))
            return fmt::format("To check it at a smaller size, use `fuselens check --device cpu --resize {}={}`.", from,
                               to);
    }
    return "Use smaller inputs or a GPU.";
}

} // namespace

void announceCostOnCpu(RequestState& state) {
    const HostCost cost = costOfCheckOnCpu(state.graph, state.plan, inputBytes(state.drawn));
    const double factor = std::exp2(std::ceil(std::log2(std::max(cost.seconds / offeredSeconds, 2.0))));
    const std::string offer = offerOfSmallerSize(state.drawn, factor);
    requireFreeMemory(cost.bytes, "Checking this fusion on the CPU", offer);
    // A runner's standard error reaches the user at once, whereas a note would wait for the Report.
    if (cost.seconds >= minAnnouncedSeconds)
        fmt::print(stderr, "Checking this fusion on the CPU needs {} of memory and an estimated {:.0f} s. {}\n",
                   formatBytes(cost.bytes), cost.seconds, offer);
}

} // namespace fuselens
