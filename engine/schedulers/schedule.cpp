#include "engine/platform/error.h"
#include "engine/schedulers/chosen_scheduler.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// The first that accepts a Program schedules it.
constexpr std::array schedulers = {scheduleRowProducts,  scheduleRowScans,        scheduleOuterReduction,
                                   scheduleInnerOuter,   scheduleOuterPersistent, scheduleInnerPersistent,
                                   scheduleStreamedRows, scheduleTranspose,       schedulePointwise};

void runSchedulers(const Scheduling& scheduling) {
    ScheduledProgram& result = scheduling.result;
    result.footprint = footprintOf(scheduling.context, result.program);
    result.otherSchedulers = schedulersThatCanTake(scheduling);
    if (runChosenScheduler(scheduling)) {
        // The scheduler's own reason may speak of layouts that the tensors do not have.
        result.why = scheduling.options.reason.empty() ? "A what-if or a tuning has chosen this scheduler." : "";
        return;
    }
    for (const auto scheduler : schedulers) {
        if (scheduler(scheduling))
            return;
        result.knobs.clear();
        result.knobValues.clear();
    }
    ensure(false, "a scheduler to accept the Program");
}

} // namespace

std::optional<int> Scheduling::overrideOf(const Knob& knob) const {
    if (std::ranges::count(result.knobs, knob.name, &Knob::name) == 0)
        result.knobs.push_back(knob);
    const auto found = options.overrides.find(knob.name);
    if (found == options.overrides.end() || !knob.admits(found->second))
        return std::nullopt;
    return static_cast<int>(found->second);
}

int Scheduling::choose(const Knob& knob, int64_t byDefault) const {
    const int value = overrideOf(knob).value_or(static_cast<int>(byDefault));
    result.knobValues[knob.name] = value;
    return value;
}

std::vector<ScheduledProgram> scheduleKernel(const Context& context, std::vector<Program> programs,
                                             const ScheduleOptions& options) {
    std::ranges::stable_sort(programs, std::greater<>(), [](const Program& program) {
        return std::pair(program.reduces(), program.space.columns);
    });
    const SpillLimits& limits = limitsAfter(options.spills);
    std::vector<ScheduledProgram> parts;
    ScheduleOptions own = options;
    for (Program& program : programs) {
        parts.push_back({.program = std::move(program)});
        runSchedulers({context, own, limits, parts.back(), parts.size() == 1 || !parts[0].program.reduces()});
        own = {.overrides = {{knobs::threads.name, parts[0].launch().threads}}, .spills = options.spills};
    }
    if (!options.reason.empty())
        parts[0].why += (parts[0].why.empty() ? "" : " ") + options.reason;
    return parts;
}

LaunchShape ScheduledProgram::launch() const {
    LaunchShape shape = std::visit([](const auto& own) { return own.launch(); }, schedule);
    if (openBlocks || program.space.sizes.groups.isOpen())
        shape.openBlocks = openBlocks.value_or(shape.blocks) * program.space.sizes.groups;
    shape.blocks *= program.space.groups;
    return shape;
}

bool ScheduledProgram::isReversed() const {
    const auto* rows = std::get_if<RowSchedule>(&schedule);
    return rows != nullptr && rows->reversed;
}

ScheduleFields RowSchedule::fields(const Program& program) const {
    ScheduleFields fields = {{"vectors_per_thread", vectorsPerThread}};
    if (program.reduces())
        fields.insert({{"threads_per_row", threadsPerRow},
                       {"rows_per_block", rowsPerBlock},
                       {"column_blocks", columnBlocks},
                       {"row_blocks", rowBlocks},
                       {"steps", steps},
                       {"turns", gridStrideIterations},
                       {"shared_rows", holdsRowInShared() ? 1 : ringSlots}});
    else if (loopsOverRows())
        fields["shared_rows"] = ringSlots;
    if (!program.columnReductions.empty())
        fields["finish_kernel"] = finishKernel;
    if (staging)
        fields["staged"] = 1;
    if (repeats > 1)
        fields["repeats"] = repeats;
    return fields;
}

ScheduleFields ProductSchedule::fields(const Program& program) const {
    return RowSchedule{.threadsPerRow = threadsPerRow, .rowsPerBlock = rowsPerBlock, .rowBlocks = blocks}.fields(
        program);
}

void describe(const std::vector<ScheduledProgram>& parts, SegmentReport& segment) {
    const ScheduledProgram& main = parts[0];
    ScheduleFields fields = std::visit([&](const auto& own) { return own.fields(main.program); }, main.schedule);
    fields.insert({{"rows", main.program.space.rows},
                   {"columns", main.program.space.columns},
                   {"threads", main.launch().threads},
                   {"vector_width", main.along.lanes.width}});
    if (main.program.space.groups > 1)
        fields["groups"] = main.program.space.groups;
    if (main.along.lanes.shifted())
        fields["shift"] = main.along.lanes.shift;
    if (const int registers = main.launch().registers; registers != noRegisterCap)
        fields["registers"] = registers;
    for (const auto& [name, value] : main.knobValues)
        if (value != 0)
            fields.try_emplace(name, value);

    segment.scheduler = main.scheduler;
    segment.knobs = main.knobs;
    segment.otherSchedulers = main.otherSchedulers;
    std::erase(segment.otherSchedulers, main.scheduler);
    for (const auto& [name, value] : fields)
        segment.schedule[name] = std::to_string(value);
    segment.why = main.why;
    if (parts.size() == 2)
        segment.why += " One more part of other sizes shares the launch, by block range.";
    else if (parts.size() > 2)
        segment.why += fmt::format(" {} more parts of other sizes share the launch, by block range.", parts.size() - 1);
}

} // namespace fuselens
