"""Finds the Definition's values that another compiler's ops compute, where a dump does not say.

Two ops can match only if they are of one kind and depend on the same inputs. Where both graphs have equally many such
ops, they match in the order of their definition. Any other op matches one whose operands have already matched.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from fuselens.dumps.recording import IDLE_KINDS, UNKNOWN_SIZE, Op, Recording

# The compilers print these ops in different ways.
_SYNONYMS = {
    **dict.fromkeys(("broadcast_in_dim", "expand"), "broadcast"),
    **dict.fromkeys(("welford", "var_mean", "var"), "moments"),
    **dict.fromkeys(("index_select", "take_along_axis", "embedding_fwd", "select"), "gather"),
    **{"squeeze": "reshape", "stride_order": "set", "truediv": "div", "linear": "matmul", "rand_like": "uniform"},
}
_FACTORIES = ("define_tensor", "full", "iota", "uniform", "normal")
# An op that depends on more inputs than this is known only to depend on many, which keeps the work linear.
_MAX_INPUTS_TRACKED = 64

Graph = dict[str, Op]


def definition_graph(source: dict[str, Any]) -> Graph:
    """Returns an Op for each statement of a Case that gives tensors."""
    graph: Graph = {}
    names: dict[int, str] = {}
    recipes = iter(source.get("inputs", []))
    for rank, statement in enumerate(source["definition"]["statements"]):
        kind, arguments, results = statement["op"], statement.get("arguments", {}), statement.get("results", [])
        is_input = kind == "define_tensor" or (kind == "define_scalar" and arguments.get("value") is None)
        recipe: dict[str, Any] = next(recipes, {}) if is_input else {}
        operands = [names[value] for value in _values_in([*arguments.values()]) if value in names]
        if results and kind != "size" and (operands or kind in _FACTORIES):
            op = Op(f"v{results[0]}", "input" if is_input else kind, operands=operands, rank=rank, values=(*results,))
            op.dtype, op.shape = recipe.get("type"), (*recipe.get("sizes", ()),)
            graph[op.name] = op
            names.update(dict.fromkeys(results, op.name))
    return graph


def _values_in(argument: Any) -> Iterator[int]:
    if isinstance(argument, list):
        for entry in argument:
            yield from _values_in(entry)
    elif isinstance(argument, dict) and "value" in argument:
        yield argument["value"]


def kinds_of(graph: Graph) -> dict[str, str]:
    """A pad that only a concatenation uses is how nvFuser writes that concatenation, so it counts as a view."""
    kinds = {name: _SYNONYMS.get(op.kind, op.kind) for name, op in graph.items()}
    for op in graph.values():
        if op.kind == "cat":
            kinds.update({name: "slice" for name in op.operands if kinds[name] == "pad"})
    return kinds


def match(recording: Recording, ours: Graph) -> dict[str, tuple[int, ...]] | None:
    """Returns the values of each op that matches, or None if the recording is of another fusion."""
    theirs = recording.ops
    labels = _input_labels(recording, ours)
    if labels is None:
        return None
    their_kinds, our_kinds = kinds_of(theirs), kinds_of(ours)
    their_groups, our_groups = _groups(theirs, their_kinds, labels[0]), _groups(ours, our_kinds, labels[1])
    partners: dict[str, str] = {}
    for signature, names in their_groups.items():
        if len(names) == len(our_groups.get(signature, ())):
            partners.update(zip(names, our_groups[signature], strict=True))
    our_inputs = _members(labels[1])
    partners.update({names[0]: our_inputs[label][0] for label, names in _members(labels[0]).items()})
    for label, names in _members(labels[0]).items():
        if len(names) > 1 or len(our_inputs[label]) > 1:
            del partners[names[0]]
    _match_by_operands(theirs, their_kinds, ours, our_kinds, partners)

    computing = [name for name, kind in their_kinds.items() if kind not in IDLE_KINDS]
    our_count = sum(kind not in IDLE_KINDS for kind in our_kinds.values())
    if 2 * sum(name in partners for name in computing) < min(len(computing), our_count) or (
        our_count and not computing
    ):
        return None
    return {name: ours[partner].values for name, partner in partners.items()}


def _members(labels: dict[str, Hashable]) -> dict[Hashable, list[str]]:
    members = defaultdict(list)
    for name, label in labels.items():
        members[label].append(name)
    return members


def _input_labels(recording: Recording, ours: Graph) -> tuple[dict[str, Hashable], dict[str, Hashable]] | None:
    """Labels both graphs' inputs alike: by position where the dump keeps the order, and else by dtype and shape."""
    their_inputs = [op for op in recording.ops.values() if op.kind == "input"]
    our_inputs = [op for op in ours.values() if op.kind == "input"]
    if recording.compiler == "nvfuser" and not recording.has_input_order:
        their_inputs.sort(key=lambda op: op.rank)
    if recording.compiler == "nvfuser" and len(their_inputs) == len(our_inputs):
        if not all(map(_may_be_equal, their_inputs, our_inputs)):
            return None
        return {op.name: at for at, op in enumerate(their_inputs)}, {op.name: at for at, op in enumerate(our_inputs)}
    # An open size could be any, so only dtypes and ranks can then be compared.
    has_sizes = all(op.shape is not None and UNKNOWN_SIZE not in op.shape for op in their_inputs)
    has_dtypes = all(op.dtype for op in their_inputs)
    their_labels, our_labels = (
        {op.name: (has_dtypes and op.dtype, op.shape if has_sizes else len(op.shape or ())) for op in inputs}
        for inputs in (their_inputs, our_inputs)
    )
    return ({**their_labels}, {**our_labels}) if {*their_labels.values()} <= {*our_labels.values()} else None


def _may_be_equal(theirs: Op, ours: Op) -> bool:
    if theirs.dtype not in (None, ours.dtype) or len(theirs.shape or ()) != len(ours.shape or ()):
        return False
    return all(size in (UNKNOWN_SIZE, own) for size, own in zip(theirs.shape or (), ours.shape or (), strict=True))


def _groups(graph: Graph, kinds: dict[str, str], labels: dict[str, Hashable]) -> dict[Hashable, list[str]]:
    """Groups the ops that compute by their kind and their inputs, each group in the order of definition."""
    many: frozenset[Hashable] = frozenset(range(-_MAX_INPUTS_TRACKED - 1, 0))
    inputs: dict[str, frozenset[Hashable]] = {}
    groups = defaultdict(list)
    for name, op in graph.items():
        found = frozenset([labels[name]] if name in labels else ()).union(*(inputs[other] for other in op.operands))
        inputs[name] = found if len(found) <= _MAX_INPUTS_TRACKED else many
        if kinds[name] not in IDLE_KINDS:
            groups[kinds[name], inputs[name]].append(name)
    return {signature: sorted(names, key=lambda name: graph[name].rank) for signature, names in groups.items()}


def _origins(graph: Graph, kinds: dict[str, str]) -> dict[str, str]:
    """Follows each op back through views and casts."""
    origins: dict[str, str] = {}
    for name, op in graph.items():
        origins[name] = origins[op.operands[0]] if kinds[name] in IDLE_KINDS and op.operands else name
    return origins


def _match_by_operands(
    theirs: Graph, their_kinds: dict[str, str], ours: Graph, our_kinds: dict[str, str], partners: dict[str, str]
) -> None:
    their_origins, our_origins = _origins(theirs, their_kinds), _origins(ours, our_kinds)
    taken = {*partners.values()}
    free = defaultdict(list)
    for name, op in reversed(ours.items()):
        if name not in taken and our_kinds[name] not in IDLE_KINDS:
            free[our_kinds[name], frozenset(our_origins[operand] for operand in op.operands)].append(name)
    for name, op in theirs.items():
        operands = frozenset(partners.get(their_origins[operand], "") for operand in op.operands)
        if name not in partners and (candidates := free.get((their_kinds[name], operands))):
            partners[name] = candidates.pop()
