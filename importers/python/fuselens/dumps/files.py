"""`host.py dumps`: sets the dumps in some files beside the fusions that they came from."""

from __future__ import annotations

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace

from fuselens import MESSAGE_DESCRIPTOR
from fuselens.dumps.launches import join_launches
from fuselens.dumps.lines import texts_by_process
from fuselens.dumps.matching import definition_graph, match
from fuselens.dumps.nvfuser_log import read_nvfuser_log
from fuselens.dumps.output_code import read_output_code
from fuselens.dumps.profiles import read_nsys_rows, read_trace
from fuselens.dumps.recording import Recording
from fuselens.dumps.report import Json, add_recording, answer_alone, answer_to
from fuselens.errors import FuselensError, as_fuselens_error
from fuselens.source.files import decode
from fuselens.source.landmarks import INDUCTOR, NSYS, NVFUSER, fenced_traces

# A trace takes about ten times its size in memory while it is read.
MAX_DUMP_BYTES = 256 << 20
# Each recording is tried on each fusion, so only this many are kept from one file.
MAX_RECORDINGS = 200
_APART_NOTE = (
    "It matches no single fusion of the script, so it is shown apart. --against sets a compiler beside each fusion."
)
_FORMATS = "an NVFUSER_DUMP log, Inductor's output_code.py, a torch.profiler trace or rows of nsys's cuda_gpu_trace"


def import_dumps(pasted: str, paths: list[str]) -> int:
    """`pasted` is a script's own file, which need hold no dump; or it is empty."""
    with (
        open(MESSAGE_DESCRIPTOR, "rb", closefd=False) as incoming,
        open(MESSAGE_DESCRIPTOR, "w", encoding="utf-8") as outgoing,
    ):
        report = json.loads(incoming.readline())
        found: list[tuple[str, Recording]] = []
        ending: Json = {"type": "done"}
        for path in dict.fromkeys([pasted, *paths] if pasted else paths):
            try:
                found += [(os.path.basename(path), recording) for recording in _read_file(path, path == pasted)]
            except Exception as error:
                failure = as_fuselens_error(error)
                is_own = os.path.abspath(path) == report.get("script_path")
                place = "" if is_own else f"{path}{f':{failure.line}' if failure.line else ''}: "
                ending = {"type": "failure", "kind": failure.kind, "message": place + failure.message}
                ending["line"] = failure.line if is_own else 0
        for answer in answers_to(report.get("fusions", []), found, "model" in report):
            print(_line({"type": "partial", "fusion": answer}), file=outgoing)
        print(_line(ending), file=outgoing)
    return 0


def _line(message: Json) -> str:
    """A trace's JSON may spell half of a surrogate pair, which no Report can hold."""
    return json.dumps(message, ensure_ascii=False).encode(errors="replace").decode()


def _read_file(path: str, may_hold_none: bool) -> list[Recording]:
    try:
        if not os.path.isfile(path):
            raise FuselensError("cannot be read: it is not a regular file")
        with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
            data = file.read(MAX_DUMP_BYTES + 1) if os.path.getsize(path) <= MAX_DUMP_BYTES else None
    except (OSError, EOFError, zlib.error) as error:
        raise FuselensError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if data is None or len(data) > MAX_DUMP_BYTES:
        raise FuselensError(f"it is larger than {MAX_DUMP_BYTES >> 20} MiB, the limit for a dump. Record fewer steps")
    # A terminal and then Windows may each have put a carriage return before a line's end.
    recordings = read_dumps(decode(data.replace(b"\r\r\n", b"\n")), may_hold_none)
    if not recordings and not may_hold_none:
        raise FuselensError(f"it holds no segments or kernels that Fuselens can read. It reads {_FORMATS}")
    if len(recordings) > MAX_RECORDINGS:
        recordings[0].notes.append(
            f"The file holds {len(recordings)} graphs, of which the first {MAX_RECORDINGS} were read."
        )
    return recordings[:MAX_RECORDINGS]


def read_dumps(text: str, is_beside_script: bool = False) -> list[Recording]:
    if re.match(r"\s*\{", text) and '"traceEvents"' in text:
        return [read_trace(text)]
    by_process: dict[str, list[Recording]] = {}
    for own in texts_by_process(text, f"{NVFUSER}|{INDUCTOR}|{NSYS}"):
        recordings = [*read_nvfuser_log(own), *read_output_code(own), *read_nsys_rows(own)]
        # The ranks of a job mostly print the same.
        by_process.setdefault(repr(recordings), recordings)
    dumps = [recording for recordings in by_process.values() for recording in recordings]
    for lines_above, trace in fenced_traces(text)[:MAX_RECORDINGS]:
        try:
            dumps.append(read_trace("\n" * lines_above + trace.rstrip()))
        except FuselensError as error:
            # An excerpt of a trace must not keep the rest of an issue from opening.
            if not dumps and not is_beside_script:
                raise
            dumps.append(Recording("trace"))
            dumps[-1].notes.append(f"Line {error.line or lines_above + 1} was not read: {error.message}.")
    return dumps


def answers_to(
    outlines: list[Json], found: list[tuple[str, Recording]], has_other_work: bool = False
) -> Iterator[Json]:
    """Gives an answer for each outline, and then a fusion for each recording that belongs to none of them.

    A script's only fusion takes any recording, unless the script also has work that it leaves to PyTorch.
    """
    found = _with_times_joined(found)
    graphs = [definition_graph(outline["source"]) if outline.get("ops") else {} for outline in outlines]
    answers = [answer_to(outline) for outline in outlines]
    alone = []
    for file, recording in found:
        matches = {at: pairs for at, graph in enumerate(graphs) if graph and (pairs := match(recording, graph))}
        # Equal fusions take equal recordings in turn.
        best = max(matches, key=lambda at: (len(matches[at]), -len(answers[at]["others"])), default=None)
        if best is None and (len(outlines) != 1 or not graphs[0] or has_other_work):
            alone.append((file, recording))
            continue
        for name, values in matches.get(best, {}).items() if best is not None else ():
            recording.ops[name].values = values
        if best is None and any(segment.ops for segment in recording.segments):
            recording.notes.append("Its inputs or ops are not this fusion's, so it may be of another fusion or size.")
        at = best or 0
        taken = {*outlines[at].get("others", ()), *answers[at]["others"]}
        # A lone kernel must hold every op, but only a dump is known to cover the whole fusion.
        is_whole = not recording.ops and not recording.launches and len(recording.segments) == 1
        _add(answers[at], _free_key(recording.compiler, file, taken), file, recording, best is not None or is_whole)
    yield from answers
    for file, recording in alone:
        if any(graphs):
            recording.notes.append(_APART_NOTE)
        answer = answer_alone(file.partition(".")[0] or "dump", recording)
        _add(answer, recording.compiler, file, recording, is_matched=True)
        # With no script, an op has no value of a Definition.
        yield {**answer, "ops": [{key: op[key] for key in op if key != "value"} for op in answer["ops"]]}


def _add(answer: Json, key: str, file: str, recording: Recording, is_matched: bool) -> None:
    entry = add_recording(answer, key, recording, "imported", is_matched)
    entry["dumps"] = {file: recording.dump} if recording.dump.strip() else {}


def _free_key(compiler: str, file: str, taken: set[str]) -> str:
    keys = (compiler, f"{compiler}:{file}", *(f"{compiler}:{file} {number}" for number in range(2, len(taken) + 3)))
    return next(key for key in keys if key not in taken)


def _with_times_joined(found: list[tuple[str, Recording]]) -> list[tuple[str, Recording]]:
    """A dump takes its kernels' times from a profile that has them all. A profile with nothing else is then dropped."""
    profiles = [recording for _, recording in found if recording.launches]
    unexplained = {id(launch) for profile in profiles for launch in profile.launches}
    for _, dump in found:
        names = [segment.kernel.name for segment in dump.segments if segment.kernel]
        wanted = {*names}
        for profile in profiles if names and not dump.launches else ():
            positions = [at for at, launch in enumerate(profile.launches) if launch.kernel.name in wanted]
            if sorted(profile.launches[at].kernel.name for at in positions) == sorted(names):
                span = profile.launches[positions[0] : positions[-1] + 1]
                join_launches(dump, [replace(launch) for launch in span])
                dump.device = profile.device
                if not dump.segments[0].kernel or not dump.segments[-1].kernel:
                    dump.notes.append(
                        "Its time leaves out the library calls before its first kernel and after its last."
                    )
                unexplained -= {*map(id, span)}
                break
    explained = [profile for profile in profiles if unexplained.isdisjoint(map(id, profile.launches))]
    return [(file, recording) for file, recording in found if not any(recording is other for other in explained)]
