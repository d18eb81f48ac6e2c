#include "engine/schedulers/demand.h"

#include "engine/schedulers/coverage.h"
#include "engine/schedulers/instruction_counts.h"
#include "engine/schedulers/product_demands.h"
#include "engine/schedulers/warp_traffic.h"

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// A tensor up to this size stays in L1, beside the data that streams through.
constexpr int64_t bytesThatStayInL1 = 32 << 10;
/// Every thread finds its place, and reads the kernel's parameters.
constexpr double startInstructions = 20;
/// An iteration over rows advances the row and the ring, and tests for the end.
constexpr double iterationInstructions = 16;
/// A vector of a transpose finds its place in the tile and in the tensors, and tests both for their ends.
constexpr double tileVectorInstructions = 16;
/// A load into a ring also finds its slot, and its whole address in each iteration.
constexpr double ringLoadInstructions = 3;
/// The integer lanes take this share of the instructions that loop, find addresses and merge.
constexpr double integerShareOfBookkeeping = 0.4;
/// One access finds its address, and moves the data.
constexpr double accessInstructions = 2;
/// A word of a reduction's state is shuffled or stored, and then merged.
constexpr double mergeInstructions = 2.5;
/// A thread has the loads of this many vectors in flight, where they are not all issued before its loop.
constexpr double overlappedVectors = 4;
/// A barrier of a cluster takes as long as this many of a block.
constexpr double clusterBarrierCost = 4;

/// Adds one Program's counts to its kernel's.
class DemandCounter {
public:
    DemandCounter(const Context& context, const ScheduledProgram& part, KernelDemand& demand)
        : m_context(context), m_algebra(context.algebra), m_part(part), m_program(part.program),
          m_space(m_program.space), m_footprint(part.footprint), m_rows(std::get_if<RowSchedule>(&part.schedule)),
          m_cover(coverageOf(part)), m_width(part.along.lanes.width), m_demand(demand) {
        const LaunchShape launch = part.launch();
        m_chain.blocks = static_cast<double>(launch.blocks);
        m_warps = m_chain.blocks * static_cast<double>(ceilDiv(launch.threads, warpThreads));
        m_threadVectors = m_cover.iterations * m_cover.steps * m_cover.vectorsPerStep;
    }

    void count() {
        m_chain.instructions =
            startInstructions + (m_cover.iterations > 1 ? iterationInstructions * m_cover.iterations : 0);
        for (const RowPass& pass : m_footprint.passes)
            countPass(pass, &pass == m_footprint.passes.data());
        countRowValues();
        countProducts();
        countColumnSums();
        countBytes();
        m_demand.integerInstructions += (m_work.integer + integerShareOfBookkeeping * m_chain.instructions) * m_warps;
        m_chain.instructions += m_work.all;
        m_demand.instructions += m_chain.instructions * m_warps;
        const bool isUnrolled = m_rows == nullptr || (!m_program.reduces() && m_rows->ringSlots == 0);
        m_demand.bodyRuns += m_warps * (isUnrolled ? 1 : m_cover.iterations * m_cover.steps);
        m_chain.rounds = m_cover.iterations * m_cover.steps;
        m_chain.hasPhases = m_footprint.isPersistent() || m_cover.stagedVectors != nullptr;
        m_chain.prefetches = m_cover.iterations > 1;
        m_demand.chains.push_back(m_chain);
    }

private:
    bool isStreamed(ValueId id) const { return std::ranges::binary_search(m_footprint.streamed, id); }

    bool isStaged(Index offset, bool isListed) const {
        return m_cover.stagedVectors != nullptr &&
               (m_rows != nullptr ? isListed : runsAlongRows(m_algebra, m_space, offset));
    }

    bool isStagedLoad(ValueId id) const {
        return isStaged(m_program[id].index,
                        m_rows != nullptr && std::ranges::binary_search(m_rows->staging.loads, id));
    }

    bool isStagedStore(int number) const {
        return isStaged(m_program.stores[number].offset,
                        m_rows != nullptr && std::ranges::count(m_rows->staging.stores, number) > 0);
    }

    /// Each thread makes so many accesses to shared memory, of this size.
    void countSharedAccesses(double count, int bytes) {
        m_chain.instructions += count * std::max(bytes / widestAccessBytes, 1);
        m_demand.sharedAccesses += count * m_warps * std::max(warpThreads * bytes / lineBytes, 1);
    }

    /// The sectors that a block's tile spans, for each of its elements. Its warps share those through L1.
    double tileSectorsPerElement(Index offset, int bytes) const {
        std::pair near(std::abs(stepOf(m_algebra, offset, m_space.column)),
                       std::min(m_cover.tileColumns, m_space.columns));
        std::pair far(std::abs(stepOf(m_algebra, offset, m_space.row)), std::min(m_cover.tileRows, m_space.rows));
        const auto elements = static_cast<double>(near.second * far.second);
        if (near.first > far.first)
            std::swap(near, far);
        const auto spanOf = [&](const auto& axis) { return (axis.second - 1) * axis.first * bytes + bytes; };
        const int64_t runSectors = std::min(near.second, ceilDiv(spanOf(near), sectorBytes));
        return static_cast<double>(
                   std::min(runSectors * far.second, ceilDiv(spanOf(near) + spanOf(far), sectorBytes))) /
               elements;
    }

    /// Memory moves whole sectors, so it also moves what lies between the elements of a strided view.
    double gapBytesOf(NodeId node) const {
        const Shape& shape = m_context.graph[node].shape;
        const Shape& strides = m_context.layouts[node].strides;
        int64_t least = std::numeric_limits<int64_t>::max();
        for (size_t axis = 0; axis < shape.size(); ++axis)
            if (shape[axis] > 1 && strides[axis] != 0)
                least = std::min(least, std::abs(strides[axis]));
        const int bytes = bytesOf(m_context.graph[node].type);
        return static_cast<double>(tensorBytes(m_context, node)) *
               static_cast<double>(std::min<int64_t>(least, sectorBytes / bytes) - 1);
    }

    struct Reference {
        NodeId node;
        Index offset;
        const Access& access;
        const Access* stagedAccess; ///< It is null unless the access goes through a tile.
        bool isStore;
        double repeats;          ///< Each thread makes it so often, if none of its lanes is idle.
        double guardedShare = 1; ///< Its guard holds this often. Elsewhere it takes instructions, but no memory.
    };

    /// Returns the sectors that one warp's load of so many elements does not find in L1. It is made `times` times.
    double sectorsFromL2(const Reference& reference, const WarpTraffic& traffic, int elements, double times) {
        const auto wholeBytes = static_cast<double>(tensorBytes(m_context, reference.node));
        if (wholeBytes <= bytesThatStayInL1 || times == 0)
            return 0;
        double sectors = traffic.distinctSectors;
        if (m_algebra[reference.offset].dependence & onPosition)
            return sectors;
        const int bytes = bytesOf(m_context.graph[reference.node].type);
        if (m_space.rows > 1)
            sectors = std::min(sectors, tileSectorsPerElement(reference.offset, bytes) * elements);
        else if (sectors > 2 * traffic.fewestSectors)
            sectors = std::min(sectors, elements * sectorsPerElement(m_context, m_program, reference.offset, bytes,
                                                                     m_cover.tileColumns));
        // A pass that loads a tensor at several offsets, as a rotation or a stencil does, fetches it only once.
        double& fetched = m_fetchedSectors[reference.node];
        const double added =
            std::min(sectors * times, std::max({wholeBytes / sectorBytes, sectors * times, fetched}) - fetched);
        fetched += added;
        return added / times;
    }

    void countAccess(const Reference& reference) {
        const int bytes = bytesOf(m_context.graph[reference.node].type);
        const bool staged = reference.stagedAccess != nullptr;
        const Access& access = staged ? *reference.stagedAccess : reference.access;
        const WarpShape& warp = staged ? m_cover.staged : m_cover.direct;
        WarpTraffic traffic;
        if (staged && m_cover.isStagedFlat) {
            const double sectors = warp.lanes.width * bytes;
            traffic = {warp.lanes.width / access.width,
                       std::max(sectors * sectorBytes / lineBytes, 1.0),
                       sectors,
                       sectors,
                       sectors,
                       warp.lanes.width * bytes};
        } else {
            traffic = trafficOf(m_context, m_program, warp, reference.offset, access, bytes);
        }
        const double repeats = reference.repeats * m_width / warp.lanes.width;
        m_chain.instructions += repeats * traffic.instructions * accessInstructions;
        if (staged) {
            // A tile is written or read an element at a time on one side, and that element is packed or unpacked.
            const bool isTile = m_rows == nullptr;
            m_stagedBytes += bytes;
            countSharedAccesses(reference.repeats * m_width * (isTile ? 2 : 1), bytes);
            countSharedAccesses(isTile ? 0 : repeats, warp.lanes.width * bytes);
            m_chain.instructions += bytes < 4 ? reference.repeats * m_width / 2 : 0;
        }

        // Idle lanes touch no memory.
        const double busyShare = std::min(1.0, static_cast<double>(m_space.elements()) /
                                                   (m_warps * warpThreads * m_threadVectors * m_width));
        const double times = repeats * reference.guardedShare * m_warps * busyShare;
        const double fewestLines =
            std::max<double>(traffic.instructions, traffic.fewestSectors * sectorBytes / lineBytes);
        // The pieces of a wide vector follow each other at once, and leave the SM as whole sectors.
        const double storedSectors = access.form == Access::Form::Vector ? traffic.distinctSectors : traffic.sectors;
        const double sectors = reference.isStore
                                   ? storedSectors
                                   : sectorsFromL2(reference, traffic, warpThreads * warp.lanes.width, times);
        const double fewestSectors = std::min(sectors, traffic.fewestSectors);
        const auto sectorsOf = reference.isStore ? &CacheWork::storedSectors : &CacheWork::loadedSectors;
        AccessDemand demand{reference.node, reference.isStore, std::min(traffic.fewestSectors / traffic.sectors, 1.0),
                            traffic.threadStrideBytes};
        demand.vectorStride = stepOf(m_algebra, reference.offset, m_space.column);
        demand.isGathered = (m_algebra[reference.offset].dependence & onPosition) && demand.vectorStride != 1;
        m_demand.coalesced.lines += times * fewestLines;
        m_demand.coalesced.*sectorsOf += times * fewestSectors;
        demand.waste.lines = times * std::max(traffic.lines - fewestLines, 0.0);
        if (reference.isStore) {
            m_demand.coalesced.storedLines += times * fewestLines;
            demand.waste.storedLines = demand.waste.lines;
        }
        demand.waste.*sectorsOf = times * (sectors - fewestSectors);
        if (std::ranges::count(m_demand.accesses, reference.node, &AccessDemand::node) == 0 &&
            !m_context.graph[reference.node].shape.empty())
            demand.waste.gapBytes = gapBytesOf(reference.node);
        m_demand.accesses.push_back(demand);
    }

    /// Whether cp.async can copy it to shared memory, so that no register waits for it.
    bool isAsynchronous(ValueId id) const {
        const Access& access = m_part.along.loads[id];
        return access.movesPieces() && access.width * bytesOf(m_program[id].type) >= 4;
    }

    /// Returns whether it waits for the load, which a ring or an earlier iteration would have fetched already.
    bool countLoad(ValueId id) {
        const Value& value = m_program[id];
        const bool staged = isStagedLoad(id);
        const bool isHoisted =
            !(value.dependence & onRow) && m_space.rows > 1 && value.operands.empty() && m_cover.rowsPerThread > 1;
        const double repeats = m_threadVectors / (isHoisted ? m_cover.rowsPerThread : 1);
        const Access& access = m_part.along.loads[id];
        countAccess({value.node, value.index, access, staged ? &m_cover.stagedVectors->loads[id] : nullptr, false,
                     repeats, shareWithin(m_context, m_program, value.guard)});
        if (m_rows == nullptr || staged || isHoisted)
            return !isHoisted && (m_rows == nullptr || m_cover.iterations == 1);
        const bool isInRing = m_rows->ringSlots > 0 && isStreamed(id) && value.operands.empty() && isAsynchronous(id);
        if (isInRing) {
            m_chain.instructions += ringLoadInstructions * m_threadVectors;
            countSharedAccesses(m_threadVectors * static_cast<double>(m_footprint.passes.size()),
                                m_width * bytesOf(value.type));
        }
        return !isInRing;
    }

    /// How often a thread waits for memory in one step, to load this value.
    double waitsFor(ValueId id) const {
        const bool fillsInLoop = m_rows != nullptr && m_rows->holdsRowInShared() && !isAsynchronous(id);
        const bool waitsForPosition = m_algebra[m_program[id].index].dependence & onPosition;
        return (waitsForPosition ? 2 : 1) * (fillsInLoop ? std::ceil(m_cover.vectorsPerStep / overlappedVectors) : 1);
    }

    /// A tile that is moved as one flat run still finds each element's place along the columns.
    TiledAccesses tiledAccessesOf(const RowPass& pass) const {
        if (m_cover.stagedVectors == nullptr || m_cover.isStagedFlat)
            return {};
        TiledAccesses tiled{.vectors = m_cover.stagedVectors, .reuse = {.ofRow = m_cover.vectorsPerStep}};
        std::ranges::copy_if(pass.values, std::back_inserter(tiled.loads),
                             [&](ValueId id) { return m_program[id].kind == Value::Kind::Load && isStagedLoad(id); });
        std::ranges::copy_if(pass.stores, std::back_inserter(tiled.stores),
                             [&](int number) { return isStagedStore(number); });
        return tiled;
    }

    void countPass(const RowPass& pass, bool isFirst) {
        // Each vector that a thread takes of a tile lies in another row.
        const Reuse reuse{.ofRow = m_rows != nullptr ? m_cover.steps * m_cover.vectorsPerStep : 1,
                          .ofColumn = m_space.rows > 1 ? m_cover.rowsPerThread : 1};
        m_work += vectorInstructions(m_context, m_part, pass, reuse, tiledAccessesOf(pass)) * m_threadVectors;
        if (m_rows == nullptr && m_cover.stagedVectors != nullptr)
            m_chain.instructions += tileVectorInstructions * m_threadVectors *
                                    (1 + static_cast<double>(m_width) / m_cover.staged.lanes.width);
        m_fetchedSectors.clear();
        double memoryDepth = 0;
        bool waitsForCache = false;
        for (const ValueId id : pass.values) {
            if (m_program[id].kind != Value::Kind::Load)
                continue;
            const bool waits = countLoad(id);
            if (isStreamed(id) && waits)
                memoryDepth = std::max(memoryDepth, waitsFor(id));
            waitsForCache |= waits && !isStreamed(id);
            const int bytes = bytesOf(m_program[id].type);
            if (isFirst && isStreamed(id) && m_rows != nullptr && m_rows->holdsRowInShared() &&
                m_width * bytes < widestAccessBytes)
                m_demand.narrowFillBytes += static_cast<double>(m_space.elements()) * bytes;
            if (isStreamed(id) && !isFirst && isLoadedEarlier(id, pass))
                m_demand.rereadBytes += static_cast<double>(m_space.elements()) * bytes;
        }
        for (const int number : pass.stores) {
            const TensorStore& store = m_program.stores[number];
            const bool staged = isStagedStore(number);
            countAccess({store.node, store.offset, m_part.along.stores[number],
                         staged ? &m_cover.stagedVectors->stores[number] : nullptr, true, m_threadVectors});
        }
        const double rounds = m_cover.iterations * m_cover.steps;
        if (memoryDepth > 0)
            m_chain.memoryWaits += rounds * memoryDepth;
        else if (isFirst && !m_footprint.streamed.empty()) // Rows are fetched ahead, as many as the ring has slots.
            m_chain.memoryWaits += 1 + (rounds - 1) / std::max(m_rows != nullptr ? m_rows->ringSlots : 0, 2);
        m_chain.cacheWaits += waitsForCache ? rounds * std::ceil(m_cover.vectorsPerStep / overlappedVectors) : 0;
        if (m_rows != nullptr && m_rows->holdsRowInShared())
            countSharedAccesses(m_threadVectors * (isFirst ? 2 : 1), m_width * m_footprint.heldBytes);
        if (isFirst && m_cover.stagedVectors != nullptr)
            m_chain.barriers += m_cover.iterations * (m_cover.iterations > 1 ? 2 : 1);
        countExchange(pass);
    }

    bool isLoadedEarlier(ValueId id, const RowPass& pass) const {
        return std::any_of(m_footprint.passes.data(), &pass,
                           [&](const RowPass& earlier) { return std::ranges::binary_search(earlier.values, id); });
    }

    /// The threads of a row group merge their states, by shuffles within a warp and through shared memory beyond.
    void countExchange(const RowPass& pass) {
        double words = 0;
        for (const ValueId id : pass.reductions)
            if (m_program[id].kind != Value::Kind::ColumnReduce)
                words += mergedWords(m_context.graph[m_program[id].node]);
        if (words == 0 || m_rows == nullptr)
            return;
        const int threads = m_rows->threadsPerRow;
        const double blocks = m_rows->cluster ? static_cast<double>(m_rows->columnBlocks) : 1;
        const double merges = std::ceil(std::log2(m_rows->rowsAcrossLanes ? m_rows->warpSharers() : threads * blocks));
        const bool meetsInShared = threads * blocks > m_rows->warpSharers();
        words *= m_part.along.lanes.rows();
        m_chain.instructions += m_cover.iterations * words * mergeInstructions * (merges + (meetsInShared ? 2 : 0));
        m_demand.sharedAccesses += m_cover.iterations * words * merges * m_warps;
        m_chain.barriers += meetsInShared ? m_cover.iterations * (m_rows->cluster ? clusterBarrierCost : 1) : 0;
        if (m_program.columnReductions.empty() && !m_footprint.isPersistent())
            m_chain.serialMerges += words * merges;
        m_chain.sharesRow = m_rows->columnBlocks > 1 && !m_rows->cluster;
    }

    /// Every thread of a row group computes the row's own values.
    void countRowValues() {
        const double rows = m_rows != nullptr ? m_cover.iterations * m_part.along.lanes.rows() : m_threadVectors;
        m_work += scalarInstructions(m_context, m_program, 0);
        m_work += scalarInstructions(m_context, m_program, onRow) * rows;
        const auto isScalarLoad = [](const Value& value) {
            return value.kind == Value::Kind::Load && !(value.dependence & onColumn);
        };
        if (m_footprint.streamed.empty() && std::ranges::any_of(m_program.values, isScalarLoad))
            m_chain.memoryWaits += 1;
    }

    void countProducts() {
        for (const ValueId id : m_program.products) {
            const auto terms =
                static_cast<double>(m_context.graph[m_context.graph[m_program[id].node].operands[0]].shape.back());
            m_chain.instructions += 2 * terms;
            m_chain.cacheWaits += 1;
            m_chain.barriers += 1;
            m_demand.sharedAccesses += terms * m_warps;
            m_demand.flops += 2 * terms * static_cast<double>(elementCount(m_context.graph[m_program[id].node].shape));
        }
    }

    /// A block's column sums meet in shared memory, and then those of all blocks meet in global memory.
    void countColumnSums() {
        if (m_program.columnReductions.empty() || m_rows == nullptr)
            return;
        const double words = m_cover.vectorsPerStep * m_width * m_footprint.accumulatorBytes / sizeof(float);
        const double shuffles = std::log2(std::max(warpThreads / m_rows->threadsPerRow, 1));
        m_chain.instructions += words * mergeInstructions * (1 + shuffles);
        countSharedAccesses(2 * words, sizeof(float));
        m_chain.barriers += 2;
        // One thread merges a column's states in turn: those of the block's warps, and then perhaps those of the
        // blocks.
        double stateWords = 0;
        for (const ValueId id : m_program.columnReductions)
            stateWords += mergedWords(m_context.graph[m_program[id].node]);
        const int layers = m_rows->threads() / std::max(m_rows->threadsPerRow, warpThreads);
        const int64_t merges = layers + (m_rows->finishKernel ? 0 : m_rows->rowBlocks - 1);
        m_chain.serialMerges +=
            stateWords * static_cast<double>(merges * ceilDiv(m_cover.tileColumns, m_rows->threads()));
        if (m_rows->rowBlocks == 1)
            return;
        m_demand.partialBytes +=
            static_cast<double>(m_space.groups * m_rows->rowBlocks * m_space.columns) * m_footprint.accumulatorBytes;
        m_demand.laterKernels += m_rows->finishKernel ? 1 : 0;
        m_chain.memoryWaits += m_rows->finishKernel ? 0 : 2;
    }

    void countBytes() {
        std::map<NodeId, int64_t> loaded;
        addLoadedBytes(m_context, m_program, loaded);
        double loadedBytes = 0;
        for (const auto& [node, bytes] : loaded)
            loadedBytes += static_cast<double>(bytes);
        m_demand.loadedBytes += loadedBytes;
        m_demand.storedBytes += static_cast<double>(m_footprint.bytes) - loadedBytes;
        m_demand.flops += flopsOf(m_program);

        const int64_t tileElements = m_cover.tileRows * m_cover.tileColumns;
        int elementBytes = m_stagedBytes;
        if (m_rows != nullptr)
            elementBytes = m_rows->staging.bytes + m_rows->ringSlots * m_footprint.streamedBytes +
                           (m_rows->holdsRowInShared() ? m_footprint.heldBytes : 0);
        m_demand.sharedBytes = std::max(m_demand.sharedBytes, tileElements * elementBytes);
    }

    const Context& m_context;
    const IndexAlgebra& m_algebra;
    const ScheduledProgram& m_part;
    const Program& m_program;
    const IterationSpace& m_space;
    const Footprint& m_footprint;
    const RowSchedule* m_rows; ///< It is null for a transpose and a row product.
    Coverage m_cover;
    int m_width;
    KernelDemand& m_demand;
    BlockChain m_chain;
    InstructionCount m_work; ///< A thread's values and indices, which join the chain's bookkeeping at the end.
    std::map<NodeId, double> m_fetchedSectors; ///< The pass that is being counted has loaded these from L2.
    int m_stagedBytes = 0;                     ///< So many bytes of each element pass through a tile.
    double m_warps = 0;
    double m_threadVectors = 0; ///< Each thread takes so many vectors in each pass.
};

} // namespace

CacheWork& CacheWork::operator+=(const CacheWork& more) {
    lines += more.lines;
    storedLines += more.storedLines;
    loadedSectors += more.loadedSectors;
    storedSectors += more.storedSectors;
    gapBytes += more.gapBytes;
    return *this;
}

KernelDemand demandOf(const Context& context, std::span<const ScheduledProgram> parts) {
    if (const auto* tiles = std::get_if<TensorCoreSchedule>(&parts[0].schedule))
        return TileCosts(context, tiles->products(), parts[0].program).demandOf(*tiles);
    KernelDemand demand{.launch = parts[0].launch()};
    demand.launch.blocks = 0;
    for (const ScheduledProgram& part : parts) {
        if (std::holds_alternative<ProductSchedule>(part.schedule)) {
            // A row product is written without vectors.
            ScheduledProgram scalar = part;
            scalar.along = vectorise(context, part.program, {});
            DemandCounter(context, scalar, demand).count();
        } else {
            DemandCounter(context, part, demand).count();
        }
        demand.launch.blocks += part.launch().blocks;
    }
    return demand;
}

} // namespace fuselens
