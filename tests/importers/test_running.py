"""`execute`, and whole scripts under `fuselens run`."""

import json
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import torch
from executing import DEVICE, ON_GPU, captured, fusion, main, matrix, random
from reading import EMBEDDED, PACKAGE, SCRIPT

sys.path.insert(0, str(PACKAGE))
from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.execution.hooks import Hooks
from fuselens.nvfuser import DataType, FusionDefinition


def run_script(text, *arguments, host=sys.executable, device=()):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "my repro.py").write_text(text)
        command = [host, PACKAGE / "host.py", "run", *device, "my repro.py", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


class ExecuteTest(unittest.TestCase):
    def test_values_for_any_layout_and_size(self):
        fd = fusion(lambda fd: [fd.ops.sum(matrix(fd) * fd.define_scalar(), [1])])
        base = random(9, 40, requires_grad=True)
        for x in (
            base,
            base.t(),
            base[1:, 1::3],
            base[:0],
            base.flatten()[1:121].view(3, 40),
            torch.nn.Parameter(base),
        ):
            torch.testing.assert_close(fd.execute([x, 1.5]), [(x * 1.5).sum(1)])

    def test_outputs_share_memory_only_where_the_script_views_one_tensor(self):
        def body(fd):
            x = matrix(fd)
            y = fd.ops.exp(x)
            rows = fd.ops.broadcast_in_dim(y, [x.size(0), 3, 8], [0, 2])
            return [rows, y, fd.ops.reshape(y, [-1]), fd.ops.exp(x), fd.ops.pow(x, 1.0)]

        fd = fusion(body)
        for batch in (6, 50):
            x = random(batch, 8)
            outputs = fd.execute([x])
            y = x.exp()
            torch.testing.assert_close(outputs, [y[:, None].expand(-1, 3, -1), y, y.flatten(), y, x])
            self.assertEqual(outputs[0].stride(), (8, 0, 1))
            addresses = [tensor.data_ptr() for tensor in (*outputs, x)]
            self.assertEqual([addresses.index(address) for address in addresses], [0, 0, 0, 3, 4, 5])

    def test_a_plan_is_made_once_for_each_signature_and_each_scalar_that_shapes_it(self):
        fd = fusion(lambda fd: [fd.ops.reshape(matrix(fd), fd.define_vector(2)) * fd.define_scalar()])
        for shape, scale, plans in (((2, 12), 2.0, 1), ((2, 12), 3.0, 1), ((8, 3), 3.0, 2), ((2, 12), 4.0, 2)):
            x = random(4, 6)
            torch.testing.assert_close(fd.execute((x, list(shape), scale)), [x.reshape(shape) * scale])
            self.assertEqual(_native.cache_misses(fd._recording.callable), plans)

    def test_a_size_is_left_open_once_it_has_changed(self):
        def body(fd):
            x = matrix(fd)
            centred = x - fd.ops.broadcast_in_dim(fd.ops.max(x, [1]), x.shape(), [0])
            return [centred, fd.ops.sum(centred, [0])]

        fd = fusion(body)
        for batch, plans in ((96, 1), (7, 2), (5000, 2), (1, 3), (0, 4), (96, 4)):
            x = random(batch, 96).round()
            centred = x - x.amax(1, keepdim=True)
            torch.testing.assert_close(fd.execute([x]), [centred, centred.sum(0)])
            self.assertEqual(_native.cache_misses(fd._recording.callable), plans)

    def test_sizes_that_are_computed_from_open_ones_stay_open(self):
        def body(fd):
            ops, x, table = fd.ops, fd.define_tensor([-1, -1, -1]), fd.define_tensor([-1, -1])
            batch, length, width = x.shape()
            rows = ops.reshape(x, [ops.mul(batch, length), width])
            later = ops.slice(x, [0, 1, 0], [batch, length, width])
            positions = ops.index_select(table, ops.iota(ops.sub(length, 1), 1, 1), 0)
            joined = ops.cat([later + ops.broadcast(positions, [True, False, False]), ops.pad(x, [0, 0, 2, -1])], 1)
            mean = ops.sum(joined, [1]) / ops.mul(length, 2)
            return [mean, ops.var(x, [1], 1), ops.matmul(ops.permute(rows, [1, 0]), rows), later]

        fd = fusion(body)
        for batch, length, plans in ((5, 20, 1), (6, 21, 2), (5, 19, 2), (8, 24, 2), (7, 11, 2), (40, 90, 3)):
            x, table = random(batch, length, 8), random(100, 8)
            joined = torch.cat([x[:, 1:] + table[1:length], torch.nn.functional.pad(x, [0, 0, 2, -1])], 1)
            expected = [joined.mean(1), x.var(1), x.flatten(0, 1).T @ x.flatten(0, 1), x[:, 1:]]
            torch.testing.assert_close(fd.execute([x, table]), expected, atol=1e-3, rtol=1e-4)
            report = json.loads(_native.plan_report(fd._recording.callable, None))
            self.assertEqual(_native.cache_misses(fd._recording.callable), plans, report.get("recompile_reason"))
        self.assertIn("input0.size(0) <= 8", report["recompile_reason"])
        self.assertIn("input0.size(0) <= 40", [condition["text"] for condition in report["conditions"]])

    def test_a_scalar_that_is_a_size_is_left_open_too(self):
        fd = fusion(lambda fd: [fd.ops.reshape(matrix(fd), fd.define_vector(2)) * 2.0])
        for rows, shape, plans in ((4, (2, 12), 1), (6, (3, 12), 2), (10, (5, 12), 2), (10, (4, 15), 3)):
            x = random(rows, 6)
            torch.testing.assert_close(fd.execute((x, list(shape))), [x.reshape(shape) * 2])
            self.assertEqual(_native.cache_misses(fd._recording.callable), plans)
        with self.assertRaisesRegex(FuselensError, "cannot take the shape"):
            fd.execute((random(10, 6), [4, 14]))

    def test_an_open_axis_of_size_one_is_broadcast(self):
        fd = fusion(lambda fd: [matrix(fd) + matrix(fd)])
        for first, second in (((3, 4), (3, 4)), ((5, 6), (5, 6)), ((5, 1), (5, 6)), ((1, 6), (4, 1)), ((7, 6), (7, 6))):
            x, y = random(*first), random(*second)
            torch.testing.assert_close(fd.execute([x, y]), [x + y])

    def test_every_dtype_comes_back_as_itself(self):
        for dtype in (
            torch.bool,
            torch.int32,
            torch.int64,
            torch.float8_e5m2,
            torch.bfloat16,
            torch.double,
            torch.cfloat,
        ):
            with self.subTest(dtype):
                x = random(3, 4, dtype=torch.cfloat if dtype.is_complex else None).mul(3).to(dtype)
                fd = fusion(lambda fd, x=x: [fd.ops.cat([fd.ops.permute(fd.from_pytorch(x), [1, 0])] * 2)])
                (out,) = fd.execute([x])
                self.assertEqual(out.dtype, dtype)
                self.assertTrue(torch.equal(out.to(torch.cdouble), x.to(torch.cdouble).t().repeat(2, 1)))

    def test_outputs_that_repeat_view_an_input_or_fix_their_order(self):
        with FusionDefinition() as fd:
            x = matrix(fd)
            doubled = x + x
            for output in (doubled, doubled, fd.ops.slice(x, [1, 2], [3, 5]), x):
                fd.add_output(output)
            fd.add_output(-x, stride_order=[0, 1])
        x = random(5, 6)[1:]
        outputs = fd.execute([x])
        torch.testing.assert_close(outputs, [2 * x, 2 * x, x[1:3, 2:5], x, -x])
        self.assertEqual(outputs[4].stride(), (1, 4))
        self.assertNotEqual(fd.execute([x])[0].data_ptr(), outputs[0].data_ptr())

    def test_in_place(self):
        with FusionDefinition() as fd:
            a, b = matrix(fd), matrix(fd)
            total = a + b
            fd.add_output(total, a)
            fd.add_output(total)
        a, b = random(64, 64), random(64, 64)
        for other in (b, a.t(), b):
            expected = a + other
            (out,) = fd.execute([a, other])
            torch.testing.assert_close(a, expected)
            self.assertEqual(out.data_ptr(), a.data_ptr())

    def test_cpu_scalars_and_fusions_with_no_tensor_input(self):
        fd = fusion(lambda fd: [fd.ops.iota(4, dtype=DataType.Float) * fd.define_tensor([], is_cpu=True)])
        for value in (2.0, 5.0):
            torch.testing.assert_close(fd.execute([torch.tensor(value)]), [torch.arange(4.0, device=DEVICE) * value])

    def test_random_draws_follow_manual_seed(self):
        fd = fusion(lambda fd: [fd.ops.uniform(0.0, 1.0, [1000])])
        draws = []
        for seed in (1, 1, 2):
            torch.manual_seed(seed)
            draws.append(torch.cat(fd.execute([]) + fd.execute([])))
        self.assertTrue(torch.equal(draws[0], draws[1]))
        self.assertGreater(len(torch.cat(draws[1:]).unique()), 3990)

    def test_bad_inputs(self):
        fd = fusion(lambda fd: [matrix(fd) + matrix(fd)])
        x = random(2, 3)
        freed = x.clone()
        freed.untyped_storage().resize_(0)
        for inputs, cause in (
            ([x, random(2, 4)], "3 against 4"),
            ([x, None], "neither a tensor nor a number"),
            ([x, x.to("meta")], "input 1 is not on"),
            ([x, x.to(torch.int8)], "torch.int8"),
            ([x, random(2, 3, dtype=torch.cfloat).conj().imag], "lazily negated"),
            ([x, torch._neg_view(x)], "lazily negated"),
            ([x, torch._efficientzerotensor((2, 3), device=x.device)], "input 1 has no memory"),
            ([x, freed], "input 1 has no memory"),
            (x, "a list or a tuple"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(FuselensError, cause):
                fd.execute(inputs)
        torch.testing.assert_close(fd.execute([x, x]), [x + x])

    def test_pytorch_without_the_exchange_table(self):
        hooks = Hooks()
        hooks.exchange_api = None
        fd = fusion(lambda fd: [-matrix(fd)])
        older = _native.new_callable(_native.start_engine(hooks, ON_GPU), fd._recording.recorder)
        x = random(4, 6)[1:, ::2]
        torch.testing.assert_close(_native.call(older, [x]), [-x])

    def test_threads_share_a_fusion(self):
        fd = fusion(lambda fd: [-matrix(fd)])
        right = []

        def work(rows):
            x = random(rows, 8)
            right.extend(torch.equal(fd.execute([x])[0], -x) for _ in range(50))

        threads = [threading.Thread(target=work, args=(rows,)) for rows in (2, 3, 3, 4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(right, [True] * 200)


class IndexTest(unittest.TestCase):
    def setUp(self):
        self.fd = fusion(lambda fd: [fd.ops.index_select(matrix(fd), fd.define_tensor([-1], dtype=DataType.Int), 0)])
        self.table = random(4, 8)
        self.good, self.bad = torch.tensor([[3, 0], [1, 4]], device=DEVICE)

    def test_a_first_call_raises_at_once_and_the_fusion_stays_usable(self):
        with self.assertRaisesRegex(FuselensError, "index 4 is out of range for an axis of size 4"):
            self.fd.execute([self.table, self.bad])
        torch.testing.assert_close(self.fd.execute([self.table, self.good]), [self.table[self.good]])

    def test_a_warm_call_raises_by_the_next_though_the_gpu_is_behind(self):
        self.fd.execute([self.table, self.good])
        if ON_GPU:
            torch.cuda._sleep(100_000_000)
        with self.assertRaisesRegex(FuselensError, "index 4 is out of range"):
            self.fd.execute([self.table, self.bad])
            self.fd.execute([self.table, self.good])
        self.fd.execute([self.table, self.good])

    def test_a_scalar_index_counts_from_the_end(self):
        fd = fusion(lambda fd: [fd.ops.select(matrix(fd), fd.define_scalar(None, DataType.Int), 0)])
        with self.assertRaisesRegex(FuselensError, "index -5 is out of range"):
            fd.execute([self.table, -5])
        torch.testing.assert_close(fd.execute([self.table, -4]), [self.table[0]])

    def test_the_last_call_of_a_script_fails_it(self):
        text = """
import torch
from nvfuser import FusionDefinition
x, i = torch.ones(4, device="cuda"), torch.tensor([1, 3], device="cuda")
with FusionDefinition() as fd:
    fd.add_output(fd.ops.gather(fd.from_pytorch(x), fd.from_pytorch(i), 0))
fd.execute([x, i])
torch.cuda._sleep(100_000_000) if x.is_cuda else None
fd.execute([x, i + 1])
"""
        result = run_script(text, device=ScriptTest.DEVICE_OPTION)
        self.assertEqual(result.returncode, 1)
        self.assertIn("index 4 is out of range for an axis of size 4, in the op at line 6", result.stderr)

    @unittest.skipUnless(ON_GPU, "needs --gpu")
    def test_a_replay_is_reported_by_the_next_call(self):
        graph, _ = captured(lambda: self.fd.execute([self.table, self.bad]))
        graph.replay()
        torch.cuda.synchronize()
        self.assertRaisesRegex(FuselensError, "index 4", fusion(lambda fd: [-matrix(fd)]).execute, [self.table])


class ScriptTest(unittest.TestCase):
    DEVICE_OPTION = () if ON_GPU else ("--device", "cpu")

    def test_a_script_runs_unchanged_and_its_failure_is_exit_code_1(self):
        tail = """
import sys
from looseversion import LooseVersion
from torch.utils.benchmark import Timer
assert torch.cuda.is_available() and LooseVersion("0.10") > "0.9"
x = torch.randint(1, 2, (6,), dtype=torch.float32, device='cuda:0').as_strided((2, 3), (5, 1))
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
with torch.cuda.nvtx.range("fusion"), torch.cuda.device(0):
    start.record()
    assert Timer("fd.execute([x])", globals=globals()).timeit(2).mean > 0
    end.record()
torch.cuda.synchronize()
print(__name__, sys.argv[1:], fd.execute([x], device="cuda:0")[0].tolist(), start.elapsed_time(end) > 0)
from thunder.dynamo.benchmark_utils import KernelTime
assert KernelTime(threshold=0.1).time("fd.execute([x])", globals=globals()).median > 0
torch.randint(0, 10, (4,), dtype=torch.bool, device='cuda:0', generator=torch.Generator('cuda'))
torch.randint(0, 10, (4,), dtype=torch.complex64, device='cuda:0')
assert torch.randn(4, dtype=torch.float8_e5m2, device='cuda:0').dtype == torch.float8_e5m2
fd.execute([x[0]])
"""
        result = run_script(SCRIPT + tail, "--size", "3", device=self.DEVICE_OPTION)
        self.assertEqual(
            (result.stdout, result.returncode), ("__main__ ['--size', '3'] [3.0, 3.0] True\n", 1), result.stderr
        )
        self.assertIn('File "my repro.py", line 31', result.stderr)

    def test_pytorch_keeps_its_names_and_checks_and_the_benchmarks_find_theirs(self):
        script = """
import torch
from nvfuser_direct import execute_with_dtensors, get_fusion_profile, multidevice
from nvfuser_direct.benchmark_utils import CuptiTimer, FusionProfileTimer
from nvfuser_direct.pytorch_utils import DEVICE_PROPERTIES
print(torch.Tensor.as_strided.__name__, torch.cuda.is_available.__name__, DEVICE_PROPERTIES["gpu_l2_bytes"] > 0)
timer = CuptiTimer()
start = timer()
x = torch.arange(6.0, device="cuda")
print(timer() > start)
x.as_strided((3, 4), (4, 1))
"""
        result = run_script(script, device=self.DEVICE_OPTION)
        self.assertEqual((result.stdout, result.returncode), ("as_strided is_available True\nTrue\n", 1), result.stderr)
        self.assertIn("out of bounds for storage", result.stderr)

    @unittest.skipIf(ON_GPU, "a GPU machine need not have the embedded host's libpython")
    def test_without_pytorch_or_with_a_syntax_error(self):
        result = run_script(SCRIPT, host=EMBEDDED)
        self.assertEqual(result.returncode, 3)
        self.assertIn("--python", result.stderr)
        result = run_script(SCRIPT + "x = = 1", host=EMBEDDED)
        self.assertEqual(result.returncode, 2)
        self.assertIn("my repro.py:13: SyntaxError", result.stderr)


if __name__ == "__main__":
    main()
