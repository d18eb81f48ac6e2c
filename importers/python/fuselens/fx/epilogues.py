"""Asks the engine's cost model what a matrix product would gain from sharing a fusion with the ops after it.

The engine can then run those ops as the epilogue of a generated product, or have cuBLASLt add a residual. If they are a
softmax and a second product, it can make them one attention kernel.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens import _native
from fuselens.fx.aliasing import is_view
from fuselens.fx.attention import spelled_out_attention
from fuselens.fx.nodes import Node, is_item, value_of, writes_in_place
from fuselens.fx.open_sizes import OpenSize
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region, operands_of, translate

# The estimates must promise this many microseconds, and this share of the time apart. Less is within their error.
MIN_GAIN_US = 4.0
_MIN_GAIN_SHARE = 0.04
# The ops that follow a product are looked for among this many of the graph's next nodes. More slows compilation.
_NODES_SEARCHED = 96


class EpilogueJudge:
    def __init__(self, symbols: Symbols, device: Any, can_fuse: Callable[[Node], bool]) -> None:
        """`can_fuse` says whether a fusion takes a node that is no product."""
        self._symbols = symbols
        self._device = device
        self._can_fuse = can_fuse
        # Layers repeat, so each Definition is planned once.
        self._estimates: dict[str, float] = {}
        # The nodes of the attention that has been found to gain, so far.
        self.in_attention: set[Node] = set()

    def gains_from_fusing(self, product: Node) -> bool:
        """Products must be asked about in the graph's order."""
        if product in self.in_attention:
            return True
        followers = self._followers_of(product)
        attention = spelled_out_attention(product, followers)
        if attention and self._gains_from_joining([*self._masks_of(attention), *attention[:-1]], attention[-1:]):
            self.in_attention.update(attention)
            return True
        if all(map(is_view, followers)) or self._has_open_sizes(product):
            return False
        return self._gains_from_joining([product], followers)

    def _has_open_sizes(self, product: Node) -> bool:
        """A generated product is written for exact sizes, so the engine would leave this one to cuBLASLt anyway."""
        sizes = (size for operand in product.all_input_nodes for size in self._symbols.sizes(value_of(operand)))
        return any(isinstance(size, OpenSize) for size in sizes)

    def _gains_from_joining(self, first: list[Node], second: list[Node]) -> bool:
        apart_us = self._estimate_us(first) + self._estimate_us(second)
        return apart_us - self._estimate_us([*first, *second]) >= max(MIN_GAIN_US, _MIN_GAIN_SHARE * apart_us)

    def _masks_of(self, attention: list[Node]) -> list[Node]:
        """The operands that are computed from no tensor. They show the engine which tiles it can skip."""
        masks: set[Node] = set()
        for operand in {operand for node in attention for operand in node.all_input_nodes}.difference(attention):
            sources = [operand]
            for node in sources:
                if node.op != "call_function" or len(sources) > _NODES_SEARCHED or not self._can_fuse(node):
                    break
                sources += node.all_input_nodes
            else:
                masks.update(sources)
        return sorted(masks)

    def _followers_of(self, product: Node) -> list[Node]:
        """The nodes that depend on the product through fusible nodes alone, in the graph's order."""
        followers: list[Node] = []
        joined = {product}
        cut_off: set[Node] = set()
        node = product.next
        for _ in range(_NODES_SEARCHED):
            if node.op == "output":
                break
            if not cut_off.isdisjoint(node.all_input_nodes):
                cut_off.add(node)
            elif not joined.isdisjoint(node.all_input_nodes):
                if is_item(node) or (not writes_in_place(node) and self._can_fuse(node)):
                    joined.add(node)
                    followers.append(node)
                else:
                    cut_off.add(node)
            node = node.next
        return followers

    def _estimate_us(self, nodes: list[Node]) -> float:
        members = set(nodes)
        operands = (operand for node in nodes for operand in operands_of(node))
        inputs = [
            node for node in dict.fromkeys(operands) if node not in members and not self._symbols.is_constant(node)
        ]
        # A fusion stores the tensor that a view starts from, and PyTorch makes the view.
        stored: dict[Node, None] = {}
        for node in nodes:
            if not members.issuperset(node.users) and not isinstance(value_of(node), list | tuple):
                base = node
                while base in members and is_view(base):
                    base = base.args[0]
                stored |= {base: None} if base in members else {}
        if not stored:
            return 0.0
        translation = translate(Region(nodes, inputs, list(stored)), self._symbols.as_hints(), self._device.type)
        key = translation.recording.body() + repr(translation.inputs.inputs)
        if key not in self._estimates:
            gpu = (self._device.index or 0) if self._device.type == "cuda" else None
            described = translation.inputs
            self._estimates[key] = _native.estimate_us(
                translation.recording.recorder, described.storages, described.inputs, gpu
            )
        return self._estimates[key]
