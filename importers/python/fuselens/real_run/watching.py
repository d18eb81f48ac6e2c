"""Runs a compiled pass with each of its calls marked for the profiler, and noted in a log of the step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import MethodType
from typing import Any, NamedTuple, Protocol, cast

import torch
from torch.fx.node import map_aggregate
from torch.multiprocessing.reductions import StorageWeakRef

from fuselens.capture.parts import computes
from fuselens.capture.tape import Layout, leaves_of
from fuselens.fx.execution import CompiledPass
from fuselens.fx.partition import PyTorchCall, Step
from fuselens.fx.tracing import Pass, PassFunction
from fuselens.fx.translation import Translation
from fuselens.real_run.gpu_trace import CALL_MARK


@dataclass(eq=False)
class Site:
    """A place in a compiled pass that launches kernels."""

    pass_name: str
    step: Step
    function: Callable[..., Any]
    # Only a fusion has one.
    translation: Translation | None


class Tensors(NamedTuple):
    """The arguments and the result of one call, with Layouts in place of tensors."""

    args: Any
    kwargs: Any
    result: Any


@dataclass
class StepLog:
    # Describing every tensor slows the host, so it is done in one step, and the next one is timed.
    describes: bool
    has_compiled: bool = False
    sites: list[Site] = field(default_factory=list)
    # The sizes of each pass's arguments.
    sizes: list[Any] = field(default_factory=list)
    # These stay empty unless the step is described.
    tensors: list[Tensors] = field(default_factory=list)
    # Holding a weak reference to a storage keeps its number from being used again, but not its memory.
    _storages: list[Any] = field(default_factory=list)

    def describe(self, *values: Any) -> None:
        tensors = [x for x in leaves_of(values, torch.Tensor) if x.layout == torch.strided]
        self._storages += [StorageWeakRef(x.untyped_storage()) for x in tensors]
        layouts = {id(x): Layout.of(x) for x in tensors}
        self.tensors.append(Tensors(*map_aggregate(values, lambda x: layouts.get(id(x)) if torch.is_tensor(x) else x)))


class Watcher(Protocol):
    # It is None while nothing is being recorded.
    log: StepLog | None

    def note_compile(self) -> None: ...
    def note_backward(self) -> None: ...


class WatchedPass(CompiledPass):
    def __init__(self, traced: Pass, device_type: str, pass_name: str, watcher: Watcher) -> None:
        super().__init__(traced, device_type)
        self._pass_name = pass_name
        self._watcher = watcher

    def _compile(self, *arguments: Any) -> PassFunction:
        plain = super()._compile(*arguments)
        marked = self._with_marks(cast(MethodType, plain).__self__)
        self._watcher.note_compile()

        def run(arguments: list[Any]) -> Sequence[Any]:
            if self._pass_name == "backward":
                self._watcher.note_backward()
            if (log := self._watcher.log) is None:
                return plain(arguments)
            log.sizes.append([x.shape for x in arguments if torch.is_tensor(x)])
            return marked(arguments)

        return run

    def _with_marks(self, module: Any) -> PassFunction:
        graph = torch.fx.Graph()
        graph.output(graph.graph_copy(module.graph, {}))
        for node in graph.nodes:
            step = node.meta.get("step")
            if step is not None and (not isinstance(step, PyTorchCall) or (step.reason and computes(step.node))):
                function = getattr(torch.Tensor, node.target) if node.op == "call_method" else node.target
                site = Site(self._pass_name, step, function, node.meta.get("translation"))
                node.op, node.target = "call_function", self._marking(site)
        program: PassFunction = torch.fx.GraphModule(module, graph).forward
        return program

    def _marking(self, site: Site) -> Callable[..., Any]:
        def marked_call(*args: Any, **kwargs: Any) -> Any:
            log = self._watcher.log
            assert log is not None
            # This is what Inductor marks its kernels with. `record_function` takes the host ten times as long.
            with torch._C._profiler._RecordFunctionFast(f"{CALL_MARK}{len(log.sites)}"):
                result = site.function(*args, **kwargs)
            log.sites.append(site)
            if log.describes:
                log.describe(args, kwargs, result)
            return result

        return marked_call
