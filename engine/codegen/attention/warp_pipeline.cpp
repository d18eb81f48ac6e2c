// Attention with mma.sync, for sm_80 and later. A block takes one tile of rows, and each warp 16 of those. The whole
// block copies the next streamed tiles with cp.async while it multiplies the present ones.
#include "engine/codegen/attention/attention_writer.h"
#include "engine/ir/attention.h"

namespace fuselens {
namespace {

void declareTiles(AttentionWriter& writer, NodeId matrices, const std::string& name, int rows, int count) {
    const int64_t width = writer.tileWidthOf(matrices);
    writer.kernel.declareShared(fmt::format("SharedTile<{}, {}, {}>", writer.typeText(), rows, width), name,
                                count * rows * width * bytesOf(writer.kernel.context.graph[matrices].type));
    writer.reportAccess(matrices, false, "");
}

void loadTile(AttentionWriter& writer, NodeId matrices, const std::string& tile, const std::string& firstRow) {
    const Shape& shape = writer.kernel.context.graph[matrices].shape;
    const Shape strides = expandedStrides(shape, writer.kernel.context.layouts[matrices].viewStrides);
    writer.out.line("{}.load<{}, {}, Index>({}, {}, {} - {});", tile, writer.schedule.multiplyingThreads(),
                    shape.back(), writer.rowAddress(matrices, firstRow, false), matrixRows(strides), matrixRows(shape),
                    firstRow);
    writer.out.credit(matrices);
}

void mergeColumnBlocks(AttentionWriter& writer) {
    SourceWriter& out = writer.out;
    KernelText& kernel = writer.kernel;
    const AttentionSchedule& schedule = writer.schedule;
    const int threads = schedule.multiplyingThreads();
    const int splits = schedule.columnBlocks;
    std::vector<std::pair<std::string, int64_t>> starts;
    int64_t slotWords = 0;
    const auto addArray = [&](const std::string& name, int64_t words) {
        starts.emplace_back(name, slotWords * threads);
        slotWords += words;
    };
    for (size_t i = 0; i < writer.work.results.size(); ++i)
        addArray(fmt::format("sums{}", i), writer.tileWidthOf(writer.work.results[i].node) / 2);
    if (writer.work.hasSoftmax()) {
        addArray("softmax.reference", 2);
        addArray("softmax.total", 2);
    }
    const int64_t words = schedule.blocks * slotWords * threads;
    kernel.reach(words);
    const std::string partials =
        kernel.scratch(kernel.memory.add(Buffer::Role::Scratch, words * 4), "float", "partials");
    const std::string counters =
        kernel.scratch(kernel.memory.add(Buffer::Role::Counters, schedule.blocks / splits * 4), "unsigned", "counters");

    out.heading(fmt::format("The last of the {} blocks that share these rows adds up their results.", splits));
    kernel.declareShared("bool", "flag", 1);
    out.line("waitForCopies<0>(); // A block with no tile has not yet waited for its resident ones.");
    out.line("float* const slots = {0} + Index(blockIdx.x / {1} * {1}) * {2} + threadIdx.x;", partials, splits,
             slotWords * threads);
    for (const auto& [name, start] : starts)
        out.line("leavePartial<{}>(slots + blockIdx.x % {} * {} + {}, {});", threads, splits, slotWords * threads,
                 start, name);
    out.line("if (!arrivesLast({0} + blockIdx.x / {1}, {1}, flag))", counters, splits);
    out.line("    return;");
    for (const auto& [name, start] : std::span(starts).first(writer.work.results.size()))
        out.line("mergeSplits<{}, {}, {}>({}, slots + {}{});", splits, threads, slotWords, name, start,
                 writer.work.hasSoftmax() ? ", softmax" : "");
}

} // namespace

void writeWarpPipeline(AttentionWriter& writer) {
    SourceWriter& out = writer.out;
    const AttentionWork& work = writer.work;
    const AttentionSchedule& schedule = writer.schedule;
    for (size_t i = 0; i < work.scores.size(); ++i)
        declareTiles(writer, work.scores[i].resident, fmt::format("resident{}", i), schedule.tileRows, 1);
    for (size_t i = 0; i < work.streamed.size(); ++i)
        declareTiles(writer, work.streamed[i], fmt::format("streamed{}", i), schedule.tileColumns, schedule.stages);
    writer.declareSpans();
    writer.defineWorkItem(schedule.columnBlocks == 1 ? "blockIdx.x"
                                                     : fmt::format("blockIdx.x / {}", schedule.columnBlocks));

    out.heading("Start to copy the resident tiles, and the first streamed ones.");
    for (size_t i = 0; i < work.scores.size(); ++i)
        loadTile(writer, work.scores[i].resident, fmt::format("resident{}[0]", i), "firstRow");
    out.open("const auto loadStreamed = [&](unsigned tile)");
    out.open("if (tile < blockSpan.end)");
    out.line("const Index firstColumn = Index(tile) * {};", schedule.tileColumns);
    for (size_t i = 0; i < work.streamed.size(); ++i)
        loadTile(writer, work.streamed[i], fmt::format("streamed{}[tile % {}]", i, schedule.stages), "firstColumn");
    out.close();
    out.line("commitCopies();");
    out.close(";");
    const int ahead = std::max(schedule.stages - 1, 1);
    for (int tile = 0; tile < ahead; ++tile)
        out.line("loadStreamed({});", sumOf({"blockSpan.first", tile > 0 ? std::to_string(tile) : ""}));
    writer.beginRows();

    out.heading("Take the tiles of columns in turn.");
    out.line("#pragma unroll 1");
    out.open("for (unsigned tile = span.first; tile < span.end; ++tile)");
    writer.scores.declareLoads();
    writer.scores.startLoads();
    out.line("waitForCopies<{}>();", ahead - 1);
    out.line("__syncthreads();");
    if (schedule.stages > 1)
        out.line("loadStreamed(tile + {});", ahead);
    for (size_t i = 0; i < work.scores.size(); ++i) {
        out.line("float scores{}[{}] = {{}};", i, schedule.tileColumns / 2);
        out.line("streamed{0}[tile % {1}].addScores(scores{2}, resident{2}[0]);", work.scores[i].streamed,
                 schedule.stages, i);
        out.credit(work.scores[i].node);
    }
    writer.weighScores();
    writer.prepareProducts();
    for (size_t i = 0; i < work.results.size(); ++i) {
        out.line("streamed{0}[tile % {1}].addWeightedRows(sums{2}, weights{2});", work.results[i].streamed,
                 schedule.stages, i);
        out.credit(work.results[i].node);
    }
    out.close();
    if (schedule.columnBlocks > 1)
        mergeColumnBlocks(writer);
    writer.storeResults();
}

} // namespace fuselens
