"""The extractor meets whatever people paste. It must give code or a clear error, and keep the file's lines."""

import os
import random
import sys
import unittest
import warnings
from types import CodeType

from reading import PACKAGE, SCRIPT

sys.path.insert(0, str(PACKAGE))
from fuselens.errors import FuselensError  # noqa: E402
from fuselens.source.extraction import find_scripts  # noqa: E402
from fuselens.source.files import decode  # noqa: E402

FIRST = int(os.environ.get("FUSELENS_FUZZ_FIRST", 0))
INPUTS = int(os.environ.get("FUSELENS_FUZZ_INPUTS", 300))

PREFIXES = ["", "", "> ", ">>> ", "[rank0]: ", "2024-01-02 03:04:05.678 ", "E   ", "\t", "    ", "\x1b[31m", "(a|b\\ "]
LINES = ["```", "```python", "~~~", "Traceback (most recent call last):", '  File "a.py", line 3', "RuntimeError: no"]
LINES += ["%timeit -n 3 f()", "!pip install x", "Out[1]: 3", "@decorator", "else:", "def f(", "inputs = [", "", "# é"]
PARTS = [
    "\0",
    "\r",
    "\f",
    "\v",
    "\x85",
    "\u2028",
    "\\",
    "\\\n",
    "'''",
    '"',
    "(",
    "]",
    "\t",
    "\ufeff",
    "\u00a0",
    "-&gt;",
]
PARTS += ["&#0;", "&#10;", "&#13;", "&#xD800;", "&NewLine;", "f'{", "\\N{", "# coding: none\n", "0x", "\n  "]
PARTS += ["(" * 300, "-" * 4000, "+1" * 4000, "9" * 5000, "&#" + "9" * 5000 + ";"]
ENCODINGS = ["utf-8"] * 6 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]


def damaged(seed):
    dice = random.Random(seed)
    prefix = dice.choice(PREFIXES)
    lines = [prefix + line for line in (SCRIPT * dice.randint(1, 2)).split("\n")]
    for _ in range(dice.randint(1, 6)):
        number = dice.randrange(len(lines))
        line, column = lines[number], dice.randint(0, len(lines[number]))
        lines[number] = dice.choice(
            [
                f"{dice.choice(LINES)}\n{line}",
                line[:column] + dice.choice(PARTS) + line[column:],
                line[:column] + dice.choice(PARTS) + line[column:],
                dice.choice(PREFIXES) + line,
                dice.choice([line[:column], line[column:], dice.choice(lines)]),
            ]
        )
    data = bytearray("\n".join(lines).encode(dice.choice(ENCODINGS), "replace"))
    if dice.randrange(8) == 0:
        data[dice.randrange(len(data))] = dice.randrange(256)
    return bytes(data[: dice.randrange(len(data))] if dice.randrange(8) == 0 else data)


class FuzzSourceTest(unittest.TestCase):
    def test_damaged_scripts(self):
        warnings.simplefilter("ignore")
        kinds = set()
        for seed in range(FIRST, FIRST + INPUTS):
            with self.subTest(seed=seed):
                try:
                    text = decode(damaged(seed))
                    scripts = find_scripts(text, "<script>", ("script.py", "job.log")[seed % 2])
                except FuselensError:
                    continue
                self.assertLessEqual(scripts.text.count("\n"), text.count("\n") + 1)
                for piece in scripts.pieces:
                    is_code = isinstance(piece, CodeType)
                    kinds.add(is_code)
                    last = max(line or 0 for *_, line in piece.co_lines()) if is_code else piece.lineno
                    self.assertLessEqual(last or 0, text.count("\n") + 1)
        self.assertTrue(INPUTS < 100 or kinds == {True, False})

    def test_texts_that_make_a_careless_pattern_backtrack_for_hours(self):
        texts = {
            "spaces": f"some words\n{SCRIPT}{' ' * 3_000_000}?\n",
            "blank lines": "```\n" + "\n" * 1_000_000 + f"some words\n```\n{SCRIPT}",
            "digits": f"{'1 ' * 40}x import torch\n{'1' * 200}\n{SCRIPT}",
        }
        for name, text in texts.items():
            with self.subTest(name):
                self.assertIn("execute", find_scripts(text, "<script>").pieces[-1].co_names)


if __name__ == "__main__":
    unittest.main()
