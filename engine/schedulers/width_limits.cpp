#include "engine/schedulers/width_limits.h"

#include "engine/ir/print.h"
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// Calls `visit(access, tensor, offset)` for each load that varies along the columns, and each store of elements.
void forEachVectorAccess(auto& vectorised, const Program& program, const auto& visit) {
    for (size_t id = 0; id < vectorised.loads.size() && id < program.values.size(); ++id)
        if (const Value& value = program.values[id]; value.kind == Value::Kind::Load && value.dependence != 0)
            visit(vectorised.loads[id], value.node, value.index);
    for (size_t i = 0; i < vectorised.stores.size() && i < program.stores.size(); ++i)
        if (program.stores[i].level == Level::Element)
            visit(vectorised.stores[i], program.stores[i].node, program.stores[i].offset);
}

std::string nameOfTensor(const Graph& graph, NodeId id) {
    const std::string_view name = scriptNameOf(graph, id);
    return name.empty() ? mention(graph, id) : std::string(name);
}

std::string causeOfWidth(const Context& context, const ScheduledProgram& part, const ScheduleFields& overrides) {
    const Program& program = part.program;
    const int width = part.along.lanes.width;
    if (overrides.contains(knobs::vectorWidth.name))
        return fmt::format("a what-if or a tuning sets vector_width to {}", width);
    if (width == maxLanes)
        return fmt::format("a thread takes at most {} elements at a time", maxLanes);

    // The culprit is the largest tensor that twice the width would not serve.
    const Vectorised wider =
        vectorise(context, program, {2 * width, false, part.along.lanes.shifted() ? 2 * width : 0});
    const auto* rows = std::get_if<RowSchedule>(&part.schedule);
    const bool hasTile = rows == nullptr || rows->staging;
    std::pair<int64_t, std::string> culprit;
    std::string widest;
    forEachVectorAccess(wider, program, [&](const Access& access, NodeId tensor, Index offset) {
        if (access.form == Access::Form::Invariant ||
            (hasTile && runsAlongRows(context.algebra, program.space, offset)))
            return;
        const int64_t bytes = tensorBytes(context, tensor);
        if (access.width <= width && bytes > culprit.first)
            culprit = {bytes, fmt::format("limited by {}: {}", nameOfTensor(context.graph, tensor), access.limit)};
        if (widest.empty() && width * bytesOf(context.graph[tensor].type) >= widestAccessBytes)
            widest = nameOfTensor(context.graph, tensor);
    });
    if (!widest.empty())
        return fmt::format("{} elements of {} already fill the widest access", width, widest);
    if (wider.ragged && !wider.lanes.shifted())
        return fmt::format("{} of {} elements is no whole number of wider vectors",
                           program.space.rows > 1 ? "a row" : "a run", program.space.columns);
    if (culprit.first > 0)
        return culprit.second;
    return fmt::format("the {} scheduler takes {} at a time, to save registers or idle lanes", part.scheduler, width);
}

} // namespace

void explainVectorWidth(const Context& context, ScheduledProgram& part, const ScheduledProgram& exact,
                        const ScheduleFields& overrides) {
    const auto explain = [&](Vectorised& vectorised, const auto& findCause) {
        std::string cause;
        forEachVectorAccess(vectorised, vectorised.program, [&](Access& access, NodeId tensor, Index) {
            if (access.form != Access::Form::Vector || access.width < vectorised.lanes.width ||
                access.width * bytesOf(context.graph[tensor].type) >= widestAccessBytes)
                return;
            if (cause.empty())
                cause = findCause();
            access.limit = cause;
        });
    };
    explain(part.along, [&] {
        const int width = part.along.lanes.width;
        return width == exact.along.lanes.width
                   ? causeOfWidth(context, exact, overrides)
                   : fmt::format("the kernel serves a range of sizes, and takes {} at a time to suit them all", width);
    });
    auto* const rows = std::get_if<RowSchedule>(&part.schedule);
    auto* const tile = std::get_if<TileSchedule>(&part.schedule);
    if (Vectorised* const staged = rows != nullptr ? &rows->staging.vectors : tile != nullptr ? &tile->across : nullptr)
        explain(*staged, [&] {
            return fmt::format("it moves to or from its tile in runs that are multiples of only {}",
                               staged->lanes.width);
        });
}

} // namespace fuselens
