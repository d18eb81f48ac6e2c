// Elementwise ops: their names, type rules, costs and CUDA. op_table.h lists them.
#pragma once

#include "engine/ir/dtype.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

/// An op's operands share one type, except for Where's condition. Predicates give Bool.
enum class Op {
#define FUSELENS_OP(op, ...) op,
#include "engine/ir/op_table.h"
};

/// How the types of a script's operands decide the type that the op computes in.
enum class TypeRule {
    Keep,      ///< The first operand's type.
    Ordinary,  ///< The promoted type, with narrow types widened to Float.
    Floating,  ///< The same, and Bool and the integers also become Float.
    Predicate, ///< As Ordinary, but the result is Bool.
    Integer,   ///< The promoted type, which must not be floating.
    Special,   ///< The op has a rule of its own in engine/bind.
    Internal,  ///< The table does not offer the op to scripts.
};

/// In the CUDA texts {0} to {2} are the operands, {T} is their type and {max} its largest value. {f} is the suffix of
/// its math functions, and {p} the prefix of its intrinsics. A text that is left out means that there is no such form.
/// Floating texts add and multiply through intrinsics, which the compiler never contracts into a multiply-add.
struct OpInfo {
    std::string_view name; ///< The op's name in `fd.ops`.
    int arity;
    TypeRule rule;
    int cost;                   ///< Roughly the instructions per element, in Float.
    std::string_view real;      ///< The CUDA for Float and Double.
    std::string_view whole;     ///< The CUDA for Bool and the integers.
    std::string_view fastFloat; ///< The CUDA for Float, unless precise math is asked for.
    std::string_view torch;     ///< The Python expression, where it is not `torch.NAME(operands)`.
};

/// A fused multiply-add, as the two ops that it replaces.
struct MultiplyAdd {
    Op fused;
    Op sum;      ///< It is Add or Sub.
    int product; ///< The product is this operand of the sum. In the fused op, its two factors take that place.
};
constexpr MultiplyAdd multiplyAdds[] = {
    {Op::MulAdd, Op::Add, 0}, {Op::MulSub, Op::Sub, 0}, {Op::AddMul, Op::Add, 1}, {Op::SubMul, Op::Sub, 1}};

const OpInfo& infoOf(Op op);
/// The ops that the table offers to scripts.
std::vector<Op> scriptOps();
/// Finds one of scriptOps().
std::optional<Op> opNamed(std::string_view name);
/// Whether the op is defined on operands of `type`: `exp` is not on integers, nor `gcd` on floats.
bool accepts(Op op, DType type);

/// Computes one of scriptOps() on the host, in float64 or in 64-bit integers, and rounds the result to `type`, which is
/// the operands' type. Integers wrap, and their division by zero gives 0.
Scalar evaluate(Op op, DType type, std::span<const Scalar> operands);

/// The CUDA expression for any op but Cast. Operands are names, calls or literals of the compute type `type`, with a
/// negative literal in parentheses. It may call device helpers, and unless `precise` also those of fast_math.cuh.
std::string cudaExpression(Op op, DType type, std::span<const std::string> operands, bool precise);
/// Whether that expression is a function of CUDA's math library or a division, whose code the compiler supplies.
bool usesMathLibrary(Op op, DType type, bool precise);

} // namespace fuselens
