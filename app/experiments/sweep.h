// One fusion over a range of a size, a dtype or a script's variable, and how its times grow.
#pragma once

#include "app/experiments/workbench.h"

namespace fuselens {

struct Variation {
    /// "dtype"; an axis, as `T0[1]` or by its size; or else a variable of the script.
    std::string name;
    std::vector<std::string> values;
};

/// Reads `NAME=A,B,C`. An entry may also be `FIRST..LAST`, which grows geometrically, or `FIRST..LAST+STEP`.
/// Throws Error(BadInput), saying how to write it.
Variation variationFrom(const std::string& text);

struct SweepPoint {
    std::string value;
    std::optional<double> number; ///< This is absent for a dtype.
    std::optional<JobFailure> failure;
    int launches = 0; ///< This and the next two are known if `isPlanned`.
    std::string schedulers;
    std::string vectorWidths;
    bool isPlanned = false;
    std::optional<Verdict> verdict;
    std::string change; ///< How the schedulers or the widths differ from the point before; empty if they do not.
};

struct Series {
    std::string name;
    bool isOnHost = false;
    std::vector<std::optional<double>> us; ///< This has an entry for each point.
    std::optional<double> exponent;
};

struct SweepResult {
    std::string script;
    std::string fusion;
    std::string varied;
    std::vector<SweepPoint> points;
    std::vector<Series> series;
    std::map<std::string, std::string> environment;
    std::vector<std::string> notes;
};

/// Returns true if the time grows clearly faster than the work does.
inline bool isSuperlinear(const Series& series) {
    constexpr double maxLinearExponent = 1.4;
    return series.exponent > maxLinearExponent;
}

/// Fits the slope of log y on log x by least squares, over the half of the points with the largest x, where fixed costs
/// matter least. It needs two different x at which both x and y are positive.
std::optional<double> growthExponent(std::vector<std::pair<double, double>> points);

/// Profiles each point where there is a GPU, and else times only the host. A point's failure does not stop the others,
/// and is thrown only if none could be planned. A cancel ends it with the points so far. A variable needs
/// `bench.job.script`. `onPoint` sees each point's Report.
SweepResult runSweep(Workbench& bench, const Report& origin, int fusion, const Variation& variation,
                     const std::function<void(const std::string& label, const JobResult&)>& onPoint = {});

} // namespace fuselens
