// What a Program asks of the machine, whatever its schedule: bytes, arithmetic, and what a row must keep on chip.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

/// A random number takes this many instructions, as in OpInfo::cost. That is a quarter of a Philox call.
constexpr int randomNumberCost = 16;

/// One pass over a row's elements. Row reductions end a pass, and the next may use their results.
struct RowPass {
    std::vector<ValueId> reductions; ///< The row and column reductions whose terms it computes.
    std::vector<int> stores;         ///< Positions in Program::stores.
    std::vector<ValueId> values;     ///< What it computes or loads that varies along the row, ascending.
};

struct Footprint {
    std::vector<RowPass> passes; ///< Each stage has one, and one more follows if elements need the last results.
    /// These values are kept for later passes, in their narrowest form. All others are computed again.
    std::vector<ValueId> held;
    /// The per-element loads that come from memory rather than from a cache, ascending.
    std::vector<ValueId> streamed;
    int heldBytes = 0;        ///< Per element.
    int streamedBytes = 0;    ///< Per element.
    int storedBytes = 0;      ///< Per element.
    int accumulatorBytes = 0; ///< Per column.
    int rowValueBytes = 0;    ///< Per row, counting only the loads that can go through a ring.
    int64_t bytes = 0;        ///< All that is loaded or stored, counted once.
    double operations = 0;
    /// Enough of its tensors have neighbouring rows side by side in memory that a warp should take 32 rows.
    bool isColumnMajor = false;
    /// The same holds for all the tensors that it streams, and it gathers from none.
    bool isWhollyColumnMajor = false;

    bool isPersistent() const { return passes.size() > 1; }
};

/// Without `hold`, every pass loads the row again.
Footprint footprintOf(const Context& context, const Program& program, bool hold = true);

/// Whether the value is different for each element of the iteration space.
bool isPerElement(const Program& program, const Value& value);
/// Whether it is a load whose address a thread knows before it has loaded anything else of the row.
bool isPrefetchable(const Program& program, const Value& value);
/// Whether it is a per-row load that can be copied into shared memory along with its row.
bool travelsWithRow(const Value& value);
/// The bytes of the loads that vary along the columns alone, such as a norm's weights, for one column.
int columnLoadBytes(const Program& program);
/// The type that a reduction adds up in, and the bytes of its running state.
DType accumulatorType(DType type);
int accumulatorBytes(const Node& reduction);
/// How far an offset moves when `variable` goes from 0 to `to`.
int64_t stepOf(const IndexAlgebra& algebra, Index offset, Index variable, int64_t to = 1);
/// Whether an offset moves by one from row to row, and by more from column to column.
bool runsAlongRows(const IndexAlgebra& algebra, const IterationSpace& space, Index offset);
/// The periods with which the digits of an offset change along a flat run, ascending, and last the run's length.
std::vector<int64_t> periodsOf(const IndexAlgebra& algebra, const IterationSpace& space, Index offset);
/// Whether an offset may change within an aligned vector of columns. That of a weight for each channel does where the
/// channels end inside vectors, as with images of 7 × 7.
bool variesWithinVector(const IndexAlgebra& algebra, const IterationSpace& space, Index offset);
/// Whether an offset stays within a small part of the iteration space's size, like that of a bias.
bool staysInCache(const IndexAlgebra& algebra, const IterationSpace& space, Index offset);
/// Adds the bytes of each tensor that the Program loads, never counting more than the tensor has.
void addLoadedBytes(const Context& context, const Program& program, std::map<NodeId, int64_t>& bytes);
/// The bytes of a tensor's distinct elements.
int64_t tensorBytes(const Context& context, NodeId id);

/// Calls `visit(offset, node)` for each load that moves with the row or the column, and each store.
template <typename Visit>
void forEachAccess(const Program& program, Visit visit) {
    for (const Value& value : program.values)
        if (value.kind == Value::Kind::Load && value.dependence != 0)
            visit(value.index, value.node);
    for (const TensorStore& store : program.stores)
        visit(store.offset, store.node);
}

} // namespace fuselens
