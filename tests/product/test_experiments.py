"""`what-if`, `sweep`, `check --resize` and `minimize`, on the real reader and runner."""

import csv
import json
import random
import textwrap
import unittest
from xml.etree import ElementTree

from user import FUSION, ROOT, UserTest

CUT = ROOT / "samples/cut_and_reason.py"
WITH_AXIS = FUSION.replace("dims=[1]", "dims=[AXIS]").replace("with F", "AXIS = 1\nwith F")


def long_script(ops=300):
    """A tangle of ops, in the midst of which erf feeds a column sum that feeds rsqrt."""
    draw = random.Random(8)
    lines = ["T0 = fd.define_tensor(shape=[512, 384], contiguity=[True, True], dtype=DataType.Float)"]
    while len(lines) <= ops:
        last, earlier = f"T{len(lines) - 1}", f"T{draw.randrange(len(lines))}"
        if len(lines) == ops // 2:
            calls = [f"erf({last})", f"sum(T{ops // 2}, dims=[0], keepdim=True)", f"rsqrt(T{ops // 2 + 1})"]
            calls.append(f"add(T{ops // 2 + 2}, {last})")
        else:
            calls = [draw.choice([f"add({last}, {earlier})", f"mul({earlier}, {last})", f"tanh({last})"])]
        for call in calls:
            lines.append(f"T{len(lines)} = fd.ops.{call}")
    lines += [f"fd.add_output(T{number})" for number in range(ops, 0, -37)]
    body = "".join(f"    {line}\n" for line in lines)
    head = "import torch\nfrom nvfuser import FusionDefinition, DataType\nwith FusionDefinition() as fd:\n"
    return f"{head}{body}fd.execute([torch.randn(512, 384, device='cuda')])\n"


# Stands for another compiler, which crashes on that one chain of ops.
PLANTED = r"""
grep -Pzq '(T\d+) = fd.ops.erf\(.*\n(?:.*\n)*? +(T\d+) = fd.ops.sum\(\1,.*\n(?:.*\n)*?.*rsqrt\(\2\)' "$1" &&
    { echo INTERNAL ASSERT FAILED; kill -ABRT $$; }
exit 0"""


REASSIGNED = """\
import torch
from nvfuser import FusionDefinition
def layer(fd, h):
    h = fd.ops.tanh(h)
    return fd.ops.sin(h)
with FusionDefinition() as fd:
    x = fd.define_tensor(shape=[64], contiguity=[True])
    x = fd.ops.exp(x)
    for _ in range(3):
        x = layer(fd, x)
    fd.add_output(x)
fd.execute([torch.randn(64, device="cuda")])
"""

BATCH_OF_ONE = """import torch
from nvfuser import FusionDefinition
H = 32
inputs = [torch.randn(shape, device="cuda") for shape in [(1, 8, H), (8, H), (1, 1, H)]]
with FusionDefinition() as fd:
    x = fd.from_pytorch(inputs[0])
    flat = fd.from_pytorch(inputs[1])
    weight = fd.from_pytorch(inputs[2])
    e = fd.ops.reshape(fd.ops.exp(fd.ops.mul(x, weight)), [8, H])
    fd.add_output(fd.ops.reshape(fd.ops.add(e, flat), [1, 8, H]))
fd.execute(inputs)
"""


class WhatIf(UserTest):
    def test_a_variable_that_is_assigned_again_is_named_by_turn_or_line(self):
        self.write("f.py", REASSIGNED)
        for name, value in {"x#2": 1, "x@8": 1, "x#3": 3, "h#2": 4}.items():
            report = json.loads(self.call("fuselens", "what-if", "f.py", "--cut", name, "--no-gpu", "--json").stdout)
            self.assertEqual(report["fusions"][1]["source"]["what_if"]["cuts"], [value], name)
            self.assertEqual([fusion["launches"] for fusion in report["fusions"]], [1, 2])
        self.assertIn("from x#1 to x#5", self.call("fuselens what-if f.py --cut x", code=2).stderr)

    def test_choices_are_shown_beside_the_original_and_stored_with_the_run(self):
        words = ["--cut", "mean", "--set", "0.threads=256", "--no-gpu", "--save", "idea"]
        verbose = self.call("fuselens", "what-if", CUT, *words, "--verbose").stdout
        self.assertRegex(verbose, r"schedule: threads +512 +256")
        self.assertIn("Estimated to be", "".join(verbose.splitlines()[-30:]))
        shown = self.call("fuselens", "what-if", CUT, *words).stdout
        self.assertLess(len(shown.splitlines()), 30)
        self.assertIn("a cut after mean", shown)
        self.assertRegex(shown, r"\n  Estimated to be .*: ~.* µs, was ~")
        self.assertNotRegex(shown, "worse:|better:")
        self.assertIn("neither was checked or timed", shown)

        self.call("fuselens history idea --reports --json > stored.json")
        original, changed = json.loads((self.home / "stored.json").read_text())["fusions"]
        self.assertNotIn("what_if", original["source"])
        self.assertEqual(changed["source"]["what_if"]["choices"], [{"segment": 0, "field": "threads", "value": 256}])
        self.call("fuselens export stored.json --fusion 1 -o out")
        self.assertEqual(json.loads((self.home / "out/manifest.json").read_text())["launches"][0]["block"][0], 256)

    def test_a_kept_choice_serves_later_commands_and_the_history_names_it(self):
        self.write("f.py", BATCH_OF_ONE)
        self.call("fuselens what-if f.py --cut e --no-gpu --keep")
        self.assertRegex(self.call("fuselens history").stdout, r"f\.py +a cut after e")
        for options, launches in (("", 2), ("--untuned", 1)):
            report = json.loads(self.call(f"fuselens inspect f.py --no-compile --json {options}").stdout)
            self.assertEqual(report["fusions"][0]["launches"], launches)
        said = self.call("fuselens what-if f.py --layout flat=column-major --no-gpu --keep").stderr
        self.assertIn("x = x.mT.contiguous().mT", said)

    def test_a_tests_fusion_has_its_name_and_can_be_picked(self):
        head, body = BATCH_OF_ONE.split("H = 32\n")
        tests = [
            f"def test_{name}():\n    H = {size}\n{textwrap.indent(body, '    ')}"
            for name, size in (("a", 4), ("b", 8))
        ]
        self.write("t.py", head + "".join(tests))
        for options, names in (("", ["test_a", "test_b"]), ("--fusion test_b", ["test_b"])):
            report = json.loads(self.call(f"fuselens inspect t.py --no-compile --json {options}").stdout)
            self.assertEqual([fusion["name"] for fusion in report["fusions"]], names)
        self.assertIn("they are test_a, test_b", self.call("fuselens inspect t.py --fusion c", code=2).stderr)
        self.write("t.json", self.call("fuselens inspect t.py --no-compile --json").stdout)
        stored = json.loads(self.call("fuselens inspect t.json --fusion test_b --json").stdout)
        self.assertEqual([fusion["name"] for fusion in stored["fusions"]], ["test_b"])
        self.assertIn("they are test_a, test_b", self.call("fuselens inspect t.json --fusion c", code=2).stderr)

    def test_an_exported_kernel_comes_back_edited(self):
        self.write("f.py", FUSION)
        self.call("fuselens export f.py -o out && sed 's/= fastExp(/= expf(/' out/kernels/*.cu > mine.cu")
        self.assertRegex(self.call("fuselens what-if f.py --kernel mine.cu --no-gpu").stdout, r"fastExp.*\|.*expf")

    def test_a_refusal_names_the_file_and_the_reason_and_stores_nothing(self):
        self.assertRegex(
            self.call("fuselens", "what-if", CUT, "--cut", "x", code=2).stderr,
            r"reason.py:7: cannot cut after x: .*input",
        )
        self.assertIn("needs a choice", self.call("fuselens", "what-if", CUT, code=2).stderr)
        self.assertEqual(list(self.home.glob("**/runs.db")), [])


class Sweep(UserTest):
    def sweep(self, script, variation, *options, code=0):
        words = ["--vary", variation, "--no-compile", "--json", *options]
        return json.loads(self.call("fuselens", "sweep", script, *words, code=code).stdout)

    def test_a_variable_of_the_script_is_varied_and_plotted(self):
        sweep = self.sweep(ROOT / "samples/benchmarks/linear_relu_30.py", "LAYERS=10,100,200", "-o", "out")
        launches = [point["launches"] for point in sweep["points"]]
        self.assertEqual(launches, sorted(set(launches)))
        self.assertLessEqual({"read", "segment", "planning"}, set(sweep["host_exponents"]))
        self.assertEqual(sweep["kernel_exponents"], {})
        with (self.home / "out/sweep.csv").open() as table:
            self.assertEqual([row["LAYERS"] for row in csv.DictReader(table)], ["10", "100", "200"])
        lines = ElementTree.parse(self.home / "out/sweep.svg").findall("{*}polyline")
        self.assertEqual([len(line.get("points").split()) for line in lines], [3] * (len(sweep["host_exponents"]) + 4))

    def test_with_no_gpu_it_gives_bytes_registers_and_estimates_and_keeps_the_choices(self):
        script = self.write("f.py", BATCH_OF_ONE)
        self.call("fuselens what-if f.py --cut e --no-gpu --json > stored.json")
        sweep = json.loads(self.call("fuselens sweep stored.json --vary 'x[0]=1,64' --no-gpu --json").stdout)
        one, many = sweep["points"]
        self.assertEqual([one["launches"], many["launches"]], [2, 2])
        self.assertEqual([one["bytes_needed"], many["bytes_needed"]], [4 * (3 * n * 8 * 32 + 32) for n in (1, 64)])
        self.assertLess(one["estimated_us"], many["estimated_us"])
        self.assertGreater(one["registers"], 0)
        self.assertEqual([point["launches"] for point in self.sweep(script, "H=16,64", "--cut", "e")["points"]], [2, 2])

    def test_a_what_if_is_taken_up_by_the_name_of_its_run(self):
        self.write("f.py", BATCH_OF_ONE)
        self.call("fuselens what-if f.py --cut e --no-gpu --save idea")
        sweep = json.loads(self.call("fuselens sweep idea --vary 'x[0]=1,64' --no-compile --json").stdout)
        self.assertEqual([point["launches"] for point in sweep["points"]], [2, 2])
        self.assertIn("no such file", self.call("fuselens sweep other --vary H=16,64", code=2).stderr)

    def test_a_time_that_grows_with_its_floor_is_not_called_out(self):
        square = self.write("square.py", CUT.read_text().replace("16384", "1024"))
        printed = self.call("fuselens", "sweep", square, "--vary", "1024=4096..32768", "--no-compile").stdout
        self.assertRegex(printed, r"kernel time grows with exponent (1\.[89]|2\.0)\d, and its floor with 2\.")

    def test_it_says_why_it_has_no_exponents_and_marks_no_kernels(self):
        sweep = self.sweep(CUT, "1024=1000,1024,1040")
        self.assertEqual(sweep["host_exponents"], {})
        self.assertRegex(" ".join(sweep["notes"]), "No exponents are fitted.* The definition fixes 1024")

    def test_a_schedule_field_is_varied(self):
        script = self.write("f.py", BATCH_OF_ONE)
        points = self.sweep(script, "0.vector_width=1,2,3", code=2)["points"]
        self.assertEqual([point.get("vector_widths") for point in points], ["1", "2", None])
        self.assertIn("power of two", points[2]["failure"])

    def test_a_loop_or_an_argument_is_varied_inside_an_issue(self):
        head, body = BATCH_OF_ONE.split("H = 32\n")
        body = textwrap.indent(body, "    ")
        for code in (f"for H in (2**k for k in range(3)):\n{body}", f"def main(H=1):\n{body}\nmain(H=2)\n"):
            issue = self.write("issue.md", f"It gets slow, see:\n```python\n{head}{code}```\nAny idea why?\n")
            needed = [point["bytes_needed"] for point in self.sweep(issue, "H=16,32")["points"]]
            self.assertEqual(needed, [4 * 25 * 16, 4 * 25 * 32])

    def test_changes_of_scheduler_and_width_are_marked(self):
        script = self.write("f.py", WITH_AXIS)
        self.assertEqual(
            [p.get("change", "")[:9] for p in self.sweep(script, "AXIS=1,1,0")["points"]], ["", "", "scheduler"]
        )
        for variation in ("T0[1]=2,2,4096", "64=2,2,4096", "dtype=Double,float64,Half"):
            changes = [point.get("change") for point in self.sweep(script, variation)["points"]]
            self.assertEqual(changes, [None, None, "vector width"], variation)

    def test_the_end_of_an_open_kernel_is_marked_with_its_condition(self):
        script = """\
            import torch
            from nvfuser import FusionDefinition
            with FusionDefinition() as fd:
                x = fd.define_tensor([-1, -1], [True, True])
                fd.add_output(x / fd.ops.sum(x, [1], keepdim=True))
            fd.execute([torch.randn(64, 200, device="cuda")])
        """
        points = self.sweep(self.write("f.py", textwrap.dedent(script)), "x[1]=136,248,264")["points"]
        self.assertEqual(["change" in point for point in points], [False, False, True])
        self.assertIn("input0.size(1) >= 257", points[2]["recompile_reason"])

    def test_every_sample_takes_another_batch_size_and_dtype(self):
        for sample in sorted(ROOT.glob("samples/benchmarks/*.py")):
            report = self.write("r.json", self.call("fuselens", "inspect", "--no-compile", "--json", sample).stdout)
            sizes = json.loads(report.read_text())["fusions"][0]["source"]["inputs"][0]["sizes"]
            size = next(size for size in sizes if size > 1)
            for variation in (f"{size}={2 * size}", "dtype=Double"):
                self.assertGreater(self.sweep(report, variation)["points"][0]["launches"], 0, sample)

    def test_a_point_that_fails_does_not_stop_the_others(self):
        script = self.write("f.py", WITH_AXIS)
        bad, good = self.sweep(script, "AXIS=7,0", code=2)["points"]
        self.assertIn("f.py:6:", bad["failure"])
        self.assertEqual(good["launches"], 1)
        self.assertIn(
            "no value to a variable N; it sets AXIS", self.call("fuselens sweep f.py --vary N=1,2", code=2).stderr
        )


class Resize(UserTest):
    def test_a_fusion_too_large_for_the_cpu_is_checked_at_the_offered_size(self):
        self.write("f.py", FUSION.replace("randn(16, 64", "randn(2**34, 64"))
        refusal = self.call("fuselens check f.py --device cpu", code=3).stderr
        self.assertRegex(refusal, r"GiB\) of memory.* --resize 17179869184=\d+")
        checked = self.call("fuselens check f.py --device cpu --against none --resize 17179869184=8").stdout
        self.assertIn("was given size 8", checked)


class Minimize(UserTest):
    def test_300_ops_shrink_to_the_planted_crash_of_another_program(self):
        self.write("long.py", long_script())
        self.write_program("other compiler", PLANTED)
        words = ["--command", "'./other compiler' {}", "--expect", "INTERNAL ASSERT", "-o", "small.py", "--json"]
        result = json.loads(self.call("fuselens", "minimize", "long.py", *words).stdout)
        self.assertEqual([result["before"]["ops"], result["after"]["ops"], result["after"]["elements"]], [300, 3, 4])
        self.assertEqual((self.home / "small.py").read_text(), result["script"])
        self.call("fuselens inspect --no-compile small.py")
        self.assertIn("--force", self.call("fuselens", "minimize", "long.py", *words, code=2).stderr)

    def test_300_ops_shrink_to_the_cause_of_a_cut(self):
        self.write("long.py", long_script())
        self.call("fuselens minimize long.py --launches-over 1 > small.py")
        self.assertLessEqual((self.home / "small.py").read_text().count("fd.ops."), 3)
        self.assertGreater(
            json.loads(self.call("fuselens inspect --json small.py").stdout)["fusions"][0]["launches"], 1
        )

    def test_a_condition_that_does_not_hold_is_refused_with_what_was_seen(self):
        self.write("f.py", FUSION)
        for words, seen in (
            ("--launches-over 1", "it takes 1 launch"),
            ("--wrong --device cpu", "its verdict is exact"),
            ("--crash --device cpu", "no crash"),
            ("--command 'echo fine' --expect boom", "fine"),
            ("--command ./absent", "cannot be run"),
            ("--wrong --crash", "Exactly 1 option"),
        ):
            self.assertIn(seen, self.call(f"fuselens minimize f.py {words} -o small.py", code=2).stderr)
        self.assertFalse((self.home / "small.py").exists())


if __name__ == "__main__":
    unittest.main()
