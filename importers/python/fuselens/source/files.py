"""From a file's bytes to its text. A notebook's text is that of its code cells."""

from __future__ import annotations

import os
import sys

from fuselens.errors import FuselensError
from fuselens.source.notebooks import is_notebook, notebook_text

# The library is installed beside this package, in a folder that must not stay on a script's path.
sys.path.insert(0, os.path.normpath(f"{__file__}/../../.."))
import charset_normalizer  # noqa: E402

del sys.path[0]

# These two read ASCII's backslash and tilde as other characters, which would change a script's meaning.
_EXCLUDED_ENCODINGS = ["shift_jis_2004", "shift_jisx0213"]


def decode(data: bytes) -> str:
    match = charset_normalizer.from_bytes(data, cp_exclusion=_EXCLUDED_ENCODINGS).best()
    if match is None:
        raise FuselensError("this is not text in any known encoding. Open a repro script, saved as UTF-8")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            text = decode(file.read())
    except OSError as error:
        raise FuselensError(f"cannot be read: {error.strerror}") from None
    return notebook_text(text) if is_notebook(path, text) else text
