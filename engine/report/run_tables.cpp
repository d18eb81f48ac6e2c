// The tables of what was measured: kernel times, the check, and the host's times.
#include "engine/report/cells.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace fuselens {
namespace {

void addLaunchRows(std::vector<TimingRow>& rows, const FusionReport& fusion, const std::string& timingKey) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compilerOfTiming(timingKey)).segments;
    const std::vector<ActivityTiming>& launches = fusion.timings.at(timingKey).activities;
    const std::vector<Standing> standings = standingsOf(fusion, compilerOfTiming(timingKey));
    // A memset only prepares a kernel's workspace.
    const auto works = [](const ActivityTiming& launch) { return !launch.name.starts_with("memset"); };
    std::map<std::optional<int>, int> launchesOfSegment;
    for (const ActivityTiming& launch : launches)
        launchesOfSegment[launch.segment] += works(launch) ? 1 : 0;
    for (const ActivityTiming& launch : launches) {
        if (launch.samplesUs.empty())
            continue;
        TimingRow& row = rows.emplace_back(TimingRow{timingKey, &launch, launch.segment.value_or(-1)});
        if (row.segment < 0)
            continue;
        const SegmentReport& segment = segments[row.segment];
        const auto kernel = std::ranges::find(segment.kernels, launch.name, &KernelReport::name);
        row.kernel = kernel == segment.kernels.end() ? 0 : static_cast<int>(kernel - segment.kernels.begin());
        const Standing& standing = standings[row.segment];
        row.loss = standing.loss;
        // How a segment's work divides among several launches is not known.
        if (!works(launch) || launchesOfSegment[launch.segment] > 1)
            continue;
        row.bytes = segment.bytes;
        row.rate = standing.rate;
        // Without its bytes, a segment's share of the floor is only its share of the time.
        if (standing.time && standing.lostUs && (segment.bytes > 0 || segments.size() == 1))
            row.floorUs = standing.time->us - *standing.lostUs;
    }
}

Span launchCell(const FusionReport& fusion, const TimingRow& row) {
    const std::string compiler = compilerOfTiming(row.timingKey);
    if (row.launch != nullptr)
        return {.text = shortKernelName(row.launch->name), .detail = row.launch->name, .loss = row.loss};
    const auto launches = std::ssize(fusion.timings.at(row.timingKey).activities);
    if (const int64_t more = launches - fusion.launches; compiler == ownCompiler && fusion.launches > 0 && more > 0)
        return {fmt::format("{}, and {} more inside library calls", formatLaunches(fusion.launches), more),
                Ink::Strong};
    return {(launches == 0 ? "total" : formatLaunches(launches)) + whereTimed(fusion, compiler), Ink::Strong};
}

/// A launch is set against its own share of the floor. A copy does none of the FLOPs or second passes that a floor may
/// hold, so it is no multiple of one.
Span floorMultipleCell(const FusionReport& fusion, const TimingRow& row, double us) {
    if (row.launch != nullptr)
        return row.floorUs > 0 ? multipleCell(us / *row.floorUs) : Span();
    return row.timingKey == "copy" && fusion.cost.floorUs ? Span()
                                                          : multipleCell(multipleOfFloor(fusion, row.timingKey, us));
}

Span spreadCell(const std::vector<double>& samples) {
    if (samples.size() < 2)
        return {};
    const auto [shortest, longest] = std::ranges::minmax(samples);
    return {fmt::format("{:.1f}%", 100 * spread(samples)), Ink::Plain, spread(samples),
            fmt::format("{} to {} in {} samples", formatTime(shortest), formatTime(longest), samples.size())};
}

Span bandwidthCell(int64_t bytes, double us) {
    if (bytes <= 0 || us <= 0)
        return {};
    const double gigabytesPerSecond = static_cast<double>(bytes) / us / 1e3;
    return {fmt::format("{:.{}f}", gigabytesPerSecond, gigabytesPerSecond < 10 ? 1 : 0), Ink::Plain,
            gigabytesPerSecond};
}

Span errorCell(std::optional<double> error) {
    return error ? Span{fmt::format("{:.2g}", *error), Ink::Plain, error} : Span();
}

/// Returns the op of the result that is labelled "output N", or -1.
int opOfResult(const FusionReport& fusion, std::string_view label) {
    constexpr std::string_view prefix = "output ";
    size_t output = fusion.outputs.size();
    if (label.starts_with(prefix))
        std::from_chars(label.data() + prefix.size(), label.data() + label.size(), output);
    return output < fusion.outputs.size() ? fusion.outputs[output].op : -1;
}

void addHostTime(std::vector<HostTime>& times, std::string title, const std::map<std::string, double>& phases,
                 double usPerUnit) {
    HostTime time = {std::move(title)};
    for (auto [phase, value] : phasesInOrder(phases)) {
        if (!std::isfinite(value) || value < 0)
            continue;
        std::ranges::replace(phase, '_', ' ');
        time.totalUs += time.phasesUs.emplace_back(phase, value * usPerUnit).second;
    }
    if (!time.phasesUs.empty())
        times.push_back(std::move(time));
}

/// Returns the title for a key of FusionReport::callUs, and whether it is another compiler's call.
std::pair<std::string, bool> titleOfCall(const FusionReport& fusion, const std::string& key) {
    constexpr std::pair<std::string_view, std::string_view> kinds[] = {
        {"first_call", "The first call"}, {"new_shape", "A call with a new shape"}, {"steady_state", "A warm call"}};
    for (const auto& [kind, title] : kinds) {
        if (key == kind)
            return {std::string(title) + (fusion.others.empty() ? "" : " of Fuselens"), false};
        if (key.ends_with(kind))
            return {fmt::format("{} of {}", title, labelOfTiming(fusion, key.substr(0, key.size() - kind.size() - 1))),
                    true};
    }
    return {key, true};
}

Span phasesCell(const HostTime& time) {
    std::vector<std::string> phases;
    phases.reserve(time.phasesUs.size());
    for (const auto& [phase, us] : time.phasesUs)
        phases.push_back(phase + " " + formatTime(us));
    return {phases.size() > 1 ? joined(phases, ", ") : "", Ink::Faint};
}

} // namespace

std::vector<TimingRow> timingRows(const FusionReport& fusion) {
    const std::vector<std::string> keys = timingKeysOf(fusion);
    std::vector<TimingRow> rows;
    rows.reserve(keys.size());
    for (const std::string& key : keys)
        rows.push_back({.timingKey = key, .bytes = wasTimedHere(fusion, key) ? fusion.compulsoryBytes : notKnown});
    for (const std::string& key : keys)
        if (key != "copy" && key != "eager")
            addLaunchRows(rows, fusion, key);
    // Eager's many launches would push the compilers' out of sight.
    if (std::ranges::count(keys, "eager") > 0)
        addLaunchRows(rows, fusion, "eager");
    return rows;
}

Table timingTable(const FusionReport& fusion, const std::vector<TimingRow>& rows) {
    using Row = const TimingRow&;
    const auto samplesOf = [&](Row row) -> const std::vector<double>& {
        return row.launch != nullptr ? row.launch->samplesUs : fusion.timings.at(row.timingKey).samplesUs;
    };
    const auto inkOf = [](Row row) { return row.launch != nullptr ? Ink::Plain : Ink::Strong; };
    Table table = tabulate<TimingRow>(
        "Kernel time", rows,
        {{{"Run by"}, [&](Row row) { return Span{labelOfTiming(fusion, row.timingKey), inkOf(row)}; }},
         {{"Kernel", Holds::Prose}, [&](Row row) { return launchCell(fusion, row); }},
         {{"Time", Holds::Figures, "This is the median duration over the timed executions."},
          [&](Row row) { return timeCell(median(samplesOf(row)), inkOf(row)); }},
         {{"Spread", Holds::Figures, "This is the interquartile range, as a share of the median."},
          [&](Row row) { return spreadCell(samplesOf(row)); }},
         {{"× floor", Holds::Figures, std::string(floorMeaning) + " A kernel has its segment's share."},
          [&](Row row) { return floorMultipleCell(fusion, row, median(samplesOf(row))); }},
         {{"Bytes", Holds::Figures,
           "A total counts the fusion's inputs and outputs. A kernel counts what its segment reads and writes."},
          [&](Row row) { return bytesCell(row.bytes); }},
         {{"GB/s", Holds::Figures, "This divides those bytes by the time."},
          [&](Row row) { return bandwidthCell(row.bytes, median(samplesOf(row))); }},
         {{"FLOP/s", Holds::Figures, "The rate of a matrix product or of attention.", Need::High},
          [](Row row) { return flopRateCell(row.rate, false); }},
         {{"Of peak", Holds::Figures, "That rate, as a share of the GPU's peak for its type.", Need::High},
          [](Row row) { return shareOfPeakCell(row.rate, false); }}});
    if (medianUs(fusion))
        table.caption = fmt::format(
            "Each time is the median of {}, from CUPTI with L2 flushed. The spread is the interquartile range. {}",
            formatCount(std::ssize(fusion.timings.at(ownCompiler).samplesUs), "execution"), floorMeaning);
    return table;
}

std::vector<CheckRow> checkRows(const FusionReport& fusion, const CheckReport& check) {
    std::vector<CheckRow> rows;
    rows.reserve(check.outputs.size());
    for (const OutputCheck& result : check.outputs)
        rows.push_back({&result, opOfResult(fusion, result.label)});
    std::ranges::stable_partition(rows, [](const CheckRow& row) { return !isRight(row.result->verdict); });
    return rows;
}

Table checkTable(const FusionReport& fusion, const CheckReport& check) {
    using Row = const CheckRow&;
    Table table = tabulate<CheckRow>(
        "Check", checkRows(fusion, check),
        {{{"Result"},
          [&](Row row) {
              return Span{row.result->label, Ink::Plain, static_cast<double>(row.result - check.outputs.data())};
          }},
         {{"Type", Holds::Words, "", Need::Low},
          [&](Row row) { return Span{row.op < 0 ? "" : typeOfOp(fusion, row.op)}; }},
         {{"Verdict", Holds::Words, std::string(verdictMeaning)},
          [](Row row) { return verdictCell(row.result->verdict); }},
         {{"Relative error", Holds::Figures, "This is the relative L2 distance from the float64 reference."},
          [](Row row) { return errorCell(row.result->error); }},
         {{"Replay's error", Holds::Figures, "This is the same distance for PyTorch's op-by-op replay.", Need::Medium},
          [](Row row) { return errorCell(row.result->eagerError); }},
         {{"Detail", Holds::Prose}, [](Row row) { return Span{row.result->detail}; }}});
    table.caption = describeCheck(check);
    return table;
}

std::vector<HostTime> hostTimes(const FusionReport& fusion) {
    constexpr double usPerMs = 1000;
    std::vector<HostTime> times;
    addHostTime(times, fusion.others.empty() ? "From script to kernels" : "From script to Fuselens's kernels",
                fusion.hostMs, usPerMs);
    for (const bool ofOthers : {false, true})
        for (const auto& [key, phases] : fusion.callUs)
            if (auto [title, isOthers] = titleOfCall(fusion, key); isOthers == ofOthers)
                addHostTime(times, std::move(title), phases, 1);
    // A compiler's first call is its compiling, so that is listed only where it has phases or was not called.
    for (const auto& [compiler, other] : fusion.others)
        if (other.hostMs.size() > 1 || !fusion.callUs.contains(timingKeyOf(compiler) + "_first_call"))
            addHostTime(times, "Compiling with " + labelOfCompiler(compiler), other.hostMs, usPerMs);
    return times;
}

Table hostTable(const FusionReport& fusion) {
    Table table =
        tabulate<HostTime>("Host time", hostTimes(fusion),
                           {{{"Work"}, [](const HostTime& time) { return Span{time.title}; }},
                            {{"Time", Holds::Figures}, [](const HostTime& time) { return timeCell(time.totalUs); }},
                            {{"Phases", Holds::Prose}, phasesCell}});
    if (fusion.compiles)
        table.caption = describeCompiles(*fusion.compiles);
    return table;
}

Table conditionTable(const FusionReport& fusion) {
    return tabulate<ConditionReport>(
        "Conditions of the plan for changing sizes", fusion.conditions,
        {{{"Condition", Holds::Prose}, [](const ConditionReport& condition) { return Span{condition.text}; }},
         {{"Reason", Holds::Prose},
          [](const ConditionReport& condition) { return Span{condition.reason, Ink::Faint}; }}});
}

std::string describeRecompile(const FusionReport& fusion) {
    return fusion.recompileReason.empty() ? "" : "Another call needed a new plan: " + fusion.recompileReason + ".";
}

} // namespace fuselens
