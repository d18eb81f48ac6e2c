"""Exported kernels are built with nvcc. One export's own program runs too, on a pretend driver."""

import json
import os
import shutil
import unittest
from pathlib import Path

from user import PREFIX, ROOT, UserTest, skip_all

# Scalars, draws, a write in place, strides, a gather, a sort, counters, and layers deep enough to need trials.
MANY_THINGS = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    x = fd.define_tensor(shape=[-1, -1], contiguity=[False, True], dtype=DataType.Float)
    weight = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
    state = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float)
    scale = fd.define_scalar(None, dtype=DataType.Double)
    y = fd.ops.mul(fd.ops.add(x, fd.ops.rand_like(x)), scale)
    fd.add_output(fd.ops.add(state, fd.ops.sum(y, dims=[0])), alias_input=state)
    fd.add_output(fd.ops.gather(x, fd.ops.argsort(x, 1), 1))
    for _ in range(12):
        y = fd.ops.tanh(fd.ops.linear(y, weight))
    fd.add_output(y)
    fd.add_output(fd.ops.broadcast_in_dim(fd.ops.permute(y, [1, 0]), [3, 16, 40], [1, 2]))
x = torch.randn(2000, device="cuda").as_strided((40, 16), (24, 1), 3)
fd.execute([x, torch.randn(16, 16, device="cuda") * 0.3, torch.tensor([1.5] * 16, device="cuda"), 0.75])
"""

GELU_LAYERS = """\
import torch
from nvfuser import FusionDefinition, DataType
x, w = torch.randn(70, 72, device="cuda").bfloat16(), (torch.randn(72, 72, device="cuda") / 8).bfloat16()
with FusionDefinition() as fd:
    y = first = fd.from_pytorch(x)
    weight = fd.from_pytorch(w)
    for _ in range(2):
        y = fd.ops.linear(y, weight)
        y = fd.ops.cast(y * 0.5 * (fd.ops.erf(y * 0.7071) + 1.0), DataType.BFloat16)
"""
RESIDUAL_LAYER = "    y = fd.ops.cast(first + fd.ops.linear(y, weight), DataType.BFloat16)\n"
ATTENTION_LAYER = "    y = fd.ops.sdpfa_fwd(y, y, y, is_causal=True)[0]\n"
RUN_LAYERS = "    fd.add_output(y)\nfd.execute([x, w])\n"

STRAY_INDEX = """\
import torch
from nvfuser import FusionDefinition
x, i = torch.randn(4, device="cuda"), torch.tensor([1, 9], device="cuda")
with FusionDefinition() as fd:
    fd.add_output(fd.ops.gather(fd.from_pytorch(x), fd.from_pytorch(i), 0))
fd.execute([x, i])
"""


class Standalone(UserTest):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] += os.pathsep + os.environ["PATH"]

    def build(self, script):
        self.call("fuselens", "export", script, "--arch", "sm_90", "-o", "out")
        self.call("cmake -S out -B out/build && cmake --build out/build")
        launches = json.loads((self.home / "out/manifest.json").read_text())["launches"]
        for launch in launches:
            if "file" in launch:
                self.assertTrue((self.home / "out/build" / Path(launch["file"]).with_suffix(".cubin").name).exists())
        self.assertTrue(os.access(self.home / "out/build/fusion", os.X_OK))
        return launches

    def test_a_workload_that_calls_cublaslt_builds(self):
        launches = self.build(self.write("f.py", GELU_LAYERS + RESIDUAL_LAYER + RUN_LAYERS))
        self.assertEqual([launch.get("library") for launch in launches], [None, None, "cublasLtMatmul"])
        self.assertIn("residual", launches[2])
        self.assertEqual(len(list(self.home.glob("out/kernels/*"))), 1)

    def test_an_export_with_tensor_maps_passes_its_own_check(self):
        launches = self.build(self.write("f.py", GELU_LAYERS + ATTENTION_LAYER + RUN_LAYERS))
        self.assertIn("attention", launches[-1]["file"])
        self.assertIn("tensor_map", launches[0]["arguments"][0])
        self.assertEqual(json.loads((self.home / "out/manifest.json").read_text())["arch"], "sm_90a")
        check = f"LD_LIBRARY_PATH='{PREFIX}/tests/pretend_driver' out/build/fusion --check"
        self.assertIn("check: passed", self.call(check).stdout)

    def test_a_workload_with_clusters_builds_without_cublaslt(self):
        self.assertGreater(self.build(ROOT / "samples/benchmarks/softmax_wide.py")[0]["cluster"], 1)
        self.assertNotIn("cublas", (self.home / "out/CMakeLists.txt").read_text())

    def test_an_export_passes_its_own_check_until_a_kernel_is_spoilt(self):
        self.build(self.write("f.py", MANY_THINGS))
        outputs = json.loads((self.home / "out/manifest.json").read_text())["outputs"]
        self.assertEqual((outputs[2]["buffer"], outputs[2]["strides"]), (outputs[1]["buffer"], [0, 1, 16]))
        check = f"LD_LIBRARY_PATH='{PREFIX}/tests/pretend_driver' out/build/fusion --check"
        self.assertRegex(
            self.call(check).stdout,
            "output 0: exact.*\noutput 1: rounding.*\noutput 2: rounding.*\ninput 2: .*\ncheck: passed",
        )

        # The pretend driver runs the sources, so they need no new build. This error is within the deep output's ranges.
        (kernel,) = self.home.glob("out/kernels/row_product*")
        kernel.write_text(kernel.read_text().replace("tanhf(", "1.002f * tanhf("))
        self.assertIn("output 1: wrong", self.call(check, code=1).stdout)

    def test_an_export_reports_an_index_that_is_out_of_range(self):
        self.build(self.write("f.py", STRAY_INDEX))
        result = self.call(f"LD_LIBRARY_PATH='{PREFIX}/tests/pretend_driver' out/build/fusion --check", code=2)
        self.assertIn("index 9 is out of range for an axis of size 4, in the op at line 5", result.stderr)


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        skip_all("there is no nvcc; it comes with the CUDA toolkit")
    unittest.main()
