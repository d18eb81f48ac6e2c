// The row of the Overview that the window is about: a folder, a step, a module, a fusion or an op of PyTorch's. It is
// never a segment's row, since the Selection says which segment is meant.
#pragma once

#include "engine/report/overview.h"

namespace fuselens {

struct Scope {
    std::shared_ptr<const Overview> overview; ///< This is null while nothing is open.
    int index = -1;

    const OverviewRow* row() const { return overview ? &overview->rows[index] : nullptr; }
    bool isFusion() const { return overview && row()->kind == OverviewRow::Kind::Fusion; }
    /// Returns true if the row belongs to a PyTorch model's step.
    bool isInStep() const { return overview && overview->rowsOfCalls.contains(row()->script); }
    bool operator==(const Scope&) const = default;
};

} // namespace fuselens
