"""The bytes and the arithmetic of a call that is left to PyTorch, from which its floor follows."""

from __future__ import annotations

import math
import re

from fuselens.capture.tape import Call, Layout, named_arguments
from fuselens.recipes import storage_span

# Attention's backward computes the scores again, so it has five products where the forward has two.
_ATTENTION_BACKWARD_FACTOR = 2.5


def bytes_of(layout: Layout) -> int:
    """An element that a broadcast repeats counts once."""
    return int(min(math.prod(layout.sizes), storage_span(layout.sizes, layout.strides)) * layout.dtype.itemsize)


def flops_of(call: Call) -> float:
    """It is 0 for any op but a product, a convolution or attention.

    PyTorch's own FLOP counter would overstate a floor: it ignores a causal mask, and groups in a weight's gradient.
    """
    if getattr(call.op, "namespace", "") != "aten" or not call.operands or any(x.is_sparse for x in call.operands):
        return 0
    name, given = call.op.overloadpacket.__name__, named_arguments(call)
    if re.fullmatch(r"(add|b|badd|addb|_scaled_|_int_)?mm", name):
        left, right = call.args[1:3] if "add" in name else call.args[:2]
        return float(2 * math.prod(left.sizes) * right.sizes[-1])
    if name in ("convolution", "convolution_backward"):
        output = given.get("grad_output") or call.results[0]
        positions = math.prod((given["input"] if given["transposed"] else output).sizes)
        products = sum(given.get("output_mask", [True])[:2])
        return float(2 * products * positions * math.prod(given["weight"].sizes[1:]))
    if re.fullmatch(r"_scaled_dot_product_\w+_attention\w*", name):
        *heads, queries, width = given["query"].sizes
        keys, value_width = given["value"].sizes[-2:]
        # Whichever corner a causal mask is aligned with, it keeps at least this triangle.
        scores = min(queries, keys) ** 2 / 2 if given.get("is_causal") else queries * keys
        factor = _ATTENTION_BACKWARD_FACTOR if "backward" in name else 1
        return float(2 * factor * math.prod(heads) * scores * (width + value_width))
    return 0
