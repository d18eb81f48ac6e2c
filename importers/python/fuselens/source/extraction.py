"""Finds the scripts in a text that is not one: a log, a dump or a Markdown issue.

A script's own syntax error must stay an error. So a text that opens like a script is held to Python's rules up to any
output or prose after it, and elsewhere a fusion's function, its `with` block and its inputs are never skipped.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from fuselens.errors import FuselensError
from fuselens.source.cleaning import Stream, clean_streams, indentation
from fuselens.source.excerpts import Excerpt, without_log_lines
from fuselens.source.landmarks import IMPORTS_TORCH, is_output_code
from fuselens.source.other_formats import HOW_TO_GET_A_REPRO, other_format

_FENCE = re.compile(r"\s*(```|~~~)|.*```\w*$")
_IMPORT = re.compile(r"\s*(import [\w.]+( as \w+)?(, [\w.]+( as \w+)?)*|from [\w.]+ import .+)\s*(#.*)?$")
_ESSENTIAL = re.compile(r"\s*(def \w+\(\s*(fd\b|$)|with (\w+\.)?FusionDefinition\(|inputs\s*=\s*[\[(])")
_STATEMENT = re.compile(
    r"\s*(?!\s)"
    r"((import|from|def|class|with|for|if|while|try|assert|del|raise)\b|@\w|\"\"\"|'''"
    r"|[\w.]+\(|[\w.,\[\] ]+[-+*/]?=[^=])"
)
_CLAUSE = re.compile(r"\s*((else|elif|except|finally)\b.*:|[)\]}])")
_ABOUT_A_FUSION = re.compile(r"\bFusionDefinition\b|\bfd\.\w+|\binputs\s*=|^ *from nvfuser", re.MULTILINE)
_PASTED_OUTPUT = re.compile(
    r"\s*(Traceback \(|[\w.]*(Error|Exception)\b.*:|ERROR\b|An error occurred|\$ |terminate called)"
)
_BRACKET_OR_TEXT = re.compile(r"""'''|\"\"\"|'[^'\n]*'|"[^"\n]*"|#.*|[][(){}]""")
_USES_THE_FUSION = re.compile(r"\s*(?:\w[\w, ]{0,80}= *)?(?:fd|torch)\.[\w.]+\(")
_ADJACENT_WORDS = re.compile(r"\b(\w+) +(?=(\w+))")
# Inputs that nvFuser printed and PyTorch refuses to make, and what stands for each.
_REFUSED_INPUTS = {
    r"(torch\.randint\(0, )10(, \([\d, ]*\), dtype=torch\.bool)": r"\g<1>2\2",
    r"torch\.randint\(0, 10, (\([\d, ]*\), dtype=torch\.complex)": r"torch.randn(\1",
    r"(torch\.randn\([\d, ()]+), dtype=(torch\.float8\w+)(, device=['\"][\w:]+['\"]\))": r"\1\3.to(\2)",
}

# A script that does not parse is given as its error, so that it does not hide the others in a log.
Piece = CodeType | SyntaxError


class Scripts(NamedTuple):
    # They are to be run in order, in one namespace.
    pieces: list[Piece]
    # The scripts' own lines, each at its number in the file. All other lines are empty, since a log may hold secrets.
    text: str


def find_scripts(text: str, file_name: str, path: str = "script.py") -> Scripts:
    """`file_name` is what the code is compiled under. The suffix of `path` says whether all of the file is meant to be
    Python. Raises FuselensError for a file in a format that holds no script."""
    is_python = path.lower().endswith((".py", ".ipynb"))
    whole = _compiled(text, file_name)
    if isinstance(whole, CodeType) and is_python:
        return Scripts([whole], text)
    for tab_width in (4, 8):
        if isinstance(whole, CodeType):
            excerpts = [Excerpt(dict(enumerate(text.split("\n"))), is_delimited=False)]
        else:
            streams = clean_streams(text, tab_width)
            excerpts = [found for stream in streams for found in _Search(stream, is_python).excerpts()]
        excerpts = sorted(without_log_lines(excerpts), key=lambda excerpt: excerpt.start)
        pieces = [_compiled_in_place(excerpt, file_name) for excerpt in excerpts]
        if not any(isinstance(piece, IndentationError) for piece in pieces):
            break
    scripts = Scripts(pieces, _own_text(excerpts, pieces))
    if any(isinstance(piece, CodeType) and piece.co_names for piece in pieces):
        if is_python or _ABOUT_A_FUSION.search(scripts.text) or any(map(_IMPORT.match, scripts.text.split("\n"))):
            return scripts
    elif pieces and _ABOUT_A_FUSION.search(scripts.text):
        return scripts
    if message := other_format(text):
        raise FuselensError(message)
    if not is_python:
        raise FuselensError(f"this text holds no repro script, as it has no FusionDefinition. {HOW_TO_GET_A_REPRO}")
    return scripts if pieces or "```" in text else Scripts([whole], text)


def _compiled(text: str, file_name: str = "<script>") -> Piece:
    for printed, accepted in _REFUSED_INPUTS.items():
        text = re.sub(printed, accepted, text)
    try:
        return compile(text, file_name, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        return SyntaxError("the script is too deeply nested, or too large, for Python to compile")


def _compiled_in_place(excerpt: Excerpt, file_name: str) -> Piece:
    """Padding each piece down to its line takes quadratic time over a long log, so only an error is placed so."""
    text = excerpt.text()
    piece = _compiled(text, file_name)
    if isinstance(piece, CodeType):
        return _moved(piece, excerpt.start)
    return _compiled("\n" * excerpt.start + text, file_name)


def _moved(code: CodeType, lines: int) -> CodeType:
    constants = tuple(_moved(value, lines) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=constants)


def _own_text(excerpts: list[Excerpt], pieces: list[Piece]) -> str:
    lines: dict[int, str] = {}
    for excerpt, piece in zip(excerpts, pieces, strict=True):
        if isinstance(piece, CodeType) or len(pieces) == 1:
            lines.update(excerpt.lines)
        else:
            # Past its error, a broken script cannot be told from the log. A lone one yields no Report to share.
            error = (piece.lineno or 1) - 1
            end = error + bool(_ABOUT_A_FUSION.search(excerpt.lines.get(error, "")))
            lines.update({position: line for position, line in excerpt.lines.items() if position < end})
    last = max((position for position, line in lines.items() if line), default=-1)
    return "".join(lines.get(position, "") + "\n" for position in range(last + 1))


def _is_blank(line: str) -> bool:
    return not line or line.lstrip().startswith("#")


def _is_meant_as_code(line: str) -> bool:
    """Tells a mistyped statement from prose or a program's output. Only prose has two plain words side by side."""
    if _ESSENTIAL.match(line) or _USES_THE_FUSION.match(line):
        return True
    has_prose = any(not any(map(keyword.iskeyword, words)) for words in _ADJACENT_WORDS.findall(line))
    return _STATEMENT.match(line) is not None and not has_prose


class _Search:
    def __init__(self, stream: Stream, is_python: bool) -> None:
        self._lines, self._positions = stream
        self._is_python = is_python

    def excerpts(self) -> list[Excerpt]:
        count = len(self._lines)
        if self._parses(0, count):
            return [self._excerpt(0, count, is_delimited=self._is_python)]
        # Fences only separate: a log's fence inside an issue's would turn any pairing of them inside out.
        fences = [number for number, line in enumerate(self._lines) if _FENCE.match(line)]
        if not fences and _IMPORT.match(next((line for line in self._lines if not _is_blank(line)), "")):
            end = self._script_end()
            return [self._excerpt(0, end), *self._scattered(end, count)]
        sections = [(start + 1, end) for start, end in zip([-1, *fences], [*fences, count], strict=True)]
        if repros := [excerpt for section in sections for excerpt in self._section(*section)]:
            return repros
        # An issue with no repro may still show the PyTorch code that it is about.
        return [
            self._excerpt(start, end, is_delimited=True)
            for start, end in sections[1:-1]
            if self._is_pytorch_code(start, end)
        ]

    def _is_pytorch_code(self, start: int, end: int) -> bool:
        """What Inductor wrote is a dump, and is never run."""
        text = "\n".join(self._lines[start:end])
        return IMPORTS_TORCH.search(text) is not None and not is_output_code(text) and self._parses(start, end)

    def _script_end(self) -> int:
        """Finds where a text that opens like a script turns into output or prose."""
        count = len(self._lines)
        output = next((number for number, line in enumerate(self._lines) if _PASTED_OUTPUT.match(line)), count)
        position = 0
        while position < output:
            line = self._lines[position]
            stop = position + 1 if _is_blank(line) else self._statement_end(position, output)
            if not _is_blank(line) and not self._is_in_script(position, stop):
                is_mistake = _is_meant_as_code(line) or self._script_goes_on(position, output)
                return output if is_mistake else position
            position = stop
        return output

    def _is_in_script(self, start: int, end: int) -> bool:
        depth = next(indentation(line) for line in self._lines if not _is_blank(line))
        return indentation(self._lines[start]) == depth and self._parses(start, end)

    def _script_goes_on(self, start: int, end: int) -> bool:
        """Whether a fusion is defined or used further down, before another script starts with its imports."""
        for line in self._lines[start:end]:
            if _IMPORT.match(line):
                return not any(_ESSENTIAL.match(earlier) for earlier in self._lines[:start])
            if _is_meant_as_code(line) and (_ESSENTIAL.match(line) or _ABOUT_A_FUSION.search(line)):
                return True
        return False

    def _dedented(self, start: int, end: int) -> list[str]:
        lines = self._lines[start:end]
        depth = next((indentation(line) for line in lines if not _is_blank(line)), 0)
        return [line[min(depth, indentation(line)) :] for line in lines]

    def _excerpt(self, start: int, end: int, is_delimited: bool = False) -> Excerpt:
        return Excerpt(dict(zip(self._positions[start:end], self._dedented(start, end), strict=True)), is_delimited)

    def _parses(self, start: int, end: int) -> bool:
        return isinstance(_compiled("\n".join(self._dedented(start, end)) + "\n"), CodeType)

    def _section(self, start: int, end: int) -> list[Excerpt]:
        if not _ABOUT_A_FUSION.search("\n".join(self._lines[start:end])):
            return []
        if self._parses(start, end):
            return [self._excerpt(start, end, is_delimited=start > 0 and end < len(self._lines))]
        return list(self._scattered(start, end))

    def _scattered(self, start: int, end: int) -> Iterator[Excerpt]:
        """Gives each run of statements that begins with an import or an essential statement."""
        while start < end:
            line = self._lines[start]
            if line.lstrip().startswith('File "'):
                start = self._block_end(start, end)  # A frame of a traceback, with the source that it quotes.
            elif _IMPORT.match(line) or _ESSENTIAL.match(line):
                stop = self._run_end(start, end)
                if _ABOUT_A_FUSION.search("\n".join(self._lines[start:stop])):
                    yield self._excerpt(start, stop)
                start = max(stop, start + 1)
            else:
                start += 1

    def _run_end(self, start: int, end: int) -> int:
        """After a bare `def`, another program's output may look like statements, so they must speak of the fusion."""
        is_script = _IMPORT.match(self._lines[start]) is not None
        position = start
        while position < end:
            line = self._lines[position]
            if _is_blank(line):
                position += 1
                continue
            if not _STATEMENT.match(line) or indentation(line) != indentation(self._lines[start]):
                break
            stop = self._statement_end(position, end)
            is_relevant = is_script or re.search(r"\b(fd|torch|inputs)\b", line)
            if not _ESSENTIAL.match(line) and not (is_relevant and self._is_code(position, stop)):
                break
            position = stop
        return position

    def _is_code(self, start: int, end: int) -> bool:
        """A fusion's own calls are code even when they do not parse: then it is the script that is at fault."""
        has_calls = any("fd.ops." in line or "fd.define_" in line for line in self._lines[start:end])
        return has_calls or self._parses(start, end)

    def _block_end(self, start: int, end: int) -> int:
        depth = indentation(self._lines[start])
        return next((n for n in range(start + 1, end) if self._lines[n] and indentation(self._lines[n]) <= depth), end)

    def _statement_end(self, start: int, end: int) -> int:
        depth = indentation(self._lines[start])
        open_brackets, open_quote, has_body, decorates = 0, "", False, False
        for number in range(start, end):
            line = self._lines[number]
            if not open_quote and _is_blank(line):
                continue
            if not open_quote and open_brackets <= 0:
                continues = (has_body and (indentation(line) > depth or _CLAUSE.match(line))) or decorates
                if number > start and not continues and not self._lines[number - 1].endswith("\\"):
                    return number
                decorates = line.lstrip().startswith("@")
                has_body = has_body or re.match(r"\s*(def|class|with|for|if|while|try)\b", line) is not None
            for token in _BRACKET_OR_TEXT.findall(line):
                if token in ('"""', "'''"):
                    open_quote = "" if token == open_quote else open_quote or token
                elif not open_quote:
                    open_brackets += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        return end
