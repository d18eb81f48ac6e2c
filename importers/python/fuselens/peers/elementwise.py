"""Elementwise ops. Operands are first brought to the type that nvFuser's rules give, so PyTorch's never apply."""

from __future__ import annotations

from fuselens.peers.description import Statement, Value
from fuselens.peers.program import Program, cast, converted, is_fp8, is_integer, literal

_SAME_NAME = """
    abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf erfc erfinv exp exp2 expm1 floor frac isfinite
    isinf isnan isneginf isposinf isreal lgamma log log10 log1p log2 logical_not neg real reciprocal relu round rsqrt
    sigmoid sign signbit sin sinh sqrt tan tanh trunc add atan2 bitwise_and bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor complex div fmod gcd logical_and logical_or maximum minimum mul nextafter pow
    remainder sub where lerp
"""
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

TEMPLATES = {
    **{op: f"torch.{op}({{all}})" for op in _SAME_NAME.split()},
    **{op: f"({{0}} {sign} {{1}})" for op, sign in _COMPARISONS.items()},
    **{op: f"composites.{op}({{all}})" for op in ("erfcinv", "imag", "logical_right_shift")},
    "set": "{0}.clone()",
    "segment_set": "{0}.clone()",
    "silu": "torch.nn.functional.silu({0})",
    "truediv": "torch.div({all})",
    "mod": "torch.fmod({all})",
    "ceilDiv": 'torch.div({0} + {1} - 1, {1}, rounding_mode="trunc")',
    "addcmul": "({0} + {3} * {1} * {2})",
    "add_alpha": "({0} + {2} * {1})",
    "sub_alpha": "({0} - {2} * {1})",
    "clamp": "torch.clamp({all})",
    "threshold": "torch.where({0} <= {1}, {2}, {0})",
}
# These have faster kernels for a number than for a tensor of rank 0.
_TAKE_NUMBERS = {"add", "sub", "mul", "div", "truediv", "pow", *_COMPARISONS}
_TAKE_BOOL = {"add", "mul", "where", "set", "segment_set", "minimum", "maximum", *_COMPARISONS}


def _working_type(op: str, dtype: str) -> str:
    """PyTorch lacks some ops on some types."""
    if is_fp8(dtype) or (op in ("frac", "silu") and (is_integer(dtype) or dtype == "Bool")):
        return "Float"
    if dtype == "Bool" and op not in _TAKE_BOOL and not op.startswith(("logical", "bitwise")):
        return "Int32"
    return dtype


def _template(op: str, dtype: str) -> str:
    if is_integer(dtype) and op == "div":
        return 'torch.div({all}, rounding_mode="trunc")'
    if is_integer(dtype) and op == "lerp":
        return "({0} + {2} * ({1} - {0}))"
    if dtype.startswith("Complex") and op == "silu":
        return "({0} * torch.sigmoid({0}))"
    return TEMPLATES[op]


def translate_elementwise(program: Program, statement: Statement) -> str:
    op, result = statement.op, statement.results[0]
    names = ("arg", "min_val", "max_val") if op == "clamp" else sorted(statement.arguments)
    operands = [statement.arguments[name] for name in names]
    if op == "clamp" and operands[1:] == [None, None]:
        op, operands = "set", operands[:1]
    dtype = _working_type(op, result.operand_dtype)

    condition = [program.tensor(operands.pop(0), "Bool")] if op == "where" else []
    numbers_fit = op in _TAKE_NUMBERS and not (op == "pow" and is_integer(dtype))
    numbers_fit = numbers_fit and any(isinstance(operand, Value) for operand in operands)
    texts = condition
    for operand in operands:
        if isinstance(operand, Value):
            texts.append(cast(program.tensor(operand, result.operand_dtype), result.operand_dtype, dtype))
        elif operand is None:
            texts.append("None")
        else:
            number = converted(converted(operand, result.operand_dtype), dtype)
            texts.append(literal(number) if numbers_fit else program.tensor(number, dtype))
    expression = _template(op, dtype).format(*texts, all=", ".join(texts))
    return expression if dtype == result.operand_dtype else cast(expression, dtype, result.dtype)
