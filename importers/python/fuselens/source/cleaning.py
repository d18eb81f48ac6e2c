"""Undoes what editors, terminals, log collectors and web pages do to a script. Each line keeps its number."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from fuselens.source.notebooks import without_commands

# The start of a line that only a script or a dump has.
_LANDMARK = r"import torch\b|from nvfuser\w* import\b|def \w+\(\s*fd\b|with FusionDefinition\("
# The tags by which mpirun, torchrun, srun, Ray and Docker Compose say which process printed a line.
_PROCESS_TAG = re.compile(r"\[\d+,\d+\]<\w+>|\b(?:rank|default)[ _]?\d+|\bpid=\d+|^ *\d+: |^\[\d+\]|^[\w.-]+ +\| ")
# A tag on fewer lines than this is rather a line number or a counter.
_MIN_TAGGED_LINES = 4
# A prefix is looked for only in this many characters, so that a very long line takes no longer than others.
MAX_PREFIX_LENGTH = 300
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ENTITY = re.compile(r"&#?\w{1,32};")
_LOOKALIKES = {
    # U+F8F0 is Windows-1252's no-break space in a file that also fits Shift JIS.
    **dict.fromkeys(map(ord, "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000\uf8f0"), " "),
    **dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff\x1a\x00"), ""),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **dict.fromkeys(map(ord, "\u2212\u2013"), "-"),
}


class Stream(NamedTuple):
    """The lines that one process printed, and the position of each in the file, from 0."""

    lines: list[str]
    positions: list[int]


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def clean_streams(text: str, tab_width: int) -> list[Stream]:
    text = without_colours(text).translate(_LOOKALIKES)
    if "-&gt;" in text:
        text = _ENTITY.sub(_unescaped, text)
    lines = text.split("\n")
    streams = []
    for positions in positions_by_process(lines, _LANDMARK).values():
        bare = _without_prefixes([lines[position] for position in positions])
        tidy = without_commands([line.expandtabs(tab_width).rstrip() for line in bare])
        streams.append(Stream(_with_first_line_indented(tidy), positions))
    return streams


def positions_by_process(lines: list[str], landmark_pattern: str) -> dict[str, list[int]]:
    """Ranks interleave their lines. Each one that printed a landmark has its tag as a key, and the rest share ""."""
    tags = [found[0] if (found := _PROCESS_TAG.search(line, 0, MAX_PREFIX_LENGTH)) else "" for line in lines]
    counts = Counter(tags)
    landmark = re.compile(landmark_pattern)
    printers = {
        tag
        for tag, line in zip(tags, lines, strict=True)
        if tag and counts[tag] >= _MIN_TAGGED_LINES and landmark.search(line, line.index(tag))
    }
    positions: dict[str, list[int]] = {}
    for position, tag in enumerate(tags):
        positions.setdefault(tag if tag in printers else "", []).append(position)
    return positions


def _unescaped(entity: re.Match[str]) -> str:
    from html import unescape

    character = unescape(entity[0]).translate(_LOOKALIKES)
    return entity[0] if character in ("\n", "\r") else character


def _without_prefixes(lines: list[str]) -> list[str]:
    """What stands before a landmark stands before its neighbours too: a time stamp, a rank, a prompt or a quote."""
    landmark = re.compile(rf"([^#\"'`]*?(?:\S(?=\s)|[]:>|)]))\s*(?:{_LANDMARK})")
    prefixes = {found[1] for line in lines if (found := landmark.match(line, 0, MAX_PREFIX_LENGTH))}
    if not prefixes:
        return lines
    if ">>>" in prefixes:
        prefixes.add("...")
    if any(prefix.startswith("In [") for prefix in prefixes):
        return [re.sub(r"^(In \[[\d ]*\]| *\.\.\.+):", "", line) for line in lines]
    patterns = {re.sub(r"(?:\\ )*\d+", r" *\\d+(?!\\d)", re.escape(prefix)) for prefix in prefixes}
    # A prefix that ends in a letter, such as pytest's "E", is not the start of a longer word.
    prefix = re.compile(rf"^(?:{'|'.join(sorted(patterns, key=len, reverse=True))})(?:(?<!\w)|(?!\w))")
    return [prefix.sub("", line) for line in lines]


def _with_first_line_indented(lines: list[str]) -> list[str]:
    """A selection in an indented text often starts at its first character, and so loses one indentation."""
    filled = [number for number, line in enumerate(lines) if line]
    depth = min((indentation(lines[number]) for number in filled[1:]), default=0)
    is_unindented = depth > 0 and indentation(lines[filled[0]]) == 0
    if is_unindented and any(re.match(_LANDMARK, lines[number][depth:]) for number in filled[1:]):
        lines[filled[0]] = " " * depth + lines[filled[0]]
    return lines
