#include "engine/ir/ops.h"

#include "engine/ir/portable.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

using enum TypeRule;

constexpr OpInfo table[] = {
#define FUSELENS_OP(op, opName, opArity, opRule, opCost, ...)                                                          \
    {.name = (opName), .arity = (opArity), .rule = (opRule), .cost = (opCost), __VA_ARGS__},
#include "engine/ir/op_table.h"
};

/// Every op that costs less than this is a few plain instructions.
constexpr int minLibraryCost = 4;

bool usesFastForm(Op op, DType type, bool precise) {
    return computeTypeOf(type) == DType::Float && !precise && !infoOf(op).fastFloat.empty();
}

} // namespace

const OpInfo& infoOf(Op op) {
    return table[static_cast<size_t>(op)];
}

std::vector<Op> scriptOps() {
    std::vector<Op> ops;
    for (size_t i = 0; i < std::size(table); ++i)
        if (table[i].rule != Internal)
            ops.push_back(static_cast<Op>(i));
    return ops;
}

std::optional<Op> opNamed(std::string_view name) {
    const auto* row = std::ranges::find(table, name, &OpInfo::name);
    if (row == std::end(table) || row->rule == Internal)
        return std::nullopt;
    return static_cast<Op>(row - table);
}

bool accepts(Op op, DType type) {
    return !(isFloating(type) ? infoOf(op).real : infoOf(op).whole).empty();
}

std::string cudaExpression(Op op, DType type, std::span<const std::string> operands, bool precise) {
    const OpInfo& row = infoOf(op);
    ensure(accepts(op, type) && std::ssize(operands) == row.arity, "an op that has a CUDA form");
    std::string_view text = usesFastForm(op, type, precise) ? row.fastFloat : isFloating(type) ? row.real : row.whole;
    if (type == DType::Bool && op == Op::BitwiseNot)
        text = "!{0}";

    std::array<std::string, 3> names;
    std::ranges::copy(operands, names.begin());
    const bool single = computeTypeOf(type) == DType::Float;
    // A function-style cast needs a type of one word.
    const std::string_view typeName = type == DType::Int ? "static_cast<long long>" : cudaNameOf(computeTypeOf(type));
    return fmt::format(fmt::runtime(text), names[0], names[1], names[2], fmt::arg("T", typeName),
                       fmt::arg("f", single ? "f" : ""), fmt::arg("p", single ? "f" : "d"),
                       fmt::arg("max", single ? "0x1.fffffep127f" : "0x1.fffffffffffffp1023"));
}

bool usesMathLibrary(Op op, DType type, bool precise) {
    return isFloating(type) && infoOf(op).cost >= minLibraryCost && !usesFastForm(op, type, precise);
}

Scalar evaluate(Op op, DType type, std::span<const Scalar> operands) {
    ensure(accepts(op, type) && infoOf(op).rule != Internal && !isComplex(type) &&
               std::ssize(operands) == infoOf(op).arity,
           "an op that the host can compute");
    if (op == Op::Where)
        return convert(operands[realOf(operands[0]) != 0 ? 1 : 2], type);
    const Scalar &a = operands.front(), &b = operands.back();
    if (infoOf(op).rule == Predicate)
        return isFloating(type) ? portable::predicateResult(op, realOf(a), realOf(b))
                                : portable::predicateResult(op, integerOf(a), integerOf(b));
    if (isFloating(type))
        return convert(portable::realResult(op, type, realOf(a), realOf(b)), type);
    return convert(int64_t{portable::wholeResult(op, type, integerOf(a), integerOf(b))}, type);
}

} // namespace fuselens
