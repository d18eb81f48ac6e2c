#include "engine/codegen/column_sums.h"

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

/// A thread of the second kernel merges about this many partial results, which are all in flight at once.
constexpr int64_t partialsPerThread = 12;

/// The variable `column` is defined, and `state(number, id)` gives an expression for each finished state.
template <typename State>
void storeColumnResults(ValueWriter values, const Program& program, State state) {
    for (size_t number = 0; number < program.columnReductions.size(); ++number)
        values.defineResult(program.columnReductions[number],
                            state(number, program.columnReductions[number]) + ".result()");
    for (const TensorStore& store : program.stores)
        if (store.level == Level::Column)
            values.store(store);
}

/// `partials` names the buffer of each column reduction's partial states, which are row blocks × columns.
GeneratedKernel writeFinishKernel(const RowCode& code, const std::vector<int>& partials) {
    KernelText kernel(code.m_kernel.context, code.m_kernel.memory, code.m_kernel.precise);
    const Program& program = code.m_program;
    const int64_t columns = program.frame.columns;
    const int64_t count = code.m_schedule.rowBlocks;
    const int64_t maxThreads = kernel.context.target.sharedPerBlock / code.m_part.footprint.accumulatorBytes;
    const auto layers = static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(
        std::min(ceilDiv(2 * count, partialsPerThread) - 1, maxThreads / warpThreads), 1, warpThreads)));
    const int tile = static_cast<int>(std::clamp<int64_t>(std::bit_floor<uint64_t>(maxThreads / layers), warpThreads,
                                                          std::max(warpThreads, 256 / layers)));
    SourceWriter& out = kernel.out;
    const ValueWriter values(kernel, program);
    kernel.reach(count * columns + tile);

    out.line("const Index column = Index(blockIdx.x) * {0} + threadIdx.x % {0};", tile);
    for (const ValueId id : program.columnReductions)
        kernel.declareShared(values.stateType(id), fmt::format("layers{}", id),
                             int64_t{layers} * tile * code.stateBytes(id));
    out.open("if (column < {})", columns);
    for (size_t number = 0; number < partials.size(); ++number) {
        const ValueId id = program.columnReductions[number];
        out.line("const auto sum{} = mergePartials<{}, {}>({} + column, threadIdx.x / {}, Index({}));", id, count,
                 layers, kernel.scratch(partials[number], values.stateType(id), "partials"), tile, columns);
        out.credit(program[id].node);
    }
    for (const ValueId id : program.columnReductions)
        out.line("layers{0}[threadIdx.x] = sum{0};", id);
    out.close();
    out.line("__syncthreads();");
    out.open("if (threadIdx.x < {} && column < {})", tile, columns);
    storeColumnResults(values, program, [&](size_t, ValueId id) {
        return fmt::format("mergeStates<{}>(layers{} + threadIdx.x, {})", layers, id, tile);
    });
    out.close();
    return kernel.finish(
        "finish columns",
        fmt::format("Merges the {} partial results of each of {} columns, in a fixed order.", count, columns),
        {.blocks = ceilDiv(columns, tile), .threads = layers * tile});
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

        const int64_t columns = m_program.frame.columns;
        m_kernel.reach(m_schedule.rowBlocks * columns);
        std::vector<int> buffers;
        std::vector<std::string> names;
        for (const ValueId id : m_program.columnReductions) {
            buffers.push_back(
                m_kernel.memory.add(Buffer::Role::Scratch, m_schedule.rowBlocks * columns * stateBytes(id)));
            names.push_back(m_kernel.scratch(buffers.back(), m_values.stateType(id), "partials"));
            m_out.line("{}[rowBlock * {} + column] = {};", names.back(), columns, ofBlock(0, id));
            m_out.credit(m_program[id].node);
        }
        m_out.closeTo(depth);
        if (m_schedule.finishKernel)
            return m_kernel.laterKernels.push_back(writeFinishKernel(*this, buffers));

        m_out.heading(fmt::format("{} blocks share these columns, and the last to arrive merges their sums.",
                                  m_schedule.rowBlocks));
        writeLastArrival(m_kernel, m_schedule.columnBlocks, m_names.columnBlock, m_schedule.rowBlocks);
        openColumns();
        storeColumnResults(m_values, m_program, [&](size_t number, ValueId) {
            return fmt::format("mergePartials<{}, 1>({} + column, 0, Index({}))", m_schedule.rowBlocks, names[number],
                               columns);
        });
        m_out.closeTo(depth);
    }

private:
    /// Writes one layer of states for each team, or for each warp where teams are smaller.
    void layOutInShared() {
        const int members = m_schedule.threadsPerRow;
        const int depth = m_out.depth();
        m_out.heading("The block's column sums meet in shared memory, which the rows no longer need.");
        m_out.line("__syncthreads();");
        m_kernel.reuseShared();
        for (const ValueId id : m_program.columnReductions)
            m_kernel.declareShared(m_values.stateType(id), fmt::format("layers{}", id),
                                   m_layers * m_tile * stateBytes(id));
        m_out.openLoop("k", m_schedule.vectorsPerThread);
        m_out.openLoop("lane", m_width);
        if (members < warpThreads) {
            for (const ValueId id : m_program.columnReductions)
                m_out.line("sums{}[k][lane].combine<{}, {}>();", id, warpThreads / members, members);
            m_out.open("if (threadIdx.x % 32 < {})", members);
        }
        m_out.line("const Index place = {};",
                   sumOf({times(members < warpThreads ? "threadIdx.x / 32" : m_names.team, m_tile),
                          times("k", int64_t{members} * m_width), times(m_names.member, m_width), "lane"}));
        for (const ValueId id : m_program.columnReductions)
            m_out.line("layers{0}[place] = sums{0}[k][lane];", id);
        m_out.closeTo(depth);
        m_out.line("__syncthreads();");
    }

    void openColumns() {
        m_out.open("for (Index place = threadIdx.x; place < {}; place += {})", m_tile, m_schedule.threads());
        m_out.line("const Index column = {}{};", sumOf({times(m_names.columnBlock, m_tile), "place"}),
                   m_part.along.lanes.shifted() ? " - phase" : "");
        m_out.open("if (column < {})", m_program.frame.columns);
    }

    const ValueWriter& m_values;
    int m_width;
    int64_t m_tile; ///< The block has this many columns.
    int m_layers;
};

} // namespace

void writeLastArrival(KernelText& kernel, int64_t groups, const std::string& group, int64_t blocks) {
    const std::string counters =
        kernel.scratch(kernel.memory.add(Buffer::Role::Counters, groups * 4), "unsigned", "arrivals");
    kernel.declareShared("bool", "isLast", 1);
    kernel.out.line("if (!arrivesLast({}, {}, isLast)) return;", sumOf({counters, group}), blocks);
}

void writeColumnSums(const RowCode& code, const ValueWriter& values) {
    ColumnSumWriter(code, values).write();
}

} // namespace fuselens
