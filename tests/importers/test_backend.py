"""`torch.compile(backend="fuselens")` beside eager. With `--gpu` the same tests run on the kernels, and a few more."""

import contextlib
import copy
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch
import torch.nn.functional as F
from reading import PACKAGE, SKIPPED
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

sys.path.insert(0, str(PACKAGE))
from fuselens import _native
from fuselens.backend import compile_graph
from fuselens.errors import FuselensError
from fuselens.execution.engine import select_engine, selected_engine
from fuselens.fx import epilogues, execution, memory_reuse, padding
from fuselens.fx.aliasing import viewed_by
from fuselens.fx.decompositions import decompositions
from fuselens.fx.nodes import op_name, origin_of, value_of
from fuselens.fx.partition import PyTorchCall, partition
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import Region
from fuselens.real_run.gpu_trace import CALL_MARK, STEP_MARK, read_step

ON_GPU = "--gpu" in sys.argv
DEVICE = "cuda" if ON_GPU else "cpu"


def random(*sizes, **options):
    return torch.randn(*sizes, device=DEVICE, **options)


def integers(end, *sizes):
    return torch.randint(end, sizes, device=DEVICE)


def gradients(function, *inputs):
    """The function's result, and the gradients of a weighted sum of it."""
    inputs = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in inputs]
    result = function(*inputs)
    result.backward(torch.linspace(1, 2, result.numel(), device=DEVICE).view(result.shape).to(result.dtype))
    return result, [x.grad for x in inputs]


class BackendTest(unittest.TestCase):
    def setUp(self):
        torch.compiler.reset()
        torch.manual_seed(0)
        # The steps of each pass, in the order in which the passes were compiled.
        self.passes = []
        self.enter(mock.patch.object(execution, "partition", self.partition))

    def enter(self, context):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(context)

    def partition(self, *arguments):
        self.passes.append(partition(*arguments))
        return self.passes[-1]

    def compile(self, function, **options):
        return torch.compile(function, backend=compile_graph, fullgraph=True, **options)

    def regions(self, number):
        return [step for step in self.passes[number] if isinstance(step, Region)]

    def fused_ops(self, number):
        return [op_name(node) for region in self.regions(number) for node in region.nodes]

    def left(self, number):
        calls = (step for step in self.passes[number] if isinstance(step, PyTorchCall))
        return {op_name(call.node): call.reason for call in calls if call.reason}

    def assert_like_eager(self, function, *inputs, **tolerances):
        assert_close(gradients(self.compile(function), *inputs), gradients(function, *inputs), **tolerances)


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


class ProductTest(BackendTest):
    @staticmethod
    def mlp(x, up, up_bias, down):
        return x + F.linear(F.gelu(F.linear(x, up, up_bias)), down)

    def mlp_inputs(self, rows, dtype=torch.bfloat16):
        weights = (random(*sizes) / 8 for sizes in ((160, 72), (160,), (72, 160)))
        return [tensor.to(dtype) for tensor in (random(2, rows, 72), *weights)]

    def test_products_that_gain_from_their_epilogues_give_eagers_values_and_gradients(self):
        self.enter(mock.patch.object(epilogues, "MIN_GAIN_US", 0))
        self.assert_like_eager(self.mlp, *self.mlp_inputs(20), rtol=0.03, atol=0.1)
        self.assertEqual(self.left(0), {})
        self.assertEqual(len(self.regions(0)), 1)
        # The weights' gradients have nothing after them, and so stay with PyTorch.
        self.assertIn("aten.mm.default", self.fused_ops(1))
        self.assertIn("aten.mm.default", self.left(1))

    def test_a_product_stays_with_pytorch_unless_it_is_narrow_and_gains_enough(self):
        for rows, dtype, is_taken in (
            (20, torch.bfloat16, False),
            (10**5, torch.float32, False),
            (10**5, torch.half, True),
        ):
            with FakeTensorMode():
                graph = make_fx(self.mlp, decompositions(DEVICE))(*self.mlp_inputs(rows, dtype)).graph
            steps = partition(graph, Symbols(), DEVICE)
            left = [op_name(step.node) for step in steps if isinstance(step, PyTorchCall) and step.reason]
            self.assertEqual(left, [] if is_taken else ["aten.addmm.default", "aten.mm.default"])


class FusionTest(BackendTest):
    def test_cross_entropy_has_an_elementwise_backward(self):
        labels = integers(11, 6)
        labels[2] = -100
        self.assert_like_eager(
            lambda x, y, w: F.cross_entropy(x, y, w.detach().abs()), random(6, 11), labels, random(11)
        )
        self.assertEqual((self.left(0), self.left(1)), ({}, {}))
        self.assertNotIn("aten.sum.dim_IntList", self.fused_ops(1))

    def test_a_loss_saves_its_logits_and_stores_nothing_as_large(self):
        def loss(x, weight, labels):
            return F.cross_entropy(F.linear(x, weight).view(-1, 40), labels)

        self.assert_like_eager(
            loss, random(2, 3, 4).bfloat16(), random(40, 4).bfloat16(), integers(40, 6), atol=2e-2, rtol=2e-2
        )
        self.assertLessEqual(max(value_of(node).numel() for node in self.regions(0)[0].outputs), 6)

    def test_max_pooling_with_ties_and_nan_in_both_layouts(self):
        x = random(2, 3, 7, 8).round()
        x[0, 0, 3, 3], x[1, 1, :3, :3] = torch.nan, -torch.inf
        for layout, options in ((torch.channels_last, (3, 2, 1)), (torch.contiguous_format, ((2, 3), (3, 1), (1, 0)))):
            torch.compiler.reset()
            image = x.contiguous(memory_format=layout)
            self.assert_like_eager(lambda x, options=options: F.max_pool2d(x, *options), image, equal_nan=True)
            self.assertEqual((self.left(-2), self.left(-1)), ({}, {}))

    def test_average_pooling_upsampling_and_group_norm_are_one_fusion(self):
        def function(x, weight):
            x = F.interpolate(F.group_norm(x, 2, weight, weight), scale_factor=(2, 3))
            return F.avg_pool2d(F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), (2, 1), (2, 2), ceil_mode=True)

        for layout in (torch.channels_last, torch.contiguous_format):
            torch.compiler.reset()
            self.assert_like_eager(
                function, random(2, 4, 4, 3).contiguous(memory_format=layout), random(4), atol=1e-4, rtol=1e-5
            )
            self.assertEqual((self.left(-2), self.left(-1), len(self.regions(-2))), ({}, {}, 1))

    def test_upsampling_has_no_scatter_in_its_backward_at_any_size(self):
        def function(x):
            return F.interpolate(F.interpolate(x, scale_factor=2), scale_factor=1.5, mode="bilinear")

        compiled = self.compile(function)
        for size in (2, 4, 6):
            x = random(1, 2, size, size)
            assert_close(gradients(compiled, x), gradients(function, x))
            self.assertNotRegex(" ".join(self.left(-1)), "index_put")

    def test_a_loss_for_each_pixel(self):
        labels = integers(5, 2, 3, 4)
        labels[1, 2] = -100
        self.assert_like_eager(
            lambda x, y, w: F.cross_entropy(x, y, w.detach().abs()), random(2, 5, 3, 4), labels, random(5)
        )
        self.assertEqual((self.left(0), self.left(1)), ({}, {}))

    def test_whole_channels_are_dropped_in_a_fusion(self):
        kept = self.compile(lambda x: F.dropout2d(x, 0.25))(torch.ones(50, 40, 1, 2, device=DEVICE))
        assert_close(kept[..., 0], kept[..., 1])
        self.assertAlmostEqual(float((kept == 0).float().mean()), 0.25, delta=0.04)
        self.assertEqual(self.left(0), {})

    def test_a_relus_mask_is_recomputed_after_a_norm_but_not_after_a_residual(self):
        def norm(x):
            return F.batch_norm(x, None, None, training=True)

        for function, reads_relu in (
            (lambda x, y: norm(x).relu() @ y, False),
            (lambda x, y: (norm(x) + y).relu() @ y, True),
        ):
            self.assert_like_eager(function, random(4, 4), random(4, 4))
            (mask,) = (node for node in self.regions(-1)[0].nodes if op_name(node) == "aten.le.Scalar")
            self.assertEqual(viewed_by(mask.args[0]).op == "placeholder", reads_relu)

    def test_attention_gets_a_mask_with_dense_rows(self):
        def function(q, is_seen):
            return F.scaled_dot_product_attention(q, q, q, attn_mask=(is_seen > -9).expand(2, 1, 16, 16))

        q, is_seen = random(2, 2, 16, 8).half(), random(16, 1)
        assert_close(self.compile(function)(q, is_seen), function(q, is_seen), rtol=1e-2, atol=1e-2)
        self.assertRegex(" ".join(self.left(0)), r"^aten._scaled_dot_product_\w+_attention\w*.default$")

    def test_misaligned_products_are_padded(self):
        self.enter(mock.patch.object(padding, "_MIN_PADDED_SIDE", 4))
        inputs = [random(*sizes).mul(2).round().bfloat16() for sizes in ((5, 6), (11, 6), (11,))]
        self.assert_like_eager(F.linear, *inputs)
        products = [
            step.node for steps in self.passes for step in steps if isinstance(step, PyTorchCall) and step.reason
        ]
        self.assertEqual(len(products), 3)
        for product in products:
            self.assertEqual([max(value_of(x).stride()) % 8 for x in (product, *product.args[-2:])], [0, 0, 0])

    def test_a_bias_gradient_joins_the_fusion_that_computes_its_operand(self):
        self.assert_like_eager(lambda x, w, b: F.gelu(F.linear(x, w, b)), random(6, 4), random(5, 4), random(5))
        self.assertEqual(len(self.regions(1)), 1)

    def test_a_wide_intermediate_is_computed_again_and_a_residual_is_stored(self):
        def function(x, weight):
            residual = x + x @ weight
            wide = residual.float() * 2
            return (wide.sin().bfloat16() @ weight) * wide + residual

        inputs = random(8, 8).bfloat16(), torch.eye(8, device=DEVICE).bfloat16()
        assert_close(self.compile(function)(*inputs), function(*inputs), rtol=1e-2, atol=1e-2)
        self.assertEqual([value_of(node).dtype for node in self.regions(0)[0].outputs], [torch.bfloat16] * 2)

    def test_equal_work_is_done_once_but_equal_outputs_stay_apart(self):
        def function(x):
            return x.exp() @ x, x.exp() @ x.t(), x.sin(), x.sin()

        x = random(3, 3)
        outputs = self.compile(function)(x)
        assert_close(outputs, function(x))
        self.assertEqual(self.fused_ops(0).count("aten.exp.default"), 1)
        self.assertNotEqual(outputs[2].data_ptr(), outputs[3].data_ptr())

    def test_a_long_sum_does_not_keep_all_its_terms(self):
        def function(x):
            total = x
            for _ in range(20):
                x = x @ x.t().softmax(0)
                total = total + x
            return total

        x = random(4, 4)
        assert_close(self.compile(function)(x), function(x))
        self.assertLessEqual(max(len(region.inputs) for region in self.regions(0)), 8)

    def test_logits_are_overwritten_unless_they_are_needed_again(self):
        self.enter(mock.patch.object(memory_reuse, "MIN_REUSED_BYTES", 1))
        inputs = random(6, 4), random(9, 4), integers(9, 6)

        def loss(x, weight, labels):
            return F.cross_entropy(F.linear(x, weight), labels)

        self.assert_like_eager(loss, *inputs)
        self.assertEqual([len(region.overwrites) for region in self.regions(1)], [1])

        torch.compiler.reset()
        x = inputs[0].requires_grad_()
        result = self.compile(loss)(*inputs)
        (expected,) = torch.autograd.grad(loss(*inputs), x)
        assert_close([torch.autograd.grad(result, x, retain_graph=True)[0] for _ in range(2)], [expected] * 2)

    def test_nodes_know_their_line_and_module_in_both_passes(self):
        class Block(nn.Module):
            def forward(self, x):
                return x.sin()

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.ModuleList([nn.Identity(), Block()])

            def forward(self, x):
                return self.layers[1](x)

        gradients(self.compile(Model()), random(3))
        expected = (__file__, Block.forward.__code__.co_firstlineno + 1, "layers.1")
        self.assertEqual([origin_of(self.regions(number)[0].nodes[-1]) for number in (0, 1)], [expected] * 2)


class Network(nn.Module):
    """It has one of each kind of layer that fuses."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(16, 12), nn.LayerNorm(12), nn.GELU(), nn.Linear(12, 4))

    def forward(self, images, labels):
        return F.cross_entropy(self.head(self.stem(images)), labels)


class TrainingTest(BackendTest):
    def setUp(self):
        super().setUp()
        self.eager = Network().to(DEVICE)
        self.ours = copy.deepcopy(self.eager)
        self.batch = random(8, 1, 4, 4), integers(4, 8)

    def assert_same_gradients(self):
        assert_close(*([x.grad for x in model.parameters()] for model in (self.ours, self.eager)), rtol=1e-4, atol=1e-5)

    def test_200_steps_reach_eagers_loss(self):
        images = random(200, 8, 1, 4, 4)
        labels = (images[:, :, 0, :2].mean((2, 3)) > 0) * 2 + (images[:, :, 0, 2:].mean((2, 3)) > 0)

        def train(model, forward):
            optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.05), []
            for batch in zip(images, labels, strict=True):
                losses.append(forward(*batch))
                losses[-1].backward()
                optimizer.step()
                optimizer.zero_grad()
            return torch.stack(losses).detach()

        ours, eager = train(self.ours, self.compile(self.ours)), train(self.eager, self.eager)
        assert_close(ours, eager, rtol=1e-3, atol=1e-3)
        self.assertLess(ours[-20:].mean(), 0.8 * ours[:20].mean())
        assert_close(self.ours.state_dict(), self.eager.state_dict(), rtol=1e-3, atol=1e-3)
        self.assertEqual(self.left(0).keys(), {"aten.convolution.default", "aten.addmm.default"})

    def test_evaluation_with_and_without_gradients(self):
        compiled = self.compile(self.ours.eval())
        with torch.inference_mode():
            assert_close(compiled(*self.batch), self.eager.eval()(*self.batch))
        self.assertEqual(self.left(0).keys(), {"aten.convolution.default", "aten.addmm.default"})
        compiled(*self.batch).backward()
        self.eager(*self.batch).backward()
        self.assert_same_gradients()

    def test_a_compiled_optimizer_is_one_fusion(self):
        for model, compiled in ((self.eager, False), (self.ours, True)):
            layer = model.head[1]
            optimizer = torch.optim.AdamW(layer.parameters(), lr=0.01, foreach=True)
            step = torch.compile(optimizer.step, backend=compile_graph) if compiled else optimizer.step
            for _ in range(2):
                layer(self.batch[0].flatten(1)).square().sum().backward()
                step()
        assert_close(self.ours.state_dict(), self.eager.state_dict())
        self.assertEqual(len(self.regions(0)), 1)

    @unittest.skipUnless(torch.distributed.is_available(), "needs torch.distributed")
    def test_distributed_data_parallel(self):
        from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
        from torch.testing._internal.distributed.fake_pg import FakeStore

        # One rank needs no communication. Dynamo still cuts the graph at each bucket of gradients.
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
        self.addCleanup(torch.distributed.destroy_process_group)
        self.eager.head = nn.Sequential(self.eager.head[:2], nn.Linear(12, 30000), nn.GELU(), nn.Linear(30000, 12))
        self.ours = copy.deepcopy(self.eager.to(DEVICE))
        parallel = nn.parallel.DistributedDataParallel(self.ours, bucket_cap_mb=1)
        parallel.register_comm_hook(None, noop_hook)
        torch.compile(parallel, backend=compile_graph)(*self.batch).backward()
        self.eager(*self.batch).backward()
        self.assert_same_gradients()
        self.assertGreaterEqual(len(self.passes), 4)

    @unittest.skipUnless(ON_GPU, "needs --gpu")
    def test_a_step_on_a_side_stream_can_be_captured(self):
        compiled, graph, stream = self.compile(self.ours), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            compiled(*self.batch).backward()
        torch.cuda.current_stream().wait_stream(stream)
        self.ours.zero_grad()
        with torch.cuda.graph(graph):
            loss = compiled(*self.batch)
            loss.backward()
        self.batch[0].normal_()
        graph.replay()
        expected = self.eager(*self.batch)
        expected.backward()
        assert_close(loss, expected)
        self.assert_same_gradients()


class RecordingTest(BackendTest):
    def test_a_warm_step_is_recorded_with_its_custom_op_and_its_optimizer(self):
        @torch.library.custom_op("fuselens_test::halve", mutates_args=())
        def halve(x: torch.Tensor) -> torch.Tensor:
            return x / 2

        halve.register_fake(torch.empty_like)
        model = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8, bias=False), nn.Tanh()) for _ in range(2))).to(DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=True)
        file = Path(self.enter(tempfile.TemporaryDirectory()), "step.json")
        compiled = self.compile(lambda model, x: model(halve(x)).sum(), options={"report": file})
        for step in range(4):
            self.assertFalse(file.exists(), step)
            compiled(model, random(4, 8)).backward()
            optimizer.step()
            optimizer.zero_grad()

        report = json.loads(file.read_text())
        fusions, left, calls = report["fusions"], report["model"]["left_to_pytorch"], report["model"]["calls"]
        names = [fusions[call["fusion"]]["name"] if "fusion" in call else left[call["left"]]["op"] for call in calls]
        products = ["aten.mm.default"] * 2
        self.assertEqual(names[:4], ["fuselens_test.halve.default", products[0], "forward_tanh", products[1]])
        self.assertEqual([call.get("module") for call in calls[:4]], [None, "0.0", "0.1", "1.0"])
        self.assertEqual([call["reads"] for call in calls[1:4]], [[{"from": n, "bytes": 128}] for n in range(3)])
        line = report["script_text"].splitlines()[fusions[0]["ops"][-1]["line"] - 1]
        self.assertIn("model(halve(x))", line)
        if ON_GPU:
            self.assertIn(
                ("aten._foreach_add_", "optimizer"), [(n, c["pass"]) for n, c in zip(names, calls, strict=True)]
            )
            self.assertTrue(all(call["kernel_us"] > 0 and call["live_bytes"] > 0 for call in calls))
            total = sum(call["kernel_us"] + call["idle_us"] for call in calls)
            self.assertAlmostEqual(total / report["model"]["recorded_us"], 1, delta=0.02)
            self.assertEqual(fusions[0]["timings"]["fuselens"]["activities"][0]["segment"], 0)

    def test_a_report_that_cannot_be_written_is_refused_before_the_run(self):
        for path, words in (
            ("train.py", "a .json file"),
            (True, "a .json file"),
            ("absent/a.json", "cannot be written"),
        ):
            with self.assertRaisesRegex(Exception, words):
                self.compile(lambda x: x + 1, options={"report": path})(random(2))

    def test_kernels_and_idle_time_are_given_to_the_calls_that_launched_them(self):
        def host(name, start, duration, thread=1):
            return {"cat": "cpu_op", "name": name, "ts": start, "dur": duration, "tid": thread}

        def kernel(name, launched, start, duration, thread=1):
            args = {"correlation": launched, "device": 0}
            launch = host("cuLaunchKernel", launched, 1, thread) | {"cat": "cuda_driver", "args": args}
            return [launch, {"cat": "kernel", "name": name, "ts": start, "dur": duration, "args": args}]

        def memory(time, total):
            return {
                "name": "[memory]",
                "ts": time,
                "args": {"Total Allocated": total, "Device Type": 1, "Device Id": 0},
            }

        events = [
            *(host(STEP_MARK, start, 1) for start in (0, 100, 200)),
            *kernel("of the step before", 50, 90, 40),
            *(host(f"{CALL_MARK}0", 110, 20), host("aten::mm", 112, 10)),
            *kernel("first", 113, 135, 10),
            *kernel("second", 115, 147, 3),
            *(host("autograd::engine::evaluate_function: Add", 140, 30, 2), host("aten::add_", 141, 9, 2)),
            *kernel("overlapping", 142, 149, 11, 2),
            *kernel("triton", 145, 300, 5),
            *kernel("of the next step", 201, 400, 5),
            *(memory(*change) for change in ((60, 10), (111, 70), (120, 30))),
        ]
        step = read_step(events, 1, 0)
        self.assertEqual(step.duration, 305 - 130)
        self.assertEqual(
            [(c.number, c.name, c.pass_name, [k.start for k in c.kernels], c.idle, c.live_bytes) for c in step.calls],
            [
                (0, "", "", [5, 17], 7, 70),
                (None, "aten.add_", "backward", [19], 0, 30),
                (None, "triton", "other", [170], 140, 30),
            ],
        )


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
    if ON_GPU and not torch.cuda.is_available():
        sys.exit(SKIPPED)
    torch.set_num_threads(1)
    # Convolutions are compared at float32's precision.
    torch.backends.cudnn.allow_tf32 = False
    select_engine(ON_GPU)
    unittest.main(argv=[argument for argument in sys.argv if argument != "--gpu"])
