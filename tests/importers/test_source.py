"""Scripts as they are saved, pasted and logged."""

import random
import unittest
from textwrap import indent

from reading import DEFINED, FUNCTION, INPUTS, ROOT, SCRIPT, read, read_file

TRACEBACK = """\
Traceback (most recent call last):
  File "/opt/nvfuser/__init__.py", line 317, in execute
    fd.execute(inputs)
    ^^^^^^^^^^^^^^^^^^
RuntimeError:  INTERNAL ASSERT FAILED at "/opt/csrc/runtime/executor.cpp":431 (it's a bug
"""


def error_log(script):
    return (
        "ERROR:nvfuser:An error occurred while executing nvFuser FusionDefinition 3.\n"
        "If you believe this is a bug or need assistance, please file an issue\n"
        f"Here's a script to reproduce the error:\n```python\n{script}```\n{TRACEBACK}"
    )


def prefixed(text, prefix):
    return "".join(prefix.format(number) + line for number, line in enumerate(text.splitlines(True)))


class SourceTest(unittest.TestCase):
    def test_every_sample_is_read_with_no_guess(self):
        samples = sorted((ROOT / "samples" / "benchmarks").glob("*.py"))
        self.assertTrue(samples)
        for sample in samples:
            with self.subTest(sample.name):
                self.assertFalse(read_file(sample).case.get("notes"))

    def test_each_form_gives_the_same_case_with_its_own_lines(self):
        first, rest = SCRIPT.split("\n", 1)
        doctest = "".join(("... " if line[0] in " ]" else ">>> ") + line for line in SCRIPT.splitlines(True))
        forms = {
            "CRLF": (SCRIPT.replace("\n", "\r\n"), 0),
            "CR": (SCRIPT.replace("\n", "\r"), 0),
            "BOM": ("\ufeff" + SCRIPT, 0),
            "UTF-16": (SCRIPT.encode("utf-16"), 0),
            "UTF-16 without a BOM": (SCRIPT.encode("utf-16-le"), 0),
            "Windows-1252": (("# café\n" + SCRIPT).encode("cp1252"), 1),
            "tabs": (SCRIPT.replace("    ", "\t"), 0),
            "a tab among spaces": (SCRIPT.replace("    T1", "\tT1"), 0),
            "a web page's spaces and quotes": (SCRIPT.replace("  ", "\u00a0 ").replace("'cuda:0'", "‘cuda:0’"), 0),
            "HTML entities": (SCRIPT.replace("->", "-&gt;").replace("'", "&#39;"), 0),
            "indented": (indent(SCRIPT, "    "), 0),
            "indented but for the first line": (first + "\n" + indent(rest, "      "), 0),
            "no imports": (SCRIPT.split("\n", 2)[2], -2),
            "followed by its traceback": (SCRIPT + TRACEBACK, 0),
            "Markdown": (f"# It's slow\n\n```sh\n$ python repro.py\n```\nRun:\n```py\n{SCRIPT}```\nThanks!\n", 7),
            "Markdown in two blocks": (f"```\n{DEFINED}```\nwith:\n```\n{INPUTS}fd.execute(inputs)\n```", 1),
            "quoted Markdown": (prefixed(f"See:\n```python\n{SCRIPT}```\n", "> "), 2),
            "prose with no fence": (f"Hello (again,\nwith this script I get a crash:\n{SCRIPT}Any idea?\n", 2),
            "an error log": (error_log(SCRIPT), 4),
            "a log inside an issue's fence": (f"Got this:\n```\n{error_log(SCRIPT)}```\n", 6),
            "time stamps": (prefixed(error_log(SCRIPT), "2025-01-07T10:11:{:02}.5Z "), 4),
            "ranks": (prefixed(error_log(SCRIPT), "[rank0]: "), 4),
            "pytest's report": (prefixed(error_log(SCRIPT), "E       "), 4),
            "colours": (prefixed(error_log(SCRIPT), "\x1b[31m"), 4),
            "an interactive session": (doctest, 0),
        }
        expected = read(SCRIPT).case
        for name, (text, shift) in forms.items():
            with self.subTest(name):
                case = read(text).case
                statements = [{**s, "line": s["line"] - shift} for s in case["definition"]["statements"]]
                self.assertEqual(statements, expected["definition"]["statements"])
                self.assertEqual(case["inputs"], expected["inputs"])

    def test_a_log_gives_each_distinct_fusion_once(self):
        other = SCRIPT.replace("4, 6", "8, 2")
        again = SCRIPT.replace("id3", "id9")
        self.assertEqual(read(error_log(SCRIPT) + error_log(other) + error_log(again)).sizes, [[4, 6], [8, 2]])

    def test_one_bad_fusion_in_a_log_becomes_a_note(self):
        for mistake, cause in {"ops.sun": "unknown op fd.ops.sun", "ops. <snip> sum": "SyntaxError"}.items():
            with self.subTest(mistake):
                reading = read(error_log(SCRIPT.replace("ops.sum", mistake)) + error_log(SCRIPT))
                self.assertEqual(reading.sizes, [[4, 6]])
                self.assertIn(f"line 9: {cause}", reading.end["notes"][0])

    def test_damaged_text_is_read_or_refused_as_bad_input(self):
        rng = random.Random(9)
        for _ in range(20):
            text = rng.choice((SCRIPT, error_log(SCRIPT), prefixed(error_log(FUNCTION), "[rank{}]: ")))
            for _ in range(3):
                cut, damage = rng.randrange(len(text)), rng.choice(("", "\n", "```", "(", '"' * 3, "\t", "\\"))
                text = text[:cut] + damage + text[cut + rng.randrange(9) :]
            end = read(text).end
            self.assertTrue(end["type"] == "done" or end["kind"] in (2, 3), (text, end))

    def test_a_dump_gives_its_bare_functions(self):
        second = FUNCTION.replace("sum", "max")
        for noise in ("", "loss = nan_value\nstep(3) took 4 ms\n"):
            with self.subTest(noise):
                cases = read(f"{noise}\n{FUNCTION}\n{noise}{second}\n{noise}").cases
                self.assertEqual([case["definition"]["statements"][1]["op"] for case in cases], ["sum", "max"])

    def test_a_bare_function_uses_the_inputs_beside_it(self):
        self.assertEqual(read(FUNCTION + INPUTS).sizes, [[4, 6]])

    def test_inputs_may_stand_in_a_later_fence(self):
        self.assertEqual(read(f"The fusion:\n```\n{FUNCTION}```\nand its inputs:\n```\n{INPUTS}```\n").sizes, [[4, 6]])

    def test_a_notebooks_commands(self):
        timed = SCRIPT.replace("fd.execute(inputs)", "%timeit -n 10 fd.execute([inputs[0].t()])")
        self.assertEqual(read(f"!nvidia-smi\n{timed}Out[3]: 4 µs\n").sizes, [[6, 4]])

    def test_a_body_without_its_def(self):
        self.assertEqual(len(read(FUNCTION.split("\n", 1)[1]).case["definition"]["statements"]), 3)

    def test_a_syntax_error_is_never_skipped(self):
        broken = SCRIPT.replace("dims=[1],", "dims=[1],,")
        for name, (text, line) in {
            "in the function": (broken, 5),
            "in a log": (error_log(broken), 9),
            "in an indented paste": (indent(broken, "  "), 5),
            "in the inputs": (SCRIPT.replace("4, 6", "4 6"), 10),
            "in the inputs of a log": (error_log(SCRIPT.replace("4, 6", "4 6")), 14),
            "after execute": (SCRIPT + "x = = 3\n", 13),
            "with no fusion": ("def broken(:\n    pass\n", 1),
        }.items():
            with self.subTest(name):
                end = read(text).end
                self.assertEqual((end["type"], end["kind"], end["line"]), ("failure", 2, line))
                self.assertIn("SyntaxError", end["message"])

    def test_files_that_hold_no_script(self):
        for text in (b"", b"\x7fELF\x02\x01\x00\x00\xff\xfe(", "# Title\n```\nls -l\n```\n"):
            with self.subTest(text):
                self.assertEqual(read(text).end["kind"], 2)
        self.assertIn("cannot be read", read_file(ROOT / "no such file").end["message"])


if __name__ == "__main__":
    unittest.main()
