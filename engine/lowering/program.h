// The kernel model. A Program runs over rows × columns, and its values are scalars: views are gone, folded into the
// offsets of loads. A value is uniform, per-row, per-column or per-element by what it depends on. A row reduction
// starts a new stage; a column reduction accumulates over all rows and is finished after them.
#pragma once

#include "engine/index/algebra.h"
#include "engine/passes/copies.h"
#include "engine/plan/plan.h"

#include <memory>
#include <span>

namespace fuselens {

constexpr Dependence onRow = 1;
constexpr Dependence onColumn = 2;
constexpr Dependence onLane = 4;
/// The index holds a variable that is a Position value, and is tagged with its id.
constexpr Dependence onPosition = 8;
/// This bit marks the variable that a Product sums over.
constexpr Dependence onTerm = 16;

/// Reshapes that do not cancel make an index grow exponentially, so they are followed no further than this weight.
constexpr int64_t heaviestCoordinate = 512;

using ValueId = int;
/// A guard holds where every index in it is at least 0.
using Guard = std::vector<Index>;

struct Value {
    enum class Kind {
        Load,         ///< `node`'s memory at `index` where `guard` holds. Elsewhere it is 0, and touches no memory.
        Parameter,    ///< A scalar argument of the kernel.
        Constant,     ///< `node`'s constant.
        Count,        ///< `index` itself.
        Random,       ///< The random number with counter `index`; operands 0 and 1 are the seed and the offset.
        Compute,      ///< `op` of the operands, for `node`: an elementwise op, or a step of an unrolled reduction.
        Select,       ///< Operand 0 where `guard` holds, else operand 1.
        Position,     ///< Operand 0, clamped to `node`'s gathered axis. It is checked where `guard` holds.
        RowReduce,    ///< `node`'s reduction of operand 0 over the columns.
        ColumnReduce, ///< The same over the rows.
        RowScan,      ///< `node`'s running reduction of operand 0 along the columns. `index` is the column.
        Product,      ///< Σ over `term` of operand 0 in column `term`, times operand 1; plus operand 2, if any.
    };
    Kind kind = Kind::Constant;
    DType type = DType::Float;
    NodeId node = noNode;
    std::vector<ValueId> operands; ///< They end with the Positions that `index` and `guard` use.
    Op op = Op::Set;
    Index index;
    Guard guard;
    Parameter parameter;
    Dependence dependence = 0; ///< It is onRow, onColumn, both or neither.
    int stage = 0;             ///< It waits for a chain of this many row reductions and scans.
    bool afterRows = false;    ///< It needs a column reduction.
    /// A mean is read from the state of this variance of the same terms, and is then in no list of reductions.
    std::optional<ValueId> sharesStateOf;
};

/// A tensor has one element for each point of the iteration space, for each row, or for each column.
enum class Level { Element, Row, Column };

struct TensorStore {
    NodeId node = noNode;
    ValueId value = 0;
    Index offset;
    Level level = Level::Element;
    Guard guard; ///< Only a row product needs one, for the tensors that are narrower than its widest.
};

struct IterationSpace {
    int64_t rows = 1;
    int64_t columns = 1;
    Index row;
    Index column;
    /// There are this many copies of the rows and columns, each with blocks and column results of its own. Within one
    /// block `group` is constant, so it counts as no dependence. Only a Program with both kinds of reduction has
    /// several.
    int64_t groups = 1;
    Index group;
    /// These are the true counts. Where one is open, the plain count above is only the size that the schedule is chosen
    /// for, and must not reach an index or the kernel's text.
    struct Sizes {
        Size rows = 1;
        Size columns = 1;
        Size groups = 1;

        Size elements() const { return groups * rows * columns; }
    };
    Sizes sizes;

    int64_t elements() const { return groups * rows * columns; }
};

struct LoweringRecipe;

/// Values are in topological order. With no reduction there is one row.
struct Program {
    IterationSpace space;
    std::vector<Value> values;
    std::vector<TensorStore> stores;
    std::vector<ValueId> rowReductions;
    std::vector<ValueId> columnReductions;
    std::vector<ValueId> rowScans; ///< A Program with these has no column reductions.
    std::vector<ValueId> products; ///< A Program with row products has no other reductions.
    int stages = 0;                ///< The longest chain of row reductions and scans has this many.
    /// It says how to lower the Program again with open sizes, and is kept only if the Graph has any.
    std::shared_ptr<const LoweringRecipe> recipe;

    const Value& operator[](ValueId id) const { return values[id]; }
    bool reduces() const {
        return !rowReductions.empty() || !columnReductions.empty() || !rowScans.empty() || !products.empty();
    }
};

/// Every step from lowering to code generation works with these.
struct Context {
    const Graph& graph;
    const Layouts& layouts;
    const Target& target;
    IndexAlgebra& algebra;
    /// This is the same Graph with its open sizes, if it has any. `graph` and `layouts` are then either its own, or
    /// have the hints instead, for the steps whose choices are right at any size.
    const LaidOutGraph* open = nullptr;
    std::span<const int> merges; ///< See PlanOptions::merges.
    /// The segmenter schedules each kernel that it considers, and asks the cost model instead of the rough estimate.
    bool pricesSchedules = false;
};

/// A Refusal says why some ops cannot be one kernel.
struct Refusal {
    std::string reason; ///< It is one sentence, for users.
    std::vector<NodeId> blamed;
    /// The segment of the blamed node must run between the two. The reason is written once segments have numbers.
    bool isForOrder = false;
};

IterationSpace makeIterationSpace(IndexAlgebra& algebra, Size rows, Size columns, Size groups = 1);

/// Calls `visit` for each index of the Program's values, guards and stores.
void forEachIndex(const Program& program, const std::function<void(Index)>& visit);
/// Whether an open size is among the Program's counts, indices or parameters.
bool isOpen(const IndexAlgebra& algebra, const Program& program);

/// The op that joins two terms of a sum, a product, a maximum or a minimum.
Op joiningOp(Reduction reduction);

/// Names a node for users, as in "the sum at line 12".
std::string mention(const Graph& graph, NodeId id);

/// Refuses to reach a node through so many `views`.
Refusal refuseTangled(const Graph& graph, NodeId id, std::string_view views);

} // namespace fuselens
