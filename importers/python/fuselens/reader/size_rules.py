"""What each op says about the sizes of its operands. A dump declares sizes as -1, and then reveals most of them."""

from __future__ import annotations

from typing import Any

from fuselens import _native
from fuselens.reader.size_solver import Relation, Size, SizeSolver
from fuselens.recorder.recording import Recording

Axes = list[Size]
_REDUCTIONS = ("sum", "prod", "max", "min", "fmax", "fmin", "var", "var_mean", "welford")
# A slice that ends beyond this means "to the end".
_OPEN_END = 1 << 31


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class SizeRules:
    def __init__(self, recording: Recording) -> None:
        self.solver = SizeSolver()
        self.axes: dict[int, Axes] = {}
        self.scalars: dict[int, Size] = {}
        self._broadcast_axes: set[Size] = set()
        self._used: set[Size] = set()
        self._pads: dict[int, dict[str, Any]] = {}
        for op, arguments, results in _native.statements(recording.recorder):
            if op == "pad":
                self._pads[results[0]] = arguments
            facts = [_native.known_axes(recording.recorder, result) for result in results]
            if facts == [None]:
                self.scalars[results[0]] = self._scalar_result(op, arguments)
            elif op == "add_output":
                self._aligned(self._of(arguments["output"]), self._of(arguments.get("alias_input")))
            else:
                rule = getattr(self, "_reduction" if op in _REDUCTIONS else f"_{op}", self._elementwise)
                implied = rule(**arguments)
                for result, known in zip(results, facts, strict=True):
                    self.axes[result] = self._merged(implied, known or [])

    def is_used_as_size(self, size: Size) -> bool:
        return size in self._used

    def _merged(self, implied: Axes, known: list[tuple[int, bool]]) -> Axes:
        axes = []
        for axis, (value, is_broadcast) in enumerate(known):
            axes.append(Size(None if value < 0 else value))
            if is_broadcast:
                self._broadcast_axes.add(axes[-1])
            elif len(implied) == len(known):
                self._match(axes[-1], implied[axis])
        return axes

    def _match(self, a: Size, b: Size) -> None:
        if a not in self._broadcast_axes and b not in self._broadcast_axes:
            a.equate(b)

    def _of(self, value: Any) -> Axes:
        return self.axes.get(value[0], []) if isinstance(value, tuple) else []

    def _size(self, value: Any) -> Size:
        if isinstance(value, tuple) and value[0] in self.scalars:
            self._used.add(self.scalars[value[0]])
            return self.scalars[value[0]]
        return Size(value if type(value) is int else None)

    def _shape(self, values: Any) -> Axes:
        sizes = [self._size(value) for value in _listed(values)]
        return [Size() if size.root().value == -1 else size for size in sizes]

    def _relate(self, is_product: bool, left: Axes, right: Axes) -> None:
        self.solver.relations.append(Relation(is_product, left, right))

    def _aligned(self, *shapes: Axes) -> Axes:
        result = [Size() for _ in range(max(map(len, shapes), default=0))]
        for shape in shapes:
            for ours, theirs in zip(reversed(result), reversed(shape), strict=False):
                self._match(ours, theirs)
        return result

    def _scalar_result(self, op: str, arguments: dict[str, Any]) -> Size:
        result = Size()
        if op == "size":
            return self._of(arguments["arg"])[int(arguments["dim"])]
        if op == "define_scalar":
            return self._size(arguments["value"])
        if op in ("cast", "set"):
            return self._size(arguments.get("arg", arguments.get("a")))
        if op in ("minimum", "maximum"):
            return self._clamped(op, self._operand(arguments["a"]), self._operand(arguments["b"]))
        if op in ("add", "mul"):
            self._relate(op == "mul", [self._operand(arguments["a"]), self._operand(arguments["b"])], [result])
        elif op in ("sub", "div"):
            self._relate(op == "div", [result, self._operand(arguments["b"])], [self._operand(arguments["a"])])
        return result

    def _clamped(self, op: str, a: Size, b: Size) -> Size:
        """The direct module prints a slice's bounds clamped to 0 and to the axis. They are taken to be within both."""
        known, other = (b, a) if a.root().value is None else (a, b)
        bound, second = known.root().value, other.root().value
        if bound is None:
            return Size()
        if second is not None:
            return Size(min(bound, second) if op == "minimum" else max(bound, second))
        if op == "maximum" or bound >= _OPEN_END:
            return other
        other.reach(bound)
        return known

    def _operand(self, value: Any) -> Size:
        return self.scalars[value[0]] if isinstance(value, tuple) else self._size(value)

    # The rules, which `__init__` finds by the op's name. Each takes the op's arguments, and gives its result's axes.

    def _elementwise(self, shape: Any = None, **arguments: Any) -> Axes:
        return self._shape(shape) if shape is not None else self._aligned(*map(self._of, arguments.values()))

    def _reduction(self, arg: Any, dims: Any = None, keepdim: bool = False, **rest: Any) -> Axes:
        axes = self._of(arg)
        reduced = range(len(axes)) if dims is None else [dim % max(len(axes), 1) for dim in _listed(dims)]
        return [
            Size(1) if axis in reduced else size for axis, size in enumerate(axes) if keepdim or axis not in reduced
        ]

    def _squeeze(self, arg: Any, dims: Any, squeeze_expanded: bool = False) -> Axes:
        for dim in () if squeeze_expanded else _listed(dims):
            self._match(self._of(arg)[dim], Size(1))
        return self._reduction(arg, dims)

    def _broadcast_in_dim(self, arg: Any, shape: Any, broadcast_dims: Any) -> Axes:
        result = self._shape(shape)
        for size, landing in zip(self._of(arg), _listed(broadcast_dims), strict=False):
            self._match(size, result[landing])
        return result

    def _broadcast(self, arg: Any, is_broadcast_dim: list[bool]) -> Axes:
        kept = iter(self._of(arg))
        return [Size(1) if is_new else next(kept) for is_new in is_broadcast_dim]

    def _expand(self, arg: Any, shape: Any) -> Axes:
        return self._aligned(self._of(arg), self._shape(shape))

    def _reshape(self, arg: Any, new_shape: Any) -> Axes:
        result = self._shape(new_shape)
        self._relate(True, self._of(arg), result)
        return result

    def _permute(self, arg: Any, dims: Any) -> Axes:
        return [self._of(arg)[dim] for dim in _listed(dims)]

    def _slice(self, arg: Any, start_indices: Any, end_indices: Any, **rest: Any) -> Axes:
        result = []
        for size, first, last in zip(self._of(arg), _listed(start_indices), _listed(end_indices), strict=False):
            end = self._size(last)
            bound = end.root().value
            if bound is not None and bound >= _OPEN_END:
                end = size
            elif bound is not None:
                size.reach(bound)
            result.append(Size())
            self._relate(False, [self._operand(first), result[-1]], [end])
        return result

    def _pad(self, arg: Any, pad_widths: Any, **rest: Any) -> Axes:
        result, widths = list(self._of(arg)), _listed(pad_widths)
        for pair in range(len(widths) // 2):
            if widths[2 * pair : 2 * pair + 2] != [0, 0]:
                parts = [result[-1 - pair], *map(self._operand, widths[2 * pair : 2 * pair + 2])]
                result[-1 - pair] = Size()
                self._relate(False, parts, [result[-1 - pair]])
        return result

    def _cat(self, tensors: list[Any], dim: int = 0, manual_padding: bool = False) -> Axes:
        pieces = [list(self._of(piece)) for piece in tensors]
        if manual_padding and len(tensors) > 1:
            self._overlay([self._pads[piece[0]] for piece in tensors], dim)
        else:
            total = Size()
            self._relate(False, [piece[dim] for piece in pieces], [total])
            for piece in pieces:
                piece[dim] = total
        return self._aligned(*pieces)

    def _overlay(self, pads: list[dict[str, Any]], dim: int) -> None:
        """Each piece is padded by the lengths of the pieces before it and after it."""
        lengths = [self._of(pad["arg"])[dim] for pad in pads]
        for position, pad in enumerate(pads):
            rank = len(self._of(pad["arg"]))
            widths = _listed(pad["pad_widths"])[2 * (rank - 1 - dim % rank) :]
            for others, width in zip((lengths[:position], lengths[position + 1 :]), widths, strict=False):
                self._relate(False, others, [self._operand(width)])

    def _iota(self, length: Any, **rest: Any) -> Axes:
        return [self._size(length)]

    def _matmul(self, a: Any, b: Any) -> Axes:
        left, right = self._of(a), self._of(b)
        left[-1].equate(right[-min(len(right), 2)])
        return [*self._aligned(left[:-2], right[:-2]), *left[-2:-1], *(right[-1:] if len(right) > 1 else [])]

    def _linear(self, arg1: Any, arg2: Any, bias: Any = None) -> Axes:
        self._of(arg1)[-1].equate(self._of(arg2)[-1])
        return [*self._of(arg1)[:-1], *self._aligned(self._of(arg2)[:-1], self._of(bias))]

    def _index_select(self, arg: Any, index: Any, dim: int) -> Axes:
        result, positions = list(self._of(arg)), self._of(index)
        result[dim] = positions[dim if len(positions) > 1 else 0] if positions else Size(1)
        return result

    def _select(self, arg: Any, index: Any, dim: int) -> Axes:
        return self._reduction(arg, dim)

    def _gather(self, arg: Any, index: Any, dim: int) -> Axes:
        result = list(self._of(arg))
        result[dim] = self._of(index)[dim]
        return self._aligned(result, self._of(index))

    _take_along_axis = _gather

    def _scatter(self, arg: Any, index: Any, src: Any, dim: int) -> Axes:
        self._aligned(self._gather(arg, index, dim), self._of(src))
        return self._of(arg)

    def _index_put_accumulate(self, acc: Any, index: Any, value: Any) -> Axes:
        self._aligned([*self._of(index)[:1], *self._of(acc)[1:]], self._of(value))
        return self._of(acc)

    def _embedding_fwd(self, input: Any, weight: Any, **rest: Any) -> Axes:
        return [*self._of(input), self._of(weight)[-1]]

    def _topk(self, arg: Any, k: Any, dim: int = -1, **rest: Any) -> Axes:
        result = list(self._of(arg))
        result[dim] = self._size(k)
        self._of(arg)[dim].reach(2 * (result[dim].root().value or 0))
        return result

    def _batch_norm(self, arg: Any, channels_last: bool = False, **rest: Any) -> Axes:
        self._aligned([self._of(arg)[-1 if channels_last else 1]], *map(self._of, rest.values()))
        return self._of(arg)

    def _sdpfa_fwd(self, query: Any, key: Any, value: Any, **rest: Any) -> Axes:
        queries, keys = self._of(query), self._aligned(self._of(key), self._of(value))
        self._aligned([*queries[:-2], keys[-2], queries[-1]], keys)
        self._aligned(queries, self._of(rest.get("output")), self._of(rest.get("grad_output")))
        self._aligned(queries[:-1], self._of(rest.get("logsumexp")))
        return queries

    _sdpfa_bwd = _sdpfa_fwd
