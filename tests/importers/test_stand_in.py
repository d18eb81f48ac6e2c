"""The stand-in `torch` against the real one: equal layouts, and recipes that give equal values."""

import base64
import random
import struct
import sys
import unittest
from types import SimpleNamespace

import torch
from reading import PACKAGE, read_after_definition

sys.path.insert(0, str(PACKAGE))
from fuselens.pytorch.tensors import DTYPES, whole_storage
from fuselens.recipes import LITERAL, NORMAL, RANGE, UNIFORM
from fuselens.standin.torch_names import torch_modules

NAMES = torch_modules(on_comparison=None, on_seed=None)
LAYERS = SimpleNamespace(**NAMES["torch.nn"], functional=SimpleNamespace(**NAMES["torch.nn.functional"]))
STAND_IN = SimpleNamespace(**NAMES["torch"], testing=SimpleNamespace(**NAMES["torch.testing"]), nn=LAYERS)

KNOWN_VALUES = [
    "torch.zeros(2, 3)",
    "torch.ones(size=(2, 3), dtype=torch.bool)",
    "torch.full((2, 2), 7)",
    "torch.full([3], 1e-3, dtype=torch.half).float()",
    "torch.arange(5)",
    "torch.arange(2, 11, 4, dtype=torch.bfloat16)",
    "torch.arange(0, 1, 0.25)",
    "torch.arange(6).reshape(2, 3) * 0.5 + 1",
    "1 - torch.arange(4.0) / 2",
    "-torch.tensor([[1, 2], [3, 4]]).t().contiguous()",
    "torch.tensor([1.9, -1.9]).int()",
    "torch.tensor([True, False]).to(torch.float64)",
    "torch.tensor([1 + 2j, 3])",
    "torch.tensor(2.5, dtype=torch.float32)",
    "torch.tensor([])",
    "torch.eye(2, 3)",
    "torch.empty(2, 3).copy_(torch.ones(3, dtype=torch.long))",
    "torch.linspace(0, 1, 5)",
    "torch.LongTensor([3, 1])",
    "torch.empty(2, 3).fill_(4).mul_(2)",
    "torch.empty(2, 3).t().zero_()",
    "torch.ones_like(torch.empty(2, 3, 4).permute(2, 0, 1), dtype=torch.long)",
    "torch.ones(3).new_zeros((2, 2))",
    "torch.arange(24).view(1, 2, 3, 4).to(memory_format=torch.channels_last)",
    "torch.arange(12).view(3, 4).chunk(2, dim=1)[1]",
    "torch.arange(12).view(3, 4).split([1, 2])[1][..., None, 1:]",
    "torch.arange(14).view(2, 7).unfold(1, 3, 2)",
    "torch.arange(3).type(torch.HalfTensor)",
    "torch.arange(12).as_strided((2, 2), (5, 2), 1)",
]
UNKNOWN_VALUES = [
    "torch.randn(2, 3).sum(-1, keepdim=True)",
    "torch.randn(2, 3, 4).permute(2, 0, 1).exp()",
    "torch.rand(2, 1, dtype=torch.half) + torch.rand(3, dtype=torch.bfloat16)",
    "torch.rand(4) > 0.5",
    "(torch.rand(4) > 0.5).clamp(0, 1)",
    "(torch.rand(4) > 0.5).square()",
    "torch.arange(4, dtype=torch.int32).clamp(max=2.5)",
    "torch.rand(4, dtype=torch.half).clamp_min(torch.rand(2, 1))",
    "torch.randn(4, 3).sum(axis=1, keepdims=True)",
    "torch.randn(4, dtype=torch.float64) * 1j",
    "torch.randn(4, dtype=torch.float64) + torch.randn(4, dtype=torch.complex64)",
    "torch.randn(4) * torch.tensor(1j, dtype=torch.complex128)",
    "torch.where(torch.rand(4) > 0.5, torch.rand(2, 4), 0.0)",
    "torch.randint(5, (3,)) / 2",
    "torch.randint(5, (3,), dtype=torch.int32).cumsum(0)",
    "torch.rand(5, 2, 3) @ torch.rand(3)",
    "torch.cat([torch.rand(2, 3), torch.rand(2, 1)], 1).repeat(2, 1, 2)",
    "torch.stack([torch.rand(2), torch.rand(2)], -1).var(0)",
    "torch.rand(3, 4).t().argsort(0)",
    "torch.rand(3, 4).topk(2, dim=0).values.max(1, keepdim=True)[1]",
    "torch.max(torch.rand(3, 1), torch.rand(4)).norm(dim=-1)",
    "torch.outer(torch.arange(3), torch.rand(2)).repeat_interleave(2, -1).tile(2)",
    "torch.rand(3, 4).index_select(1, torch.tensor([0, 1])).gather(0, torch.zeros(5, 1, dtype=torch.long))",
    "torch.nn.functional.pad(torch.nn.functional.one_hot(torch.arange(3), 5), (1, 2, -1, 0))",
    "torch.nn.Embedding(5, 4, dtype=torch.half)(torch.arange(6).view(2, 3) // 2)",
    "torch.tril(torch.ones(3, 3, dtype=torch.bool))",
    "torch.testing.make_tensor(2, 3, dtype=torch.int32, device='cpu', noncontiguous=True)",
]


def both(expression):
    return eval(expression, {"torch": STAND_IN}), eval(expression, {"torch": torch})


def layout(x):
    strides = [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]
    return str(x.dtype), tuple(x.shape), (strides, x.storage_offset()) if x.numel() else None


def made(recipe):
    if recipe.fill == LITERAL:
        dtype = DTYPES[recipe.type]
        values = torch.frombuffer(bytearray(recipe.data), dtype=dtype) if recipe.data else torch.empty(0, dtype=dtype)
    else:
        assert recipe.fill == RANGE
        values = torch.tensor([recipe.first + i * recipe.second for i in range(recipe.length)], dtype=torch.float64)
    for name in (recipe.type, *recipe.casts):
        values = values.to(DTYPES[name])
    return values


def random_step(rng, sizes):
    rank = len(sizes)
    axis = rng.randrange(-rank, rank) if rank else 0
    factor = rng.choice([f for f in (1, 2, 3, 4) if torch.Size(sizes).numel() % f == 0])
    steps = [f".unsqueeze({axis})", ".squeeze()", ".contiguous()", ".clone()", ".double()", ".flatten()"]
    steps += [f".reshape({factor}, -1)", f".reshape(-1, 1, {factor})", f".permute({rng.sample(range(rank), rank)})"]
    steps += [f".expand({[rng.choice((1, 2)), *(rng.choice((-1, 2)) if size == 1 else size for size in sizes)]})"]
    if rank:
        steps += [f".transpose(0, {axis})", f".select({axis}, -1)", "[..., ::2]", f"[{sizes[0] // 2}:]"]
    return rng.choice(steps)


class StandInTest(unittest.TestCase):
    def assert_same_values(self, expression):
        ours, theirs = both(expression)
        self.assertEqual(layout(ours), layout(theirs), expression)
        values = made(ours.memory.recipe()).as_strided(tuple(ours.shape), ours.stride(), ours.storage_offset())
        self.assertTrue(torch.equal(values, theirs), (expression, values, theirs))

    def test_known_values(self):
        for expression in KNOWN_VALUES:
            with self.subTest(expression):
                self.assert_same_values(expression)

    def test_chains_of_views_and_copies(self):
        rng = random.Random(4)
        for _ in range(400):
            expression = "torch.arange(48).view(2, 4, 6)"
            for _ in range(rng.randint(1, 6)):
                expression += random_step(rng, both(expression)[1].shape)
            self.assert_same_values(expression)

    def test_computed_layouts(self):
        for expression in UNKNOWN_VALUES:
            with self.subTest(expression):
                self.assertEqual(*map(layout, both(expression)))

    def test_only_what_cannot_be_negative_gets_positive_stand_ins(self):
        signs = {"x.abs() * 2 + 1": True, "-x.abs()": False, "x.abs() + -1": False, "x.abs() * x": False}
        for expression, positive in signs.items():
            self.assertEqual(eval(expression, {"x": STAND_IN.randn(4)}).memory.positive, positive, expression)

    def test_random_recipes_have_pytorchs_distributions(self):
        torch.manual_seed(0)
        for expression in (
            "torch.randn(20000) * 3 - 1",
            "torch.normal(2.0, 0.5, (20000,))",
            "1 - 2 * torch.rand(20000)",
            "torch.empty(20000).uniform_(-3, 5)",
            "torch.randint(2, 7, (20000,), dtype=torch.float32)",
            "torch.randint_like(torch.ones(20000, dtype=torch.int32), high=4) + 1",
            *(
                f"torch.testing.make_tensor((20000,), dtype=torch.{name}, device='cpu')"
                for name in ("float", "long", "bool")
            ),
        ):
            with self.subTest(expression):
                ours, theirs = both(expression)
                recipe, values = ours.memory.recipe(), whole_storage(theirs).double()
                if recipe.fill == NORMAL:
                    expected, found = (recipe.first, recipe.second), (values.mean(), values.std())
                else:
                    self.assertEqual(recipe.fill, UNIFORM)
                    expected, found = (recipe.first, recipe.second - (recipe.type != "Float")), values.aminmax()
                for a, b in zip(expected, found, strict=True):
                    self.assertAlmostEqual(a, float(b), delta=0.1)

    def test_with_real_pytorch_the_values_are_handed_back(self):
        reading = read_after_definition(
            """
            torch.set_default_device("cuda")
            x = torch.nn.functional.one_hot(torch.tensor([1, 0], device="cuda:0")).to("cuda", torch.float32).cuda()
            (out,) = fd.execute([x.t()])
            torch.cuda.synchronize()
            torch.testing.assert_close(out.cpu() + x[0], x.sum(0))
            fd.execute([out.expand(3, 2)])
            fd.execute([torch.arange(5e6).view(-1, 2)])
            out.sum().item()
            """,
            "--real-torch",
            host=sys.executable,
        )
        self.assertEqual(reading.sizes, [[2, 2], [3, 2], [2500000, 2]])
        exact, fed_back, large = reading.cases
        self.assertEqual(struct.unpack("4f", base64.b64decode(exact["storages"][0]["bytes"])), (0, 1, 1, 0))
        self.assertEqual(exact["inputs"][0]["strides"], [1, 2])
        self.assertEqual(struct.unpack("2f", base64.b64decode(fed_back["storages"][0]["bytes"])), (1, 1))
        self.assertEqual((large["storages"][0]["first"], large["storages"][0]["second"]), (0, 4999999))
        self.assertIn("line 16, which uses the value of a result", reading.end["notes"][-1])

    def test_with_real_pytorch_a_backward_may_use_the_gpu(self):
        script = """
            class Fused(torch.autograd.Function):
                forward = staticmethod(lambda ctx, x: x + 1)
                @staticmethod
                def backward(ctx, gradient):
                    fd.execute([torch.ones(2, 3, device="cuda")])
                    return gradient
            Fused.apply(torch.ones(1, requires_grad=True)).backward()
        """
        self.assertEqual(read_after_definition(script, "--real-torch", host=sys.executable).sizes, [[2, 3]])

    def test_with_real_pytorch_a_backward_may_return_a_result(self):
        script = """
            class Fused(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x, is_fused):
                    return fd.execute([x])[0] if is_fused else x.sum(1)
                @staticmethod
                def backward(ctx, gradient):
                    return fd.execute([gradient[:, None].expand(-1, 7).contiguous()])[0][:, None].expand(-1, 3), None
            weight = torch.ones(1, requires_grad=True)
            for rows, is_fused in ((2, False), (4, True)):
                x = torch.ones(rows, 3, device="cuda", requires_grad=True)
                (Fused.apply(x * 2, is_fused) * weight).backward(torch.ones(rows))
                torch.testing.assert_close(x.grad, torch.ones(rows, 3))
            (gradient,) = torch.autograd.grad(Fused.apply(x, True).sum(), [x])
            fd.execute([gradient[:1]])
        """
        reading = read_after_definition(script, "--real-torch", host=sys.executable)
        self.assertEqual({tuple(sizes) for sizes in reading.sizes}, {(2, 7), (4, 3), (4, 7), (1, 3)})
        self.assertNotIn("ended", str(reading.end))
        self.assertIn("Random values stand in for earlier gradients", reading.cases[-1]["notes"][0])

    def test_with_real_pytorch_other_values_are_listed_but_a_loop_is_cut_short(self):
        script = """
            def call(x): fd.execute([x])
            for _ in range(50): call(torch.randn(2, 2))
            x = torch.zeros(2, 2)
            call(x), call(x.clone())
            call(x.add_(3))
        """
        reading = read_after_definition(script, "--real-torch", host=sys.executable)
        values = [struct.unpack("4f", base64.b64decode(case["storages"][0]["bytes"])) for case in reading.cases]
        self.assertEqual(values[4:], [(0,) * 4, (3,) * 4])
        self.assertIn("Its first 4 sets are listed", reading.end["notes"][0])


if __name__ == "__main__":
    unittest.main()
