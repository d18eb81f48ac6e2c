"""Chooses the sizes that a dump declares as -1, so that its ops' equations hold. It only guesses: binding judges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from fuselens import _native
from fuselens.recorder.recording import Recording


@dataclass(eq=False)
class Size:
    """Sizes that must be equal are one object."""

    value: int | None
    # The end of the furthest slice from it, which is usually all of it.
    least: int


class Relation(NamedTuple):
    """The sizes of `left` multiply, or add up, to those of `right`."""

    is_product: bool
    left: list[Size]
    right: list[Size]


def _split(sizes: list[Size]) -> tuple[list[int], list[Size]]:
    return [size.value for size in sizes if size.value is not None], [size for size in sizes if size.value is None]


class SizeSolver:
    def __init__(self, recording: Recording) -> None:
        unknowns, relations, axes, scalars, size_scalars = _native.size_equations(recording.recorder)
        sizes = [Size(*unknown) for unknown in unknowns]

        def sizes_at(numbers: list[int]) -> list[Size]:
            return [sizes[number] for number in numbers]

        self.relations = [
            Relation(is_product, sizes_at(left), sizes_at(right)) for is_product, left, right in relations
        ]
        # These three go by a value's index.
        self.axes = {tensor: sizes_at(numbers) for tensor, numbers in axes}
        self.scalars = {scalar: sizes[number] for scalar, number in scalars}
        self.size_scalars = set(size_scalars)

    def solve(self, wanted: list[Size], default: int) -> None:
        """What is implied comes first, then what is likely, and last the default."""
        self._propagate(guess=False)
        for size in [*wanted, *(size for relation in self.relations for size in (*relation.left, *relation.right))]:
            if size.value is None and size.least:
                size.value = size.least
                self._propagate(guess=False)
        self._propagate(guess=True)
        for size in wanted:
            if size.value is None:
                size.value = default
                self._propagate(guess=True)

    def _propagate(self, guess: bool) -> None:
        while True:
            self.relations = [relation for relation in self.relations if _split(relation.left + relation.right)[1]]
            if sum(self._step(relation, guess=False) for relation in self.relations):
                continue
            if not guess or not any(self._step(relation, guess=True) for relation in self.relations):
                return

    def _step(self, relation: Relation, guess: bool) -> bool:
        """Gives a value to one size, if it can."""
        for own, other in ((relation.left, relation.right), (relation.right, relation.left)):
            (known, unknown), (other_known, other_unknown) = _split(own), _split(other)
            # An unknown that stands on both sides cancels.
            for size in list(unknown):
                if size in other_unknown:
                    unknown.remove(size)
                    other_unknown.remove(size)
            if not unknown or (not guess and (other_unknown or len(unknown) > 1)):
                continue
            if not relation.is_product:
                value = None if other_unknown else max(sum(other_known) - sum(known), 0) // len(unknown)
            elif other_unknown:
                # What remains must still divide.
                missing = math.prod(other_known) // (math.gcd(math.prod(other_known), math.prod(known)) or 1)
                value = missing if missing > 1 else None
            else:
                value = _last_factor(known, len(unknown), other_known)
            if value is not None:
                unknown[-1].value = value
                return True
        return False


def _last_factor(known: list[int], unknown_count: int, other: list[int]) -> int:
    """Of several unknown factors, the last takes the innermost size of the other side that is not spoken for."""
    remaining = math.prod(other) // (math.prod(known) or 1)
    if unknown_count == 1:
        return remaining
    free = [size for size in other if size != 1]
    for size in known:
        if size in free:
            free.reverse()
            free.remove(size)
            free.reverse()
    if len(free) > 1:
        return math.gcd(math.prod(free[min(unknown_count, len(free)) - 1 :]), remaining)
    return remaining // next((factor for factor in (2, 3, 5, 7) if remaining % factor == 0 and remaining > factor), 1)
