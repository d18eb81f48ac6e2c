"""Every op against PyTorch expressions written for the purpose: as Fuselens executes it, and as each peer replays it.

Fuselens runs on the CPU here, which tests binding and the reference; tests/fusions then holds the kernels to the
reference. With `--gpu` the peers alone run there, where PyTorch has other kernels and fewer of them.
"""

import functools
import sys
import unittest
import warnings
from unittest import mock

import elementwise_examples
import layer_examples
import tensor_examples
import torch
from examples import DATA_TYPES, Example, OnHost, wide

from fuselens import _native
from fuselens.nvfuser import DataType, FusionDefinition
from fuselens.nvfuser.backend import Current
from fuselens.nvfuser.torch_backend import TorchBackend
from fuselens.peers import make_peer
from fuselens.peers.composites import clamp_index
from fuselens.pytorch.tensors import describe_inputs

EXAMPLES = [*elementwise_examples.examples(), *tensor_examples.examples(), *layer_examples.examples()]
ON_GPU = "--gpu" in sys.argv
DEVICE = "cuda:0" if ON_GPU else "cpu"
SKIPPED = 77
SCALAR_TYPES = {bool: DataType.Bool, int: DataType.Int, float: DataType.Double, complex: DataType.ComplexDouble}


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def declare(fd, given):
    if isinstance(given, OnHost):
        return fd.define_tensor([], [], DATA_TYPES[given.tensor.dtype], is_cpu=True)
    if torch.is_tensor(given):
        return fd.define_tensor(sizes=given.shape, strides=given.stride(), dtype=DATA_TYPES[given.dtype])
    return fd.define_scalar(SCALAR_TYPES[type(given)])


def record(example):
    with FusionDefinition() as fd:
        for output in as_list(example.define(fd, *[declare(fd, given) for given in example.inputs])):
            fd.add_output(output)
    return fd


def copies(example, device):
    def copy(given):
        if not torch.is_tensor(given):
            return given.tensor if isinstance(given, OnHost) else given
        return torch.empty_strided(given.shape, given.stride(), dtype=given.dtype, device=device).copy_(given)

    return [copy(given) for given in example.inputs]


def ops_of(fd):
    return {op for op, _, _ in _native.statements(fd._recording.recorder)}


def execute(example, fd, inputs):
    return fd.execute(inputs)


def description_of(fd, inputs):
    described = describe_inputs(fd._recording, inputs)
    return _native.replay_description(fd._recording.recorder, described.storages, described.inputs)


def replay(example, fd, inputs, compiled=False):
    tensors = [x for x, given in zip(inputs, example.inputs, strict=True) if torch.is_tensor(given)]
    return make_peer(description_of(fd, inputs), compiled, DEVICE)(*tensors)


class Ops(unittest.TestCase):
    def assert_same(self, got, expected, terms):
        self.assertEqual((got.dtype, got.shape), (expected.dtype, expected.shape))
        inexact = got.is_floating_point() or got.is_complex()
        tolerance = terms * torch.finfo(got.dtype).eps if inexact else 0
        torch.testing.assert_close(wide(got.cpu()), wide(expected), rtol=tolerance, atol=tolerance, equal_nan=True)

    def check(self, example, fd, run):
        inputs, changed = copies(example, DEVICE), copies(example, "cpu")
        outputs, expected = run(example, fd, inputs), as_list(example.expect(*changed))
        self.assertEqual(len(outputs), len(expected))
        for got, wanted in zip(outputs + inputs, expected + changed, strict=True):
            if torch.is_tensor(got):
                self.assert_same(got, wanted, example.terms)
        if example.name.startswith("stride orders"):
            self.assertEqual([x.stride() for x in outputs], [x.stride() for x in expected])

    def check_all(self, examples, run):
        torch.manual_seed(0)
        warnings.simplefilter("ignore")
        for example, fd in examples:
            with self.subTest(example.name):
                self.check(example, fd, run)

    @classmethod
    def setUpClass(cls):
        cls.recorded = [(example, record(example)) for example in EXAMPLES]

    def test_every_op_has_an_example(self):
        covered = set().union(*(ops_of(fd) for _, fd in self.recorded))
        self.assertEqual({op for op, _ in _native.signatures()} - covered, set())

    @unittest.skipIf(ON_GPU, "each example would compile its own kernels")
    def test_fuselens(self):
        self.check_all(self.recorded, execute)

    def test_eager_peer(self):
        # On a GPU, PyTorch compiles most complex ops when they are first called.
        self.check_all([pair for pair in self.recorded if not (ON_GPU and "complex" in pair[0].name)], replay)

    @unittest.skipIf(ON_GPU, "it tests no peer")
    def test_attention_drops_the_same_weights_in_both_directions(self):
        """The values are an identity matrix, so the output is the weights; so is the values' gradient, transposed."""
        torch.manual_seed(0)
        query, key, identity = torch.randn(1, 32, 4), torch.randn(1, 32, 4), torch.eye(32)[None]
        with FusionDefinition() as fd:
            q, k, v = (fd.from_pytorch(x) for x in (query, key, identity))
            output, logsumexp, seed, offset = fd.ops.sdpfa_fwd(q, k, v, dropout_p=0.25)
            fd.add_output(output)
            fd.add_output(fd.ops.sdpfa_bwd(v, q, k, v, output, logsumexp, 0.25, False, seed, offset)[2])
        weights, gradient = fd.execute([query, key, identity])
        kept = weights != 0
        self.assertAlmostEqual(kept.float().mean().item(), 0.75, delta=0.06)
        torch.testing.assert_close(weights, (query @ key.mT / 2).softmax(-1) * kept / 0.75)
        torch.testing.assert_close(gradient, weights.mT)

    def test_a_peer_clamps_only_indices_that_need_it(self):
        for indices, clamps in [([0, 3], False), ([0, 4], True)]:
            inputs = [torch.ones(4, 2, device=DEVICE), torch.tensor(indices, device=DEVICE)]
            fd = record(Example("", inputs, lambda fd, x, index: fd.ops.index_select(x, index, 0), None))
            peer = make_peer(description_of(fd, inputs), False, DEVICE)
            with mock.patch("fuselens.peers.clamp_index", wraps=clamp_index) as clamp:
                peer(*inputs)
                clamp.reset_mock()
                peer(*inputs)
            self.assertEqual(clamp.called, clamps)

    @torch._dynamo.config.patch(wrap_top_frame=True)
    def test_one_process_compiles_any_number_of_peers(self):
        """PyTorch 2.11 puts the same wrapper around every function with no source file; later ones do when asked."""
        for size in range(2, 4 + torch._dynamo.config.recompile_limit):
            inputs = [torch.ones(size, device=DEVICE)]
            with FusionDefinition() as fd:
                fd.add_output(fd.ops.sum(fd.from_pytorch(inputs[0])))
            with mock.patch("torch.compile", functools.partial(torch.compile, backend="eager")):
                (total,) = make_peer(description_of(fd, inputs), True, DEVICE)(*inputs)
            self.assertEqual(total.item(), size)

    def test_compiled_peer_traces_whole(self):
        """One Float example of each op that is more than one call. Inductor would take seconds over each."""
        seen = {op for op, _ in _native.signatures() if hasattr(torch, op)} - {"max", "min", "prod", "linear", "full"}
        chosen = []
        for example, fd in self.recorded:
            if ("float32" in example.name or "Int" in example.name) and not ops_of(fd) <= seen:
                seen |= ops_of(fd)
                chosen.append((example, fd))
        with torch.compiler.set_stance(force_backend="eager"):
            self.check_all(chosen, lambda *arguments: replay(*arguments, compiled=True))


if __name__ == "__main__":
    if ON_GPU and not torch.cuda.is_available():
        sys.exit(SKIPPED)
    Current.backend = TorchBackend(ON_GPU)
    unittest.main(argv=[argument for argument in sys.argv if argument != "--gpu"])
