"""`nvfuser.pytorch_utils`. It works on the stand-in's dtypes and on PyTorch's, and imports neither."""

from __future__ import annotations

from typing import TypeVar

from fuselens.errors import FuselensError
from fuselens.nvfuser.data_type import DataType
from fuselens.recorder.type_names import TORCH_NAMES

_BY_TEXT = {f"torch.{torch_name}": DataType[name] for name, torch_name in TORCH_NAMES.items()}
_BY_PYTHON_TYPE: dict[object, DataType] = {
    bool: DataType.Bool,
    int: DataType.Int,
    float: DataType.Double,
    complex: DataType.ComplexDouble,
}

Function = TypeVar("Function")


def torch_dtype_to_nvfuser_dtype(dtype: object) -> DataType:
    found = _BY_PYTHON_TYPE.get(dtype) if isinstance(dtype, type) else _BY_TEXT.get(str(dtype))
    if found is None:
        raise FuselensError(f"nvFuser has no DataType for {dtype}")
    return found


def python_scalar_to_nvfuser_dtype(value: object) -> DataType:
    return torch_dtype_to_nvfuser_dtype(type(value))


def clear_cuda_cache() -> None:
    """nvFuser's tests call this to free memory between cases."""


def retry_on_oom_or_skip_test(function: Function) -> Function:
    return function
