// The one table of elementwise ops: name, type rule, cost and CUDA text.
#pragma once

#include "engine/ir/dtype.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fuselens {

/// Operands share one type, but for Where's condition and Cast's operand. Predicates give Bool.
// clang-format off
enum class Op {
    Set, Cast, Where,
    Neg, Abs, Ceil, Floor, Round, Trunc, Frac, Relu, Silu, Sign,
    Acos, Acosh, Asin, Asinh, Atan, Atanh, Cos, Cosh, Sin, Sinh, Tan, Tanh,
    Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Erf, Erfc, Erfinv, Erfcinv, Lgamma,
    Reciprocal, Rsqrt, Sqrt, Sigmoid,
    Add, Sub, Mul, Div, Fmod, Remainder, Pow, Minimum, Maximum, Atan2, Nextafter,
    Eq, Ne, Lt, Le, Gt, Ge, IsFinite, IsInf, IsNan, IsNegInf, IsPosInf, Signbit,
    BitwiseNot, BitwiseAnd, BitwiseOr, BitwiseXor, LeftShift, RightShift, LogicalRightShift, Gcd
};
// clang-format on

/// How a script's operand types become the op's.
enum class TypeRule { Keep, Ordinary, Floating, Predicate, Integer, Special };

struct OpInfo {
    std::string_view name; ///< As in `fd.ops`.
    int arity;
    TypeRule rule;
    int cost; ///< Roughly the instructions per element, in float.
};

const OpInfo& infoOf(Op op);
std::optional<Op> opNamed(std::string_view name);
/// Whether the op is defined on operands of `type`: `exp` is not on integers, nor `gcd` on floats.
bool accepts(Op op, DType type);

/// The reference function: the op in float64 or in 64-bit integers, rounded to `type`, which is the operands' type (for
/// Cast, the result's). Integers wrap, and their division by zero gives 0.
Scalar evaluate(Op op, DType type, std::span<const Scalar> operands);

/// The CUDA expression for any op but Cast. Operands are names or literals of the compute type `type` (Where's first is
/// bool). It may call device helpers (see device_helpers.h); unless `precise`, also those of fast_math.cuh.
std::string cudaExpression(Op op, DType type, std::span<const std::string> operands, bool precise);

} // namespace fuselens
