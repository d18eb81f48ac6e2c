#include "engine/codegen/row_values.h"

namespace fuselens {

void RowValues::declare(const ValueWriter& values, ValueId id) {
    m_out.line("{} perRow{}[{}];", values.typeText(id), id, m_part.along.lanes.width);
    m_elements[id] = fmt::format("perRow{}[{}]", id, m_part.along.varies[id] ? "lane" : "0");
}

void RowValues::define(ValueWriter& values, const std::vector<ValueId>& wanted) {
    if (!lanesAreRows())
        return values.define(wanted);
    VectorWork work;
    offerTo(work);
    for (const ValueId id : wanted) {
        if (m_elements.contains(id))
            continue;
        declare(values, id);
        work.uses.push_back({{id}, m_program[id].type, fmt::format("perRow{}[lane] = {{}};", id), m_program[id].node});
    }
    if (work.uses.empty())
        return;
    m_out.open("");
    m_vectors.write(values, work);
    m_out.close();
}

void RowValues::keep(ValueWriter& values, const std::vector<ValueId>& results,
                     const std::function<void(ValueWriter&)>& defineOfRow) {
    if (!lanesAreRows())
        return defineOfRow(values);
    for (const ValueId id : results)
        declare(values, id);
    m_vectors.openLanes();
    ValueWriter ofLane = values.withProgram(m_program);
    defineOfRow(ofLane);
    for (const ValueId id : results)
        m_out.line("perRow{}[lane] = {};", id, ofLane.text(id));
    m_out.close();
}

void RowValues::store(ValueWriter& values, const std::vector<int>& stores) {
    if (lanesAreRows())
        return m_vectors.write(values, {.elements = m_elements, .stores = stores});
    for (const int number : stores)
        values.store(m_program.stores[number]);
}

} // namespace fuselens
