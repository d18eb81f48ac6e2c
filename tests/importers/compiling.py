"""What the backend's tests share. With `--gpu` they run on the kernels, and otherwise on the interpreter."""

import contextlib
import sys
import unittest
from unittest import mock

import torch
from reading import PACKAGE, SKIPPED
from torch.testing import assert_close

sys.path.insert(0, str(PACKAGE))
from fuselens.backend import compile_graph
from fuselens.execution.engine import select_engine
from fuselens.fx import execution
from fuselens.fx.nodes import op_name
from fuselens.fx.partition import PyTorchCall, partition
from fuselens.fx.translation import Region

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


def main():
    if ON_GPU and not torch.cuda.is_available():
        sys.exit(SKIPPED)
    torch.set_num_threads(1)
    # Convolutions are compared at float32's precision.
    torch.backends.cudnn.allow_tf32 = False
    select_engine(ON_GPU)
    unittest.main(argv=[argument for argument in sys.argv if argument != "--gpu"])
