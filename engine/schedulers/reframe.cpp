#include "engine/schedulers/reframe.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Substitutes in every index, and works out again what each value depends on.
void substituteEverywhere(IndexAlgebra& algebra, Program& program, Index variable, Index replacement) {
    for (Value& value : program.values) {
        value.index = algebra.substitute(value.index, variable, replacement);
        value.dependence = algebra[value.index].dependence;
        for (Index& condition : value.guard) {
            condition = algebra.substitute(condition, variable, replacement);
            value.dependence |= algebra[condition].dependence;
        }
        for (const ValueId operand : value.operands)
            value.dependence |= program[operand].dependence;
        if (value.kind == Value::Kind::ColumnReduce)
            value.dependence = onColumn;
    }
    for (TensorStore& store : program.stores)
        store.offset = algebra.substitute(store.offset, variable, replacement);
}

} // namespace

bool gathers(const Program& program) {
    return std::ranges::count(program.values, Value::Kind::Position, &Value::kind) > 0;
}

Program reframed(IndexAlgebra& algebra, Program flat, const IterationSpace& space, Index position) {
    substituteEverywhere(algebra, flat, std::exchange(flat.space, space).column, position);
    return flat;
}

Program withRowsAsColumns(IndexAlgebra& algebra, Program program) {
    const IterationSpace old =
        std::exchange(program.space, makeIterationSpace(algebra, program.space.columns, program.space.rows));
    for (Value& value : program.values) {
        value.kind = value.kind == Value::Kind::RowReduce ? Value::Kind::ColumnReduce : value.kind;
        value.afterRows = std::exchange(value.stage, 0) > 0;
    }
    for (TensorStore& store : program.stores)
        store.level = store.level == Level::Row ? Level::Column : store.level;
    program.columnReductions = std::exchange(program.rowReductions, {});
    program.stages = 0;
    // In a square iteration space the old and the new variables are the same two, so a third holds one of them
    // meanwhile.
    const Index oldRow = algebra.variable("oldRow", old.rows, onColumn);
    substituteEverywhere(algebra, program, old.row, oldRow);
    substituteEverywhere(algebra, program, old.column, program.space.row);
    substituteEverywhere(algebra, program, oldRow, program.space.column);
    return program;
}

} // namespace fuselens
