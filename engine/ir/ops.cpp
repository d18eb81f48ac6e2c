#include "engine/ir/ops.h"

#include "engine/ir/portable.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

/// In the CUDA texts {0} to {2} are the operands, {T} is their type, {max} its largest value and {f} its suffix.
/// An empty text means that the op has no such form.
struct OpRow {
    Op op;
    OpInfo info;
    std::string_view real;
    std::string_view whole;
    std::string_view fastFloat;
};

using enum TypeRule;

// Each op's reference function is its case in resources/reference/op_results.cuh, where a GPU can run it too.
constexpr OpRow table[] = {
    {Op::Set, {"set", 1, Keep, 0}, "{0}", "{0}"},
    {Op::Cast, {"cast", 1, Special, 1}},
    {Op::Where, {"where", 3, Special, 1}, "{0} ? {1} : {2}", "{0} ? {1} : {2}"},
    {Op::Neg, {"neg", 1, Ordinary, 1}, "-{0}", "wrappingNeg({0})"},
    {Op::Abs, {"abs", 1, Keep, 1}, "fabs{f}({0})", "{0} < 0 ? wrappingNeg({0}) : {0}"},
    {Op::Ceil, {"ceil", 1, Keep, 2}, "ceil{f}({0})", "{0}"},
    {Op::Floor, {"floor", 1, Keep, 2}, "floor{f}({0})", "{0}"},
    {Op::Round, {"round", 1, Keep, 2}, "rint{f}({0})", "{0}"},
    {Op::Trunc, {"trunc", 1, Keep, 2}, "trunc{f}({0})", "{0}"},
    {Op::Frac, {"frac", 1, Keep, 3}, "{0} - trunc{f}({0})", "{T}(0)"},
    {Op::Relu, {"relu", 1, Keep, 1}, "maximum({0}, 0.0{f})", "maximum({0}, {T}(0))"},
    {Op::Silu, {"silu", 1, Keep, 7}, "{0} / (1.0{f} + exp{f}(-{0}))", "", "{0} * fastSigmoid({0})"},
    {Op::Sign, {"sign", 1, Keep, 3}, "{T}(({0} > 0) - ({0} < 0))", "{T}(({0} > 0) - ({0} < 0))"},
    {Op::Acos, {"acos", 1, Floating, 25}, "acos{f}({0})"},
    {Op::Acosh, {"acosh", 1, Floating, 40}, "acosh{f}({0})"},
    {Op::Asin, {"asin", 1, Floating, 25}, "asin{f}({0})"},
    {Op::Asinh, {"asinh", 1, Floating, 40}, "asinh{f}({0})"},
    {Op::Atan, {"atan", 1, Floating, 20}, "atan{f}({0})"},
    {Op::Atanh, {"atanh", 1, Floating, 35}, "atanh{f}({0})"},
    {Op::Cos, {"cos", 1, Floating, 30}, "cos{f}({0})"},
    {Op::Cosh, {"cosh", 1, Floating, 15}, "cosh{f}({0})"},
    {Op::Sin, {"sin", 1, Floating, 30}, "sin{f}({0})"},
    {Op::Sinh, {"sinh", 1, Floating, 25}, "sinh{f}({0})"},
    {Op::Tan, {"tan", 1, Floating, 35}, "tan{f}({0})"},
    {Op::Tanh, {"tanh", 1, Floating, 16}, "tanh{f}({0})"},
    {Op::Exp, {"exp", 1, Floating, 4}, "exp{f}({0})", "", "fastExp({0})"},
    {Op::Exp2, {"exp2", 1, Floating, 4}, "exp2{f}({0})"},
    {Op::Expm1, {"expm1", 1, Floating, 22}, "expm1{f}({0})"},
    {Op::Log, {"log", 1, Floating, 22}, "log{f}({0})"},
    {Op::Log2, {"log2", 1, Floating, 25}, "log2{f}({0})"},
    {Op::Log10, {"log10", 1, Floating, 23}, "log10{f}({0})"},
    {Op::Log1p, {"log1p", 1, Floating, 28}, "log1p{f}({0})"},
    {Op::Erf, {"erf", 1, Floating, 22}, "erf{f}({0})", "", "fastErf({0})"},
    {Op::Erfc, {"erfc", 1, Floating, 45}, "erfc{f}({0})"},
    {Op::Erfinv, {"erfinv", 1, Floating, 25}, "erfinv{f}({0})"},
    {Op::Erfcinv, {"erfcinv", 1, Floating, 35}, "erfcinv{f}({0})"},
    {Op::Lgamma, {"lgamma", 1, Floating, 100}, "lgamma{f}({0})"},
    {Op::Reciprocal, {"reciprocal", 1, Floating, 6}, "1.0{f} / {0}", "", "fastReciprocal({0})"},
    {Op::Rsqrt, {"rsqrt", 1, Floating, 4}, "rsqrt{f}({0})"},
    {Op::Sqrt, {"sqrt", 1, Floating, 8}, "sqrt{f}({0})"},
    {Op::Sigmoid, {"sigmoid", 1, Floating, 6}, "1.0{f} / (1.0{f} + exp{f}(-{0}))", "", "fastSigmoid({0})"},
    {Op::Add, {"add", 2, Ordinary, 1}, "{0} + {1}", "wrappingAdd({0}, {1})"},
    {Op::Sub, {"sub", 2, Ordinary, 1}, "{0} - {1}", "wrappingSub({0}, {1})"},
    {Op::Mul, {"mul", 2, Ordinary, 1}, "{0} * {1}", "wrappingMul({0}, {1})"},
    {Op::Div, {"div", 2, Ordinary, 12}, "{0} / {1}", "truncatedQuotient({0}, {1})", "fastDivide({0}, {1})"},
    {Op::Fmod, {"fmod", 2, Ordinary, 40}, "fmod{f}({0}, {1})", "truncatedRemainder({0}, {1})"},
    {Op::Remainder,
     {"remainder", 2, Ordinary, 44},
     "withDivisorSign(fmod{f}({0}, {1}), {1})",
     "withDivisorSign(truncatedRemainder({0}, {1}), {1})"},
    {Op::Pow, {"pow", 2, Ordinary, 70}, "pow{f}({0}, {1})", "integerPower({0}, {1})"},
    {Op::Minimum, {"minimum", 2, Ordinary, 1}, "minimum({0}, {1})", "minimum({0}, {1})"},
    {Op::Maximum, {"maximum", 2, Ordinary, 1}, "maximum({0}, {1})", "maximum({0}, {1})"},
    {Op::Atan2, {"atan2", 2, Floating, 45}, "atan2{f}({0}, {1})"},
    {Op::Nextafter, {"nextafter", 2, Special, 12}, "nextafter{f}({0}, {1})"},
    {Op::Eq, {"eq", 2, Predicate, 1}, "{0} == {1}", "{0} == {1}"},
    {Op::Ne, {"ne", 2, Predicate, 1}, "{0} != {1}", "{0} != {1}"},
    {Op::Lt, {"lt", 2, Predicate, 1}, "{0} < {1}", "{0} < {1}"},
    {Op::Le, {"le", 2, Predicate, 1}, "{0} <= {1}", "{0} <= {1}"},
    {Op::Gt, {"gt", 2, Predicate, 1}, "{0} > {1}", "{0} > {1}"},
    {Op::Ge, {"ge", 2, Predicate, 1}, "{0} >= {1}", "{0} >= {1}"},
    {Op::IsFinite, {"isfinite", 1, Predicate, 1}, "fabs{f}({0}) <= {max}", "true"},
    {Op::IsInf, {"isinf", 1, Predicate, 1}, "fabs{f}({0}) > {max}", "false"},
    {Op::IsNan, {"isnan", 1, Predicate, 1}, "{0} != {0}", "false"},
    {Op::IsNegInf, {"isneginf", 1, Predicate, 1}, "{0} < -{max}", "false"},
    {Op::IsPosInf, {"isposinf", 1, Predicate, 1}, "{0} > {max}", "false"},
    {Op::Signbit, {"signbit", 1, Predicate, 2}, "copysign{f}(1.0{f}, {0}) < 0", "{0} < 0"},
    {Op::BitwiseNot, {"bitwise_not", 1, Integer, 1}, "", "~{0}"},
    {Op::BitwiseAnd, {"bitwise_and", 2, Integer, 1}, "", "{0} & {1}"},
    {Op::BitwiseOr, {"bitwise_or", 2, Integer, 1}, "", "{0} | {1}"},
    {Op::BitwiseXor, {"bitwise_xor", 2, Integer, 1}, "", "{0} ^ {1}"},
    {Op::LeftShift, {"bitwise_left_shift", 2, Integer, 3}, "", "shiftLeft({0}, {1})"},
    {Op::RightShift, {"bitwise_right_shift", 2, Integer, 3}, "", "shiftRight({0}, {1})"},
    {Op::LogicalRightShift, {"logical_right_shift", 2, Integer, 3}, "", "shiftRightLogical({0}, {1})"},
    {Op::Gcd, {"gcd", 2, Integer, 200}, "", "greatestCommonDivisor({0}, {1})"},
};

constexpr bool isInOrderOfOp() {
    for (size_t i = 0; i < std::size(table); ++i)
        if (table[i].op != static_cast<Op>(i))
            return false;
    return true;
}
static_assert(isInOrderOfOp());

const OpRow& rowOf(Op op) {
    return table[static_cast<size_t>(op)];
}

} // namespace

const OpInfo& infoOf(Op op) {
    return rowOf(op).info;
}

std::optional<Op> opNamed(std::string_view name) {
    for (const OpRow& row : table)
        if (row.info.name == name)
            return row.op;
    return std::nullopt;
}

bool accepts(Op op, DType type) {
    return op == Op::Cast || !(isFloating(type) ? rowOf(op).real : rowOf(op).whole).empty();
}

std::string cudaExpression(Op op, DType type, std::span<const std::string> operands, bool precise) {
    const OpRow& row = rowOf(op);
    ensure(op != Op::Cast && accepts(op, type) && std::ssize(operands) == row.info.arity, "an op that has a CUDA form");
    std::string_view text = isFloating(type) ? row.real : row.whole;
    const bool single = computeTypeOf(type) == DType::Float;
    if (single && !precise && !row.fastFloat.empty())
        text = row.fastFloat;
    if (type == DType::Bool && op == Op::BitwiseNot)
        text = "!{0}";

    std::array<std::string, 3> names;
    std::ranges::copy(operands, names.begin());
    if (names[0].starts_with('-') && text.find("-{0}") != std::string_view::npos)
        names[0] = '(' + names[0] + ')';
    // A function-style cast needs a type of one word.
    const std::string_view typeName = type == DType::Int ? "static_cast<long long>" : cudaNameOf(computeTypeOf(type));
    return fmt::format(fmt::runtime(text), names[0], names[1], names[2], fmt::arg("T", typeName),
                       fmt::arg("f", single ? "f" : ""),
                       fmt::arg("max", single ? "0x1.fffffep127f" : "0x1.fffffffffffffp1023"));
}

Scalar evaluate(Op op, DType type, std::span<const Scalar> operands) {
    ensure(accepts(op, type) && !isComplex(type) && std::ssize(operands) == infoOf(op).arity, "an op that has a value");
    if (op == Op::Cast)
        return convert(operands[0], type);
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
