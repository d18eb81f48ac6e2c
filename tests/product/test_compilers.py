"""Other compilers beside Fuselens: a mock of nvFuser that runs on the CPU, and Inductor's plan."""

import json
import signal
import unittest
from pathlib import Path

from user import FUSION, ROOT, TORCH_PYTHON, UserTest, needs_torch, processes_at_home, wait_until

TANH = FUSION.replace("fd.ops.exp(T0)", "fd.ops.neg(fd.ops.tanh(fd.ops.abs(fd.ops.sin(T0))))")
# Rounding to BFloat16 and back leaves a difference that is exactly zero for a compiler that skips the rounding.
ROUND_TRIP = FUSION.replace(
    "fd.ops.sum(fd.ops.exp(T0), dims=[1])",
    "fd.ops.sub(fd.ops.cast(fd.ops.cast(T0, dtype=DataType.BFloat16), dtype=DataType.Float), T0)",
)
RIGHT = ("exact", "rounding")
ON_CPU = f"--device cpu --python {TORCH_PYTHON}"


def names_of(fusion, ops):
    return [fusion["ops"][op]["name"] for op in ops]


@needs_torch
class NvfuserTest(UserTest):
    def setUp(self):
        super().setUp()
        self.environment["PYTHONPATH"] = str(Path(__file__).parent / "mock_nvfuser")
        self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        self.write("a.py", FUSION)
        self.write("tanh.py", TANH)

    def check(self, moods, scripts="a.py"):
        printed = self.call(f"MOCK_NVFUSER='{moods}' fuselens check {scripts} --against nvfuser {ON_CPU} --json").stdout
        return [json.loads(line)["fusions"][0] for line in (printed.splitlines() if " " in scripts else [printed])]

    def test_its_segments_cuts_kernels_and_verdicts_stand_beside_ours(self):
        self.write("round_trip.py", ROUND_TRIP)
        right, wrong, loose = self.check("cut wrong unrounded", "a.py tanh.py round_trip.py")
        theirs = right["others"]["nvfuser"]
        self.assertEqual([segment["scheduler"] for segment in theirs["segments"]], ["pointwise", "reduction"])
        self.assertEqual([names_of(right, segment["ops"]) for segment in theirs["segments"]], [["exp"], ["sum"]])
        self.assertIn("void nvfuser_reduction_f0_c1_r0_g1(", theirs["segments"][1]["kernels"][0]["source"])
        (cut,) = theirs["cuts"]
        self.assertEqual((names_of(right, cut["values"]), cut["bytes"]), (["exp"], 16 * 64 * 4))
        self.assertEqual(cut["reason"], "The pointwise scheduler refuses: “No support for reduction ops”.")
        self.assertEqual((theirs["version"], theirs["check"]["verdict"]), ("0.0.2", "rounding"))

        (output,) = wrong["others"]["nvfuser"]["check"]["outputs"]
        self.assertEqual((output["label"], output["verdict"]), ("output 0", "wrong"))
        self.assertIn("element [0] is ", output["detail"])
        self.assertIn(wrong["check"]["verdict"], RIGHT)
        self.assertEqual(loose["others"]["nvfuser"]["check"]["verdict"], "rounding")

    def test_a_refusal_keeps_the_segments_and_loses_the_stack_trace_and_the_folders(self):
        theirs = self.check("refuse")[0]["others"]["nvfuser"]
        self.assertEqual(theirs["failure"], "it fails in `execute`: RuntimeError: no kernel at x.cpp:1")
        self.assertEqual(len(theirs["segments"]), 1)

    def test_a_crash_is_a_result(self):
        (fusion,) = self.check("crash")
        self.assertRegex(fusion["others"]["nvfuser"]["failure"], r"SIGKILL.*\(phase: nvFuser, compile\)")
        self.assertIn(fusion["check"]["verdict"], RIGHT)

    def test_a_hang_is_a_result(self):
        command = f"MOCK_NVFUSER=hang exec fuselens check a.py --against nvfuser {ON_CPU} --json"
        process = self.start(command)

        def is_nvfuser_loaded():
            try:
                return any("libtorch" in Path(f"/proc/{pid}/maps").read_text() for pid in processes_at_home(self.home))
            except (FileNotFoundError, ProcessLookupError):  # A process has ended since it was listed.
                return False

        self.assertTrue(wait_until(is_nvfuser_loaded, 120))
        process.send_signal(signal.SIGALRM)
        fusion = json.loads(self.finish(process).stdout)["fusions"][0]
        self.assertIn("timed out", fusion["others"]["nvfuser"]["failure"])
        self.assertIn(fusion["check"]["verdict"], RIGHT)

    def test_a_missing_nvfuser_is_an_error(self):
        del self.environment["PYTHONPATH"]
        said = self.call(f"fuselens check a.py --against nvfuser {ON_CPU}", code=3).stderr
        self.assertIn("nvfuser_direct, which is not installed", said)

    def test_a_gate_on_it_does_not_pass_without_running_it(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        gate = f"fuselens --batch a.py --against nvfuser --python {TORCH_PYTHON} --save old.json"
        self.assertIn("needs the GPU", self.call(f"{gate} --no-gpu", code=2).stderr)
        self.call(gate, code=3)
        self.assertFalse((self.home / "old.json").exists())

    def test_minimize_keeps_only_the_op_that_it_gets_wrong(self):
        script = self.call(f"MOCK_NVFUSER=wrong fuselens minimize tanh.py --differs-from nvfuser {ON_CPU}").stdout
        self.assertEqual([line.split("(")[0][-4:] for line in script.splitlines() if "fd.ops." in line], ["tanh"])
        self.assertIn("from nvfuser_direct import", script)

    def test_the_gate_and_diff_name_what_a_new_version_changed(self):
        gate = f"fuselens --batch tanh.py --against nvfuser {ON_CPU} --db runs.db --host-threshold 100000"
        self.call(f"{gate} --save old.json")
        said = self.call(f"MOCK_NVFUSER='cut wrong' {gate} --baseline old.json --json", code=1).stdout
        findings = " ".join(json.loads(said)["cases"][0]["findings"])
        compared = self.call("fuselens diff 1 2 --db runs.db --exit-code", code=1).stdout
        for text in (findings, compared):
            self.assertIn("nvFuser: the result is wrong now: output 0, element [0]", text)
            self.assertRegex(text, r"nvFuser: 4.10 kB across cuts, was 0 B: cut because .*No support for reduction ops")
            self.assertIn("nvFuser 0.0.2, was 0.0.1", text)
        self.assertIn("nvFuser's segment 1", compared)


@needs_torch
class InductorTest(UserTest):
    def test_it_plans_with_no_gpu(self):
        centred = "fd.ops.sub(T0, fd.ops.broadcast(fd.ops.sum(fd.ops.exp(T0), dims=[0]), [True, False]))"
        self.write("a.py", FUSION.replace("fd.ops.exp(T0)", centred).replace("16, 64", "64, 4096"))
        self.write("view.py", FUSION.replace("fd.ops.sum(fd.ops.exp(T0), dims=[1])", "fd.ops.permute(T0, [1, 0])"))
        printed = self.call(
            f"fuselens inspect a.py view.py --against compile --no-compile --json --python {TORCH_PYTHON}"
        )
        fusion, view = (json.loads(line)["fusions"][0] for line in printed.stdout.splitlines())
        theirs = fusion["others"]["inductor"]
        self.assertEqual((theirs["origin"], theirs.get("failure")), ("planned", None))
        first, second = theirs["segments"]
        self.assertEqual(names_of(fusion, first["ops"]), ["exp", "sum"])
        self.assertIn("sub", names_of(fusion, second["ops"]))
        self.assertIn("tl.sum(", first["kernels"][0]["source"])
        (cut,) = theirs["cuts"]
        self.assertEqual((names_of(fusion, cut["values"]), cut["bytes"]), (["sum"], 4096 * 4))
        self.assertIn("The scheduler refuses", cut["reason"])
        self.assertEqual(
            (view["others"]["inductor"]["segments"], view["others"]["inductor"].get("failure")), ([], None)
        )

    def test_diff_ends_with_what_a_setting_made_worse(self):
        self.write("a.py", FUSION.replace("16, 64", "2, 1048576"))
        self.environment["TORCHINDUCTOR_CACHE_DIR"] = str(self.home / "inductor")
        inspect = f"fuselens inspect a.py --against compile --no-compile --json --python {TORCH_PYTHON}"
        self.call(f"TORCHINDUCTOR_SPLIT_REDUCTIONS=0 {inspect} > before.json && {inspect} > after.json")
        said = self.call("fuselens diff before.json after.json --exit-code", code=1).stdout
        self.assertIn("inductor_options none, was TORCHINDUCTOR_SPLIT_REDUCTIONS=0\n", said)
        self.assertIn("Fuselens: the code is identical", said)
        self.assertRegex(
            said, r"Found 1 regression:\n  before.json .*\n    Inductor: 2 launches, was 1.*\n(    .*\n)+$"
        )
        self.assertRegex(said, r"Fuselens: across cuts +0 B +0 B\n(.*\n)*.*Inductor: across cuts +0 B +[1-9]")
        self.assertNotIn("tl.load", said)
        self.assertIn("tl.load", self.call("fuselens diff before.json after.json --verbose").stdout)


class RecordedTest(UserTest):
    SAMPLE = ROOT / "samples/recorded/pad_sum_on_h100.json"

    def test_a_faster_compiler_is_named(self):
        said = self.call(f"fuselens inspect {self.SAMPLE}").stdout
        self.assertIn("Fuselens is faster, ", said)
        self.assertNotIn("Another compiler is faster, ", said)

    def test_a_cut_tells_its_cause_from_what_it_carries(self):
        said = self.call(f"fuselens inspect {self.SAMPLE}").stdout
        self.assertIn("cut 0 → 1, caused at line 13: carries packed from line 15,", said)

    def test_diff_fails_when_a_compiler_is_gone(self):
        report = json.loads(self.SAMPLE.read_text())
        fusion = report["fusions"][0]
        del fusion["others"]["inductor"], fusion["timings"]["torch_compile"]
        self.write("without.json", json.dumps(report))
        said = self.call(f"fuselens diff {self.SAMPLE} without.json --exit-code", code=1).stdout
        self.assertTrue(said.endswith("Inductor: it was not compared, since the later side lacks it\n"), said)
        said = self.call(f"fuselens diff without.json {self.SAMPLE} --exit-code").stdout
        self.assertTrue(said.endswith("for Fuselens, nvFuser. Nothing is worse by the exact checks.\n"), said)

    def test_a_batch_says_that_it_does_not_gate_inductor(self):
        self.write("a.py", FUSION)
        done = self.call("fuselens --batch a.py --against compile --no-compile")
        self.assertRegex(done.stdout + done.stderr, "Inductor was not compared: .*diff --exit-code")


if __name__ == "__main__":
    unittest.main()
