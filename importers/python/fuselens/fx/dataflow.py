"""Sorts a graph's nodes into those that fusions compute and those that PyTorch runs, and finds what depends on what.

Views are looked through. A fusion reads the tensor that a view starts from, and repeats the view itself. A fusion also
stores only such tensors, and PyTorch makes any view of them that it needs. So results alias each other as in eager.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from fuselens.fx.aliasing import is_view, may_alias_operand
from fuselens.fx.attention import ATTENTION
from fuselens.fx.nodes import Node, is_item, op_name, writes_in_place
from fuselens.fx.products import PRODUCTS
from fuselens.fx.reductions import REDUCTIONS
from fuselens.fx.support import Support
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import COPY_INTO_INPUT, RANDOM, operands_of


class Dataflow:
    def __init__(self, graph: Any, symbols: Symbols, device: Any) -> None:
        self.nodes = [node for node in graph.nodes if not symbols.is_constant(node)]
        self.position = {node: position for position, node in enumerate(self.nodes)}
        self.fused: set[Node] = set()
        # For each view that a fusion can repeat, the tensor that it starts from.
        self.bases: dict[Node, Node] = {}
        # PyTorch's calls in order, each with the reason. That is empty for one that only picks a result.
        self.left: dict[Node, str] = {}
        # These two leave out the views in between. The graph's output node counts as a reader.
        self.operands: dict[Node, list[Node]] = {}
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        # The inputs that a fused `copy_` overwrites.
        self.overwritten: set[Node] = set()

        support = Support(symbols, device)
        for node in self.nodes:
            if node.op not in ("placeholder", "get_attr"):
                self._add(node, support)
        self.in_attention = support.in_attention
        # Time is counted in PyTorch's calls, which keep their order.
        self.time_of = {node: time for time, node in enumerate(self.left)}
        self.ready_at = self._earliest_times()
        self.needed_at = self._latest_times()

    def base_of(self, node: Node) -> Node:
        return self.bases.get(node, node)

    def is_stored_anyway(self, node: Node) -> bool:
        """Whether PyTorch or the graph's caller reads the node, or it writes to an input."""
        return writes_in_place(node) or any(reader not in self.fused for reader in self.readers[node])

    def can_repeat(self, node: Node) -> bool:
        """Whether a later fusion may compute the node again."""
        name = op_name(node)
        is_costly_or_random = is_item(node) or any(name in ops for ops in (REDUCTIONS, PRODUCTS, ATTENTION, RANDOM))
        return not is_costly_or_random and self.overwritten.isdisjoint(self.operands[node])

    def _add(self, node: Node, support: Support) -> None:
        if node.op == "output":
            is_taken, reason = False, ""
        elif is_item(node):
            is_taken, reason = node.args[0] not in self.left and node.args[0].op == "call_function", ""
        else:
            reason = support.reason_to_leave(node) or self._reason_to_leave_write(node)
            is_taken = not reason
        if is_taken and is_view(node):
            self.bases[node] = self.base_of(node.args[0])
            return

        given = operands_of(node) if is_taken else node.all_input_nodes
        self.operands[node] = list(
            dict.fromkeys(self.base_of(operand) for operand in given if operand in self.position)
        )
        for operand in self.operands[node]:
            self.readers[operand].append(node)
        if is_taken:
            self.fused.add(node)
            if writes_in_place(node):
                self.overwritten.add(node.args[0])
        elif node.op != "output":
            self.left[node] = reason

    def _reason_to_leave_write(self, node: Node) -> str:
        """A fusion may write to an input only if everything that reads its old values is known, and comes earlier."""
        if op_name(node) != COPY_INTO_INPUT:
            return ""
        target = node.args[0]
        views = [target, *(view for view, base in self.bases.items() if base is target)]
        later_users = (
            user for view in views for user in view.users if self.position.get(user, 0) > self.position[node]
        )
        is_read_later = any(user.op != "output" for user in (*later_users, *node.users))
        has_unknown_views = any(reader in self.left and may_alias_operand(reader) for reader in self.readers[target])
        if target.op != "placeholder" or is_read_later or has_unknown_views:
            return "It writes to a tensor that other ops may still read."
        return ""

    def prerequisites(self, node: Node) -> list[Node]:
        """What must run before a fused node, or in the same fusion. A write waits for every read of the old values."""
        if not writes_in_place(node):
            return self.operands[node]
        earlier_reads = [reader for reader in self.readers[node.args[0]] if self.position[reader] < self.position[node]]
        return self.operands[node] + earlier_reads

    def _earliest_times(self) -> dict[Node, int]:
        """For each node, how many of PyTorch's calls must have run before it is available."""
        times: dict[Node, int] = {}
        after_last_write = 0
        for node in self.nodes:
            if node in self.left:
                times[node] = self.time_of[node] + 1
                after_last_write = times[node] if writes_in_place(node) else after_last_write
            elif node in self.fused:
                times[node] = max([after_last_write, *(times.get(other, 0) for other in self.prerequisites(node))])
        return times

    def _latest_times(self) -> dict[Node, float]:
        """For each node, the first of PyTorch's calls that depends on it, or infinity."""
        times: dict[Node, float] = dict(self.time_of)
        for node in reversed(self.nodes):
            if node in self.fused:
                times[node] = min((times.get(reader, math.inf) for reader in self.readers[node]), default=math.inf)
        return times
