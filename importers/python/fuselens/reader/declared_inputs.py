"""Inputs for a fusion whose script makes none: from its declarations, `--shape`, and the sizes that its ops imply."""

from __future__ import annotations

from typing import Any

from fuselens.errors import FuselensError
from fuselens.reader.shape_option import ShapeOption
from fuselens.reader.size_solver import SizeSolver
from fuselens.recipes import InputRecipe, InputSet, Number
from fuselens.recorder.layout import declared_strides
from fuselens.recorder.recording import Recording

# By the highest rank in the fusion: a size that gives such a tensor about a million elements.
_DEFAULT_SIZES = (1, 1 << 20, 1024, 128, 32, 16, 8, 4)
# As a probability, a scale or an epsilon, one half is harmless.
_DEFAULT_SCALARS: dict[str, Number] = {"Bool": False, "ComplexFloat": 0.5 + 0j, "ComplexDouble": 0.5 + 0j}


def declared_inputs(recording: Recording, options: list[ShapeOption]) -> InputSet:
    solver = SizeSolver(recording)
    given = _given(recording, options)
    open_sizes = []
    for slot, (value, declaration) in enumerate(recording.inputs):
        sizes = solver.axes.get(value.index) if "shape" in declaration else [solver.scalars[value.index]]
        numbers = given.get(slot, [])
        for size, number in zip(sizes or [], numbers if isinstance(numbers, list) else [numbers], strict=False):
            size.value = number if isinstance(number, int) else None
        if "shape" in declaration or value.index in solver.size_scalars:
            open_sizes += sizes or []

    rank = max(map(len, solver.axes.values()), default=0)
    default = _DEFAULT_SIZES[min(rank, len(_DEFAULT_SIZES) - 1)]
    for option in options:
        if not option.target and option.sizes is not None and len(option.sizes) == 1 and open_sizes:
            default, option.was_used = option.sizes[0], True
    solver.solve(open_sizes, default)

    described = InputSet()
    guesses = []
    for slot, (value, declaration) in enumerate(recording.inputs):
        name = recording.value_names[value.index] or str(slot)
        type_name = value.type_name
        if "shape" in declaration and not declaration["is_cpu"]:
            shape = tuple(size.value or 0 for size in solver.axes[value.index])
            shape = tuple(given.get(slot, shape))
            described.add_random(type_name, shape, declared_strides(declaration, shape))
            guesses += [f"{name}={'x'.join(map(str, shape))}"] if -1 in declaration["shape"] else []
        else:
            solved = solver.scalars[value.index].value if value.index in solver.scalars else None
            is_integer = type_name in ("Int", "Int32", "UInt64")
            fallback = (1 if solved is None else solved) if is_integer else _DEFAULT_SCALARS.get(type_name, 0.5)
            number = type(fallback)(given.get(slot, fallback))
            described.inputs.append(InputRecipe(number, type_name))
            guesses.append(f"{name}={number}")
    if recording.inputs:
        described.notes.append("The script makes no inputs, so random ones were made from the declarations.")
    if guesses:
        how = "Taken from --shape or guessed" if options else "Guessed"
        described.notes.append(f"{how}: {', '.join(guesses)}. Choose others with --shape, as in --shape {guesses[0]}.")
    return described


def _given(recording: Recording, options: list[ShapeOption]) -> dict[int, Any]:
    """By input: its whole shape, or a scalar's value."""
    given: dict[int, Any] = {}
    for option in sorted(options, key=lambda option: not option.target):
        option.was_considered = True
        for slot, (value, declaration) in enumerate(recording.inputs):
            declared = [] if declaration.get("is_cpu", True) else declaration["shape"]
            chosen: Any = option.filled(declared) if declared else option.number
            if option.target and option.target in (recording.value_names[value.index], str(slot)):
                if chosen is None:
                    what = f"is declared with the shape {declared}" if declared else "is a scalar"
                    raise FuselensError(
                        f"--shape {option.text} does not fit {recording.input_label(slot)}, which {what}"
                    )
            elif option.target or slot in given or -1 not in declared or chosen is None:
                continue
            given[slot], option.was_used = chosen, True
            break
    return given
