"""The installed nvFuser as a peer. It runs in a runner of its own, in which Fuselens's front end is never installed."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import re
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import torch

from fuselens.dumps.files import MAX_DUMP_BYTES
from fuselens.dumps.matching import kinds_of
from fuselens.dumps.nvfuser_ir import RESULT
from fuselens.dumps.nvfuser_log import read_live_log
from fuselens.dumps.recording import IDLE_KINDS, Recording
from fuselens.errors import INTERNAL, MISSING, FuselensError, describe
from fuselens.peers.description import decode_argument
from fuselens.pytorch.tensors import DTYPES
from fuselens.serving.bound_peer import BoundTensors, TensorAt
from fuselens.serving.live_report import LaunchFacts, live_answer

# These print only while a fusion is compiled. `launch_param` would slow every call, so CUPTI gives the launches.
_DUMPS = "segmented_fusion,segmenter_logging,scheduler_params"
_MAX_MESSAGE_LENGTH = 2000


@cache
def load_nvfuser() -> Any:
    os.environ["NVFUSER_DUMP"] = _DUMPS
    try:
        return importlib.import_module("nvfuser_direct")
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "nvfuser_direct"
        cause = "is not installed" if is_absent else f"does not load ({describe(error)})"
        raise FuselensError(
            f"--against nvfuser needs nvFuser's module nvfuser_direct, which {cause} in {sys.executable}. Install it "
            "(https://github.com/NVIDIA/Fuser), or name a Python that has it with --python",
            MISSING,
        ) from None


@cache
def _start_nvfuser() -> None:
    """Pays for loading NVRTC, which happens once in a process, outside any fusion's first call."""
    nvfuser = load_nvfuser()
    with nvfuser.FusionDefinition() as fd:
        fd.add_output(fd.ops.neg(fd.define_tensor(shape=[-1], contiguity=[True])))
    with _captured_output([]):
        fd.execute([torch.zeros(2, device="cuda:0")])


@contextmanager
def _captured_output(into: list[str]) -> Iterator[None]:
    """nvFuser prints from C++, so the descriptor itself is redirected."""
    flush = partial(ctypes.CDLL(None).fflush, None)
    sys.stdout.flush()
    flush()
    original = os.dup(1)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            flush()
            os.dup2(original, 1)
            os.close(original)
            # The segments come last, after a segmenter's log that may be very long.
            file.seek(max(file.seek(0, os.SEEK_END) - MAX_DUMP_BYTES, 0))
            into.append(file.read().decode(errors="replace"))


def _refusal(stage: str, error: Exception) -> FuselensError:
    """nvFuser's messages end in a C++ stack trace."""
    words = re.split(r"\n(?:Exception raised from|frame #0)|Invoked with", describe(error))[0].strip()
    return FuselensError(f"{stage}: {words[:_MAX_MESSAGE_LENGTH]}", INTERNAL)


class _Definer:
    """Stands for `fd` in a printed Definition. It passes each call on, and notes nvFuser's number for each result."""

    def __init__(self, fd: Any, statements: list[dict[str, Any]]) -> None:
        # The Definition's value for each of nvFuser's tensors that a call returned, in ascending order.
        self.values: dict[int, int] = {}
        self._fd = fd
        self._statements = iter(statements)
        self._latest = -1

    @property
    def ops(self) -> _Definer:
        return self

    def __getattr__(self, op: str) -> Callable[..., Any]:
        return partial(self._call, op)

    def _call(self, op: str, /, *operands: Any, **options: Any) -> Any:
        statement = next(self._statements)
        try:
            result = self._forward(op, operands, options)
        except Exception as error:
            raise _refusal(f"it refuses `{op}` at line {statement.get('line', 0)}", error) from None
        results = result if isinstance(result, tuple | list) else [result]
        numbers = [(RESULT.match(str(tensor)), value) for tensor, value in zip(results, statement.get("results", ()))]  # noqa: B905
        for number, value in sorted((int(found[1]), value) for found, value in numbers if found):
            if number > self._latest:
                self.values[number], self._latest = value, number
        return result

    def _forward(self, op: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if op != "add_output":
            return getattr(self._fd if op.startswith("define_") else self._fd.ops, op)(*operands, **options)
        # nvFuser takes an output's layout only as an op.
        order = options.pop("stride_order", None)
        output = self._fd.ops.stride_order(operands[0], order) if order else operands[0]
        return self._fd.add_output(output, *operands[1:], *options.values())


class NvfuserPeer(BoundTensors):
    def __init__(self, text: str, source: str, inputs: list[TensorAt], on_gpu: bool) -> None:
        """`text` is the Definition as Fuselens prints it, and `source` is its Case in JSON."""
        nvfuser = load_nvfuser()
        if on_gpu:
            _start_nvfuser()
        super().__init__(inputs, on_gpu)
        case = json.loads(source)
        statements = case["definition"]["statements"]
        self._version = str(nvfuser.__version__)
        self._arguments = self._with_scalars(statements, case.get("inputs", []))
        self._log: list[str] = []
        self._has_run = False

        # The text holds only op names, numbers and generated variables, and nothing that a script wrote.
        names = SimpleNamespace(FusionDefinition=nvfuser.FusionDefinition, DataType=nvfuser.DataType)
        defined: dict[str, Any] = {}
        exec(compile(text, "<definition>", "exec", dont_inherit=True), vars(names), defined)
        with _captured_output([]):
            self._fd = nvfuser.FusionDefinition()
            definer = _Definer(self._fd.__enter__(), statements)
            try:
                defined.popitem()[1](definer)
            finally:
                self._fd.__exit__(None, None, None)
        self._values = definer.values

    def _with_scalars(self, statements: list[dict[str, Any]], recipes: list[dict[str, Any]]) -> list[Any]:
        declared = [
            statement["op"]
            for statement in statements
            if statement["op"].startswith("define_") and statement.get("arguments", {}).get("value") is None
        ]
        tensors = iter(self.inputs)
        arguments = []
        for op, recipe in zip(declared, recipes, strict=True):
            value = decode_argument(recipe["scalar"], {}) if "scalar" in recipe else next(tensors)
            is_cpu_tensor = "scalar" in recipe and op == "define_tensor"
            arguments.append(torch.tensor(value, dtype=DTYPES[recipe["type"]]) if is_cpu_tensor else value)
        return arguments

    def compile(self) -> bool:
        """nvFuser compiles only as it executes."""
        try:
            with _captured_output(self._log):
                self._outputs = self._fd.execute(self._arguments)
        except Exception as error:
            raise _refusal("it fails in `execute`", error) from None
        self._has_run = True
        return True

    def execute(self) -> None:
        self._outputs = []  # This frees the previous outputs, so that the new ones can reuse their memory.
        self._outputs = self._fd.execute(self._arguments)

    def describe(self, outline: str, launches: list[LaunchFacts]) -> str:
        with _captured_output([]):
            cuda = self._fd.fec.get_cuda_kernel(self._arguments) if self._has_run else ""
        recording = read_live_log("".join(self._log), cuda)
        recording.version = self._version
        self._give_values(recording)
        return live_answer(outline, recording, "ran", launches, "NVFUSER_DUMP")

    def _give_values(self, recording: Recording) -> None:
        """A number that no call returned belongs to the next call. The highest come from nvFuser's own passes."""
        numbers = [*self._values]
        kinds = kinds_of(recording.ops)
        for name, op in recording.ops.items():
            position = bisect_left(numbers, op.rank)
            if position < len(numbers) and (numbers[position] == op.rank or kinds[name] not in IDLE_KINDS):
                op.values = (self._values[numbers[position]],)

    def close(self) -> None:
        self._fd, self._arguments = None, []
        super().close()
