"""Recognises each format of dump by a line that it must have. Every script is searched, so this stays small."""

from __future__ import annotations

import re
from textwrap import dedent

NVFUSER = (
    r"\*\*\*Runtime\*\*\*: |\*\*Segmenter\*\* |Segmented_Fusion ?\{|======= Codegen output for kernel: "
    r"|Launch Parameters: BlockDim|g\{\(\w{1,40}\)"
)
INDUCTOR = r"# AOT ID: |\b\w{1,400} = async_compile\.\w+\(|    def call\(self, args\):|def call\(args\):"
# The end of a kernel's row, which holds the device, the context and the stream; or a column of the table's header.
NSYS = r" \(\d{1,3}\)[ |]+\d+[ |]+\d+[ |]+[^ |\n]|(?i:\bCorrId\b)"
# A block of Markdown that holds a JSON object. Its closing fence may have been lost with the end of the text.
_FENCED_OBJECT = re.compile(r"^ *(?:```|~~~).*\n(\s*\{(?s:.*?))(?:```|~~~|\Z)", re.MULTILINE)

IMPORTS_TORCH = re.compile(r"^ *(import|from) torch\b", re.MULTILINE)


def is_output_code(text: str) -> bool:
    return (
        "= async_compile." in text
        or "= AsyncCompile()" in text
        or ("torch._inductor" in text and "assert_size_stride(" in text)
    )


def fenced_traces(text: str) -> list[tuple[int, str]]:
    """Gives each trace that is pasted in Markdown, after the number of lines above it."""
    blocks = _FENCED_OBJECT.finditer(text) if '"traceEvents"' in text else ()
    return [(text.count("\n", 0, block.start(1)), block[1]) for block in blocks if '"traceEvents"' in block[1]]


def may_hold_dumps(text: str) -> bool:
    has_lines = any(re.search(pattern, text) for pattern in (NVFUSER, NSYS))
    return has_lines or is_output_code(text) or bool(fenced_traces(text))


def holds_only_dumps(path: str, text: str) -> bool:
    """Whether no part of the text may be run. A Python file is a program, unless Inductor wrote it."""
    if re.search(r"FusionDefinition|define_tensor|fd\.ops\.", text):
        return False
    if path.lower().endswith((".py", ".ipynb")) and not is_output_code(text):
        return may_hold_dumps(text) and not re.search(r"^(import|from) \w", text, re.MULTILINE)
    return may_hold_dumps(text) and not _holds_pytorch_code(text)


def _holds_pytorch_code(text: str) -> bool:
    """An issue may have a script in a fence of its own, or open with one."""
    fenced = re.split(r"^ *(?:```|~~~).*$", text, flags=re.MULTILINE)[1:-1]
    if not fenced:
        return IMPORTS_TORCH.match(text.lstrip()) is not None and not is_output_code(text)
    return any(IMPORTS_TORCH.search(part) and not is_output_code(part) and _parses(part) for part in fenced)


def _parses(text: str) -> bool:
    try:
        compile(dedent(text), "<script>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
