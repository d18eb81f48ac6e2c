"""Runs the FX graphs that others traced: Dynamo's under `torch.compile`, a `.pt2`'s, and `fx_graph_runnable.py`'s."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from fuselens.capture.call_stack import OPTIMIZERS, CallStack
from fuselens.capture.recorder import Recorder
from fuselens.capture.tape import Origin, Scope, leaves_of
from fuselens.errors import FuselensError, describe
from fuselens.fx.nodes import LIBRARY_FOLDERS, Node, origin_of, value_of
from fuselens.script_lines import Script

# Dynamo runs a function untraced after this many versions of it, and each new size is a version here.
_MAX_VERSIONS = 64
# The limit for the description of an exported graph. Its weights are never read.
_MAX_GRAPH_BYTES = 512 << 20


class _Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    def __init__(self, module: Any, recorder: Recorder) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._recorder = recorder
        self._caller = recorder.stack.position().origin

    def run_node(self, node: Node) -> Any:
        file, line, module = origin_of(node)
        script_lines = re.findall(rf'File "{Script.file_name}", line (\d+)', node.meta.get("stack_trace") or "")
        script_line = int(script_lines[-1]) if script_lines else self._caller.script_line
        path = ".".join(filter(None, (self._caller.module, module)))
        self._recorder.traced_origin = Origin(self._recorder.stack.short_name(file), line, path, script_line)
        return super().run_node(node)


def run_graph(module: Any, inputs: Any, recorder: Recorder) -> Any:
    is_optimizer = any(OPTIMIZERS in (node.meta.get("stack_trace") or "") for node in module.graph.nodes)
    with recorder.tracing(Scope.OPTIMIZER if is_optimizer else Scope.COMPILED):
        outputs = _Interpreter(module, recorder).run(*inputs)
    recorder.keep(outputs)
    return outputs


def intercept_torch_compile(recorder: Recorder) -> None:
    """Dynamo still traces, so that the graphs end where they would. Whatever backend the script names is not run."""
    compile_function = torch.compile
    torch._dynamo.config.recompile_limit = _MAX_VERSIONS
    torch._dynamo.config.suppress_errors = True

    def backend(module: Any, _: Any) -> Callable[..., Any]:
        return lambda *inputs: run_graph(module, inputs, recorder)

    def compile_for_recording(model: Any = None, *, disable: bool = False, **_: Any) -> Any:
        return compile_function(model, backend=backend, dynamic=False, disable=disable)

    torch.compile = compile_for_recording


def dynamo_breaks(stack: CallStack) -> dict[Origin, str]:
    breaks: dict[Origin, str] = {}
    for each in torch._dynamo.graph_break_reasons:
        frames = [frame for frame in each.user_stack if not frame.filename.startswith(LIBRARY_FOLDERS)]
        origin = Origin(stack.short_name(frames[-1].filename), frames[-1].lineno) if frames else Origin()
        # Dynamo's message has a title, an explanation, and then hints for its own developers.
        title, *details = (line.strip() for line in each.reason.strip().splitlines() or [""])
        explanations = [line.removeprefix("Explanation: ") for line in details if line.startswith("Explanation: ")]
        breaks.setdefault(origin, ": ".join([title, *explanations[:1]]))
    return breaks


def run_exported_program(path: str, recorder: Recorder, may_train: bool) -> bool:
    """Returns whether it ran a backward.

    `torch.export.load` would read the weights and unpickle the sample inputs. The graph alone gives their sizes.
    """
    from torch._export.serde import schema, serialize

    try:
        with zipfile.ZipFile(path) as archive, _disable_current_modes():
            entry = next((e for e in archive.infolist() if re.search(r"(^|/)models/[^/]+\.json$", e.filename)), None)
            if entry is None:
                raise FuselensError("this archive holds no exported graph. Save the model with torch.export.save")
            if entry.file_size > _MAX_GRAPH_BYTES:
                raise FuselensError(f"its graph has {entry.file_size} bytes; the limit is {_MAX_GRAPH_BYTES >> 20} MiB")
            document = json.loads(archive.read(entry), object_hook=_on_the_cpu)
            program = serialize._dict_to_dataclass(schema.ExportedProgram, document)
            module = serialize.GraphModuleDeserializer().deserialize(program.graph_module, {}, {}).graph_module
    except FuselensError:
        raise
    except Exception as error:
        cause = describe(error.__cause__ or error).splitlines()[0]
        raise FuselensError(f"PyTorch {torch.__version__} cannot read this exported program ({cause})") from None

    def example(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            sizes, strides = list(map(example, value.shape)), list(map(example, value.stride()))
            return torch.empty_strided(sizes, strides, dtype=value.dtype)
        return value.node.hint if isinstance(value, torch.SymInt) else value

    placeholders = module.graph.find_nodes(op="placeholder")
    inputs = [example(value_of(node)) for node in placeholders]
    described = program.graph_module.graph.tensor_values
    for node, tensor in zip(placeholders, inputs, strict=True):
        if may_train and node.name in described and described[node.name].requires_grad:
            tensor.requires_grad_()
    outputs = leaves_of(run_graph(module, inputs, recorder), torch.Tensor)
    if differentiable := [output for output in outputs if output.requires_grad]:
        torch.autograd.backward(differentiable, list(map(torch.empty_like, differentiable)))
    return bool(differentiable)


def _on_the_cpu(entry: dict[str, Any]) -> dict[str, Any]:
    return {"type": "cpu", "index": None} if entry.keys() == {"type", "index"} else entry


class InputReader:
    """What the `load_args` of an `fx_graph_runnable.py` calls to make its graph's arguments."""

    def __init__(self) -> None:
        self.args: list[Any] = []

    def storage(self, *args: Any, **options: Any) -> None:
        """Each tensor gets memory of its own."""

    def tensor(self, storage: None, shape: Any, stride: Any = None, *, dtype: Any = None, **_: Any) -> None:
        self.args.append(torch.empty_strided(shape, stride or torch.empty(shape).stride(), dtype=dtype))

    def symint(self, value: int, **_: Any) -> None:
        self.args.append(value)

    def const(self, name: str) -> None:
        self.args.append(None)

    unsupported = const
