"""What an exception that ends a script means for the reading."""

from __future__ import annotations

from fuselens.errors import BAD_INPUT, MISSING, FuselensError, describe, with_line
from fuselens.nvfuser.backend import Current
from fuselens.reader.confinement import read_refusal, refusal, refused_path
from fuselens.script_lines import line_of_traceback
from fuselens.source.package import SIBLINGS
from fuselens.standin.unknown import ValueNeeded

NO_FUSION = (
    "the script defines no fusion. Fuselens reads PyTorch code, and nvFuser repros, which hold a FusionDefinition"
)


class Success:
    """How a reading ended that sent its Cases. See Done in engine/report/messages.h."""

    def __init__(self, notes: list[str], omissions: list[str] | None = None, wants_torch: bool = False) -> None:
        self.notes = notes
        self.omissions = omissions or []
        self.wants_torch = wants_torch
        # For PyTorch code, the JSON of its ModelReport.
        self.model: str | None = None


class Problem:
    def __init__(self, error: FuselensError, needs_torch: bool = False, refused_path: str = "") -> None:
        self.error = error
        # Another reader, in the user's Python and with real PyTorch, might get further.
        self.needs_torch = needs_torch
        # The script might get further if it were allowed to read this.
        self.refused_path = refused_path
        # The script is no repro, and another reader must open it with `--pytorch`.
        self.is_pytorch_code = False

    def as_note(self, lead: str) -> str:
        return (
            f"{lead} at line {self.error.line}: {self.error.message}"
            if self.error.line
            else f"{lead}: {self.error.message}"
        )


def pytorch_code() -> Problem:
    """Its message stands only where the user has no Python to start the other reader in."""
    message = (
        "this is PyTorch code, and opening it needs Python 3.10 or later with PyTorch, but no GPU. Install it with "
        "`python3 -m pip install torch`, or name a Python that has it with --python"
    )
    problem = Problem(FuselensError(message, MISSING))
    problem.is_pytorch_code = True
    return problem


def problem_of(error: BaseException, real_torch: bool) -> Problem:
    line = line_of_traceback(error.__traceback__)
    if isinstance(error, FuselensError):
        return Problem(with_line(error, line))
    if isinstance(error, SyntaxError):
        return Problem(FuselensError(f"{type(error).__name__}: {error.msg}", BAD_INPUT, line or error.lineno or 0))
    if isinstance(error, SystemExit) and (complaint := _complaint_of_argparse(error)):
        message = f"the script says: {complaint}. Give it its arguments in the environment variable FUSELENS_ARGS"
        return Problem(FuselensError(message, BAD_INPUT, line))
    if isinstance(error, SystemExit):
        return Problem(FuselensError(f"the script exited with {error.code!r}", BAD_INPUT, line))
    if isinstance(error, ValueNeeded) and error.origin.startswith(f"{SIBLINGS}."):
        name = error.origin.removeprefix(SIBLINGS)
        message = f"the script needs {name} from its own package. Put that module beside it, or write the value in it"
        return Problem(FuselensError(message, BAD_INPUT, line))
    if isinstance(error, ValueNeeded):
        advice = (
            "install the package that it comes from in the Python that --python names"
            if real_torch
            else "install PyTorch, or name a Python that has it with --python"
        )
        message = f"the script needs the value of {error.origin}, which the reader does not compute; {advice}"
        return Problem(FuselensError(message, MISSING, line), needs_torch=not real_torch)
    if path := refused_path(error):
        return Problem(FuselensError(f"{describe(error)}. {read_refusal(path)}", BAD_INPUT, line), refused_path=path)
    if reason := refusal(error, real_torch):
        return Problem(FuselensError(f"{describe(error)}. {reason}", BAD_INPUT, line))
    return Problem(FuselensError(describe(error), BAD_INPUT, line), not real_torch and _may_be_the_stand_ins(error))


def _complaint_of_argparse(error: SystemExit) -> str:
    traceback = error.__traceback__
    while traceback is not None:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        if frame.f_globals.get("__name__") == "argparse" and frame.f_code.co_name == "error":
            return str(frame.f_locals.get("message", ""))
    return ""


def _may_be_the_stand_ins(error: BaseException) -> bool:
    if isinstance(error, ImportError):
        return not (error.name or "").startswith(("nvfuser", "fuselens"))
    # A difference between a stand-in and the real package shows as one of these errors.
    return isinstance(error, TypeError | AttributeError | KeyError) and error is not Current.interruption
