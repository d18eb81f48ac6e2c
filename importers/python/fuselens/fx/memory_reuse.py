"""Lets a fusion write a very large result over an input that nothing reads again, such as the logits of a loss."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from fuselens.fx.aliasing import escapes, may_alias_operand, viewed_by
from fuselens.fx.nodes import Node, op_name, value_of
from fuselens.fx.partition import Step
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region, is_elementwise
from fuselens.recipes import dense_strides

# Only tensors of this size decide a step's peak memory. Writing in place gives the segmenter less freedom.
MIN_REUSED_BYTES = 256 << 20
# These leave each element of a loss's tensors in its place. Where one does move elements, the engine still gives the
# right result, by way of a temporary.
_KEEP_PLACES = (
    "aten._to_copy.default aten.alias.default aten.clone.default aten.constant_pad_nd.default aten.slice.Tensor "
    "aten.view.default prims.convert_element_type.default"
).split()


def reuse_memory(steps: list[Step], symbols: Symbols, donated: Collection[Node]) -> None:
    """`donated` are the graph's inputs that its caller never reads again."""
    last_reader = {node: step for step in steps for node in _memory_read_by(step)}
    for region in steps:
        if not isinstance(region, Region):
            continue
        for dead in region.inputs:
            is_large = symbols.bytes_of(dead) >= MIN_REUSED_BYTES
            if is_large and last_reader.get(dead) is region and _is_private(dead, donated):
                _overwrite(region, dead, symbols)


def _memory_read_by(step: Step) -> list[Node]:
    return [viewed_by(node) for node in (step.inputs if isinstance(step, Region) else step.node.all_input_nodes)]


def _is_private(node: Node, donated: Collection[Node]) -> bool:
    """Whether the node has memory of its own, which neither the caller nor an unknown view can reach."""
    is_fresh = not may_alias_operand(node) and node.target.namespace in ("aten", "prims")
    return (is_fresh or node in donated) and not escapes(node)


def _overwrite(region: Region, dead: Node, symbols: Symbols) -> None:
    in_place = {dead}
    for node in region.nodes:
        if not in_place.isdisjoint(node.all_input_nodes) and (is_elementwise(node) or op_name(node) in _KEEP_PLACES):
            in_place.add(node)
    # The engine writes in place only in a kernel without reductions. Any other would write to a temporary first.
    if any(node not in in_place and not in_place.isdisjoint(node.all_input_nodes) for node in region.nodes):
        return
    for output in region.outputs:
        if output in in_place and _fills(value_of(output), value_of(dead), symbols):
            region.outputs.remove(output)
            region.overwrites[output] = dead
            return


def _fills(result: Any, memory: Any, symbols: Symbols) -> bool:
    def flat_size(tensor: Any) -> Any:
        sizes = symbols.sizes(tensor)
        axes = zip(sizes, symbols.strides(tensor), dense_strides(tuple(sizes)), strict=True)
        return math.prod(sizes) if all(size == 1 or stride == dense for size, stride, dense in axes) else None

    return bool(
        result.dtype == memory.dtype and flat_size(result) is not None and flat_size(result) == flat_size(memory)
    )
