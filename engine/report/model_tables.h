// What people read about a whole PyTorch model, for the terminal, the exports and the window. For a Report that has no
// model, every table is empty.
#pragma once

#include "engine/report/report.h"
#include "engine/report/table.h"

namespace fuselens {

/// "9 fusions in 31 calls, 12 calls left to PyTorch, 1 graph break"
std::string describeModel(const Report& report);

/// Returns "mm" for "aten.mm.default". A custom op keeps its namespace.
std::string shortNameOfAtenOp(std::string_view op);
/// Returns the peak rates of the GPU that the Report's fusions were planned for.
std::optional<PeakRates> peakOf(const Report& report);

Table graphBreakTable(const Report& report);
/// Gives the kernel time of one whole step, once it has been profiled.
Table stepTable(const Report& report);
/// Lists the table of the ops that are left to PyTorch, and the two above, where they have rows.
std::vector<Table> modelTables(const Report& report);

} // namespace fuselens
