"""Serves the front end to a script under nvFuser's module names, for this process only."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from fuselens import nvfuser
from fuselens.nvfuser.definition import DirectFusionDefinition
from fuselens.nvfuser.peripherals import LruFusionCache, ModuleOperators, Refused
from fuselens.nvfuser.values import Tensor, Value

_SCHEDULING = (
    "schedule",
    "MemoryType",
    "LoadStoreOpType",
    "CacheOp",
    "IdMappingMode",
    "KernelExecutor",
    "MatmulParams",
)
_DISTRIBUTED = ("multidevice", "execute_with_dtensors", "DeviceMesh", "Communicator", "CommunicatorBackend")


def install_modules() -> None:
    shared: dict[str, Any] = {
        **{name: getattr(nvfuser, name) for name in nvfuser.__all__},
        **{name: Refused("manual scheduling", name) for name in _SCHEDULING},
        **{name: Refused("execution on several devices", name) for name in _DISTRIBUTED},
        "__version__": nvfuser.__version__,
        "__file__": nvfuser.__file__,
        "enable_automatic_serialization": lambda: None,
        "disable_automatic_serialization": lambda: None,
        "TensorView": Tensor,
        "Val": Value,
        "LRUCache": LruFusionCache,
        "LruFusionCache": LruFusionCache,
        "ops": ModuleOperators(),
    }
    for name, definition in (("nvfuser", nvfuser.FusionDefinition), ("nvfuser_direct", DirectFusionDefinition)):
        module = ModuleType(name, nvfuser.__doc__)
        vars(module).update(shared, FusionDefinition=definition, __path__=[], _C=module)
        # The oldest scripts import from the extension module.
        sys.modules[name] = sys.modules[f"{name}._C"] = module
        sys.modules[f"{name}.pytorch_utils"] = nvfuser.pytorch_utils
    sys.modules["torch._C._nvfuser"] = sys.modules["nvfuser"]
