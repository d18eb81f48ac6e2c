"""What `backend="fuselens"` loads under `run`. Dynamo has been imported by then, and has not traced anything for it."""

from __future__ import annotations

from fuselens.backend import compile_graph as compile_graph
from fuselens.execution.engine import selected_device_type
from fuselens.standin.cuda_on_cpu import map_cuda_in_dynamo

if selected_device_type() == "cpu":
    map_cuda_in_dynamo()
