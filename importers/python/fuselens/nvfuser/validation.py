"""`validate`, which compares outputs within nvFuser's tolerances. `fuselens check` has a stricter judge of its own.

nvFuser hands matrix products and top-k to PyTorch, so its results equal eager's to the last bit there. Fuselens sums in
another order and breaks ties by position, and neither may count as an error.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.peers import make_peer
from fuselens.pytorch.tensors import describe_inputs
from fuselens.recorder.recording import Recording

# nvFuser's absolute tolerances for sums of 2², 2³, … 2²¹ elements, in types of at least 32 bits and in narrower ones.
_EXTENTS = [2**power for power in range(2, 22)]
_WIDE_MILLIONTHS = "1.68 2.24 2.96 4.48 6.75 8.58 13.1 21.9 33.5 57.8 108 122 137 249 408 501 923 1569 2231 3430"
_WIDE = [float(entry) * 1e-6 for entry in _WIDE_MILLIONTHS.split()]
_NARROW = [2.0 ** (-8 + (position + 1) // 2) for position in range(len(_EXTENTS))]

# Two orders of one sum may differ by this many times eager's own rounding error. More would pass larger faults, and
# fewer would fail right results in which the two errors happen to point opposite ways.
_ROUNDING_ERRORS_ALLOWED = 4
_RANDOM_OPS = frozenset(("uniform", "normal", "rand_like", "randn_like"))
_BELOW_DOUBLE = re.compile(r'"(Complex)?(?:Float|Half|BFloat16)"')


def tolerances(dtype: Any, reduced: float) -> tuple[float, float]:
    """The absolute and the relative tolerance for an output that sums up to `reduced` elements."""
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0.0, 0.0
    table = _WIDE if dtype.itemsize >= 4 else _NARROW
    if reduced <= 1:
        return table[0], table[1]
    position = bisect_left(_EXTENTS, reduced) + 1
    absolute = table[position] if position < len(table) else 2 * table[-1]
    absolute *= 10 if table is _NARROW and dtype != torch.float16 else 1
    return absolute, absolute / 100


class EagerResults:
    """The definition replayed op by op in PyTorch. Make this before executing the fusion, which may write in place."""

    def __init__(self, recording: Recording, inputs: list[Any], device: str) -> None:
        described = describe_inputs(recording, inputs)
        self._description = _native.replay_description(recording.recorder, described.storages, described.inputs)
        self._device = device
        self._tensors = [
            x.detach().clone() for x, recipe in zip(inputs, described.inputs, strict=True) if recipe.scalar is None
        ]
        self.is_random = any(op in _RANDOM_OPS for op, _, _ in _native.statements(recording.recorder))

    @cached_property
    def as_written(self) -> list[Any]:
        return make_peer(self._description, False, self._device)(*(x.clone() for x in self._tensors))

    @cached_property
    def with_stable_ties(self) -> list[Any]:
        replay = make_peer(self._description, False, self._device, stable_ties=True)
        return replay(*(x.clone() for x in self._tensors))

    def rounding_error(self, number: int) -> float:
        """How far eager's own result is from the one in float64, and at least one rounding of its largest element."""
        rounded = self.with_stable_ties[number]
        exact = self._in_double[number]
        epsilon = float(torch.finfo(rounded.dtype).eps)
        errors = (_widened(rounded) - exact).abs().nan_to_num(0.0, 0.0)
        largest = float(exact.abs().nan_to_num(0.0, 0.0).max())
        # A larger error comes from a comparison that went the other way, and says nothing of rounding.
        errors = errors.where(errors <= math.sqrt(epsilon) * largest, 0.0)
        return max(float(errors.max()), epsilon / 2 * largest)

    @cached_property
    def _in_double(self) -> list[Any]:
        replay = make_peer(_BELOW_DOUBLE.sub(r'"\1Double"', self._description), False, self._device, stable_ties=True)
        widens = (torch.float16, torch.bfloat16, torch.float32, torch.complex64)
        return replay(*(_widened(x) if x.dtype in widens else x.clone() for x in self._tensors))


def _widened(tensor: Any) -> Any:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def _difference(output: Any, reference: Any, absolute: float, relative: float, equal_nan: bool) -> str:
    """Says where two tensors of one shape differ. The text is empty if they agree."""
    reference = reference.detach().to(output.device)
    if output.is_floating_point() and reference.is_floating_point():
        reference = reference.to(output.dtype)
    if any(x.is_floating_point() or x.is_complex() for x in (output, reference)):
        wide = torch.complex128 if output.is_complex() or reference.is_complex() else torch.float64
        ours, theirs = output.to(wide), reference.to(wide)
        close = torch.isclose(ours, theirs, relative, absolute, equal_nan)
    else:
        ours, theirs = output.to(torch.int64), reference.to(torch.int64)
        close = ours == theirs
    if close.all():
        return ""
    first = tuple((~close).nonzero()[0].tolist())
    return (
        f"in {int((~close).sum())} of {close.numel()} elements, first at {list(first)}: "
        f"{ours[first].item()} against {theirs[first].item()} (atol {absolute:.3g}, rtol {relative:.3g})"
    )


def _difference_beyond_order(number: int, output: Any, reference: Any, extent: float, eager: EagerResults) -> str:
    """The text is empty if the reference and the output are both eager's result, up to the order of sums and ties."""
    absolute, relative = tolerances(output.dtype, extent)
    if extent > 1 and absolute:
        absolute = max(absolute, _ROUNDING_ERRORS_ALLOWED * eager.rounding_error(number))
    from_eager = _difference(output, eager.with_stable_ties[number], absolute, relative, equal_nan=True)
    if reference is None or any(
        not _difference(replayed[number], reference, absolute, relative, equal_nan=False)
        for replayed in (eager.with_stable_ties, eager.as_written)
    ):
        return from_eager
    return _difference(output, reference, absolute, relative, equal_nan=False)


def compare(outputs: list[Any], references: Sequence[Any] | None, reduced: list[float], eager: EagerResults) -> None:
    """With no references, eager's results are used, and NaN equals NaN. `reduced` has the extent of each output."""
    expected = eager.with_stable_ties if references is None else list(references)
    if len(expected) != len(outputs):
        raise FuselensError(
            f"validate: the fusion has {len(outputs)} outputs, but there are {len(expected)} references"
        )
    for number, (output, reference, extent) in enumerate(zip(outputs, expected, reduced, strict=True)):
        if output.shape != reference.shape:
            raise FuselensError(
                f"validate: output {number} is {list(output.shape)}, but its reference is {list(reference.shape)}"
            )
        difference = _difference(output, reference, *tolerances(output.dtype, extent), equal_nan=references is None)
        given = None if references is None else reference
        if difference and not eager.is_random:
            difference = _difference_beyond_order(number, output, given, extent, eager)
        if difference:
            raise FuselensError(f"validate: output {number} differs from its reference {difference}")
