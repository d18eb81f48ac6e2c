"""Real values for small tensors, since scripts read them: a schedule from `linspace`, a length, an optimizer's step."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import _disable_current_modes

from fuselens.capture.tape import Call, Layout, leaves_of, named_arguments, storage_of, written_by

# Storages up to this size are computed. A higher limit makes fewer values up, and costs real memory and arithmetic.
_MAX_KNOWN_BYTES = 256 << 10
# The same holds for what follows from a made-up routing, whose masks have an element for each token and expert.
_MAX_ROUTING_BYTES = 16 << 20
# A choice is taken for a routing if it is made for this many rows, among at most this many places. A choice among more
# is rather that of the next token, and a loop that waits for the last one must end.
_MIN_ROUTED_ROWS = 16
_MAX_EXPERTS = 512
_CHOICES = ("aten.topk.default", "aten.argmax.default", "aten.max.dim")
# A made-up truth is true after these ops, so that an assertion holds. After others it is false, so that a loop on an
# error ends and a test for NaN finds none.
_LIKELY_TRUE = ("all", "eq", "le", "lt", "mul", "isclose", "bitwise_and", "logical_and")


class KnownValues:
    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}
        self._likely_true: set[int] = set()
        # These storages have values that agree with each other, but follow from made-up ones.
        self._made_up: set[int] = set()

    def knows(self, tensor: Any) -> bool:
        return not isinstance(tensor, FakeTensor) or storage_of(tensor) in self._storages

    def is_real(self, tensor: Any) -> bool:
        return self.knows(tensor) and storage_of(tensor) not in self._made_up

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
        is_made_up = not all(map(self.is_real, operands))
        limit = _MAX_ROUTING_BYTES if is_made_up else _MAX_KNOWN_BYTES
        if is_known and all(x.untyped_storage().nbytes() <= limit for x in results):
            try:
                real = leaves_of(self.compute(call.op, args, kwargs), torch.Tensor)
                for fake, value in zip(results, real, strict=True):
                    self._remember(fake, value, is_made_up)
                return
            except (RuntimeError, IndexError, ValueError):
                pass  # The CPU lacks the op, or an operand holds the garbage of `empty`.
        for layout in written_by(call):
            self._storages.pop(layout.storage, None)
        if str(call.op) in _CHOICES:
            self._route_evenly(call, results[-1])

    def fake_results(self, op: Any, args: Any, kwargs: Any) -> Any:
        """For an op whose results' sizes depend on values. Its integers are kept, as they may give more sizes."""
        is_made_up = not all(map(self.is_real, leaves_of((args, kwargs), torch.Tensor)))

        def fake_of(value: Any) -> Any:
            fake = torch.empty(value.shape, dtype=value.dtype)
            if not value.is_floating_point() and value.layout == torch.strided and value.nbytes <= _MAX_ROUTING_BYTES:
                self._remember(fake, value, is_made_up)
            return fake

        real = self.compute(op, args, kwargs)
        if op is torch.ops.aten._pack_padded_sequence.default:
            return fake_of(real[0]), real[1]  # PyTorch's C++ reads the sizes of the batches straight from memory.
        return map_aggregate(real, lambda x: fake_of(x) if torch.is_tensor(x) else x)

    def _route_evenly(self, call: Call, chosen: Any) -> None:
        """The rows take the experts in turn, so that each expert gets its share and all of them share their fusions."""
        sizes, given = call.operands[0].sizes, named_arguments(call)
        axis = given.get("dim", None if call.op is torch.ops.aten.argmax.default else -1)
        is_routing = axis in (-1, len(sizes) - 1) and math.prod(sizes[:-1]) >= _MIN_ROUTED_ROWS
        if is_routing and 0 < sizes[-1] <= _MAX_EXPERTS and chosen.untyped_storage().nbytes() <= _MAX_ROUTING_BYTES:
            with _disable_current_modes():
                turns = torch.arange(chosen.numel(), device="cpu").view(chosen.shape) % sizes[-1]
            self._remember(chosen, turns, is_made_up=True)

    def _remember(self, fake: Any, value: Any, is_made_up: bool) -> None:
        if is_made_up:
            self._made_up.add(storage_of(fake))
        if not self.knows(fake):
            layout, size = Layout.of(fake), fake.untyped_storage().nbytes()
            with _disable_current_modes():
                storage = torch.zeros(size, dtype=torch.uint8).untyped_storage()
                _view(storage, layout).copy_(value)
            self._storages[layout.storage] = storage


def _view(storage: Any, layout: Layout) -> Any:
    return torch.empty(0, dtype=layout.dtype).set_(storage, layout.offset, layout.sizes, layout.strides)
