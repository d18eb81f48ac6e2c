"""What a script is told about the GPU where none is used. It asks in order to skip old ones, so this one is recent."""

from __future__ import annotations

from types import SimpleNamespace

from fuselens.standin.unknown import returning

_GPU = SimpleNamespace(
    name="no GPU (Fuselens)",
    major=9,
    minor=0,
    total_memory=80 << 30,
    multi_processor_count=132,
    max_threads_per_multi_processor=2048,
    warp_size=32,
    L2_cache_size=50 << 20,
)

# Functions of `torch.cuda`.
GPU_ANSWERS = {
    "is_available": returning(True),
    "is_bf16_supported": returning(True),
    "device_count": returning(1),
    "current_device": returning(0),
    "get_device_name": returning(_GPU.name),
    "get_device_capability": returning((_GPU.major, _GPU.minor)),
    "get_device_properties": returning(_GPU),
    "mem_get_info": returning((_GPU.total_memory, _GPU.total_memory)),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), returning(0)),
}
