"""Reads what nvFuser prints under NVFUSER_DUMP: its segments, the segmenter's log, parameters, CUDA and launches."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from itertools import pairwise

from fuselens.dumps.launches import period_of, scheduler_of
from fuselens.dumps.lines import lines_of
from fuselens.dumps.nvfuser_ir import RESULT, TENSOR, declared_tensor, ops_of
from fuselens.dumps.nvfuser_refusals import Merge, explain_cuts, why_segmented
from fuselens.dumps.recording import Cut, Dim3, Kernel, Recording, Segment
from fuselens.source.landmarks import NVFUSER

_REFUSAL = re.compile(r"Scheduler _(\w{1,40})_ \*\*\*rejected\*\*\* because ?: ?(.*)")
_ACCEPTANCE = re.compile(r"\*\*\*Accepted\*\*\* as: (\w{1,40})")
_GROUP = re.compile(r"g\{\((\w{1,40})\)")
# In the list that precedes the groups' details, older versions name no scheduler.
_LISTED_GROUP = re.compile(r" *(\w{1,40})\{\d[\d, ]*\}")
_EXPRESSION_NUMBER = re.compile(r"\(\d+\)")
_DECLARED = re.compile(rf"{TENSOR.pattern}(?:,? \w{{1,40}}$)?")
_PARAMETERS = re.compile(r"=====+ (\w{1,40}) Parameters =+")
_KERNEL_HEADING = re.compile(r"======= Codegen output for kernel: (\w{1,200}) =+")
_KERNEL_NAME = re.compile(r"nvfuser_\w+_(f\d+_c\d+_r\d+)_g(\d{1,9})")
_LAUNCH = re.compile(
    "Launch Parameters: "
    + "".join(rf"{what}Dim\.{axis} = (-1|\d{{1,10}}), " for what in ("Block", "Grid") for axis in "xyz")
    + r"Smem Size = (\d{1,10})"
)
_MAX_PARAMETER_LENGTH = 300
# A kernel is sought among this many groups that have no id, which keeps the work linear.
_MAX_GROUPS_SEARCHED = 256
# The heading under which each scheduler prints its parameters.
_HEADINGS = {
    **dict.fromkeys(("reduction", "inner_persistent", "outer_persistent", "inner_outer_persistent"), "Reduction"),
    **{name: name.title() for name in ("pointwise", "transpose", "resize", "matmul")},
}
# Each option of NVFUSER_DUMP, and what a log lacks without it.
_OPTIONS = {
    "segmented_fusion": "segments",
    "segmenter_logging": "reasons for its cuts",
    "cuda_kernel": "CUDA",
    "launch_param": "launch configurations",
}


@dataclass
class _Section:
    """The lines about one fusion, sorted by the option that printed them."""

    merges: list[Merge] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    # Each group's scheduler. The groups' details follow in the same order.
    listed: list[str] = field(default_factory=list)
    groups: list[list[str]] = field(default_factory=list)
    # Whether the first and the last line of the segments' dump were seen.
    has_start: bool = False
    has_end: bool = False
    parameters: list[tuple[str, list[str]]] = field(default_factory=list)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    launches: list[re.Match[str]] = field(default_factory=list)


def read_nvfuser_log(text: str) -> list[Recording]:
    """Returns a Recording for each fusion in the log, with notes on the parts that it lacks."""
    recordings = []
    for section in _sections(lines_of(text, NVFUSER)):
        recording = _recording(section)
        reason = "" if recording.segments else why_segmented(section.merges)
        recording.notes += [reason] if reason else []
        _note_missing_parts(recording, section)
        recordings += [recording] if recording.segments or reason else []
    return recordings


def read_live_log(text: str, cuda: str) -> Recording:
    """`text` is about one fusion, and `cuda` holds the source of all its kernels."""
    section = next(iter(_sections(text.split("\n"))), _Section())
    for source in re.split(r"^(?=// Codegen generated code$)", cuda, flags=re.MULTILINE):
        if name := re.search(r"__global__ void .*?\b(nvfuser_\w+)\(", source):
            section.kernels[name[1]] = Kernel(name[1], source.strip() + "\n")
    return _recording(section)


def _sections(lines: list[str]) -> list[_Section]:
    sections = [_Section()]
    position = 0
    while position < len(lines):
        line, section = lines[position], sections[-1]
        position += 1
        has_run = bool(section.listed or section.groups or section.kernels or section.launches)
        if line.startswith("***Runtime***: Try to schedule fusion un-segmented"):
            sections += [_Section()] * (has_run or bool(section.merges))
            sections[-1].merges.append(Merge(None))
        elif line.startswith("**Segmenter** Considering fusion"):
            body, position = _block(lines, position, r"Scheduler _|\*\*")
            section.merges.append(Merge({f"T{int(found[1])}" for found in map(RESULT.match, body) if found}))
        elif (refusal := _REFUSAL.match(line)) and section.merges:
            section.merges[-1].refusals.setdefault(refusal[1], refusal[2])
        elif (acceptance := _ACCEPTANCE.match(line)) and section.merges:
            section.merges[-1].accepted_as = acceptance[1]
        elif line == "Inputs:":
            body, position = _block(lines, position, r"\S|$")
            section.inputs = section.inputs or [found[0] for found in map(_DECLARED.search, body) if found]
        elif re.match(r"Segmented_Fusion ?\{", line):
            sections += [_Section()] * has_run
            sections[-1].has_start = True
        elif line.startswith("} //Segmented_Fusion"):
            section.has_end = True
        elif line == "groups:" and not has_run:
            body, position = _block(lines, position, r"edges:|group details:|g\{\(|```")
            section.listed = [found[1] for found in map(_LISTED_GROUP.fullmatch, body) if found]
        elif _GROUP.match(line):
            body, position = _block(lines, position, r"\}|g\{|=====|\*\*")
            section.groups.append([line, *body])
        elif heading := _PARAMETERS.match(line):
            body, position = _block(lines, position, r"=====|\*\*|```")
            section.parameters.append((heading[1], body))
        elif heading := _KERNEL_HEADING.match(line):
            body, position = _block(lines, position, r"=====|```")
            if section.kernels and _runtime_of(heading[1]) != _runtime_of(next(iter(section.kernels))):
                sections.append(_Section())
            sections[-1].kernels[heading[1]] = Kernel(heading[1], _kernel_source(body))
        elif launch := _LAUNCH.match(line):
            section.launches.append(launch)
    return sections


def _block(lines: list[str], start: int, end_pattern: str) -> tuple[list[str], int]:
    """Returns the lines from `start` to the first that matches `end_pattern`, and the position of that one."""
    ends = re.compile(end_pattern).match
    end = next((position for position in range(start, len(lines)) if ends(lines[position])), len(lines))
    return lines[start:end], end


def _kernel_source(body: list[str]) -> str:
    """A kernel's closing brace stands alone. Where a log was cut short, what follows the source is not part of it."""
    is_code = [line.startswith((" ", "/", "#", "__", "}", "extern ", "namespace ")) or not line for line in body]
    end = body.index("}") + 1 if "}" in body else len(body)
    return "\n".join(line for line, keeps in zip(body[:end], is_code, strict=False) if keeps).strip() + "\n"


def _runtime_of(kernel_name: str) -> str:
    return found[1] if (found := _KERNEL_NAME.fullmatch(kernel_name)) else ""


def _recording(section: _Section) -> Recording:
    recording = Recording("nvfuser", has_input_order=bool(section.inputs))
    for declared in section.inputs:
        if found := TENSOR.match(declared):
            recording.add_op(declared_tensor(found))
    group_ids, group_texts = {}, []
    for body in section.groups:
        segment, group_id, understood = _segment(recording, body)
        recording.segments.append(segment)
        group_ids[group_id] = segment
        group_texts.append("\n".join(understood))
    _add_cuts(recording)
    recording.segments += [_bare_segment(name) for name in section.listed[len(section.groups) :]]
    is_ordered = _sort_as_launched(recording, group_ids)
    used = explain_cuts(recording, section.merges)
    whole = next((merge for merge in section.merges if merge.ops is None and merge.accepted_as), None)
    if whole and not recording.segments and not section.kernels:
        recording.segments.append(Segment(whole.accepted_as))
        used.append(whole.text([]))
    described = len(recording.segments)
    _add_kernels(recording, section, group_ids)
    if (is_ordered and section.groups and described == len(recording.segments)) or len(recording.segments) <= 1:
        _add_parameters(recording, section)
        _add_launches(recording, section)
    else:
        recording.notes.append("The segments are listed as the log has them, which may not be their launch order.")
    inputs = "".join(f"\n  {declared}" for declared in section.inputs)
    segments = ["Segmented_Fusion{", *group_texts, "} //Segmented_Fusion"] if group_texts else []
    recording.dump = "\n".join([*used, *([f"Inputs:{inputs}"] if inputs else []), *segments, ""])
    return recording


def _bare_segment(listed_name: str) -> Segment:
    calls = {"expr_eval": "ATen evaluates it", "no_op": "Nothing is run"}
    return Segment("unknown" if listed_name == "g" else listed_name, library_call=calls.get(listed_name, ""))


def _segment(recording: Recording, body: list[str]) -> tuple[Segment, int | None, list[str]]:
    """Returns a group's Segment and its id, and the lines that were understood."""
    segment = _bare_segment(body[0][len("g{(") :].partition(")")[0])
    group_id, listing, understood = None, "", [body[0]]
    expression: list[str] = []
    dtypes: dict[str, str | None] = {}
    for line in body[1:]:
        if found := re.fullmatch(r"group id: (\d{1,9})", line):
            group_id = int(found[1])
        elif line in ("inputs:", "outputs:"):
            listing = line
        elif listing and _is_listed(line) and (found := TENSOR.match(line.lstrip())):
            tensor = declared_tensor(found)
            dtypes[tensor.name] = tensor.dtype
            if listing == "inputs:":
                recording.add_op(tensor)
            (segment.reads if listing == "inputs:" else segment.writes).append(tensor.name)
        elif _EXPRESSION_NUMBER.fullmatch(line):
            ops = ops_of(" ".join(expression))
            for op in ops:
                recording.add_op(op)
            segment.ops += [op.name for op in ops]
            understood += [*expression, line] if ops else []
            expression = []
            continue
        else:
            listing = "" if RESULT.match(line) else listing
            if (expression and line.startswith(" ")) or RESULT.match(line):
                expression.append(line)
            continue
        understood.append(line)
    segment.writes = [name for name in segment.writes if name in recording.ops]
    for name in segment.writes:
        recording.ops[name].dtype = recording.ops[name].dtype or dtypes[name]
    if segment.scheduler == "expr_eval" and segment.ops:
        segment.library_call += ": " + ", ".join(dict.fromkeys(recording.ops[name].kind for name in segment.ops))
    return segment, group_id, [*understood, "}"]


def _is_listed(line: str) -> bool:
    """Until 2024 a group's inputs and outputs were not indented, and differed from a result only by their dtype."""
    return line.startswith(" ") or (line[-1:] != "]" and _DECLARED.fullmatch(line) is not None)


def _add_cuts(recording: Recording) -> None:
    producers: dict[str, Segment] = {}
    for consumer in recording.segments:
        crossing = defaultdict(list)
        for name in dict.fromkeys(consumer.reads):
            if name in producers:
                crossing[producers[name]].append(name)
        for producer, names in crossing.items():
            recording.cuts.append(Cut(producer, consumer, names))
        producers.update(dict.fromkeys(consumer.writes, consumer))


def _sort_as_launched(recording: Recording, group_ids: dict[int | None, Segment]) -> bool:
    """Returns whether the order is known. nvFuser runs its groups breadth first, and otherwise by their ids."""
    ids = {segment: number for number, segment in group_ids.items() if number is not None}
    if len(ids) < len(recording.segments):
        edges = {(cut.producer, cut.consumer) for cut in recording.cuts}
        return edges.issuperset(pairwise(recording.segments))
    waits = Counter(cut.consumer for cut in recording.cuts)
    consumers = defaultdict(list)
    for cut in sorted(recording.cuts, key=lambda cut: ids[cut.consumer]):
        consumers[cut.producer].append(cut.consumer)
    queue = deque(sorted((segment for segment in ids if not waits[segment]), key=ids.__getitem__))
    recording.segments = []
    while queue:
        recording.segments.append(queue.popleft())
        for consumer in consumers[recording.segments[-1]]:
            waits[consumer] -= 1
            queue += [] if waits[consumer] else [consumer]
    return True


def _add_kernels(recording: Recording, section: _Section, group_ids: dict[int | None, Segment]) -> None:
    """A kernel's name ends in its group's id, where the log gives ids."""
    numbered = {segment for number, segment in group_ids.items() if number is not None}
    unnumbered = [segment for segment in recording.segments if segment not in numbered and not segment.library_call]
    count = len(recording.segments)
    for kernel in section.kernels.values():
        found = _KERNEL_NAME.fullmatch(kernel.name)
        segment = group_ids.get(int(found[2])) if found else None
        if segment is None or segment.kernel or segment.scheduler != scheduler_of(kernel.name):
            segment = _only_segment_for(kernel, unnumbered[:_MAX_GROUPS_SEARCHED])
        if segment is None:
            segment = Segment(scheduler_of(kernel.name))
            recording.segments.append(segment)
        segment.kernel, segment.library_call = kernel, ""
    if any(not segment.kernel for segment in unnumbered) and any(
        segment.kernel for segment in recording.segments[count:]
    ):
        recording.notes.append("The log does not say which group each kernel is for, so some segments appear twice.")


def _only_segment_for(kernel: Kernel, segments: list[Segment]) -> Segment | None:
    """The scheduler in the kernel's name may tell. Otherwise its parameters do, as they name a group's inputs."""
    scheduler = scheduler_of(kernel.name)
    fitting = [each for each in segments if not each.kernel and scheduler in (each.scheduler, "unknown")]
    if len(fitting) > 1 or scheduler == "unknown":
        parameters = {*re.findall(r"\bT\d+\b", kernel.source.partition("{")[0])}
        fitting = [each for each in fitting if each.reads and parameters.issuperset(each.reads)]
        if len(fitting) > 1:
            fitting = [each for each in fitting if not parameters.isdisjoint(each.writes)]
    return fitting[0] if len(fitting) == 1 else None


def _add_parameters(recording: Recording, section: _Section) -> None:
    """Parameters are printed in launch order with no name, so they are used only if none is missing."""
    for heading in set(_HEADINGS.values()):
        segments = [segment for segment in recording.segments if _HEADINGS.get(segment.scheduler) == heading]
        bodies = [body for name, body in section.parameters if name == heading]
        for segment, body in zip(segments, bodies, strict=False) if len(segments) == len(bodies) else ():
            lines = (line.strip() for line in body if not line.startswith(("Launch Param", "Compile Param", "Tag:")))
            segment.why = "; ".join(line for line in lines if line and len(line) <= _MAX_PARAMETER_LENGTH)


def _add_launches(recording: Recording, section: _Section) -> None:
    """A launch has no name either. Each execution prints one for each kernel, in the order of the segments."""
    texts = [launch[0] for launch in section.launches]
    if texts and not recording.segments:
        recording.segments = [Segment("unknown") for _ in range(period_of(texts))]
    launched = [segment for segment in recording.segments if not segment.library_call]
    if not launched or len(section.launches) < len(launched) or len(section.launches) % len(launched):
        return
    for segment, launch in zip(launched, section.launches, strict=False):
        segment.kernel = segment.kernel or Kernel(f"{segment.scheduler} kernel")
        segment.kernel.block, segment.kernel.grid = _dim3(launch, 1), _dim3(launch, 4)
        segment.kernel.shared_bytes = int(launch[7])


def _dim3(launch: re.Match[str], first: int) -> Dim3:
    """An unused axis is printed as -1."""
    return abs(int(launch[first])), abs(int(launch[first + 1])), abs(int(launch[first + 2]))


def _is_unsegmented(section: _Section) -> bool:
    """nvFuser prints no segments for a fusion that one scheduler takes whole."""
    return any(merge.ops is None and merge.accepted_as for merge in section.merges)


def _note_missing_parts(recording: Recording, section: _Section) -> None:
    kernels = [segment.kernel or Kernel("") for segment in recording.segments if not segment.library_call]
    is_present = {
        "segmented_fusion": (section.has_start and section.has_end) or _is_unsegmented(section),
        "segmenter_logging": bool(section.merges) or len(recording.segments) == 1,
        "cuda_kernel": all(kernel.source.endswith("\n}\n") for kernel in kernels),
        "launch_param": all(kernel.grid for kernel in kernels),
    }
    if missing := [part for option, part in _OPTIONS.items() if not is_present[option]]:
        recording.notes.append(
            f"The log lacks some or all of nvFuser's {', '.join(missing)}. To record everything, run the script with "
            f"NVFUSER_DUMP={','.join(_OPTIONS)} NVFUSER_DISABLE=parallel_compile."
        )
