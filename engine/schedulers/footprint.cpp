#include "engine/schedulers/footprint.h"

#include "engine/schedulers/vectorise.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Beyond this many instructions, holding a value beats computing it again, though it takes more room.
constexpr int maxRecomputationCost = 48;
/// The limit is lower where a Program has more than `busyOperationsPerByte`, since its arithmetic then takes about as
/// long as its memory traffic. That holds for rows of up to `maxBusyColumns`, which have room for wider values.
constexpr int maxBusyRecomputationCost = 20;
constexpr double busyOperationsPerByte = 7;
constexpr int64_t maxBusyColumns = 4096;
/// A tensor that is smaller than this fraction of the iteration space is assumed to come from a cache.
constexpr int cachedFraction = 16;
/// A byte costs this many times more in an uncoalesced scalar access than in an uncoalesced vector.
constexpr int uncoalescedPenalty = 4;
/// This estimates the instructions that check and clamp a 64-bit index, and the uncoalesced load that follows.
constexpr int gatherCost = 16;

int costOf(const Value& value) {
    switch (value.kind) {
    case Value::Kind::Compute: return infoOf(value.op).cost;
    case Value::Kind::Random: return randomNumberCost;
    case Value::Kind::Constant:
    case Value::Kind::Parameter: return 0;
    default: return 1;
    }
}

int64_t countOf(const IterationSpace& space, Dependence dependence) {
    return space.groups * (dependence & onRow ? space.rows : 1) * (dependence & onColumn ? space.columns : 1);
}

/// The instructions of the whole Program. What the lanes of a vector share, such as a channel's scale, counts once.
double operationsOf(const Context& context, const Program& program) {
    const IterationSpace& space = program.space;
    std::vector<bool> varies;
    double operations = 0;
    for (const Value& value : program.values) {
        const bool isIndexed = context.algebra[value.index].dependence & onPosition;
        const bool gathersElements =
            value.kind == Value::Kind::Load && isIndexed && stepOf(context.algebra, value.index, space.column) != 1;
        const bool isAlongColumns = value.dependence & onColumn;
        const bool mayBeShared = value.kind == Value::Kind::Compute || (value.kind == Value::Kind::Load && !isIndexed);
        varies.push_back(isAlongColumns &&
                         (!mayBeShared || !value.guard.empty() ||
                          std::ranges::any_of(value.operands, [&](ValueId id) { return varies[id]; }) ||
                          variesWithinVector(context.algebra, space, value.index)));
        operations += double(gathersElements ? gatherCost : costOf(value)) * double(countOf(space, value.dependence)) /
                      (isAlongColumns && !varies.back() ? maxLanes : 1);
    }
    return operations;
}

/// Whether keeping the value takes less than keeping the loads that it comes from and computing it again.
bool isWorthHolding(const Program& program, ValueId id, int maxCost) {
    if (!isPerElement(program, program[id]))
        return false;
    int sourceBytes = 0;
    int cost = 0;
    std::set<ValueId> seen{id};
    for (std::vector<ValueId> pending{id}; !pending.empty();) {
        const Value& value = program[pending.back()];
        pending.pop_back();
        cost += costOf(value);
        if (value.kind == Value::Kind::Random || cost > maxCost)
            return true;
        if (value.kind == Value::Kind::Load) {
            sourceBytes += bytesOf(value.type);
            continue;
        }
        for (const ValueId operand : value.operands)
            if (isPerElement(program, program[operand]) && seen.insert(operand).second)
                pending.push_back(operand);
    }
    return program[id].kind == Value::Kind::Load || bytesOf(program[id].type) < sourceBytes;
}

std::vector<RowPass> assignToPasses(const Program& program) {
    std::vector<RowPass> passes(std::max(program.stages, 1));
    const auto passOf = [&](ValueId value) -> RowPass& {
        passes.resize(std::max<size_t>(passes.size(), program[value].stage + 1));
        return passes[program[value].stage];
    };
    for (const auto* reductions : {&program.rowReductions, &program.columnReductions, &program.rowScans})
        for (const ValueId id : *reductions)
            passOf(program[id].operands[0]).reductions.push_back(id);
    for (int i = 0; i < std::ssize(program.stores); ++i)
        if (program.stores[i].level == Level::Element)
            passOf(program.stores[i].value).stores.push_back(i);
    return passes;
}

void findPassValues(const Program& program, bool hold, Footprint& footprint) {
    const bool isBusy = footprint.operations > busyOperationsPerByte * static_cast<double>(footprint.bytes) &&
                        program.space.columns <= maxBusyColumns;
    const int maxCost = isBusy ? maxBusyRecomputationCost : maxRecomputationCost;
    std::vector<int> lastPass(program.values.size(), -1);
    std::set<ValueId> held;
    for (int number = 0; number < std::ssize(footprint.passes); ++number) {
        RowPass& pass = footprint.passes[number];
        std::vector<ValueId> pending;
        pending.reserve(pass.reductions.size() + pass.stores.size());
        for (const ValueId id : pass.reductions)
            pending.push_back(program[id].operands[0]);
        for (const int store : pass.stores)
            pending.push_back(program.stores[store].value);
        while (!pending.empty()) {
            const ValueId id = pending.back();
            pending.pop_back();
            if (lastPass[id] == number || !(program[id].dependence & onColumn) || held.contains(id) ||
                program[id].kind == Value::Kind::RowScan)
                continue;
            if (hold && lastPass[id] >= 0 && isWorthHolding(program, id, maxCost)) {
                held.insert(id);
                footprint.heldBytes += bytesOf(program[id].type);
                continue;
            }
            lastPass[id] = number;
            pass.values.push_back(id);
            pending.insert(pending.end(), program[id].operands.begin(), program[id].operands.end());
        }
        std::ranges::sort(pass.values);
    }
    footprint.held.assign(held.begin(), held.end());
}

/// Whether a warp should take 32 rows. A thread can then still move vectors along its row, which use half a sector
/// each. The other way round, each element of a column-major tensor takes a whole sector. So a few column-major bytes
/// decide, as long as there are enough rows to keep the memory busy.
bool prefersColumnMajor(const Context& context, const Program& program) {
    constexpr int64_t minRowsPerSm = 16; // Half of the SMs then get a warp, and they can draw most of the bandwidth.
    const IterationSpace& space = program.space;
    if (!program.reduces() || !program.columnReductions.empty() || !program.products.empty())
        return false;
    int loadVotes = 0;
    int votes = 0;
    const auto vote = [&](Index offset, int bytes, bool isLoad) {
        const int side = stepOf(context.algebra, offset, space.column) == 1 ? -1
                         : runsAlongRows(context.algebra, space, offset)    ? 1
                                                                            : 0;
        loadVotes += isLoad ? side * bytes : 0;
        votes += staysInCache(context.algebra, space, offset) ? 0 : side * bytes * (side > 0 ? uncoalescedPenalty : 1);
    };
    for (const Value& value : program.values)
        if (value.kind == Value::Kind::Load && isPerElement(program, value))
            vote(value.index, bytesOf(value.type), true);
    for (const TensorStore& store : program.stores)
        if (store.level == Level::Element)
            vote(store.offset, bytesOf(context.graph[store.node].type), false);
    return loadVotes > 0 || (votes > 0 && space.rows >= minRowsPerSm * context.target.multiprocessors);
}

bool streamsOnlyColumns(const Context& context, const Program& program) {
    const IterationSpace& space = program.space;
    bool isSo = std::ranges::count(program.values, Value::Kind::Position, &Value::kind) == 0;
    forEachAccess(program, [&](Index offset, NodeId) {
        isSo &= runsAlongRows(context.algebra, space, offset) || staysInCache(context.algebra, space, offset) ||
                context.algebra[offset].dependence != (onRow | onColumn);
    });
    return isSo;
}

} // namespace

bool isPerElement(const Program& program, const Value& value) {
    return (value.dependence & onColumn) && ((value.dependence & onRow) || program.space.rows == 1);
}

bool isPrefetchable(const Program& program, const Value& value) {
    return value.kind == Value::Kind::Load &&
           std::ranges::none_of(value.operands, [&](ValueId id) { return program[id].dependence & onColumn; });
}

bool travelsWithRow(const Value& value) {
    return value.kind == Value::Kind::Load && value.dependence == onRow && value.operands.empty() &&
           value.guard.empty() && bytesOf(value.type) >= 4;
}

int columnLoadBytes(const Program& program) {
    int bytes = 0;
    for (const Value& value : program.values)
        bytes += value.kind == Value::Kind::Load && value.dependence == onColumn ? bytesOf(value.type) : 0;
    return bytes;
}

DType accumulatorType(DType type) {
    return type == DType::Bool ? DType::Int32 : computeTypeOf(type);
}

int accumulatorBytes(const Node& reduction) {
    const int words = isMoment(reduction.reduction) ? 4 : reduction.is(Reduction::SumExp) ? 2 : 1;
    return words * bytesOf(accumulatorType(reduction.type));
}

int64_t stepOf(const IndexAlgebra& algebra, Index offset, Index variable, int64_t to) {
    return algebra.evaluate(offset, {{variable, to}}) - algebra.evaluate(offset, {});
}

bool runsAlongRows(const IndexAlgebra& algebra, const IterationSpace& space, Index offset) {
    return stepOf(algebra, offset, space.row) == 1 && std::abs(stepOf(algebra, offset, space.column)) > 1;
}

std::vector<int64_t> periodsOf(const IndexAlgebra& algebra, const IterationSpace& space, Index offset) {
    std::set periods{space.columns};
    for (const int id : algebra.atomsOf(offset))
        if (const Atom& atom = algebra.atom(id); atom.isQuotient() && atom.numerator == space.column)
            periods.insert(atom.divisor.hint());
    return {periods.begin(), periods.end()};
}

bool variesWithinVector(const IndexAlgebra& algebra, const IterationSpace& space, Index offset) {
    return (algebra[offset].dependence & onColumn) &&
           (stepOf(algebra, offset, space.column) != 0 || periodsOf(algebra, space, offset)[0] % maxLanes != 0);
}

bool staysInCache(const IndexAlgebra& algebra, const IterationSpace& space, Index offset) {
    const Range reach = algebra[offset].range;
    return cachedFraction * (reach.high - reach.low) < space.sizes.rows.hint() * space.sizes.columns.hint();
}

int64_t tensorBytes(const Context& context, NodeId id) {
    const Node& node = context.graph[id];
    return std::min(elementCount(node.shape), storageSpan(node.shape, context.layouts[id].strides)) *
           bytesOf(node.type);
}

void addLoadedBytes(const Context& context, const Program& program, std::map<NodeId, int64_t>& bytes) {
    for (const Value& value : program.values) {
        if (value.kind != Value::Kind::Load)
            continue;
        const Range reach = context.algebra[value.index].range;
        const int64_t terms = context.algebra[value.index].dependence & onTerm ? widestRowProduct : 1;
        const int64_t count = std::min(countOf(program.space, value.dependence) * terms, reach.high - reach.low + 1);
        bytes[value.node] = std::min(bytes[value.node] + count * bytesOf(value.type), tensorBytes(context, value.node));
    }
}

Footprint footprintOf(const Context& context, const Program& program, bool hold) {
    const IterationSpace& space = program.space;
    Footprint footprint{.passes = assignToPasses(program), .operations = operationsOf(context, program)};
    for (const ValueId id : program.columnReductions)
        footprint.accumulatorBytes += accumulatorBytes(context.graph[program[id].node]);

    for (ValueId id = 0; id < std::ssize(program.values); ++id) {
        const Value& value = program[id];
        footprint.rowValueBytes += travelsWithRow(value) ? bytesOf(value.type) : 0;
        if (value.kind == Value::Kind::Load && isPerElement(program, value) &&
            !staysInCache(context.algebra, space, value.index)) {
            footprint.streamed.push_back(id);
            footprint.streamedBytes += bytesOf(value.type);
        }
    }
    footprint.isColumnMajor = prefersColumnMajor(context, program);
    footprint.isWhollyColumnMajor = footprint.isColumnMajor && streamsOnlyColumns(context, program);

    std::map<NodeId, int64_t> loaded;
    addLoadedBytes(context, program, loaded);
    for (const auto& [node, bytes] : loaded)
        footprint.bytes += bytes;
    for (const TensorStore& store : program.stores) {
        footprint.storedBytes += store.level == Level::Element ? bytesOf(context.graph[store.node].type) : 0;
        const Dependence extent = store.level == Level::Row ? onRow : store.level == Level::Column ? onColumn : ~0U;
        footprint.bytes += std::min(countOf(space, extent) * bytesOf(context.graph[store.node].type),
                                    tensorBytes(context, store.node));
    }
    findPassValues(program, hold, footprint);
    return footprint;
}

} // namespace fuselens
