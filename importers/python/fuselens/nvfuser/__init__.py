"""The nvFuser front end. A program imports it by this name. For a script, `modules.py` serves it as `nvfuser`."""

from __future__ import annotations

from fuselens.nvfuser import pytorch_utils
from fuselens.nvfuser.backend import use_interpreter as use_interpreter
from fuselens.nvfuser.data_type import DataType
from fuselens.nvfuser.definition import FusionDefinition
from fuselens.nvfuser.fusion import Fusion, FusionCache
from fuselens.nvfuser.peripherals import ParallelType, PythonProfiler, SchedulerType
from fuselens.nvfuser.values import Scalar, Tensor, Vector
from fuselens.recorder.layout import compute_contiguity, compute_tensor_descriptor
from fuselens.version import Version

__all__ = [
    "DataType",
    "Fusion",
    "FusionCache",
    "FusionDefinition",
    "ParallelType",
    "PythonProfiler",
    "Scalar",
    "SchedulerType",
    "Tensor",
    "Vector",
    "compute_contiguity",
    "compute_tensor_descriptor",
    "pytorch_utils",
    "version",
]

# The newest nvFuser whose spellings are accepted. Scripts and Thunder choose their spellings by this version.
__version__ = Version("0.2.36")


def version() -> Version:
    return __version__
