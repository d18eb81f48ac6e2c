"""Jupyter notebooks, and the IPython commands that scripts keep when they are copied or exported from one."""

from __future__ import annotations

import re
import sys
from typing import Any

from fuselens.errors import FuselensError

_CELL_HEADING = re.compile(r"# %% cell (\d+)$")
_DEFINES_A_FUSION = re.compile(r"FusionDefinition|add_output\(")
# The cell magics whose body is Python.
_PYTHON_CELLS = ("time", "timeit", "capture", "prun", "memit", "writefile", "file", "python", "python3")
# The line magics that run a statement, with their options. The statement is kept.
_TIMER = r"(?:time|timeit|prun|memit)"
_TIMER_OPTIONS = r"(?:-[nrpl] ?\d+ +|-[a-z]+ +)*"
_TIMED_LINE = re.compile(rf"( *)(\w+ *= *)?%{_TIMER} +{_TIMER_OPTIONS}(?=\S)")
_COMMAND_LINE = re.compile(r"( *)(?:(?:\w+ *= *)?(?:%%?[A-Za-z_]\w+(?: |$)|!(?!=))|Out ?\[\d+\]:|[\w.]+\?\??$|\?\??\w)")
_BRACKET_OR_TEXT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|#.*|[][(){}]""")


def is_notebook(path: str, text: str) -> bool:
    return path.lower().endswith(".ipynb") or (text.lstrip().startswith("{") and '"cell_type"' in text)


def notebook_text(document: str) -> str:
    """Gives the code cells, each under a heading with its number. If they define no fusion, it gives the other cells
    and the outputs instead, where nvFuser may have printed a repro."""
    import json

    try:
        cells = json.loads(document)["cells"]
        code = "".join(
            f"# %% cell {number}\n{_python_of(_joined(cell['source']))}\n"
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        )
        prose = "\n".join(part for cell in cells for part in _prose_of(cell))
    except json.JSONDecodeError as error:
        message = f"this notebook is damaged or cut short ({error.msg}). Save it again from Jupyter"
        raise FuselensError(message, line=error.lineno) from None
    except (LookupError, TypeError, AttributeError, RecursionError, ValueError):
        raise FuselensError("this is not a notebook of format 4. Open it in Jupyter, and save it again") from None
    text = prose if _DEFINES_A_FUSION.search(prose) and not _DEFINES_A_FUSION.search(code) else code
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


def _joined(lines: str | list[str]) -> str:
    return "".join(lines).rstrip("\n")


def _python_of(cell: str) -> str:
    magic = re.match(r"\s*%%(\w+)", cell)
    return cell if magic is None or magic[1] in _PYTHON_CELLS else ""


def _prose_of(cell: dict[str, Any]) -> list[str]:
    if cell["cell_type"] != "code":
        return [_joined(cell["source"])]
    return [_joined(output.get("text", "")) for output in cell.get("outputs", [])]


def place_in_notebook(text: str, line: int) -> str | None:
    """Names the cell that holds a line of `notebook_text`, since Jupyter numbers each cell's lines from 1."""
    for distance, earlier in enumerate(reversed(text.split("\n")[:line])):
        if heading := _CELL_HEADING.match(earlier):
            return f"cell {heading[1]}, line {distance}"
    return None


def without_commands(lines: list[str]) -> list[str]:
    """Removes magics and shell commands. Inside brackets, `%` at the start of a line is Python's operator."""
    result, open_brackets = [], 0
    for line in lines:
        if line[:1].isalpha():
            open_brackets = 0  # The prose around a script need not close its brackets.
        if open_brackets <= 0 or line[:1] in ("%", "!"):
            if timed := _TIMED_LINE.match(line):
                line = timed[1] + (timed[2] or "") + line[timed.end() :]
            elif command := _COMMAND_LINE.match(line):
                # The command may have been all of a block.
                line = f"{command[1]}pass" if command[1] else ""
        open_brackets += sum((token in "([{") - (token in ")]}") for token in _BRACKET_OR_TEXT.findall(line))
        result.append(line)
    return result


class Shell:
    """What `get_ipython()` gives in a script that Jupyter exported. It runs the Python in a magic, once."""

    def run_line_magic(self, name: str, line: str = "") -> None:
        if re.fullmatch(_TIMER, name):
            _run(re.sub(f"^{_TIMER_OPTIONS}", "", line))

    def magic(self, command: str) -> None:
        name, _, line = command.lstrip("%").partition(" ")
        self.run_line_magic(name, line)

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in _PYTHON_CELLS:
            _run("\n".join(without_commands(cell.split("\n"))))

    def getoutput(self, command: str) -> list[str]:
        return []

    system = getoutput


def _run(statements: str) -> None:
    caller = sys._getframe(1)
    while caller.f_back is not None and caller.f_globals is globals():
        caller = caller.f_back
    exec(compile(statements, "<magic>", "exec", dont_inherit=True), caller.f_globals, caller.f_locals)
