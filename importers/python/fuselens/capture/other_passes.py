"""Finds the passes through a model that are no part of its step: evaluation, and batches of other sizes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fuselens.capture.tape import Graph, Layout, Scope, inputs_of


class OtherPasses:
    def __init__(self, forms: dict[Graph, int], parameters: set[int]) -> None:
        """`forms` has the graphs in order, each with a number that is equal for graphs that compute the same."""
        self._forms = forms
        self._parameters = parameters
        self._graphs = [graph for graph in forms if graph.scope is not Scope.OPTIMIZER]
        self._trained = [graph for graph in self._graphs if graph.backward]
        self._reads = {graph: {x.storage for x in inputs_of(graph.calls)} for graph in forms}
        self._makes = {
            graph: {x.storage for call in graph.forward for x in call.results} - self._reads[graph] for graph in forms
        }
        # A teacher's forward, or the target of a loss, has no backward and is still part of the step.
        self._unused_by_training = self._unused_by(self._trained)
        # Each graph of a batch of other sizes comes with the same graph of the first batch.
        self.resized = self._resized_steps()
        self.evaluations = self._evaluations()
        self.resized |= self._partial_batches()

    def graphs(self) -> set[Graph]:
        """Adds the graphs that only prepare the inputs of those passes, or work on their results."""
        left_out = {*self.resized, *self.evaluations}
        results: set[int] = set()
        for graph in self._graphs:
            if graph in left_out or (graph in self._unused_by_training and self._reads[graph] & results):
                left_out.add(graph)
                results |= self._makes[graph]
        read_by_others: set[int] = set()
        read_by_step: set[int] = set()
        for graph in reversed(self._forms):
            only_prepares = self._makes[graph] & read_by_others and not self._makes[graph] & read_by_step
            if only_prepares and not graph.backward and graph.scope is not Scope.OPTIMIZER:
                left_out.add(graph)
            (read_by_others if graph in left_out else read_by_step).update(self._reads[graph])
        return left_out

    def _unused_by(self, readers: list[Graph]) -> set[Graph]:
        needed = {storage for graph in readers for storage in self._reads[graph]}
        unused = set()
        for graph in reversed(self._graphs):
            if self._makes[graph] & needed:
                needed |= self._reads[graph]
            elif not graph.backward:
                unused.add(graph)
        return unused

    def _code_of(self, graph: Graph) -> Any:
        """It is equal for graphs that run the same lines on the same parameters, whatever their sizes."""
        return frozenset(self._reads[graph] & self._parameters), frozenset(call.origin for call in graph.forward)

    def _resized_steps(self) -> dict[Graph, Graph]:
        """A training step counts only if it runs code that no earlier one has, as a GAN's second backward does."""
        steps: dict[int, list[Graph]] = {}
        for graph in self._trained:
            steps.setdefault(graph.step, []).append(graph)
        earlier: dict[Any, list[Graph]] = {}
        resized = {}
        for graphs in steps.values():
            twins = {graph: earlier.get(self._code_of(graph), []) for graph in graphs}
            if all(twins.values()) and any(
                self._reads[graph] & self._parameters and all(_sizes_of(graph) != _sizes_of(twin) for twin in known)
                for graph, known in twins.items()
            ):
                resized.update({graph: known[0] for graph, known in twins.items()})
                continue
            for graph, known in twins.items():
                if all(self._forms[graph] != self._forms[twin] for twin in known):
                    earlier.setdefault(self._code_of(graph), []).append(graph)
        return resized

    def _evaluations(self) -> set[Graph]:
        """They compute with a parameter as training does. A moving average of the weights only reads them."""

        def uses(graphs: Iterable[Graph]) -> set[Any]:
            calls = (call for graph in graphs for call in graph.forward if not call.is_view)
            return {
                (call.op, len(call.operands), x.storage)
                for call in calls
                for x in call.operands
                if x.storage in self._parameters
            }

        trained = uses(self._trained)
        return {graph for graph in self._unused_by_training if uses([graph]) & trained}

    def _partial_batches(self) -> dict[Graph, Graph]:
        """Inference has no backward to end a step, so only fewer rows tell its last batch from other work."""
        first: dict[Any, Graph] = {}
        partial = {}
        for graph in self._graphs:
            is_inference = graph in self._unused_by_training and graph not in self.evaluations
            if is_inference and self._reads[graph] & self._parameters:
                twin = first.setdefault(self._code_of(graph), graph)
                if _has_fewer_rows(_sizes_of(graph), _sizes_of(twin)):
                    partial[graph] = twin
        return partial


def gradients_of(graph: Graph) -> list[Layout]:
    return [layout for layout, is_gradient in graph.outputs.items() if is_gradient]


def _sizes_of(graph: Graph) -> list[tuple[int, ...]]:
    return [x.sizes for x in inputs_of(graph.forward)]


def _has_fewer_rows(sizes: list[tuple[int, ...]], full: list[tuple[int, ...]]) -> bool:
    if len(sizes) != len(full) or sizes == full:
        return False
    return all(own[1:] == other[1:] and own <= other for own, other in zip(sizes, full, strict=True))
