// Chooses a kernel's rows and columns, and which element of each tensor belongs to which of them. Every placement is a
// bijection, so any would be right; spreading one from an anchor makes tensors line up, so that they share loads and
// meet each reduction in the row that computed it.
#pragma once

#include "engine/index/coordinates.h"
#include "engine/lowering/program.h"
#include "engine/lowering/region.h"

namespace fuselens {

struct Place {
    Level level = Level::Element;
    Coordinates at;
    Guard guard; ///< See TensorStore.
    /// A view or a roll got its place from this node, whose own place is therefore the same element. The algebra cannot
    /// always tell that from the coordinates.
    NodeId source = noNode;
};

struct Placement {
    IterationSpace space;
    NodeId anchor = noNode; ///< This node has an element for every row and column.
    std::unordered_map<NodeId, Place> places;
};

/// Whether a reduction runs along the axis that is contiguous in memory.
bool reducesInnermostAxis(const Context& context, NodeId reduction);

/// The reduced axes become the columns with `alongColumns`, and otherwise the rows.
Placement placeAroundReduction(const Context& context, const Region& region, NodeId reduction, bool alongColumns);

/// A tensor that is reduced along two sets of axes which leave others over. Those others number the groups.
struct GroupedAxes {
    NodeId anchor = noNode;
    Axes rows;
    Axes columns;
};

/// For example, the gradient of a modulated norm over [batch, token, channel] sums the channels of each token, and the
/// tokens of each sample. Each sample is then a group.
std::optional<GroupedAxes> findGroupedAxes(const Context& context, const Region& region);
Placement placeInGroups(const Context& context, const Region& region, const GroupedAxes& axes);

/// Makes a single row that runs through `anchor` in the given order of its axes.
Placement placeFlat(const Context& context, NodeId anchor, const Axes& order);

/// Makes the last axis of `anchor` the columns, and all its others the rows.
Placement placeMatrix(const Context& context, NodeId anchor);

/// Places a tensor that has `space.rows` rows, and no more columns than the iteration space.
Place placeInRows(const Context& context, const IterationSpace& space, const Shape& shape);

/// Extends a placement to the nodes of the region that line up with it.
void spreadPlacement(const Context& context, const Region& region, Placement& placement);

/// Returns the node's place. Where no chain of ops has given it one, it is placed by its element count alone.
std::optional<Place> placeOf(const Context& context, const Placement& placement, NodeId id);

} // namespace fuselens
