"""The distinct fusions of a step, and its distinct calls that are left to PyTorch. Equal layers share them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fuselens.capture.own_calls import calls_as_json
from fuselens.capture.tape import Call, Layout, Origin, inputs_of
from fuselens.capture.work import bytes_of, flops_of
from fuselens.fx.aliasing import viewed_by
from fuselens.fx.nodes import Node, is_aten_call, op_name
from fuselens.fx.translation import Region, Translation
from fuselens.pytorch.tensors import DTYPES
from fuselens.recipes import storage_span

Json = dict[str, Any]
Locate = Callable[[Node], Origin]

_PASSES = ("forward", "backward", "optimizer", "other")
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# A fusion is named after up to this many of the user's ops, those that decompose into the most nodes.
_OPS_IN_NAME = 2
_FILLER_WORDS = ("", "native", "fused", "foreach", "forward", "backward", "data")
_PRODUCTS = ("mm", "addmm", "bmm")
_REPLAY_NOTE = "No PyTorch calls of the script compute just this fusion, so the peers replay its decomposed ops."


@dataclass(eq=False)
class Fusion:
    pass_name: str
    region: Region
    translation: Translation
    # The JSON of the user's own calls that compute the same, if there are any.
    own_calls: str = ""
    count: int = 0

    def case_arguments(self, locate: Locate, name_of: Callable[[Node], str] = lambda _: "") -> tuple[Any, ...]:
        """These are the arguments of `_native.send_model_case`."""
        recording, inputs = self.translation.recording, self.translation.inputs
        nodes = self.translation.nodes_of_values
        recording.set_names(self._name(), [self._value_name(node, name_of) for node in nodes])
        role = self.pass_name, self.count, origin_of_region(self.region, locate).module
        locations = [locate(node)[:3] for node in nodes]
        notes = [] if self.own_calls else [_REPLAY_NOTE]
        return recording.recorder, inputs.storages, inputs.inputs, *role, locations, self.own_calls, notes

    def _value_name(self, node: Node, name_of: Callable[[Node], str]) -> str:
        """A parameter or an argument has its own name. Any other value has that of the call which makes it.

        An input or a product also has its module's, as in "q_proj_mm", since a model has many of the same call.
        """
        is_input = node in self.region.inputs
        if is_input and not name_of(node):
            node = viewed_by(node)
        name = _name_of_call(node)
        origin = node.meta["call"].origin if "call" in node.meta else node.meta.get("origin", Origin())
        modules = [part for part in origin.module.split(".") if part.isidentifier()]
        has_module = name and modules and (is_input or name in _PRODUCTS)
        return name_of(node) or (f"{modules[-1]}_{name}" if has_module else name)

    def _name(self) -> str:
        """Such as "backward_layer_norm_add"."""
        weights: dict[str, int] = {}
        for node in filter(computes, self.region.nodes):
            name = _name_of_call(node)
            # A cast names a fusion only if there is nothing else in it.
            weights[name] = weights.get(name, 0) + (name != "to_copy")
        names = sorted(weights, key=lambda name: -weights[name])[:_OPS_IN_NAME]
        return "_".join([self.pass_name, *([name for name in names if weights[name]] or ["cast"])])


@dataclass(eq=False)
class LeftCall:
    pass_name: str
    name: str
    reason: str
    origin: Origin
    # Nothing but the name is known of recorded work outside the compiled graphs.
    call: Call | None
    count: int = 0

    def as_json(self) -> Json:
        """Gives the PyTorchWork of engine/report/report.h."""
        calls, results = ([self.call], self.call.results) if self.call else ([], [])
        role = {"pass": self.pass_name, "calls": self.count, "module": self.origin.module}
        work: Json = {"location": location_of(self.origin), "source": case_of(calls, results) | role}
        if self.call:
            work["bytes"] = sum(map(bytes_of, {*self.call.operands, *results}))
            if flops := flops_of(self.call):
                work["flops"] = flops
        if results and results[0].dtype in _TYPE_NAMES:
            work |= {"shape": results[0].sizes, "dtype": _TYPE_NAMES[results[0].dtype]}
        return work


Part = Fusion | LeftCall


@dataclass
class Parts:
    _fusions: dict[str, Fusion] = field(default_factory=dict)
    _left: dict[str, LeftCall] = field(default_factory=dict)

    def fusion(self, pass_name: str, region: Region, translation: Translation) -> Fusion:
        key = pass_name + translation.recording.body() + translation.inputs.identity()
        return self._fusions.setdefault(key, Fusion(pass_name, region, translation))

    def left_call(self, pass_name: str, name: str, reason: str, origin: Origin, call: Call | None) -> LeftCall:
        layouts = [(x.dtype, x.sizes, x.strides) for x in call.operands] if call else []
        arguments = calls_as_json(inputs_of([call]), [call], []) if call else ""
        key = repr((pass_name, name, reason, layouts, arguments, call and _runs_in_tf32(call)))
        return self._left.setdefault(key, LeftCall(pass_name, name, reason, origin, call))

    def fusions(self) -> list[Fusion]:
        """Those that the step calls, in the Report's order."""
        return _in_pass_order(self._fusions.values())

    def left_ops(self) -> list[list[LeftCall]]:
        """The variants of each op that the step leaves to PyTorch, in the Report's order."""
        ops: dict[tuple[str, str], list[LeftCall]] = {}
        for left in _in_pass_order(self._left.values()):
            ops.setdefault((left.name, left.reason), []).append(left)
        return list(ops.values())

    def left_as_json(self) -> list[Json]:
        return [
            {
                "op": variants[0].name,
                "calls": sum(variant.count for variant in variants),
                "reason": variants[0].reason,
                "variants": [variant.as_json() for variant in variants],
            }
            for variants in self.left_ops()
        ]

    def references(self) -> dict[Part, Json]:
        """The keys by which a StepCall names each part."""
        references: dict[Part, Json] = {fusion: {"fusion": number} for number, fusion in enumerate(self.fusions())}
        for number, variants in enumerate(self.left_ops()):
            references.update((left, {"left": number, "variant": slot}) for slot, left in enumerate(variants))
        return references


def _name_of_call(node: Node) -> str:
    """A short name for the user's op that the node comes from, such as "layer_norm". It is empty if that is unknown."""
    op = node.meta["call"].op if "call" in node.meta else node.meta.get("original_aten", node.target)
    words = getattr(op, "__name__", "").partition(".")[0].replace("scaled_dot_product", "").split("_")
    return "_".join(word for word in words if word not in _FILLER_WORDS)


def _in_pass_order(parts: Iterable[Any]) -> list[Any]:
    return sorted((part for part in parts if part.count), key=lambda part: _PASSES.index(part.pass_name))


def computes(node: Node) -> bool:
    """Whether PyTorch would launch a kernel for the node."""
    name = op_name(node)
    return is_aten_call(node) and not node.target.is_view and "empty" not in name and "_unsafe_view" not in name


def origin_of_region(region: Region, locate: Locate) -> Origin:
    """It has the line of the region's first op, and the innermost module that holds all its ops."""
    origins = [locate(node) for node in region.nodes if computes(node)]
    origins = [origin for origin in origins if origin != Origin()] or [Origin()]
    module = ".".join(os.path.commonprefix([origin.module.split(".") for origin in origins]))
    return origins[0]._replace(module=module)


def location_of(origin: Origin) -> Json:
    return {"file": origin.file, "line": origin.line, "module": origin.module}


def _runs_in_tf32(call: Call) -> bool:
    return call.allows_tf32 and _could_run_in_tf32(call)


def _could_run_in_tf32(call: Call) -> bool:
    is_float = any(result.dtype == DTYPES["Float"] for result in call.results)
    return is_float and (call.is_convolution or str(call.op).removesuffix(".default").endswith("mm"))


def _tf32_settings(calls: Sequence[Call]) -> Json:
    """Gives those that are not PyTorch's defaults, which allow TF32 in convolutions and in no other product."""
    calls = [call for call in calls if _could_run_in_tf32(call) and call.allows_tf32 != call.is_convolution]
    return {"tf32_convolutions" if call.is_convolution else "tf32": call.allows_tf32 for call in calls}


def case_of(calls: Sequence[Call], results: Sequence[Layout]) -> Json:
    """The JSON of a Case that holds only PyTorch's calls, on random inputs. Its integers are 0 or 1, as indices fit."""
    inputs = inputs_of(calls)
    case: Json = {"definition": {"statements": []}}
    if any(map(_runs_in_tf32, calls)):
        case["what_if"] = {"tf32": True}
    if calls and all(layout.dtype in _TYPE_NAMES for layout in inputs):
        case["pytorch_calls"] = calls_as_json(inputs, calls, results, **_tf32_settings(calls))
        case["storages"], case["inputs"] = [], []
        for number, layout in enumerate(inputs):
            name, count = _TYPE_NAMES[layout.dtype], storage_span(layout.sizes, layout.strides)
            bounds = {"first": 0.0, "second": 1.0} if layout.dtype.is_floating_point else {"first": 0, "second": 2}
            case["storages"].append({"fill": "uniform", "type": name, "count": count, **bounds})
            case["inputs"].append({"type": name, "storage": number, "sizes": layout.sizes, "strides": layout.strides})
    return case
