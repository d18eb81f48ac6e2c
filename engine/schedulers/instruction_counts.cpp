#include "engine/schedulers/instruction_counts.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

namespace fuselens {
namespace {

/// A 64-bit op takes two instructions, or issues at half the rate.
constexpr double wideFactor = 2;
/// A 64-bit function of the math library is a longer polynomial too.
constexpr double wideFunctionFactor = 4;
/// A gather checks and clamps its 64-bit position.
constexpr double positionInstructions = 8;
/// A vector's own index and its test against the end take this many, and a mask takes two more for each lane.
constexpr double vectorIndexInstructions = 3;
constexpr double maskInstructions = 2;
/// A division by a constant is a multiplication and a shift, and its remainder a multiply-add.
constexpr double quotientInstructions = 3.5;
constexpr double shiftInstructions = 1.5;
/// A condition of a guard is a comparison and a share of a branch.
constexpr double conditionInstructions = 2;
/// A bound of a run of lanes is clamped, shifted into a mask, and joined with the others.
constexpr double boundInstructions = 5;
/// A lane of a run tests its bit of a mask, and a load also picks its run's offset.
constexpr double laneTestInstructions = 1.5;
/// A load under a guard branches, and clears its vector on the other path.
constexpr double guardedLoadInstructions = 3;
/// The rest of an index is multiply-adds, which the float lanes take.
constexpr double integerShareOfIndices = 0.6;
/// A divisor that is the same along the row has its reciprocal computed once. Each quotient is still corrected, and
/// tested for overflow.
constexpr InstructionCount sharedDivisorInstructions = {6, 3};
/// These run on the integer lanes, even for floats.
constexpr std::array logicOps = {Op::Cast, Op::Where, Op::Relu, Op::Minimum, Op::Maximum, Op::Sign};

bool isMultiplyAdd(Op op) {
    return std::ranges::count(multiplyAdds, op, &MultiplyAdd::fused) > 0;
}

/// The instructions that add one term to a reduction's state.
double termInstructions(const Node& reduction) {
    constexpr double momentInstructions = 3;
    constexpr double exponentialInstructions = 5;
    return isMoment(reduction.reduction)     ? momentInstructions
           : reduction.is(Reduction::SumExp) ? exponentialInstructions
                                             : 1;
}

/// Counts each quotient once, however many indices share it.
class IndexCounter {
public:
    IndexCounter(const IndexAlgebra& algebra, int width, const Reuse& reuse)
        : m_algebra(algebra), m_width(width), m_reuse(reuse) {}

    double instructionsOf(Index index) {
        if (!m_indices.insert(index).second)
            return 0;
        double instructions = 0;
        for (const Term& term : m_algebra[index].terms) {
            const Atom& atom = m_algebra.atom(term.atom);
            instructions += timesOf(atom) / 2;
            if (atom.divisor != 0 && m_quotients.insert(term.atom).second)
                instructions += instructionsOf(atom.numerator) +
                                timesOf(atom) * (std::has_single_bit<uint64_t>(atom.divisor) ? shiftInstructions
                                                                                             : quotientInstructions);
        }
        return instructions;
    }

    double instructionsOf(const Guard& guard) {
        double instructions = 0;
        for (const Index condition : guard)
            if (m_algebra[condition].range.low < 0 && !m_indices.contains(condition))
                instructions +=
                    instructionsOf(condition) + conditionInstructions * timesOf(m_algebra[condition].dependence);
        return instructions;
    }

    /// A value's offset and guard, and what a load of single lanes spends on their addresses and on packing them.
    double instructionsOf(const Value& value, const Access& access) {
        const bool isLoad = value.kind == Value::Kind::Load;
        const double pieces = std::max(m_width / access.width, 1);
        const bool gathersLanes = isLoad && access.form == Access::Form::Scattered;
        const double share = m_reuse.shareOf(value.dependence);
        double instructions = gathersLanes ? share * pieces * (access.width * bytesOf(value.type) < 4 ? 2 : 1) : 0;
        if (!access.runs)
            return instructions + instructionsOf(value.index) + instructionsOf(value.guard) +
                   (isLoad && !value.guard.empty() ? share * guardedLoadInstructions : 0);
        // A mask that is the same for every vector is folded into the code.
        bool varies = false;
        const auto countBound = [&](Index bound) {
            const bool isKnown = m_algebra[bound].dependence == 0;
            varies |= !isKnown;
            if (!isKnown && !m_indices.contains(bound))
                instructions += instructionsOf(bound) + share * boundInstructions;
        };
        const std::vector<LaneRun>& runs = access.runs->runs;
        for (const LaneRun& run : runs) {
            instructions += isLoad ? instructionsOf(run.offset.start) : 0;
            for (const LaneLine& condition : run.guard)
                countBound(condition.start);
        }
        if (runs.size() > 1)
            countBound(access.runs->firstLength);
        const double tests = isLoad ? pieces * static_cast<double>(runs.size()) : m_width;
        return instructions + (varies ? share * tests * laneTestInstructions : 0);
    }

private:
    double timesOf(Dependence dependence) const {
        return m_reuse.shareOf(dependence) * (dependence & onLane ? m_width : 1);
    }
    /// The lane itself is a constant once its loop is unrolled.
    double timesOf(const Atom& atom) const {
        return (atom.dependence & onLane) && !atom.isQuotient() ? 0 : timesOf(atom.dependence);
    }

    const IndexAlgebra& m_algebra;
    int m_width;
    Reuse m_reuse;
    std::set<Index> m_indices;
    std::set<int> m_quotients;
};

InstructionCount ofIndices(double instructions) {
    return {instructions, integerShareOfIndices * instructions};
}

/// One instruction rounds two floats to 16 bits and packs them. A result that is used again needs one to itself.
bool isOnlyStored(const Program& program, ValueId id, const std::vector<bool>& isOperand) {
    return !isOperand[id] && std::ranges::count(program.stores, id, &TensorStore::value) > 0;
}

/// The instructions that compute one element of a value. A load's are left to its access.
InstructionCount instructionsOf(const Context& context, const Program& program, const Value& value) {
    switch (value.kind) {
    case Value::Kind::Constant:
    case Value::Kind::Parameter: return {};
    // Half of Philox is multiplications, which the float lanes take.
    case Value::Kind::Random: return {randomNumberCost, double{randomNumberCost} / 2};
    case Value::Kind::Position: return {positionInstructions, positionInstructions};
    case Value::Kind::Load:
    case Value::Kind::Select: return {1, 1};
    case Value::Kind::Compute: break;
    default: return {1, 0};
    }
    const DType from = program[value.operands.back()].type;
    if (value.node != noNode && context.graph[value.node].fusedIntoSum)
        return {};
    if (value.op == Op::Div && from == DType::Float && (value.dependence & onColumn) &&
        !(program[value.operands[1]].dependence & onColumn))
        return sharedDivisorInstructions;
    double cost = infoOf(value.op).cost;
    if (bytesOf(from) >= bytesOf(DType::Double))
        cost *= cost > 1 ? wideFunctionFactor : wideFactor;
    const bool isLogic = !isFloating(value.type) || std::ranges::count(logicOps, value.op) > 0;
    return {cost, isLogic ? cost : 0};
}

} // namespace

InstructionCount& InstructionCount::operator+=(const InstructionCount& more) {
    all += more.all;
    integer += more.integer;
    return *this;
}

double Reuse::shareOf(Dependence dependence) const {
    switch (dependence & (onRow | onColumn | onPosition)) {
    case 0: return 0;
    case onRow: return 1 / ofRow;
    case onColumn: return 1 / ofColumn;
    default: return 1;
    }
}

InstructionCount vectorInstructions(const Context& context, const ScheduledProgram& part, const RowPass& pass,
                                    const Reuse& reuse, const TiledAccesses& tiled) {
    const Vectorised& along = part.along;
    const Program& program = along.program;
    const int width = along.lanes.width;
    const Vectorised& across = tiled.vectors != nullptr ? *tiled.vectors : along;
    const auto* rows = std::get_if<RowSchedule>(&part.schedule);
    IndexCounter alongIndices(context.algebra, width, reuse);
    IndexCounter acrossIndices(context.algebra, across.lanes.width, tiled.reuse);
    const double acrossShare = static_cast<double>(width) / across.lanes.width;
    std::vector<bool> isOperand(program.values.size());
    for (const ValueId id : pass.values)
        for (const ValueId operand : program[id].operands)
            isOperand[operand] = true;

    double indices = vectorIndexInstructions + (along.ragged ? maskInstructions * width : 0);
    InstructionCount count;
    for (const ValueId id : pass.values) {
        const Value& value = program[id];
        const bool isTiled = std::ranges::count(tiled.loads, id) > 0;
        indices += isTiled ? acrossShare * acrossIndices.instructionsOf(across.program[id], across.loads[id])
                           : alongIndices.instructionsOf(value, along.loads[id]);
        // A byte is unpacked by an instruction of its own, and a wider element by the cast that follows.
        if (value.kind == Value::Kind::Load && bytesOf(value.type) > 1)
            continue;
        double times = along.varies[id] ? width : 1;
        // One call of Philox gives four numbers, of which a thread that is not in step with it uses one.
        if (value.kind == Value::Kind::Random && (along.loads[id].form == Access::Form::Scattered || width < 4) &&
            !(rows != nullptr && std::ranges::binary_search(rows->staging.loads, id)))
            times *= 3;
        if (value.op == Op::Cast && isNarrow(value.type) && isOnlyStored(program, id, isOperand))
            times /= 2;
        // A reduction has no registers to spare for its unpacked weights, so it unpacks them for each row.
        if (!program.reduces())
            times *= reuse.shareOf(value.dependence);
        count += instructionsOf(context, program, value) * times;
    }
    for (const ValueId id : pass.reductions)
        count.all += width * termInstructions(context.graph[program[id].node]);
    for (const int number : pass.stores) {
        const TensorStore& store = program.stores[number];
        indices += std::ranges::count(tiled.stores, number) > 0
                       ? acrossShare * acrossIndices.instructionsOf(across.program.stores[number].offset)
                       : alongIndices.instructionsOf(store.offset);
        indices += bytesOf(program[store.value].type) == 1 ? width : 0;
    }
    return count += ofIndices(indices);
}

InstructionCount scalarInstructions(const Context& context, const Program& program, Dependence dependence) {
    IndexCounter indices(context.algebra, 1, {});
    InstructionCount count;
    for (const Value& value : program.values) {
        if (value.dependence != dependence)
            continue;
        count += instructionsOf(context, program, value);
        count += ofIndices(indices.instructionsOf(value, {}));
    }
    return count;
}

double mergedWords(const Node& reduction) {
    constexpr double momentWords = 5;
    constexpr double exponentialWords = 4;
    const double words = isMoment(reduction.reduction)     ? momentWords
                         : reduction.is(Reduction::SumExp) ? exponentialWords
                                                           : 1;
    return words * (bytesOf(accumulatorType(reduction.type)) == bytesOf(DType::Double) && !isMoment(reduction.reduction)
                        ? wideFactor
                        : 1);
}

double flopsOf(const Program& program) {
    const IterationSpace& space = program.space;
    double flops = 0;
    for (const Value& value : program.values) {
        const bool reduces = value.kind == Value::Kind::RowReduce || value.kind == Value::Kind::ColumnReduce ||
                             value.kind == Value::Kind::RowScan;
        const bool computes = value.kind == Value::Kind::Compute && value.op != Op::Cast && value.op != Op::Set;
        if (!isFloating(value.type) || (!reduces && !computes))
            continue;
        const Dependence extent = reduces ? onRow | onColumn : value.dependence;
        flops += (computes && isMultiplyAdd(value.op) ? 2 : 1) *
                 static_cast<double>(space.groups * (extent & onRow ? space.rows : 1) *
                                     (extent & onColumn ? space.columns : 1));
    }
    return flops;
}

} // namespace fuselens
