#include "engine/codegen/vector_writer.h"

#include "engine/codegen/lane_run_text.h"

#include <algorithm>

namespace fuselens {

void VectorWriter::report(NodeId node, bool isStore, const Access& access) {
    const auto isSame = [&](const AccessReport& other) {
        return other.op == node && other.isStore == isStore && other.vectorWidth == access.width;
    };
    if (std::ranges::none_of(m_kernel.accesses, isSame))
        m_kernel.accesses.push_back(
            {node, isStore, access.width, access.width * bytesOf(m_kernel.context.graph[node].type), access.limit});
}

std::string VectorWriter::packType(const ValueWriter& values, ValueId id) const {
    return fmt::format("Pack<{}, {}>", values.typeText(id), lanesOf(id));
}

int VectorWriter::packBytes(ValueId id) const {
    return lanesOf(id) * bytesOf(m_program[id].type);
}

std::string VectorWriter::laneOf(ValueId id, const std::string& pack) const {
    return fmt::format("{}.get({})", pack, m_vectorised.varies[id] ? lane() : "0");
}

bool VectorWriter::usesColumn(Index index, const Guard& guard) const {
    const IndexAlgebra& algebra = m_kernel.context.algebra;
    const auto hasColumn = [&](Index x) {
        return std::ranges::any_of(algebra.atomsOf(x),
                                   [&](int atom) { return algebra.atom(atom).self == m_program.space.column; });
    };
    return m_vectorised.lanes.shifted() && (hasColumn(index) || std::ranges::any_of(guard, hasColumn));
}

void VectorWriter::openLanes(bool needsColumn) {
    if (m_width > 1)
        m_out.openLoop("lane", m_width);
    if (needsColumn)
        m_out.line("const Index column = vector * {} + lane - phase;", m_width);
}

std::string VectorWriter::edgeArguments(ValueId id) {
    const Value& value = m_program[id];
    const std::string span = m_kernel.spanText(value.node);
    return fmt::format("{}, Index({}), Index({})", m_kernel.tensor(value.node, false), m_kernel.indexText(value.index),
                       span);
}

bool VectorWriter::isOddWeight(ValueId id) const {
    // Every row reads the weights again, and eight narrow loads would keep L1 busier than the row itself does.
    const Value& value = m_program[id];
    return isVector(id) && !isPerElement(m_program, value) && m_vectorised.loads[id].width == 1 &&
           packBytes(id) == widestAccessBytes && bytesOf(value.type) == 2;
}

std::string VectorWriter::packExpression(const ValueWriter& values, ValueId id) {
    const Value& value = m_program[id];
    if (value.kind == Value::Kind::Random)
        return fmt::format("drawPack<{}>({}, Index({}))", m_width, values.generatorText(id),
                           m_kernel.indexText(value.index));
    const Access& access = m_vectorised.loads[id];
    report(value.node, false, access);
    if (!isVector(id)) {
        const std::string arguments = runArgumentsText(m_kernel, m_vectorised, id);
        return access.movesPieces() ? fmt::format("loadRuns<{}, {}>({})", m_width, access.width, arguments)
                                    : fmt::format("broadcastRuns<{}>({})", m_width, arguments);
    }
    const std::string load = isOddWeight(id) ? fmt::format("loadUnaligned({})", edgeArguments(id))
                             : m_vectorised.ragged
                                 ? fmt::format("loadEdge<{}, {}>({}, mask)", m_width, access.width, edgeArguments(id))
                                 : fmt::format("loadPack<{}, {}>(&{}[{}])", m_width, access.width,
                                               m_kernel.tensor(value.node, false), m_kernel.indexText(value.index));
    const std::string guard = m_kernel.guardText(value.guard);
    return guard.empty() ? load : fmt::format("{} ? {} : {}{{}}", guard, load, packType(values, id));
}

void VectorWriter::load(const ValueWriter& outer, ValueId id, const std::string& pack) {
    const ValueWriter values = outer.withProgram(m_program);
    const Value& value = m_program[id];
    const int depth = m_out.depth();
    report(value.node, false, m_vectorised.loads[id]);
    if (isPacked(id)) {
        m_out.line("{} = {};", pack, packExpression(values, id));
    } else if (m_vectorised.varies[id]) {
        openLanes(usesColumn(value.index, value.guard));
        m_out.line("{}.set({}, {});", pack, lane(), values.loadText(id, laneCondition()));
    } else {
        m_out.line("{}.set(0, {});", pack, values.loadText(id, ""));
    }
    m_out.credit(value.node);
    m_out.closeTo(depth);
}

bool VectorWriter::canCopyAsync(ValueId id) const {
    return m_program[id].kind == Value::Kind::Load && m_vectorised.loads[id].movesPieces() &&
           m_vectorised.loads[id].width * bytesOf(m_program[id].type) >= 4;
}

void VectorWriter::copyAsync(ValueId id, const std::string& pack) {
    const std::string address = "&" + pack;
    const Value& value = m_program[id];
    const Access& access = m_vectorised.loads[id];
    const int depth = m_out.depth();
    report(value.node, false, access);
    if (!isVector(id)) {
        const std::string arguments = runArgumentsText(m_kernel, m_vectorised, id);
        m_out.line("copyRunsAsync<{}>({}, {});", access.width, address, arguments);
        return m_out.credit(value.node);
    }
    if (const std::string guard = m_kernel.guardText(value.guard); !guard.empty()) {
        m_out.line("if (!({}))", guard);
        m_out.line("    {} = {{}};", pack);
        m_out.open("else");
    }
    if (m_vectorised.ragged)
        m_out.line("copyEdgeAsync<{}>({}, {}, mask);", access.width, address, edgeArguments(id));
    else
        m_out.line("copyAsync<{}>({}, &{}[{}]);", access.width, address, m_kernel.tensor(value.node, false),
                   m_kernel.indexText(value.index));
    m_out.credit(value.node);
    m_out.closeTo(depth);
}

void VectorWriter::declareStored(int number) {
    const NodeId node = m_program.stores[number].node;
    report(node, true, m_vectorised.stores[number]);
    if (m_vectorised.stores[number].form == Access::Form::Vector)
        m_out.line("Pack<{}, {}> result{} = {{}};", cudaNameOf(m_kernel.context.graph[node].type), m_width, number);
}

void VectorWriter::storeLane(int number, const std::string& element) {
    const TensorStore& store = m_program.stores[number];
    const int depth = m_out.depth();
    if (m_vectorised.stores[number].form == Access::Form::Vector) {
        m_out.line("result{}.set({}, {});", number, lane(), element);
    } else {
        m_out.openIf(laneCondition());
        m_out.line("{}[{}] = {};", m_kernel.tensor(store.node, true), m_kernel.indexText(store.offset), element);
    }
    m_out.credit(store.node);
    m_out.closeTo(depth);
}

void VectorWriter::storeVector(int number) {
    const TensorStore& store = m_program.stores[number];
    const Access& access = m_vectorised.stores[number];
    if (access.form != Access::Form::Vector)
        return;
    const std::string tensor = m_kernel.tensor(store.node, true);
    const std::string offset = m_kernel.indexText(store.offset);
    if (m_vectorised.ragged)
        m_out.line("storeEdge<{}>({}, Index({}), result{}, mask);", access.width, tensor, offset, number);
    else
        m_out.line("storePack<{}>(&{}[{}], result{});", access.width, tensor, offset, number);
    m_out.credit(store.node);
}

void VectorWriter::store(int number, const std::string& element) {
    const int depth = m_out.depth();
    declareStored(number);
    openLanes();
    storeLane(number, element);
    m_out.closeTo(depth);
    storeVector(number);
}

void VectorWriter::storePack(int number, const std::string& pack) {
    report(m_program.stores[number].node, true, m_vectorised.stores[number]);
    m_out.line("const auto result{} = {};", number, pack);
    m_out.credit(m_program[m_program.stores[number].value].node);
    storeVector(number);
}

bool VectorWriter::narrowsInPairs(int number, const VectorWork& work) const {
    const ValueId id = m_program.stores[number].value;
    const Value& value = m_program[id];
    return m_vectorised.stores[number].form == Access::Form::Vector && m_width > 1 && m_vectorised.varies[id] &&
           value.kind == Value::Kind::Compute && value.op == Op::Cast && bytesOf(value.type) == 2 &&
           m_program[value.operands[0]].type == DType::Float && !work.packs.contains(id) && !work.elements.contains(id);
}

void VectorWriter::write(const ValueWriter& outer, const VectorWork& work) {
    ValueWriter values = outer.withProgram(m_program);
    std::vector<ValueId> wanted;
    bool needsColumn = false;
    for (const int number : work.stores) {
        const ValueId id = m_program.stores[number].value;
        wanted.push_back(narrowsInPairs(number, work) ? m_program[id].operands[0] : id);
        needsColumn |= usesColumn(m_program.stores[number].offset, {});
    }
    for (const auto& [id, pack] : work.captures)
        wanted.push_back(id);
    for (const VectorWork::Use& use : work.uses)
        wanted.insert(wanted.end(), use.values.begin(), use.values.end());
    const std::vector<ValueId> needed =
        values.missing(wanted, [&](ValueId id) { return work.packs.contains(id) || work.elements.contains(id); });

    // What each lane's value is read from, where it is not computed.
    std::map<ValueId, std::string> sources = work.elements;
    for (const ValueId id : needed) {
        const Value& value = m_program[id];
        if (sources.contains(id)) {
            if (!m_vectorised.varies[id])
                values.defineAs(id, sources[id]);
            continue;
        }
        if (const auto given = work.packs.find(id); given != work.packs.end() || isPacked(id)) {
            m_out.line("const auto v{} = {};", id,
                       given != work.packs.end() ? given->second : packExpression(values, id));
            m_out.credit(value.node);
            sources[id] = laneOf(id, fmt::format("v{}", id));
            if (isVector(id) && m_vectorised.loads[id].runs)
                sources[id] = fmt::format("{} >> lane & 1 ? {} : decltype(v{}.get(0))()",
                                          insideMaskText(m_kernel, m_vectorised, id), sources[id], id);
        } else if (value.kind == Value::Kind::Load) {
            report(value.node, false, m_vectorised.loads[id]);
        } else if (m_vectorised.loads[id].runs) {
            const std::string inside = insideMaskText(m_kernel, m_vectorised, id);
            const std::string chosen = values.text(value.operands[0]);
            sources[id] = fmt::format("{} >> lane & 1 ? {} : {}", inside, chosen, values.text(value.operands[1]));
        }
        if (m_vectorised.varies[id])
            needsColumn |= !sources.contains(id) && usesColumn(value.index, value.guard);
        else if (sources.contains(id))
            values.defineAs(id, sources[id]);
        else
            values.defineOne(id);
    }
    for (const int number : work.stores) {
        if (narrowsInPairs(number, work))
            m_out.line("float wide{}[{}];", number, m_width);
        else
            declareStored(number);
    }
    for (const auto& [id, pack] : work.captures)
        m_out.line("{} kept{} = {{}};", packType(values, id), id);

    const int depth = m_out.depth();
    openLanes(needsColumn);
    for (const ValueId id : needed) {
        if (const auto source = sources.find(id); source != sources.end() && m_vectorised.varies[id])
            values.defineAs(id, source->second);
        else if (m_vectorised.varies[id])
            values.defineOne(id, laneCondition());
    }
    for (const VectorWork::Use& use : work.uses) {
        std::string text = values.text(use.values[0], use.type);
        if (use.values.size() == 2)
            text = fmt::format("Factors<{}>{{{}, {}}}", cudaNameOf(use.type), text, values.text(use.values[1]));
        m_out.line(fmt::runtime(use.statement), text);
        m_out.credit(use.op);
    }
    for (const auto& [id, pack] : work.captures)
        m_out.line("kept{}.set({}, t{});", id, m_vectorised.varies[id] ? lane() : "0", id);
    for (const int number : work.stores) {
        const ValueId id = m_program.stores[number].value;
        if (narrowsInPairs(number, work))
            m_out.line("wide{}[lane] = {};", number, values.text(m_program[id].operands[0]));
        else
            storeLane(number, values.text(id));
    }
    m_out.closeTo(depth);

    for (const auto& [id, pack] : work.captures)
        m_out.line("{} = kept{};", pack, id);
    for (const int number : work.stores) {
        const ValueId id = m_program.stores[number].value;
        if (narrowsInPairs(number, work))
            storePack(number, fmt::format("narrowPack<{}>(wide{})", values.typeText(id), number));
        else
            storeVector(number);
    }
}

} // namespace fuselens
