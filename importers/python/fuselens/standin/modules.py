"""Makes `import` find the stand-ins. A name that one of them lacks is an Unknown, and so is any submodule's."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from fuselens.nvfuser import DataType, pytorch_utils
from fuselens.source.notebooks import Shell
from fuselens.source.package import SIBLINGS
from fuselens.standin import testing, timers
from fuselens.standin.triton_kernels import triton_names
from fuselens.standin.unknown import Unknown, returning
from fuselens.version import Version

# A stand-in passes any check for a recent enough version, and shows what it is when the version is printed.
_STAND_IN_VERSION = Version("999.0.0+standin")

_HARNESS = {
    "NVFuserTest": testing.Harness,
    "TestCase": testing.Harness,
    "run_benchmark": testing.run_benchmark,
    **dict.fromkeys(("is_pre_volta", "is_pre_ampere", "is_pre_hopper", "is_pre_blackwell"), returning(False)),
}
_HARNESS_MODULES = (
    "nvfuser.testing.utils",
    "nvfuser_direct.testing.utils",
    "utils",
    "python.utils",
    "python.direct_utils",
    "core",
)
# The modules beside nvFuser's own tests and benchmarks need the real nvFuser and a GPU. Each is known by a phrase, so
# that a user's module of the same name is still imported.
_HARNESS_SIBLINGS: dict[str, tuple[bytes, dict[str, Any]]] = {
    "core": (b"class NVFBenchmark", _HARNESS),
    "utils": (b"class NVFuserTest", _HARNESS),
    "global_params": (b"PROMOTE_DTYPES", {"PROMOTE_DTYPES": [DataType.BFloat16, DataType.Half]}),
}

_CONTENTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(_HARNESS_MODULES, _HARNESS),
    "torch.testing._internal.common_utils": _HARNESS,
    "IPython": {"get_ipython": Shell},
    "looseversion": {"LooseVersion": Version},
    "distutils.version": {"LooseVersion": Version},
    "packaging.version": {"Version": Version, "parse": Version},
    "numpy": {"inf": math.inf, "nan": math.nan, "pi": math.pi, "prod": math.prod, "sqrt": math.sqrt},
    "tqdm": {"tqdm": lambda items, *args, **options: items, "trange": lambda *args, **options: range(*args)},
    "triton.testing": {"do_bench": timers.do_bench, "do_bench_cudagraph": timers.do_bench},
    "torch._inductor.utils": {"do_bench": timers.do_bench, "do_bench_using_profiling": timers.do_bench},
    "thunder.dynamo.benchmark_utils": dict.fromkeys(
        ("WallTime", "KernelTime", "WallTimeWithMemoryUsage"), timers.ThunderTimer
    ),
    "timeit": {
        "Timer": timers.StandardTimer,
        "timeit": lambda *args, **options: timers.StandardTimer(*args, **options).timeit(),
        "repeat": lambda *args, **options: timers.StandardTimer(*args, **options).repeat(),
        "default_timer": time.perf_counter,
    },
    "pytest": {
        "mark": testing.Marks(),
        "param": lambda *values, **options: testing.Row(values),
        "raises": testing.ExpectedError,
        "skip": testing.skip,
        "main": returning(0),
    },
}

# These would time a statement for minutes, start a test run or a prompt, or want a GPU.
_ALWAYS = ("timeit", "pytest", "triton", "thunder", "nvtx", "IPython", "ipdb")
# Bug reports import these around the fusion: to print, to plot, or to build the model that it came from.
_WHERE_MISSING = [
    "nvfuser",
    "nvfuser_direct",
    "utils",
    "python",
    "core",
    "looseversion",
    "distutils",
    "packaging",
    "numpy",
    "scipy",
    "pandas",
    "matplotlib",
    "seaborn",
    "tqdm",
    "tabulate",
    "einops",
    "transformers",
    "transformer_engine",
    "apex",
    "litgpt",
    "lightning",
    "lightning_utilities",
    "torchvision",
    "cuda",
    "cupy",
    "pynvml",
    "expecttest",
    "typing_extensions",
]


class StandInModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__version__":
            return _STAND_IN_VERSION
        if name.startswith("__"):
            raise AttributeError(name)
        full_name = f"{self.__name__}.{name}"
        if any(known == full_name or known.startswith(f"{full_name}.") for known in _CONTENTS):
            __import__(full_name)
            return sys.modules[full_name]
        return Unknown(full_name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Importing `thunder.examine` or `tqdm.tqdm` as a module hides a function of that name."""
        return Unknown(self.__name__)(*args, **kwargs)


class StandInFinder:
    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, _ = name.partition(".")
        parent = sys.modules.get(name.rpartition(".")[0])
        # A real package's missing submodule is not ours to supply: the package may be probing for it.
        is_real = hasattr(parent, "__file__") and not package.startswith("nvfuser")
        if package not in self._packages or is_real:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandInModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_CONTENTS.get(module.__name__, {}))


class _SiblingFinder(StandInFinder):
    """Stands in for a module of the script's package that is absent, or that is nvFuser's harness."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if package.partition(".")[0] not in self._packages:
            return None
        phrase, contents = _HARNESS_SIBLINGS.get(module, (None, {}))
        real = PathFinder.find_spec(name, path)
        if real is not None and not (phrase and real.origin and _holds(real.origin, phrase)):
            return real
        _CONTENTS[name] = contents
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]


def _holds(path: str, phrase: bytes) -> bool:
    with open(path, "rb") as file:
        return phrase in file.read()


def install_for_missing(packages: Collection[str]) -> None:
    sys.meta_path.append(StandInFinder(packages))


def install_companions(notes: list[str]) -> None:
    """Installs every stand-in but `torch`. `notes` is told of work that they leave undone."""
    _CONTENTS["triton"] = triton_names(notes)
    sys.meta_path.insert(0, _SiblingFinder((SIBLINGS,)))
    for name in [name for name in sys.modules if name.partition(".")[0] in _ALWAYS]:
        del sys.modules[name]
    sys.meta_path.insert(0, StandInFinder(_ALWAYS))
    install_for_missing(_WHERE_MISSING)
    # nvFuser kept helpers for its own benchmarks there.
    vars(pytorch_utils)["__getattr__"] = StandInModule("nvfuser.pytorch_utils").__getattr__


def triton_stand_in(notes: list[str]) -> ModuleType:
    """Gives a `triton` that `import` does not find."""
    triton = StandInModule("triton")
    vars(triton).update(triton_names(notes), testing=StandInModule("triton.testing"))
    vars(triton.testing).update(_CONTENTS["triton.testing"])
    return triton


def install_torch(on_comparison: Callable[..., bool], on_seed: Callable[[Any], None]) -> None:
    from fuselens.standin.torch_names import torch_modules

    _CONTENTS.update(torch_modules(on_comparison, on_seed))
    sys.meta_path.insert(0, StandInFinder(("torch",)))
