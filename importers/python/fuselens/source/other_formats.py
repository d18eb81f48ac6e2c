"""Names a text that holds no script, and says what to do. app/job/binary_formats.cpp does so for binary files."""

from __future__ import annotations

import re

HOW_TO_GET_A_REPRO = "To get a repro, run the Python program with NVFUSER_DUMP=python_definition and open its output"
_TRANSLATE = (
    "Fuselens reads only nvFuser's Python language: write the same ops in a FusionDefinition, with fd.define_tensor "
    "for each input and fd.add_output for each output"
)
_OPEN_ROWS = f"Of nsys's tables, Fuselens reads `nsys stats --report cuda_gpu_trace`. {HOW_TO_GET_A_REPRO}"
# A format shows near the start of its file, and searching all of a large log would take seconds.
_SEARCHED_CHARACTERS = 1 << 18

# Each row holds a pattern, the format's name, and the advice. The first row that matches wins.
_FORMATS = (
    (r"\bNVFUSER_BENCHMARK|benchmark::State\b", "a C++ benchmark of nvFuser", _TRANSLATE),
    (r"\bTEST(_[FP])?\(\w+, *\w+\)|\bFusionGuard\b|\bTensorView *\*", "a C++ test of nvFuser", _TRANSLATE),
    (
        r"^ *(%kernel(_math)? \{|TransformPrinter)|\bT\d+_[gls](_\w+)?\[",
        "a dump of nvFuser's IR",
        f"Its segments open as NVFUSER_DUMP=segmented_fusion prints them. {HOW_TO_GET_A_REPRO}",
    ),
    (
        r"\b__(global|device)__ ",
        "CUDA source",
        f"`fuselens what-if --kernel` tries an edited kernel. {HOW_TO_GET_A_REPRO}",
    ),
    (r"^\.target sm_\d+|^\s*/\*[0-9a-f]{4}\*/ ", "PTX or SASS", HOW_TO_GET_A_REPRO),
    (r"^ *#include [<\"]", "C or C++ source", _TRANSLATE),
    (r"\A\s*(<!doctype html|<!DOCTYPE html|<html)", "a web page", "Copy the script from it into a file, and open that"),
    (r"\A\s*<(\?xml|svg)", "an XML document or an SVG image", "Open the script or the Report that it came from"),
    (r"\A\s*(strict )?digraph\b", "a Graphviz graph", "Open the script or the Report that it came from"),
    (r"\A(diff --git |From [0-9a-f]{40} |--- \S+.*\n\+\+\+ )", "a patch", "Apply it, and open the script"),
    (r"\Aversion https://git-lfs", "a Git LFS pointer", "Fetch the file itself with `git lfs pull`"),
    (r"\A#!.*\b(ba|z|da)?sh\b", "a shell script", "Open the Python script that it runs"),
    (r"\A\s*(\{\s*\"|\[\s*[{\[\"])", "a JSON document", "Open a repro script or a Report"),
    (r"\A(\"?[\w (%)/]{1,80}\"?[,;\t]){2,}.*\n.*[,;\t]", "a table, such as a profiler's CSV", _OPEN_ROWS),
    (r"^( +[\d.,]+){6,}", "a table, such as a profiler's statistics", _OPEN_ROWS),
)


def other_format(text: str) -> str | None:
    """Gives the message for a text in a known format that Fuselens does not read."""
    head = text[:_SEARCHED_CHARACTERS]
    for pattern, name, advice in _FORMATS:
        if re.search(pattern, head, re.MULTILINE):
            return f"this is {name}, not a repro script. {advice}"
    return None
