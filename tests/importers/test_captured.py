"""Captured calls run unconfined, so they can name nothing but PyTorch's own ops on tensors."""

import json
import os
import sys
import tempfile
import unittest

import torch
from reading import PACKAGE

sys.path.insert(0, str(PACKAGE))
from fuselens.errors import FuselensError
from fuselens.peers.allowed_ops import op_named
from fuselens.peers.captured import captured_function
from fuselens.serving.main import TorchPeers

X, Y = {"value": 0}, {"value": 1}
FLOAT = {"torch": "float32"}


def program(*calls, inputs=1):
    return {"inputs": inputs, "zeros": [], "calls": [[*call, [FLOAT]] for call in calls], "outputs": [{"value": -1}]}


def allowed_ops(device):
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = name.partition("::")
        try:
            yield op_named(f"{namespace}.{rest}" + ("" if "." in rest else ".default"), device)
        except FuselensError:
            pass


class CapturedCallsTest(unittest.TestCase):
    def test_ordinary_calls_run(self):
        x = torch.randn(3)
        function = captured_function(program(("aten.gelu.default", [X], {"approximate": "tanh"})), "cpu")
        torch.testing.assert_close(function(x), [torch.nn.functional.gelu(x, approximate="tanh")])
        names = {str(op) for op in allowed_ops("cuda:0")}
        wanted = ("convolution_backward", "_cudnn_rnn", "_scaled_dot_product_flash_attention", "_fused_adamw_", "zeros")
        self.assertLessEqual({f"aten.{name}.default" for name in wanted}, names)

    def test_a_scripts_tf32_setting_holds_for_its_own_calls_alone(self):
        peers = TorchPeers()
        for setting, precision in (({"tf32": True, "tf32_convolutions": False}, "high"), ({}, "highest")):
            peers.create(json.dumps(program(("aten.mm.default", [X, X], {})) | setting), False, [], on_gpu=False)
            self.assertEqual(torch.get_float32_matmul_precision(), precision)
            self.assertEqual(torch.backends.cudnn.allow_tf32, not setting)

    def test_no_allowed_op_takes_a_file_a_storage_or_an_object(self):
        for op in allowed_ops("cuda:0"):
            self.assertIn(op.namespace, ("aten", "prims"))
            self.assertNotRegex(str(op._schema), r"file|Storage|PyObject|__torch__|\bAny\b")

    def test_other_names_and_arguments_are_refused(self):
        @torch.library.custom_op("fuselens_test::anything", mutates_args=())
        def anything(x: torch.Tensor) -> torch.Tensor:
            return x.clone()

        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        for call in (
            ("fuselens_test.anything.default", [X], {}),
            ("aten.from_file.default", ["sum", True, 4], {}),
            ("aten.from_file.out", ["sum", True, 4], {"out": X}),
            ("aten.save.default", [X, "sum"], {}),
            ("aten._print.default", ["sum"], {}),
            ("aten.set_.source_Tensor", [X, X], {}),
            ("aten.add.__class__", [X, X], {}),
            ("aten.sin.default; print()", [X], {}),
            ("aten.gelu.default", [X], {"approximate": "a/path"}),
            ("aten.gelu.default", [X], {"a=print(), b": 1}),
            ("aten.sum.default", [X], {"dtype": {"torch": "save"}}),
            ("aten._to_copy.default", [X], {"layout": {"torch": "sparse_coo"}}),
        ):
            for device in ("cpu", "cuda:0"):
                with self.subTest(call, device=device), self.assertRaises(FuselensError):
                    captured_function(program(call), device)
        self.assertEqual(os.listdir(), [])

    def test_no_op_is_given_a_host_tensor_on_the_gpu(self):
        calls = ("aten._to_cpu.default", [[X]], {}), ("aten._to_copy.default", [Y], {"device": None})
        graph = captured_function(program(*calls), "cuda:0").graph
        (copy,) = graph.find_nodes(op="call_function", target=torch.ops.aten._to_copy.default)
        self.assertEqual((copy.args[0].target, copy.args[0].args[1]), ("to", torch.device("cuda:0")))
        self.assertEqual(copy.kwargs["device"], torch.device("cuda:0"))

    def test_the_cpu_runs_no_op_that_trusts_its_sizes(self):
        norm = ("aten.native_batch_norm.default", [X, None, None, Y, Y, True, 0.1, 1e-5], {})
        with self.assertRaisesRegex(FuselensError, "sizes do not agree"):
            captured_function(program(norm, inputs=2), "cpu")(torch.ones(2, 8), torch.ones(1))
        with self.assertRaisesRegex(FuselensError, "on cpu"):
            op_named("aten._ctc_loss_backward.default", "cpu")


if __name__ == "__main__":
    unittest.main()
