"""The replay under torch.compile, with what Inductor made of it. Every name used from `torch._inductor` is private."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor import compile_fx, config, scheduler
from torch._inductor.graph import GraphLowering

from fuselens.dumps.output_code import read_output_code, source_nodes_of_ops
from fuselens.dumps.recording import Recording, Segment
from fuselens.peers import make_peer
from fuselens.peers.captured import is_captured
from fuselens.serving.bound_peer import BoundTensors, TensorAt
from fuselens.serving.live_report import LaunchFacts, live_answer
from fuselens.serving.own_call_values import match_within_calls

# The replay calls each of the Definition's values `vN`, and Dynamo names a node after the variable that takes it.
# Captured calls are named alike, by their own numbers.
_VALUE_NAME = re.compile(r"v(\d+)(?:_\w+)?")


class InductorWatch:
    """Keeps the source of the one graph that is compiled while it watches, and the scheduler's refusals to fuse."""

    def __init__(self) -> None:
        self.module: Any = None
        self._source = ""
        self._refusals: list[tuple[str, str, str]] = []
        # The buffers that each of the scheduler's nodes writes, together with the nodes fused with it.
        self._buffers: dict[str, list[str]] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        codegen, compile_to_module = GraphLowering.codegen, GraphLowering.compile_to_module
        refuse = scheduler.WhyNoFuse.__call__

        def keep_source(graph: Any) -> Any:
            generated = codegen(graph)
            self._source = generated[0].value
            for group in graph.scheduler.nodes:
                self._buffers.update(dict.fromkeys(group.get_operation_names(), [*group.get_buffer_names()]))
            return generated

        def keep_module(graph: Any) -> Any:
            self.module = compile_to_module(graph)
            return self.module

        def keep_refusal(why: Any, reason: str, *arguments: Any) -> None:
            refuse(why, reason, *arguments)
            self._refusals.append((why.name1, why.name2, reason % arguments if arguments else reason))

        with ExitStack() as stack:
            # A hit in either cache would skip the scheduler. Triton's cache of machine code stays on.
            stack.enter_context(config.patch(fx_graph_cache=False))
            stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
            stack.enter_context(patch.object(GraphLowering, "codegen", keep_source))
            stack.enter_context(patch.object(GraphLowering, "compile_to_module", keep_module))
            stack.enter_context(patch.object(scheduler.WhyNoFuse, "__call__", keep_refusal))
            yield

    def recording(self, description: str, outline: str) -> Recording:
        recording = next(iter(read_output_code(self._source)), Recording("inductor"))
        recording.version = str(torch.__version__)
        for name, source in source_nodes_of_ops(self._source).items():
            if name in recording.ops:
                recording.ops[name].values = _values_of([source])
        placed: set[int] = set()
        for segment in recording.segments:
            values = {*_values_of(segment.source_nodes)}
            if segment.library_call:
                # A library call's comment also lists the nodes that made its operands.
                recording.ops[segment.ops[0]].values = (*sorted(values - placed),)
            elif not segment.ops:
                segment.values = values
            placed |= values
            self._add_configuration(segment)
        if is_captured(description):
            match_within_calls(recording, description, outline)
        self._explain_cuts(recording)
        return recording

    def _add_configuration(self, segment: Segment) -> None:
        """Once a kernel has run, its autotuner keeps only the winner."""
        launchers: Any = (
            getattr(getattr(self.module, segment.kernel.name, None), "launchers", ()) if segment.kernel else ()
        )
        if len(launchers) == 1:
            chosen = launchers[0].config
            facts = {**chosen.kwargs, "num_warps": chosen.num_warps, "num_stages": chosen.num_stages}
            segment.schedule.update({name: str(value) for name, value in facts.items()})

    def _explain_cuts(self, recording: Recording) -> None:
        """A later round may fuse a pair that was refused, so only the last refusal between two final groups counts."""
        writers = {buffer: segment for segment in recording.segments for buffer in segment.buffers}
        segments = {
            node: next((writers[buffer] for buffer in buffers if buffer in writers), None)
            for node, buffers in self._buffers.items()
        }
        reasons = {
            frozenset(segments.get(name.partition("_")[0]) for name in (first, second)): reason
            for first, second, reason in self._refusals
        }
        for cut in recording.cuts:
            if not cut.reason and (reason := reasons.get(frozenset((cut.producer, cut.consumer)))):
                cut.reason = f"The scheduler refuses: “{' '.join(reason.split()).rstrip('.')}”."


def _values_of(source_nodes: list[str]) -> tuple[int, ...]:
    return tuple(int(found[1]) for found in map(_VALUE_NAME.fullmatch, source_nodes) if found)


def name_nodes_by_value(module: Any) -> None:
    """Names each of Dynamo's nodes after the value that it helps to compute. Inductor's comments repeat these names."""
    value = None
    for position, node in reversed([*enumerate(module.graph.nodes)]):
        if node.op in ("placeholder", "output"):
            continue
        if found := _VALUE_NAME.fullmatch(node.name):
            value = found[1]
        elif value is not None:
            node._rename(f"v{value}_step{position}")
    module.recompile()


class _CompiledError(Exception):
    """It ends a call after its graph has been compiled, and before any kernel is tuned or launched."""


@cache
def _start_compiler() -> None:
    """Pays for loading Inductor and Triton, which happens once in a process, outside any fusion's first call."""
    with InductorWatch().watching():
        torch.compile(lambda x: x + 1)(torch.zeros(2, device="cuda:0"))


class InductorPeer(BoundTensors):
    def __init__(self, description: str, inputs: list[TensorAt]) -> None:
        _start_compiler()
        super().__init__(inputs, on_gpu=True)
        self._function = make_peer(description, True, self._device, backend=self._backend)
        self._description = description
        self._watch = InductorWatch()
        self._only_compiles = False
        self._has_run = False

    def _backend(self, module: Any, inputs: list[Any]) -> Any:
        """Does what the backend "inductor" does."""
        name_nodes_by_value(module)
        compiled = compile_fx.compile_fx(module, inputs)

        def call(*arguments: Any) -> Any:
            if self._only_compiles:
                raise _CompiledError
            return compiled(*arguments)

        return call

    def compile(self) -> bool:
        self._only_compiles = True
        try:
            with self._watch.watching():
                self._outputs = self._function(*self.inputs)
        except _CompiledError:
            return False
        finally:
            self._only_compiles = False
        self._has_run = True  # The replay has no op, so there was no graph.
        return True

    def execute(self) -> None:
        self._outputs = []  # This frees the previous outputs, so that the new ones can reuse their memory.
        if self._has_run:
            self._outputs = self._function(*self.inputs)
            return
        with self._watch.watching():
            self._outputs = self._function(*self.inputs)
        self._has_run = True

    def describe(self, outline: str, launches: list[LaunchFacts]) -> str:
        return live_answer(
            outline, self._watch.recording(self._description, outline), "ran", launches, "output_code.py"
        )
