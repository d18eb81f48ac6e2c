"""Attention in inference: PyTorch's fused ops, and what a model spells out as product, softmax and product."""

from __future__ import annotations

import math
from typing import Any

import torch

from fuselens.fx.builder import Builder, Translator
from fuselens.fx.nodes import Node, is_item, op_name, value_of
from fuselens.fx.products import PRODUCTS
from fuselens.recorder.recording import Value

# Fuselens's kernels were timed beside PyTorch's only on this architecture, where they use wgmma.
_TIMED_CAPABILITY = (9, 0)
# With fewer queries in all, some SMs stay idle, and PyTorch's kernels for decoding are as fast or faster.
_MIN_TOTAL_QUERIES = 16384
# These lengths fit one tile. With a bias, PyTorch's kernels are then several times slower than the memory.
_WINDOW_LENGTHS = range(32, 65)
_WINDOW_HEADS = (16, 32, 64)
# Longer attention was faster from this length on, with these head sizes.
_MIN_LONG_LENGTH = 192
_LONG_HEADS = (64, 128, 256)
# A bias is loaded in vectors of this many elements.
_BIAS_VECTOR = 8


def _arguments_of(node: Node, args: Any, kwargs: Any) -> dict[str, Any]:
    """PyTorch's kernels take the same arguments in different orders, and have two names for the bias."""
    given = dict(zip((argument.name for argument in node.target._schema.arguments), args, strict=False), **kwargs)
    return given | {"bias": given.get("attn_bias", given.get("attn_mask"))}


def _attention(builder: Builder, *args: Any, **kwargs: Any) -> list[Value]:
    """Gives only the output. The heads that share their keys get an axis of their own, over which those broadcast."""
    given = _arguments_of(builder.node, args, kwargs)
    key_heads = builder.sizes(given["key"])[1]

    def grouped(x: Value) -> Value:
        batch, heads, *matrix = [1] * (4 - len(builder.sizes(x))) + builder.sizes(x)
        groups = min(heads, key_heads)
        return builder.reshape(x, [batch, groups, heads // groups, *matrix])

    options = {name: given[name] for name in ("is_causal", "scale") if given.get(name) is not None}
    if given["bias"] is not None:
        options["bias"] = grouped(given["bias"])
    output = builder.record("sdpfa_fwd", *(grouped(given[name]) for name in ("query", "key", "value")), **options)
    return [builder.reshape(output, builder.result_sizes)]


ATTENTION: dict[str, Translator] = {
    f"aten._scaled_dot_product_{kernel}.default": _attention
    for kernel in ("cudnn_attention", "efficient_attention", "flash_attention", "flash_attention_for_cpu")
}


def is_timed_device(device: Any) -> bool:
    return bool(device.type == "cuda" and torch.cuda.get_device_capability(device) == _TIMED_CAPABILITY)


def _suits_kernel(queries: int, keys: int, head: int, has_bias: bool) -> bool:
    if queries in _WINDOW_LENGTHS and keys in _WINDOW_LENGTHS:
        return has_bias and head in _WINDOW_HEADS
    return min(queries, keys) >= _MIN_LONG_LENGTH and head in _LONG_HEADS and not (has_bias and keys % _BIAS_VECTOR)


def outruns_pytorch(node: Node) -> bool:
    """Whether the engine has a faster kernel for one of the ops in ATTENTION. It has none for dropout or training."""
    given = _arguments_of(node, *torch.fx.node.map_arg((node.args, node.kwargs), value_of))
    query, value = given["query"], given["value"]
    numbers = (*query.shape, *value.shape, given.get("scale") or 1, given.get("dropout_p", 0))
    # The kernel is written for exact sizes, and would be compiled again for each new one.
    if not all(isinstance(number, int | float) for number in numbers) or not is_timed_device(query.device):
        return False
    queries, keys, head = query.size(-2), value.size(-2), query.size(-1)
    return (
        all(is_item(user) and user.args[1] == 0 for user in node.users)
        and not given.get("dropout_p")
        and query.dtype in (torch.float16, torch.bfloat16)
        and query.ndim == 4
        and value.size(-1) == head
        # PyTorch's kernels differ on the corner with which a causal mask is aligned.
        and (queries == keys or not given.get("is_causal"))
        and math.prod(query.shape[:-1]) >= _MIN_TOTAL_QUERIES
        and _suits_kernel(queries, keys, head, given["bias"] is not None)
    )


def spelled_out_attention(product: Node, followers: list[Node]) -> list[Node]:
    """The nodes from a product of scores to the product that weighs the values, in order. Otherwise it is empty.

    `followers` are the fusible nodes that depend on the product. Where anything else reads one, as a backward pass
    reads the softmax, the scores must be stored anyway.
    """
    inside = {product, *followers}
    readers = {user for node in inside for user in node.users} - inside
    if len(readers) != 1 or "aten.exp.default" not in map(op_name, followers):
        return []
    last = readers.pop()
    weighs_values = op_name(last) in PRODUCTS and inside.isdisjoint(last.args[1:]) and last.args[0] in inside
    return [product, *followers, last] if weighs_values else []
