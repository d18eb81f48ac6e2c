"""Splits a log into lines, without the colours and the prefixes that terminals and log collectors add."""

from __future__ import annotations

import re

from fuselens.source.cleaning import MAX_PREFIX_LENGTH, positions_by_process, without_colours

# Each further form of prefix makes every line slower to clean. A log has one form, or one for each kind of process.
_MAX_PREFIX_FORMS = 8


def plain_lines(text: str) -> list[str]:
    return without_colours(text).replace("\u00a0", " ").split("\n")


def texts_by_process(text: str, landmark: str) -> list[str]:
    lines = plain_lines(text)
    positions = positions_by_process(lines, landmark)
    if len(positions.keys() - {""}) < 2:
        return [text]
    return ["\n".join(lines[position] for position in own) for own in positions.values()]


def lines_of(text: str, landmark: str) -> list[str]:
    """What stands before `landmark` stands before its neighbours too: a time stamp, a rank or a logger's name."""
    lines = plain_lines(text)
    search = re.compile(landmark).search
    prefixes = (line[: found.start()] for line in lines if (found := search(line, 0, 2 * MAX_PREFIX_LENGTH)))
    forms = [*dict.fromkeys(_form(prefix) for prefix in prefixes if 0 < len(prefix) <= MAX_PREFIX_LENGTH)]
    if forms:
        any_form = re.compile("|".join(sorted(forms[:_MAX_PREFIX_FORMS], key=len, reverse=True)))
        lines = [line[found.end() if (found := any_form.match(line)) else 0 :] for line in lines]
    return [_with_spaces(line).rstrip(" ") for line in lines]


def _with_spaces(line: str) -> str:
    """An editor may have indented the text with tabs."""
    rest = line.lstrip("\t")
    return "    " * (len(line) - len(rest)) + rest


def _form(prefix: str) -> str:
    """Any number may stand for each of the prefix's. An empty line may have lost the last space."""
    stem = prefix.rstrip(" ")
    return re.sub(r"(?:\\ )*\d+", r" {0,20}\\d{1,20}(?!\\d)", re.escape(stem)) + f" {{0,{len(prefix) - len(stem)}}}"
