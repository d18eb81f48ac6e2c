#include "engine/codegen/row_reductions.h"

#include "engine/codegen/column_sums.h"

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
    const int rowThreads = m_schedule.threadsPerRow;
    if (m_schedule.rowsAcrossLanes)
        return rowThreads > 1 ? rowThreads : 0;
    const int warps = rowThreads / warpThreads * (m_schedule.cluster ? static_cast<int>(m_schedule.columnBlocks) : 1);
    return warps > 1 ? warps : 0;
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
        m_out.line("{} r{};", values.stateType(id), id);
}

void RowReductions::beginVector(const ValueWriter& values, const RowPass& pass, const std::string& lane,
                                VectorWork& work) {
    const int width = m_part.along.lanes.width;
    for (const ValueId id : statesOf(pass)) {
        const DType type = accumulatorType(m_program[id].type);
        if (width > 1)
            m_out.line("{} terms{}[{}];", values.termType(id), id, width);
        work.uses.push_back(
            {values.termOf(id), type,
             width > 1 ? fmt::format("terms{}[{}] = {{}};", id, lane) : fmt::format("r{}.add({{}});", id),
             m_program[id].node});
    }
}

void RowReductions::endVector(const RowPass& pass) {
    if (m_part.along.lanes.width == 1)
        return;
    for (const ValueId id : statesOf(pass)) {
        m_out.line("r{0}.add(terms{0}{1});", id, m_part.along.ragged ? ", mask" : "");
        m_out.credit(m_program[id].node);
    }
}

void RowReductions::exchange(const std::vector<ValueId>& states) {
    const int slots = slotsPerRowGroup();
    const int rowThreads = m_schedule.threadsPerRow;
    const int rowGroups = m_schedule.rowsPerBlock;
    const std::string iteration = times(m_schedule.loopsOverRows() ? "iteration % 2" : "", int64_t{slots} * rowGroups);
    const std::string rowGroupSlots = times(m_names.rowGroup, m_schedule.rowsAcrossLanes ? 1 : slots);
    for (const ValueId id : states) {
        const std::string own = sumOf({fmt::format("slots{}", id), iteration, rowGroupSlots});
        if (slots == 0 && rowThreads == 1)
            continue;
        if (slots == 0)
            m_out.line("r{}.combine<{}>();", id, rowThreads);
        else if (m_schedule.rowsAcrossLanes)
            m_out.line("slots{0}[threadIdx.x] = r{0};", id);
        else if (m_schedule.cluster)
            m_out.line("postToCluster<{}>(r{}, {}, columnBlock * {} + thread);", m_schedule.columnBlocks, id, own,
                       rowThreads);
        else
            m_out.line("post(r{}, {}, thread);", id, own);
        m_out.credit(m_program[id].node);
    }
    if (slots == 0)
        return;
    m_out.line("{}();", m_schedule.cluster ? "syncCluster" : "__syncthreads");
    for (const ValueId id : states) {
        const std::string own = sumOf({fmt::format("slots{}", id), iteration, rowGroupSlots});
        if (m_schedule.rowsAcrossLanes)
            m_out.line("r{} = mergeStates<{}>({}, {});", id, rowThreads, own, rowGroups);
        else
            m_out.line("r{} = collect<{}>({});", id, slots, own);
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

void RowReductions::combine(ValueWriter& values, const RowPass& pass, bool isFirst) {
    const std::vector<ValueId> states = statesOf(pass);
    if (states.empty())
        return;
    if (m_schedule.cluster && isFirst && !m_schedule.loopsOverRows())
        m_out.line("awaitCluster();");
    exchange(states);
    if (m_schedule.columnBlocks > 1 && !m_schedule.cluster)
        gatherBlocks(values, states);
    for (const ValueId id : pass.reductions) {
        if (const auto peak = m_peaks.find(id); peak != m_peaks.end())
            values.defineResult(id, fmt::format("r{}.largest()", peak->second));
        else if (m_program[id].kind == Value::Kind::RowReduce)
            values.defineFromState(id, fmt::format("r{}", id));
    }
}

} // namespace fuselens
