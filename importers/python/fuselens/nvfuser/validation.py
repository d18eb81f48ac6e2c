"""`validate`, with nvFuser's fixed tolerances. `fuselens check` has a stricter judge of its own."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

import torch

from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.pytorch.tensors import describe_inputs
from fuselens.recorder.recording import Recording

# For sums of 2², 2³, … 2²¹ elements.
_EXTENTS = [2**power for power in range(2, 22)]
_WIDE_MILLIONTHS = "1.68 2.24 2.96 4.48 6.75 8.58 13.1 21.9 33.5 57.8 108 122 137 249 408 501 923 1569 2231 3430"
_WIDE = [float(entry) * 1e-6 for entry in _WIDE_MILLIONTHS.split()]
_NARROW = [2.0 ** (-8 + (position + 1) // 2) for position in range(len(_EXTENTS))]


def tolerances(dtype: Any, reduced: float) -> tuple[float, float]:
    """The absolute and the relative one, for an output that sums up to `reduced` elements."""
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0.0, 0.0
    table = _WIDE if dtype.itemsize >= 4 else _NARROW
    if reduced <= 1:
        return table[0], table[1]
    position = bisect_left(_EXTENTS, reduced) + 1
    absolute = table[position] if position < len(table) else 2 * table[-1]
    absolute *= 10 if table is _NARROW and dtype != torch.float16 else 1
    return absolute, absolute / 100


def eager_outputs(recording: Recording, inputs: list[Any], device: str) -> list[Any]:
    """The definition replayed op by op. It works on copies, since it may write in place."""
    from fuselens.peers import make_peer

    described = describe_inputs(recording, inputs)
    description = _native.replay_description(recording.recorder, described.storages, described.inputs)
    tensors = [x.detach().clone() for x, recipe in zip(inputs, described.inputs, strict=True) if recipe.scalar is None]
    return list(make_peer(description, False, device)(*tensors))


def compare(outputs: list[Any], references: list[Any], reduced: list[float], equal_nan: bool) -> None:
    if len(references) != len(outputs):
        raise FuselensError(
            f"validate: the fusion has {len(outputs)} outputs, but there are {len(references)} references"
        )
    for number, (output, reference, extent) in enumerate(zip(outputs, references, reduced, strict=True)):
        if output.shape != reference.shape:
            raise FuselensError(
                f"validate: output {number} is {list(output.shape)}, but its reference is {list(reference.shape)}"
            )
        absolute, relative = tolerances(output.dtype, extent)
        wide = torch.complex128 if output.is_complex() else torch.float64 if absolute else torch.int64
        ours = output.to(wide)
        theirs = reference.detach().to(output.device, output.dtype).to(wide)
        close = torch.isclose(ours, theirs, relative, absolute, equal_nan) if absolute else ours == theirs
        if not close.all():
            first = tuple((~close).nonzero()[0].tolist())
            raise FuselensError(
                f"validate: output {number} differs from its reference in {int((~close).sum())} of {close.numel()} "
                f"elements, first at {list(first)}: {ours[first].item()} against {theirs[first].item()} "
                f"(atol {absolute:.3g}, rtol {relative:.3g})"
            )
