// One fusion over a range of a size, a dtype, a schedule's field or a script's variable, and how its times grow.
#pragma once

#include "app/experiments/variation.h"
#include "app/experiments/workbench.h"

namespace fuselens {

struct SweepPoint {
    std::string value;
    std::optional<double> number; ///< This is absent for a dtype.
    std::optional<JobFailure> failure;
    int launches = 0; ///< This and the next two are known if `isPlanned`.
    std::string schedulers;
    std::string vectorWidths;
    bool isPlanned = false;
    std::optional<Verdict> verdict;
    /// How the schedulers or the widths differ from the point before, or else "kernel" if a running job would have to
    /// compile again. It is empty if nothing changes.
    std::string change;
    std::string recompileReason; ///< It says why this point's open kernels would not serve the point before.
};

/// Each has a chart of its own. Times are in microseconds.
enum class Quantity { KernelTime, Bytes, Registers, HostTime };
inline constexpr std::array allQuantities = {Quantity::KernelTime, Quantity::Bytes, Quantity::Registers,
                                             Quantity::HostTime};

struct Series {
    std::string name;
    Quantity quantity = Quantity::KernelTime;
    bool isEstimate = false;
    std::vector<std::optional<double>> values; ///< This has an entry for each point.
    std::optional<double> exponent;
    /// A time may grow with this exponent. For kernels it is the floor's, if that is above 1, as when two axes vary.
    double workExponent = 1;
};

struct SweepResult {
    std::string script;
    std::string fusion;
    std::string varied;
    std::vector<SweepPoint> points;
    std::vector<Series> series;
    std::map<std::string, std::string> environment;
    std::vector<std::string> notes;
    bool variesSchedule = false; ///< The work then stays the same, so nothing has an exponent.
};

/// Returns true if the time grows clearly faster than the work does.
inline bool isSuperlinear(const Series& series) {
    constexpr double margin = 0.4; // Caches and noise can add this much to an exponent.
    return (series.quantity == Quantity::KernelTime || series.quantity == Quantity::HostTime) &&
           series.exponent > series.workExponent + margin;
}

/// Fits the slope of log y on log x by least squares, over the half of the points with the largest x, where fixed costs
/// matter least. It takes in more points until x at least doubles among them. There is no exponent if it never does, or
/// if the points scatter too widely about the line.
std::optional<double> growthExponent(std::vector<std::pair<double, double>> points);

/// Profiles each point where there is a GPU, and else estimates its time. A point's failure does not stop the others,
/// and is thrown only if none could be planned. A cancel ends it with the points so far. A variable needs
/// `bench.job.script`. `onPoint` sees each point's Report.
SweepResult runSweep(Workbench& bench, const Report& origin, int fusion, const Variation& variation,
                     const std::function<void(const std::string& label, const JobResult&)>& onPoint = {});

} // namespace fuselens
