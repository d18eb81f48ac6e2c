#include "engine/schedulers/staging.h"

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

/// The banks of shared memory repeat after this many bytes.
constexpr int bankBytes = 128;
/// The tiles may take this share of a block's shared memory. A ring and the exchanges between warps need the rest.
constexpr double tileShareOfShared = 0.6;
/// A transposed tile needs this many rows for its runs to fill a sector, and a flat one half as many to be aligned.
constexpr int minTransposedRows = 16;
/// The bucket of open rows up to this length also holds those of one element, which gain nothing from a tile.
constexpr int64_t longestUnstagedBucket = 16;

template <typename IsStaged>
Staging stageWhere(const Program& program, Staging::Kind kind, IsStaged isStaged) {
    Staging staging;
    for (ValueId id = 0; id < std::ssize(program.values); ++id) {
        const Value& value = program[id];
        const bool isLoad = value.kind == Value::Kind::Load && value.operands.empty();
        const bool isRandom = value.kind == Value::Kind::Random && kind == Staging::Kind::Flat &&
                              std::ranges::none_of(value.operands, [&](ValueId of) { return program[of].dependence; });
        if ((isLoad || isRandom) && isPerElement(program, value) && isStaged(value.index, value.node, value.guard)) {
            staging.loads.push_back(id);
            staging.loadedBytes += isLoad ? bytesOf(value.type) : 0;
            staging.bytes += bytesOf(value.type);
        }
    }
    for (int number = 0; number < std::ssize(program.stores); ++number) {
        const TensorStore& store = program.stores[number];
        if (store.level == Level::Element && isStaged(store.offset, store.node, store.guard)) {
            staging.stores.push_back(number);
            staging.bytes += bytesOf(program[store.value].type);
        }
    }
    staging.kind = staging.bytes > 0 ? kind : Staging::Kind::None;
    return staging;
}

/// The accesses that go straight through their tensor, row after row.
Staging denseAccesses(const Context& context, const Program& program) {
    const Index position = context.algebra.add(program.space.column, program.space.row, program.space.sizes.columns);
    return stageWhere(program, Staging::Kind::Flat, [&](Index offset, NodeId node, const Guard& guard) {
        const bool isAligned =
            context.graph[node].kind == Kind::Random || context.layouts[node].alignment >= widestAccessBytes;
        return offset == position && guard.empty() && isAligned;
    });
}

/// Leaves out the accesses that are not staged, since vectorising them would be wasted work.
Program stagedAccessesOf(IndexAlgebra& algebra, Program program, const Staging& staging) {
    const bool isFlat = staging.kind == Staging::Kind::Flat;
    if (isFlat)
        program.space = makeIterationSpace(algebra, 1, program.space.sizes.rows * program.space.sizes.columns);
    for (ValueId id = 0; id < std::ssize(program.values); ++id) {
        Value& value = program.values[id];
        if (value.dependence != 0 && !std::ranges::binary_search(staging.loads, id))
            value = {};
        else if (value.dependence != 0 && isFlat)
            value.index = program.space.column;
    }
    for (int number = 0; number < std::ssize(program.stores); ++number) {
        if (!std::ranges::binary_search(staging.stores, number))
            program.stores[number].level = Level::Column;
        else if (isFlat)
            program.stores[number].offset = program.space.column;
    }
    return program;
}

} // namespace

int64_t Staging::groupPitch(int elementBytes) const {
    const int width = vectors.lanes.width;
    if (kind == Kind::Flat)
        return width * tileColumns;
    // A warp scatters into several groups at once, and into this many bytes of each.
    const int64_t warpBytes =
        roundUp(ceilDiv(int64_t{warpThreads} * width, tileRows) * elementBytes, widestAccessBytes);
    const int64_t groupBytes = width * tileColumns * elementBytes;
    const int64_t padding = ((warpBytes - groupBytes) % bankBytes + bankBytes) % bankBytes;
    return (groupBytes + padding) / elementBytes;
}

int64_t Staging::tileBytes(int elementBytes) const {
    return roundUp(ceilDiv(tileRows * groupPitch(elementBytes), vectors.lanes.width) * elementBytes, widestAccessBytes);
}

Staging columnMajorAccesses(const Context& context, const Program& program) {
    return stageWhere(program, Staging::Kind::Transposed, [&](Index offset, NodeId, const Guard&) {
        return runsAlongRows(context.algebra, program.space, offset) &&
               !staysInCache(context.algebra, program.space, offset);
    });
}

Staging findStaging(const Context& context, const Program& program) {
    const IterationSpace& space = program.space;
    if (space.rows < minTransposedRows / 2 || space.columns < 2)
        return {};
    Staging staging = columnMajorAccesses(context, program);
    // Only a flat run can have rows of an open length. Its tile has room for the longest of their bucket.
    if (space.sizes.columns.isOpen() && (staging || space.columns <= longestUnstagedBucket))
        return {};
    if (program.rowReductions.empty()) // A block then takes as few columns as it likes.
        return staging;
    if (space.columns > maxStagedColumns)
        return {};
    bool hasUnalignedRows = false;
    forEachAccess(program, [&](Index offset, NodeId node) {
        const bool isPerElement = context.algebra[offset].dependence == (onRow | onColumn);
        const int alignedColumns = std::min(widestAccessBytes / bytesOf(context.graph[node].type), maxLanes);
        hasUnalignedRows |= isPerElement && knownFactor(space.sizes.columns) % alignedColumns != 0;
    });
    if (!staging && hasUnalignedRows)
        staging = denseAccesses(context, program);
    const int rows = staging.kind == Staging::Kind::Flat ? minTransposedRows / 2 : minTransposedRows;
    const auto room = static_cast<int64_t>(static_cast<double>(context.target.sharedPerBlock) * tileShareOfShared);
    return rows * space.columns * staging.bytes <= room ? staging : Staging{};
}

void chooseStagedVectors(const Context& context, const Program& program, int64_t tileRows, Staging& staging) {
    const bool isFlat = staging.kind == Staging::Kind::Flat;
    const Program staged = stagedAccessesOf(context.algebra, program, staging);
    // A vector that came in pieces would have to be put together at once, and could not stay in flight.
    const auto isWhole = [&](const Access& access, DType type) {
        return access.form == Access::Form::Vector && access.width == staging.vectors.lanes.width &&
               (access.width * bytesOf(type) <= widestAccessBytes);
    };
    const int64_t run = tileRows * (isFlat ? knownFactor(program.space.sizes.columns) : 1);
    for (int width = static_cast<int>(std::gcd(run, maxLanes));; width /= 2) {
        const Vectorised& vectors = staging.vectors = vectorise(context, staged, {width, !isFlat});
        const auto loadIsWhole = [&](ValueId id) {
            return program[id].kind == Value::Kind::Random ? width >= 4 : isWhole(vectors.loads[id], program[id].type);
        };
        const auto storeIsWhole = [&](int number) {
            return isWhole(vectors.stores[number], program[program.stores[number].value].type);
        };
        if (width == 1 || ((isFlat || !vectors.ragged) && std::ranges::all_of(staging.loads, loadIsWhole) &&
                           std::ranges::all_of(staging.stores, storeIsWhole)))
            return;
    }
}

int64_t stagedSharedBytes(const Program& program, const Staging& staging) {
    int64_t bytes = 0;
    for (const ValueId id : staging.loads)
        bytes += staging.tileBytes(bytesOf(program[id].type));
    for (const int number : staging.stores)
        bytes += staging.tileBytes(bytesOf(program[program.stores[number].value].type));
    return bytes;
}

} // namespace fuselens
