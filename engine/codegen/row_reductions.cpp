#include "engine/codegen/row_reductions.h"

#include "engine/codegen/column_sums.h"

#include <algorithm>

namespace fuselens {

RowReductions::RowReductions(const RowCode& code) : RowCode(code) {
    const auto kindOf = [&](ValueId id) { return m_kernel.context.graph[m_program[id].node].reduction; };
    for (const ValueId peak : m_program.rowReductions)
        for (const ValueId sum : m_program.rowReductions)
            if (kindOf(peak) == Reduction::Max && kindOf(sum) == Reduction::SumExp &&
                m_program[peak].operands == m_program[sum].operands)
                m_peaks[peak] = sum;
}

std::vector<ValueId> RowReductions::statesOf(const RowPass& pass) const {
    std::vector<ValueId> states = pass.reductions;
    std::erase_if(states,
                  [&](ValueId id) { return m_program[id].kind != Value::Kind::RowReduce || m_peaks.contains(id); });
    return states;
}

int RowReductions::slotsPerRowGroup() const {
    const int warps = m_schedule.threadsPerRow / m_schedule.warpSharers();
    const int blocks = m_schedule.cluster ? static_cast<int>(m_schedule.columnBlocks) : 1;
    if (warps * blocks == 1)
        return 0;
    return m_schedule.rowsAcrossLanes ? (warps + (blocks > 1 ? blocks : 0)) * m_part.along.lanes.rows()
                                      : warps * blocks;
}

std::string RowReductions::stateOf(ValueId id) const {
    return fmt::format("r{}{}", id, lanesAreRows() ? "[lane]" : m_schedule.rowsAcrossLanes ? "[0]" : "");
}

void RowReductions::prepare(const ValueWriter& values) {
    // In a row loop, iterations alternate between two sets of slots, so that one barrier for each exchange is enough.
    const int64_t slots = int64_t{slotsPerRowGroup()} * m_schedule.rowsPerBlock * (m_schedule.loopsOverRows() ? 2 : 1);
    for (const ValueId id : m_program.rowReductions)
        if (slots > 0 && !m_peaks.contains(id))
            m_kernel.declareShared(values.stateType(id), fmt::format("slots{}", id), slots * stateBytes(id));
    if (m_schedule.cluster)
        m_out.line("{}();", m_schedule.loopsOverRows() ? "syncCluster" : "announceStart");
}

void RowReductions::declare(const ValueWriter& values, const RowPass& pass) {
    for (const ValueId id : statesOf(pass))
        m_out.line("{} r{}{};", values.stateType(id), id,
                   m_schedule.rowsAcrossLanes ? fmt::format("[{}]", m_part.along.lanes.rows()) : "");
}

void RowReductions::beginVector(const ValueWriter& values, const RowPass& pass, const std::string& lane,
                                VectorWork& work) {
    const int width = m_part.along.lanes.columns();
    const int each = m_schedule.vectorsPerThread;
    const std::string count = sumOf({times(m_schedule.steps > 1 ? "step" : "", each), each > 1 ? "k" : "", "1"});
    for (const ValueId id : statesOf(pass)) {
        const bool counts = lanesAreRows() && isMoment(m_kernel.context.graph[m_program[id].node].reduction);
        const DType type = accumulatorType(m_program[id].type);
        if (width > 1)
            m_out.line("{} terms{}[{}];", values.termType(id), id, width);
        work.uses.push_back({values.termOf(id), type,
                             width > 1 ? fmt::format("terms{}[{}] = {{}};", id, lane)
                                       : fmt::format("{}.add({{}}{});", stateOf(id), counts ? ", " + count : ""),
                             m_program[id].node});
    }
}

void RowReductions::endVector(const RowPass& pass) {
    if (m_part.along.lanes.columns() == 1)
        return;
    for (const ValueId id : statesOf(pass)) {
        m_out.line("{}.add(terms{}{});", stateOf(id), id, m_part.along.ragged ? ", mask" : "");
        m_out.credit(m_program[id].node);
    }
}

void RowReductions::exchangeAcrossLanes(const std::vector<ValueId>& states) {
    const int groups = m_schedule.rowsPerBlock;
    const int rows = groups * m_part.along.lanes.rows();
    const int layers = m_schedule.threadsPerRow / m_schedule.warpSharers();
    const auto forEachState = [&](const std::string& statement) {
        for (const ValueId id : states) {
            m_out.line(fmt::runtime(statement), id);
            m_out.credit(m_program[id].node);
        }
    };
    if (m_schedule.warpSharers() > 1)
        forEachState(fmt::format("combineRows<{}>(r{{0}});", groups));
    if (slotsPerRowGroup() == 0)
        return;
    forEachState(fmt::format("postRows<{}>(r{{0}}, slots{{0}});", groups));
    m_out.line("__syncthreads();");
    std::string unmerged = "slots{0}";
    if (m_schedule.cluster) {
        unmerged += fmt::format(" + {}", layers * rows);
        forEachState(fmt::format("postLayersToCluster<{}, {}, {}, {}>(slots{{0}}, {} + columnBlock * {});", layers,
                                 rows, m_schedule.threads(), m_schedule.columnBlocks, unmerged, rows));
        m_out.line("syncCluster();");
    }
    forEachState(fmt::format("mergeLayers<{}, {}, {}>({});", m_schedule.cluster ? m_schedule.columnBlocks : layers,
                             rows, m_schedule.threads(), unmerged));
    m_out.line("__syncthreads();");
    forEachState(fmt::format("collectRows<{}>(r{{0}}, {});", groups, unmerged));
}

void RowReductions::exchange(const std::vector<ValueId>& states) {
    if (m_schedule.rowsAcrossLanes)
        return exchangeAcrossLanes(states);
    const int slots = slotsPerRowGroup();
    const int rowThreads = m_schedule.threadsPerRow;
    if (slots == 0 && rowThreads == 1)
        return;
    const std::string iteration =
        times(m_schedule.loopsOverRows() ? "iteration % 2" : "", int64_t{slots} * m_schedule.rowsPerBlock);
    const auto slotsOf = [&](ValueId id) {
        return sumOf({fmt::format("slots{}", id), iteration, times(m_names.rowGroup, slots)});
    };
    for (const ValueId id : states) {
        if (slots == 0)
            m_out.line("r{}.combine<{}>();", id, rowThreads);
        else if (m_schedule.cluster)
            m_out.line("postToCluster<{}>(r{}, {}, columnBlock * {} + thread);", m_schedule.columnBlocks, id,
                       slotsOf(id), rowThreads);
        else
            m_out.line("post(r{}, {}, thread);", id, slotsOf(id));
        m_out.credit(m_program[id].node);
    }
    if (slots == 0)
        return;
    m_out.line("{}();", m_schedule.cluster ? "syncCluster" : "__syncthreads");
    for (const ValueId id : states) {
        m_out.line("r{} = collect<{}>({});", id, slots, slotsOf(id));
        m_out.credit(m_program[id].node);
    }
}

void RowReductions::gatherBlocks(const ValueWriter& values, const std::vector<ValueId>& states) {
    const int64_t blocks = m_schedule.columnBlocks;
    const Size allBlocks = m_part.openBlocks.value_or(m_schedule.blocks());
    m_out.heading(fmt::format("{} blocks share the row, and the last to arrive merges their results.", blocks));
    std::vector<std::string> partials;
    m_out.open("if (thread == 0)");
    for (const ValueId id : states) {
        const Size bytes = allBlocks * stateBytes(id);
        partials.push_back(
            m_kernel.scratch(m_kernel.memory.add(Buffer::Role::Scratch, bytes), values.stateType(id), "partials"));
        m_out.line("{}[block] = r{};", partials.back(), id);
    }
    m_out.close();
    writeLastArrival(m_kernel, allBlocks / blocks, m_names.rowBlock, blocks);
    for (size_t i = 0; i < states.size(); ++i)
        m_out.line("r{} = mergePartials<{}, {}>({}, thread, 1);", states[i], blocks, m_schedule.threadsPerRow,
                   sumOf({partials[i], times(m_names.rowBlock, blocks)}));
    exchange(states);
}

void RowReductions::combine(ValueWriter& values, RowValues& rowValues, const RowPass& pass, bool isFirst) {
    const std::vector<ValueId> states = statesOf(pass);
    if (states.empty())
        return;
    if (m_schedule.cluster && isFirst && !m_schedule.loopsOverRows())
        m_out.line("awaitCluster();");
    exchange(states);
    if (m_schedule.columnBlocks > 1 && !m_schedule.cluster)
        gatherBlocks(values, states);
    std::vector<ValueId> results = pass.reductions;
    for (ValueId id = 0; id < std::ssize(m_program.values); ++id)
        if (const auto shared = m_program[id].sharesStateOf; shared && std::ranges::count(states, *shared) > 0)
            results.push_back(id);
    rowValues.keep(values, results, [&](ValueWriter& ofRow) {
        for (const ValueId id : pass.reductions) {
            if (const auto peak = m_peaks.find(id); peak != m_peaks.end())
                ofRow.defineResult(id, stateOf(peak->second) + ".largest()");
            else if (m_program[id].kind == Value::Kind::RowReduce)
                ofRow.defineFromState(id, stateOf(id));
        }
    });
}

} // namespace fuselens
