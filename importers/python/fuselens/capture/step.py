"""Picks from a tape the graphs of one step. Later passes of a loop are left out, and so is the making of inputs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from torch.fx.node import map_aggregate

from fuselens.capture.other_passes import OtherPasses, gradients_of
from fuselens.capture.tape import Call, Graph, Layout, Scope, Tape, inputs_of, written_by


@dataclass
class Step:
    # Each graph comes with a number, which is equal for graphs that compute the same.
    graphs: dict[Graph, int] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    has_repeats: bool = False
    # The script also runs its model in these ways, which are left out.
    has_evaluation: bool = False
    has_other_batch_sizes: bool = False
    # The script's lines whose loose ops were taken for set-up or for reporting.
    skipped_lines: set[int] = field(default_factory=set)
    # A result of a pass that was left out stands for the same result of the step, and so does a `.grad` made of it.
    stand_ins: dict[int, int] = field(default_factory=dict)

    def storage_of(self, layout: Layout) -> int:
        return self.stand_ins.get(layout.storage, layout.storage)


def one_step(tape: Tape) -> Step:
    producers = _fill_graphs(tape)
    step = Step()
    numbers: dict[str, int] = {}
    forms = {graph: numbers.setdefault(_form_of(graph), len(numbers)) for graph in _without_set_up(producers, step)}
    others = OtherPasses(forms, tape.parameters)
    step.has_evaluation, step.has_other_batch_sizes = bool(others.evaluations), bool(others.resized)
    left_out = others.graphs()
    # Two graphs are one place in the model if they have the same form and parameters, and follow the same places.
    places: dict[Any, int] = {}
    place_of: dict[Graph, int] = {}
    chosen: dict[int, tuple[Graph, int]] = {}
    uses: Counter[Any] = Counter()
    computed: set[int] = set()
    for graph, form in forms.items():
        if graph in left_out:
            continue
        inputs = inputs_of(graph.calls)
        parameters = frozenset(x.storage for x in inputs if x.storage in tape.parameters)
        # A state that one training step passes to the next does not make that another place.
        earlier = (other for other in producers[graph] if other.step == graph.step or not other.backward)
        followed = frozenset(place_of[other] for other in earlier if other in place_of)
        # A loop over the parts of one result, such as each expert's tokens, has a place for each part.
        key: Any = form, parameters, followed, tuple(x.offset for x in inputs if x.offset and x.storage in computed)
        computed.update(x.storage for call in graph.calls for x in call.results if not call.is_view)
        if graph.scope is Scope.OPTIMIZER:
            # An optimizer's first step may differ from the rest, so its last one counts.
            key = parameters or form, graph.calls[0].origin
        elif graph.backward:
            uses[key, graph.step] += 1
            key = key, uses[key, graph.step]
        place = place_of[graph] = places.setdefault(key, len(places))
        step.has_repeats |= place in chosen
        if place not in chosen or graph.scope is Scope.OPTIMIZER:
            chosen[place] = graph, form
    kinds: dict[Any, int] = {}
    for graph, form in chosen.values():
        step.graphs[graph] = kinds.setdefault((form, *(call.allows_tf32 for call in graph.calls)), len(kinds))
    step.calls = [call for call in tape.calls if call.graph in step.graphs and _does_something(call)]
    for graph, twin in others.resized.items():
        pairs = zip(gradients_of(graph), gradients_of(twin), strict=False)
        step.stand_ins.update((x.storage, y.storage) for x, y in pairs if x.sizes == y.sizes)
    _find_stand_ins(tape, step, {graph: chosen[place][0] for graph, place in place_of.items()})
    return step


def _find_stand_ins(tape: Tape, step: Step, shown_as: dict[Graph, Graph]) -> None:
    """The optimizer's last step reads the gradients of the last backward, while the first backward is shown."""
    for graph, shown in shown_as.items():
        if graph is not shown and graph.scope is not Scope.OPTIMIZER:
            inputs = {layout.storage for layout in inputs_of(graph.calls)}
            for call, twin in zip(graph.calls, shown.calls, strict=True):
                pairs = zip(call.results, twin.results, strict=True)
                step.stand_ins.update((x.storage, y.storage) for x, y in pairs if x.storage not in inputs)
    for call in tape.calls:
        if call.is_backward and call.graph is None and call.operands and call.results:
            step.stand_ins[call.results[0].storage] = step.storage_of(call.operands[-1])


def _does_something(call: Call) -> bool:
    return call.op is not None and not (call.is_view and call.results == call.operands)


def _fill_graphs(tape: Tape) -> dict[Graph, set[Graph]]:
    """Gives each graph its calls and outputs. Returns the graphs in order, with those whose results they read."""
    producers: dict[Graph, set[Graph]] = {}
    made_by: dict[Layout, Call] = {}
    gradients: set[int] = set()
    for call in tape.calls:
        graph = call.graph if _does_something(call) else None
        if graph is not None:
            producers.setdefault(graph, set())
            (graph.backward if call.is_backward else graph.forward).append(call)
            updates = any(x.storage in gradients or x.storage in tape.parameters for x in written_by(call))
            if updates and not call.is_backward and any(x.storage in gradients for x in call.operands):
                graph.scope = Scope.OPTIMIZER
        for operand in call.operands:
            maker = made_by.get(operand)
            if maker is not None and maker.graph is not None and maker.graph is not call.graph:
                maker.graph.outputs[operand] = maker.is_backward
                if graph is not None and not call.is_backward and not maker.is_backward:
                    producers[graph].add(maker.graph)
        if call.is_backward or any(x.storage in gradients for x in call.operands):
            gradients.update(x.storage for x in call.results if x.storage not in tape.parameters)
        if graph is not None:
            # A view of an input is no result, and transposing a result twice does not make it anew.
            inputs = {x.storage for x in call.operands if x not in made_by or made_by[x].graph is not graph}
            made_by.update((x, call) for x in call.results if x.storage not in inputs and x not in made_by)
    for graph in producers:
        if graph.scope is Scope.LOOSE or all(graph.outputs.values()):
            graph.outputs |= dict.fromkeys((call.results[0] for call in _unread(graph.forward)), False)
        if not any(graph.outputs.values()):
            graph.outputs |= {result: True for call in _unread(graph.backward) for result in call.results}
    return producers


def _unread(calls: list[Call]) -> list[Call]:
    """The calls whose results no later one of them computes with."""
    read: set[int] = set()
    found = []
    for call in reversed(calls):
        if not call.is_view:
            if call.results and all(result.storage not in read for result in call.results):
                found.append(call)
            read.update(operand.storage for operand in call.operands)
    return found[::-1]


def _without_set_up(producers: dict[Graph, set[Graph]], step: Step) -> list[Graph]:
    """Loose statements count if they have a backward, lie between other graphs, or are all that the script does."""
    certain = {graph for graph in producers if graph.scope is not Scope.LOOSE or graph.backward}
    feeding = {producer for graph in certain for producer in producers[graph]}
    kept = []
    for graph in producers:
        if not certain or graph in certain or (graph in feeding and producers[graph] & certain):
            kept.append(graph)
        else:
            step.skipped_lines.update(call.origin.script_line for call in graph.forward)
    return kept


def _form_of(graph: Graph) -> str:
    """The text is equal for graphs that make the same calls on tensors of the same layouts."""
    numbers: dict[Layout, int] = {}

    def name(leaf: Any) -> Any:
        if not isinstance(leaf, Layout):
            return leaf
        return f"{numbers.setdefault(leaf, len(numbers))} {leaf.dtype} {leaf.sizes} {leaf.strides}"

    calls = [(str(call.op), map_aggregate((call.args, call.kwargs, call.result), name)) for call in graph.calls]
    return repr((calls, sorted(map(name, graph.outputs))))
