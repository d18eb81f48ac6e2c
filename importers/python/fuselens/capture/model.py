"""Turns one step into Cases, and describes the rest of it as the ModelReport of engine/report/report.h."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fuselens import _native
from fuselens.capture.functional import functionalize
from fuselens.capture.own_calls import call_of, calls_as_json, calls_of_region
from fuselens.capture.passes import DEVICE_TYPE, Decomposer
from fuselens.capture.step import Step
from fuselens.capture.tape import Call, Graph, Layout, Origin, Scope, inputs_of
from fuselens.errors import describe
from fuselens.fx.nodes import Node, is_aten_call, op_name
from fuselens.fx.partition import partition
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region, Translation, translate
from fuselens.pytorch.tensors import DTYPES
from fuselens.recipes import storage_span

_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# A fusion is named after up to this many of the user's ops, those that decompose into the most nodes.
_OPS_IN_NAME = 2
_REPLAY_NOTE = "No PyTorch calls of the script compute just this fusion, so the peers replay its decomposed ops."


@dataclass
class _Fusion:
    pass_name: str
    region: Region
    translation: Translation
    own_calls: str
    count: int = 0


@dataclass
class _LeftCall:
    pass_name: str
    call: Call
    origin: Origin
    reason: str
    count: int = 0


@dataclass
class Model:
    # The reasons why a graph could not be imported.
    failures: list[str] = field(default_factory=list)
    _fusions: dict[str, _Fusion] = field(default_factory=dict)
    _left: dict[str, _LeftCall] = field(default_factory=dict)
    _decomposer: Decomposer = field(default_factory=Decomposer)

    def add(self, step: Step) -> None:
        """Fake tensors must be in use."""
        parts_of_form: dict[int, list[_Fusion | _LeftCall]] = {}
        for graph, form in step.graphs.items():
            if form not in parts_of_form:
                parts_of_form[form] = self._parts_of(graph)
            for part in parts_of_form[form]:
                part.count += 1

    def send_cases(self) -> None:
        for fusion in _in_pass_order(self._fusions):
            recording, inputs = fusion.translation.recording, fusion.translation.inputs
            nodes = fusion.translation.nodes_of_values
            recording.set_names(_name_of(fusion), [""] * len(nodes))
            paths = [_origin_of(node).module.split(".") for node in fusion.region.nodes if _computes(node)]
            module = ".".join(os.path.commonprefix(paths))
            notes = [] if fusion.own_calls else [_REPLAY_NOTE]
            case = recording.recorder, inputs.storages, inputs.inputs
            locations = [_origin_of(node)[:3] for node in nodes]
            _native.send_model_case(*case, fusion.pass_name, fusion.count, module, locations, fusion.own_calls, notes)

    def as_json(self, step: Step, breaks: dict[Origin, str]) -> str:
        ops: dict[tuple[str, str], dict[str, Any]] = {}
        for left in _in_pass_order(self._left):
            name = str(left.call.op)
            op = ops.setdefault((name, left.reason), {"op": name, "calls": 0, "reason": left.reason, "variants": []})
            op["calls"] += left.count
            role = {"pass": left.pass_name, "calls": left.count, "module": left.origin.module}
            source = _case_of([left.call], left.call.results) | role
            op["variants"].append({"location": _location(left.origin), "source": source})
        results = [layout for graph in step.graphs for layout in graph.outputs]
        return json.dumps(
            {
                "left_to_pytorch": list(ops.values()),
                "graph_breaks": [{"reason": reason, **_location(origin)} for origin, reason in breaks.items()],
                "step": {"source": _case_of(step.calls, results)},
            }
        )

    def _parts_of(self, graph: Graph) -> list[_Fusion | _LeftCall]:
        names = ("optimizer" if graph.scope is Scope.OPTIMIZER else "forward", "backward")
        reason = graph.refusal
        if not reason:
            try:
                passes = self._decomposer.passes_of(functionalize(graph), bool(graph.backward), graph.recomputes)
                pairs = zip(names, passes, strict=False)
                return [part for name, traced in pairs for part in self._parts_of_pass(name, traced, graph)]
            except Exception as error:
                reason = "Its graph could not be imported."
                origin, cause = graph.calls[0].origin, describe(error).splitlines()[0]
                self.failures.append(f"The graph from {origin.file}:{origin.line} could not be imported: {cause}")
        calls = (call for call in graph.calls if not getattr(call.op, "is_view", False))
        return [self._left_call(names[call.is_backward], call, call.origin, reason) for call in calls]

    def _parts_of_pass(self, name: str, traced: Any, graph: Graph) -> list[_Fusion | _LeftCall]:
        parts: list[_Fusion | _LeftCall] = []
        steps = partition(traced, Symbols(), DEVICE_TYPE)
        for step in steps:
            if isinstance(step, Region):
                translation = translate(step, Symbols(), DEVICE_TYPE)
                key = name + translation.recording.body() + translation.inputs.identity()
                if key not in self._fusions:
                    if len(steps) == 1 and not step.outputs and not graph.backward:
                        # The functional form of an optimizer would cost eager a copy for each write.
                        own_calls = calls_as_json([node.meta.get("layout") for node in step.inputs], graph.forward, [])
                    else:
                        own_calls = calls_of_region(step)
                    self._fusions[key] = _Fusion(name, step, translation, own_calls)
                parts.append(self._fusions[key])
            elif step.reason and _computes(step.node):
                parts.append(self._left_call(name, call_of(step.node), _origin_of(step.node), step.reason))
        return parts

    def _left_call(self, pass_name: str, call: Call, origin: Origin, reason: str) -> _LeftCall:
        layouts = [(layout.dtype, layout.sizes, layout.strides) for layout in call.operands]
        key = repr((pass_name, call.op, reason, layouts, calls_as_json(inputs_of([call]), [call], [])))
        return self._left.setdefault(key, _LeftCall(pass_name, call, origin, reason))


def _in_pass_order(parts: dict[str, Any]) -> list[Any]:
    used = (part for part in parts.values() if part.count)
    return sorted(used, key=lambda part: ("forward", "backward", "optimizer").index(part.pass_name))


def _computes(node: Node) -> bool:
    return is_aten_call(node) and not node.target.is_view and "empty" not in op_name(node)


def _origin_of(node: Node) -> Origin:
    call: Call | None = node.meta.get("call")
    return call.origin if call else Origin()


def _location(origin: Origin) -> dict[str, Any]:
    return {"file": origin.file, "line": origin.line, "module": origin.module}


def _name_of(fusion: _Fusion) -> str:
    """Such as "backward_layer_norm_add"."""
    weights: dict[str, int] = {}
    for node in filter(_computes, fusion.region.nodes):
        words = (node.meta["call"].op if "call" in node.meta else node.target).__name__.partition(".")[0].split("_")
        name = "_".join(w for w in words if w not in ("", "native", "fused", "foreach", "forward", "backward", "data"))
        # A cast names a fusion only if there is nothing else in it.
        weights[name] = weights.get(name, 0) + (name != "to_copy")
    names = sorted(weights, key=lambda name: -weights[name])[:_OPS_IN_NAME]
    return "_".join([fusion.pass_name, *([name for name in names if weights[name]] or ["cast"])])


def _case_of(calls: Sequence[Call], results: Sequence[Layout]) -> dict[str, Any]:
    """The JSON of a Case that holds only PyTorch's calls, on random inputs. Its integers are 0 or 1, as indices fit."""
    inputs = inputs_of(calls)
    case: dict[str, Any] = {"definition": {"statements": []}}
    if all(layout.dtype in _TYPE_NAMES for layout in inputs):
        case["pytorch_calls"] = calls_as_json(inputs, calls, results)
        case["storages"], case["inputs"] = [], []
        for number, layout in enumerate(inputs):
            name, count = _TYPE_NAMES[layout.dtype], storage_span(layout.sizes, layout.strides)
            bounds = {"first": 0.0, "second": 1.0} if layout.dtype.is_floating_point else {"first": 0, "second": 2}
            case["storages"].append({"fill": "uniform", "type": name, "count": count, **bounds})
            case["inputs"].append({"type": name, "storage": number, "sizes": layout.sizes, "strides": layout.strides})
    return case
