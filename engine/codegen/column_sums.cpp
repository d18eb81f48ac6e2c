#include "engine/codegen/column_sums.h"

#include <algorithm>
#include <bit>

namespace fuselens {
namespace {

constexpr int warp = 32;
/// Partial results that one thread of the second kernel merges, if the block is large enough. All are in flight at
/// once.
constexpr int64_t partialsPerThread = 12;

int stateBytes(const KernelText& kernel, const Program& program, ValueId id) {
    return accumulatorBytes(kernel.context.graph[program[id].node]);
}

/// With `column` defined, and `state(number, id)` an expression for each finished state.
template <typename State>
void storeColumnResults(ValueWriter values, const Program& program, State state) {
    for (size_t number = 0; number < program.columnReductions.size(); ++number)
        values.defineResult(program.columnReductions[number],
                            state(number, program.columnReductions[number]) + ".result()");
    for (const TensorStore& store : program.stores)
        if (store.level == Level::Column)
            values.store(store);
}

class ColumnSumWriter {
public:
    ColumnSumWriter(KernelText& kernel, const Part& part, const RowNames& names, const ValueWriter& values)
        : m_kernel(kernel), m_out(kernel.out), m_part(part), m_program(part.program), m_schedule(part.schedule),
          m_names(names), m_values(values), m_width(part.along.lanes.width),
          m_tile(int64_t{m_schedule.threadsPerRow} * m_schedule.vectorsPerThread * m_width),
          m_layers(m_schedule.threads() / std::max(m_schedule.threadsPerRow, warp)) {}

    std::optional<ColumnPartials> write() {
        layOutInShared();
        const int depth = m_out.depth();
        const auto ofBlock = [&](size_t, ValueId id) {
            return fmt::format("mergeStates<{}>(layers{} + place, {})", m_layers, id, m_tile);
        };
        openColumns();
        if (m_schedule.rowBlocks == 1) {
            storeColumnResults(m_values, m_program, ofBlock);
            m_out.closeTo(depth);
            return std::nullopt;
        }

        const int64_t columns = m_program.frame.columns;
        m_kernel.reach(m_schedule.rowBlocks * columns);
        ColumnPartials buffers;
        std::vector<std::string> names;
        for (const ValueId id : m_program.columnReductions) {
            buffers.push_back(m_kernel.memory.add(Buffer::Role::Scratch, m_schedule.rowBlocks * columns *
                                                                             stateBytes(m_kernel, m_program, id)));
            names.push_back(m_kernel.scratch(buffers.back(), m_values.stateType(id), "partials"));
            m_out.line("{}[rowBlock * {} + column] = {};", names.back(), columns, ofBlock(0, id));
            m_out.credit(m_program[id].node);
        }
        m_out.closeTo(depth);
        if (m_schedule.finishKernel)
            return buffers;

        m_out.heading(fmt::format("{} blocks share these columns, and the last to arrive merges their sums.",
                                  m_schedule.rowBlocks));
        writeLastArrival(m_kernel, m_schedule.columnBlocks, m_names.columnBlock, m_schedule.rowBlocks);
        openColumns();
        storeColumnResults(m_values, m_program, [&](size_t number, ValueId) {
            return fmt::format("mergePartials<{}, 1>({} + column, 0, Index({}))", m_schedule.rowBlocks, names[number],
                               columns);
        });
        m_out.closeTo(depth);
        return std::nullopt;
    }

private:
    /// One layer of states for each team, or for each warp where teams are smaller.
    void layOutInShared() {
        const int members = m_schedule.threadsPerRow;
        const int depth = m_out.depth();
        m_out.heading("The block's column sums meet in shared memory, which the rows no longer need.");
        m_out.line("__syncthreads();");
        m_kernel.reuseShared();
        for (const ValueId id : m_program.columnReductions)
            m_kernel.declareShared(m_values.stateType(id), fmt::format("layers{}", id),
                                   m_layers * m_tile * stateBytes(m_kernel, m_program, id));
        m_out.openLoop("k", m_schedule.vectorsPerThread);
        m_out.openLoop("lane", m_width);
        if (members < warp) {
            for (const ValueId id : m_program.columnReductions)
                m_out.line("sums{}[k][lane].combine<{}, {}>();", id, warp / members, members);
            m_out.open("if (threadIdx.x % 32 < {})", members);
        }
        m_out.line("const Index place = {};",
                   sumOf({times(members < warp ? "threadIdx.x / 32" : m_names.team, m_tile),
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

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Part& m_part;
    const Program& m_program;
    const Schedule& m_schedule;
    const RowNames& m_names;
    const ValueWriter& m_values;
    int m_width;
    int64_t m_tile; ///< The block's columns.
    int m_layers;
};

} // namespace

void writeLastArrival(KernelText& kernel, int64_t groups, const std::string& group, int64_t blocks) {
    const std::string counters =
        kernel.scratch(kernel.memory.add(Buffer::Role::Counters, groups * 4), "unsigned", "arrivals");
    kernel.declareShared("bool", "isLast", 1);
    kernel.out.line("if (!arrivesLast({}, {}, isLast)) return;", sumOf({counters, group}), blocks);
}

std::optional<ColumnPartials> writeColumnSums(KernelText& kernel, const Part& part, const RowNames& names,
                                              const ValueWriter& values) {
    return ColumnSumWriter(kernel, part, names, values).write();
}

GeneratedKernel writeFinishKernel(KernelText& kernel, const Part& part, const ColumnPartials& partials) {
    const Program& program = part.program;
    const int64_t columns = program.frame.columns;
    const int64_t count = part.schedule.rowBlocks;
    const int64_t mostThreads = kernel.context.target.sharedPerBlock / part.footprint.accumulatorBytes;
    const auto layers = static_cast<int>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(std::min(ceilDiv(2 * count, partialsPerThread) - 1, mostThreads / warp), 1, warp)));
    const int tile = static_cast<int>(
        std::clamp<int64_t>(std::bit_floor<uint64_t>(mostThreads / layers), warp, std::max(warp, 256 / layers)));
    SourceWriter& out = kernel.out;
    const ValueWriter values(kernel, program);
    kernel.reach(count * columns + tile);

    out.line("const Index column = Index(blockIdx.x) * {0} + threadIdx.x % {0};", tile);
    for (const ValueId id : program.columnReductions)
        kernel.declareShared(values.stateType(id), fmt::format("layers{}", id),
                             int64_t{layers} * tile * stateBytes(kernel, program, id));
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

} // namespace fuselens
