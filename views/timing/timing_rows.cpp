#include "views/timing/timing_rows.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/timing/kernel_name.h"

#include <algorithm>

namespace fuselens {
namespace {

/// The cells from the median on. `bytes` is 0 where it is not known.
void addFigures(TableRow& row, const std::vector<double>& samples, std::optional<double> copyUs, int64_t bytes) {
    const double time = median(samples);
    const double width = time > 0 ? spread(samples) : 0;
    const auto [least, most] = std::ranges::minmax(samples);
    row.cells.push_back({qt(formatTime(time)), time});
    row.cells.push_back(
        {QString("%1%").arg(100 * width, 0, 'f', 1), width,
         qt(formatTime(least) + " to " + formatTime(most)) + " in " + counted(samples.size(), "sample")});
    row.cells.push_back(copyUs > 0 ? Cell{qt(formatMultiple(time / *copyUs)), time / *copyUs} : Cell{});
    if (bytes <= 0 || time <= 0)
        return;
    const double gigabytesPerSecond = static_cast<double>(bytes) / time / 1e3;
    row.cells.push_back({qt(formatBytes(bytes)), static_cast<double>(bytes)});
    row.cells.push_back(
        {QString::number(gigabytesPerSecond, 'f', gigabytesPerSecond < 10 ? 1 : 0), gigabytesPerSecond});
}

} // namespace

std::vector<Column> timingColumns() {
    return {{"Run by"},
            {"Kernel"},
            {"Median", "The duration that CUPTI recorded, over the timed executions.", true},
            {"Spread", "The interquartile range as a share of the median.", true},
            {"× copy", "As a multiple of the time to copy the whole fusion's inputs and outputs.", true},
            {"Bytes", "For a total, the fusion's inputs and outputs. For a kernel, what its segment reads and writes.",
             true},
            {"GB/s", "Those bytes over the median.", true}};
}

TimingRows timingRowsOf(const FusionReport& fusion) {
    TimingRows table;
    const auto copyUs = medianUs(fusion, "copy");
    const auto addRow = [&](const std::string& contender, Cell name, int segment) -> TableRow& {
        table.segments.push_back(segment);
        const auto key = static_cast<qint64>(table.rows.size());
        return table.rows.emplace_back(TableRow{{{qt(nameOfCompiler(contender))}, std::move(name)}, key});
    };
    const std::vector<std::string> contenders = timingKeysOf(fusion);
    for (const std::string& contender : contenders) {
        const Timing& timing = fusion.timings.at(contender);
        const size_t launches = timing.activities.size();
        TableRow& row = addRow(contender, {launches == 0 ? "total" : counted(launches, "launch", "launches")}, -1);
        row.isBold = true;
        addFigures(row, timing.samplesUs, copyUs, fusion.compulsoryBytes);
    }
    for (const std::string& contender : contenders) {
        if (contender == "copy")
            continue;
        const std::vector<ActivityTiming>& activities = fusion.timings.at(contender).activities;
        std::vector<int> launchesOfSegment(fusion.segments.size());
        for (const ActivityTiming& activity : activities)
            if (activity.segment)
                ++launchesOfSegment[*activity.segment];
        for (const ActivityTiming& activity : activities) {
            if (activity.samplesUs.empty())
                continue;
            const int segment = activity.segment.value_or(-1);
            const QColor swatch = segment < 0 ? QColor() : colourOfScheduler(fusion.segments[segment].scheduler);
            // How a segment's bytes divide among several launches is not known.
            const int64_t bytes = segment >= 0 && launchesOfSegment[segment] == 1 ? fusion.segments[segment].bytes : 0;
            addFigures(addRow(contender,
                              {.text = shortKernelName(activity.name), .toolTip = qt(activity.name), .swatch = swatch},
                              segment),
                       activity.samplesUs, copyUs, bytes);
        }
    }
    return table;
}

} // namespace fuselens
