"""The reader's limits, and what to say to a script that meets one. engine/confinement enforces them."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from typing import Any

from fuselens import _native
from fuselens.pytorch import require_torch
from fuselens.reader.readable import Readable
from fuselens.reader.scratch_files import ScratchFiles

_GIB = 1 << 30
_STAND_IN_MEMORY = 4 * _GIB
_OPENMP_WARNINGS = ("OMP: Warning #179", "OMP: System error")
_ADVICE = "`fuselens run` runs a script that you trust as it is"


def confine(script: str, scratch: str, allowed: Sequence[str], notes: list[str]) -> None:
    """`allowed` are further paths that the script may read. `notes` is told of the files that it was refused."""
    readable = Readable(script, [scratch, *allowed])
    has_landlock = _native.has_landlock()
    scratch_files = ScratchFiles(scratch, notes, can_create=has_landlock)
    os.environ["TMPDIR"] = scratch
    # A rule belongs to an inode, and the kernel makes this folder's anew unless somebody holds it open.
    os.open("/proc/self", os.O_PATH)
    _native.confine(scratch, list(map(os.fsencode, readable.paths)), list(map(os.fsencode, readable.listable)))
    scratch_files.install()
    if not has_landlock:
        _refuse_reads_in_python(readable)


def _refuse_reads_in_python(readable: Readable) -> None:
    """Gives a script the same files as under Landlock. Native code gets round this, as docs/safety.md says."""

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if os.path.exists(path) and not os.path.isdir(path) and not readable.includes(path):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    sys.addaudithook(check)


def start_confined_torch(held_output: int) -> None:
    """Imports PyTorch and starts OpenMP, which warns that it may not register itself in /dev/shm. That does no harm,
    and happens before it reads KMP_WARNINGS. So the output waits in the file `held_output`, and the rest is shown."""
    standard_error = os.dup(2)
    os.dup2(held_output, 2)
    try:
        require_torch(on_gpu=False)
        sys.modules["torch"].get_num_threads()
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        with open(held_output, errors="replace") as lines:
            lines.seek(0)
            sys.stderr.writelines(line for line in lines if not line.startswith(_OPENMP_WARNINGS))


def memory_allowance(real_torch: bool) -> int:
    """Real PyTorch makes a script's inputs at their full size."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return max(_STAND_IN_MEMORY, machine // 2) if real_torch else _STAND_IN_MEMORY


def refused_path(error: BaseException) -> str | None:
    """Gives the file or folder that the script was not allowed to read, if that is the likely cause of `error`."""
    paths: list[Any] = []
    for cause in (error, error.__context__):
        if isinstance(cause, PermissionError) and cause.errno == errno.EACCES:
            paths.append(cause.filename)
        elif isinstance(cause, ModuleNotFoundError):
            # Python passes over a folder on its path that it may not list.
            paths += sys.path
        elif isinstance(cause, OSError | RuntimeError):
            # Native readers, such as that of safetensors, name the file only in their message.
            paths += [word.strip("'\"<>:,.") for word in str(cause).split()[:100] if "/" in word or "." in word[:-1]]
    named = (os.fsdecode(path) for path in paths if isinstance(path, str | bytes | os.PathLike))
    return next((os.path.realpath(path) for path in named if _is_withheld(path)), None)


def _is_withheld(path: str) -> bool:
    """Whether the user could read this file or folder, and the script cannot."""
    try:
        if (os.path.isfile(path) or os.path.isdir(path)) and os.access(path, os.R_OK):
            os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        return True
    except OSError:
        pass
    return False


def read_refusal(path: str) -> str:
    return (
        "A script may read only its own folder, without hidden files, and Python's packages. "
        f"To let it read this too, pass --allow-read {path}"
    )


def refusal(error: BaseException, real_torch: bool) -> str | None:
    """Says why the script may not do what raised `error`, if confinement is the likely cause."""
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "can't allocate memory" in str(error)):
        return f"A script that is being read gets {memory_allowance(real_torch) / _GIB:.0f} GiB of memory; {_ADVICE}"
    # Libraries wrap the error, and one that looks a host name up first fails there.
    lookup_error = getattr(sys.modules.get("_socket"), "gaierror", PermissionError)
    if any(isinstance(cause, (PermissionError, lookup_error)) for cause in (error, error.__context__)):
        return f"A script that is being read cannot change files, use the network or start processes; {_ADVICE}"
    return None
