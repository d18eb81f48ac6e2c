"""The PyTorch peers: a Definition replayed op by op, eagerly or under torch.compile.

They work from the Definition and not from the engine's Graph, so that they check the lowering.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import torch

from fuselens.peers.captured import captured_function, is_captured
from fuselens.peers.composites import clamp_index
from fuselens.peers.description import Description, read_description
from fuselens.peers.translation import translate

Replay = Callable[..., list[Any]]
# A backend for torch.compile, or its name.
Backend = Callable[..., Any] | str


def make_peer(
    description: str, compiled: bool, device: str, stable_ties: bool = False, backend: Backend = "inductor"
) -> Replay:
    """`description` comes from engine/bind/replay.h, or holds the user's own calls as `captured.py` describes.

    The result takes the Case's tensor inputs in order, without host scalars and CPU tensors. It writes in place where
    the script does, and gives the returned tensors. Every call must be given the same values.

    With `stable_ties`, top-k orders equal elements as Fuselens does. That suits a comparison, but is too slow to time.
    """
    if compiled:
        # PyTorch 2.11 takes every replay for one function, and refuses to compile that more than eight times.
        torch.compiler.reset()
    if is_captured(description):
        function = captured_function(json.loads(description), device)
        return torch.compile(function, dynamic=False, backend=backend) if compiled else function
    return _Peer(read_description(description), backend if compiled else None, device, stable_ties)


def trace_replay(description: str, inputs: list[Any]) -> tuple[Any, list[Any]]:
    """Returns Dynamo's graph of the replay on the CPU, and its arguments, and runs nothing. With no op, it has none."""
    traced: list[tuple[Any, list[Any]]] = [(None, [])]

    def keep(module: Any, arguments: list[Any]) -> Callable[..., Any]:
        traced.append((module, arguments))
        results = module.graph.find_nodes(op="output")[0].args[0]
        return lambda *_: [None] * len(results)

    torch.compiler.reset()
    program = translate(read_description(description), "cpu", compiled=True, clamps=False)
    torch.compile(program.function(clamp_index), fullgraph=True, dynamic=False, backend=keep)(*inputs)
    return traced[-1]


class _Peer:
    def __init__(self, description: Description, backend: Backend | None, device: str, stable_ties: bool) -> None:
        self._description = description
        self._backend = backend
        self._device = device
        self._stable_ties = stable_ties
        self._function: Replay | None = None

    def __call__(self, *inputs: Any) -> list[Any]:
        if self._function is None:
            self._function = self._build(inputs)
        return self._function(*inputs)

    def _build(self, inputs: tuple[Any, ...]) -> Replay:
        program = translate(self._description, self._device, bool(self._backend), self._must_clamp(inputs))
        function = program.function(clamp_index, self._stable_ties)
        if not self._backend:
            return function
        compiled: Replay = torch.compile(function, fullgraph=True, dynamic=False, backend=self._backend)
        return compiled

    def _must_clamp(self, inputs: tuple[Any, ...]) -> bool:
        """An index out of range would end PyTorch's context, but clamping costs a kernel: so a trial run decides."""
        program = translate(self._description, self._device, compiled=False, clamps=True)
        if not program.has_indices or not program.repeats:
            return program.has_indices
        strays = []

        def watching(index: Any, size: int) -> Any:
            clamped = clamp_index(index, size)
            strays.append(not torch.equal(clamped, index))
            return clamped

        program.function(watching)(*inputs)
        return any(strays)
