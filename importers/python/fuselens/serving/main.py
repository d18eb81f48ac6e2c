"""`host.py serve`: the engine's runner, with PyTorch's peers at its call. See engine/runner/peer.h."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING

from fuselens import MESSAGE_DESCRIPTOR, _native
from fuselens.errors import FuselensError
from fuselens.pytorch import require_torch

if TYPE_CHECKING:
    from fuselens.serving.bound_peer import BoundPeer, BoundTensors, TensorAt
    from fuselens.serving.inductor_plan import Gpu
    from fuselens.serving.script_peer import ScriptPeer

_NVFUSER_OPTIONS = ("NVFUSER_ENABLE", "NVFUSER_DISABLE")
_INDUCTOR_MODULES = ("fuselens.serving.inductor_peer", "fuselens.serving.inductor_plan")
# A variable with one of these words in its name says where something is, which a shared Report must not tell.
_PLACE_WORDS = frozenset(("DIR", "PATH", "FILE", "OUTPUT", "HOST", "PORT", "URL"))


def _inductor_options() -> list[str]:
    return [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith("TORCHINDUCTOR_") and os.sep not in value and _PLACE_WORDS.isdisjoint(name.split("_"))
    ]


class TorchPeers:
    # PyTorch's own setting, while a script's is in force.
    _own_precision: str | None = None

    def prepare(self) -> None:
        try:
            require_torch(on_gpu=False)
        except FuselensError:
            return  # `create` tries again, and its error becomes the Report's note.

    def create(self, description: str, compiled: bool, inputs: list[TensorAt], on_gpu: bool) -> BoundTensors:
        require_torch(on_gpu)
        self._follow_tf32_setting(description)
        if compiled:
            from fuselens.serving.inductor_peer import InductorPeer

            return InductorPeer(description, inputs)
        from fuselens.serving.bound_peer import BoundPeer

        return BoundPeer(description, inputs, on_gpu)

    def _follow_tf32_setting(self, description: str) -> None:
        """The setting is global, and the next Case must not inherit it."""
        import torch

        from fuselens.peers.captured import tf32_settings

        in_products, torch.backends.cudnn.allow_tf32 = tf32_settings(description)
        if in_products:
            self._own_precision = self._own_precision or torch.get_float32_matmul_precision()
            torch.set_float32_matmul_precision("high")
        elif self._own_precision:
            torch.set_float32_matmul_precision(self._own_precision)
            self._own_precision = None

    def create_nvfuser(self, text: str, source: str, inputs: list[TensorAt], on_gpu: bool) -> BoundTensors:
        require_torch(on_gpu)
        from fuselens.serving.nvfuser_peer import NvfuserPeer

        return NvfuserPeer(text, source, inputs, on_gpu)

    def plan_inductor(self, description: str, inputs: list[TensorAt], gpu: Gpu, outline: str) -> str:
        require_torch(on_gpu=False)
        from fuselens.serving.inductor_plan import plan_inductor

        return plan_inductor(description, inputs, gpu, outline)

    def create_from_script(self, spec: str, eager: BoundPeer, is_random: bool, on_gpu: bool) -> ScriptPeer:
        from fuselens.serving.script_peer import ScriptPeer

        return ScriptPeer(spec, eager, is_random, on_gpu)

    def environment(self) -> list[tuple[str, str]]:
        torch = sys.modules.get("torch")
        facts = [("python", sys.version.split()[0]), *([("torch", str(torch.__version__))] if torch else [])]
        if "nvfuser_direct" in sys.modules:
            # These change nvFuser's kernels, so the gate can name them as the cause.
            options = [f"{name}={os.environ[name]}" for name in _NVFUSER_OPTIONS if os.environ.get(name)]
            facts.append(("nvfuser_options", " ".join(options) or "none"))
        if any(module in sys.modules for module in _INDUCTOR_MODULES):
            facts.append(("inductor_options", " ".join(_inductor_options()) or "none"))
        return facts


def serve() -> int:
    # The engine never returns to Python to see a KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # torch.compile starts workers, which must not hold the socket open after this process has ended.
    os.set_inheritable(MESSAGE_DESCRIPTOR, False)
    os.dup2(2, 1)
    return _native.serve(TorchPeers())
