#include "engine/codegen/attention/attention_writer.h"

#include "engine/codegen/attention/attention_kernel.h"
#include "engine/index/coordinates.h"
#include "engine/ir/attention.h"
#include "engine/ir/rounding.h"
#include "engine/ir/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A weight may reach 2 to this power before the softmax rescales its sums. That is far from a Half's largest value,
/// unless a factor follows.
constexpr int softmaxSlack = 8;
constexpr size_t spansPerLine = 4;
constexpr int tileSpanBytes = 20;

std::string floatText(const Scalar& value) {
    return fmt::format("{:#}f", static_cast<float>(realOf(value)));
}

std::string spanText(const std::string& rowTile, const TileSpan& span) {
    return fmt::format("{{{}, {}, {}, {}, {}}}", rowTile, span.first, span.end, span.firstInterior, span.endInterior);
}

} // namespace

AttentionWriter::AttentionWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule,
                                 int spansBuffer)
    : kernel(kernel), out(kernel.out), work(work), schedule(schedule), scores(kernel, work, schedule),
      m_program(work.program), m_graph(kernel.context.graph), m_spansBuffer(spansBuffer) {
    kernel.reach(std::max(m_program.space.rows + schedule.tileRows, m_program.space.columns + schedule.tileColumns));
}

std::string_view AttentionWriter::typeText() const {
    return cudaNameOf(m_graph[work.streamed[0]].type);
}

int64_t AttentionWriter::tileWidthOf(NodeId matrices) const {
    return schedule.tileWidthOf(m_graph[matrices].shape.back());
}

void AttentionWriter::reportAccess(NodeId matrices, bool isStore, std::string how) {
    const DType type = m_graph[matrices].type;
    const int width = type == DType::Float ? 2 : alignedRunElements;
    kernel.accesses.push_back(
        {kernel.context.layouts[matrices].base, isStore, width, width * bytesOf(type), std::move(how)});
}

std::string AttentionWriter::rowAddress(NodeId matrices, const std::string& row, bool isWritten) {
    IndexAlgebra& algebra = kernel.context.algebra;
    const Layout& layout = kernel.context.layouts[matrices];
    const Shape& shape = m_graph[matrices].shape;
    const Shape batch = batchShapeOf(shape);
    Coordinates at(batch.size());
    spread(algebra, m_program.space.group, batch, identityAxes(batch.size()), at);
    // Addresses are also formed for the rows beyond the matrix, up to the end of their tile.
    at.push_back(algebra.variable(row, matrixRows(shape) + std::max(schedule.tileRows, schedule.tileColumns), 0));
    const Index offset = algebra.shift(offsetOf(algebra, at, layout.viewStrides), layout.viewOffset);
    return fmt::format("{} + ({})", kernel.tensor(layout.base, isWritten), kernel.indexText(offset));
}

void AttentionWriter::declareSpans() {
    if (schedule.hasEqualSpans() || schedule.storedMask)
        return;
    out.heading("The tiles of columns that each tile of rows needs, the longest span first.");
    if (schedule.usesWgmma)
        out.line("// A block's span is followed by those of its warpgroups.");
    std::vector<std::string> entries;
    for (const AttentionSchedule::RowTile& tile : schedule.rowTiles) {
        entries.push_back(spanText(std::to_string(tile.number), tile.span));
        for (const TileSpan& span : tile.warpgroupSpans)
            entries.push_back(spanText(std::to_string(tile.number), span));
    }
    const size_t perLine = schedule.usesWgmma ? schedule.spansPerRowTile() : spansPerLine;
    out.open("static const TileSpan spans[] =");
    for (size_t first = 0; first < entries.size(); first += perLine)
        out.line("{},", fmt::join(std::span(entries).subspan(first, std::min(perLine, entries.size() - first)), ", "));
    out.close(";");
}

void AttentionWriter::defineWorkItem(const std::string& number) {
    out.line("const WorkItem<{}, {}, {}> item({});", m_program.space.groups, schedule.rowTiles.size(),
             schedule.sectionGroups, number);
    out.line("[[maybe_unused]] const Index group = item.group;");
    if (schedule.storedMask)
        out.line("const TileSpan* const spans = {} + group / {} * {};",
                 kernel.scratch(m_spansBuffer, "TileSpan", "scanned"), schedule.storedMask->groupsPerMask,
                 std::ssize(schedule.rowTiles) * schedule.spansPerRowTile());
    std::string span = schedule.hasEqualSpans()
                           ? "TileSpan" + spanText("item.rank", schedule.rowTiles[0].span)
                           : fmt::format("spans[{}]", times("item.rank", schedule.spansPerRowTile()));
    if (schedule.columnBlocks > 1)
        span = fmt::format("partOfSpan<{0}>({1}, blockIdx.x % {0})", schedule.columnBlocks, span);
    out.line("const TileSpan blockSpan = {};", span);
    out.line("const Index firstRow = Index(blockSpan.rowTile) * {};", schedule.tileRows);
}

void AttentionWriter::beginRows() {
    if (schedule.usesWgmma && !schedule.hasEqualSpans())
        out.line("const TileSpan span = spans[item.rank * {} + 1 + warpgroup];", schedule.spansPerRowTile());
    else
        out.line("const TileSpan span = blockSpan;");
    for (size_t i = 0; i < work.results.size(); ++i) {
        out.line("float sums{}[{}] = {{}};", i, tileWidthOf(work.results[i].node) / 2);
        out.line("unsigned weights{}[{}];", i, schedule.tileColumns / 4);
    }
    if (work.hasSoftmax())
        out.line("OnlineSoftmax<{}> softmax{{{}}};", work.results[0].factor ? 0 : softmaxSlack,
                 floatText(m_graph[work.results[0].node].constant));
    scores.beginRows();
}

void AttentionWriter::weighScores() {
    scores.applyFunction();
    if (!work.hasSoftmax())
        return;
    out.line("softmax.weigh(scores0);");
    out.credit(work.results[0].node);
    if (const std::optional<ValueId> factor = work.results[0].factor)
        scores.applyFactor(*factor);
}

void AttentionWriter::prepareProducts() {
    if (work.hasSoftmax())
        out.line("softmax.rescale(sums0);");
    for (size_t i = 0; i < work.results.size(); ++i)
        out.line("narrowWeights<{0}>(weights{1}, scores{1});", typeText(), i);
}

void AttentionWriter::storeResults() {
    out.heading("Store the thread's two rows.");
    out.openLoop("half", 2);
    out.line("const int i = 2 * half;");
    out.line("const Index row = {};", scores.rowText(4));
    const int64_t rows = m_program.space.rows;
    const std::string isLive = rows % schedule.tileRows == 0 ? "" : fmt::format("row < {}", rows);
    if (work.hasSoftmax())
        out.line("softmax.finish(half, {});",
                 work.weighing == Weighing::SoftmaxOrZeros ? "1.0f" : "__uint_as_float(0x7fc00000u)");
    for (size_t i = 0; i < work.results.size(); ++i) {
        const NodeId id = work.results[i].node;
        out.line("storeRow<{}>({}, sums{}, half, {}, {});", m_graph[id].shape.back(), rowAddress(id, "row", true), i,
                 work.hasSoftmax() ? "flushedReciprocal(softmax.total[half])" : floatText(m_graph[id].constant),
                 isLive.empty() ? "true" : isLive);
        out.credit(id);
        reportAccess(id, true, m_graph[id].type == DType::Float ? "a thread's sums lie in pairs" : "");
    }
    if (const NodeId id = work.logSumExp; id != noNode) {
        kernel.reach(elementCount(m_graph[id].shape));
        out.line("const float logSumExp = softmax.logSumExp(half);");
        out.line("if ({})", allOf({"threadIdx.x % 4 == 0", isLive}));
        out.line("    {}[group * {} + row] = logSumExp;", kernel.tensor(id, true), rows);
        out.credit(id);
        kernel.accesses.push_back({id, true, 1, bytesOf(DType::Float), "each row has one value"});
    }
    out.close();
}

std::vector<GeneratedKernel> generateAttention(const Context& context, const AttentionWork& work,
                                               const AttentionSchedule& schedule, const KernelMemory& memory,
                                               bool precise, const std::string& summary) {
    std::vector<GeneratedKernel> kernels;
    int spansBuffer = -1;
    if (schedule.storedMask) {
        const int64_t masks = work.program.space.groups / schedule.storedMask->groupsPerMask;
        spansBuffer = memory.add(Buffer::Role::Scratch,
                                 masks * std::ssize(schedule.rowTiles) * schedule.spansPerRowTile() * tileSpanBytes);
        KernelText scan(context, memory, precise);
        kernels.push_back(generateMaskScan(scan, work, schedule, spansBuffer));
    }
    KernelText kernel(context, memory, precise);
    AttentionWriter writer(kernel, work, schedule, spansBuffer);
    if (schedule.usesWgmma)
        writeWarpgroupPipeline(writer);
    else
        writeWarpPipeline(writer);
    kernels.push_back(kernel.finish("attention", summary, schedule.launch()));
    return kernels;
}

} // namespace fuselens
