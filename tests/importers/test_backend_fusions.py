"""What the backend fuses, stores and leaves to PyTorch's libraries."""

import json
import sys
from unittest import mock

import torch
import torch.nn.functional as F
from compiling import DEVICE, BackendTest, gradients, integers, main, random
from reading import PACKAGE
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._pytree import tree_map

sys.path.insert(0, str(PACKAGE))
from fuselens import _native
from fuselens.fx import attention, epilogues, memory_reuse, padding
from fuselens.fx.aliasing import viewed_by
from fuselens.fx.decompositions import decompositions
from fuselens.fx.nodes import op_name, origin_of, value_of
from fuselens.fx.partition import PyTorchCall, partition
from fuselens.fx.symbols import Symbols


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

    def test_a_product_whose_sizes_change_stays_with_pytorch(self):
        self.enter(mock.patch.object(epilogues, "MIN_GAIN_US", 0))
        inputs = self.mlp_inputs(20)
        torch._dynamo.mark_dynamic(inputs[0], 1)
        with torch.no_grad():
            torch.testing.assert_close(self.compile(self.mlp)(*inputs), self.mlp(*inputs), rtol=0.03, atol=0.1)
        self.assertEqual(set(self.left(0)), {"aten.addmm.default", "aten.mm.default"})

    def test_a_product_stays_with_pytorch_unless_it_is_narrow_and_gains_enough(self):
        # The gain depends on the GPU's memory. For tensors on the CPU it is estimated for one GPU, the default.
        for rows, dtype, is_taken in (
            (20, torch.bfloat16, False),
            (10**5, torch.float32, False),
            (10**5, torch.half, True),
        ):
            with FakeTensorMode():
                inputs = [tensor.cpu() for tensor in self.mlp_inputs(rows, dtype)]
                graph = make_fx(self.mlp, decompositions("cpu"))(*inputs).graph
            steps = partition(graph, Symbols(), "cpu")
            left = [op_name(step.node) for step in steps if isinstance(step, PyTorchCall) and step.reason]
            self.assertEqual(left, [] if is_taken else ["aten.addmm.default", "aten.mm.default"])


class AttentionTest(BackendTest):
    @staticmethod
    def capped(q, k, v):
        place = torch.arange(q.size(2), device=q.device)
        scores = 5 * torch.tanh((q @ k.mT).float() / 20)
        return scores.masked_fill(place[:, None] < place, -torch.inf).softmax(-1).to(v.dtype) @ v

    @staticmethod
    def by_einsum(q, k, v):
        return torch.einsum("bhij,bjhd->bihd", (torch.einsum("bihd,bjhd->bhij", q, k) / 4).softmax(-1), v)

    @staticmethod
    def with_late_values(q, k, v):
        """PyTorch's scan needs a fusion that reads the keys, before the second product can run."""
        return (q @ k.mT / 4).softmax(-1) @ (v + (k / 8).cumsum(2))

    def schedulers_for(self, function, *inputs):
        """Checks the compiled function against float32, and gives the schedulers of its fusions' segments."""
        schedulers = []
        call = _native.call

        def planned_call(fusion, tensors):
            report = json.loads(_native.plan_report(fusion, tensors))
            schedulers.extend(segment["scheduler"] for segment in report["segments"])
            return call(fusion, tensors)

        always_gains = mock.patch.object(epilogues.EpilogueJudge, "_gains_from_joining", lambda *_: True)
        with mock.patch.object(_native, "call", planned_call), always_gains:
            results = self.compile(function)(*inputs)
        expected = function(*(x.float() for x in inputs))
        self.assertEqual(*(tree_map(torch.Tensor.stride, given) for given in (results, function(*inputs))))
        assert_close(results, expected, rtol=0.01, atol=0.01, check_dtype=False)
        return schedulers

    def test_attention_that_is_spelled_out_becomes_one_kernel(self):
        inputs = [random(2, 24, 24, 16, dtype=torch.half) for _ in range(3)]
        self.assertEqual(self.schedulers_for(self.capped, *inputs), ["attention"])
        for function in (self.by_einsum, self.with_late_values):
            with self.subTest(function.__name__):
                self.assertEqual(self.schedulers_for(function, *inputs)[-1], "attention")

    def test_spelled_out_attention_stays_with_pytorch_unless_it_gains(self):
        for length, dtype, left in ((8, torch.half, 2), (1024, torch.float32, 2), (1024, torch.half, 0)):
            with FakeTensorMode():
                inputs = [random(4, 8, length, 64, dtype=dtype) for _ in range(3)]
                graph = make_fx(self.capped, decompositions(DEVICE))(*inputs).graph
            steps = partition(graph, Symbols(), DEVICE)
            self.assertEqual(sum(isinstance(step, PyTorchCall) and bool(step.reason) for step in steps), left)

    def take_small_attention(self):
        self.enter(mock.patch.object(attention, "is_timed_device", lambda _: True))
        self.enter(mock.patch.object(attention, "_MIN_TOTAL_QUERIES", 0))
        self.enter(mock.patch.object(attention, "_suits_kernel", lambda *_: True))

    def test_pytorchs_fused_attention_is_replaced_in_inference(self):
        def grouped(q, k, v):
            heads = (x.transpose(1, 2) for x in (q, k[:, :, :2], v[:, :, :2]))
            return F.scaled_dot_product_attention(*heads, is_causal=True, scale=0.2, enable_gqa=True)

        def masked(q, k, v):
            return F.scaled_dot_product_attention(q, k, v, k[:, None, :, :, 0] > 0)

        def biased(q, k, v):
            return F.scaled_dot_product_attention(q, k, v, k[:1, :, None, :, 0].contiguous())

        self.take_small_attention()
        inputs = [random(2, 40, 40, 16, dtype=torch.half) for _ in range(3)]
        for function in (grouped, masked, biased):
            with self.subTest(function.__name__):
                self.assertEqual(self.schedulers_for(function, *inputs)[-1], "attention")
                self.assertEqual(self.left(-1), {})

    def test_each_of_pytorchs_attention_kernels_has_its_arguments_in_its_own_order(self):
        self.take_small_attention()
        q, k, v = (random(1, 2, 32, 16, dtype=torch.half) for _ in range(3))
        bias = random(1, 2, 32, 32, dtype=torch.half)
        for kernel, arguments in (("cudnn", (bias, False)), ("efficient", (bias, False)), ("flash", ())):
            with self.subTest(kernel):
                op = getattr(torch.ops.aten, f"_scaled_dot_product_{kernel}_attention")
                compiled = self.compile(lambda op, *given: op(*given, 0.0, True, scale=0.3)[0], dynamic=False)
                mask = torch.full_like(bias, -torch.inf).triu(1) + (bias if arguments else 0)
                expected = F.scaled_dot_product_attention(q, k, v, mask, scale=0.3)
                assert_close(compiled(op, q, k, v, *arguments), expected, rtol=0.01, atol=0.01)
                self.assertEqual(self.left(-1), {})

    def test_pytorch_keeps_the_attention_that_it_may_compute_as_fast(self):
        def is_taken(batch=8, queries=1024, keys=1024, head=64, has_bias=False, results=1, dropout=0.0, causal=False):
            op = torch.ops.aten._scaled_dot_product_efficient_attention
            with FakeTensorMode():
                q, k = (random(batch, 64, length, head, dtype=torch.half) for length in (queries, keys))
                bias = random(batch, 64, queries, keys, dtype=torch.half) if has_bias else None
                traced = make_fx(lambda q, k, bias: op(q, k, k, bias, True, dropout, causal)[:results])(q, k, bias)
            traced.graph.eliminate_dead_code()
            return not any(isinstance(step, PyTorchCall) for step in partition(traced.graph, Symbols(), DEVICE))

        self.enter(mock.patch.object(attention, "is_timed_device", lambda _: True))
        self.assertTrue(is_taken(causal=True))
        self.assertTrue(is_taken(queries=49, keys=49, head=32, has_bias=True))
        for changes in (
            {"results": 2},
            {"dropout": 0.1},
            {"queries": 1, "batch": 512},
            {"queries": 200, "batch": 1},
            {"queries": 512, "causal": True},
            {"keys": 1001, "has_bias": True},
            {"head": 40},
        ):
            self.assertFalse(is_taken(**changes), changes)

    def test_a_softmax_that_is_stored_anyway_leaves_the_second_product_to_pytorch(self):
        def returning_weights(q, k, v):
            weights = (q @ k.mT / 4).softmax(-1)
            return weights @ v, weights

        inputs = [random(2, 24, 16, dtype=torch.half) for _ in range(3)]
        self.assertNotIn("attention", self.schedulers_for(returning_weights, *inputs))
        self.assertIn("aten.bmm.default", self.left(0))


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


if __name__ == "__main__":
    main()
