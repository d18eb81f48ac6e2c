// The scans of a row kernel. One pass leaves a scan's terms in registers, the row's threads turn them into running
// totals, and later passes read those.
#pragma once

#include "engine/codegen/row_storage.h"

namespace fuselens {

/// Declares the registers of the pass's scans. It tells `work` to fill them, and where the earlier scans' results are.
void beginScans(const RowCode& code, const RowPass& pass, const std::string& lane, VectorWork& work);

/// All threads of the block take part, so it must follow the pass outside any guard.
void finishScans(const RowCode& code, const RowPass& pass);

} // namespace fuselens
