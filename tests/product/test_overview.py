"""The Overview in the terminal and in documents, and the names that it gives to real fusions."""

import re
import unittest

from user import FUSION, ROOT, UserTest

BENCHMARKS = ROOT / "samples/benchmarks"

# Twenty chains of growing size, each with a cut of its own. The last is the costliest.
GROWING = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    for step in range(20):
        x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
        fd.add_output(fd.ops.sum(fd.ops.segment_set(fd.ops.exp(x)), dims=[1]))
fd.execute([torch.randn(4096, 100 * (step + 1), device="cuda") for step in range(20)])
"""

WITH_HELPERS = """\
import torch
from nvfuser import FusionDefinition, DataType
def centre(fd, x):
    return fd.ops.sum(x, dims=[0])
def whole(fd):
    x = fd.define_tensor(shape=[8192, 1024], contiguity=[True, True], dtype=DataType.Float)
    total = fd.ops.segment_set(centre(fd, x))
    fd.add_output(fd.ops.exp(fd.ops.sub(x, fd.ops.broadcast(total, [True, False]))))
with FusionDefinition() as fd:
    whole(fd)
fd.execute([torch.randn(8192, 1024, device="cuda")])
"""

SOFTMAX_GRADIENT = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    mul, sub = fd.ops.mul, fd.ops.sub
    g, y = (fd.define_tensor(shape=[512, 256], contiguity=True, dtype=DataType.Float) for _ in range(2))
    total = fd.ops.sum(mul(g, y), dims=[1], keepdim=True)
    fd.add_output(total)
    fd.add_output({})
fd.execute([torch.randn(512, 256, device="cuda") for _ in range(2)])
"""


def rows_of(text):
    """Gives the first two cells of each row under the root of a printed Overview."""
    return [tuple(re.split(r"\s{2,}", line[2:])[:2]) for line in text.splitlines() if line.startswith("· ")]


class OverviewTest(UserTest):
    def inspect(self, *paths, code=0):
        return self.call("fuselens", "inspect", *paths, "--no-compile", code=code).stdout

    def test_fusions_are_named_for_what_they_compute(self):
        names = {
            "batch_norm_nhwc": "BatchNorm + ReLU",
            "cross_entropy": "log-softmax",
            "gelu_backward": "GELU backward",
            "group_norm": "GroupNorm + SiLU",
            "layer_norm_backward": "LayerNorm backward",
            "pad_sum": "sum, pad",
            "rms_norm": "RMSNorm",
            "rms_norm_backward": "RMSNorm backward",
            "rope": "RoPE",
            "swiglu": "SwiGLU",
            "vit_dropout_norm": "dropout + LayerNorm",
            "vit_softmax_dropout": "softmax + dropout",
        }
        self.assertEqual(dict(rows_of(self.inspect(*(BENCHMARKS / f"{name}.py" for name in names)))), names)

    def test_a_softmaxs_gradient_is_known_in_both_of_its_forms(self):
        forms = {"factored": "mul(y, sub(g, total))", "expanded": "sub(mul(g, y), mul(y, total))", "other": "mul(g, g)"}
        scripts = [self.write(f"{name}.py", SOFTMAX_GRADIENT.format(form)) for name, form in forms.items()]
        self.assertEqual(
            dict(rows_of(self.inspect(*scripts))),
            {"factored": "softmax backward", "expanded": "softmax backward", "other": "sum, mul"},
        )

    def test_a_kernels_tensors_include_the_results_of_its_reductions(self):
        self.assertRegex(self.inspect(BENCHMARKS / "pad_sum.py"), r"store +\S+ +bf16 4800 .* 9.60 kB +scalar")

    def test_a_segment_takes_the_name_of_its_helper_function(self):
        rows = rows_of(self.inspect(self.write("helpers.py", WITH_HELPERS)))
        self.assertCountEqual([name for name, _ in rows], ["centre", "exp, sub"])

    def test_lists_that_are_cut_short_keep_the_costliest(self):
        script = self.write("growing.py", GROWING)
        self.assertRegex(self.inspect(script), r"segment \d+: [^\n]*\(sum 4096×2000\)")
        self.call("fuselens", "export", script, "--format", "markdown", "-o", "summary.md")
        cuts = (self.home / "summary.md").read_text().split("### Cuts")[1].split("###")[0]
        self.assertIn("32.8 MB", cuts)
        self.assertNotIn("1.64 MB", cuts)

    def test_a_folder_leads_with_one_ranking_in_every_medium(self):
        self.write("suite/small.py", FUSION)
        self.write("suite/bad.py", "(")
        self.write("suite/cut.py", (ROOT / "samples/cut_and_reason.py").read_text())
        self.write("suite/helpers.py", WITH_HELPERS)
        ranking = [name for name, _ in rows_of(self.inspect("suite", code=2))]
        self.assertEqual((ranking[0], ranking[-1], len(ranking)), ("bad", "small", 4))
        for form, file in (("markdown", "all.md"), ("html", "all.html")):
            self.call("fuselens", "export", "suite", "--format", form, "-o", file)
            self.assertEqual(re.findall(r"[>|] ?· (\w+)", (self.home / file).read_text()), ranking)


if __name__ == "__main__":
    unittest.main()
