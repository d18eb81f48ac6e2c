"""Starts a reader as the application does, and gathers what it sends."""

import json
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("FUSELENS_PREFIX", ROOT / "build" / "default"))
PACKAGE = PREFIX / "lib" / "fuselens" / "python"
EMBEDDED = PREFIX / "libexec" / "fuselens" / "fuselens-python"
SKIPPED = 77

IMPORTS = "import torch\nfrom nvfuser import FusionDefinition, DataType\n"
FUNCTION = """\
def nvfuser_fusion_id3(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False)
    T1 = fd.ops.sum(T0, dims=[1], keepdim=False, dtype=DataType.Null)
    fd.add_output(T1)
"""
# It ends on line 8, with the fusion in `fd`.
DEFINED = f"{IMPORTS}{FUNCTION}with FusionDefinition() as fd:\n    nvfuser_fusion_id3(fd)\n"
INPUTS = "inputs = [\n    torch.randn(4, 6, device='cuda:0'),\n]\n"
SCRIPT = f"{DEFINED}{INPUTS}fd.execute(inputs)\n"


@dataclass
class Reading:
    messages: list
    output: str
    exit_code: int

    @property
    def cases(self):
        return [message["source"] for message in self.messages if message["type"] == "case"]

    @property
    def text(self):
        return next(message["text"] for message in self.messages if message["type"] == "script")

    @property
    def end(self):
        return self.messages[-1]

    @property
    def case(self):
        assert self.end["type"] == "done" and len(self.cases) == 1, (self.end, len(self.cases), self.output)
        return self.cases[0]

    @property
    def sizes(self):
        """Of each case's first input."""
        assert self.end["type"] == "done", (self.end, self.output)
        return [case["inputs"][0]["sizes"] for case in self.cases]


def start(arguments, host=EMBEDDED, **options):
    """Gives the child, and this end of its descriptor 3."""
    ours, theirs = socket.socketpair()
    with theirs:
        child = subprocess.Popen(
            [host, PACKAGE / "host.py", *arguments],
            preexec_fn=lambda: (os.dup2(theirs.fileno(), 3), os.set_inheritable(3, True)),
            close_fds=False,
            stdin=subprocess.DEVNULL,
            **options,
        )
    return child, ours


def read_file(path, *options, host=EMBEDDED, cwd=None):
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryDirectory() as scratch:
        arguments = ["read", path, "--scratch", scratch, *options]
        child, channel = start(arguments, host, stdout=subprocess.DEVNULL, stderr=errors, cwd=cwd)
        with channel, channel.makefile(encoding="utf-8") as lines:
            messages = [json.loads(line) for line in lines]
        child.wait()
        errors.seek(0)
        return Reading(messages, errors.read().decode(errors="replace"), child.returncode)


def read(text, *options, host=EMBEDDED):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "répro 1.py"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(path, *options, host=host, cwd=folder)


def read_after_definition(tail, *options, **choices):
    return read(DEFINED + dedent(tail).lstrip("\n"), *options, **choices)


def read_body(body, *options):
    """A fusion's statements from line 4, and no inputs."""
    lines = "".join(f"    {line}\n" for line in dedent(body).strip().split("\n"))
    return read(f"{IMPORTS}with FusionDefinition() as fd:\n{lines}", *options)
