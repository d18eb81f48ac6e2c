"""What release 0.1.0 stored still opens whole, and the commands that only its manual showed still work."""

import json
import shutil
import sqlite3
import unittest
from contextlib import closing

from user import FUSION, ROOT, UserTest

# Release 0.1.0 shipped these two, so they must never be recorded again.
REPORT = ROOT / "samples/recorded/recorded_on_h100.json"
DATABASE = ROOT / "tests/store/data/version_1.db"
# This is the entry for REPORT, transcribed by that release's rules.
BASELINE = ROOT / "tests/product/data/baseline_0_1_0.json"


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, part in parts for place, leaf in leaves(part, (*path, key)).items()}


class UpgradeTest(UserTest):
    def assert_keeps_every_value(self, stored, printed):
        before, after = leaves(json.loads(stored)), leaves(json.loads(printed))
        changed = {place: (leaf, after.get(place)) for place, leaf in before.items() if after.get(place) != leaf}
        # Printing a Report for others shortens its script's path.
        changed.pop(("script_path",), None)
        self.assertEqual(changed, {})

    def test_a_report(self):
        self.assert_keeps_every_value(REPORT.read_text(), self.call("fuselens", "inspect", REPORT, "--json").stdout)

    def test_a_database_before_and_after_its_migration(self):
        shutil.copy(DATABASE, self.home / "runs.db")
        with closing(sqlite3.connect(self.home / "runs.db")) as database:
            ((stored,),) = database.execute("SELECT report FROM scripts")
        self.write("a.py", FUSION)
        for _ in range(2):
            printed = self.call("fuselens history main --reports --json --keep-values --db runs.db").stdout
            self.assert_keeps_every_value(stored, printed)
            self.call("fuselens --batch a.py --no-compile --save next --db runs.db")

    def test_a_baseline_passes_its_script_and_catches_a_new_cut(self):
        script = json.loads(REPORT.read_text())["script_text"]
        gate = ["fuselens", "--batch", "loss.py", "--no-compile", "--baseline", BASELINE]
        self.write("loss.py", script)
        self.assertIn("1 passed", self.call(*gate).stdout)
        self.write("loss.py", script.replace("fd.ops.exp(T5)", "fd.ops.segment_set(fd.ops.exp(T5))"))
        self.assertRegex(self.call(*gate, code=1).stdout, r"\d launches, was 2")

    def test_its_commands(self):
        self.write("repro.py", FUSION)
        shutil.copy(ROOT / "samples/cut_and_reason.py", self.home)
        for command, printed in (
            ("inspect repro.py --cuda", "__global__"),
            ("what-if cut_and_reason.py --cut mean --set 0.threads=256 --save idea", "3 launches, was 2"),
            ("history idea --reports --json", '"what_if"'),
            ("history --prune --keep 1 --older-than 30", ""),
            ("history idea --delete", ""),
        ):
            self.assertIn(printed, self.call(f"fuselens {command}").stdout)


if __name__ == "__main__":
    unittest.main()
