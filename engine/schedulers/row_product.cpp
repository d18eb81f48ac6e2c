#include "engine/schedulers/row_product.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A chain of small products is bound by latency, so small blocks spread it over many SMs.
constexpr int productThreads = 64;

} // namespace

Part scheduleRowProducts(Program program, const ScheduleOptions& options) {
    Part part{.program = std::move(program), .scheduler = "row product"};
    const Frame& frame = part.program.frame;
    const auto rows =
        static_cast<int>(options.pick("rows_per_block", std::max<int64_t>(productThreads / frame.columns, 1)));
    part.schedule = {.threadsPerRow = static_cast<int>(frame.columns),
                     .rowsPerBlock = rows,
                     .rowBlocks = ceilDiv(frame.rows, rows),
                     .registers = static_cast<int>(options.pick("registers", 255))};
    const size_t products = part.program.products.size();
    part.why = fmt::format("No matrix is wider than {0}, so {0} threads take each row through {1}, in float32, and "
                           "pass it on in shared memory.",
                           frame.columns, products == 1 ? "the product" : fmt::format("all {} products", products));
    return part;
}

} // namespace fuselens
