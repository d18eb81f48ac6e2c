"""For some months nvFuser printed inputs whose random buffers were too small for the strides that followed them."""

from __future__ import annotations

import math
import re

from fuselens.recipes import storage_span

_INTEGERS = r"\([\d,\s]*\)"
_PRINTED_INPUT = re.compile(
    rf"(?P<factory>torch\.(?:randn\(|randint\(\s*-?\d+,\s*-?\d+,)\s*)(?P<buffer>{_INTEGERS}|\d+)"
    rf"(?P<rest>(?:,[^()]*)?\)(?:\.to\([\w.]+\))?\s*"
    rf"\.as_strided\(\s*(?P<sizes>{_INTEGERS}),\s*(?P<strides>{_INTEGERS}),?\s*\))"
)


def with_grown_buffers(text: str) -> str:
    """Enlarges those buffers, so that real PyTorch accepts them. Any other view past a storage's end stays an error."""
    return _PRINTED_INPUT.sub(_grown, text)


def _grown(printed: re.Match[str]) -> str:
    buffer, sizes, strides = (
        tuple(map(int, re.findall(r"\d+", printed[part]))) for part in ("buffer", "sizes", "strides")
    )
    if len(sizes) != len(strides) or storage_span(sizes, strides) <= math.prod(buffer):
        return printed[0]
    line_breaks = "\n" * printed["buffer"].count("\n")
    return f"{printed['factory']}({storage_span(sizes, strides)},{line_breaks}){printed['rest']}"
