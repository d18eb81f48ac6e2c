"""Runs the commands that the README and the manual show. Those that install a package run in test_packages.py."""

import json
import re
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing
from functools import cached_property

import pages
from ssh_server import WHY_NO_SERVER, RemoteUserTest
from user import FUSION, PREFIX, ROOT, SKIPPED, TORCH_PYTHON, skip_all

# What is changed in a command before it runs, and why.
REWRITES = [
    # The manual's notation.
    (r" \[[^]]*\]", ""),
    (r"\bFILE\b(?!=)", "repro.py"),
    (r"\bCOMMAND\b", "inspect"),
    (r"\bstep\.json\b", "report.json"),
    (r"\bUSER@HOST\b", "me@server"),
    (r"^fuselens (?!doctor|history)[a-z-]+$", r"\g<0> --help"),
    # Nobody is there to close a window.
    (r"^fuselens( \S+(\.\w+|/))*$", r"\g<0> --screenshot window.png"),
    # It is part of the toolkit, and what it runs can run alone.
    (r"^compute-sanitizer .*?(build/)", r"\1"),
    # These would build the tree under test, or run this test again.
    (r"^make ", f"make --dry-run --directory '{ROOT}' "),
    (r"^cmake --build --preset default (.*)", r"cmake --build build/default \1 -- -t inputs"),
    (r"^((?:\.ci|packaging|tests/snapshot)/\S+).*", r"test -x \1"),
    # These take minutes, or change the checkout.
    (r"^fuselens profile (samples/benchmarks|tests/\S+?)(:\w+)? ", r"test -e \1 && fuselens profile repro.py "),
    (r"FUSELENS_FUZZ_GRAPHS=\d+(.*)", r"\1 --gtest_list_tests"),
    (r"^(build/default/tests/benchmark_\w+)", r"\1 --benchmark_list_tests"),
    (r"^(?:.*python3 )?(tests/benchmarks/\S+|build/default/tests/bench_\w+|docs/\S+\.sh).*", r"test -f \1"),
]


class ManualTest(RemoteUserTest):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] = f"{TORCH_PYTHON.parent}:{self.environment['PATH']}"
        self.environment.update(FUSELENS_PREFIX=str(PREFIX), PYTHONDONTWRITEBYTECODE="1")
        self.install_remotely(PREFIX)
        self.install_remotely(PREFIX, "fuselens")
        for name in (".ci", "docs", "packaging", "samples", "tests"):
            (self.home / name).symlink_to(ROOT / name)
        (self.home / "build").mkdir()
        (self.home / "build/default").symlink_to(PREFIX)
        for name in ("repro.py", "fusions/layer_norm.py"):
            self.write(name, FUSION)
        self.call("fuselens inspect repro.py --json > report.json && fuselens --batch fusions --save main")
        shutil.copy(self.home / ".local/share/fuselens/runs.db", self.home)

    def assert_works(self, command, code=0):
        """Gives what it printed. With no GPU, a command may end by asking for one."""
        process = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = process.communicate(timeout=900)[0]
        asks_for_gpu = process.returncode == SKIPPED or process.returncode == 3 and re.search("GPU|CUDA", said)
        lacks_nvfuser = process.returncode == 3 and "nvfuser_direct, which is not installed" in said
        lacks_baseline = (
            process.returncode == 2 and "nvfuser.json" in said and not (self.home / "nvfuser.json").exists()
        )
        is_excused = (asks_for_gpu and not self.has_gpu) or lacks_nvfuser or lacks_baseline
        self.assertTrue(process.returncode == code or is_excused, f"{command}: {process.returncode}\n{said[-3000:]}")
        return said

    @cached_property
    def has_gpu(self):
        return json.loads(self.call("fuselens doctor --json").stdout)["parts"]["GPU"]["usable"]

    def test_the_walkthrough_prints_what_it_shows(self):
        printed = {}
        for command, shown in pages.steps_of_walkthrough():
            with self.subTest(command):
                printed[command] = self.assert_works(command, code=int("--exit-code" in command))
                for line in shown:
                    self.assertRegex(printed[command], ".*".join(map(re.escape, line.split("…"))))
        compared = printed["fuselens diff samples/training_step.py fixed_step.py"]
        after_ms, before_ms = map(float, re.search(r"faster: ~([\d.]+) ms, was ~([\d.]+) ms", compared).groups())
        self.assertRegex(printed["fuselens inspect samples/training_step.py"], rf"one step +~{before_ms:g}0* ms")
        self.assertNotIn("the fusion is gone", compared)
        self.assertLess(after_ms, 0.7 * before_ms)
        promised = re.search(r"scores, ~([\d.]+) ms", printed["fuselens inspect samples/training_step.py"])
        self.assertAlmostEqual(float(promised[1]) / (before_ms - after_ms), 1, delta=0.25)
        self.call("fuselens diff after.json after.json --exit-code")

    def test_every_other_command(self):
        walked = {command for command, _ in pages.steps_of_walkthrough()}
        commands = [each for each in pages.commands() if not pages.installs_a_package(each) and each not in walked]
        self.assertIn("make run", commands)
        for shown in commands:
            with self.subTest(shown):
                command = shown
                for pattern, replacement in REWRITES:
                    command = re.sub(pattern, replacement, command)
                if "window" in command and not (PREFIX / "bin/fuselens-gui").exists():
                    self.skipTest("the window was not built")
                self.assert_works(command)

    def test_every_query(self):
        queries = pages.blocks("sql")
        self.assertTrue(queries)
        with closing(sqlite3.connect(self.home / "runs.db")) as database:
            for query in queries:
                self.assertTrue(database.execute(query).fetchall(), query)

    def test_every_link(self):
        for page in pages.PAGES:
            for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name} links to {name}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                    self.assertIn(anchor, anchors, f"{page.name} links to {name}")


if __name__ == "__main__":
    if WHY_NO_SERVER or not TORCH_PYTHON.exists():
        skip_all(WHY_NO_SERVER or "there is no PyTorch; see packaging/setup.sh")
    unittest.main()
