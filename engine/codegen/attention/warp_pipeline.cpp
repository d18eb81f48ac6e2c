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
    writer.defineWorkItem("blockIdx.x");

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
    writer.declareColumnValues();
    writer.loadColumnValues();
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
    writer.storeResults();
}

} // namespace fuselens
