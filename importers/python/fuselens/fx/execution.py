"""Runs a pass: its fusions on the engine, and the rest through PyTorch."""

from __future__ import annotations

import contextlib
import operator
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any
from weakref import WeakValueDictionary

import torch

from fuselens import _native
from fuselens.execution.engine import Engine, selected_engine
from fuselens.fx.memory_reuse import reuse_memory
from fuselens.fx.nodes import Node, op_name, value_of, writes_in_place
from fuselens.fx.open_sizes import OpenSize
from fuselens.fx.partition import PyTorchCall, Step, device_of, partition
from fuselens.fx.symbols import SymbolReader, Symbols
from fuselens.fx.tracing import Pass, PassFunction
from fuselens.fx.translation import Region, Translation, stored_strides, translate

# A pass keeps this many programs, and remembers as many sets of sizes. More holds more plans, and fewer plans again
# more often.
_MAX_PROGRAMS = 256

# The commonest ops are called as a tensor's methods, which takes the host a third of the time.
_METHODS = {
    **{f"aten.{name}.default": name for name in ("addmm", "bmm", "expand", "mm", "permute", "unsqueeze")},
    # A library may lay its result out otherwise than it was traced. `view` would raise where this copies.
    "aten.view.default": "reshape",
}

# Equal layers share one callable, and so its plans. The key is the engine and the Definition's text.
_fusions: WeakValueDictionary[tuple[Engine, str], Any] = WeakValueDictionary()


class CompiledPass:
    def __init__(self, traced: Pass, device_type: str) -> None:
        self._pass = traced
        self._device = device_of(traced.module.graph, device_type)
        self._symbol_reader = SymbolReader(traced.module.graph)
        # Each program comes with the test of the sizes that it serves.
        self._programs: deque[tuple[Callable[[Sequence[int]], bool], PassFunction]] = deque(maxlen=_MAX_PROGRAMS)
        self._program_for = lru_cache(_MAX_PROGRAMS)(self._find_program)
        # A fusion makes its GPU current, and one without tensor inputs runs on the current GPU.
        self._switches_device = (
            self._device.index is not None and device_type == "cuda" and torch.cuda.device_count() > 1
        )

    def __call__(self, arguments: list[Any]) -> Sequence[Any]:
        with torch.cuda.device(self._device) if self._switches_device else contextlib.nullcontext():
            return self._program_for(self._symbol_reader.values_in(arguments))(arguments)

    def _find_program(self, sizes: tuple[int, ...]) -> PassFunction:
        for serves, program in self._programs:
            if serves(sizes):
                return program
        symbols = self._symbol_reader.symbols(sizes)
        program = self._compile(symbols)
        self._programs.appendleft((symbols.checker(), program))
        return program

    def _compile(self, symbols: Symbols) -> PassFunction:
        steps = partition(self._pass.module.graph, symbols, self._device.type)
        reuse_memory(steps, symbols, self._pass.donated)
        regions = [step for step in steps if isinstance(step, Region)]
        translations = [translate(region, symbols, self._device.type) for region in regions]
        fusions = zip(_compile_fusions(translations), translations, strict=True)
        writer = _ProgramWriter(symbols, self._symbol_reader, dict(zip(regions, fusions, strict=True)))
        return writer.write(self._pass.module, steps)


def _compile_fusions(translations: list[Translation]) -> list[Any]:
    """Compiles the kernels of all new fusions at once, on all cores. Their first calls would do so one by one."""
    if not translations:
        return []
    engine = selected_engine()
    fusions, new = [], []
    for translation in translations:
        key = engine, translation.recording.body()
        fusion = _fusions.get(key)
        if fusion is None:
            fusion = _fusions[key] = partial(_native.call, engine.callable(translation.recording))
            # FX names a function in the code that it generates.
            vars(fusion).update(__name__="fusion", __module__=__name__)
            new.append((fusion.args[0], translation.inputs.inputs, translation.changed_inputs))
        fusions.append(fusion)
    engine.compile_ahead(new)
    return fusions


class _ProgramWriter:
    """Writes the steps as an FX graph, whose generated Python frees each tensor after its last use.

    The node that makes a call has its "step" in its `meta`, and a fusion's also has its "translation".
    """

    def __init__(self, symbols: Symbols, reader: SymbolReader, fusions: dict[Region, tuple[Any, Translation]]) -> None:
        self._symbols = symbols
        self._reader = reader
        self._fusions = fusions
        self._graph = torch.fx.Graph()
        self._copies: dict[Node, Node] = {}
        # The program starts by computing all its open sizes. This has the node of each, by its formula.
        self._sizes: dict[str, Node] = {}
        self._all_sizes: Node = None

    def write(self, module: Any, steps: list[Step]) -> PassFunction:
        graph = self._graph
        arguments = graph.placeholder("arguments")
        for slot, node in enumerate(module.graph.find_nodes(op="placeholder")):
            self._copies[node] = graph.call_function(operator.getitem, (arguments, slot))
        self._all_sizes = graph.call_function(tuple, (arguments,))
        graph.call_method("clear", (arguments,))
        for node in module.graph.find_nodes(op="get_attr"):
            self._copies[node] = graph.get_attr(node.target)
        for step in steps:
            if isinstance(step, PyTorchCall):
                self._call_pytorch(step.node)
                self._copies[step.node].meta["step"] = step
            else:
                self._call_fusion(step)
        graph.output(torch.fx.node.map_arg(module.graph.output_node().args[0], self._copy_of))
        self._finish_sizes()
        program: PassFunction = torch.fx.GraphModule(module, graph).forward
        return program

    def _finish_sizes(self) -> None:
        if not self._sizes:
            self._graph.erase_node(self._all_sizes)
            return
        evaluate, read = self._symbols.function_of(self._sizes), self._reader.values_in

        def open_sizes(arguments: Sequence[Any]) -> tuple[int, ...]:
            return evaluate(*read(arguments))

        self._all_sizes.target = open_sizes

    def _number(self, number: Any) -> Any:
        if not isinstance(number, OpenSize):
            return number
        if number.formula not in self._sizes:
            self._sizes[number.formula] = self._graph.call_function(
                operator.getitem, (self._all_sizes, len(self._sizes))
            )
        return self._sizes[number.formula]

    def _layout_of(self, node: Node) -> tuple[list[Any], list[Any]]:
        sizes, strides = self._symbols.sizes(value_of(node)), self._symbols.strides(value_of(node))
        return list(map(self._number, sizes)), list(map(self._number, strides))

    def _copy_of(self, node: Node) -> Any:
        if self._symbols.is_constant(node):
            return self._number(self._symbols.resolve(value_of(node)))
        return self._copies[node]

    def _call_pytorch(self, node: Node) -> None:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self._copy_of)
        if method := _METHODS.get(op_name(node)):
            self._copies[node] = self._graph.call_method(method, args, kwargs)
        else:
            self._copies[node] = self._graph.create_node(node.op, node.target, args, kwargs)

    def _call_fusion(self, region: Region) -> None:
        graph = self._graph
        fusion, translation = self._fusions[region]
        inputs = [*(self._copies[node] for node in region.inputs), *map(self._number, translation.sizes)]
        results = graph.call_function(fusion, (inputs,))
        results.meta.update(step=region, translation=translation)
        for position, node in enumerate(region.outputs):
            self._copies[node] = graph.call_function(operator.getitem, (results, position))
            sizes, strides = self._symbols.sizes(value_of(node)), self._symbols.strides(value_of(node))
            stored = stored_strides(sizes, strides)
            # The stride of an axis of size 1 moves nothing, but PyTorch chooses memory formats by it.
            if stored != strides and all(n == 1 or a == b for n, a, b in zip(sizes, stored, strides, strict=True)):
                graph.call_method("as_strided_", (self._copies[node], *self._layout_of(node)))
        for node, target in region.overwrites.items():
            self._copies[node] = self._copies[target]
            if not writes_in_place(node):
                self._copies[node] = graph.call_method("as_strided", (self._copies[target], *self._layout_of(node)))
