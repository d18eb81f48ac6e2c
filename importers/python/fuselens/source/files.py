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

# Unicode, and what Windows writes in Japan, China and the West. Latin-1 fits any bytes.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp932", "gb18030", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    # With no sample of the text to judge, the library cannot prefer another encoding to valid UTF-8.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    # Python refuses NULs. A log has them where it was cut short, and UTF-16 with no BOM has one in each character.
    return str(matches.best()).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            text = decode(file.read())
    except OSError as error:
        raise FuselensError(f"cannot be read: {error.strerror}") from None
    return notebook_text(text) if is_notebook(path, text) else text
