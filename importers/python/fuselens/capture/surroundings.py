"""Stand-ins for what a script sets up around its model: launchers, other compilers, profilers and CUDA graphs."""

from __future__ import annotations

import contextlib
import copy
import os
import sys
from typing import Any

import torch
import torch.utils.benchmark
from torch.utils._pytree import tree_map

from fuselens.standin.modules import StandInFinder
from fuselens.standin.timers import BenchmarkTimer
from fuselens.standin.unknown import Unknown, returning

_COLLECTIVES = (
    "all_gather all_gather_into_tensor all_reduce all_to_all all_to_all_single barrier broadcast broadcast_object_list "
    "reduce reduce_scatter reduce_scatter_tensor"
)
_LONE_RANK_NOTE = "The script was read as the only rank of its job, so no communication is shown."
# A loader's later batches repeat this many. More show more sizes, and each costs a call for every sample in it.
_REAL_BATCHES = 2
_LOADER_NOTE = f"A DataLoader's later batches repeat its first {_REAL_BATCHES}, so no other sizes are shown."
_SCALER_NOTE = "The ops with which a GradScaler scales the loss and the gradients are not shown."


def stand_in_for_surroundings(notes: list[str]) -> None:
    _stand_in_for_compilers()
    _stand_in_for_measuring()
    if torch.distributed.is_available():
        _stand_in_for_other_ranks(notes)
    _stand_in_for_checkpoints()
    _stand_in_for_loaders(notes)
    start_scaler = torch.amp.GradScaler.__init__

    def start_disabled(scaler: Any, *args: Any, enabled: bool = True, **options: Any) -> None:
        notes.extend([_SCALER_NOTE] * enabled)
        start_scaler(scaler, enabled=False)

    torch.amp.GradScaler.__init__ = start_disabled


def _unchanged(compiled: Any, *args: Any, **options: Any) -> Any:
    return compiled


def _stand_in_for_checkpoints() -> None:
    """Fake tensors cannot be written, so what the script saves is kept for it to load again."""
    saved: dict[Any, Any] = {}
    load = torch.load

    def name_of(file: Any) -> Any:
        name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
        return os.path.abspath(name) if isinstance(name, str | os.PathLike) else file

    def save(obj: Any, f: Any, *args: Any, **options: Any) -> None:
        saved[name_of(f)] = obj

    def load_on_cpu(f: Any, map_location: Any = None, *args: Any, **options: Any) -> Any:
        if name_of(f) in saved:
            return saved[name_of(f)]
        return load(f, "meta" if str(map_location) == "meta" else "cpu", *args, **options)

    torch.save, torch.load = save, load_on_cpu


def _alias(leaf: Any) -> Any:
    return leaf.view_as(leaf) if torch.is_tensor(leaf) and leaf.layout == torch.strided else copy.copy(leaf)


def _stand_in_for_loaders(notes: list[str]) -> None:
    data = torch.utils.data
    fetch = data._utils.fetch._MapDatasetFetcher.fetch
    # Each dataset is held beside its batches, which keeps its id from being used again.
    batches: dict[Any, list[Any]] = {}

    def start_without_workers(loader: Any) -> Any:
        """A reader may start no process."""
        vars(loader).update(num_workers=0, timeout=0, pin_memory=False)
        return data.dataloader._SingleProcessDataLoaderIter(loader)

    def fetch_or_repeat(fetcher: Any, indices: Any) -> Any:
        if not fetcher.auto_collation:
            return fetch(fetcher, indices)
        fetched = batches.setdefault((id(fetcher.dataset), id(fetcher.collate_fn), len(indices)), [])
        if len(fetched) < _REAL_BATCHES:
            fetched.append((fetcher, fetch(fetcher, indices)))
        else:
            fetched.append(fetched.pop(0))
            notes.extend([_LOADER_NOTE] * (_LOADER_NOTE not in notes))
        # The script may change its batch in place.
        return tree_map(_alias, fetched[-1][1])

    data.DataLoader._get_iterator = start_without_workers
    data._utils.fetch._MapDatasetFetcher.fetch = fetch_or_repeat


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
