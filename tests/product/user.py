"""A user with a home folder of their own, who runs the finished programs."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("FUSELENS_PREFIX", ROOT / "build" / "default"))
TORCH_PYTHON = Path(os.environ.get("FUSELENS_TEST_PYTHON", ROOT / ".deps/torch/bin/python"))
SKIPPED = 77

FUSION = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
    fd.add_output(fd.ops.sum(fd.ops.exp(T0), dims=[1]))
fd.execute([torch.randn(16, 64, device="cuda")])
"""

needs_torch = unittest.skipUnless(TORCH_PYTHON.exists(), "there is no PyTorch; see packaging/setup.sh")


def skip_all(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def wait_until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def processes_at_home(home):
    """The command line of each live process whose HOME that is, by process id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        except OSError:
            pass
    return found


class UserTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home, self.temporary = Path(folder.name, "home"), Path(folder.name, "tmp")
        self.home.mkdir()
        self.temporary.mkdir()
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.startswith(("CUDA_", "LD_"))},
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
            "LC_ALL": "C.UTF-8",
        }

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def write_program(self, name, body):
        path = self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def start(self, *command, **options):
        """A lone string is a line for the shell."""
        words = ["bash", "-c", *command] if len(command) == 1 else command
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(words, cwd=self.home, env=self.environment, text=True, **(streams | options))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, code=0):
        out, err = process.communicate(timeout=1800)
        self.assertEqual(process.returncode, code, f"{process.args}\n{out[-3000:]}{err[-3000:]}")
        return subprocess.CompletedProcess(process.args, code, out, err)

    def call(self, *command, code=0, **options):
        return self.finish(self.start(*command, **options), code)
