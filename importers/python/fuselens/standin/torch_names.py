"""What the stand-in `torch` and its submodules hold."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from fuselens.standin import arithmetic, autograd, factories, layers, selections, timers  # noqa: F401 (they fill FUNCTIONS)
from fuselens.standin.attributes import DTYPES, Defaults, Device, DType, FloatLimits, IntegerLimits, Size, promote_types
from fuselens.standin.conversions import MEMORY_FORMATS, TensorClass
from fuselens.standin.gpu import GPU_ANSWERS
from fuselens.standin.tensor import FUNCTIONS, Tensor, call
from fuselens.standin.unknown import Unknown, returning
from fuselens.version import Version

# Methods of a tensor whose names, in `torch`, are those of modules.
_SUBMODULES = {"cuda", "cpu"}


def _calls(names: str) -> dict[str, Callable[..., Any]]:
    return {name: partial(call, name) for name in names.split()}


def _set_default_dtype(dtype: DType) -> None:
    Defaults.dtype = dtype


def _set_default_device(device: Any) -> None:
    Defaults.device = Device("cpu" if device is None else device)


def _typed_tensors(device: str) -> dict[str, Any]:
    kinds = ("Bool", "Int", "Long", "Half", "BFloat16", "Float", "Double")
    return {f"{kind}Tensor": TensorClass(DTYPES[kind.lower()], Device(device)) for kind in kinds}


def torch_modules(on_comparison: Callable[..., bool], on_seed: Callable[[Any], None]) -> dict[str, dict[str, Any]]:
    """`on_comparison` is called in place of `allclose` and its kin, and `on_seed` by `manual_seed`."""

    def manual_seed(seed: Any) -> Unknown:
        on_seed(seed)
        return Unknown("torch.manual_seed", called=True)

    autograd.install_backward()
    return {
        "torch": {
            **{name: partial(call, name) for name in FUNCTIONS.keys() - _SUBMODULES},
            **DTYPES,
            **_typed_tensors("cpu"),
            **{name: name for name in MEMORY_FORMATS},
            "__version__": Version("2.11.0"),
            "Tensor": Tensor,
            "Size": Size,
            "dtype": DType,
            "device": Device,
            "finfo": FloatLimits,
            "iinfo": IntegerLimits,
            "strided": "strided",
            "inf": float("inf"),
            "nan": float("nan"),
            "pi": 3.141592653589793,
            "promote_types": promote_types,
            "get_default_dtype": lambda: Defaults.dtype,
            "set_default_dtype": _set_default_dtype,
            "set_default_device": _set_default_device,
            "allclose": on_comparison,
            "equal": on_comparison,
            "manual_seed": manual_seed,
        },
        "torch.version": {"cuda": "13.0", "hip": None},
        "torch.testing": {**_calls("make_tensor"), "assert_close": on_comparison, "assert_allclose": on_comparison},
        "torch.nn": {
            **_calls("Parameter"),
            "Module": layers.Module,
            "Linear": layers.Linear,
            "LayerNorm": layers.LayerNorm,
            "Embedding": layers.Embedding,
        },
        "torch.autograd": {
            **_calls("Variable"),
            "Function": autograd.Function,
            "backward": autograd.backward,
            "grad": autograd.grad,
        },
        "torch.autograd.function": {"Function": autograd.Function},
        "torch.distributed": {
            **dict.fromkeys(("is_available", "is_nccl_available"), returning(True)),
            "is_initialized": returning(False),
            "get_rank": returning(0),
            "get_world_size": returning(1),
        },
        "torch.nn.parameter": _calls("Parameter"),
        "torch.nn.init": _calls("normal_ uniform_"),
        "torch.nn.functional": _calls(
            "relu gelu silu softplus leaky_relu sigmoid tanh softmax log_softmax dropout linear "
            "layer_norm rms_norm group_norm batch_norm pad one_hot embedding"
        ),
        "torch.cuda": {**_typed_tensors("cuda"), **GPU_ANSWERS, "Event": timers.Event},
        "torch.utils": {},
        "torch.utils.benchmark": {"Timer": timers.BenchmarkTimer},
    }
