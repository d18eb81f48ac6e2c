"""Writes every ATen call of a script on the tape, and decides which graph each belongs to."""

from __future__ import annotations

import contextlib
import sys
from bisect import bisect_right
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    UnsupportedOperatorException,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fuselens.capture.call_stack import CallStack, Position
from fuselens.capture.cuda_rules import run_as_on_cuda
from fuselens.capture.known_values import KnownValues
from fuselens.capture.tape import Call, Graph, Layout, Origin, Scope, Tape, as_layouts, leaves_of, storage_of

aten = torch.ops.aten

# Reading ends after this many calls in a row from places that were seen before. A higher limit gets past longer loops
# to what follows them, and makes every training script wait longer.
_MAX_REPEATED_CALLS = 8000
_VALUE_READS = (aten._local_scalar_dense.default, aten.equal.default, aten.allclose.default)
_SPARSE = "Fuselens does not fuse ops on sparse tensors."
_FILLS = ("normal_", "uniform_", "random_", "fill_", "zero_", "bernoulli_")
# On the line that makes a tensor, these ops only finish making it, as in `torch.randn(8).half() * 0.02`.
_FINISHING = ("_to_copy", "clone", "abs", "add", "sub", "mul", "div", "add_", "mul_", "div_")


class OnlyRepeats(BaseException):
    """Ends a script that goes round a long loop. Its own `except Exception` must not hide that."""


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, stack: CallStack) -> None:
        super().__init__()
        self.tape = Tape()
        self.stack = stack
        # The script's lines that were given a made-up value.
        self.guessed_lines: set[int] = set()
        # While a traced graph runs, this is where its current node comes from. The stack no longer shows that.
        self.traced_origin: Origin | None = None
        # The outermost frame of the latest call of a module or a function.
        self.function_frame: FrameType | None = None
        self._values = KnownValues()
        # Holding each storage keeps its number from being used again.
        self._storages: dict[int, Any] = {}
        # The line that made each storage in set-up, and the graph that computed each other one.
        self._made_at: dict[int, tuple[str, int]] = {}
        self._computed_by: dict[int, Graph] = {}
        self._graph: Graph | None = None
        self._frame: FrameType | None = None
        # The calls of the current loose graph, each with its instruction.
        self._loose_calls: list[tuple[int, Call]] = []
        # Autograd's counter at each call. A node of the backward knows the count at which its forward op made it.
        self._counts: list[int] = []
        self._counted: list[Call] = []
        self._task_of_node: dict[int, int] = {}
        self._last_task = -1
        self._step = 0
        self._places: set[tuple[Any, Origin]] = set()
        self._repeated_calls = 0
        skip_code(Recorder._on_return.__code__)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Without this, Dynamo would leave every function untraced."""
        return True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace in ("prim", "profiler"):
            return op(*args, **kwargs)
        tensors = leaves_of((args, kwargs), torch.Tensor)
        if op in _VALUE_READS:
            is_known = self._note_read(tensors)
            return self._values.compute(op, args, kwargs) if is_known or len(tensors) == 1 else True
        if op is aten.select.int and not isinstance(args[0], FakeTensor) and args[0].dtype == torch.int64:
            return self._values.compute(op, args, kwargs)  # The batch sizes of a packed sequence are real.
        # An op such as `t_` changes its operand's layout, so the operands are named first.
        named = as_layouts((args, kwargs))
        result, refusal = self._run(op, args, kwargs)
        call = Call(_without_layout_change(op), named[0], named[1], as_layouts(result))
        for tensor in tensors + leaves_of(result, torch.Tensor):
            is_sparse = tensor.layout != torch.strided
            refusal = _SPARSE if is_sparse else refusal
            self._storages[storage_of(tensor)] = tensor if is_sparse else tensor.untyped_storage()
            if isinstance(tensor, torch.nn.Parameter):
                self.tape.parameters.add(storage_of(tensor))
        if not refusal and not _is_view(call) and call.op is not None:
            self._values.follow(call, args, kwargs, result)
        self._add(call, tensors, refusal)
        return result

    def read(self, tensor: Any) -> Any:
        """A real tensor for a script that wants the elements."""
        self._note_read([tensor])
        return self._values.value_of(tensor)

    def keep(self, result: Any) -> None:
        """Notes that the script holds these tensors, so that their graphs must store them."""
        tensors = (torch.func.debug_unwrap(x) for x in tree_leaves(result) if isinstance(x, torch.Tensor))
        self.tape.calls.append(Call(None, list(map(Layout.of, tensors))))

    @contextlib.contextmanager
    def tracing(self, scope: Scope) -> Iterator[None]:
        """What runs inside is one graph, which Dynamo or `torch.export` has traced."""
        outer = self.traced_origin
        if outer is None:
            self._begin(scope, None)
            self.traced_origin = Origin()
        try:
            yield
        finally:
            self.traced_origin = outer
            if outer is None:
                self._graph = None

    def _run(self, op: Any, args: Any, kwargs: Any) -> tuple[Any, str]:
        """Gives the result, and the reason if no graph can hold the op."""
        if not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs), "It is not a tensor op that Fuselens can see into."
        try:
            result = run_as_on_cuda(op, args, kwargs)
        except (DataDependentOutputException, DynamicOutputShapeException):
            reason = "The size of its result depends on the values of a tensor."
        except (UnsupportedOperatorException, RuntimeError) as error:
            if not isinstance(error, UnsupportedOperatorException) and "no fake impl" not in str(error):
                raise
            reason = "It has no fake implementation, so it cannot be traced."
        else:
            if op.__name__.startswith("_fused_") and op._schema.is_mutable:
                return result, "PyTorch has fused it already."
            is_opaque = op.namespace != "aten" and op._schema.is_mutable
            return result, "It is a custom op that writes to its operands." if is_opaque else ""
        if not all(map(self._values.is_real, leaves_of((args, kwargs), torch.Tensor))):
            self.guessed_lines.add(self.stack.position().origin.script_line)
        return self._values.fake_results(op, args, kwargs), reason

    def _note_read(self, tensors: list[Any]) -> bool:
        """Returns whether the values are known."""
        origin, scope, _ = self.stack.position()
        is_known = all(map(self._values.knows, tensors))
        if not all(map(self._values.is_real, tensors)):
            self.guessed_lines.add(origin.script_line)
        if any(Layout.of(tensor).storage in self._computed_by for tensor in tensors):
            self.keep(tensors)
            self._break_graph(origin, scope, "Python reads a tensor's value, and so waits for the GPU.")
        return is_known

    def _break_graph(self, origin: Origin, scope: Scope, reason: str) -> None:
        if self.traced_origin is not None:
            self._begin(Scope.COMPILED, None)
            return
        self._graph = None
        if scope is Scope.FUNCTION and all(origin[:2] != known[:2] for known in self.tape.breaks):
            self.tape.breaks[origin] = reason

    def _add(self, call: Call, tensors: list[Any], refusal: str) -> None:
        if (node := torch._C._current_autograd_node()) is not None:
            self._place_in_backward(call, node)
            if refusal and call.graph is not None:
                call.graph = Graph(call.graph.scope, call.graph.step, refusal=refusal)
        else:
            position = self.stack.position()
            call.origin = position.origin if self.traced_origin is None else self.traced_origin
            if self._is_set_up(call, position, tensors):
                self._made_at.update((layout.storage, call.origin[:2]) for layout in call.results)
            elif refusal:
                self._break_graph(call.origin, position.scope, f"{call.op}: {refusal}")
                call.graph = Graph(position.scope, self._step, refusal=refusal)
            else:
                call.graph = self._graph if self.traced_origin is not None else self._graph_at(position, call, tensors)
        if call.graph is not None and not _is_view(call):
            self._computed_by.update((layout.storage, call.graph) for layout in call.results)
        self.tape.calls.append(call)
        self._counts.append(torch.autograd._get_sequence_nr())
        self._counted.append(call)
        if call.graph is not None:
            self._repeated_calls = self._repeated_calls + 1 if (call.op, call.origin) in self._places else 0
            self._places.add((call.op, call.origin))

    def _place_in_backward(self, call: Call, node: Any) -> None:
        task, count = torch._C._current_graph_task_id(), node._sequence_nr()
        self._step += task != self._last_task
        self._last_task, self._graph, call.is_backward = task, None, True
        # No call made the nodes that add to `.grad`, and a benchmark may run one backward again and again.
        position = bisect_right(self._counts, count)
        if position < len(self._counted) and self._task_of_node.setdefault(count, task) == task:
            call.graph, call.origin = self._counted[position].graph, self._counted[position].origin
            if call.graph is not None and torch.is_grad_enabled():
                call.graph.recomputes = True
                if (origin := self.stack.position().origin).module:
                    call.origin = origin

    def _is_set_up(self, call: Call, position: Position, tensors: list[Any]) -> bool:
        if position.scope is Scope.SET_UP or call.op in (None, aten.lift_fresh.default):
            return True
        name = call.op.__name__.partition(".")[0]
        is_factory = not tensors or name.endswith("_like") or name.startswith("new_")
        if position.scope is Scope.OPTIMIZER:
            # An optimizer makes its state in its first step, and counts its steps on the host.
            return is_factory or all(x.ndim == 0 and self._values.knows(x) for x in tensors)
        if position.scope is not Scope.LOOSE or self.traced_origin is not None:
            return False
        if is_factory or name in _FILLS:
            return True
        if _is_view(call):
            return self._graph is None or self._computed_by.get(call.operands[0].storage) is not self._graph
        return name in _FINISHING and all(self._made_at.get(x.storage) == call.origin[:2] for x in call.operands)

    def _graph_at(self, position: Position, call: Call, tensors: list[Any]) -> Graph:
        graph = self._graph
        if graph is None or position.frame is not self._frame or position.scope is not graph.scope:
            graph = self._begin(position.scope, position.frame)
        if position.scope is Scope.LOOSE and position.frame is not None:
            instruction = position.frame.f_lasti
            # What `requires_grad_` made a leaf is an input, however it was computed.
            leaves = (Layout.of(x).storage for x in tensors if x.requires_grad and x.is_leaf and not x._is_view())
            if self._split_at_loop(instruction, call) or any(self._computed_by.get(x) is graph for x in leaves):
                graph = self._begin(Scope.LOOSE, position.frame)
            self._loose_calls.append((instruction, call))
        return graph

    def _split_at_loop(self, instruction: int, call: Call) -> bool:
        """If a loose loop has come round, its first pass becomes a graph of its own, as each later one will be."""
        body = []
        for earlier in reversed(self._loose_calls):
            if earlier[0] < instruction:
                break
            body.append(earlier)
        if not body:
            return False
        first = body[-1][1]
        # One instruction views or casts a tensor twice where it is two of an op's operands.
        may_repeat = _is_view(call) or call.op is aten._to_copy.default
        is_same_call = (first.op, first.operands) == (call.op, call.operands) and not may_repeat
        if body[0][0] == instruction and not is_same_call:
            return False  # One instruction may make several calls.
        first_pass = Graph(Scope.LOOSE, self._step)
        for _, earlier_call in body:
            earlier_call.graph = first_pass
        return True

    def _begin(self, scope: Scope, frame: FrameType | None) -> Graph:
        if self._repeated_calls > _MAX_REPEATED_CALLS and scope is not Scope.OPTIMIZER:
            # A training step that is cut short would look like inference.
            for call in self.tape.calls if self._step and torch.is_grad_enabled() else ():
                if call.graph and call.graph.step == self._step and call.graph.scope is not Scope.OPTIMIZER:
                    call.graph = None
            raise OnlyRepeats
        self._graph, self._frame, self._loose_calls = Graph(scope, self._step), frame, []
        if scope is Scope.FUNCTION:
            # Nothing else shows which of its tensors a function returns.
            self.function_frame = frame
            self.stack.name_tensors(frame.f_locals.items() if frame else ())
            sys.setprofile(self._on_return)
        return self._graph

    def _on_return(self, frame: FrameType, event: str, result: Any) -> None:
        if frame is self.function_frame and event == "return":
            sys.setprofile(None)
            self.keep(result)


def _is_view(call: Call) -> bool:
    return call.is_view and call.op is not aten.lift_fresh.default


def _without_layout_change(op: Any) -> Any:
    """Gives `t` for `t_`, and None for an op such as `set_`, which has no such twin."""
    if torch.Tag.inplace_view not in getattr(op, "tags", ()):
        return op
    name, _, overload = op.__name__.partition(".")
    twin = getattr(getattr(aten, name.removesuffix("_"), None), overload, None)
    return twin if getattr(twin, "is_view", False) else None
