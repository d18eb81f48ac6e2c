"""Copies of a stand-in tensor: to another dtype, device or layout. Also the questions that a script asks about one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from fuselens.recipes import LITERAL, dense_strides
from fuselens.standin.attributes import DTYPES, Device, DType
from fuselens.standin.storage import Storage
from fuselens.standin.tensor import FUNCTIONS, Tensor, call, modelled

MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")


class TensorClass(NamedTuple):
    """`torch.cuda.HalfTensor` and its kin, which make a tensor or name a conversion."""

    dtype: DType
    device: Device

    def __call__(self, *args: Any) -> Any:
        is_data = len(args) == 1 and isinstance(args[0], list)
        return call("tensor" if is_data else "empty", *args, dtype=self.dtype, device=self.device)


def format_order(memory_format: str, rank: int) -> list[int]:
    if not memory_format.startswith("channels_last"):
        return list(range(rank))
    if rank != (5 if memory_format.endswith("3d") else 4):
        raise RuntimeError(f"a tensor of rank {rank} cannot have the format {memory_format}")
    return [0, *range(2, rank), 1]


def copy_strides(x: Tensor, memory_format: str) -> Sequence[int]:
    if memory_format != "preserve_format":
        return dense_strides(x.shape, format_order(memory_format, x.ndim))
    return x.strides if x.is_dense() else dense_strides(x.shape, x.memory_order())


@modelled("clone")
def clone(x: Tensor, memory_format: str = "preserve_format") -> Tensor:
    result = Tensor(x.memory.copy(), x.shape, x.device, copy_strides(x, memory_format))
    result.memory.length = x.numel()
    if x.memory.is_ordered and not (x.covers_storage() and x.has_strides(result.strides)):
        values = x.elements(result.memory_order())
        if values is None:
            result.memory = Storage.computed("a copy of a view", x.dtype, x.numel(), x.memory.from_result)
        else:
            result.memory.fill, result.memory.values = LITERAL, values
    return result


@modelled("is_contiguous")
def is_contiguous(x: Tensor, memory_format: str = "contiguous_format") -> bool:
    return x.has_strides(copy_strides(x, memory_format))


@modelled("contiguous")
def contiguous(x: Tensor, memory_format: str = "contiguous_format") -> Tensor:
    return x if is_contiguous(x, memory_format) else clone(x, memory_format)


@modelled("to type type_as")
def to(x: Tensor, *args: Any, memory_format: str = "preserve_format", copy: bool = False, **options: Any) -> Tensor:
    dtype, device = x.dtype, x.device
    for wanted in (*args, options.get("dtype"), options.get("device")):
        if isinstance(wanted, Tensor | TensorClass):
            dtype, device = wanted.dtype, wanted.device
        elif isinstance(wanted, DType):
            dtype = wanted
        elif isinstance(wanted, Device | str) or type(wanted) is int:
            device = Device(wanted)
        elif wanted is not None and not isinstance(wanted, bool):
            raise NotImplementedError
    if device.type not in ("cpu", "cuda", "meta"):
        raise NotImplementedError
    same_layout = memory_format == "preserve_format" or is_contiguous(x, memory_format)
    if dtype is x.dtype and device == x.device and same_layout and not copy:
        return x
    result = clone(x, memory_format)
    result.device = device
    if dtype is not x.dtype:
        result.memory.dtypes += (dtype,)
    return result


@modelled("cuda")
def cuda(x: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    return to(x, "cuda:0")


@modelled("detach detach_ data requires_grad_ pin_memory resolve_conj resolve_neg Parameter Variable")
def itself(data: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return data


FUNCTIONS.update(
    {
        name: partial(to, dtype=DTYPES[name])
        for name in ["bool", "short", "int", "long", "half", "bfloat16", "float", "double", "cfloat", "cdouble"]
    },
    cpu=partial(to, device="cpu"),
    dim=lambda x: x.ndim,
    ndimension=lambda x: x.ndim,
    numel=Tensor.numel,
    nelement=Tensor.numel,
    storage_offset=lambda x: x.offset,
    element_size=lambda x: x.dtype.itemsize,
    itemsize=lambda x: x.dtype.itemsize,
    is_floating_point=lambda x: x.dtype.is_floating_point,
    is_complex=lambda x: x.dtype.is_complex,
    is_tensor=lambda x: isinstance(x, Tensor),
    get_device=lambda x: 0 if x.is_cuda else -1,
)
