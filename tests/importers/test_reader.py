"""What scripts do around their fusions, and how a reading ends."""

import base64
import json
import signal
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from reading import DEFINED, FUNCTION, IMPORTS, INPUTS, SCRIPT, read, read_after_definition, read_file, start

ONES = "[torch.ones({}, 2, device='cuda')]"


class ReaderTest(unittest.TestCase):
    def test_each_distinct_input_set_is_listed_once(self):
        reading = read_after_definition(f"for rows in [1, 2, 1, 2, 3] * 20:\n    fd.execute({ONES.format('rows')})")
        self.assertEqual(reading.sizes, [[1, 2], [2, 2], [3, 2]])

    def test_a_huge_input_takes_no_memory(self):
        case = read_after_definition("fd.execute([torch.randn(1 << 20, 1 << 20).cuda().half().float() * 2])").case
        self.assertEqual(case["storages"][0]["count"], 1 << 40)
        self.assertEqual((case["storages"][0]["second"], case["storages"][0]["casts"]), (2.0, ["Half", "Float"]))

    def test_a_buffer_too_small_for_its_strides_grows(self):
        case = read_after_definition(
            "fd.execute([torch.randn((4, 6), device='cuda').as_strided((4, 6), (10, 1))])"
        ).case
        self.assertEqual(case["storages"][0]["count"], 36)
        self.assertIn("grown from 24 to 36", case["notes"][0])

    def test_with_no_execute_each_fusion_takes_its_own_inputs(self):
        block = "with FusionDefinition() as fd:\n    nvfuser_fusion_id3(fd)\n"
        first, second = (f"inputs = {ONES.format(rows)}\n" for rows in (3, 5))
        for text in (block + first + block + second, first + block + second + block):
            with self.subTest(text):
                self.assertEqual(read(IMPORTS + FUNCTION + text).sizes, [[3, 2], [5, 2]])

    def test_profilers_timers_and_comparisons_do_not_end_the_reading(self):
        reading = read_after_definition(f"""
            import numpy as np, thunder, time, timeit, triton, pytest, nvtx
            import matplotlib.pyplot as plt
            import torch.nn.functional as F
            from looseversion import LooseVersion
            from torch.profiler import profile, ProfilerActivity
            from torch.utils.benchmark import Timer, Compare
            torch.manual_seed(0)
            torch.backends.cuda.matmul.allow_tf32 = False
            assert torch.cuda.get_device_capability()[0] >= 8 and LooseVersion(torch.__version__) > "2.4"
            @torch.compile(mode="max-autotune")
            @torch.no_grad()
            def eager(x):
                return F.softmax(x.float() @ x.T, -1).sum(1) + torch.special.erf(x).amax(1)
            def main():
                inputs = {ONES.format(1)}
                expected, (figure, axes) = eager(*inputs), plt.subplots()
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                torch.cuda.cudart().cudaProfilerStart()
                with profile(activities=[ProfilerActivity.CUDA]) as p, torch.cuda.nvtx.range("fusion"):
                    start.record()
                    (out,) = fd.execute(inputs, profile=True)
                    end.record()
                torch.cuda.synchronize()
                print(p.key_averages(), "%.2f" % start.elapsed_time(end), f"{{fd.profile().kernel_time_ms:.3f}}")
                print(out, (out - expected).abs().max(), fd.last_cuda_code())
                torch.testing.assert_close(out, expected)
                assert torch.allclose(out, expected) and out.shape == (1,)
                Compare([Timer("f(x)", globals={{"f": fd.execute, "x": {ONES.format(2)}}}).blocked_autorange()]).print()
                timeit.timeit(lambda: fd.execute({ONES.format(3)}))
                plt.plot(np.mean(triton.testing.do_bench(lambda: fd.execute({ONES.format(4)}))))
            if __name__ == "__main__":
                main()
        """)
        self.assertEqual(reading.sizes, [[1, 2], [2, 2], [3, 2], [4, 2]])
        self.assertEqual([note[:15] for note in reading.end["notes"]], ["The comparison "] * 2)

    def test_thunders_benchmark_files(self):
        for timer in ("KernelTime(threshold=0.1, min_run_time=0.01, max_run_time=10.0)", "KernelTime"):
            with self.subTest(timer):
                reading = read(f'''from thunder.dynamo.benchmark_utils import KernelTime
{DEFINED}{INPUTS}nvfuser_fn = fd.execute
measurement = {timer}.time("nvfuser_fn(inputs)", globals={{"nvfuser_fn": nvfuser_fn, "inputs": inputs}})
print(measurement)
"""\n# Constructed by Thunder\n```\ndef computation(t0): ...\n"""
''')
                self.assertEqual((reading.sizes, reading.case["line"]), ([[4, 6]], 14))

    def test_tests_are_called(self):
        reading = read(f"""{IMPORTS}{FUNCTION}
import pytest, unittest
from nvfuser.testing.utils import NVFuserTest, is_pre_ampere
@pytest.mark.skipif(is_pre_ampere(), reason="old")
@pytest.mark.parametrize("rows", [1, pytest.param(2, marks=pytest.mark.xfail)])
def test_plain(rows, nvfuser_direct_test):
    out, _ = nvfuser_direct_test.exec_nvfuser(nvfuser_fusion_id3, {ONES.format("rows")})
    assert out[0].sum().item() == 2 * rows
def test_pasted_method(self):
    self.exec_nvfuser(nvfuser_fusion_id3, {ONES.format(3)})
class TestRepro(NVFuserTest):
    @unittest.skipIf(False, "never")
    def test_method(self):
        out, _ = self.exec_nvfuser(nvfuser_fusion_id3, {ONES.format(4)})
        self.assertEqual(out[0], torch.ones(4))
if __name__ == "__main__":
    unittest.main()
""")
        self.assertEqual(reading.sizes, [[1, 2], [2, 2], [3, 2], [4, 2]])

    def test_reading_a_results_value_ends_well(self):
        for use in (
            "print(out[0].sum().item())",
            "assert (out[0] == 6).all()",
            "x = out[0].cpu().numpy().tolist()[0] + 1.0; int(x)",
        ):
            with self.subTest(use):
                reading = read_after_definition(
                    f"out = fd.execute({ONES.format(1)})\n{use}\nfd.execute({ONES.format(2)})"
                )
                self.assertEqual(reading.sizes, [[1, 2]])
                self.assertIn("line 10, which uses the value of a result", reading.end["notes"][0])

    def test_an_exception_fails_the_reading_only_before_execute_or_in_a_definition(self):
        end = read_after_definition("1 / 0").end
        self.assertEqual((end["kind"], end["line"], end["message"]), (2, 9, "ZeroDivisionError: division by zero"))
        self.assertIn("line 13: ZeroDivisionError", read(SCRIPT + "1 / 0").end["notes"][0])
        self.assertEqual(read(SCRIPT + "with FusionDefinition() as fd:\n    1 / 0").end["line"], 14)

    def test_an_early_end_is_an_omission_only_if_a_fusion_may_follow(self):
        second = "fd.execute([torch.randn(2, 2, device='cuda')])\n"
        broken = "with FusionDefinition() as other:\n        other.ops.no_such_op()\n"
        for tail, is_omission in (
            ("assert False\nprint('done')", False),
            ("raise SystemExit(1)", False),
            (f"misspelt\n{second}", True),
            (f"import sys; sys.exit(0)\n{second}", True),
            (f"def more():\n    {second}misspelt\nmore()", True),
            (f"for _ in range(2):\n    {second}    misspelt", True),
            (f"float(fd.execute(inputs)[0].sum())\n{second}", True),
            (f"try:\n    {broken}except Exception:\n    pass", True),
            ("try:\n    fd.execute([])\nexcept Exception:\n    pass", True),
            (f"import pytest\nwith pytest.raises(Exception):\n    {broken}", False),
            (f"def test_broken():\n    {broken}", True),
            (f"# test_broken()\ndef test_broken():\n    {broken}", True),
            (f"async def test_broken():\n    {broken}", True),
            (f"class TestA:\n  def test_broken(self):\n    {broken}", True),
            (f"class TestA:\n  @staticmethod\n  def test_broken():\n    {broken}", True),
            (f"class Base:\n  def test_broken(self):\n    {broken}class TestA(Base): pass", True),
            (f"import pytest\ndef test_skipped():\n    pytest.skip()\n    {second}", True),
        ):
            with self.subTest(tail):
                end = read(SCRIPT + tail).end
                self.assertEqual(end["type"], "done")
                self.assertEqual(len(end.get("omissions", [])), is_omission, end)

    def test_a_variable_takes_numbers_and_the_scripts_own_names(self):
        script = f"ROWS = 4\n{DEFINED}fd.execute([torch.randn(ROWS, 6, device='cuda')])"
        self.assertEqual(read(script, "--set", "ROWS=1e3").sizes, [[1000, 6]])
        self.assertIn("abc is not a number", read(script, "--set", "ROWS=abc").end["message"])

    def test_an_error_of_execute_stands_though_the_script_catches_it(self):
        end = read_after_definition("try:\n    fd.execute([])\nexcept Exception as error:\n    print(error)").end
        self.assertEqual((end["type"], end["kind"]), ("failure", 2))

    def test_a_fusion_inside_a_model(self):
        reading = read_after_definition("""
            from typing import Optional
            from .core import run_benchmark
            class Fused(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x, generator: Optional[torch.Generator] = None):
                    ctx.save_for_backward(x)
                    return fd.execute([x])[0]
            class Model(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.layer = torch.nn.Linear(4, 7, dtype=torch.half)
                def forward(self):
                    return Fused.apply(self.layer.weight)
            breakpoint()
            Model().cuda().to(torch.float32)().sum().backward()
        """)
        self.assertEqual((reading.sizes, reading.case.get("notes")), ([[7, 4]], None))

    def test_what_the_stand_in_lacks_asks_for_pytorch(self):
        for tail, kind in {
            "fd.execute([torch.load('input.pt')])": 3,
            "rows = int(torch.rand(3).sum())": 3,
            "import a_package_of_the_users": 2,
        }.items():
            with self.subTest(tail):
                end = read_after_definition(tail).end
                self.assertEqual((end["kind"], end["line"], end["needs_torch"]), (kind, 9, True))

    def test_a_computed_input_gets_random_values_and_a_note(self):
        reading = read_after_definition("fd.execute([torch.randn(4, 6, device='cuda').softmax(-1)])")
        self.assertIn("input 0 (T0): it comes from torch.softmax", reading.case["notes"][0])
        self.assertTrue(reading.end["wants_torch"])

    def test_a_value_from_the_scripts_package_does_not_ask_for_pytorch(self):
        end = read_after_definition("from .params import sizes\nfd.execute([torch.ones(n, 2) for n in sizes()])").end
        self.assertEqual((end["kind"], end["line"]), (2, 10))
        self.assertIn(".params.sizes from its own package", end["message"])

    def test_a_fusion_beside_thunder_and_inductor(self):
        tail = """
            import thunder
            from torch._inductor.utils import do_bench
            print(thunder.last_traces(thunder.jit(lambda x: x))[-1])
            do_bench(lambda: fd.execute([torch.ones(2, 3).cuda()]))
        """
        self.assertEqual(read_after_definition(tail).sizes, [[2, 3]])

    def test_a_small_result_keeps_its_values_in_the_next_fusion(self):
        chain = "(sums,) = fd.execute([torch.arange({}.0).view(2, -1).cuda()])\nfd.execute([sums.expand(3, 2)])"
        small = read_after_definition(chain.format(6)).cases[1]
        self.assertEqual(struct.unpack("2f", base64.b64decode(small["storages"][0]["bytes"])), (3, 12))
        self.assertNotIn("notes", small)
        self.assertIn("an earlier fusion's result", read_after_definition(chain.format(1 << 40)).cases[1]["notes"][0])

    def test_a_value_that_is_only_printed_is_not_needed(self):
        tail = """
            x = torch.randn(2, 3, device="cuda", requires_grad=True)
            x.sum().backward()
            print(f"{x.mean().item():.2f}", nvfuser.__file__)
            fd.execute([x.grad])
        """
        self.assertEqual(read_after_definition(tail).sizes, [[2, 3]])

    def test_pytorch_code_is_passed_to_another_reader(self):
        end = read("""
import torch, thunder
class Model(torch.nn.Module):
    def forward(self, x):
        a, b = torch.ops.aten.split(x, 2)
        return a + b
print(thunder.jit(Model().cuda())(torch.ones(4, device="cuda")))
""").end
        self.assertEqual((end["kind"], end["is_pytorch_code"]), (3, True))
        self.assertIn("pip install torch", end["message"])

    def test_a_definition_that_was_cut_short(self):
        text = DEFINED.replace("def nvfuser_fusion_id3", "def nvfuser_incomplete_fusion").replace("id3", "idNone")
        self.assertEqual(read(text).case["definition"]["name"], "nvfuser_incomplete_fusion")
        self.assertIn("has no output", read(text.replace("    fd.add_output(T1)\n", "")).end["message"])

    def test_output_goes_to_standard_error_and_files_are_left_alone(self):
        with tempfile.TemporaryDirectory() as folder:
            script, results = Path(folder, "repro.py"), Path(folder, "results.txt")
            results.write_text("real")
            script.write_text(f"{SCRIPT}print(open('results.txt', 'w').write('new'), open('results.txt').read())")
            self.assertEqual((read_file(script, cwd=folder).output, results.read_text()), ("3 new\n", "real"))

    def test_a_crash_names_its_line(self):
        for crash, code in {
            "os.abort()": -signal.SIGABRT,
            "ctypes.string_at(0)": -signal.SIGSEGV,
            "os._exit(7)": 7,
        }.items():
            with self.subTest(crash):
                reading = read_after_definition(f"import ctypes, os\n{crash}")
                self.assertEqual((reading.end["type"], reading.end["line"], reading.exit_code), ("progress", 10, code))

    def test_a_loop_names_its_line_and_ends_with_the_parent(self):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as script, tempfile.TemporaryDirectory() as scratch:
            print("x = 0\nwhile True: x += 1", file=script, flush=True)
            child, channel = start(["read", script.name, "--scratch", scratch], stderr=subprocess.DEVNULL)
            self.addCleanup(child.kill)
            with channel, channel.makefile() as lines:
                self.assertIn(2, (json.loads(line).get("line") for line in lines))
            self.assertNotEqual(child.wait(timeout=30), 0)


if __name__ == "__main__":
    unittest.main()
