"""`host.py run`: runs a script as `python` would, with Fuselens in nvFuser's place."""

from __future__ import annotations

import sys
import traceback
from types import CodeType

from fuselens.errors import BAD_INPUT, FuselensError, with_line
from fuselens.nvfuser.backend import Current
from fuselens.nvfuser.modules import install_modules
from fuselens.pytorch import require_torch
from fuselens.script_lines import Script, is_script, line_of_traceback
from fuselens.source.extraction import Piece, find_scripts
from fuselens.source.files import read_text
from fuselens.source.namespace import main_namespace
from fuselens.source.short_buffers import with_grown_buffers
from fuselens.standin.modules import install_for_missing

SCRIPT_FAILED = 1


def run(arguments: list[str]) -> int:
    device = "gpu"
    if arguments[0] == "--device" and len(arguments) > 2:
        _, device, *arguments = arguments
    path, *script_arguments = arguments
    try:
        if device not in ("gpu", "cpu"):
            raise FuselensError(f"--device takes gpu or cpu, not {device}")
        text = with_grown_buffers(read_text(path))
        pieces = [_parsed(piece) for piece in find_scripts(text, path, path).pieces]
        if not pieces:
            raise FuselensError("it holds no script")
        _prepare(text, on_gpu=device == "gpu")
    except FuselensError as error:
        return _fail(path, error)

    Script.file_name = path
    names = main_namespace(path, text, script_arguments)
    try:
        for piece in pieces:
            exec(piece, names)
    except SystemExit as exit:
        return _exit_code(exit)
    except Exception as error:
        _print_traceback(error)
        if isinstance(error, FuselensError):
            _fail(path, with_line(error, line_of_traceback(error.__traceback__)))
            return SCRIPT_FAILED if error.kind == BAD_INPUT else error.kind
        return SCRIPT_FAILED
    return 0


def _parsed(piece: Piece) -> CodeType:
    if isinstance(piece, SyntaxError):
        raise FuselensError(f"{type(piece).__name__}: {piece.msg}", BAD_INPUT, piece.lineno or 0)
    return piece


def _prepare(text: str, on_gpu: bool) -> None:
    require_torch(on_gpu)
    from fuselens.nvfuser.torch_backend import TorchBackend
    from fuselens.running import benchmark_utils
    from fuselens.running.entry_point import offer_backend
    from fuselens.standin.cuda_on_cpu import map_cuda_to_cpu

    if not on_gpu:
        map_cuda_to_cpu()
    Current.backend = TorchBackend(on_gpu)
    install_modules(benchmark_utils=benchmark_utils)
    offer_backend()
    # This package was installed with nvFuser, so scripts import it without asking.
    install_for_missing(("looseversion",))
    if "from thunder.dynamo.benchmark_utils import" in text:
        from fuselens.running.thunder_timers import install_where_missing

        install_where_missing()


def _exit_code(exit: SystemExit) -> int:
    """Any failing code becomes 1, since the script's own could be mistaken for one of Fuselens's exit codes."""
    if exit.code in (None, 0):
        return 0
    print(f"The script exited with code {exit.code}." if isinstance(exit.code, int) else exit.code, file=sys.stderr)
    return SCRIPT_FAILED


def _print_traceback(error: BaseException) -> None:
    """The traceback starts at the script's first frame. For an error of Fuselens's, it ends at the script's last."""
    frames = list(traceback.walk_tb(error.__traceback__))[1:]
    last = max((depth for depth, (frame, _) in enumerate(frames) if is_script(frame.f_code)), default=len(frames))
    first = error.__traceback__.tb_next if error.__traceback__ else None
    sys.stdout.flush()
    traceback.print_exception(type(error), error, first, limit=last + 1 if isinstance(error, FuselensError) else None)


def _fail(path: str, error: FuselensError) -> int:
    place = f"{path}:{error.line}" if error.line else path
    print(f"fuselens: {place}: {error.message}", file=sys.stderr)
    return error.kind
