"""`host.py survey`: what this interpreter finds, for `fuselens doctor`. See app/job/survey.h."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator

from fuselens import MESSAGE_DESCRIPTOR, _native
from fuselens.errors import FuselensError
from fuselens.pytorch import require_torch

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
    if torch.version.cuda:
        for part in ("NVRTC", "CUPTI"):
            yield f"{part} beside PyTorch", *parts[part]
