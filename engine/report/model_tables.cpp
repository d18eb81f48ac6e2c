#include "engine/report/model_tables.h"

#include "engine/report/cells.h"
#include "engine/report/compilers.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// The kernel time of all the calls that one step makes of some parts.
struct StepTime {
    double us = 0;
    int64_t timedCalls = 0;
    int64_t untimedCalls = 0;

    void add(const ModelRole& role, std::optional<double> usPerCall) {
        const int calls = role.calls.value_or(1);
        us += calls * usPerCall.value_or(0);
        (usPerCall ? timedCalls : untimedCalls) += calls;
    }
    void add(const LeftOp& left) {
        for (const PyTorchWork& variant : left.variants) {
            const auto time = variant.timeUs.find("eager");
            add(variant.source.role, time == variant.timeUs.end() ? std::nullopt : std::optional(time->second));
        }
    }
    Span cell() const { return timedCalls > 0 ? timeCell(us) : Span(); }
};

Span locationCell(const std::optional<Location>& location) {
    return {location ? describeLocation(*location) : ""};
}

Table leftToPytorchTable(const Report& report) {
    if (!report.model)
        return {};
    return tabulate<LeftOp>("Left to PyTorch", report.model->leftToPytorch,
                            {{{"Op"}, [](const LeftOp& left) { return Span{left.op}; }},
                             {{"Calls", Holds::Figures}, [](const LeftOp& left) { return numberCell(left.calls); }},
                             {{"Time per step", Holds::Figures},
                              [](const LeftOp& left) {
                                  StepTime time;
                                  time.add(left);
                                  return time.cell();
                              }},
                             {{"Reason"}, [](const LeftOp& left) { return Span{left.reason}; }},
                             {{"First at"}, [](const LeftOp& left) {
                                  return left.variants.empty() ? Span() : locationCell(left.variants[0].location);
                              }}});
}

} // namespace

std::string describeModel(const Report& report) {
    if (!report.model)
        return "";
    int64_t fused = 0;
    int64_t left = 0;
    for (const FusionReport& fusion : report.fusions)
        fused += isOnlyDump(fusion) ? 0 : fusion.source.role.calls.value_or(1);
    const int64_t fusions = std::ssize(report.fusions) - std::ranges::count_if(report.fusions, isOnlyDump);
    for (const LeftOp& op : report.model->leftToPytorch)
        left += op.calls;
    return fmt::format("{} in {}, {} left to PyTorch, {}", formatCount(fusions, "fusion"), formatCount(fused, "call"),
                       formatCount(left, "call"), formatCount(std::ssize(report.model->graphBreaks), "graph break"));
}

std::string shortNameOfAtenOp(std::string_view op) {
    if (std::ranges::count(op, '.') > 1)
        op = op.substr(0, op.rfind('.'));
    for (const std::string_view prefix : {"aten.", "_scaled_dot_product_"})
        if (op.starts_with(prefix))
            op.remove_prefix(prefix.size());
    return std::string(op);
}

std::optional<PeakRates> peakOf(const Report& report) {
    const auto found =
        std::ranges::find_if(report.fusions, [](const FusionReport& each) { return each.peak.has_value(); });
    return found == report.fusions.end() ? std::nullopt : found->peak;
}

Table graphBreakTable(const Report& report) {
    if (!report.model)
        return {};
    return tabulate<GraphBreak>("Graph breaks", report.model->graphBreaks,
                                {{{"At"}, [](const GraphBreak& each) { return locationCell(each.location); }},
                                 {{"Reason", Holds::Prose}, [](const GraphBreak& each) { return Span{each.reason}; }}});
}

Table stepTable(const Report& report) {
    Table table = {.columns = {{"Run by"}, {"Kernel time", Holds::Figures}, {"Of which", Holds::Prose}},
                   .title = "One step"};
    if (!report.model)
        return table;
    StepTime fused;
    StepTime left;
    for (const FusionReport& fusion : report.fusions)
        if (fusion.launches != 0)
            fused.add(fusion.source.role, medianUs(fusion));
    for (const LeftOp& op : report.model->leftToPytorch)
        left.add(op);
    if (fused.timedCalls + left.timedCalls == 0)
        return table;
    table.rows.push_back(
        {{nameOfCompiler(ownCompiler), Ink::Strong},
         timeCell(fused.us + left.us, Ink::Strong),
         {left.timedCalls == 0 && left.untimedCalls > 0
              ? "all in fusions; the ops that are left to PyTorch were not timed"
              : fmt::format("{} in fusions, {} left to PyTorch", formatTime(fused.us), formatTime(left.us))}});
    for (const auto& [key, us] : report.model->step.timeUs)
        table.rows.push_back({{nameOfCompiler(key)}, timeCell(us)});
    table.caption = "Fuselens's time is the sum of its parts, each timed alone. Any other is that of the whole step.";
    if (const int64_t untimed = fused.untimedCalls + left.untimedCalls; untimed > 0)
        table.caption += fmt::format(" The sum lacks {} with no time.", formatCount(untimed, "call"));
    return table;
}

std::vector<Table> modelTables(const Report& report) {
    std::vector<Table> tables = {leftToPytorchTable(report), graphBreakTable(report), stepTable(report)};
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    return tables;
}

} // namespace fuselens
