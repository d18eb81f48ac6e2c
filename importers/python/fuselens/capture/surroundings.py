"""Stand-ins for what a script sets up around its model: launchers, other compilers, profilers and CUDA graphs."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import torch
import torch.utils.benchmark

from fuselens.standin.modules import StandInFinder
from fuselens.standin.timers import BenchmarkTimer
from fuselens.standin.unknown import Unknown, returning

_COLLECTIVES = (
    "all_gather all_gather_into_tensor all_reduce all_to_all all_to_all_single barrier broadcast broadcast_object_list "
    "reduce reduce_scatter reduce_scatter_tensor"
)
_LONE_RANK_NOTE = "The script was read as the only rank of its job, so no communication is shown."
_SCALER_NOTE = "The ops with which a GradScaler scales the loss and the gradients are not shown."


def stand_in_for_surroundings(notes: list[str]) -> None:
    _stand_in_for_compilers()
    _stand_in_for_measuring()
    if torch.distributed.is_available():
        _stand_in_for_other_ranks(notes)
    torch.save = returning(None)
    # A reader may start no process.
    torch.utils.data.DataLoader._get_iterator = lambda loader: torch.utils.data.dataloader._SingleProcessDataLoaderIter(
        _without_workers(loader)
    )
    start_scaler = torch.amp.GradScaler.__init__

    def start_disabled(scaler: Any, *args: Any, enabled: bool = True, **options: Any) -> None:
        notes.extend([_SCALER_NOTE] * enabled)
        start_scaler(scaler, enabled=False)

    torch.amp.GradScaler.__init__ = start_disabled


def _unchanged(compiled: Any, *args: Any, **options: Any) -> Any:
    return compiled


def _without_workers(loader: Any) -> Any:
    vars(loader).update(num_workers=0, timeout=0, pin_memory=False)
    return loader


def _stand_in_for_compilers() -> None:
    """Each gives back what it was given, whose calls are then recorded like any other."""
    sys.meta_path.insert(0, StandInFinder(("thunder",)))
    for module, names in (
        ("thunder", ("jit", "compile")),
        ("thunder.dynamo", ("thunderfx",)),
        ("torch.jit", ("script", "trace", "freeze", "optimize_for_inference")),
        ("torch.cuda", ("make_graphed_callables",)),
    ):
        __import__(module)
        vars(sys.modules[module]).update(dict.fromkeys(names, _unchanged))
    # What a CUDA graph captures is recorded once, and its replays add nothing.
    torch.cuda.CUDAGraph = type("CUDAGraph", (), {"__getattr__": lambda _, name: Unknown(f"CUDAGraph.{name}")})
    torch.cuda.graph = returning(contextlib.nullcontext())
    torch.cuda.graph_pool_handle = returning(None)


def _stand_in_for_measuring() -> None:
    torch.utils.benchmark.Timer = BenchmarkTimer
    torch.utils.benchmark.Compare = Unknown("torch.utils.benchmark.Compare")
    for module in (torch.profiler, torch.autograd.profiler):
        module.profile = type("profile", (_Profile,), {})


class _Profile:
    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def __enter__(self) -> _Profile:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return Unknown(f"a profiler's {name}")


def _stand_in_for_other_ranks(notes: list[str]) -> None:
    distributed = torch.distributed
    join = distributed.init_process_group

    def join_alone(*args: Any, **options: Any) -> None:
        # Importing this registers PyTorch's process group that sends nothing.
        from torch.testing._internal.distributed.fake_pg import FakeStore

        notes.append(_LONE_RANK_NOTE)
        join("fake", store=FakeStore(), rank=0, world_size=1)

    def wrap(wrapper: Any, module: Any, *args: Any, **options: Any) -> None:
        torch.nn.Module.__init__(wrapper)
        wrapper.module = module

    distributed.init_process_group = join_alone
    vars(distributed).update({name: Unknown(f"torch.distributed.{name}") for name in _COLLECTIVES.split()})
    parallel = torch.nn.parallel.DistributedDataParallel
    parallel.__init__ = wrap
    parallel.forward = lambda wrapper, *args, **options: wrapper.module(*args, **options)
    parallel.train = torch.nn.Module.train
    parallel.no_sync = returning(contextlib.nullcontext())
    parallel.register_comm_hook = returning(None)
    __import__("torch.distributed.fsdp")
    distributed.fsdp.fully_shard = _unchanged
