"""`host.py survey`: what this interpreter finds, for `fuselens doctor`. See app/job/survey.h."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator

from fuselens import MESSAGE_DESCRIPTOR, _native
from fuselens.errors import FuselensError
from fuselens.pytorch import require_torch, why_torch_is_too_old

# A part, whether it is usable, and its version or what is wrong.
Finding = tuple[str, bool, str]


def survey(subject: str) -> int:
    with os.fdopen(MESSAGE_DESCRIPTOR, "w", buffering=1) as channel:
        for part, is_usable, text in _engine() if subject == "engine" else _pytorch():
            print(json.dumps([part, "usable" if is_usable else "missing", _printable(text)]), file=channel)
    return 0


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _interpreter() -> str:
    return f"{sys.version.split()[0]}, {sys.executable}"


def _engine() -> Iterator[Finding]:
    yield from _native.cuda_parts()
    yield "reader", True, f"Python {_interpreter()}"


def _pytorch() -> Iterator[Finding]:
    yield "Python", True, _interpreter()
    try:
        require_torch(on_gpu=False)
        import torch

        # A runner with peers loads PyTorch first, and then uses the libraries that came with it.
        parts = {part: (is_usable, text) for part, is_usable, text in _native.cuda_parts()}
        require_torch(on_gpu=parts["driver"][0])
    except FuselensError as error:
        yield "PyTorch", False, error.message
        return
    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "for the CPU only"
    yield "PyTorch", True, f"{torch.__version__}, built {build}"
    if cause := why_torch_is_too_old():
        yield "PyTorch code", False, cause
    yield _backend()
    yield _nvfuser()
    if torch.version.cuda:
        yield _triton()
        for part in ("NVRTC", "CUPTI"):
            yield f"{part} beside PyTorch", *parts[part]


def _backend() -> Finding:
    if importlib.metadata.entry_points(group="torch_dynamo_backends", name="fuselens"):
        return "backend", True, 'torch.compile finds backend="fuselens"'
    return "backend", False, "torch.compile finds it only under `fuselens run`. Install Fuselens's wheel in this Python"


def _nvfuser() -> Finding:
    return _compiler_module("nvFuser", "nvfuser_direct", "--against nvfuser", "https://github.com/NVIDIA/Fuser")


def _triton() -> Finding:
    return _compiler_module("Triton", "triton", "--against compile on a GPU", "pip install triton")


def _compiler_module(part: str, module: str, use: str, source: str) -> Finding:
    """Imports it in a process of its own, since one that was built for another PyTorch may crash."""
    if importlib.util.find_spec(module) is None:
        return part, False, f"only {use} needs it. Install {module} ({source})"
    program = f"import torch, {module}; print(getattr({module}, '__version__', 'of an unknown version'))"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, errors="replace")
    if loaded.returncode == 0:
        return part, True, loaded.stdout.strip().rpartition("\n")[2]
    cause = loaded.stderr.strip().rpartition("\n")[2] or f"exit code {loaded.returncode}"
    return part, False, f"{module} does not load ({cause}). Only {use} needs it"
