#include "engine/lowering/pieces.h"

#include "engine/ir/rounding.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace fuselens {
namespace {

/// Each piece adds its loads, stores and column sums to a thread's registers.
constexpr int64_t maxPieces = 4;
/// Pieces that are multiples of this length keep their vectors whole, and fill whole sectors.
constexpr int64_t pieceMultiple = 16;
/// An element must save this many instructions. Fewer hide behind its loads anyway.
constexpr int minSavedInstructions = 6;
/// With less work, fewer and longer threads would only leave SMs idle.
constexpr int64_t minElementsPerSm = 2048;
/// A longer Program would take too long to compile once for each piece.
constexpr size_t maxValues = 256;

/// Along the columns, `count` pieces of `length` elements follow each other, and that pattern repeats.
struct Pieces {
    int64_t length = 0;
    int64_t count = 0;
    IterationSpace space; ///< It has a column for each element of one piece.

    /// The original column that a column of `space` stands for in this piece.
    Index columnIn(IndexAlgebra& algebra, int64_t piece) const {
        const Index start = algebra.add(space.column, algebra.floorDiv(space.column, length), length * (count - 1));
        return algebra.shift(start, piece * length);
    }
};

int instructionsOfElement(const Program& program) {
    int instructions = 0;
    for (const Value& value : program.values)
        if (value.kind == Value::Kind::Compute && (value.dependence & onColumn) && !value.afterRows)
            instructions += infoOf(value.op).cost;
    return instructions;
}

/// The index repeats its pattern after each of these numbers of columns.
std::set<int64_t> spansOf(const IndexAlgebra& algebra, const IterationSpace& space, Index index) {
    std::set spans{space.columns};
    for (const int id : algebra.atomsOf(index))
        if (const Atom& atom = algebra.atom(id);
            atom.isQuotient() && atom.numerator == space.column && space.columns % atom.divisor.hint() == 0)
            spans.insert(atom.divisor.hint());
    return spans;
}

/// Finds the fewest pieces of equal length within each of which the condition always or never holds.
std::optional<Pieces> piecesDeciding(IndexAlgebra& algebra, const IterationSpace& space, Index condition) {
    const std::set<int64_t> periods = spansOf(algebra, space, condition);
    for (int64_t count = 2; count <= maxPieces; ++count) {
        for (const int64_t period : periods) {
            if (period % (count * pieceMultiple) != 0)
                continue;
            const Pieces pieces{period / count, count, makeIterationSpace(algebra, space.rows, space.columns / count)};
            bool decides = true;
            for (int64_t piece = 0; piece < count && decides; ++piece) {
                const Index there = algebra.substitute(condition, space.column, pieces.columnIn(algebra, piece));
                decides = algebra.isNeverNegative(there) || algebra.isAlwaysNegative(there);
            }
            if (decides)
                return pieces;
        }
    }
    return std::nullopt;
}

class PieceUnroller {
public:
    PieceUnroller(const Context& context, const IterationSpace& space)
        : m_graph(context.graph), m_algebra(context.algebra), m_result{.space = space} {}

    bool addPieces(const Program& program, const Pieces& pieces) {
        for (int64_t piece = 0; piece < pieces.count; ++piece)
            if (!addPiece(program, pieces.columnIn(m_algebra, piece)))
                return false;
        return true;
    }

    /// Adds the Program's stores at this column of its own. It fails if they need the 0 of a load that is never made.
    bool addPiece(const Program& program, Index column) {
        std::vector<Value> values = program.values;
        std::vector<ValueId> standIns(values.size());
        std::vector<bool> isMasked(values.size());
        for (ValueId id = 0; id < std::ssize(values); ++id) {
            Value& value = values[id];
            for (ValueId& operand : value.operands)
                operand = standIns[operand];
            isMasked[id] = !moveTo(program.space, column, value);
            standIns[id] = chosenOperand(values, value, isMasked[id]).value_or(id);
        }

        std::vector<bool> isNeeded(values.size());
        for (const TensorStore& store : program.stores)
            isNeeded[standIns[store.value]] = true;
        for (auto id = std::ssize(values) - 1; id >= 0; --id)
            for (const ValueId operand : values[id].operands)
                isNeeded[operand] = isNeeded[operand] || isNeeded[id];

        std::vector<ValueId> numbers(values.size());
        for (ValueId id = 0; id < std::ssize(values); ++id) {
            if (!isNeeded[id])
                continue;
            if (isMasked[id])
                return false;
            for (ValueId& operand : values[id].operands)
                operand = numbers[operand];
            numbers[id] = add(std::move(values[id]));
        }
        for (TensorStore store : program.stores) {
            store.value = numbers[standIns[store.value]];
            store.offset = m_algebra.substitute(store.offset, program.space.column, column);
            m_result.stores.push_back(std::move(store));
        }
        return true;
    }

    const Program& result() const { return m_result; }
    Program take() { return std::move(m_result); }

private:
    /// Drops the conditions that always hold there. Returns false if one of them never does.
    bool moveTo(const IterationSpace& space, Index column, Value& value) const {
        value.index = m_algebra.substitute(value.index, space.column, column);
        for (Index& condition : value.guard)
            condition = m_algebra.substitute(condition, space.column, column);
        std::erase_if(value.guard, [&](Index condition) { return m_algebra.isNeverNegative(condition); });
        std::ranges::sort(value.guard);
        return std::ranges::none_of(value.guard, [&](Index left) { return m_algebra.isAlwaysNegative(left); });
    }

    /// The operand that a choice is known to take.
    std::optional<ValueId> chosenOperand(const std::vector<Value>& values, const Value& value, bool isMasked) const {
        if (value.kind == Value::Kind::Select && (isMasked || value.guard.empty()))
            return value.operands[isMasked ? 1 : 0];
        if (value.kind == Value::Kind::Compute && value.op == Op::Where)
            if (const Value& test = values[value.operands[0]]; test.kind == Value::Kind::Constant)
                return value.operands[realOf(m_graph[test.node].constant) != 0 ? 1 : 2];
        return std::nullopt;
    }

    /// Returns the equal value if the result has one already.
    ValueId add(Value value) {
        const Key key{value.kind,     value.node, value.parameter.source, value.op, value.index,
                      value.operands, value.guard};
        const auto [entry, isNew] = m_known.try_emplace(key, static_cast<ValueId>(m_result.values.size()));
        if (!isNew)
            return entry->second;
        if (value.kind == Value::Kind::ColumnReduce) {
            m_result.columnReductions.push_back(entry->second);
        } else {
            value.dependence = m_algebra[value.index].dependence;
            value.afterRows = false;
            for (const Index condition : value.guard)
                value.dependence |= m_algebra[condition].dependence;
            for (const ValueId operand : value.operands) {
                value.dependence |= m_result[operand].dependence;
                value.afterRows |= m_result[operand].afterRows;
            }
        }
        m_result.values.push_back(std::move(value));
        return entry->second;
    }

    using Key = std::tuple<Value::Kind, NodeId, Parameter::Source, Op, Index, std::vector<ValueId>, Guard>;

    const Graph& m_graph;
    IndexAlgebra& m_algebra;
    Program m_result;
    std::map<Key, ValueId> m_known;
};

bool canUnroll(const Context& context, const Program& program) {
    const auto staysInPlace = [](const Value& value) {
        return value.kind == Value::Kind::Position || value.sharesStateOf.has_value();
    };
    return context.open == nullptr && program.stages == 0 && program.products.empty() &&
           program.space.elements() >= minElementsPerSm * context.target.multiprocessors &&
           program.values.size() <= maxValues && std::ranges::none_of(program.values, staysInPlace);
}

std::optional<Program> withChoicesUnrolled(const Context& context, const Program& program) {
    const int instructions = instructionsOfElement(program);
    if (instructions < minSavedInstructions || !canUnroll(context, program))
        return std::nullopt;
    // The last choice is the nearest to the stores, and so has the most work behind it.
    const auto choice = std::find_if(program.values.rbegin(), program.values.rend(), [&](const Value& value) {
        return value.kind == Value::Kind::Select && context.algebra[value.guard[0]].dependence == onColumn;
    });
    if (choice == program.values.rend())
        return std::nullopt;
    const std::optional<Pieces> pieces = piecesDeciding(context.algebra, program.space, choice->guard[0]);
    if (!pieces)
        return std::nullopt;
    PieceUnroller unroller(context, pieces->space);
    if (!unroller.addPieces(program, *pieces))
        return std::nullopt;
    Program result = unroller.take();
    const bool saves = instructionsOfElement(result) <= pieces->count * (instructions - minSavedInstructions);
    return saves && result.reduces() == program.reduces() ? std::optional(std::move(result)) : std::nullopt;
}

/// Counts the loads of tensors that are at least as large as the iteration space.
int64_t largeLoadCount(const Graph& graph, const Program& program) {
    return std::ranges::count_if(program.values, [&](const Value& value) {
        return value.kind == Value::Kind::Load && elementCount(graph[value.node].shape) >= program.space.columns;
    });
}

/// One Program for both, if `part` loads what the pieces of `whole` do.
std::optional<Program> withSharedLoads(const Context& context, const Program& whole, const Program& part) {
    const int64_t count = whole.space.columns / part.space.columns;
    if (count < 2 || count > maxPieces || whole.space.columns % part.space.columns != 0 || whole.reduces() ||
        part.reduces() || !canUnroll(context, whole) || !canUnroll(context, part))
        return std::nullopt;
    std::set<int64_t> lengths;
    for (const Value& value : part.values)
        if (value.kind == Value::Kind::Load)
            lengths.merge(spansOf(context.algebra, part.space, value.index));
    for (const Value& value : whole.values)
        for (const Index condition : value.guard)
            for (const int64_t span : spansOf(context.algebra, whole.space, condition))
                if (span % count == 0)
                    lengths.insert(span / count);
    for (const int64_t length : lengths) {
        PieceUnroller unroller(context, part.space);
        if (length % pieceMultiple != 0 || !unroller.addPieces(whole, {length, count, part.space}))
            continue;
        const int64_t apart = largeLoadCount(context.graph, unroller.result()) + largeLoadCount(context.graph, part);
        if (unroller.addPiece(part, part.space.column) && largeLoadCount(context.graph, unroller.result()) < apart)
            return unroller.take();
    }
    return std::nullopt;
}

} // namespace

void unrollPieces(const Context& context, std::vector<Program>& programs) {
    // The Programs are in the order of falling size, so a whole and its part are neighbours.
    for (size_t i = 0; i < programs.size(); ++i) {
        std::optional<Program> unrolled;
        if (i + 1 < programs.size())
            unrolled = withSharedLoads(context, programs[i], programs[i + 1]);
        if (unrolled)
            programs.erase(programs.begin() + static_cast<std::ptrdiff_t>(i) + 1);
        else
            unrolled = withChoicesUnrolled(context, programs[i]);
        if (unrolled)
            programs[i] = std::move(*unrolled);
    }
}

} // namespace fuselens
