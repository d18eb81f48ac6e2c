// The tables that people read about a fusion. Each is computed here, once, for the terminal, the exports and the
// window, and each column is one ColumnRule. A medium chooses only which rows to ask for, and how to draw them.
//
// A table of "facts" has a single row, about one segment, kernel or cut. The list of all of them has the same columns.
#pragma once

#include "engine/report/comparison.h"
#include "engine/report/standings.h"
#include "engine/report/table.h"

namespace fuselens {

/// Stands for one whole execution, or for one of its launches. It points into the FusionReport.
struct TimingRow {
    std::string timingKey;
    const ActivityTiming* launch = nullptr; ///< This is null for the whole execution.
    int segment = -1;                       ///< The launch's segment among its compiler's, or -1 if that is not known.
    int kernel = 0;                         ///< The launch's position among that segment's kernels.
    int64_t bytes = notKnown;
    std::optional<Loss> loss; ///< This is that of its segment.
    // These and `bytes` are known for a launch that does all of its segment's work.
    std::optional<double> floorUs; ///< Its segment's share of the fusion's floor.
    std::optional<FlopRate> rate;
};
/// Lists the total of each timing, and then each one's launches.
std::vector<TimingRow> timingRows(const FusionReport& fusion);
Table timingTable(const FusionReport& fusion, const std::vector<TimingRow>& rows);

struct CheckRow {
    const OutputCheck* result = nullptr;
    int op = -1; ///< The output's op, or -1 for an input that was written in place.
};
/// Lists the bad results first, so that a table that is cut short keeps them.
std::vector<CheckRow> checkRows(const FusionReport& fusion, const CheckReport& check);
Table checkTable(const FusionReport& fusion, const CheckReport& check);

Table segmentFacts(const FusionReport& fusion, const std::string& compiler, int segment);
Table segmentTable(const FusionReport& fusion, const std::string& compiler);
/// These say what to keep of a list that is cut short. Each is a time where that is known, and otherwise a size.
double costOfSegment(const FusionReport& fusion, const std::string& compiler, int segment);
double costOfCut(const FusionReport& fusion, const CutReport& cut);

Table kernelFacts(const KernelReport& kernel);
Table kernelTable(const FusionReport& fusion, const std::string& compiler);
/// Lists a kernel's loads and stores, in their order.
Table accessTable(const FusionReport& fusion, const KernelReport& kernel);

Table cutFacts(const FusionReport& fusion, const ComparedCut& cut);
Table cutTable(const FusionReport& fusion, const std::string& compiler);

/// The host's time for compiling, or for one kind of call.
struct HostTime {
    std::string title;
    std::vector<std::pair<std::string, double>> phasesUs; ///< In the order in which they happen.
    double totalUs = 0;
};
std::vector<HostTime> hostTimes(const FusionReport& fusion);
Table hostTable(const FusionReport& fusion);
/// Lists what a call must meet for the plan with open sizes to serve it.
Table conditionTable(const FusionReport& fusion);
/// Says why a call needed a new plan. It is empty if none did.
std::string describeRecompile(const FusionReport& fusion);

} // namespace fuselens
