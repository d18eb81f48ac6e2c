"""PyTorch's own OpInfo samples through the backend, forward and backward, beside eager.

By default a seeded share runs on the interpreter. `--all` runs every op that the backend takes, and `--gpu` runs the
kernels.
"""

import argparse
import random
import sys
import time
import unittest
import warnings
from functools import cache, partial
from types import SimpleNamespace

import torch
from reading import PACKAGE, SKIPPED
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

sys.path.insert(0, str(PACKAGE))
from fuselens.backend import compile_graph
from fuselens.execution.engine import select_engine
from fuselens.fx.decompositions import decompositions
from fuselens.fx.translation import translator_of

DTYPES = ("float32", "bfloat16", "int64", "bool")
# Relative to each element, and to the largest element of its tensor. Eager's own kernels differ from each other by
# this much, since they sum in other orders and round narrow intermediates in other places.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
QUICK_CASES, QUICK_SAMPLES = 40, 4


def load_op_infos():
    # PyTorch's test library derives its TestCase from this package's, which nothing here uses.
    sys.modules.setdefault("expecttest", SimpleNamespace(TestCase=unittest.TestCase))
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


class TakenOps(TorchDispatchMode):
    """Notes whether the backend takes every op that eager runs. Random ops have other numbers, and other tests."""

    def __init__(self, device):
        super().__init__()
        self.table = decompositions(device)
        self.answers = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        node = SimpleNamespace(op="call_function", target=op)
        is_taken = op in self.table or translator_of(node) is not None
        # Some ops, such as batch norm, allocate a workspace first.
        if op is not torch.ops.aten.empty.memory_format:
            self.answers.add(is_taken and torch.Tag.nondeterministic_seeded not in op.tags)
        return op(*args, **(kwargs or {}))


def taken_samples(info, dtype, device):
    """Each sample as `(args, kwargs)`. Every third one has gaps in memory."""
    if dtype not in info.supported_dtypes(device) or info.name.startswith("jiterator"):
        return []
    # The interpreter stands in for a GPU, where these ops' statistics are float32. On the CPU eager's are narrow.
    if (
        "native_" in info.name
        and info.name.endswith(("layer_norm", "batch_norm", "legit"))
        and device == "cpu"
        and dtype.itemsize == 2
    ):
        return []
    # Its samples divide integers by zero, whose result is undefined.
    if info.name == "__rmod__" and not dtype.is_floating_point:
        return []
    needs_gradients = info.supports_autograd and dtype in info.supported_backward_dtypes(device)
    samples = []
    for number, sample in enumerate(info.sample_inputs(device, dtype, requires_grad=needs_gradients)):
        sample = sample.noncontiguous() if number % 3 == 2 else sample
        arguments = tree_map_only(torch.Tensor, leaf_like, ((sample.input, *sample.args), sample.kwargs))
        try:
            with TakenOps(device) as ops:
                info.op(*arguments[0], **arguments[1])
        except Exception:
            break  # Eager itself cannot run this op here, for want of a library or a kernel.
        if ops.answers == {True}:
            samples.append(arguments)
        elif number == 0:
            break
    return samples


def leaf_like(tensor):
    return tensor.detach().requires_grad_(tensor.requires_grad)


def results_of(function, samples):
    """For each sample, its outputs and then its inputs' gradients."""
    inputs = [tree_map_only(torch.Tensor, own_copy, sample) for sample in samples]
    outputs = [tensors_in(output) for output in function(inputs)]
    differentiable = [x for tensors in outputs for x in tensors if x.requires_grad and not x.is_complex()]
    if differentiable:
        torch.manual_seed(0)
        # Every floating type holds these values exactly.
        gradients = [torch.randn(x.shape, device=x.device).bfloat16().to(x.dtype) for x in differentiable]
        torch.autograd.backward(differentiable, gradients)
    return [(tensors, tensors_in(given)) for tensors, given in zip(outputs, inputs, strict=True)]


def own_copy(tensor):
    if tensor.layout != torch.strided or tensor.numel() == 0:
        return leaf_like(tensor)
    storage = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage().clone())
    copy = storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).detach()
    return copy.requires_grad_(tensor.requires_grad)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def assert_values(actual, expected, exact):
    """`exact` gives eager's result in float64, which decides where eager's own rounding is the larger error."""
    tolerance = TOLERANCES.get(expected.dtype, 0)
    finite = expected.detach()[expected.isfinite()] if tolerance else torch.empty(0)
    scale = max(float(finite.abs().max()), 1.0) if finite.numel() else 1.0
    check = partial(torch.testing.assert_close, actual, rtol=tolerance, atol=tolerance * scale / 4, equal_nan=True)
    try:
        check(expected)
    except AssertionError:
        if not tolerance:
            raise
        check(exact().to(expected.dtype))


def widened(tensor):
    return tensor.detach().double().requires_grad_(tensor.requires_grad) if tensor.is_floating_point() else tensor


def layout_of(output, inputs):
    """The strides that matter, and which inputs share the output's memory."""
    if output.numel() == 0:
        return None
    strides = [stride for size, stride in zip(output.shape, output.stride(), strict=True) if size > 1]
    return strides, [x.untyped_storage().data_ptr() == output.untyped_storage().data_ptr() for x in inputs]


def values_in(result):
    outputs, inputs = result
    return [*outputs, *inputs, *(x.grad for x in inputs)]


def compare(ours, eager, in_double):
    for position, (actual, expected) in enumerate(zip(values_in(ours), values_in(eager), strict=True)):
        if expected is not None:
            assert_values(actual, expected, lambda position=position: values_in(in_double())[position])
    for output, expected in zip(ours[0], eager[0], strict=True):
        layouts = layout_of(output, ours[1]), layout_of(expected, eager[1])
        assert layouts[0] == layouts[1], f"strides and aliases are {layouts[0]}, but eager's are {layouts[1]}"


def faults_of(info, samples):
    """All samples go through one graph, which takes a fraction of the time of one graph each."""
    op = info.op

    def call_all(inputs):
        return [op(*args, **kwargs) for args, kwargs in inputs]

    def compiled_with(backend):
        torch.compiler.reset()
        return results_of(torch.compile(call_all, backend=backend, fullgraph=True, dynamic=False), samples)

    expected = results_of(call_all, samples)
    try:
        results = compiled_with(compile_graph)
    except Exception as error:
        try:
            compiled_with("aot_eager")
        except Exception:
            return None  # PyTorch cannot trace this op for any backend.
        return [f"{type(error).__name__}: {error}"]
    faults = []
    in_double = cache(lambda: results_of(call_all, tree_map_only(torch.Tensor, widened, samples)))
    for number, sample in enumerate(samples):
        try:
            compare(results[number], expected[number], lambda number=number: in_double()[number])
        except AssertionError as error:
            described = tree_map_only(torch.Tensor, lambda x: f"{list(x.shape)}/{list(x.stride())}", sample)
            faults.append(f"{described}: {error}")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--op", action="append", help="only this OpInfo; it may be repeated")
    parser.add_argument("--dtype", action="append", help=f"default: {', '.join(DTYPES)}")
    parser.add_argument("--samples", type=int, help="at most this many samples of each case")
    parser.add_argument("--shard", default="0/1", help="I/N runs every Nth case from the Ith, for N processes")
    options = parser.parse_args()
    if options.gpu and not torch.cuda.is_available():
        return SKIPPED
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    select_engine(options.gpu)
    device = "cuda" if options.gpu else "cpu"
    infos = [info for info in load_op_infos() if not options.op or info.name in options.op]
    is_whole = options.all or options.op
    max_samples = options.samples or (sys.maxsize if is_whole else QUICK_SAMPLES)
    chance = random.Random(0)
    cases = [(info, getattr(torch, name)) for name in options.dtype or DTYPES for info in infos]
    if not is_whole:
        chance.shuffle(cases)
    shard, shards = map(int, options.shard.split("/"))

    passed = failed = sample_count = 0
    for info, dtype in cases[shard::shards]:
        start = time.perf_counter()
        samples = taken_samples(info, dtype, device)
        samples = chance.sample(samples, min(len(samples), max_samples))
        faults = faults_of(info, samples) if samples else None
        if faults is None:
            continue
        verdict = f"FAILED {len(faults)} of" if faults else "passed"
        print(
            f"{info.full_name} {dtype}: {verdict} {len(samples)} samples, {time.perf_counter() - start:.1f} s",
            flush=True,
        )
        for fault in faults[:2]:
            print("   ", " ".join(fault.split())[:500], flush=True)
        passed, failed, sample_count = passed + (not faults), failed + bool(faults), sample_count + len(samples)
        if not is_whole and passed + failed == QUICK_CASES:
            break
    print(f"{passed} cases passed and {failed} failed, with {sample_count} samples")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
