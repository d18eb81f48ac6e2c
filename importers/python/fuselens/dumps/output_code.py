"""Reads the modules that Inductor generates: an `output_code.py`, or a log under TORCH_LOGS=output_code."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from fuselens.dumps.fx_fragments import DTYPES, Fragment, kind_of
from fuselens.dumps.inductor_calls import Call, CallReader
from fuselens.dumps.kernel_parameters import SIGNATURE, is_handwritten, parameters_of
from fuselens.dumps.launches import scheduler_of
from fuselens.dumps.lines import lines_of
from fuselens.dumps.recording import Cut, Kernel, Op, Recording, Segment
from fuselens.source.cleaning import indentation
from fuselens.source.landmarks import INDUCTOR

_DEFINITION = re.compile(r"(\w{1,400}) = async_compile\.(triton|cpp\w*)\(.*'''")
_CALL_FUNCTION = re.compile(r"( *)def (call|partition_\d+)\((self, )?args\):")
_BODY_END = re.compile(r" *(def |class |# AOT ID: |```)")
# Any other line that is not indented was printed into a Triton kernel's source by something else.
_TRITON_LINE = re.compile(r"$|[ #@)]|(import|from|def) |triton_helpers\.|\w+(: [\w.]+)? = ")
_EXAMPLE_INPUT = re.compile(r" +(\w+) = rand_strided\(.*dtype=torch\.(\w+)\)")
_SIZE_HINTS = re.compile(r"^ +size_hints=([^\n]{1,200}),$", re.MULTILINE)
_REDUCTIONS = ("sum", "prod", "max", "min", "any", "argmax", "argmin", "var_mean", "var", "prepare_softmax_online")
_SEVERAL_RESULTS = ("var_mean", "prepare_softmax_online", "max", "min", "sort", "topk", "slice", "frexp")
# These two bound the work for one operand, and are far above what Inductor writes.
_MAX_NODE_NAME_LENGTH = 200
_MAX_LIBRARY_OPERANDS = 64


@dataclass
class _Definition:
    source: str
    fragment: Fragment
    is_triton: bool


@dataclass
class _Module:
    kernels: dict[str, _Definition] = field(default_factory=dict)
    body: list[str] = field(default_factory=list)
    # Whether the body was read up to its `return`.
    is_whole: bool = False
    input_dtypes: dict[str, str | None] = field(default_factory=dict)
    # The lines that were understood, but for the source of the kernels that Inductor wrote.
    understood: list[str] = field(default_factory=list)


def read_output_code(text: str) -> list[Recording]:
    """Returns a Recording for each module in the text."""
    recordings = [_Builder(module).recording for module in _modules(lines_of(text, INDUCTOR))]
    return [recording for recording in recordings if recording.segments]


def source_nodes_of_ops(text: str) -> dict[str, str]:
    """Returns, for each ATen node of a module, the name of the source graph's node from which it came."""
    kernels = [kernel for module in _modules(text.split("\n")) for kernel in module.kernels.values()]
    return {name: source for kernel in kernels for name, source in kernel.fragment.sources.items()}


def _modules(lines: list[str]) -> list[_Module]:
    modules, fragment = [_Module()], Fragment()
    body_indent: int | None = None
    remaining = iter(lines)
    for line in remaining:
        if body_indent is not None and not modules[-1].is_whole and not _BODY_END.match(line):
            # A warning may stand between two lines of the body.
            if indentation(line) > body_indent:
                modules[-1].body.append(line)
                modules[-1].is_whole = line.lstrip().startswith("return ")
            continue
        body_indent = None
        if line.startswith("# AOT ID: ") or (line.startswith("async_compile = ") and modules[-1].body):
            modules.append(_Module())
        elif line.startswith("# kernel path: "):
            fragment = Fragment()
        elif line.startswith("#") and fragment.read(line):
            modules[-1].understood.append(line)
        elif found := _DEFINITION.fullmatch(line):
            source = []
            while not (inner := next(remaining, "'''")).startswith(("'''", "```")):
                source += [inner] if found[2] != "triton" or _TRITON_LINE.match(inner) else []
            # A source that was cut short cannot be told from the log after it.
            whole = "\n".join(source).strip() + "\n" if inner != "'''" else ""
            modules[-1].kernels[found[1]] = _Definition(whole, fragment, found[2] == "triton")
            signature = SIGNATURE.search(whole)
            needed = [whole] if is_handwritten(whole) else [signature[0]] if signature else []
            modules[-1].understood += [line, *needed, "''')"]
            fragment = Fragment()
        elif found := _CALL_FUNCTION.fullmatch(line):
            body_indent, modules[-1].is_whole = len(found[1]), False
        elif found := _EXAMPLE_INPUT.fullmatch(line):
            modules[-1].input_dtypes[found[1]] = DTYPES.get(found[2])
            modules[-1].understood.append(line)
    return modules


def _without_loaded(fragment: Fragment, results: set[str]) -> list[str]:
    """The second half of a split reduction lists the first half's ops too, although it only loads their result."""
    loaded = {op.name for op in fragment.loaded} & results
    is_used = {operand for op in fragment.ops for operand in op.operands}
    is_needed = {*fragment.stored}
    kept = []
    for op in reversed(fragment.ops):
        if op.name in is_needed or op.name not in is_used:
            kept += [op.name] if op.name not in loaded or op.kind in _REDUCTIONS else []
            is_needed.update(() if op.name in loaded else op.operands)
    return [*dict.fromkeys(reversed(kept))]


class _Builder:
    """Makes a segment of each launch, and joins the kernels' fragments into one graph."""

    def __init__(self, module: _Module) -> None:
        self.recording = Recording("inductor")
        self._module = module
        self._segments: dict[Call, Segment] = {}
        # The ops behind the names that the comments give to buffers and to the parts of a result.
        self._aliases: dict[str, str] = {}
        self._launched: set[str] = set()

        reader = CallReader({name: parameters_of(kernel.source) for name, kernel in module.kernels.items()})
        body = [f"    {line.strip()}" for line in module.body if reader.read(line)]
        ending = ["    return ()"] if module.is_whole else []
        self.recording.dump = "\n".join([*module.understood, "def call(args):", *body, *ending, ""])
        self._add_inputs(reader.inputs)
        for call in reader.calls or [Call(name, "", [], is_generated=True) for name in module.kernels]:
            self._add(call)
        if not reader.calls:
            self.recording.notes.append(
                "The module's `call` function is missing, so the launch order, the library calls and the cuts are not "
                "known. TORCH_COMPILE_DEBUG=1 saves the whole of each output_code.py."
            )
        elif not module.is_whole:
            self.recording.notes.append(
                "The module's `call` function is cut short, so its later launches are missing. TORCH_COMPILE_DEBUG=1 "
                "saves the whole of each output_code.py."
            )
        if reader.skipped_launches:
            self.recording.notes.append(
                f"{reader.skipped_launches} of its launches were not understood, and are left out."
            )
        elif module.is_whole and reader.calls and all(call.is_generated for call in reader.calls):
            self.recording.launch_count = len(reader.calls)

    def _add_inputs(self, shapes: dict[str, tuple[int, ...] | None]) -> None:
        loaded = {op.name: op for kernel in self._module.kernels.values() for op in kernel.fragment.loaded}
        for name, shape in shapes.items():
            dtype = self._module.input_dtypes.get(name) or (loaded[name].dtype if name in loaded else None)
            # A size that is an argument of its own has no shape.
            if shape is not None or name in loaded or name in self._module.input_dtypes:
                shape = loaded[name].shape if shape is None and name in loaded else shape
                self.recording.add_op(Op(name, "input", f"{name} = input", [], dtype, shape))

    def _add(self, call: Call) -> None:
        segment = self._segments[call] = Segment("extern", source_nodes=call.source_nodes, buffers=call.written)
        self.recording.segments.append(segment)
        segment.reads = [name for name in call.inputs if name in self.recording.ops]
        if call.is_generated:
            self._add_kernel(call, segment)
        else:
            self._add_library_call(call, segment)
        reads = {*segment.reads}
        reductions = {name for name in segment.ops if self.recording.ops[name].kind in _REDUCTIONS}
        for earlier, sizes in call.producers.items():
            producer = self._segments[earlier]
            total = None if None in sizes else sum(size or 0 for size in sizes)
            cut = Cut(producer, segment, [name for name in producer.writes if name in reads], total)
            if library := segment.library_call or producer.library_call:
                cut.reason = f"{library.partition('(')[0]} is a library call, which shares no kernel."
            elif own := [k.name for k in (segment.kernel, producer.kernel) if k and is_handwritten(k.source or "")]:
                cut.reason = f"{own[0]} is a handwritten Triton kernel, which is launched as it is."
            elif split := [name for name in cut.tensors if name in reductions]:
                cut.blamed, cut.tensors = split, [name for name in cut.tensors if name not in reductions]
                cut.reason = (
                    "The reduction is split in two: one kernel writes partial results, and the next combines them."
                )
            self.recording.cuts.append(cut)

    def _add_library_call(self, call: Call, segment: Segment) -> None:
        segment.library_call = call.text[call.text.find(call.target) :]
        ops = self.recording.ops
        for earlier, sizes in call.producers.items():
            written = self._segments[earlier].writes
            # A kernel with one buffer stores its last result there. The others that it lists never reach memory.
            is_only = len(earlier.written) == 1
            segment.reads += written[-1:] if is_only else [name for name in written if ops[name].bytes in sizes]
        name = f"call {len(self.recording.segments) - 1}"
        rank = len(self.recording.segments)
        self.recording.add_op(Op(name, kind_of(call.target), call.text, segment.reads[:], rank=rank))
        segment.ops, segment.writes = [name], [name]

    def _add_kernel(self, call: Call, segment: Segment) -> None:
        definition = self._module.kernels[call.target]
        segment.scheduler = scheduler_of(call.target) if definition.is_triton else "C++"
        segment.kernel = Kernel(call.target, definition.source)
        if hints := _SIZE_HINTS.search(definition.source):
            segment.schedule["size_hints"] = hints[1]
        # A kernel that is launched again serves other ops, which its comments do not list.
        if call.target in self._launched:
            return
        self._launched.add(call.target)
        fragment = definition.fragment
        own = {op.name for op in fragment.ops}
        results = {name for earlier in call.producers for name in self._segments[earlier].writes}
        unnamed = [self._segments[earlier] for earlier in call.producers if not earlier.is_generated]
        own_names = own.union(fragment.stored)
        for op in fragment.loaded:
            if op.name not in own_names:
                self._name_library_result(op, unnamed)
        # The comments leave some views out. If only one loaded tensor has no user, such a view must be of that one.
        named = {name for op in fragment.ops for name in op.operands}
        unused = {
            self._resolved(op.name) for op in fragment.loaded if op.name not in named and op.name not in own_names
        }
        viewed = unused.pop() if len(unused) == 1 else None
        several: str | None = None
        for op in fragment.ops:
            for name in op.operands:
                # The parts of a result are taken right after it, and the comments leave that step out.
                if several and name.startswith("getitem") and not self._resolved(name):
                    self._aliases[name] = several
                elif name not in own:
                    self._name_library_result(Op(name, "input"), unnamed)
            operands = [self._resolved(name) or viewed for name in op.operands]
            self.recording.add_op(replace(op, operands=[*filter(None, operands)]))
            several = op.name if op.kind in _SEVERAL_RESULTS else several
        for name in fragment.stored:
            if several and name.startswith("getitem") and not self._resolved(name):
                self._aliases[name] = several
        segment.ops = _without_loaded(fragment, results)
        own = {*segment.ops}
        used = [self._resolved(op.name) for op in fragment.loaded]
        used += [
            operand
            for name in segment.ops
            if name not in results
            for operand in self.recording.ops[name].operands
            if operand not in own
        ]
        segment.reads = [*dict.fromkeys([*segment.reads, *(name for name in used if name in results)])]
        # A partial result has no node of its own, and older versions do not list what is stored.
        stored = [*dict.fromkeys(filter(None, map(self._resolved, fragment.stored)))]
        if len(stored) < len(fragment.stored) or not stored:
            is_used = {operand for name in segment.ops for operand in self.recording.ops[name].operands}
            stored += [name for name in segment.ops if name not in is_used]
        segment.writes = [*dict.fromkeys(stored)]

    def _resolved(self, name: str) -> str | None:
        return name if name in self.recording.ops else self._aliases.get(name)

    def _name_library_result(self, loaded: Op, calls: list[Segment]) -> None:
        """A library call's result is named after its op, as in `mm_1`, or is a part of the result of the only call."""
        if self._resolved(loaded.name) or not calls:
            return
        kind = kind_of(re.sub(r"(_default|_tensor)?(_\d+)?$", "", loaded.name[:_MAX_NODE_NAME_LENGTH]))
        results = [self.recording.ops[call.ops[0]] for call in calls[:_MAX_LIBRARY_OPERANDS]]
        named = [op for op in results if op.kind == kind and op.shape is None]
        if named or (len(results) == 1 and loaded.name.startswith("getitem")):
            result = (named or results)[0]
            self._aliases[loaded.name] = result.name
            if result.shape is None:
                result.dtype, result.shape = loaded.dtype, loaded.shape
