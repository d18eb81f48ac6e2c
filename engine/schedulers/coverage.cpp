#include "engine/schedulers/coverage.h"

#include <algorithm>

namespace fuselens {
namespace {

Coverage coverageOf(const ScheduledProgram& part, const RowSchedule& schedule) {
    const Staging& staging = schedule.staging;
    const Lanes& lanes = part.along.lanes;
    return {.direct = {lanes, lanes.alongRows            ? schedule.rowsPerBlock
                              : schedule.rowsAcrossLanes ? 1
                                                         : schedule.threadsPerRow},
            .staged = {staging.vectors.lanes, std::max<int64_t>(staging.tileRows / staging.vectors.lanes.width, 1)},
            .tileRows = int64_t{schedule.rowsPerBlock} * lanes.rows(),
            .tileColumns = int64_t{schedule.threadsPerRow} * schedule.vectorsPerThread * lanes.columns(),
            .iterations = static_cast<double>(schedule.gridStrideIterations),
            .steps = static_cast<double>(schedule.steps),
            .vectorsPerStep = static_cast<double>(schedule.vectorsPerThread),
            .rowsPerThread = static_cast<double>(schedule.gridStrideIterations),
            .stagedVectors = staging ? &staging.vectors : nullptr,
            .isStagedFlat = staging.kind == Staging::Kind::Flat};
}

Coverage coverageOf(const ScheduledProgram& part, const TileSchedule& schedule) {
    const Lanes& lanes = part.along.lanes;
    const int64_t vectors = int64_t{schedule.tileRows} * schedule.tileColumns / lanes.width;
    const int run = std::max(schedule.tileColumns / lanes.width, 1);
    const auto each = static_cast<double>(ceilDiv(vectors, schedule.threads));
    return {.direct = {lanes, run},
            .staged = {schedule.across.lanes, std::max(schedule.tileRows / schedule.across.lanes.width, 1)},
            .tileRows = schedule.tileRows,
            .tileColumns = schedule.tileColumns,
            .vectorsPerStep = each,
            .rowsPerThread = schedule.threads % run == 0 ? each : 1,
            .stagedVectors = &schedule.across,
            .isStagedFlat = schedule.joinsRuns};
}

Coverage coverageOf(const ProductSchedule& schedule) {
    return {.direct = {{}, schedule.threadsPerRow},
            .tileRows = schedule.rowsPerBlock,
            .tileColumns = schedule.threadsPerRow};
}

} // namespace

Coverage coverageOf(const ScheduledProgram& part) {
    if (const auto* rows = std::get_if<RowSchedule>(&part.schedule))
        return coverageOf(part, *rows);
    if (const auto* tile = std::get_if<TileSchedule>(&part.schedule))
        return coverageOf(part, *tile);
    return coverageOf(std::get<ProductSchedule>(part.schedule));
}

} // namespace fuselens
