"""`nvfuser.pytorch_utils`. It works on the stand-in's dtypes and on PyTorch's, and imports neither until it must."""

from __future__ import annotations

import math
from typing import Any, TypeVar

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

# The keys of nvFuser's DEVICE_PROPERTIES, with PyTorch's name for each.
_PROPERTY_NAMES = {
    "gpu_name": "name",
    "gpu_compute_capability_major": "major",
    "gpu_compute_capability_minor": "minor",
    "gpu_gmem_bytes": "total_memory",
    "gpu_sm_count": "multi_processor_count",
    "gpu_max_threads_per_block": "max_threads_per_block",
    "gpu_smem_bytes_per_block": "shared_memory_per_block",
    # A block may use all the registers of an SM on every GPU that Fuselens supports.
    "gpu_regs_per_block": "regs_per_multiprocessor",
    "gpu_clock_rate_khz": "clock_rate",
    "gpu_l2_bytes": "L2_cache_size",
    "gpu_mem_clock_khz": "memory_clock_rate",
    "gpu_mem_bus_width": "memory_bus_width",
    "gpu_max_threads_per_sm": "max_threads_per_multi_processor",
}

Function = TypeVar("Function")


def torch_dtype_to_nvfuser_dtype(dtype: object) -> DataType:
    found = _BY_PYTHON_TYPE.get(dtype) if isinstance(dtype, type) else _BY_TEXT.get(str(dtype))
    if found is None:
        raise FuselensError(f"nvFuser has no DataType for {dtype}")
    return found


def python_scalar_to_nvfuser_dtype(value: object) -> DataType:
    return torch_dtype_to_nvfuser_dtype(type(value))


def get_device_properties() -> dict[str, Any]:
    """The current GPU's properties. One that this PyTorch does not report is NaN."""
    import torch

    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    properties = {key: getattr(gpu, name, math.nan) for key, name in _PROPERTY_NAMES.items()}
    # The memory bus moves data on both edges of its clock.
    bytes_per_clock = 2 * properties["gpu_mem_bus_width"] / 8
    return {**properties, "gpu_peak_bandwidth_gbps": bytes_per_clock * properties["gpu_mem_clock_khz"] / 1e6}


def __getattr__(name: str) -> Any:
    if name != "DEVICE_PROPERTIES":
        raise AttributeError(f"module 'nvfuser.pytorch_utils' has no attribute '{name}'")
    import torch

    return get_device_properties() if torch.cuda.is_available() else None


def clear_cuda_cache() -> None:
    """nvFuser's tests call this to free memory between cases."""


def retry_on_oom_or_skip_test(function: Function) -> Function:
    return function
