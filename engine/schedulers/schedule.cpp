#include "engine/schedulers/schedule.h"

#include "engine/schedulers/pointwise.h"
#include "engine/schedulers/reduction.h"
#include "engine/schedulers/row_product.h"
#include "engine/schedulers/transpose.h"

#include <algorithm>

namespace fuselens {
namespace {

/// From 128 to 512 makes no difference.
constexpr int pointwiseThreads = 256;

} // namespace

int64_t ScheduleOptions::pick(const std::string& name, int64_t natural) const {
    const auto found = overrides.find(name);
    return found == overrides.end() ? natural : found->second;
}

std::vector<Part> scheduleKernel(const Context& context, std::vector<Program> programs,
                                 const ScheduleOptions& options) {
    std::ranges::stable_sort(programs, std::greater<>(), [](const Program& program) {
        return std::pair(program.reduces(), program.frame.columns);
    });
    const bool reduces = programs[0].reduces();
    std::vector<std::optional<Transposition>> transpositions(programs.size());
    int threads = pointwiseThreads;
    for (size_t i = 0; i < programs.size() && !reduces; ++i) {
        transpositions[i] = findTransposition(context, programs[i]);
        if (const auto& transposition = transpositions[i])
            threads = std::max(threads, transposeThreads(context, programs[i], *transposition, options.spills));
    }
    threads = static_cast<int>(options.pick("threads", threads));

    std::vector<Part> parts;
    const ScheduleOptions guestOptions{.spills = options.spills};
    for (size_t i = 0; i < programs.size(); ++i) {
        const ScheduleOptions& own = i == 0 ? options : guestOptions;
        if (!programs[i].products.empty())
            parts.push_back(scheduleRowProducts(std::move(programs[i]), own));
        else if (programs[i].reduces())
            parts.push_back(scheduleReduction(context, std::move(programs[i]), own));
        else if (transpositions[i])
            parts.push_back(scheduleTranspose(context, programs[i], *transpositions[i], threads, own));
        else
            parts.push_back(schedulePointwise(context, std::move(programs[i]), threads, own));
        threads = parts[0].schedule.threads();
    }
    return parts;
}

std::map<std::string, std::string> describe(const Part& part) {
    const Schedule& schedule = part.schedule;
    std::map<std::string, std::string> fields;
    const auto put = [&](const char* name, int64_t value, bool applies = true) {
        if (applies)
            fields[name] = std::to_string(value);
    };
    const bool isTiled = schedule.tileRows > 0;
    const bool reduces = part.program.reduces();
    put("rows", part.program.frame.rows);
    put("columns", part.program.frame.columns);
    put("threads", schedule.threads());
    put("vector_width", part.along.lanes.width);
    put("shift", part.along.lanes.shift, part.along.lanes.shifted());
    put("repeats", schedule.repeats, schedule.repeats > 1);
    put("reversed", 1, schedule.reversed);
    put("registers", schedule.registers, schedule.registers > 0);
    put("tile_rows", schedule.tileRows, isTiled);
    put("tile_columns", schedule.tileColumns, isTiled);
    put("vectors_per_thread", schedule.vectorsPerThread, !isTiled);
    put("threads_per_row", schedule.threadsPerRow, reduces);
    put("rows_per_block", schedule.rowsPerBlock, reduces);
    put("column_blocks", schedule.columnBlocks, reduces);
    put("row_blocks", schedule.rowBlocks, reduces);
    put("steps", schedule.steps, reduces);
    put("turns", schedule.turns, reduces);
    put("shared_rows", schedule.sharedRows, reduces);
    put("finish_kernel", schedule.finishKernel, !part.program.columnReductions.empty());
    return fields;
}

} // namespace fuselens
