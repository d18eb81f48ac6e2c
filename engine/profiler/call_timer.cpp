#include "engine/profiler/call_timer.h"

#include "engine/platform/stopwatch.h"
#include "engine/report/statistics.h"

namespace fuselens {
namespace {

/// One of the first calls records a long Plan as a CUDA graph. With this many calls, that one cannot be the median.
constexpr size_t minCalls = 11;
/// More calls steady the median, until they have taken budgetUs.
constexpr size_t maxCalls = 201;
constexpr double budgetUs = 100e3;

} // namespace

std::map<std::string, double> timeWarmCalls(Device& device, const std::vector<CallPhase>& phases) {
    std::vector<std::vector<double>> samples(phases.size());
    Stopwatch total;
    double spentUs = 0;
    for (size_t call = 0; call < (spentUs < budgetUs ? maxCalls : minCalls); ++call) {
        // With a full queue, a launch would wait for the GPU.
        device.synchronize();
        for (size_t i = 0; i < phases.size(); ++i) {
            Stopwatch stopwatch;
            phases[i].work();
            samples[i].push_back(stopwatch.lapUs());
        }
        spentUs += total.lapUs();
    }
    device.synchronize();

    std::map<std::string, double> medians;
    for (size_t i = 0; i < phases.size(); ++i)
        medians[phases[i].name] = median(samples[i]);
    return medians;
}

} // namespace fuselens
