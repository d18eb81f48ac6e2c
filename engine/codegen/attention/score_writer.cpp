#include "engine/codegen/attention/score_writer.h"

#include "engine/index/fragments.h"
#include "engine/ir/tensor_cores.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// A kernel inlines this many costly ops of the scores' function. Each stands once for every element of a thread.
constexpr int maxInlinedScoreOps = 4;
/// One call of Philox gives this many random numbers.
constexpr int drawsPerCall = 4;

bool isListed(const std::vector<ValueId>& values, ValueId id) {
    return std::ranges::count(values, id) > 0;
}

} // namespace

std::string clampedText(const std::string& position, int64_t extent, bool mayExceed) {
    return mayExceed ? fmt::format("min(Index({}), Index({}))", position, extent - 1) : position;
}

ScoreWriter::ScoreWriter(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule)
    : m_kernel(kernel), m_out(kernel.out), m_work(work), m_schedule(schedule), m_program(work.program),
      m_values(kernel, m_program),
      m_hasInterior(schedule.hasInteriorTiles() &&
                    (!schedule.interiorConditions.empty() || m_program.space.columns % schedule.tileColumns != 0)) {
    for (const AttentionWork::Result& result : work.results) {
        m_weights.push_back(result.weights);
        m_wanted.push_back(result.weights);
        if (result.factor)
            m_wanted.push_back(*result.factor);
    }
    m_perRow = findHoisted(onRow);
    m_perColumn = findHoisted(onColumn);
    const std::vector<ValueId> usual = neededBy(m_weights, m_hasInterior);
    const std::vector<ValueId> ofEdges = neededBy(m_weights, false);
    for (const ValueId id : schedule.vectorLoads)
        (isListed(ofEdges, id) && !isListed(usual, id) && !work.results[0].factor ? m_edgeFragments : m_earlyFragments)
            .push_back(id);

    const auto isCostlyOp = [](const Value& value) { return value.kind == Value::Kind::Compute && isCostly(value.op); };
    kernel.callsCostlyOps = std::ranges::count_if(m_program.values, isCostlyOp) > maxInlinedScoreOps;
    std::set<NodeId> reported;
    for (ValueId id = 0; id < std::ssize(m_program.values); ++id) {
        const Value& value = m_program[id];
        if (value.kind != Value::Kind::Load || kernel.context.graph[value.node].kind == Kind::Scores ||
            !reported.insert(value.node).second)
            continue;
        const int width = isListed(schedule.vectorLoads, id) ? alignedRunElements : 1;
        kernel.accesses.push_back({value.node, false, width, width * bytesOf(value.type),
                                   width > 1 ? "" : "a thread's scores lie in pairs, eight columns apart"});
    }
}

std::vector<ValueId> ScoreWriter::findHoisted(Dependence dependence) const {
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
        isOfOneElement[id] =
            value.dependence == (onRow | onColumn) || m_kernel.context.graph[value.node].kind == Kind::Scores;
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

std::string ScoreWriter::givenText(ValueId id, bool isInterior) const {
    const DType type = m_program[id].type;
    if (const auto settled = m_schedule.interiorConditions.find(id);
        isInterior && settled != m_schedule.interiorConditions.end())
        return type != DType::Bool ? fmt::format("convert<{}>(0.0f)", m_values.typeText(id))
               : settled->second   ? "true"
                                   : "false";
    if (const auto scores = std::ranges::find(m_work.scores, m_program[id].node, &AttentionWork::Scores::node);
        scores != m_work.scores.end())
        return fmt::format("scores{}[i]", scores - m_work.scores.begin());
    if (isListed(m_schedule.vectorLoads, id))
        return fmt::format("fragment{}.get(i)", id);
    if (drawsRunAlongRow(id))
        return fmt::format("draws{}[i % {}]", id, drawsPerCall);
    if (!isListed(m_perRow, id) && !isListed(m_perColumn, id))
        return "";
    const std::string held = isListed(m_perRow, id) ? fmt::format("ofRow{}[i / 2 % 2]", id)
                                                    : fmt::format("ofColumn{}[i / 4 * 2 + i % 2]", id);
    return isNarrow(type) ? fmt::format("convert<{}>({})", m_values.typeText(id), held) : held;
}

std::vector<ValueId> ScoreWriter::neededBy(const std::vector<ValueId>& wanted, bool isInterior) const {
    return m_values.missing(wanted, [&](ValueId id) { return !givenText(id, isInterior).empty(); });
}

std::string ScoreWriter::heldTypeOf(ValueId id) const {
    return std::string(cudaNameOf(computeTypeOf(m_program[id].type)));
}

std::string ScoreWriter::fragmentText(bool isRow, int64_t elements) {
    IndexAlgebra& algebra = m_kernel.context.algebra;
    const Index thread = algebra.variable("threadIdx.x", m_schedule.multiplyingThreads(), 0);
    return m_kernel.indexText(coordinateOf(algebra, isRow ? sumFragment.row : sumFragment.column, thread,
                                           algebra.variable("i", elements, onLane)));
}

std::string ScoreWriter::rowText(int64_t elements) {
    return "firstRow + " + fragmentText(true, elements);
}

void ScoreWriter::defineRow(int64_t elements) {
    const int64_t rows = m_program.space.rows;
    m_out.line("const Index row = {};", clampedText(rowText(elements), rows, rows % m_schedule.tileRows != 0));
}

void ScoreWriter::beginRows() {
    for (const ValueId id : m_values.missing(m_wanted))
        if (m_program[id].dependence == 0)
            m_values.defineOne(id);
    if (m_perRow.empty())
        return;
    for (const ValueId id : m_perRow)
        m_out.line("{} ofRow{}[2];", heldTypeOf(id), id);
    m_out.openLoop("half", 2);
    m_out.line("const int i = 2 * half;");
    defineRow(4);
    ValueWriter values = m_values;
    values.define(m_perRow);
    for (const ValueId id : m_perRow)
        m_out.line("ofRow{}[half] = {};", id, values.text(id, computeTypeOf(m_program[id].type)));
    m_out.close();
}

void ScoreWriter::declareLoads() {
    for (const ValueId id : m_perColumn)
        m_out.line("{} ofLane{}[{}];", heldTypeOf(id), id, ceilDiv(m_schedule.tileColumns, warpThreads));
    for (const ValueId id : m_schedule.vectorLoads)
        m_out.line("LoadedFragment<{}, {}> fragment{};", m_values.typeText(id), m_schedule.tileColumns, id);
}

void ScoreWriter::loadFragment(ValueId id) {
    const int64_t columns = m_program.space.columns;
    m_out.openLoop("piece", m_schedule.tileColumns / 16);
    m_out.line("const int i = piece % 2 * 2;");
    defineRow(4);
    const std::string first =
        fmt::format("Index(tile) * {} + piece / 2 * 32 + threadIdx.x % 4 * 8", m_schedule.tileColumns);
    m_out.line("const Index column = {};", clampedText(first, columns - 7, columns % m_schedule.tileColumns != 0));
    m_out.line("fragment{}.pieces[piece] = loadPack<8, 8>(&{});", id, m_values.loadText(id, ""));
    m_out.credit(m_program[id].node);
    m_out.close();
}

void ScoreWriter::startLoads() {
    for (const ValueId id : m_earlyFragments)
        loadFragment(id);
    if (m_perColumn.empty())
        return;
    m_out.openLoop("i", ceilDiv(m_schedule.tileColumns, warpThreads));
    const std::string column = fmt::format("Index(tile) * {} + i * 32 + threadIdx.x % 32", m_schedule.tileColumns);
    m_out.line("const Index column = {};", clampedText(column, m_program.space.columns));
    ValueWriter values = m_values;
    values.define(m_perColumn);
    for (const ValueId id : m_perColumn)
        m_out.line("ofLane{}[i] = {};", id, values.text(id, computeTypeOf(m_program[id].type)));
    m_out.close();
}

std::optional<bool> ScoreWriter::drawsRunAlongRow(ValueId id) const {
    const Value& value = m_program[id];
    if (value.kind != Value::Kind::Random || value.dependence != (onRow | onColumn))
        return std::nullopt;
    for (const bool isAlongRow : {true, false})
        if (runsInAlignedGroups(m_kernel.context, m_program.space, value.index, isAlongRow, drawsPerCall))
            return isAlongRow;
    return std::nullopt;
}

void ScoreWriter::drawFragment(ValueId id) {
    const bool isAlongRow = drawsRunAlongRow(id).value();
    const int64_t elements = m_schedule.tileColumns / 2;
    m_out.open("if (const unsigned first = i; first % {} == 0)", drawsPerCall);
    m_out.line("const unsigned i = first + elementToDraw<{}>();", isAlongRow);
    m_out.line("const Index row = {};", rowText(elements));
    m_out.line("const Index column = Index(tile) * {} + {};", m_schedule.tileColumns, fragmentText(false, elements));
    m_out.line("drawFragment<{}>(draws{}, {}, {});", isAlongRow, id, m_values.generatorText(id),
               m_kernel.indexText(m_program[id].index));
    m_out.close();
}

ValueWriter ScoreWriter::openElementLoop(const std::vector<ValueId>& wanted, bool isInterior) {
    const int64_t columns = m_program.space.columns;
    const int64_t elements = m_schedule.tileColumns / 2;
    const std::vector<ValueId> needed = neededBy(wanted, isInterior);
    Dependence positions = 0;
    for (const ValueId id : needed) {
        if (m_program[id].kind != Value::Kind::Compute && givenText(id, isInterior).empty())
            positions |= m_program[id].dependence;
        if (drawsRunAlongRow(id))
            m_out.line("float draws{}[{}];", id, drawsPerCall);
    }

    m_out.openLoop("i", elements);
    for (const ValueId id : needed)
        if (drawsRunAlongRow(id))
            drawFragment(id);
    const bool isRagged = !isInterior && columns % m_schedule.tileColumns != 0;
    const std::string column =
        fmt::format("Index(tile) * {} + {}", m_schedule.tileColumns, fragmentText(false, elements));
    if (isRagged)
        m_out.line("[[maybe_unused]] const Index wantedColumn = {};", column);
    if (positions & onRow)
        defineRow(elements);
    if (positions & onColumn)
        m_out.line("const Index column = {};", isRagged ? clampedText("wantedColumn", columns) : column);
    ValueWriter values = m_values;
    for (const ValueId id : needed)
        if (const std::string given = givenText(id, isInterior); given.empty())
            values.defineOne(id);
        else
            values.defineAs(id, given);
    return values;
}

void ScoreWriter::writeFunction(bool isInterior) {
    const ValueWriter values = openElementLoop(m_weights, isInterior);
    const int64_t columns = m_program.space.columns;
    for (size_t i = 0; i < m_weights.size(); ++i) {
        if (isInterior || columns % m_schedule.tileColumns == 0)
            m_out.line("scores{}[i] = {};", i, values.text(m_weights[i]));
        else
            m_out.line("scores{}[i] = wantedColumn < {} ? {} : {};", i, columns, values.text(m_weights[i]),
                       m_work.hasSoftmax() ? "minusInfinity()" : "0.0f");
    }
    m_out.close();
}

void ScoreWriter::applyFunction() {
    for (const ValueId id : m_perColumn) {
        m_out.line("{} ofColumn{}[{}];", heldTypeOf(id), id, m_schedule.tileColumns / 4);
        m_out.line("spreadColumns(ofColumn{0}, ofLane{0});", id);
    }
    for (const ValueId id : m_earlyFragments)
        m_out.line("fragment{}.trade();", id);
    if (!m_hasInterior)
        return writeFunction(false);
    m_out.open("if (tile - span.firstInterior < span.endInterior - span.firstInterior)");
    writeFunction(true);
    m_out.reopen("else");
    for (const ValueId id : m_edgeFragments) {
        loadFragment(id);
        m_out.line("fragment{}.trade();", id);
    }
    writeFunction(false);
    m_out.close();
}

void ScoreWriter::applyFactor(ValueId factor) {
    m_out.open(""); // The function may have declared the same random numbers.
    const ValueWriter values = openElementLoop({factor}, false);
    m_out.line("scores0[i] = __fmul_rn(scores0[i], {});", values.text(factor));
    m_out.close();
    m_out.close();
}

} // namespace fuselens
