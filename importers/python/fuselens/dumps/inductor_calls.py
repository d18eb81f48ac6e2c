"""Follows the buffers through Inductor's `call` function, to find which launch reads what another wrote."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from fuselens.dumps.fx_fragments import DTYPES, SOURCE_NODES, names_in, sizes_in
from fuselens.dumps.kernel_parameters import Parameter
from fuselens.dumps.recording import bytes_of

# A statement is parsed only up to this length, since Python's parser recurses.
_MAX_STATEMENT_LENGTH = 20_000
_LIBRARY_CALL = re.compile(r"(extern_kernels|torch\.ops|aten|inductor_ops)\.[\w.]+|\w+\.copy_")
# A buffer is traced to only this many of its latest writers, which keeps the work linear.
_MAX_WRITERS = 64


@dataclass(eq=False)
class Call:
    """One launch of a generated kernel, or one library call."""

    target: str
    text: str
    source_nodes: list[str]
    is_generated: bool
    # The graph's inputs that it reads, and the earlier calls whose results it reads, each with the bytes of those.
    inputs: list[str] = field(default_factory=list)
    producers: dict[Call, list[int | None]] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)


@dataclass
class _Memory:
    bytes: int | None = None
    input: str | None = None
    writers: list[tuple[Call, int | None]] = field(default_factory=list)
    # It has been given a new name, and still holds what was written under the old one.
    is_reused: bool = False


class CallReader:
    def __init__(self, parameters: dict[str, list[Parameter]]) -> None:
        """`parameters` holds those of each generated kernel."""
        self.calls: list[Call] = []
        self.inputs: dict[str, tuple[int, ...] | None] = {}
        self.skipped_launches = 0
        self._parameters = parameters
        self._memory: dict[str, _Memory] = {}
        self._view_bytes: dict[str, int | None] = {}
        self._source_nodes: list[str] = []

    def read(self, line: str) -> bool:
        """Returns whether the line was understood."""
        if comment := SOURCE_NODES.fullmatch(line):
            self._source_nodes = names_in(comment[1])
            return True
        text = line.strip()
        try:
            statement = ast.parse(text).body[0] if 0 < len(text) <= _MAX_STATEMENT_LENGTH else None
            return isinstance(statement, ast.Assign | ast.Expr) and self._read_statement(statement, text)
        except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
            self.skipped_launches += ".run(" in text or "extern_kernels." in text
            return False

    def _read_statement(self, statement: ast.Assign | ast.Expr, text: str) -> bool:
        value = statement.value
        results = _names(statement.targets[0]) if isinstance(statement, ast.Assign) else []
        function = ast.unparse(value.func) if isinstance(value, ast.Call) else ""
        if isinstance(value, ast.Name) and value.id == "args":
            for name in results:
                if name not in self._memory:
                    self._memory[name], self.inputs[name] = _Memory(input=name), None
        elif isinstance(value, ast.Call) and function == "assert_size_stride" and len(value.args) > 1:
            if (name := ast.unparse(value.args[0])) in self.inputs:
                self.inputs[name] = _sizes(value.args[1])
        elif isinstance(value, ast.Call) and function.startswith("empty") and results and value.args:
            dtype = re.search(r"torch\.(\w+)\)", text)
            self._memory[results[0]] = _Memory(bytes_of(DTYPES.get(dtype[1]) if dtype else None, _sizes(value.args[0])))
        elif isinstance(value, ast.Call) and function.removesuffix(".run") in self._parameters:
            self._launch(function.removesuffix(".run"), value, text)
        elif isinstance(value, ast.Call) and _LIBRARY_CALL.fullmatch(function):
            self._call_library(function, value, results, text)
        elif results and function in ("", "reinterpret_tensor", "copy_misaligned") and (old := self._buffer(value)):
            self._rename(results[0], old, is_reuse=text.endswith("# reuse"))
        else:
            self.skipped_launches += function.endswith(".run")
            return False
        return True

    def _buffer(self, argument: ast.expr) -> str | None:
        return next((name for name in _names(argument) if name in self._memory), None)

    def _rename(self, name: str, old: str, is_reuse: bool) -> None:
        memory = self._memory[old]
        if not is_reuse:
            # One piece of a concatenation is smaller than its memory.
            self._memory[name], self._view_bytes[name] = memory, None
        elif memory.is_reused:
            self._memory[name] = _Memory(memory.bytes)
        else:
            self._memory[name] = _Memory(memory.bytes, memory.input, memory.writers[:], is_reused=True)

    def _begin(self, target: str, text: str, is_generated: bool) -> Call:
        self.calls.append(Call(target, text, self._source_nodes, is_generated))
        self._source_nodes = []
        return self.calls[-1]

    def _launch(self, kernel: str, value: ast.Call, text: str) -> None:
        call = self._begin(kernel, text, is_generated=True)
        parameters = self._parameters[kernel]
        given = dict(zip((parameter.name for parameter in parameters), value.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in value.keywords if keyword.arg}
        stored = []
        for parameter, is_read, is_written in parameters:
            if name := self._buffer(given[parameter]) if parameter in given else None:
                memory = self._memory[name]
                if not is_read and not is_written:
                    # The kernel hands it to a helper. A buffer that holds nothing yet can only be a result.
                    is_written = memory.is_reused or not (memory.writers or memory.input)
                    is_read = not is_written
                if is_read:
                    self._load(call, name)
                stored += [name] * is_written
        for name in stored:
            self._store(call, name)

    def _call_library(self, function: str, value: ast.Call, results: list[str], text: str) -> None:
        call = self._begin(function, text, is_generated=False)
        outputs = [self._buffer(keyword.value) for keyword in value.keywords if keyword.arg == "out"]
        operands = [value.func, *value.args, *(keyword.value for keyword in value.keywords if keyword.arg != "out")]
        loaded = [name for operand in operands for name in _names(operand) if name in self._memory]
        for name in dict.fromkeys(loaded):
            self._load(call, name)
        self._memory.update({name: _Memory() for name in results})
        # A call with neither a result nor `out` writes in place.
        for name in filter(None, [*results, *outputs] or loaded[:1]):
            self._store(call, name)

    def _load(self, call: Call, name: str) -> None:
        memory = self._memory[name]
        if memory.input:
            call.inputs.append(memory.input)
        for writer, size in memory.writers[-_MAX_WRITERS:]:
            call.producers.setdefault(writer, []).append(size)

    def _store(self, call: Call, name: str) -> None:
        memory = self._memory[name]
        if memory.is_reused:
            memory.writers, memory.input, memory.is_reused = [], None, False
        memory.writers.append((call, self._view_bytes.get(name, memory.bytes)))
        call.written.append(name)


def _names(expression: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(expression) if isinstance(node, ast.Name)]


def _sizes(expression: ast.expr) -> tuple[int, ...] | None:
    if not isinstance(expression, ast.Tuple):
        return None
    return sizes_in(",".join(str(size.value) if isinstance(size, ast.Constant) else "?" for size in expression.elts))
