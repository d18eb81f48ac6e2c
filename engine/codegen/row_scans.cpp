#include "engine/codegen/row_scans.h"

#include <algorithm>
#include <array>

namespace fuselens {

void beginScans(const RowCode& code, const RowPass& pass, const std::string& lane, VectorWork& work) {
    for (const ValueId id : code.m_program.rowScans) {
        const Value& scan = code.m_program[id];
        const DType type = accumulatorType(scan.type);
        const std::string element = fmt::format("running{}[{}]", id, lane);
        work.elements[id] =
            type == scan.type ? element : fmt::format("convert<{}>({})", cudaNameOf(scan.type), element);
        if (std::ranges::count(pass.reductions, id) == 0)
            continue;
        code.m_out.line("{} running{}[{}] = {{}};", cudaNameOf(type), id, code.m_part.along.lanes.width);
        work.uses.push_back({{scan.operands[0]}, type, element + " = {};", scan.node});
    }
}

void finishScans(const RowCode& code, const RowPass& pass) {
    for (const ValueId id : pass.reductions) {
        const Value& scan = code.m_program[id];
        if (scan.kind != Value::Kind::RowScan)
            continue;
        const DType type = accumulatorType(scan.type);
        const std::string typeName(cudaNameOf(type));
        const int rowThreads = code.m_schedule.threadsPerRow;
        std::string totals = fmt::format("static_cast<{}*>(nullptr)", typeName);
        if (rowThreads > warpThreads) {
            totals = fmt::format("warpTotals{}", id);
            code.m_kernel.declareShared(typeName, totals, code.m_schedule.threads() / warpThreads * bytesOf(type));
        }
        code.m_out.line("scanRow<{0}>(running{1}, {2}, []({3} a, {3} b) {{ return {4}; }});", rowThreads, id, totals,
                        typeName, cudaExpression(scan.op, type, std::array<std::string, 2>{"a", "b"}, true));
        code.m_out.credit(scan.node);
    }
}

} // namespace fuselens
