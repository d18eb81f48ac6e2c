#include "engine/report/counter_table.h"

#include "engine/report/cells.h"
#include "engine/report/compilers.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

using Counters = std::map<std::string, double>;

struct CounterColumn {
    enum class Unit { Percent, Bytes, Count };
    const char* counter;
    Unit unit;
    const char* title;
    const char* meaning;
};

constexpr CounterColumn counterColumns[] = {
    {"dram__throughput.avg.pct_of_peak_sustained_elapsed", CounterColumn::Unit::Percent, "DRAM",
     "This is the throughput of DRAM, as a share of its peak."},
    {"dram__bytes.sum", CounterColumn::Unit::Bytes, "DRAM bytes",
     "DRAM read and wrote these bytes. The last writes are still in L2 when a kernel ends."},
    {"lts__throughput.avg.pct_of_peak_sustained_elapsed", CounterColumn::Unit::Percent, "L2",
     "This is the throughput of the busiest part of L2, as a share of its peak."},
    {"lts__t_bytes.sum", CounterColumn::Unit::Bytes, "L2 bytes", "These bytes were asked of L2."},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", CounterColumn::Unit::Percent, "SMs",
     "This is the throughput of the busiest unit of the SMs, as a share of its peak."},
    {"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio", CounterColumn::Unit::Count, "Sectors/load",
     "A warp's load touches this many 32-byte sectors. A coalesced one touches as many as a thread loads bytes."},
    {"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio", CounterColumn::Unit::Count,
     "Sectors/store", "A warp's store touches this many 32-byte sectors."},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", CounterColumn::Unit::Percent, "Achieved occupancy",
     "This is the average number of warps on a busy SM, as a share of the most that it can hold."},
};

/// Each of NVIDIA's reasons for which a warp does not issue an instruction, and what the warp is waiting for.
constexpr std::pair<const char*, const char*> stallReasons[] = {
    {"long_scoreboard", "global memory"},
    {"short_scoreboard", "shared memory or special math"},
    {"barrier", "a barrier"},
    {"membar", "a memory fence"},
    {"lg_throttle", "a full queue of loads and stores"},
    {"mio_throttle", "a full queue of shared memory or special math"},
    {"math_pipe_throttle", "a busy math unit"},
    {"gmma", "the tensor cores"},
    {"wait", "an earlier instruction"},
    {"not_selected", "its turn"},
    {"no_instruction", "the instruction cache"},
    {"imc_miss", "the constant cache"},
    {"branch_resolving", "a branch"},
    {"dispatch_stall", "the dispatcher"},
    {"drain", "its last stores"},
    {"sleeping", "the end of a sleep"},
    {"tex_throttle", "a full texture queue"},
    {"misc", "something else"},
};

/// Listing more reasons would add small ones that nobody can act on.
constexpr size_t maxStallsShown = 2;

std::string counterOfStall(std::string_view reason) {
    return fmt::format("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason);
}

Span counterCell(const Counters& counters, const CounterColumn& column) {
    const auto found = counters.find(column.counter);
    // A kernel that makes no such access has 0 sectors for each.
    if (found == counters.end() || (column.unit == CounterColumn::Unit::Count && found->second == 0))
        return {};
    const double value = found->second;
    if (column.unit == CounterColumn::Unit::Bytes)
        return bytesCell(std::llround(value));
    return {column.unit == CounterColumn::Unit::Percent ? fmt::format("{:.0f}%", value) : fmt::format("{:.1f}", value),
            Ink::Plain, value};
}

Span stallsCell(const Counters& counters) {
    std::vector<std::pair<double, const char*>> stalls;
    double total = 0;
    for (const auto& [reason, awaited] : stallReasons)
        if (const auto found = counters.find(counterOfStall(reason)); found != counters.end() && found->second > 0)
            total += stalls.emplace_back(found->second, awaited).first;
    std::ranges::stable_sort(stalls, std::greater(), &std::pair<double, const char*>::first);
    std::vector<std::string> shares;
    for (size_t i = 0; i < std::min(stalls.size(), maxStallsShown); ++i)
        shares.push_back(fmt::format("{} {:.0f}%", stalls[i].second, 100 * stalls[i].first / total));
    return {joined(shares, ", ")};
}

std::vector<TimingRow> countedRows(const FusionReport& fusion) {
    std::vector<TimingRow> rows = timingRows(fusion);
    std::erase_if(rows, [](const TimingRow& row) { return row.launch == nullptr || row.launch->counters.empty(); });
    return rows;
}

/// `rules` holds the columns that come before the counters.
Table tabulateCounters(const std::vector<TimingRow>& rows, std::vector<ColumnRule<TimingRow>> rules) {
    for (const CounterColumn& column : counterColumns)
        rules.push_back({{column.title, Holds::Figures, column.meaning},
                         [&column](const TimingRow& row) { return counterCell(row.launch->counters, column); }});
    rules.push_back({{"Warps wait for", Holds::Prose, "These are the main stall reasons, as shares of all stalls."},
                     [](const TimingRow& row) { return stallsCell(row.launch->counters); }});
    return tabulate<TimingRow>("Hardware counters", rows, rules);
}

} // namespace

const std::vector<std::string>& counterNames() {
    static const std::vector<std::string> names = [] {
        std::vector<std::string> all;
        for (const CounterColumn& column : counterColumns)
            all.emplace_back(column.counter);
        for (const auto& [reason, awaited] : stallReasons)
            all.push_back(counterOfStall(reason));
        return all;
    }();
    return names;
}

Table counterTable(const FusionReport& fusion) {
    const std::vector<TimingRow> rows = countedRows(fusion);
    Table table = tabulateCounters(
        rows, {{{"Run by"}, [&](const TimingRow& row) { return Span{labelOfTiming(fusion, row.timingKey)}; }},
               {{"Kernel"}, [](const TimingRow& row) { return Span{shortKernelName(row.launch->name)}; }}});
    if (!rows.empty())
        table.caption = "DRAM, L2 and SMs are throughputs, as shares of their peaks. A sector has 32 bytes.";
    return table;
}

Table counterFacts(const FusionReport& fusion, const std::string& compiler, int segment, int kernel) {
    for (const TimingRow& row : countedRows(fusion))
        if (row.timingKey == timingKeyOf(compiler) && row.segment == segment && row.kernel == kernel)
            return tabulateCounters({row}, {});
    return {};
}

} // namespace fuselens
