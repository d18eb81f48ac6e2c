#include "engine/codegen/attention/attention_writer.h"

#include "engine/codegen/attention/attention_kernel.h"
#include "engine/index/coordinates.h"
#include "engine/index/fragments.h"
#include "engine/ir/attention.h"
#include "engine/ir/rounding.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace fuselens {
namespace {

/// A weight may reach 2 to this power before the softmax rescales its sums. That is far from a Half's largest value,
/// unless a factor follows.
constexpr int softmaxSlack = 8;
constexpr size_t spansPerLine = 4;
/// A kernel inlines this many costly ops of the scores' function. Each stands once for every element of a thread.
constexpr int maxInlinedScoreOps = 4;

std::string floatText(const Scalar& value) {
    return fmt::format("{:#}f", static_cast<float>(realOf(value)));
}

std::string spanText(const std::string& rowTile, const TileSpan& span) {
    return fmt::format("{{{}, {}, {}, {}, {}}}", rowTile, span.first, span.end, span.firstInterior, span.endInterior);
}

std::string atMost(const std::string& position, int64_t extent, bool mayExceed) {
    return mayExceed ? fmt::format("min(Index({}), Index({}))", position, extent - 1) : position;
}

} // namespace

AttentionWriter::AttentionWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule)
    : kernel(kernel), out(kernel.out), work(work), schedule(schedule), m_program(work.program),
      m_graph(kernel.context.graph), m_values(kernel, m_program) {
    for (const AttentionWork::Result& result : work.results) {
        m_wanted.push_back(result.weights);
        if (result.factor)
            m_wanted.push_back(*result.factor);
    }
    m_perRow = findHoisted(onRow);
    m_perColumn = findHoisted(onColumn);
    kernel.reach(std::max(m_program.space.rows + schedule.tileRows, m_program.space.columns + schedule.tileColumns));
    kernel.callsCostlyOps = std::ranges::count_if(m_program.values, [](const Value& value) {
                                return value.kind == Value::Kind::Compute && isCostly(value.op);
                            }) > maxInlinedScoreOps;
    std::set<NodeId> reported;
    for (const Value& value : m_program.values)
        if (value.kind == Value::Kind::Load && m_graph[value.node].kind != Kind::Scores &&
            reported.insert(value.node).second)
            kernel.accesses.push_back(
                {value.node, false, 1, bytesOf(value.type), "a thread's scores lie in pairs, eight columns apart"});
}

std::string_view AttentionWriter::typeText() const {
    return cudaNameOf(m_graph[work.streamed[0]].type);
}

int64_t AttentionWriter::tileWidthOf(NodeId matrices) const {
    return schedule.tileWidthOf(m_graph[matrices].shape.back());
}

void AttentionWriter::reportAccess(NodeId matrices, bool isStore, std::string how) {
    const DType type = m_graph[matrices].type;
    const int width = type == DType::Float ? 2 : 8;
    kernel.accesses.push_back(
        {kernel.context.layouts[matrices].base, isStore, width, width * bytesOf(type), std::move(how)});
}

std::vector<ValueId> AttentionWriter::findHoisted(Dependence dependence) const {
    std::vector<bool> isFromMemory(m_program.values.size());
    std::vector<bool> isOfOneElement(m_program.values.size());
    std::set<ValueId> hoisted;
    const auto consider = [&](ValueId id) {
        if (isFromMemory[id] && !isOfOneElement[id] && m_program[id].dependence == dependence)
            hoisted.insert(id);
    };
    for (ValueId id = 0; id < std::ssize(m_program.values); ++id) {
        const Value& value = m_program[id];
        isFromMemory[id] = value.kind == Value::Kind::Load;
        isOfOneElement[id] = value.dependence == (onRow | onColumn) || m_graph[value.node].kind == Kind::Scores;
        for (const ValueId operand : value.operands) {
            isFromMemory[id] = isFromMemory[id] || isFromMemory[operand];
            isOfOneElement[id] = isOfOneElement[id] || isOfOneElement[operand];
        }
        if (isOfOneElement[id])
            std::ranges::for_each(value.operands, consider);
    }
    std::ranges::for_each(m_wanted, consider);
    return {hoisted.begin(), hoisted.end()};
}

std::string AttentionWriter::fragmentText(bool isRow, const std::string& element, int64_t elements) {
    IndexAlgebra& algebra = kernel.context.algebra;
    const Index thread = algebra.variable("threadIdx.x", schedule.multiplyingThreads(), 0);
    return kernel.indexText(coordinateOf(algebra, isRow ? sumFragment.row : sumFragment.column, thread,
                                         algebra.variable(element, elements, onLane)));
}

std::string AttentionWriter::heldTypeOf(ValueId id) const {
    return std::string(cudaNameOf(computeTypeOf(m_program[id].type)));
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
    if (schedule.hasEqualSpans())
        return;
    out.heading(fmt::format("The tiles of columns that each tile of rows needs, the longest span first.{}",
                            schedule.usesWgmma ? " A block's span is followed by its warpgroups'." : ""));
    std::vector<std::string> entries;
    for (const AttentionSchedule::RowTile& tile : schedule.rowTiles) {
        entries.push_back(spanText(std::to_string(tile.number), tile.span));
        for (const TileSpan& span : tile.warpgroupSpans)
            entries.push_back(spanText(std::to_string(tile.number), span));
    }
    const size_t perLine = schedule.usesWgmma ? schedule.warpgroups() + 1 : spansPerLine;
    out.open("static const TileSpan spans[] =");
    for (size_t first = 0; first < entries.size(); first += perLine)
        out.line("{},", fmt::join(std::span(entries).subspan(first, std::min(perLine, entries.size() - first)), ", "));
    out.close(";");
}

void AttentionWriter::defineWorkItem(const std::string& number) {
    out.line("const WorkItem<{}, {}, {}> item({});", m_program.space.groups, schedule.rowTiles.size(),
             schedule.sectionGroups, number);
    out.line("[[maybe_unused]] const Index group = item.group;");
    if (schedule.hasEqualSpans())
        out.line("const TileSpan blockSpan = {};", spanText("item.rank", schedule.rowTiles[0].span));
    else
        out.line("const TileSpan blockSpan = spans[{}];",
                 times("item.rank", schedule.usesWgmma ? schedule.warpgroups() + 1 : 1));
    out.line("const Index firstRow = Index(blockSpan.rowTile) * {};", schedule.tileRows);
}

void AttentionWriter::beginRows() {
    if (schedule.usesWgmma && !schedule.hasEqualSpans())
        out.line("const TileSpan span = spans[item.rank * {} + 1 + warpgroup];", schedule.warpgroups() + 1);
    else
        out.line("const TileSpan span = blockSpan;");
    for (size_t i = 0; i < work.results.size(); ++i) {
        out.line("float sums{}[{}] = {{}};", i, tileWidthOf(work.results[i].node) / 2);
        out.line("unsigned weights{}[{}];", i, schedule.tileColumns / 4);
    }
    if (work.hasSoftmax())
        out.line("OnlineSoftmax<{}> softmax{{{}}};", work.results[0].factor ? 0 : softmaxSlack,
                 floatText(m_graph[work.results[0].node].constant));

    for (const ValueId id : m_values.missing(m_wanted))
        if (m_program[id].dependence == 0)
            m_values.defineOne(id);
    if (m_perRow.empty())
        return;
    for (const ValueId id : m_perRow)
        out.line("{} ofRow{}[2];", heldTypeOf(id), id);
    out.openLoop("half", 2);
    out.line("const int i = 2 * half;");
    out.line("const Index row = {};", atMost("firstRow + " + fragmentText(true, "i", 4), m_program.space.rows,
                                             m_program.space.rows % schedule.tileRows != 0));
    ValueWriter values = m_values;
    values.define(m_perRow);
    for (const ValueId id : m_perRow)
        out.line("ofRow{}[half] = {};", id, values.text(id, computeTypeOf(m_program[id].type)));
    out.close();
}

void AttentionWriter::declareColumnValues() {
    for (const ValueId id : m_perColumn)
        out.line("{} ofLane{}[{}];", heldTypeOf(id), id, ceilDiv(schedule.tileColumns, warpThreads));
}

void AttentionWriter::loadColumnValues() {
    if (m_perColumn.empty())
        return;
    out.openLoop("i", ceilDiv(schedule.tileColumns, warpThreads));
    out.line("const Index column = {};",
             atMost(fmt::format("Index(tile) * {} + i * 32 + threadIdx.x % 32", schedule.tileColumns),
                    m_program.space.columns, true));
    ValueWriter values = m_values;
    values.define(m_perColumn);
    for (const ValueId id : m_perColumn)
        out.line("ofLane{}[i] = {};", id, values.text(id, computeTypeOf(m_program[id].type)));
    out.close();
}

ValueWriter AttentionWriter::openElementLoop(const std::vector<ValueId>& wanted, bool isInterior) {
    const IterationSpace& space = m_program.space;
    const int64_t elements = schedule.tileColumns / 2;
    const auto& conditions = schedule.interiorConditions;
    const auto scoresOf = [&](ValueId id) {
        return std::ranges::find(work.scores, m_program[id].node, &AttentionWork::Scores::node);
    };
    const auto givenText = [&](ValueId id) -> std::string {
        if (isInterior && conditions.contains(id))
            return conditions.at(id) ? "true" : "false";
        if (scoresOf(id) != work.scores.end())
            return fmt::format("scores{}[i]", scoresOf(id) - work.scores.begin());
        const std::string held = std::ranges::count(m_perRow, id) > 0 ? fmt::format("ofRow{}[i / 2 % 2]", id)
                                 : std::ranges::count(m_perColumn, id) > 0
                                     ? fmt::format("ofColumn{}[i / 4 * 2 + i % 2]", id)
                                     : "";
        const bool isWidened = !held.empty() && isNarrow(m_program[id].type);
        return isWidened ? fmt::format("convert<{}>({})", m_values.typeText(id), held) : held;
    };
    const std::vector<ValueId> needed = m_values.missing(wanted, [&](ValueId id) { return !givenText(id).empty(); });
    Dependence positions = 0;
    for (const ValueId id : needed)
        if (m_program[id].kind != Value::Kind::Compute && givenText(id).empty())
            positions |= m_program[id].dependence;

    out.openLoop("i", elements);
    const bool isRagged = !isInterior && space.columns % schedule.tileColumns != 0;
    std::string column = fmt::format("Index(tile) * {} + {}", schedule.tileColumns, fragmentText(false, "i", elements));
    if (isRagged)
        out.line("const Index wantedColumn = {};", std::exchange(column, "wantedColumn"));
    if (positions & onRow)
        out.line("const Index row = {};", atMost("firstRow + " + fragmentText(true, "i", elements), space.rows,
                                                 space.rows % schedule.tileRows != 0));
    if (positions & onColumn)
        out.line("const Index column = {};", atMost(column, space.columns, isRagged));
    ValueWriter values = m_values;
    for (const ValueId id : needed)
        if (const std::string given = givenText(id); given.empty())
            values.defineOne(id);
        else
            values.defineAs(id, given);
    return values;
}

void AttentionWriter::writeFunction(bool isInterior) {
    std::vector<ValueId> weights;
    for (const AttentionWork::Result& result : work.results)
        weights.push_back(result.weights);
    const ValueWriter values = openElementLoop(weights, isInterior);
    const int64_t columns = m_program.space.columns;
    for (size_t i = 0; i < weights.size(); ++i) {
        if (isInterior || columns % schedule.tileColumns == 0)
            out.line("scores{}[i] = {};", i, values.text(weights[i]));
        else
            out.line("scores{}[i] = wantedColumn < {} ? {} : {};", i, columns, values.text(weights[i]),
                     work.hasSoftmax() ? "minusInfinity()" : "0.0f");
    }
    out.close();
}

void AttentionWriter::weighScores() {
    for (const ValueId id : m_perColumn) {
        out.line("{} ofColumn{}[{}];", heldTypeOf(id), id, schedule.tileColumns / 4);
        out.line("spreadColumns(ofColumn{0}, ofLane{0});", id);
    }
    const bool hasEdges = !schedule.interiorConditions.empty() || m_program.space.columns % schedule.tileColumns != 0;
    if (hasEdges && schedule.hasInteriorTiles()) {
        out.open("if (tile - span.firstInterior < span.endInterior - span.firstInterior)");
        writeFunction(true);
        out.reopen("else");
        writeFunction(false);
        out.close();
    } else {
        writeFunction(false);
    }
    if (!work.hasSoftmax())
        return;
    out.line("softmax.weigh(scores0);");
    out.credit(work.results[0].node);
    if (const std::optional<ValueId> factor = work.results[0].factor) {
        const ValueWriter values = openElementLoop({*factor}, false);
        out.line("scores0[i] = __fmul_rn(scores0[i], {});", values.text(*factor));
        out.close();
    }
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
    out.line("const Index row = firstRow + {};", fragmentText(true, "i", 4));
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
        out.line("if ({})", allOf({"threadIdx.x % 4 == 0", isLive}));
        out.line("    {}[group * {} + row] = softmax.logSumExp(half);", kernel.tensor(id, true), rows);
        out.credit(id);
        kernel.accesses.push_back({id, true, 1, bytesOf(DType::Float), "each row has one value"});
    }
    out.close();
}

GeneratedKernel generateAttention(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule,
                                  const std::string& summary) {
    AttentionWriter writer(kernel, work, schedule);
    if (schedule.usesWgmma)
        writeWarpgroupPipeline(writer);
    else
        writeWarpPipeline(writer);
    return kernel.finish("attention", summary, schedule.launch());
}

} // namespace fuselens
