"""Finds the scripts in a text that is not one: a log, a dump or a Markdown issue.

A script's own syntax error must stay an error. So a text that opens like a script is held to Python's rules up to any
output pasted after it, and elsewhere a fusion's function, its `with` block and its inputs are never skipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from types import CodeType

from fuselens.source.cleaning import clean_lines, indentation

_FENCE = re.compile(r"\s*(```|~~~)|.*```\w*$")
_IMPORT = re.compile(r"\s*(import [\w.]+( as \w+)?(, [\w.]+( as \w+)?)*|from [\w.]+ import .+)\s*(#.*)?$")
_ESSENTIAL = re.compile(r"\s*(def \w+\(\s*(fd\b|$)|with (\w+\.)?FusionDefinition\(|inputs\s*=\s*[\[(])")
_STATEMENT = re.compile(
    r"\s*(?!\s)"
    r"((import|from|def|class|with|for|if|while|try|assert|del)\b|@\w|\"\"\"|'''|[\w.]+\(|[\w.,\[\] ]+[-+*/]?=[^=])"
)
_CLAUSE = re.compile(r"\s*((else|elif|except|finally)\b.*:|[)\]}])")
_ABOUT_A_FUSION = re.compile(r"\bFusionDefinition\b|\bfd\.\w+|\binputs\s*=|^ *from nvfuser", re.MULTILINE)
_PASTED_OUTPUT = re.compile(
    r"\s*(Traceback \(|[\w.]*(Error|Exception)\b.*:|ERROR\b|An error occurred|\$ |terminate called)"
)
_BRACKET_OR_TEXT = re.compile(r"""'''|\"\"\"|'[^'\n]*'|"[^"\n]*"|#.*|[][(){}]""")


# A script that does not parse is given as its error, so that it does not hide the others in a log.
Piece = CodeType | SyntaxError


def compile_pieces(text: str, file_name: str) -> list[Piece]:
    """To be run in order, in one namespace."""
    whole = _compiled(text, file_name)
    if isinstance(whole, CodeType):
        return [whole]
    for tab_width in (4, 8):
        pieces = _Extraction(clean_lines(text, tab_width), file_name).pieces()
        if not any(isinstance(piece, IndentationError) for piece in pieces):
            break
    return pieces


def _compiled(text: str, file_name: str) -> Piece:
    try:
        return compile(text, file_name, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        return SyntaxError("the script is too deeply nested, or too large, for Python to compile")


def _moved(code: CodeType, lines: int) -> CodeType:
    constants = tuple(_moved(value, lines) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=constants)


def _is_blank(line: str) -> bool:
    return not line or line.lstrip().startswith("#")


class _Extraction:
    def __init__(self, lines: list[str], file_name: str) -> None:
        self._lines = lines
        self._file_name = file_name

    def pieces(self) -> list[Piece]:
        count = len(self._lines)
        whole = self._compile(0, count)
        if isinstance(whole, CodeType):
            return [whole]
        # Fences only separate: a log's fence inside an issue's would turn any pairing of them inside out.
        fences = [number for number, line in enumerate(self._lines) if _FENCE.match(line)]
        if not fences and _IMPORT.match(next((line for line in self._lines if not _is_blank(line)), "")):
            end = next((number for number, line in enumerate(self._lines) if _PASTED_OUTPUT.match(line)), count)
            return [self._compile(0, end), *self._scattered(end, count)]
        bounds = zip([-1, *fences], [*fences, count], strict=True)
        pieces = [piece for start, end in bounds for piece in self._section(start + 1, end)]
        return pieces if pieces or fences else [whole]

    def _text(self, start: int, end: int) -> str:
        lines = self._lines[start:end]
        depth = next((indentation(line) for line in lines if not _is_blank(line)), 0)
        return "".join(line[min(depth, indentation(line)) :] + "\n" for line in lines)

    def _compile(self, start: int, end: int) -> Piece:
        """Padding each piece down to its line takes quadratic time over a long log, so only an error is placed so."""
        text = self._text(start, end)
        piece = _compiled(text, self._file_name)
        return _moved(piece, start) if isinstance(piece, CodeType) else _compiled("\n" * start + text, self._file_name)

    def _section(self, start: int, end: int) -> list[Piece]:
        if not _ABOUT_A_FUSION.search("\n".join(self._lines[start:end])):
            return []
        whole = self._compile(start, end)
        return [whole] if isinstance(whole, CodeType) else list(self._scattered(start, end))

    def _scattered(self, start: int, end: int) -> Iterator[Piece]:
        """Each run of statements that begins with an import or an essential statement."""
        while start < end:
            line = self._lines[start]
            if line.lstrip().startswith('File "'):
                start = self._block_end(start, end)  # A frame of a traceback, with the source that it quotes.
            elif _IMPORT.match(line) or _ESSENTIAL.match(line):
                stop = self._run_end(start, end)
                if _ABOUT_A_FUSION.search("\n".join(self._lines[start:stop])):
                    yield self._compile(start, stop)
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
        return has_calls or isinstance(_compiled(self._text(start, end), self._file_name), CodeType)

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
