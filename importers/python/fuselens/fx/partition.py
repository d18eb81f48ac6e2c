"""Cuts a graph into regions, which become fusions, and the calls between them that are left to PyTorch.

PyTorch's calls keep their order. A region is formed when one of them needs a value, so work is done as late as it can
be. The region then takes on whatever else is ready and reads the same large tensors, such as a bias's gradient. The
engine's segmenter decides how many kernels it becomes. What later regions need of it is stored or computed again,
whichever moves fewer bytes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from fuselens.fx.dataflow import Dataflow
from fuselens.fx.nodes import Node, is_item, op_name, value_of, writes_in_place
from fuselens.fx.reductions import REDUCTIONS
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region, operands_of

# Up to this size a tensor costs less than a launch, so it joins any region at hand.
_SMALL_BYTES = 1 << 20
# A result is computed at most this many of PyTorch's calls before it is needed. More saves reads, and holds memory.
_MAX_CALLS_AHEAD = 12
# Work joins a region if a tensor that both read is at least this share of its largest one.
_MIN_SHARED_FRACTION = 0.25
# A value is computed again through at most this many ops. More saves stores, but long chains then cost quadratic work.
_MAX_REPEATED_OPS = 48
# A running sum is stored after this many terms. More saves stores, but every term stays in memory until then.
_MAX_PENDING_TERMS = 8


@dataclass
class PyTorchCall:
    node: Node
    # A sentence for users. It is empty where no kernel runs: for a view, or for picking one of several results.
    reason: str


Step = Region | PyTorchCall


def partition(graph: Any, symbols: Symbols, device_type: str) -> list[Step]:
    """The steps in the order in which they run. A node that `symbols` makes a constant is in none of them."""
    return _Partitioner(Dataflow(graph, symbols, device_of(graph, device_type)), symbols).run()


def device_of(graph: Any, device_type: str) -> Any:
    """The device on which the graph's fusions run."""
    devices = (value.device for value in map(value_of, graph.nodes) if isinstance(value, torch.Tensor))
    return next((device for device in devices if device.type == device_type), torch.device(device_type))


class _Partitioner:
    def __init__(self, flow: Dataflow, symbols: Symbols) -> None:
        self._flow = flow
        self._bytes = {node: symbols.bytes_of(node) for node in flow.nodes}
        self._steps: list[Step] = []
        self._now = 0
        self._computed: set[Node] = set()
        # The fused nodes that are in memory, and the views that PyTorch has made.
        self._stored: set[Node] = set()
        self._long_sums = self._find_long_sums()
        # The nodes that are worth computing before anything asks for them, and are not computed yet.
        self._goals = [node for node in flow.nodes if node in flow.fused and self._is_goal(node)]

    def run(self) -> list[Step]:
        flow = self._flow
        for node, reason in flow.left.items():
            self._now = flow.time_of[node]
            self._compute(self._live_before(node) if writes_in_place(node) else flow.operands[node])
            self._make_views(node)
            self._steps.append(PyTorchCall(node, reason))
        self._now = len(flow.left)
        self._compute([goal for goal in self._goals if flow.is_stored_anyway(goal)])
        self._make_views(flow.nodes[-1])
        return self._steps

    def _is_goal(self, node: Node) -> bool:
        # A softmax that was computed ahead of its attention's second product would have to be stored.
        reduces = op_name(node) in REDUCTIONS and node not in self._flow.in_attention
        return self._flow.is_stored_anyway(node) or reduces or node in self._long_sums

    def _find_long_sums(self) -> set[Node]:
        """The gradient of a weight that is used in a loop is a sum with one large term for each iteration."""
        terms: dict[Node, int] = {}
        for node in self._flow.nodes:
            if node in self._flow.fused and op_name(node) == "aten.add.Tensor":
                counts = (terms.get(operand, 1) for operand in self._flow.operands[node])
                terms[node] = sum(count if count < _MAX_PENDING_TERMS else 1 for count in counts)
        return {node for node, count in terms.items() if count >= _MAX_PENDING_TERMS}

    def _live_before(self, write: Node) -> list[Node]:
        """No fused node may be put off past a write of PyTorch's, which could change what the node reads."""
        flow, limit = self._flow, self._flow.position[write]
        return [
            node
            for node in flow.nodes[:limit]
            if node in flow.fused
            and (writes_in_place(node) or any(flow.position[reader] >= limit for reader in flow.readers[node]))
        ]

    def _make_views(self, reader: Node) -> None:
        views = self._views_read_by(reader.all_input_nodes) - self._stored
        self._steps += [PyTorchCall(view, "") for view in self._in_order(views)]
        self._stored |= views

    def _views_read_by(self, operands: Iterable[Node]) -> set[Node]:
        views = set()
        for operand in operands:
            while operand in self._flow.bases:
                views.add(operand)
                operand = operand.args[0]
        return views

    def _in_order(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=self._flow.position.__getitem__)

    def _is_missing(self, node: Node) -> bool:
        return node in self._flow.fused and node not in self._stored

    def _closure(self, wanted: Iterable[Node], members: set[Node]) -> set[Node]:
        """The nodes beyond `members` that must be computed to get the wanted ones."""
        found: set[Node] = set()
        pending = list(wanted)
        while pending:
            node = pending.pop()
            if self._is_missing(node) and node not in members and node not in found:
                found.add(node)
                pending += self._flow.operands[node]
                pending += [other for other in self._flow.prerequisites(node) if other not in self._computed]
                pending += filter(is_item, node.users)
        return found

    def _compute(self, wanted: list[Node]) -> None:
        missing = set(filter(self._is_missing, wanted))
        if not missing:
            return
        members = self._closure(missing, set())
        self._grow(members)
        kept = self._choose_stored(members, missing) - self._stored
        self._steps.append(self._region(members, kept))
        self._computed |= members
        self._stored |= kept
        self._goals = [goal for goal in self._goals if goal not in members]

    def _operands_of_all(self, nodes: set[Node]) -> set[Node]:
        return {operand for node in nodes for operand in self._flow.operands[node]}

    def _grow(self, members: set[Node]) -> None:
        touched = members | self._operands_of_all(members)
        candidates = [goal for goal in self._goals if self._flow.ready_at[goal] <= self._now and self._is_due(goal)]
        # Each goal that joins may make another worth joining.
        count = 0
        while count != len(members):
            count = len(members)
            for goal in candidates:
                extra = self._closure([goal], members)
                if extra and self._should_join(goal, extra, touched):
                    members |= extra
                    touched |= extra | self._operands_of_all(extra)

    def _is_needed_soon(self, goal: Node) -> bool:
        return self._flow.needed_at[goal] <= self._now + _MAX_CALLS_AHEAD

    def _is_due(self, goal: Node) -> bool:
        """A large operand of a distant call of PyTorch's would only hold memory until then."""
        is_for_pytorch = any(reader in self._flow.left for reader in self._flow.readers[goal])
        return not is_for_pytorch or self._bytes[goal] <= _SMALL_BYTES or self._is_needed_soon(goal)

    def _should_join(self, goal: Node, extra: set[Node], touched: set[Node]) -> bool:
        flow = self._flow
        reads = self._operands_of_all(extra) - extra
        largest = max((self._bytes[node] for node in reads), default=0)
        if any(self._bytes[node] >= _MIN_SHARED_FRACTION * largest for node in reads & touched):
            return True
        if goal in self._long_sums:
            return True
        if flow.needed_at[goal] < math.inf:
            return self._is_needed_soon(goal) and all(self._bytes[node] <= _SMALL_BYTES for node in extra | reads)
        # Only the graph's caller needs this result. Computing it now frees its operands, unless others will read them.
        rivals = (reader for node in (goal, *reads) for reader in flow.readers[node] if reader in flow.fused)
        return not any(
            (goal in flow.operands[reader] or flow.needed_at[reader] < math.inf)
            for reader in rivals
            if reader not in self._computed and reader not in extra
        )

    def _choose_stored(self, members: set[Node], demanded: set[Node]) -> set[Node]:
        flow = self._flow
        certain = demanded | {node for node in members if flow.is_stored_anyway(node) or node in self._long_sums}

        def traffic(nodes: frozenset[Node]) -> int:
            """A tensor is read once by a later region, and must first be written unless it is in memory anyway."""
            return sum(self._bytes[node] * (2 if node in members and node not in certain else 1) for node in nodes)

        # For each member: the cheapest tensors from which a later region can get it, and how many ops that takes.
        sources: dict[Node, tuple[frozenset[Node], int]] = {}
        kept = set(certain)
        for node in self._in_order(members):
            sources[node] = frozenset([node]), 0
            if node not in certain and flow.can_repeat(node):
                parts = [sources.get(operand, (frozenset([operand]), 0)) for operand in flow.operands[node]]
                tensors = frozenset[Node]().union(*(tensors for tensors, _ in parts))
                ops = 1 + max((ops for _, ops in parts), default=0)
                if ops <= _MAX_REPEATED_OPS and traffic(tensors) < traffic(sources[node][0]):
                    sources[node] = tensors, ops
            if any(reader not in members and reader not in self._computed for reader in flow.readers[node]):
                kept |= sources[node][0] & members
        return kept

    def _region(self, members: set[Node], kept: set[Node]) -> Region:
        ordered = self._in_order(members)
        views = self._views_read_by(operand for node in members for operand in operands_of(node))
        inputs = dict.fromkeys(operand for node in ordered for operand in self._flow.operands[node])
        return Region(
            nodes=self._in_order(members | views),
            inputs=[node for node in inputs if node not in members],
            outputs=[node for node in ordered if node in kept and not writes_in_place(node)],
            overwrites={node: node.args[0] for node in ordered if writes_in_place(node)},
        )
