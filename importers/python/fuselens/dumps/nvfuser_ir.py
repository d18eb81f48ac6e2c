"""Reads the tensors and expressions of nvFuser's printed IR.

`T4_l_float[iS8{128}, bS9{1 ex 1024}]` is tensor 4, in local memory, with an axis of 128 and an expanded one of 1024.
Tensors are known by their numbers alone, since the letter of the memory changes from one dump to the next.
"""

from __future__ import annotations

import re

from fuselens.dumps.recording import MAX_AXES, UNKNOWN_SIZE, Op

TENSOR = re.compile(r"\bT(\d{1,9})_[glst](\w{0,40})\[((?:[^{}\[\]]|\{[^{}]*\})*)\]")
# A result of the expression that starts on this line. Its operands may also open a line, but only after an indent.
RESULT = re.compile(r"T(\d{1,9})_[glst]")
_AXIS = re.compile(r"\b([irbsv])[A-Za-z.]{1,16}\d+\{([^{}]*)\}")
_EXTENT = re.compile(r"(?:1 ex )?(\d{1,15})")
_DTYPES = {
    "bool": "Bool",
    "int": "Int32",
    "int32_t": "Int32",
    "int64_t": "Int",
    "nvfuser_index_t": "Int",
    "uint64_t": "UInt64",
    "__half": "Half",
    "__bfloat": "BFloat16",
    "__e4m3": "Float8_e4m3fn",
    "__e5m2": "Float8_e5m2",
    "__e8m0": "Float8_e8m0fnu",
    "float": "Float",
    "double": "Double",
}
_OPERATORS = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    **{"==": "eq", "!=": "ne", "&&": "logical_and", "||": "logical_or", "&": "bitwise_and", "|": "bitwise_or"},
    **{"^": "bitwise_xor", "<<": "bitwise_left_shift", ">>": "bitwise_right_shift"},
}
_PREFIXES = {"-": "neg", "!": "logical_not", "~": "bitwise_not", "(": "cast"}
_FUNCTIONS = {
    **{"Set": "set", "Set.Permute": "permute", "SegmenterSet": "segment_set", "view": "reshape", "squeeze": "reshape"},
    **{"expand": "broadcast", "fmax": "maximum", "fmin": "minimum", "max": "maximum", "min": "minimum"},
    **{"Welford": "welford", "rng_uniform": "uniform", "rng_uniform_range": "uniform", "erf": "erf"},
    **{"rng_normal_standard": "normal", "rng_normal_general": "normal", "takeAlongAxis": "take_along_axis"},
    **{"isinf": "isinf", "isneginf": "isneginf", "isposinf": "isposinf", "torch_gather": "gather"},
}
_REDUCTIONS = {"add": "sum", "mul": "prod", "fmax": "max", "max": "max", "fmin": "min", "min": "min"}


def shortened(text: str) -> str:
    """Leaves only each tensor's number, as in "T4", and puts the text on one line."""
    return " ".join(TENSOR.sub(r"T\1", text).split())


def declared_tensor(found: re.Match[str]) -> Op:
    """In a list of inputs or outputs the dtype also follows the tensor. Until 2024 it stood only there."""
    op = tensor_of(found, "input")
    op.dtype = op.dtype or _DTYPES.get(found.string[found.end() :].lstrip(", "))
    return op


def tensor_of(found: re.Match[str], kind: str) -> Op:
    printed = [extent for role, extent in _AXIS.findall(found[3]) if role != "r"]
    extents = [*map(_EXTENT.fullmatch, printed)]
    dtype = _DTYPES.get(found[2][1:])
    op = Op(f"T{int(found[1])}", kind, dtype=dtype, rank=int(found[1]))
    if len(extents) <= MAX_AXES:
        op.shape = tuple(int(extent[1]) if extent else UNKNOWN_SIZE for extent in extents)
        op.expanded = frozenset(axis for axis, extent in enumerate(printed) if extent.startswith("1 ex "))
    op.text = f"{op.name} = {kind}"
    return op


def ops_of(expression: str) -> list[Op]:
    """Returns an Op for each tensor that the expression gives. Later results are shown as views of the first."""
    results, equals, call = expression.partition(" = ")
    if not equals or not RESULT.match(results):
        return []
    ops = [tensor_of(found, "set") for found in TENSOR.finditer(results)]
    for op in ops[1:]:
        op.operands = [ops[0].name]
    if ops:
        ops[0].kind = _kind(shortened(call))
        ops[0].operands = [f"T{int(found[1])}" for found in TENSOR.finditer(call)]
        ops[0].text = shortened(expression).rstrip(";")
    return ops


def _kind(call: str) -> str:
    # A constant is written as a call too, as in `double(2) * T3`.
    bare = re.sub(r"\b(?:double|float|bool|u?int\w{0,4}|nvfuser_index_t)\([^()]*\)|-\d[\d.e+]*", "c", call)
    if binary := re.fullmatch(r"\w+ (\S{1,2}) \w+ ?;?", bare):
        return _OPERATORS.get(binary[1], binary[1])
    if bare[:1] in _PREFIXES:
        return _PREFIXES[bare[0]]
    name = found[0] if (found := re.match(r"[\w.]{1,60}", call)) else "unknown"
    combiner = _REDUCTIONS.get(found[1], found[1]) if (found := re.search(r"\bop(?:_type)? ?= ?(\w+)", call)) else ""
    if name == "reduction" and combiner:
        return combiner
    if name == "scan" and combiner:
        return f"cum{combiner}"
    if re.fullmatch(r"__\w+2\w+|__to_\w+", name):
        return "cast"
    # The Float form of a function ends in an f.
    return _FUNCTIONS.get(name) or _FUNCTIONS.get(name.removesuffix("f"), name.removesuffix("f"))
