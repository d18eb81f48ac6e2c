// Schedules products of narrow matrices, with one thread for each column and one row group for each row.
#include "engine/schedulers/scheduling.h"

#include <fmt/core.h>

namespace fuselens {

bool scheduleRowProducts(const Scheduling& scheduling) {
    // A chain of small products is bound by latency, so small blocks spread it over many SMs.
    constexpr int blockThreads = 64;
    ScheduledProgram& result = scheduling.result;
    const IterationSpace& space = result.program.space;
    const size_t products = result.program.products.size();
    if (products == 0)
        return false;
    const int rows = scheduling.choose(knobs::rowsPerBlock, std::max<int64_t>(blockThreads / space.columns, 1));
    result.schedule = ProductSchedule{.threadsPerRow = static_cast<int>(space.columns),
                                      .rowsPerBlock = rows,
                                      .blocks = ceilDiv(space.rows, rows),
                                      .registers = scheduling.choose(knobs::registers, maxRegistersPerThread)};
    result.scheduler = "row product";
    result.why = fmt::format("No matrix is wider than {0}, so {0} threads take each row through {1}, in float32, and "
                             "pass it on in shared memory.",
                             space.columns, products == 1 ? "the product" : fmt::format("all {} products", products));
    return true;
}

} // namespace fuselens
