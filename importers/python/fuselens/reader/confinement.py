"""The reader's limits, and what to say to a script that meets one. engine/confinement enforces them."""

from __future__ import annotations

import os
import sys

from fuselens import _native

_GIB = 1 << 30
_STAND_IN_MEMORY = 4 * _GIB


def confine(scratch: str) -> None:
    reason = _native.why_no_confinement()
    if reason:
        print(f"fuselens: warning: the script runs unconfined, since this system cannot confine it: {reason}")
    os.environ["TMPDIR"] = scratch
    _native.confine(scratch)


def memory_allowance(real_torch: bool) -> int:
    """Real PyTorch makes a script's inputs at their full size."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    return max(_STAND_IN_MEMORY, machine // 2) if real_torch else _STAND_IN_MEMORY


def refusal(error: BaseException, real_torch: bool) -> str | None:
    """Why the script may not do what raised `error`, if confinement is the likely cause."""
    advice = "`fuselens run` runs a script that you trust as it is"
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "can't allocate memory" in str(error)):
        return f"A script that is being read gets {memory_allowance(real_torch) / _GIB:.0f} GiB of memory; {advice}"
    # Libraries wrap the error, and one that looks a name up first fails there.
    lookup_error = getattr(sys.modules.get("_socket"), "gaierror", PermissionError)
    if any(isinstance(cause, (PermissionError, lookup_error)) for cause in (error, error.__context__)):
        return f"A script that is being read cannot change files, use the network or start processes; {advice}"
    return None
