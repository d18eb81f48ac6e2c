"""What the reader, the runner and `run` need of real PyTorch. Its modules import `torch`; this file does not."""

from __future__ import annotations

import sys

from fuselens import _native
from fuselens.errors import MISSING, FuselensError, describe
from fuselens.version import Version

# Tracing uses private parts of PyTorch, and was tried with no older release. Repros need none of them.
_OLDEST_TRACED_TORCH = "2.11"


def why_torch_is_too_old() -> str | None:
    import torch

    if Version(torch.__version__) >= _OLDEST_TRACED_TORCH:
        return None
    return (
        f"tracing PyTorch code needs PyTorch {_OLDEST_TRACED_TORCH} or newer, and {sys.executable} has "
        f"{torch.__version__}. Upgrade it, or name another Python with --python"
    )


def require_torch(on_gpu: bool) -> None:
    """Imports PyTorch, or says how to get it."""
    advice = f"Install it with `{sys.executable} -m pip install torch`, or name a Python that has it with --python"
    try:
        import torch
    except ModuleNotFoundError as error:
        cause = "is not installed" if error.name == "torch" else f"does not load ({describe(error)})"
        raise FuselensError(f"PyTorch {cause} in {sys.executable}. {advice}", MISSING) from None
    except Exception as error:
        raise FuselensError(
            f"PyTorch does not load in {sys.executable} ({describe(error)}). {advice}", MISSING
        ) from None
    if on_gpu and torch.version.cuda is None:
        raise FuselensError(
            f"PyTorch {torch.__version__} in {sys.executable} was built without CUDA. Install a CUDA build, or name a "
            "Python that has one with --python; --device cpu needs no GPU",
            MISSING,
        )
    if on_gpu and not torch.cuda.is_available():
        driver = _native.driver_cuda_version()
        if driver and Version(driver.split(".")[0]) < str(torch.version.cuda).split(".")[0]:
            raise FuselensError(
                f"PyTorch {torch.__version__} in {sys.executable} was built for CUDA {torch.version.cuda}, but the "
                f"driver supports only CUDA {driver}. Update the driver, or install a PyTorch built for that CUDA",
                MISSING,
            )
        raise FuselensError(
            f"PyTorch {torch.__version__} finds no GPU that it can use. It needs an NVIDIA GPU and a driver for CUDA "
            f"{torch.version.cuda}; --device cpu needs neither",
            MISSING,
        )
