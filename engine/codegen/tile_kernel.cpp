// The skeleton of a transpose. The staged tensors enter and leave through a tile in shared memory, and are read and
// written along the rows. In between, the element code runs along the columns.
#include "engine/codegen/generate.h"
#include "engine/codegen/vector_writer.h"

namespace fuselens {
namespace {

/// A thread asks for up to this much before the first barrier; beyond it, loads would cost too many registers.
constexpr int maxPrefetchedBytes = 64;

/// One of the two ways in which a block's threads cover the tile.
struct Direction {
    const Vectorised& vectorised;
    VectorWriter vectors;
    bool alongRows;
    int lineVectors; ///< One line of the tile has this many vectors.
    int lines;
    int each;       ///< A thread takes this many vectors in one round.
    int rounds = 1; ///< Each round loads, computes and stores before the next begins.
};

/// Where the tile starts on one axis, and whether the last tile reaches past the end.
struct Corner {
    std::string first;
    bool overhangs;
};

class TileWriter {
public:
    TileWriter(KernelText& kernel, const ScheduledProgram& part, const TileSchedule& schedule)
        : m_kernel(kernel), m_out(kernel.out), m_program(part.program), m_schedule(schedule),
          m_values(kernel, m_program), m_along(directionOf(part.along)), m_across(directionOf(schedule.across)) {}

    void write() {
        const IterationSpace::Sizes& sizes = m_program.space.sizes;
        const Size columnBlocks = ceilDiv(sizes.columns, m_schedule.tileColumns);
        m_kernel.reach(roundUp(sizes.rows, m_schedule.tileRows));
        m_kernel.reach(columnBlocks * m_schedule.tileColumns);
        if (m_schedule.joinsRuns)
            m_kernel.reach(columnBlocks * m_schedule.tileColumns * m_schedule.tileRows);
        m_out.line("const Index firstRow = block / {} * {};", m_kernel.divisorText(columnBlocks), m_schedule.tileRows);
        m_out.line("const Index firstColumn = block % {} * {};", m_kernel.divisorText(columnBlocks),
                   m_schedule.tileColumns);

        std::vector<ValueId> stagedLoads;
        std::vector<ValueId> directLoads;
        for (ValueId id = 0; id < std::ssize(m_program.values); ++id) {
            const Value& value = m_program[id];
            if (value.dependence == 0)
                m_values.define({id});
            else if (value.kind == Value::Kind::Load && staged(value.index))
                stagedLoads.push_back(id);
            else if (value.kind == Value::Kind::Load && isPerElement(m_program, value))
                directLoads.push_back(id);
        }
        fitInRegisters(directLoads, stagedLoads.empty());

        VectorWork work;
        for (const ValueId id : directLoads)
            work.packs[id] = fmt::format("p{}[k]", id);

        std::vector<int> stagedStores;
        for (int number = 0; number < std::ssize(m_program.stores); ++number) {
            const TensorStore& store = m_program.stores[number];
            (staged(store.offset) ? stagedStores : work.stores).push_back(number);
            if (!staged(store.offset))
                continue;
            const DType type = m_program[store.value].type;
            declareTile(fmt::format("resultTile{}", number), type);
            work.uses.push_back({{store.value},
                                 type,
                                 element(m_along, fmt::format("resultTile{}", number), type) + " = {};",
                                 store.node});
        }
        const int depth = m_out.depth();
        prefetch(m_across, stagedLoads);
        if (m_along.rounds > 1)
            m_out.openLoop("round", m_along.rounds, 1);
        prefetch(m_along, directLoads);
        stageIn(stagedLoads, work);
        m_out.heading("The elements, along the columns.");
        open(m_along);
        m_along.vectors.write(m_values, work);
        m_out.closeTo(depth);
        stageOut(stagedStores);
    }

private:
    Direction directionOf(const Vectorised& vectorised) const {
        const bool alongRows = vectorised.lanes.alongRows;
        const int lines = !alongRows ? m_schedule.tileRows : m_schedule.joinsRuns ? 1 : m_schedule.tileColumns;
        const int lineVectors = m_schedule.tileRows * m_schedule.tileColumns / lines / vectorised.lanes.width;
        return {vectorised, VectorWriter(m_kernel, vectorised),
                alongRows,  lineVectors,
                lines,      static_cast<int>(ceilDiv(int64_t{lineVectors} * lines, m_schedule.threads))};
    }

    /// Fits the prefetched loads in a thread's registers. The CUDA compiler does not move a load above a store, so it
    /// is better to prefetch in several rounds, where no barrier is in the way. Loads that still do not fit leave the
    /// list.
    void fitInRegisters(std::vector<ValueId>& loads, bool mayTakeRounds) {
        const auto bytes = [&] {
            int sum = 0;
            for (const ValueId id : loads)
                sum += m_along.each * m_along.vectors.packBytes(id);
            return sum;
        };
        for (const int all = m_along.each; mayTakeRounds && m_along.each > 1 && bytes() > maxPrefetchedBytes;)
            m_along.each = static_cast<int>(ceilDiv(all, ++m_along.rounds));
        while (bytes() > maxPrefetchedBytes)
            loads.pop_back();
    }

    bool staged(Index offset) const { return runsAlongRows(m_kernel.context.algebra, m_program.space, offset); }

    /// A line takes an odd number of words, so that a walk across the lines meets every bank. Joined runs are odd
    /// already.
    int pitchOf(DType type) const {
        if (m_schedule.joinsRuns)
            return m_schedule.tileRows;
        const int perWord = std::max(4 / bytesOf(type), 1);
        return static_cast<int>(ceilDiv(m_schedule.tileRows, perWord) | 1) * perWord;
    }

    void declareTile(const std::string& name, DType type) {
        m_kernel.declareShared(std::string(cudaNameOf(type)), name,
                               int64_t{pitchOf(type)} * m_schedule.tileColumns * bytesOf(type));
    }

    std::string element(const Direction& direction, const std::string& tile, DType type) const {
        if (direction.alongRows)
            return fmt::format("{}[line * {} + start + {}]", tile, pitchOf(type), direction.vectors.lane());
        return fmt::format("{}[(start + {}) * {} + line]", tile, direction.vectors.lane(), pitchOf(type));
    }

    /// Opens the scope of one of this thread's vectors.
    void open(const Direction& direction) {
        const IterationSpace::Sizes& sizes = direction.vectorised.program.space.sizes;
        const int width = direction.vectorised.lanes.width;
        const int threads = m_schedule.threads;
        const bool alongRows = direction.alongRows;
        m_out.openLoop("k", direction.each);
        const std::string before = direction.rounds > 1 ? fmt::format("round * {} + ", direction.each * threads) : "";
        const std::string place = fmt::format("({}k * {} + threadIdx.x)", before, threads);
        m_out.line("const Index line = {} / {};", place, direction.lineVectors);
        m_out.line("const Index start = {};", times(fmt::format("{} % {}", place, direction.lineVectors), width));

        Corner across{"firstRow", !exactQuotient(m_program.space.sizes.rows, m_schedule.tileRows)};
        Corner along{"firstColumn", !exactQuotient(m_program.space.sizes.columns, m_schedule.tileColumns)};
        if (alongRows && m_schedule.joinsRuns) {
            across = {times(along.first, m_schedule.tileRows), along.overhangs};
            along = {fmt::format("firstRow / {}", m_schedule.tileRows), false};
        }
        const Corner& ofLines = alongRows ? along : across;
        const Corner& ofVectors = alongRows ? across : along;
        const char* const lineName = alongRows ? "column" : "row";
        m_out.line("const Index {} = {} + line;", lineName, ofLines.first);
        m_out.line("const Index vector = ({} + start) / {};", ofVectors.first, width);
        if (direction.vectorised.ragged)
            m_out.line("const unsigned mask = lanesWithin<{0}, Index>(vector * {0}, 0, {1});", width,
                       m_kernel.extentText(alongRows ? sizes.rows : sizes.columns));
        const auto below = [&](const char* name, Size limit, bool needed) {
            return needed ? fmt::format("{} < {}", name, m_kernel.extentText(limit)) : "";
        };
        const int covered = direction.rounds * direction.each * threads;
        m_out.openIf(allOf({below("line", direction.lines, covered > direction.lineVectors * direction.lines),
                            below(lineName, alongRows ? sizes.columns : sizes.rows, ofLines.overhangs),
                            below("vector", direction.vectorised.openVectors, ofVectors.overhangs)}));
    }

    void prefetch(Direction& direction, const std::vector<ValueId>& loads) {
        if (loads.empty())
            return;
        const int depth = m_out.depth();
        m_out.heading(direction.alongRows ? "Loads along the rows." : "Loads along the columns.");
        for (const ValueId id : loads)
            m_out.line("{} p{}[{}] = {{}};", direction.vectors.packType(m_values, id), id, direction.each);
        open(direction);
        for (const ValueId id : loads)
            direction.vectors.load(m_values, id, fmt::format("p{}[k]", id));
        m_out.closeTo(depth);
    }

    void stageIn(const std::vector<ValueId>& loads, VectorWork& work) {
        if (loads.empty())
            return;
        const int depth = m_out.depth();
        m_out.heading("Into the tile.");
        for (const ValueId id : loads) {
            declareTile(fmt::format("tile{}", id), m_program[id].type);
            work.elements[id] = element(m_along, fmt::format("tile{}", id), m_program[id].type);
            // Lanes past the last column have nothing in the tile.
            if (m_along.vectorised.ragged)
                work.elements[id] =
                    fmt::format("mask >> lane & 1 ? {} : decltype(p{}[0].get(0))()", work.elements[id], id);
        }
        open(m_across);
        m_across.vectors.openLanes();
        for (const ValueId id : loads) {
            m_out.line("{} = {};", element(m_across, fmt::format("tile{}", id), m_program[id].type),
                       m_across.vectors.laneOf(id, fmt::format("p{}[k]", id)));
            m_out.credit(m_program[id].node);
        }
        m_out.closeTo(depth);
        m_out.line("__syncthreads();");
    }

    void stageOut(const std::vector<int>& stores) {
        if (stores.empty())
            return;
        const int depth = m_out.depth();
        m_out.heading("Out of the tile, along the rows.");
        m_out.line("__syncthreads();");
        open(m_across);
        for (const int number : stores) {
            const DType type = m_program[m_program.stores[number].value].type;
            const std::string tile = fmt::format("resultTile{}", number);
            std::string value = element(m_across, tile, type);
            if (m_across.vectorised.ragged)
                value = fmt::format("mask >> lane & 1 ? {} : {}[0]", value, tile);
            m_across.vectors.store(number, value);
        }
        m_out.closeTo(depth);
    }

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Program& m_program;
    const TileSchedule& m_schedule;
    ValueWriter m_values;
    Direction m_along;
    Direction m_across;
};

} // namespace

void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const TileSchedule& schedule) {
    TileWriter(kernel, part, schedule).write();
}

} // namespace fuselens
