"""Makes CPU tensors dispatch as CUDA's would, wherever PyTorch chooses its ops or their types by the device."""

from __future__ import annotations

import functools
import itertools
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import _disable_current_modes

aten = torch.ops.aten
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)

# CUDA's autocast narrows the operands of the first list, and promotes those of the second to their widest type. It runs
# each of its other ops in float32. See ATen/autocast_mode.h.
_NARROWED = """
    _convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution
    cudnn_convolution cudnn_convolution_transpose prelu addmm addmv addr matmul einsum mm mv linalg_vecdot linear addbmm
    baddbmm bmm chain_matmul linalg_multi_dot _thnn_fused_lstm_cell _thnn_fused_gru_cell lstm_cell gru_cell
    rnn_tanh_cell rnn_relu_cell _scaled_dot_product_flash_attention scaled_dot_product_attention
"""
_PROMOTED = "addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add"
# The fused attention kernels take heads whose width is a multiple of the first, and flash attention up to the second.
_HEAD_ALIGNMENT = 8
_MAX_FLASH_HEAD = 256
# These are cuDNN's numbers for the kinds of RNN.
_RNN_MODES = {"rnn_relu": 0, "rnn_tanh": 1, "lstm": 2, "gru": 3}

# A registration lasts as long as its library.
_libraries: list[Any] = []


def follow_cuda() -> None:
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns of a kernel that replaces another.
        library.impl("scaled_dot_product_attention", _attention, "AutogradCPU")
        library.impl("dropout", _dropout, "AutogradCPU")
        # With a kernel of its own, the op is no longer taken apart before autograd. Fake tensors never call the kernel.
        library.impl("_fused_rms_norm", torch._decomp.decomposition_table[aten._fused_rms_norm.default], "CPU")
        for name, mode in _RNN_MODES.items():
            library.impl(f"{name}.input", functools.partial(_rnn, mode, []), "AutogradCPU")
            library.impl(f"{name}.data", functools.partial(_packed_rnn, mode), "AutogradCPU")
        library.impl("_pad_packed_sequence", _unpacked, "AutogradCPU")
        _register_autocast(library)
    _redirect_autocast()
    # Optimizers and gradient clipping use `_foreach` ops on CUDA.
    for module in (torch.optim.Optimizer.__module__, "torch.utils._foreach_utils"):
        names = vars(__import__(module, fromlist=["_"]))
        names["_foreach_supported_types"].append(FakeTensor)
        names["_get_foreach_kernels_supported_devices"] = lambda: ["cpu"]
    for name, optimizer in list(sys.modules.items()):
        if name.startswith("torch.optim.") and hasattr(optimizer, "_get_capturable_supported_devices"):
            vars(optimizer)["_get_capturable_supported_devices"] = lambda *args, **options: ["cpu"]


def run_as_on_cuda(op: Any, args: Any, kwargs: Any) -> Any:
    """A norm's statistics are float32 on CUDA, where the CPU would give them a narrow input's type."""
    if op is aten._cudnn_rnn.default or op is aten._cudnn_rnn_backward.default:
        return _results_of_rnn(op, args)
    result = op(*args, **kwargs)
    if op in (aten.pixel_shuffle.default, aten.pixel_unshuffle.default):
        return result.contiguous()  # Only the CPU keeps a channels-last layout.
    if op in (aten.native_layer_norm.default, aten.native_batch_norm.default, *_FUNCTIONAL_BATCH_NORMS):
        output, mean, deviation, *rest = result
        wide = torch.promote_types(mean.dtype, torch.float32)
        return output, mean.to(wide), deviation.to(wide), *rest
    return result


_FUNCTIONAL_BATCH_NORMS = (aten._native_batch_norm_legit_functional.default, aten._native_batch_norm_legit.no_stats)


def _dropout(x: Any, p: float, train: bool) -> Any:
    if not train or p == 0 or x.numel() == 0:
        return x
    return aten.native_dropout(x, p, True)[0] if p < 1 else x * 0


def _listed(batch_sizes: Any) -> list[int]:
    with _disable_current_modes():
        return list(batch_sizes.tolist())


def _unpacked(packed: Any, batch_sizes: Any, is_batch_first: bool, padding: float, total_length: int) -> Any:
    """PyTorch's kernel makes the same copies, but writes the lengths straight to memory, which a fake tensor lacks."""
    sizes, features = _listed(batch_sizes), packed.shape[1:]
    padded = packed.new_full((max(total_length, len(sizes)), sizes[0], *features), padding)
    step = row = 0
    for size, run in itertools.groupby(sizes):
        steps = len([*run])
        padded[step : step + steps, :size] = packed[row : row + steps * size].view(steps, size, *features)
        step, row = step + steps, row + steps * size
    lengths = torch.tensor([sum(size > sequence for size in sizes) for sequence in range(sizes[0])])
    return padded.transpose(0, 1) if is_batch_first else padded, lengths


def _packed_rnn(mode: int, x: Any, batch_sizes: Any, *options: Any) -> Any:
    return _rnn(mode, _listed(batch_sizes), x, *options, False)


def _rnn(mode: int, batch_sizes: list[int], x: Any, state: Any, weights: Any, *options: Any) -> Any:
    """CUDA runs all layers and time steps in one call of cuDNN. Its dropout needs a state, so is left out."""
    _, layers, _, is_training, is_bidirectional, is_batch_first = options
    hidden, cell = state if isinstance(state, list | tuple) else (state, None)
    if torch.is_autocast_enabled("cpu"):
        x, hidden, cell, weights = map_aggregate((x, hidden, cell, weights), lambda t: t if t is None else t.half())
    width = (hidden if cell is None else cell).shape[-1]
    projection = hidden.shape[-1] if hidden.shape[-1] != width else 0
    of_one_layer = len(weights) // hidden.shape[0]
    sizes = width, projection, layers
    results = aten._cudnn_rnn(
        x,
        weights,
        of_one_layer,
        None,
        hidden,
        cell,
        mode,
        *sizes,
        is_batch_first,
        0.0,
        is_training,
        is_bidirectional,
        batch_sizes,
        None,
    )
    return results[: 2 if cell is None else 3]


def _results_of_rnn(op: Any, args: Any) -> Any:
    """Fake CPU tensors have no rule for cuDNN's RNN. Only cuDNN knows the size of what it saves for the backward."""
    x, weights, _, _, hidden, cell = args[:6]
    like_cell = x.new_empty(0) if cell is None else torch.empty_like(cell)
    if op is aten._cudnn_rnn_backward.default:
        return torch.empty_like(x), torch.empty_like(hidden), like_cell, list(map(torch.empty_like, weights))
    layers, is_batch_first = args[9:11]
    steps = (x.shape[1], x.shape[0]) if is_batch_first else x.shape[:-1]
    output = x.new_empty(*steps, hidden.shape[-1] * hidden.shape[0] // layers)
    saved = x.new_empty(0, dtype=torch.uint8), x.new_empty(sum(weight.numel() for weight in weights))
    return output.transpose(0, 1) if is_batch_first else output, torch.empty_like(hidden), like_cell, *saved


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    head = query.shape[-1]
    is_fused = query.ndim == 4 and query.dtype != torch.float64 and head % _HEAD_ALIGNMENT == 0
    suits_flash = attn_mask is None and query.dtype.itemsize == 2 and value.shape[-1] == head <= _MAX_FLASH_HEAD
    # Where a script allows only cuDNN's kernel, flash attention stands for it.
    switches = torch.backends.cuda
    if is_fused and suits_flash and (switches.flash_sdp_enabled() or switches.cudnn_sdp_enabled()):
        return aten._scaled_dot_product_flash_attention(query, key, value, dropout_p, is_causal, scale=scale)[0]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), -math.inf)
    if (
        not is_fused
        or key.shape[:2] != query.shape[:2]
        or not (switches.mem_efficient_sdp_enabled() or switches.cudnn_sdp_enabled())
    ):
        return aten._scaled_dot_product_attention_math(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )[0]
    bias = None if attn_mask is None else attn_mask.expand(*query.shape[:3], key.shape[2])
    has_backward = torch.is_grad_enabled() and any(x.requires_grad for x in (query, key, value))
    return aten._scaled_dot_product_efficient_attention(
        query, key, value, bias, has_backward, dropout_p, is_causal, scale=scale
    )[0]


def _register_autocast(library: Any) -> None:
    on_cpu, on_cuda = (
        {name.removeprefix("aten::") for name in names if name.startswith("aten::")}
        for names in map(torch._C._dispatch_get_registrations_for_dispatch_key, ("AutocastCPU", "AutocastCUDA"))
    )
    for name in on_cpu - on_cuda:
        library.impl(name, torch.library.fallthrough_kernel, "AutocastCPU")
    for name in on_cuda:
        packet, _, overload = name.partition(".")
        # Where the CPU narrows too, its own kernel stays, since that casts a weight only once.
        if packet not in _NARROWED.split() or name not in on_cpu:
            op = getattr(getattr(aten, packet), overload or "default")
            library.impl(name, functools.partial(_autocast, op, packet), "AutocastCPU")


def _autocast(op: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    def is_cast(x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.is_floating_point() and x.dtype != torch.float64

    leaves = torch.utils._pytree.tree_leaves((args, kwargs))
    is_narrow = all(x.dtype != torch.float32 for x in filter(is_cast, leaves))
    narrows = name in _NARROWED.split() or (name in _PROMOTED.split() and is_narrow)
    dtype = torch.get_autocast_dtype("cpu") if narrows else torch.float32
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        # An op that is told its result's type is left alone.
        if not any(isinstance(leaf, torch.dtype) for leaf in leaves):
            args, kwargs = map_aggregate((args, kwargs), lambda x: x.to(dtype) if is_cast(x) else x)
        return op(*args, **kwargs)


def _redirect_autocast() -> None:
    start = torch.autocast.__init__

    @functools.wraps(start)
    def start_on_cpu(self: Any, device_type: str, dtype: Any = None, *args: Any, **options: Any) -> None:
        if device_type.startswith("cuda"):
            device_type, dtype = "cpu", dtype or torch.float16
        start(self, device_type, dtype, *args, **options)

    def asking_the_cpu(ask: Callable[[str], Any]) -> Callable[..., Any]:
        @functools.wraps(ask)
        def answer(device_type: str = "cuda") -> Any:
            # Dynamo saves and restores this state, so of PyTorch's own code only `custom_fwd` is redirected.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            is_redirected = not caller.startswith("torch.") or caller.startswith("torch.amp.")
            return ask("cpu" if device_type == "cuda" and is_redirected else device_type)

        return answer

    torch.autocast.__init__ = start_on_cpu
    torch.is_autocast_enabled = asking_the_cpu(torch.is_autocast_enabled)
    torch.get_autocast_dtype = asking_the_cpu(torch.get_autocast_dtype)
