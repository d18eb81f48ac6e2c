"""`--shape SPEC`: sizes, or a scalar's value, for a fusion whose script makes no inputs."""

from __future__ import annotations

from fuselens.errors import FuselensError
from fuselens.recipes import Number

_FORMS = "write 8x1024 for the next input with unknown sizes, T0=8x1024 or 0=8x1024 for one input, or 512 for all sizes"


class ShapeOption:
    def __init__(self, text: str) -> None:
        self.text = text
        self.was_considered = False
        self.was_used = False
        target, _, value = text.replace(":", "=").rpartition("=")
        # A variable's name or an input's position; empty when the option names none.
        self.target = target.strip()
        words = value.translate(str.maketrans("xX×,[]()", " " * 8)).split()
        self.sizes = [int(word) for word in words] if words and all(map(str.isdecimal, words)) else None
        self.number = _number(value.strip())
        if self.sizes is None and (self.number is None or not self.target):
            raise FuselensError(f"--shape {text} is not understood: {_FORMS}")

    def filled(self, declared: list[int]) -> list[int] | None:
        """The declared shape with its unknown sizes given, if this lists either all its sizes or the unknown ones."""
        if self.sizes is None:
            return None
        if len(self.sizes) == len(declared):
            agrees = all(fixed in (-1, size) for fixed, size in zip(declared, self.sizes, strict=True))
            return self.sizes if agrees else None
        given = iter(self.sizes)
        return (
            [next(given) if size == -1 else size for size in declared]
            if len(self.sizes) == declared.count(-1)
            else None
        )


def _number(text: str) -> Number | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return None
