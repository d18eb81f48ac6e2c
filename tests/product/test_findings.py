"""Each sample in samples/findings shows its finding first, with no GPU, and the finding's experiment cures it."""

import json
import re
import sqlite3
import unittest
from contextlib import closing

from user import ROOT, UserTest

SAMPLES = ROOT / "samples/findings"

TWO_SUMS = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    x = fd.define_tensor(shape=[32, 512, 768], contiguity=True, dtype=DataType.Float)
    total = fd.ops.sum(x, dims=[0, 1])
    fd.add_output(total)
    fd.add_output(fd.ops.sum(fd.ops.exp(x), dims=[0]))
fd.execute([torch.randn(32, 512, 768, device="cuda")])
"""


class FindingsTest(UserTest):
    def inspect(self, path):
        [fusion] = json.loads(self.call("fuselens", "inspect", path, "--no-compile", "--json").stdout)["fusions"]
        return fusion

    def what_if(self, kind, *options):
        self.call("fuselens", "what-if", SAMPLES / f"{kind}.py", "--no-gpu", "--db", "runs.db", *options)
        with closing(sqlite3.connect(self.home / "runs.db")) as database:
            [report] = database.execute("SELECT report FROM scripts ORDER BY id DESC").fetchone()
        return json.loads(report)["fusions"][-1]

    def first_finding(self, fusion, kind, text):
        findings = fusion["findings"]
        self.assertEqual([finding["kind"] for finding in findings[:1]], [kind])
        self.assertIn(text, findings[0]["text"])
        lost_us = fusion["estimated_us"] - fusion["floor_us"]
        self.assertLessEqual(sum(finding["gain_us"] for finding in findings), lost_us + 1e-6)
        self.assertAlmostEqual(sum(fusion["estimate_parts"].values()), fusion["estimated_us"])
        return findings[0]

    def assert_cures(self, before, after):
        finding = before["findings"][0]
        self.assertEqual(after["source"].get("what_if"), finding["experiment"].get("what_if"))
        self.assertNotIn(finding["kind"], [other["kind"] for other in after["findings"]])
        self.assertAlmostEqual((before["estimated_us"] - after["estimated_us"]) / finding["gain_us"], 1, delta=0.3)

    def test_findings_that_the_script_causes(self):
        for kind, text, cure in (
            ("stored_twice", "transposed only transposes y, yet 67.1 MB is stored again.", "--layout=transposed=any"),
            ("mixed_layouts", "skip is channels-last, but image is row-major (chan", "--layout=skip=row-major"),
            ("cut", "activated passes through memory.", "--merge=activated"),
            ("no_tensor_cores", "product is a float32 product", "--tf32"),
        ):
            with self.subTest(kind):
                fusion = self.inspect(SAMPLES / f"{kind}.py")
                self.assertEqual(self.first_finding(fusion, kind, text)["actor"], "model_author")
                self.assert_cures(fusion, self.what_if(kind, cure))

    def test_findings_that_an_override_causes(self):
        for kind, text, options in (
            ("uncoalesced", "Threads read b 65536 bytes apart, using 4 of every 32.", "--scheduler pointwise"),
            ("stored_scores", "Attention stores its scores", "--implementation attended=library"),
            ("idle_sms", "16 blocks leave 116 SMs idle.", "--set row_blocks=8"),
            ("spills", "each thread spills", "--set vectors_per_thread=16 --set registers=32"),
        ):
            with self.subTest(kind):
                fusion = self.what_if(kind, *options.split())
                self.assertEqual(self.first_finding(fusion, kind, text)["actor"], "compiler")
                self.assert_cures(fusion, self.inspect(SAMPLES / f"{kind}.py"))

    def test_the_rate_of_fused_attention_is_a_share_of_the_16_bit_peak(self):
        shown = self.call("fuselens", "inspect", SAMPLES / "stored_scores.py", "--no-compile", "--arch", "sm_90").stdout
        teraflops, percent = map(int, re.search(r"rate ~(\d+) TFLOP/s \((\d+)% of peak\)", shown).groups())
        self.assertAlmostEqual(teraflops / 989 * 100, percent, delta=1)

    def test_a_temporary_that_is_read_across_its_layout(self):
        kind = "transposed_temporary"
        fusion = self.what_if(kind, "--layout", "table=1,0")
        self.first_finding(fusion, kind, "table is written column-major and read row-major")
        self.assert_cures(fusion, self.what_if(kind, "--layout", "table=0,1"))

    def test_inspect_prints_the_command_that_tries_a_finding(self):
        self.write("a.py", (SAMPLES / "mixed_layouts.py").read_text())
        printed = self.call("fuselens inspect a.py --no-compile").stdout
        self.assertIn("(channels-first). Try it: fuselens what-if a.py --layout skip=row-major", printed)
        self.write("a; b.py", (SAMPLES / "cut.py").read_text())
        printed = self.call("fuselens", "inspect", "a; b.py", "--no-compile", "--fusion", "0").stdout
        self.assertIn("Try it: fuselens what-if FILE --fusion NAME --merge activated", printed)

    def test_a_loss_that_a_forced_merge_causes_is_cured_by_undoing_it(self):
        fusion = self.what_if("mixed_layouts", "--merge", "mean")
        self.assertEqual(fusion["launches"], 1)
        experiment = self.first_finding(fusion, "uncoalesced", "bytes apart, using 2 of every 32.")["experiment"]
        self.assertEqual(experiment["title"], "Undo the what-if (no cut after mean)")
        self.assertNotIn("what_if", experiment)

    def test_a_cut_that_no_merge_removes_still_has_an_experiment(self):
        scans = (SAMPLES / "cut.py").read_text().replace("fd.ops.segment_set(", "fd.ops.cumsum(dim=0, arg=")
        script = self.write("scan.py", scans)
        finding = self.first_finding(self.inspect(script), "cut", "through memory")
        self.assertIn("Cut, up to ~", self.call("fuselens", "inspect", script, "--no-compile").stdout)
        self.assertEqual(finding["experiment"]["action"], "tune")
        self.assertIn("tuning may win back little", finding["evidence"])

    def test_a_cut_inside_one_sum_names_its_two_steps(self):
        [cut] = self.inspect(self.write("sums.py", TWO_SUMS))["cuts"]
        self.assertIn("(total) takes two steps along different axes, over 32 terms and then over 512", cut["reason"])

    def test_a_second_pass_that_the_mathematics_needs_is_part_of_the_floor(self):
        fusion = self.inspect(ROOT / "samples/cut_and_reason.py")
        one_pass = self.inspect(SAMPLES / "cut.py")
        self.assertEqual(fusion["compulsory_bytes"], one_pass["compulsory_bytes"])
        self.assertAlmostEqual(fusion["floor_us"] / one_pass["floor_us"], 1.6, delta=0.1)
        self.assertEqual(fusion["findings"], [])


if __name__ == "__main__":
    unittest.main()
