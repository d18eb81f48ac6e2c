"""`fd.ops`: the ops of the engine's table, and the few that are written in terms of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens import _native
from fuselens.errors import FuselensError, unsupported
from fuselens.nvfuser.recording import ScriptRecording
from fuselens.nvfuser.spellings import SIGNATURES, canonical_arguments
from fuselens.nvfuser.values import Tensor, Vector

_TABLE_OPS = SIGNATURES.keys() - {"define_tensor", "define_scalar", "add_output"}
_REFUSED_OPS = frozenset(_native.refused_ops())


class UnknownOpError(FuselensError, AttributeError):
    """Also an AttributeError, so that `hasattr(fd.ops, name)` answers."""


class Operators:
    def __init__(self, recording: ScriptRecording) -> None:
        self._recording = recording

    @classmethod
    def has(cls, name: str) -> bool:
        return name in _TABLE_OPS or name in vars(cls)

    def __dir__(self) -> list[str]:
        return sorted({*_TABLE_OPS, "shape", "tensor_sizes", "at"})

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op in _REFUSED_OPS:
            raise UnknownOpError(unsupported(f"fd.ops.{op}").message)
        if op not in _TABLE_OPS:
            from difflib import get_close_matches

            advice = "".join(f"; did you mean {name}?" for name in get_close_matches(op, dir(self), n=1, cutoff=0.75))
            raise UnknownOpError(f"unknown op fd.ops.{op}{advice}")

        def call(*args: Any, **kwargs: Any) -> Any:
            return self._recording.add(op, canonical_arguments(op, args, kwargs))

        setattr(self, op, call)
        return call

    def shape(self, arg: Tensor) -> Vector:
        if not isinstance(arg, Tensor):
            raise FuselensError(f"shape needs a tensor, not {arg!r}")
        return Vector(self._recording.owner, [self.size(arg, dim) for dim in range(arg.ndim)])

    def tensor_sizes(self, arg: Tensor) -> Vector:
        return self.shape(arg)

    def at(self, arg: list[Any], index: int) -> Any:
        return Vector(self._recording.owner, arg).at(index)

    def view(self, *args: Any, **kwargs: Any) -> Any:
        return self.reshape(*args, **kwargs)

    # The letters are those of BLAS, which is column-major: T is [M, K] on the left and [K, N] on the right.
    def _matmul_tt(self, a: Tensor, b: Tensor) -> Any:
        return self.matmul(a, b)

    def _matmul_tn(self, a: Tensor, b: Tensor) -> Any:
        return self.matmul(a, self.permute(b, [1, 0]))

    def _matmul_nt(self, a: Tensor, b: Tensor) -> Any:
        return self.matmul(self.permute(a, [1, 0]), b)

    def _matmul_nn(self, a: Tensor, b: Tensor) -> Any:
        return self.matmul(self.permute(a, [1, 0]), self.permute(b, [1, 0]))
