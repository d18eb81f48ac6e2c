"""What the tests of `execute` share. With `--gpu` they run on the kernels, and otherwise on the interpreter."""

import sys
import unittest

import torch
from reading import PACKAGE, SKIPPED

sys.path.insert(0, str(PACKAGE))
from fuselens.nvfuser import DataType, FusionDefinition
from fuselens.nvfuser.backend import Current
from fuselens.nvfuser.torch_backend import TorchBackend

ON_GPU = "--gpu" in sys.argv
DEVICE = "cuda" if ON_GPU else "cpu"


def fusion(body):
    """`body` gives the outputs."""
    with FusionDefinition() as fd:
        for output in body(fd):
            fd.add_output(output)
    return fd


def matrix(fd, dtype=DataType.Float):
    return fd.define_tensor([-1, -1], dtype=dtype)


def random(*sizes, **options):
    return torch.randn(*sizes, device=DEVICE, **options)


def captured(call):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    return graph, result


def main():
    if ON_GPU and not torch.cuda.is_available():
        sys.exit(SKIPPED)
    Current.backend = TorchBackend(ON_GPU)
    torch.manual_seed(0)
    unittest.main(argv=[argument for argument in sys.argv if argument != "--gpu"])
