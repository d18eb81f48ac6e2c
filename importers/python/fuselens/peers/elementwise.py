"""Elementwise ops. Operands are first brought to the type that nvFuser's rules give, so PyTorch's never apply."""

from __future__ import annotations

from fuselens.peers.description import Statement, Value
from fuselens.peers.program import Program, cast, cast_back, converted, is_fp8, is_integer, literal

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SAME_NAME = ("complex", "isreal", "lerp", "logical_and", "logical_not", "logical_or", "real")

# The ops that binding writes in terms of others. Each op of engine/ir/op_table.h brings its template with it.
TEMPLATES = {
    **{op: f"torch.{op}({{all}})" for op in _SAME_NAME},
    "imag": "composites.imag({0})",
    "segment_set": "{0}.clone()",
    "truediv": "torch.div({all})",
    "mod": "torch.fmod({all})",
    "ceilDiv": 'torch.div({0} + {1} - 1, {1}, rounding_mode="trunc")',
    "addcmul": "({0} + {1} * ({2} * {3}))",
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


def _template(op: str, statement: Statement, dtype: str) -> str:
    if is_integer(dtype) and op == "div":
        return 'torch.div({all}, rounding_mode="trunc")'
    if is_integer(dtype) and op == "lerp":
        return "({0} + {2} * ({1} - {0}))"
    if dtype.startswith("Complex") and op == "silu":
        return "({0} * torch.sigmoid({0}))"
    if op == "threshold" and _rounds_up(statement.arguments["b"], statement.results[0].dtype):
        return "torch.where({0} < {1}, {2}, {0})"
    return statement.template or TEMPLATES[op]


def _saturated(bound: int) -> int:
    return max(-(2**31), min(bound, 2**31 - 1))


def _rounds_up(limit: object, dtype: str) -> bool:
    """nvFuser compares with the limit itself, so a value that equals its rounding is then above it."""
    if type(limit) is int and dtype == "Int32":
        return _saturated(limit) > limit
    return type(limit) is float and not is_integer(dtype) and dtype != "Bool" and converted(limit, dtype).real > limit


def translate_elementwise(program: Program, statement: Statement) -> str:
    op, result = statement.op, statement.results[0]
    names = ("arg", "min_val", "max_val") if op == "clamp" else sorted(statement.arguments)
    operands = [statement.arguments[name] for name in names]
    if op == "clamp" and operands[1:] == [None, None]:
        op, operands = "segment_set", operands[:1]
    if result.dtype == "Int32" and op in ("clamp", "threshold"):
        limits = slice(1, 3 if op == "clamp" else 2)
        operands[limits] = [_saturated(limit) if type(limit) is int else limit for limit in operands[limits]]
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
    expression = _template(op, statement, dtype).format(*texts, all=", ".join(texts))
    return expression if dtype == result.operand_dtype else cast_back(expression, dtype, result.dtype, op)
