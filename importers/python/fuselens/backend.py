"""`torch.compile(model, backend="fuselens")`. The wheel names `compile_graph` as its entry point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fuselens.errors import FuselensError
from fuselens.execution.engine import selected_device_type
from fuselens.fx.execution import CompiledPass
from fuselens.fx.tracing import trace


def compile_graph(
    module: Any, inputs: Sequence[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Any:
    """The modes of `torch.compile` choose among Inductor's settings, and mean nothing here."""
    for name in options or ():
        if name != "report":
            raise FuselensError(f"the backend has no option '{name}'; its only option is 'report'")
    device_type = selected_device_type()
    if options:
        from fuselens.real_run.steps import recording_to

        return recording_to(options["report"]).trace(module, inputs, device_type)
    return trace(module, inputs, device_type, lambda traced: CompiledPass(traced, device_type))
