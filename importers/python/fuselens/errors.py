"""The errors that Fuselens raises. Their kinds are the program's exit codes, as in engine/platform/error.h."""

from __future__ import annotations

BAD_INPUT, MISSING, INTERNAL = 2, 3, 4


class FuselensError(RuntimeError):
    """A RuntimeError, as nvFuser's are, since scripts catch those."""

    def __init__(self, message: str, kind: int = BAD_INPUT, line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.line = line


def describe(error: BaseException) -> str:
    text = str(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def as_fuselens_error(error: BaseException) -> FuselensError:
    return error if isinstance(error, FuselensError) else FuselensError(describe(error), INTERNAL)


def with_line(error: FuselensError, line: int) -> FuselensError:
    """A copy that names `line`, unless the error has a line of its own."""
    return FuselensError(error.message, error.kind, error.line or line)


def unsupported(feature: str, line: int = 0) -> FuselensError:
    return FuselensError(f"{feature} is not supported by Fuselens", BAD_INPUT, line)
