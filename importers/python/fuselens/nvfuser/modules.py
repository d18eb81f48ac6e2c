"""Serves the front end to a script under nvFuser's module names, for this process only."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from fuselens import nvfuser
from fuselens.nvfuser.definition import DirectFusionDefinition
from fuselens.nvfuser.fusion import FusionExecutorCache, LRUCache, LruFusionCache, translate_fusion
from fuselens.nvfuser.peripherals import ModuleOperators, Refused, get_fusion_profile
from fuselens.nvfuser.values import Tensor, Value
from fuselens.version import Version

# Test files import these at the top, so that only the tests that use one may fail.
_REFUSED = {
    "manual scheduling": (
        "schedule idm FusionGuard MemoryType LoadStoreOpType CacheOp IdMappingMode IterDomain TensorDomain "
        "KernelExecutor HeuristicParams LaunchParams CompileParams PointwiseParams ReductionParams MatmulParams "
        "GemmTile MatMulTileOptions MmaMacro MmaMacroArch MmaMacroEncode ClusterDims CircularBufferOptions "
        "MatmulTilingStrategy MatmulTileRasterizationOrder MatmulBufferingLoopLevel MatmulCircularBufferingStrategy "
        "Split Merge BroadcastOp ReshapeOp SqueezeOp"
    ),
    "execution on several devices": "multidevice execute_with_dtensors DeviceMesh Communicator CommunicatorBackend",
    "calling nvFuser's CUTLASS kernels": "nvf_cutlass",
}


def _do_nothing() -> None:
    """Compiled kernels are always cached on disk, and each profiled execution starts a profile of its own."""


def install_modules(**submodules: ModuleType) -> None:
    """`submodules` are served inside both packages, beside those that need no PyTorch."""
    submodules["pytorch_utils"] = nvfuser.pytorch_utils
    shared: dict[str, Any] = {
        **{name: getattr(nvfuser, name) for name in nvfuser.__all__},
        **{name: Refused(feature, name) for feature, names in _REFUSED.items() for name in names.split()},
        **dict.fromkeys(
            ("enable_automatic_serialization", "disable_automatic_serialization", "serialize", "reset_profiler"),
            _do_nothing,
        ),
        **submodules,
        "__version__": nvfuser.__version__,
        "__file__": nvfuser.__file__,
        "Version": Version,
        "TensorView": Tensor,
        "Val": Value,
        "FusionExecutorCache": FusionExecutorCache,
        "LRUCache": LRUCache,
        "LruFusionCache": LruFusionCache,
        "get_fusion_profile": get_fusion_profile,
        "translate_fusion": translate_fusion,
        "ops": ModuleOperators(),
    }
    for name, definition in (("nvfuser", nvfuser.FusionDefinition), ("nvfuser_direct", DirectFusionDefinition)):
        module = sys.modules[name] = ModuleType(name, nvfuser.__doc__)
        # nvFuser's extension modules and its version module hold some of the package's names, so it stands for them.
        parts = dict.fromkeys(("_C", "_C_DIRECT", f"{name}_version"), module)
        vars(module).update(shared, **parts, FusionDefinition=definition, __path__=[])
        sys.modules.update({f"{name}.{part}": inner for part, inner in (parts | submodules).items()})
    sys.modules["torch._C._nvfuser"] = sys.modules["nvfuser"]
