"""Undoes what editors, terminals, log collectors and web pages do to a script. No line is added or removed."""

from __future__ import annotations

import codecs
import re

# The start of a line that only a script or a dump has.
_LANDMARK = r"import torch\b|from nvfuser\w* import\b|def \w+\(\s*fd\b|with FusionDefinition\("
# Of a timed line, the statement is kept.
_NOTEBOOK_COMMAND = re.compile(r"^( *)(?:%time(?:it)?(?: -\w ?\d*)* |(?:%%time|%env |%load_ext |![a-z]|Out\[\d+\]:).*)")
_ENTITY = re.compile(r"&#?\w{1,32};")
_LOOKALIKES = {
    **dict.fromkeys(map(ord, "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff\x1a\x00"), ""),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **dict.fromkeys(map(ord, "\u2212\u2013"), "-"),
}


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        text = data.decode("utf-32", "replace")
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    elif len(data) > 3 and 0 in (data[0] | data[2], data[1] | data[3]):
        text = data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def clean_lines(text: str, tab_width: int) -> list[str]:
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text).translate(_LOOKALIKES)
    if "-&gt;" in text:
        text = _ENTITY.sub(_unescaped, text)
    lines = [line.expandtabs(tab_width).rstrip() for line in _without_prefixes(text.split("\n"))]
    return _with_first_line_indented([_NOTEBOOK_COMMAND.sub(r"\1", line) for line in lines])


def _unescaped(entity: re.Match[str]) -> str:
    from html import unescape

    character = unescape(entity[0]).translate(_LOOKALIKES)
    return entity[0] if character in ("\n", "\r") else character


def _without_prefixes(lines: list[str]) -> list[str]:
    """What stands before a landmark stands before its neighbours too: a time stamp, a rank, a prompt or a quote."""
    landmark = re.compile(rf"([^#\"'`]*?\S)\s+(?:{_LANDMARK})|(\[[^#\"'`]*?\]:?)(?:{_LANDMARK})")
    prefixes = {found[1] or found[2] for found in map(landmark.match, (line[:300] for line in lines)) if found}
    if not prefixes:
        return lines
    if ">>>" in prefixes:
        prefixes.add("...")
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
