#include "engine/codegen/column_sums.h"

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// The variable `column` is defined, and `state(number, id)` gives an expression for each finished state.
template <typename State>
void storeColumnResults(ValueWriter values, const Program& program, State state) {
    for (size_t number = 0; number < program.columnReductions.size(); ++number)
        values.defineFromState(program.columnReductions[number], state(number, program.columnReductions[number]));
    for (const TensorStore& store : program.stores)
        if (store.level == Level::Column)
            values.store(store);
}

/// A block of the second kernel takes `tile` columns. Each column has `layers` threads, which share its partial
/// results.
struct FinishShape {
    int tile;
    int layers;
};

/// The kernel is bound by latency, so each thread gets few partial results, and has them all in flight at once.
FinishShape finishShapeOf(const RowCode& code) {
    constexpr int partialsPerThread = 5;
    constexpr int sectorColumns = 8; // A narrow tile fills one sector, and spreads few columns over many SMs.
    constexpr int narrowBlocksPerSm = 4;
    constexpr int minThreads = 256;
    constexpr int maxThreads = 512;
    const Target& target = code.m_kernel.context.target;
    const int64_t wanted = nextPowerOfTwo(ceilDiv(code.m_schedule.rowBlocks, partialsPerThread));
    const int64_t states = std::bit_floor<uint64_t>(target.sharedPerBlock / code.m_part.footprint.accumulatorBytes);
    const int threads = std::clamp<int>(std::min<int64_t>(states, maxThreads), warpThreads, maxThreads);
    const bool isNarrow = code.m_program.space.columns <= sectorColumns * narrowBlocksPerSm * target.multiprocessors;
    const int minTile = isNarrow ? sectorColumns : warpThreads;
    const auto layers = static_cast<int>(std::min<int64_t>(wanted, threads / minTile));
    return {std::max(minTile, (isNarrow ? warpThreads : std::min(threads, minThreads)) / layers), layers};
}

/// `partials` names the buffer of each column reduction's partial states, which are row blocks × columns.
GeneratedKernel writeFinishKernel(const RowCode& code, const std::vector<int>& partials) {
    KernelText kernel(code.m_kernel.context, code.m_kernel.memory, code.m_kernel.precise);
    const Program& program = code.m_program;
    const Size columns = program.space.sizes.columns;
    const int64_t count = code.m_schedule.rowBlocks;
    const FinishShape shape = finishShapeOf(code);
    const int tile = shape.tile;
    const int layersPerWarp = std::max(warpThreads / tile, 1);
    const int layers = shape.layers / layersPerWarp; // This many remain after the shuffles.
    SourceWriter& out = kernel.out;
    ValueWriter values(kernel, program);
    kernel.reach(count * columns + tile);

    out.line("const Index wanted = Index(blockIdx.x) * {0} + threadIdx.x % {0};", tile);
    out.line(
        "const Index column = wanted < {0} ? wanted : {1}; // A thread with no column still takes part in shuffles.",
        kernel.extentText(columns), kernel.extentText(columns - 1));
    // What the results need besides the sums is loaded first, so that it arrives with them.
    for (const TensorStore& store : program.stores) {
        const auto isSum = [&](ValueId id) { return program[id].kind == Value::Kind::ColumnReduce; };
        for (const ValueId id :
             store.level == Level::Column ? values.missing({store.value}, isSum) : std::vector<ValueId>())
            if (program[id].kind == Value::Kind::Load && program[id].operands.empty())
                values.define({id});
    }
    for (size_t number = 0; number < partials.size(); ++number) {
        const ValueId id = program.columnReductions[number];
        out.line("auto sum{} = mergePartials<{}, {}>({} + column, threadIdx.x / {}, Index({}));", id, count,
                 shape.layers, kernel.scratch(partials[number], values.stateType(id), "partials"), tile,
                 kernel.extentText(columns));
        out.credit(program[id].node);
    }
    for (const ValueId id : program.columnReductions) {
        kernel.declareShared(values.stateType(id), fmt::format("layers{}", id),
                             int64_t{layers} * tile * code.stateBytes(id));
        if (layersPerWarp == 1) {
            out.line("layers{0}[threadIdx.x] = sum{0};", id);
        } else {
            out.line("sum{}.combine<{}, {}>();", id, layersPerWarp, tile);
            out.line("if (threadIdx.x % 32 < {1}) layers{0}[threadIdx.x / 32 * {1} + threadIdx.x % 32] = sum{0};", id,
                     tile);
        }
    }
    out.line("__syncthreads();");
    out.open("if (threadIdx.x < {} && wanted < {})", tile, kernel.extentText(columns));
    storeColumnResults(values, program, [&](size_t, ValueId id) {
        return fmt::format("mergeStates<{}>(layers{} + threadIdx.x, {})", layers, id, tile);
    });
    out.close();
    return kernel.finish(
        "finish columns",
        fmt::format("Merges the {} partial results of each of {} columns, in a fixed order.", count, sizeText(columns)),
        {.threads = shape.layers * tile, .openBlocks = ceilDiv(columns, tile)});
}

class ColumnSumWriter : RowCode {
public:
    ColumnSumWriter(const RowCode& code, const ValueWriter& values)
        : RowCode(code), m_values(values), m_width(m_part.along.lanes.width),
          m_tile(int64_t{m_schedule.threadsPerRow} * m_schedule.vectorsPerThread * m_width),
          m_layers(m_schedule.threads() / std::max(m_schedule.threadsPerRow, warpThreads)) {}

    void write() {
        layOutInShared();
        const int depth = m_out.depth();
        const auto ofBlock = [&](size_t, ValueId id) {
            return fmt::format("mergeStates<{}>(layers{} + place, {})", m_layers, id, m_tile);
        };
        openColumns();
        if (m_schedule.rowBlocks == 1) {
            storeColumnResults(m_values, m_program, ofBlock);
            return m_out.closeTo(depth);
        }

        const Size columns = m_program.space.sizes.columns;
        const Size groups = m_program.space.sizes.groups;
        const std::string group = groups > 1 ? "group" : "";
        const std::string groupStart = m_kernel.timesText(group, m_schedule.rowBlocks * columns);
        m_kernel.reach(groups * m_schedule.rowBlocks * columns);
        std::vector<int> buffers;
        std::vector<std::string> names;
        for (const ValueId id : m_program.columnReductions) {
            buffers.push_back(
                m_kernel.memory.add(Buffer::Role::Scratch, groups * m_schedule.rowBlocks * columns * stateBytes(id)));
            names.push_back(m_kernel.scratch(buffers.back(), m_values.stateType(id), "partials"));
            m_out.line("{}[{}] = {};", names.back(),
                       sumOf({groupStart, "rowBlock * " + m_kernel.extentText(columns), "column"}), ofBlock(0, id));
            m_out.credit(m_program[id].node);
        }
        m_out.closeTo(depth);
        if (m_schedule.finishKernel)
            return m_kernel.laterKernels.push_back(writeFinishKernel(*this, buffers));

        m_out.heading(fmt::format("{} blocks share these columns, and the last to arrive merges their sums.",
                                  m_schedule.rowBlocks));
        writeLastArrival(m_kernel, groups * columnBlocks(),
                         groups > 1 ? sumOf({times(group, m_schedule.columnBlocks), m_names.columnBlock})
                                    : m_names.columnBlock,
                         m_schedule.rowBlocks);
        openColumns();
        storeColumnResults(m_values, m_program, [&](size_t number, ValueId) {
            return fmt::format("mergePartials<{}, 1>({} + column, 0, Index({}))", m_schedule.rowBlocks,
                               sumOf({names[number], groupStart}), m_kernel.extentText(columns));
        });
        m_out.closeTo(depth);
    }

private:
    /// Writes one layer of states for each row group, or for each warp where row groups are smaller.
    void layOutInShared() {
        const int rowThreads = m_schedule.threadsPerRow;
        const int depth = m_out.depth();
        m_out.heading("The block's column sums meet in shared memory, which the rows no longer need.");
        m_out.line("__syncthreads();");
        m_kernel.reuseShared();
        for (const ValueId id : m_program.columnReductions)
            m_kernel.declareShared(m_values.stateType(id), fmt::format("layers{}", id),
                                   m_layers * m_tile * stateBytes(id));
        m_out.openLoop("k", m_schedule.vectorsPerThread);
        m_out.openLoop("lane", m_width);
        if (rowThreads < warpThreads) {
            for (const ValueId id : m_program.columnReductions)
                m_out.line("{}.combine<{}, {}>();", columnSum(id), warpThreads / rowThreads, rowThreads);
            m_out.open("if (threadIdx.x % 32 < {})", rowThreads);
        }
        m_out.line("const Index place = {};",
                   sumOf({times(rowThreads < warpThreads ? "threadIdx.x / 32" : m_names.rowGroup, m_tile),
                          times("k", int64_t{rowThreads} * m_width), times(m_names.thread, m_width), "lane"}));
        for (const ValueId id : m_program.columnReductions)
            m_out.line("layers{}[place] = {};", id, columnSum(id));
        m_out.closeTo(depth);
        m_out.line("__syncthreads();");
    }

    void openColumns() {
        m_out.open("for (Index place = threadIdx.x; place < {}; place += {})", m_tile, m_schedule.threads());
        m_out.line("const Index column = {}{};", sumOf({times(m_names.columnBlock, m_tile), "place"}),
                   m_part.along.lanes.shifted() ? " - phase" : "");
        m_out.open("if (column < {})", m_kernel.extentText(m_program.space.sizes.columns));
    }

    const ValueWriter& m_values;
    int m_width;
    int64_t m_tile; ///< The block has this many columns.
    int m_layers;
};

} // namespace

void writeLastArrival(KernelText& kernel, Size groups, const std::string& group, int64_t blocks) {
    const std::string counters =
        kernel.scratch(kernel.memory.add(Buffer::Role::Counters, groups * 4), "unsigned", "arrivals");
    kernel.declareShared("bool", "isLast", 1);
    kernel.out.line("if (!arrivesLast({}, {}, isLast)) return;", sumOf({counters, group}), blocks);
}

void writeColumnSums(const RowCode& code, const ValueWriter& values) {
    ColumnSumWriter(code, values).write();
}

} // namespace fuselens
