"""Has Inductor plan CUDA kernels with no GPU. It is told of one, given fake tensors, and stopped before Triton."""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import compile_fx, config, scheduler
from torch._inductor.fx_passes import replace_random
from torch._inductor.graph import GraphLowering
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from fuselens.peers import trace_replay
from fuselens.peers.captured import captured_function, is_captured
from fuselens.pytorch.tensors import DTYPES
from fuselens.serving.bound_peer import TensorAt
from fuselens.serving.inductor_peer import InductorWatch, name_nodes_by_value
from fuselens.serving.live_report import live_answer

# The architecture, as in 90, and the number of SMs, with the threads and registers of each.
Gpu = tuple[int, int, int, int]
_DEVICE = torch.device("cuda:0")
# Inductor reads these, but no plan depends on them.
_WARP_THREADS, _BLOCK_THREADS, _MEMORY_BYTES, _CACHE_BYTES = 32, 1024, 80 << 30, 50 << 20


class _Planned(BaseException):
    """Ends the compile. It is no Exception, so that PyTorch does not take it for a failure."""


def plan_inductor(description: str, inputs: list[TensorAt], gpu: Gpu, outline: str) -> str:
    module, fakes = (_captured_graph if is_captured(description) else _replay_graph)(description, inputs)
    watch = InductorWatch()
    has_patterns = torch.version.cuda is not None and importlib.util.find_spec("triton") is not None
    if module is not None:
        with _pretended(gpu, has_patterns), watch.watching(), patch.object(GraphLowering, "compile_to_module", _stop):
            with suppress(_Planned):
                compile_fx.compile_fx(module, fakes)
    recording = watch.recording(description, outline)
    if not has_patterns:
        recording.notes.append(
            "This PyTorch lacks CUDA or Triton, so Inductor planned without its pattern matcher. With it, a softmax or "
            "a product may be fused otherwise."
        )
    return live_answer(outline, recording, "planned", [], "output_code.py")


def _captured_graph(description: str, inputs: list[TensorAt]) -> tuple[Any, list[Any]]:
    with FakeTensorMode(allow_non_fake_inputs=True):
        module = captured_function(json.loads(description), str(_DEVICE))
        return module, [
            torch.empty_strided(sizes, strides, dtype=DTYPES[name], device=_DEVICE)
            for _, _, name, sizes, strides, _ in inputs
        ]


def _replay_graph(description: str, inputs: list[TensorAt]) -> tuple[Any, list[Any]]:
    # The memory is never touched, so none is committed.
    storages = {
        (address, length, name): torch.empty(length, dtype=DTYPES[name]) for address, length, name, *_ in inputs
    }
    tensors = [storages[address, length, name].as_strided(*view) for address, length, name, *view in inputs]
    module, arguments = trace_replay(description, tensors)
    if module is None:
        return None, []
    name_nodes_by_value(module)
    return _on_gpu(module, arguments), _fakes(arguments)


def _replace_random_ops(graph: Any) -> None:
    replace_random.replace_random_passes(graph.owning_module)


def _item_of(tensor: Any, index: Any) -> Any:
    is_number = type(index) is int
    return torch.ops.aten.select(tensor, 0, index) if is_number else torch._C.TensorBase.__getitem__(tensor, index)


def _stop(graph: Any) -> None:
    graph.codegen()
    raise _Planned


def _on_gpu(module: Any, arguments: list[Any]) -> Any:
    """Returns the graph in ATen's ops, since some of a tensor's Python methods refuse a GPU that is not there."""
    with torch.fx.traceback.preserve_node_meta():
        traced = make_fx(torch.fx.Interpreter(module).run, tracing_mode="fake", pre_dispatch=True)(*arguments)
    for position, node in enumerate(traced.graph.nodes):
        if node.op == "call_function" and node.meta.get("from_node"):
            node._rename(f"{node.meta['from_node'][0].name}_op{position}")
        # FX passes a node's name on to Inductor only if its `meta` is not empty.
        node.meta = {"position": position}
        if "device" in node.kwargs:
            node.update_kwarg("device", _DEVICE)
        node.args = tuple(_DEVICE if isinstance(argument, torch.device) else argument for argument in node.args)
    traced.graph.set_codegen(torch.fx.graph.CodeGen())
    traced.recompile()
    return traced


def _fakes(tensors: list[Any]) -> list[Any]:
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    with mode:
        return [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=_DEVICE) for x in tensors]


@contextmanager
def _pretended(gpu: Gpu, has_patterns: bool) -> Iterator[None]:
    arch, multiprocessors, threads, registers = gpu
    major, minor = divmod(arch, 10)
    properties = SimpleNamespace(name=f"sm_{arch}", major=major, minor=minor, multi_processor_count=multiprocessors)
    vars(properties).update(regs_per_multiprocessor=registers, max_threads_per_multi_processor=threads)
    vars(properties).update(warp_size=_WARP_THREADS, max_threads_per_block=_BLOCK_THREADS, gcnArchName=f"sm_{arch}")
    vars(properties).update(total_memory=_MEMORY_BYTES, L2_cache_size=_CACHE_BYTES)
    answers = {
        "get_device_properties": properties,
        "get_device_capability": (major, minor),
        "get_compute_capability": arch,
        "current_device": 0,
        "is_bf16_supported": major >= 8,
    }

    def answering(answer: Any) -> Any:
        return lambda *arguments, **options: answer

    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, answering(answer), create=True))
            for owner in (CudaInterface, CudaInterface.Worker):
                stack.enter_context(patch.object(owner, name, staticmethod(answering(answer)), create=True))
        stack.enter_context(patch("torch.utils._triton.triton_hash_with_backend", answering("")))
        stack.enter_context(patch.object(scheduler, "has_triton", answering(True)))
        if torch.version.cuda is None:
            # These two methods ask for the tensor's device, which a PyTorch without CUDA refuses. Their ops do not.
            stack.enter_context(patch.object(torch.Tensor, "copy_", lambda *args: torch.ops.aten.copy_(*args)))
            stack.enter_context(patch.object(torch.Tensor, "__getitem__", _item_of))
        # Padding a product's operands is decided by timing it, and constants are folded by computing them.
        stack.enter_context(config.patch(compile_threads=1, shape_padding=False, joint_graph_constant_folding=False))
        if not has_patterns:
            stack.enter_context(
                config.patch(pattern_matcher=False, use_joint_graph_passes=False, use_pre_grad_passes=False)
            )
            # Inductor cannot lower a random op that this one of the skipped passes has not rewritten.
            stack.enter_context(config.patch(post_grad_custom_pre_pass=_replace_random_ops))
        yield
