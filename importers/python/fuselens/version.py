"""A version that compares the way scripts expect of nvFuser's, PyTorch's and `looseversion`'s."""

from __future__ import annotations

from itertools import takewhile


def _release(version: object) -> tuple[int, ...]:
    """The leading numbers: (2, 6) for "2.6.0a0+git6d4cd3e"."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    parts = "".join(takewhile(lambda character: character in "0123456789.", text)).split(".")
    numbers = [int(part) for part in parts if part]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers)


class Version(str):
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return _release(self) == _release(other)

    def __ne__(self, other: object) -> bool:
        return _release(self) != _release(other)

    def __lt__(self, other: object) -> bool:
        return _release(self) < _release(other)

    def __le__(self, other: object) -> bool:
        return _release(self) <= _release(other)

    def __gt__(self, other: object) -> bool:
        return _release(self) > _release(other)

    def __ge__(self, other: object) -> bool:
        return _release(self) >= _release(other)
