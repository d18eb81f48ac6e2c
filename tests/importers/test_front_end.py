"""Every spelling gives the statement that today's does, and a mistake is named with its line."""

import unittest

from reading import IMPORTS, read, read_after_definition, read_body

OPERANDS = """\
x = fd.define_tensor([4, 1, 6], [True, None, True])
m = fd.define_tensor([6, 6], [True, True])
q = fd.define_tensor([2, 2, 8, 8], True, DataType.Half)
i = fd.define_tensor([4, 1, 6], True, DataType.Int)
s = fd.define_scalar(0.0)
"""

# An older call, and today's.
SPELLINGS = {
    "fd.define_tensor(symbolic_sizes=[-1], contiguous=[True])": "fd.define_tensor([-1], [True])",
    "fd.define_tensor(shape=[-1, 1], contiguity=True)": "fd.define_tensor([-1, 1], [True, None])",
    "fd.define_tensor([-1, 1], [True])": "fd.define_tensor([-1, 1], [True, None])",
    "fd.define_tensor(2, DataType.Half)": "fd.define_tensor([-1, -1], [False, False], DataType.Half)",
    "fd.define_tensor([4, 5, 6], [1, 0, 8], DataType.Float, True)": (
        "fd.define_tensor([4, 5, 6], [False, None, True], stride_order=[0, 1, 2])"
    ),
    "fd.from_pytorch(torch.ones(2, 3, 4, 5, device='cuda').to(memory_format=torch.channels_last))": (
        "fd.define_tensor([-1] * 4, [True] * 4, stride_order=[3, 0, 2, 1])"
    ),
    "x * fd.define_constant(val=2.0)": "fd.ops.mul(x, fd.define_scalar(2.0))",
    "x * fd.define_scalar(DataType.Index)": "fd.ops.mul(x, fd.define_scalar(None, dtype=DataType.Int))",
    "x / s": "fd.ops.div(x, s)",
    "i % i": "fd.ops.mod(i, i)",
    "x == s": "fd.ops.eq(x, s)",
    "x.sum(axes=[0], keep_dim=True)": "fd.ops.sum(x, dims=[0], keepdim=True)",
    "fd.ops.sum(x, DataType.Double)": "fd.ops.sum(x, dtype=DataType.Double)",
    "fd.ops.var_mean(x, axes=[0], correction=0)[1]": "fd.ops.var_mean(x, dims=[0], correction=0)[1]",
    "fd.ops.reshape(x, [4, 1, 6], [24])": "fd.ops.reshape(x, new_shape=[24])",
    "fd.ops.reshape(x, original_shape=[4, 1, 6], new_shape=fd.define_vector([24]))": "fd.ops.reshape(x, [24])",
    "fd.ops.squeeze(x, [4, 1, 6], [1])": "fd.ops.squeeze(x, dims=[1])",
    "fd.ops.squeeze(x, [1], True)": "fd.ops.squeeze(x, dims=[1], squeeze_expanded=True)",
    "fd.ops.broadcast_in_dim(m, output_shape=[2, 6, 6], broadcast_dims=[1, 2])": (
        "fd.ops.broadcast_in_dim(m, (2, 6, 6), range(1, 3))"
    ),
    "fd.ops.full(size=[2], arg=s, dtype=DataType.Float)": "fd.ops.full([2], s, DataType.Float)",
    "fd.ops.full(s, shape=[2], dtype=DataType.Float)": "fd.ops.full([2], s, DataType.Float)",
    "fd.ops.full(m.shape(), s, DataType.Float)": "fd.ops.full([m.size(0), fd.ops.size(m, dim=1)], s, DataType.Float)",
    "fd.ops.iota(fd.ops.at(fd.define_vector(2), index=-1))": (
        "fd.ops.iota([fd.define_scalar(DataType.Int), fd.define_scalar(DataType.Int)][1])"
    ),
    "fd.ops.gather(arg1=x, index=i, dim=0)": "fd.ops.gather(x, i, 0)",
    "fd.ops.uniform(s, s, 7, 4, shape=[2])": "fd.ops.uniform(s, s, [2], rng_seed=7, rng_offset=4)",
    "fd.ops.triu(input=m)": "fd.ops.triu(m)",
    "fd.ops._matmul_tn(m, m)": "fd.ops.matmul(m, fd.ops.permute(m, [1, 0]))",
    "fd.ops.sdpfa_fwd(q, q, q, s, None, s)[0]": "fd.ops.sdpfa_fwd(q, q, q, dropout_p=s, is_causal=None, scale=s)[0]",
    "fd.ops.sdpfa_fwd(q, q, q, None, None, s, None, s)[0]": (
        "fd.ops.sdpfa_fwd(q, q, q, bias=None, mask=None, dropout_p=s, is_causal=None, scale=s)[0]"
    ),
}


def printed(expressions):
    """The `repr` of a fusion for each expression."""
    operands = "".join(f"    {line}\n" for line in OPERANDS.splitlines())
    blocks = [
        f"with FusionDefinition() as fd:\n{operands}    fd.add_output({e})\nprint(fd, '---')\n" for e in expressions
    ]
    reading = read(IMPORTS + "".join(blocks))
    assert reading.end["type"] == "done", reading.end
    return reading.output.split("---")[:-1]


class FrontEndTest(unittest.TestCase):
    def test_older_spellings(self):
        for older, theirs, ours in zip(SPELLINGS, printed(SPELLINGS), printed(SPELLINGS.values()), strict=True):
            with self.subTest(older):
                self.assertEqual(theirs, ours)

    def test_a_printed_function_reads_back_as_itself(self):
        texts = printed(SPELLINGS.values())
        runs = "".join(
            f"{text}\nwith FusionDefinition() as fd:\n    nvfuser_fusion_id{number}(fd)\nprint(fd, '---')\n"
            for number, text in enumerate(texts)
        )
        self.assertEqual(read(IMPORTS + runs).output.split("---")[:-1], texts)

    def test_a_printed_script_keeps_layouts_and_exact_constants(self):
        first = read(f"""{IMPORTS}
with FusionDefinition() as fd:
    a, b, c = (fd.define_tensor(shape, is_cpu=not shape) for shape in ([-1, -1], [-1, -1], []))
    fd.add_output(a * b * c * fd.define_scalar() * fd.define_scalar(0.1 + 0.2) + fd.define_scalar(-inf))
    fd.add_output(fd.define_tensor([2]) + fd.define_tensor([2], dtype=DataType.Int))
base = torch.rand(8, 10, device='cuda')
inputs = [base[1:5, ::2], base.t()[:4, :5], torch.tensor(2.5), 1e-300]
inputs += [torch.tensor([1.5, 2]).cuda(), torch.arange(2).cuda()]
fd.execute(inputs, print_repro=True)
""")
        second = read(first.output).case
        self.assertEqual((second["inputs"], second["storages"]), (first.case["inputs"], first.case["storages"]))
        self.assertIn("fd.define_scalar(0.30000000000000004)", first.output)

    def test_a_printed_script_draws_fp8_inputs_as_pytorch_can(self):
        printed = read(f"""{IMPORTS}
with FusionDefinition() as fd:
    fd.add_output(-fd.define_tensor([2], dtype=DataType.Float8_e5m2))
print(fd.repro_script_for([torch.empty(2, dtype=torch.float8_e5m2, device='cuda')]))
""").output
        self.assertIn("torch.randn((2,), dtype=torch.float32, device='cuda:0').to(torch.float8_e5m2)", printed)

    def test_lines_and_names_are_the_scripts(self):
        definition = read(f"""{IMPORTS}
def helper(fd, operand):
    inner = fd.ops.neg(operand)
    return inner
def norm(fd):
    weight = fd.define_tensor([4])
    negated = helper(fd, weight)
    fd.add_output(fd.ops.exp(negated))
with FusionDefinition() as fd:
    norm(fd)
""").case["definition"]
        self.assertEqual(definition["name"], "norm")
        self.assertEqual(definition["value_names"], ["weight", "negated", ""])
        self.assertEqual([statement["line"] for statement in definition["statements"]], [8, 5, 10, 10])

    def test_the_direct_module(self):
        reading = read("""
import nvfuser, nvfuser_direct
from nvfuser_direct import FusionDefinition, DataType, ParallelType, schedule
assert nvfuser.version() == "0.2.36" and nvfuser.__version__ > "0.2.4" and nvfuser_direct.__version__ < "0.10"
with FusionDefinition() as fd:
    tv0 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Half, is_cpu=False)
    tv1 = nvfuser_direct.ops.mul(tv0, 2.00000)
    assert (tv1.dtype(), tv1.ndim, tv1.is_tensor(), len(tv1.shape())) == (DataType.Float, 1, True, 1)
    fd.add_output(tv1)
outputs = fd.validate([torch.ones(5, dtype=torch.half, device="cuda")])
print(outputs[0].shape, outputs[0].dtype)
""")
        self.assertEqual((reading.sizes, reading.output), ([[5]], "torch.Size([5]) torch.float32\n"))

    def test_a_subclass_is_recorded_by_its_first_execute(self):
        case = read(f"""{IMPORTS}
class Negate(FusionDefinition):
    def __init__(self, rank):
        self.rank = rank
    def definition(self):
        self.add_output(self.ops.neg(self.define_tensor([-1] * self.rank)))
Negate(1).execute([torch.ones(3).cuda()])
""").case
        self.assertEqual((case["definition"]["name"], case["inputs"][0]["sizes"]), ("Negate", [3]))

    def test_a_schedule_of_the_scripts_is_refused_unless_it_is_overridden(self):
        scheduled = "fd.schedule = lambda: None\nfd.execute([torch.ones(2, 3).cuda()], override_user_schedule={})"
        self.assertEqual(read_after_definition(scheduled.format(True)).sizes, [[2, 3]])
        end = read_after_definition(scheduled.format(False)).end
        self.assertEqual(
            (end["line"], end["message"]), (9, "manual scheduling (schedule) is not supported by Fuselens")
        )

    def test_mistakes(self):
        for call, cause in {
            "fd.ops.sofmax(x)": "unknown op fd.ops.sofmax",
            "fd.ops.recipocal(x)": "did you mean reciprocal?",
            "fd.ops.add(x, fd.define_tensor([5]))": "add",
            "fd.ops.sum(x, along=0)": "sum has no parameter 'along'",
            "fd.ops.add(x)": "add needs the argument 'b'",
            "fd.ops.add(x, torch.ones(4))": "a torch tensor",
            "fd.ops.cast(x, torch.half)": "torch.float16",
            "fd.ops.cast(x, DataType.Int8)": "DataType has no member 'Int8'; it has Null, Bool",
            "fd.ops.add(x, 10**30)": "64 bits",
            "fd.define_tensor([4], colour=1)": "colour",
            "fd.ops.grouped_mm(x, x, x)": "fd.ops.grouped_mm is not supported",
            "fd.ops.cast(x, DataType.Float4_e2m1fn)": "DataType.Float4_e2m1fn is not supported",
            "fd.sched.split(x, 0, 2)": "manual scheduling (fd.sched) is not supported",
            "x.split(0, 2)": "manual scheduling (split) is not supported",
            "nvfuser.DeviceMesh([0, 1])": "(DeviceMesh) is not supported",
        }.items():
            with self.subTest(call):
                end = read_body(f"x = fd.define_tensor([4])\nfd.add_output({call})").end
                self.assertEqual((end["type"], end["kind"], end["line"]), ("failure", 2, 5))
                self.assertIn(cause, end["message"])
                self.assertFalse(end.get("needs_torch"))

    def test_inputs_that_do_not_fit(self):
        for inputs in ("[]", "[torch.ones(3).cuda()]", "[torch.ones(3, 3, dtype=torch.int8).cuda()]", "['text']"):
            with self.subTest(inputs):
                end = read_after_definition(f"fd.execute({inputs})").end
                self.assertEqual((end["type"], end["kind"]), ("failure", 2))
                self.assertIn(end["line"], (4, 9))


if __name__ == "__main__":
    unittest.main()
