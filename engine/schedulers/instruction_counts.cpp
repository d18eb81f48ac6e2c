#include "engine/schedulers/instruction_counts.h"

#include <algorithm>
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
    IndexCounter(const IndexAlgebra& algebra, int width) : m_algebra(algebra), m_width(width) {}

    double instructionsOf(Index index) {
        if (!m_indices.insert(index).second)
            return 0;
        double instructions = 0;
        for (const Term& term : m_algebra[index].terms) {
            const Atom& atom = m_algebra.atom(term.atom);
            instructions += atom.dependence & onColumn ? timesOf(atom) / 2 : 0;
            if (atom.divisor != 0 && (atom.dependence & onColumn) && m_quotients.insert(term.atom).second)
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
                instructions += instructionsOf(condition) +
                                conditionInstructions * (m_algebra[condition].dependence & onLane ? m_width : 1);
        return instructions;
    }

    /// A value's offset and guard, and what a load of single lanes spends on their addresses and on packing them.
    double instructionsOf(const Value& value, const Access& access) {
        const bool isLoad = value.kind == Value::Kind::Load;
        const double pieces = std::max(m_width / access.width, 1);
        const bool gathersLanes = isLoad && access.form == Access::Form::Scattered;
        double instructions = gathersLanes ? pieces * (access.width * bytesOf(value.type) < 4 ? 2 : 1) : 0;
        if (!access.runs)
            return instructions + instructionsOf(value.index) + instructionsOf(value.guard);
        // A mask that is the same for every vector is folded into the code.
        bool varies = false;
        const auto countBound = [&](Index bound) {
            const bool isKnown = m_algebra[bound].dependence == 0;
            varies |= !isKnown;
            if (!isKnown && !m_indices.contains(bound))
                instructions += instructionsOf(bound) + boundInstructions;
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
        return instructions + (varies ? tests * laneTestInstructions : 0);
    }

private:
    /// The lane itself is a constant once its loop is unrolled.
    double timesOf(const Atom& atom) const { return !(atom.dependence & onLane) ? 1 : atom.divisor != 0 ? m_width : 0; }

    const IndexAlgebra& m_algebra;
    int m_width;
    std::set<Index> m_indices;
    std::set<int> m_quotients;
};

} // namespace

double instructionsOf(const Context& context, const Program& program, const Value& value) {
    switch (value.kind) {
    case Value::Kind::Constant:
    case Value::Kind::Parameter: return 0;
    case Value::Kind::Random: return randomNumberCost;
    case Value::Kind::Position: return positionInstructions;
    case Value::Kind::Compute: break;
    default: return 1;
    }
    const DType from = program[value.operands.back()].type;
    const double cost = infoOf(value.op).cost;
    // One instruction rounds two floats to 16 bits, and a product is folded into the sum that it feeds.
    if (value.op == Op::Cast && isFloating(value.type) && bytesOf(value.type) == 2)
        return cost / 2;
    if (value.node != noNode && context.graph[value.node].fusedIntoSum)
        return 0;
    // The reciprocal of a divisor that is the same along the row is computed once.
    if (value.op == Op::Div && from == DType::Float && (value.dependence & onColumn) &&
        !(program[value.operands[1]].dependence & onColumn))
        return 1;
    return bytesOf(from) < bytesOf(DType::Double) ? cost : cost * (cost > 1 ? wideFunctionFactor : wideFactor);
}

InstructionCount vectorInstructions(const Context& context, const ScheduledProgram& part, const RowPass& pass,
                                    const TiledAccesses& tiled) {
    const Vectorised& along = part.along;
    const Program& program = along.program;
    const int width = along.lanes.width;
    const Vectorised& across = tiled.vectors != nullptr ? *tiled.vectors : along;
    IndexCounter alongIndices(context.algebra, width);
    IndexCounter acrossIndices(context.algebra, across.lanes.width);
    const double acrossShare = static_cast<double>(width) / across.lanes.width;
    double integer = vectorIndexInstructions + (along.ragged ? maskInstructions * width : 0);
    double other = 0;
    for (const ValueId id : pass.values) {
        const Value& value = program[id];
        const bool isTiled = std::ranges::count(tiled.loads, id) > 0;
        integer += isTiled ? acrossShare * acrossIndices.instructionsOf(across.program[id], across.loads[id])
                           : alongIndices.instructionsOf(value, along.loads[id]);
        // A byte is unpacked by an instruction of its own, and a wider element by the cast that follows.
        if (value.kind == Value::Kind::Load && bytesOf(value.type) > 1)
            continue;
        // One call of Philox gives four numbers, of which a thread that is not in step with it uses one.
        const bool isRandom = value.kind == Value::Kind::Random;
        const bool wastesNumbers = isRandom && (along.loads[id].form == Access::Form::Scattered || width < 4);
        const auto* rows = std::get_if<RowSchedule>(&part.schedule);
        const bool isStaged = rows != nullptr && std::ranges::binary_search(rows->staging.loads, id);
        (isRandom ? integer : other) += instructionsOf(context, program, value) * (along.varies[id] ? width : 1) *
                                        (wastesNumbers && !isStaged ? 3 : 1);
    }
    for (const ValueId id : pass.reductions)
        other += width * termInstructions(context.graph[program[id].node]);
    for (const int number : pass.stores) {
        const TensorStore& store = program.stores[number];
        integer += std::ranges::count(tiled.stores, number) > 0
                       ? acrossShare * acrossIndices.instructionsOf(across.program.stores[number].offset)
                       : alongIndices.instructionsOf(store.offset);
        integer += bytesOf(program[store.value].type) == 1 ? width : 0;
    }
    return {integer + other, integer};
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
