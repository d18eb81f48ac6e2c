"""Real values for small tensors, since scripts read them: a schedule from `linspace`, a length, an optimizer's step."""

from __future__ import annotations

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import _disable_current_modes

from fuselens.capture.tape import Call, Layout, leaves_of, written_by

# Storages up to this size are computed. A higher limit makes fewer values up, and costs real memory and arithmetic.
_MAX_KNOWN_BYTES = 256 << 10
# A made-up truth is true after these ops, so that an assertion holds. After others it is false, so that a loop on an
# error ends and a test for NaN finds none.
_LIKELY_TRUE = ("all", "eq", "le", "lt", "mul", "isclose", "bitwise_and", "logical_and")


class KnownValues:
    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}
        self._likely_true: set[int] = set()

    def knows(self, tensor: Any) -> bool:
        return not isinstance(tensor, FakeTensor) or tensor.untyped_storage()._cdata in self._storages

    def value_of(self, tensor: Any) -> Any:
        """A real tensor, whose elements are made up unless they are known."""
        if not isinstance(tensor, FakeTensor):
            return tensor
        layout = Layout.of(tensor)
        with _disable_current_modes():
            if layout.storage in self._storages:
                return _view(self._storages[layout.storage], layout)
            is_true = layout.dtype != torch.bool or layout.storage in self._likely_true or bool(layout.sizes)
            return torch.tensor(is_true, dtype=layout.dtype).expand(layout.sizes)

    def compute(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Runs an op for real, on known or made-up values."""
        with _disable_current_modes():
            args, kwargs = map_aggregate((args, kwargs), lambda x: self.value_of(x) if torch.is_tensor(x) else x)
            return op(*args, **kwargs)

    def follow(self, call: Call, args: Any, kwargs: Any, result: Any) -> None:
        """Computes the call's results too, if they are small and depend on no parameter."""
        operands, results = leaves_of((args, kwargs), torch.Tensor), leaves_of(result, torch.Tensor)
        if call.op.__name__.partition(".")[0] in _LIKELY_TRUE:
            self._likely_true.update(layout.storage for layout in call.results)
        is_known = call.op.namespace in ("aten", "prims") and all(
            self.knows(x) and not x.requires_grad for x in operands
        )
        if is_known and all(x.untyped_storage().nbytes() <= _MAX_KNOWN_BYTES for x in results):
            try:
                real = leaves_of(self.compute(call.op, args, kwargs), torch.Tensor)
                for fake, value in zip(results, real, strict=True):
                    self._remember(fake, value)
                return
            except (RuntimeError, IndexError, ValueError):
                pass  # The CPU lacks the op, or an operand holds the garbage of `empty`.
        for layout in written_by(call):
            self._storages.pop(layout.storage, None)

    def _remember(self, fake: Any, value: Any) -> None:
        if not self.knows(fake):
            layout, size = Layout.of(fake), fake.untyped_storage().nbytes()
            with _disable_current_modes():
                storage = torch.zeros(size, dtype=torch.uint8).untyped_storage()
                _view(storage, layout).copy_(value)
            self._storages[layout.storage] = storage


def _view(storage: Any, layout: Layout) -> Any:
    return torch.empty(0, dtype=layout.dtype).set_(storage, layout.offset, layout.sizes, layout.strides)
