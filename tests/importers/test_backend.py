"""`torch.compile(backend="fuselens")` gives eager's results, and is found by its name."""

import copy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch
import torch.nn.functional as F
from compiling import DEVICE, ON_GPU, BackendTest, gradients, integers, main, random
from reading import PACKAGE
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

sys.path.insert(0, str(PACKAGE))
from fuselens import _native
from fuselens.errors import FuselensError
from fuselens.execution.engine import selected_engine
from fuselens.fx import execution, memory_reuse
from fuselens.fx.nodes import value_of
from fuselens.fx.partition import PyTorchCall


class MeaningTest(BackendTest):
    def test_every_op_rounds_and_promotes_as_in_eager(self):
        def function(narrow, whole, wide):
            return (narrow + 256) - 256, narrow > 0.1, whole * 0.5, whole // -3, whole + narrow, wide.half(), whole / 2

        narrow = torch.tensor([0.1, 0.3, 1.5, -2.25], device=DEVICE).bfloat16()
        wide = torch.tensor([1 + 2**-11 + 2**-30], dtype=torch.float64, device=DEVICE)
        inputs = narrow, torch.tensor([257, -7, 6, 0], device=DEVICE), wide
        assert_close(self.compile(function)(*inputs), function(*inputs), rtol=0, atol=0)
        self.assertEqual(self.left(0), {})

    def test_outputs_have_eagers_strides_and_share_memory_as_eagers_do(self):
        def function(x):
            y = x.permute(2, 0, 1).exp()
            return (
                y,
                y[1:, ::2],
                y.clone(),
                y.contiguous(),
                x.clone(),
                x[0],
                (x + 0).sum(0, True).expand(5, 3, 4),
                x * 1,
            )

        def layouts(x, outputs):
            storages = [tensor.untyped_storage().data_ptr() for tensor in (x, *outputs)]
            return [(y.stride(), y.storage_offset(), storages.index(storages[i + 1])) for i, y in enumerate(outputs)]

        x = random(2, 3, 4)
        ours, eager = self.compile(function)(x), function(x)
        assert_close(ours, eager)
        self.assertEqual(layouts(x, ours), layouts(x, eager))

    def test_a_dropout_that_drops_nothing_returns_its_operand(self):
        def function(x, state):
            y = x.exp()
            F.dropout(state, training=False).add_(1)
            return y, F.dropout(y, p=0.0), torch.dropout(x, 0.5, False), F.dropout2d(x, 0.0)

        x, state = random(2, 2, 2, 2).requires_grad_(), torch.zeros(3, device=DEVICE)
        y, *kept = self.compile(function)(x, state)
        self.assertEqual([each.data_ptr() for each in kept], [y.data_ptr(), x.data_ptr(), x.data_ptr()])
        sum(kept).sum().backward()
        assert_close((state, x.grad), (torch.ones_like(state), x.exp() + 2))

    def test_strides_are_cudas_where_the_cpus_differ(self):
        def function(x):
            return F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.logsigmoid(x)

        x = random(2, 4, 2, 6).contiguous(memory_format=torch.channels_last)
        ours = self.compile(function)(x)
        assert_close(ours, function(x))
        self.assertEqual([y.stride() for y in ours], [(48, 48, 12, 1), (48, 3, 3, 1), x.stride()])

    def test_inputs_are_written_after_their_old_values_are_read(self):
        def function(a, b, c):
            old = a.t() * 2
            product = b @ b
            a.add_(old)
            b.mul_(3)
            c[1:, ::2] = a[0, 0]
            return old, product + b, a

        ours = [random(4, 4), random(4, 4), random(3, 6)]
        eager = copy.deepcopy(ours)
        outputs = self.compile(function)(*ours)
        assert_close((outputs, ours), (function(*eager), eager))
        self.assertIs(outputs[2], ours[0])
        self.assertNotIn("aten.copy_.default", self.left(0))

    def test_a_result_that_is_also_copied_into_an_input_keeps_its_own_memory(self):
        def function(x, state):
            y = x.exp()
            state.copy_(y)
            return y

        x, state = random(4), random(4)
        self.compile(function)(x, state).zero_()
        assert_close(state, x.exp())

    def test_a_slice_at_a_changing_position_is_made_by_pytorch(self):
        def function(x, start):
            return (x * 2)[:, start : start + 2].exp()

        self.enter(mock.patch.object(memory_reuse, "MIN_REUSED_BYTES", 1))
        compiled, x = self.compile(function, dynamic=True), random(3, 9)
        for start in (2, 4):
            assert_close(compiled(x, start), function(x, start))
        self.assertEqual(len(self.passes), 1)

    def test_inputs_that_are_swapped_or_overlap(self):
        def swap(a, b):
            kept = a.clone()
            a.copy_(b)
            b.copy_(kept * 2)
            return a + b

        for views in (
            lambda x: (x[:4], x[4:]),
            lambda x: (x[:4], x[4:].view(2, 2).t().reshape(4)),
            lambda x: (x[:4],) * 2,
        ):
            torch.compiler.reset()
            ours = random(8)
            eager = ours.clone()
            assert_close((self.compile(swap)(*views(ours)), ours), (swap(*views(eager)), eager))

    def test_a_write_that_is_left_to_pytorch_waits_for_fused_reads(self):
        def function(a, b):
            doubled = a.as_strided((2, 2), (1, 2)) * 2
            a.add_(1)
            return doubled, (b @ b) + a.sum()

        ours = [random(6), random(3, 3)]
        eager = copy.deepcopy(ours)
        assert_close((self.compile(function)(*ours), ours), (function(*eager), eager))
        self.assertIn("aten.copy_.default", self.left(0))

    def test_negative_indices_wrap_and_others_out_of_range_raise(self):
        index = self.compile(lambda x, rows, columns: x[rows, columns] * 2)
        x = random(3, 4)
        rows, columns = torch.tensor([[-3, 2], [-1, 1]], device=DEVICE)
        assert_close(index(x, rows, columns), x[rows, columns] * 2)
        # The first would land inside the tensor if the two indices were merged without a check.
        for bad in ((rows * 0, columns + 4), (rows - 1, columns)):
            with self.assertRaisesRegex(FuselensError, "out of range"):
                index(x, bad[0], bad[1])
                selected_engine().finish()

    def test_dropout_follows_the_seed_and_its_gradient_follows_its_mask(self):
        for dropout in (lambda x: F.dropout(x, 0.25), lambda x: checkpoint(F.dropout, x, 0.25, use_reentrant=False)):
            compiled, results = self.compile(dropout), []
            for seed in (1, 1, 2):
                torch.manual_seed(seed)
                x = torch.ones(4000, device=DEVICE, requires_grad=True)
                results.append(compiled(x))
                results[-1].sum().backward()
                assert_close(x.grad, results[-1])
            self.assertEqual([torch.equal(results[0], other) for other in results], [True, True, False])
            self.assertAlmostEqual(float((results[0] == 0).float().mean()), 0.25, delta=0.03)

    def test_autocast(self):
        def function(x, weight):
            with torch.autocast(DEVICE, torch.bfloat16):
                return F.gelu(x @ weight).float().softmax(-1)

        self.assert_like_eager(function, random(4, 8), random(8, 8), rtol=2e-2, atol=2e-3)
        product = next(step.node for step in self.passes[0] if isinstance(step, PyTorchCall) and step.reason)
        self.assertEqual(value_of(product).dtype, torch.bfloat16)

    def test_sizes_may_change_and_a_changing_number_compiles_nothing(self):
        def function(x, number, scale):
            return (x.flatten()[1:] * number).softmax(0) * scale + x.shape[0]

        compiled = self.compile(function, dynamic=True)
        for rows, number, scale, programs in ((3, 2, 0.5, 2), (3, 5, 0.25, 2), (6, 2, 0.5, 2), (3, 7, 1.5, 2)):
            x = random(rows, 4)
            assert_close(*(gradients(lambda x, f=f, n=number, s=scale: f(x, n, s), x) for f in (compiled, function)))
            self.assertEqual(len(self.passes), programs)

    def test_a_size_may_follow_from_floating_arithmetic_on_another(self):
        def function(x):
            return F.interpolate(x, scale_factor=1.5) * 2, x[..., : int(x.size(2) ** 0.5)] + 1

        compiled = self.compile(function, dynamic=True)
        for length in (10, 17):
            x = random(2, 3, length)
            assert_close(compiled(x), function(x))

    def test_a_new_length_needs_neither_an_import_nor_a_plan(self):
        table, weight = random(50, 32).requires_grad_(), random(32, 32).requires_grad_()

        def function(tokens):
            batch, length = tokens.shape
            x = F.layer_norm(F.embedding(tokens, table) + table[:length], [32])
            heads = (x @ weight).view(batch, length, 2, 16).transpose(1, 2)
            turned = heads + torch.cat([-heads[..., 8:], heads[..., :8]], -1)
            is_later = torch.arange(length, device=DEVICE) > torch.arange(length, device=DEVICE)[:, None]
            scores = (turned @ heads.mT / 50).masked_fill(is_later, -torch.inf).softmax(-1)
            logits = (scores @ heads).transpose(1, 2).reshape(batch, length, 32) @ table.T
            return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())

        def count_plans():
            return sum(_native.cache_misses(fusion.args[0]) for fusion in execution._fusions.values())

        compiled, plans = self.compile(function, dynamic=True), []
        for batch, length in ((3, 27), (5, 43), (4, 35), (6, 29)):
            tokens = integers(50, batch, length)
            results = [(loss := f(tokens), torch.autograd.grad(loss, [table, weight])) for f in (compiled, function)]
            assert_close(*results, atol=1e-3, rtol=1e-3)
            plans.append(count_plans())
        self.assertEqual((len(self.passes), plans), (2, plans[:1] * 4))

    def test_a_size_that_depends_on_values_is_left_to_pytorch(self):
        self.enter(torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True))
        self.assert_like_eager(lambda x: F.gelu(x[x > 0]).sum() * x.exp(), random(9))
        self.assertIn("aten.gelu.default", self.left(0))
        self.assertIn("aten.exp.default", self.fused_ops(0))

    def test_what_is_left_to_pytorch_has_a_reason(self):
        @torch.library.custom_op("fuselens_test::triple", mutates_args=())
        def triple(x: torch.Tensor) -> torch.Tensor:
            return x * 3

        triple.register_fake(torch.empty_like)

        def function(x):
            return triple(x.sin() @ x).cos().to(torch.int8).sort().values

        x = random(4, 4)
        assert_close(self.compile(function)(x), function(x))
        expected = {"aten.mm.default": "cuBLAS", "fuselens_test.triple": "custom op", "aten._to_copy": "torch.int8"}
        for op, words in expected.items():
            self.assertTrue(any(name.startswith(op) and words in why for name, why in self.left(0).items()), op)

    def test_an_unknown_option_is_refused(self):
        assert_close(self.compile(torch.neg, mode="reduce-overhead")(torch.ones(2, device=DEVICE)).tolist(), [-1.0] * 2)
        with self.assertRaisesRegex(Exception, "no option 'triton.cudagraphs'"):
            self.compile(lambda x: x + 1, options={"triton.cudagraphs": True})(random(2))


class ScriptTest(unittest.TestCase):
    def test_run_knows_the_backend_by_name(self):
        script = """
import torch
x = torch.ones(3, device="cuda")
print(torch.compile(lambda x: x * 2 + torch.arange(3, device="cuda"), backend="fuselens")(x).tolist())
from fuselens.fx.execution import _fusions
print(len(_fusions))
"""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "script.py").write_text(script)
            command = [
                sys.executable,
                PACKAGE / "host.py",
                "run",
                *(() if ON_GPU else ("--device", "cpu")),
                "script.py",
            ]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assertEqual((result.stdout, result.returncode), ("[2.0, 3.0, 4.0]\n1\n", 0), result.stderr)


if __name__ == "__main__":
    main()
