"""Writes a recorded step as the Report of engine/report/report.h."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import platform
import re
import statistics
import sys
import time
import tokenize
import traceback
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch.fx.node import map_aggregate

from fuselens import _native
from fuselens.capture.call_order import CallOrder, Tensor
from fuselens.capture.call_stack import CallStack
from fuselens.capture.parts import Fusion, Json, Part, Parts, location_of, origin_of_region
from fuselens.capture.tape import Call, Layout, Origin, written_by
from fuselens.capture.traced_graphs import dynamo_breaks
from fuselens.capture.work import bytes_of
from fuselens.fx.nodes import TYPE_NAMES, Node, op_name, origin_of, value_of
from fuselens.fx.partition import PyTorchCall
from fuselens.fx.translation import Region
from fuselens.real_run.gpu_trace import TracedCall, TracedStep
from fuselens.real_run.watching import Site, StepLog, Tensors
from fuselens.recipes import InputSet

_OUTSIDE_REASON = "It runs outside the compiled graphs."
_RECORDED_NOTE = (
    "This is one step of a real run, recorded by the torch.compile backend. Each call was timed once, in place. "
    "PyTorch's profiler slows the host, so a GPU that waits for the host is idle for longer than it otherwise would be."
)


class ScriptLines:
    """Relates the nodes of graphs to the script that Python was started with."""

    def __init__(self) -> None:
        self.path: str = getattr(sys.modules["__main__"], "__file__", None) or ""
        self.stack = CallStack(self.path, "")
        self.text = ""
        with contextlib.suppress(OSError, SyntaxError, UnicodeError), tokenize.open(self.path) as file:
            self.text = file.read()

    def calling_line(self) -> int:
        frames = traceback.walk_stack(sys._getframe())
        return next((line for frame, line in frames if frame.f_code.co_filename == self.path), 0)

    def annotate(self, graph: Any, calling_line: int) -> None:
        """The front end takes a statement's line from the stack trace, and a Report's lines are the script's."""
        for node in graph.nodes:
            if "origin" not in node.meta:
                file, line, module = origin_of(node)
                lines = re.findall(rf'File "{re.escape(self.path)}", line (\d+)', node.meta.get("stack_trace") or "")
                origin = Origin(self.stack.short_name(file), line, module, int(lines[-1]) if lines else calling_line)
                node.meta["origin"] = origin if file else Origin()
                node.meta["stack_trace"] = f'File "script", line {origin.script_line}'


def write_report(
    file: Path, log: StepLog, step: TracedStep, lines: ScriptLines, device: int | None, notes: list[str]
) -> None:
    listing = _Listing()
    for call in step.calls:
        if call.number is None:
            listing.add_outside(call)
        else:
            listing.add(call, log.sites[call.number], log.tensors[call.number])
    environment = {"python": platform.python_version(), "torch": str(torch.__version__)}
    if device is not None:
        major, minor = torch.cuda.get_device_capability(device)
        environment |= {"device": torch.cuda.get_device_name(device), "arch": f"sm_{major}{minor}"}
    breaks = [{"reason": reason, **location_of(origin)} for origin, reason in dynamo_breaks(lines.stack).items()]
    report = {
        "schema": 1,
        "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "script_path": os.path.basename(lines.path),
        "script_text": lines.text,
        "environment": environment,
        "notes": [_RECORDED_NOTE, *notes] if step.duration else ["No kernel ran on a GPU, so this step has no times."],
        "fusions": listing.fusions(device),
        "model": listing.model(step.duration) | {"graph_breaks": breaks},
    }
    text = _native.checked_report(json.dumps(report))
    # An earlier Report stays whole until the new one is.
    unfinished = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


class _Listing:
    def __init__(self) -> None:
        self._parts = Parts()
        self._order = CallOrder()
        self._traced: list[TracedCall] = []
        self._calls_of: dict[Part, list[TracedCall]] = defaultdict(list)
        self._first_calls: dict[Part, tuple[Site, Tensors]] = {}

    def add_outside(self, traced: TracedCall) -> None:
        part = self._parts.left_call(traced.pass_name, traced.name, _OUTSIDE_REASON, Origin(), None)
        self._add(traced, part, Origin(), [], [])

    def add(self, traced: TracedCall, site: Site, tensors: Tensors) -> None:
        step, part = site.step, self._part_of(site, tensors)
        self._first_calls.setdefault(part, (site, tensors))
        call = Call(step.node.target if isinstance(step, PyTorchCall) else None, *tensors)
        if isinstance(step, PyTorchCall):
            origin, written = _origin_of(step.node), written_by(call)
        else:
            origin = origin_of_region(step, _origin_of)
            written = [tensors.args[0][step.inputs.index(target)] for target in step.overwrites.values()]
        self._add(traced, part, origin, _tensors(call.operands), _tensors(call.results + written))

    def fusions(self, device: int | None) -> list[Json]:
        with contextlib.nullcontext() if device is None else torch.cuda.device(device):
            return [self._fusion_as_json(fusion) for fusion in self._parts.fusions()]

    def model(self, duration: float) -> Json:
        ops, calls = self._parts.left_as_json(), self._order.as_json(self._parts.references())
        if not duration:
            return {"left_to_pytorch": ops, "calls": calls}
        for op, variants in zip(ops, self._parts.left_ops(), strict=True):
            for work, left in zip(op["variants"], variants, strict=True):
                # Work outside the graphs is grouped by name alone, so only its mean adds up to the step.
                average = statistics.median if left.call else statistics.fmean
                work["time_us"] = {"eager": average(map(_kernel_time, self._calls_of[left]))}
        for call, traced in zip(calls, self._traced, strict=True):
            call |= {"live_bytes": traced.live_bytes, "kernel_us": _kernel_time(traced), "idle_us": traced.idle}
            if traced.kernels:
                call["start_us"] = traced.kernels[0].start
        return {"left_to_pytorch": ops, "calls": calls, "recorded_us": duration}

    def _add(self, traced: TracedCall, part: Part, origin: Origin, reads: list[Tensor], writes: list[Tensor]) -> None:
        self._order.add(part, origin, reads, writes)
        self._traced.append(traced)
        self._calls_of[part].append(traced)

    def _part_of(self, site: Site, tensors: Tensors) -> Part:
        step = site.step
        if isinstance(step, PyTorchCall):
            call = Call(step.node.target, *tensors)
            return self._parts.left_call(site.pass_name, op_name(step.node), step.reason, _origin_of(step.node), call)
        assert site.translation is not None
        # With open sizes, the call's may differ from those that the fusion was translated for.
        inputs = InputSet()
        for recipe, given in zip(site.translation.inputs.inputs, tensors.args[0], strict=True):
            if recipe.scalar is None:
                inputs.add_random(TYPE_NAMES[given.dtype], given.sizes, given.strides)
            else:
                inputs.inputs.append(recipe._replace(scalar=given) if type(given) is type(recipe.scalar) else recipe)
        return self._parts.fusion(site.pass_name, step, dataclasses.replace(site.translation, inputs=inputs))

    def _fusion_as_json(self, fusion: Fusion) -> Json:
        site, tensors = self._first_calls[fusion]
        callable_fusion = cast(partial[Any], site.function).args[0]
        inputs = _stand_ins(fusion.region, tensors.args[0])
        report: Json = json.loads(
            _native.model_plan_report(*fusion.case_arguments(_origin_of), callable_fusion, inputs)
        )
        if calls := [call for call in self._calls_of[fusion] if call.kernels]:
            report["timings"] = {"fuselens": _timing_of(calls, report["segments"])}
        return report


def _origin_of(node: Node) -> Origin:
    origin: Origin = node.meta.get("origin", Origin())
    return origin


def _tensors(layouts: list[Layout]) -> list[Tensor]:
    return [(layout.storage, bytes_of(layout)) for layout in layouts]


def _stand_ins(region: Region, arguments: list[Any]) -> list[Any]:
    """Tensors of the layouts that a fusion was called with, by which its Plan is found."""
    devices = iter(value_of(node).device for node in region.inputs if torch.is_tensor(value_of(node)))

    def stand_in(x: Any) -> Any:
        if not isinstance(x, Layout):
            return x
        return torch.empty_strided(x.sizes, x.strides, dtype=x.dtype, device=next(devices))

    return list(map_aggregate(arguments, stand_in))


def _kernel_time(call: TracedCall) -> float:
    return sum(kernel.duration for kernel in call.kernels)


def _timing_of(calls: list[TracedCall], segments: list[Json]) -> Json:
    """Each call of the fusion is one sample. Activities are listed only if all calls ran the same ones."""
    timing: Json = {"samples_us": list(map(_kernel_time, calls)), "activities": []}
    if len({tuple(kernel.name for kernel in call.kernels) for call in calls}) == 1:
        expected = [(k["name"], number) for number, each in enumerate(segments) for k in each.get("kernels", ())]
        for kernels in zip(*(call.kernels for call in calls), strict=True):
            activity: Json = {"name": kernels[0].name, "samples_us": [kernel.duration for kernel in kernels]}
            if expected and expected[0][0] == kernels[0].name:
                activity["segment"] = expected.pop(0)[1]
            timing["activities"].append(activity)
    return timing
