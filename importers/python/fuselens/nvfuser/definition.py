"""`FusionDefinition`, with the methods of both the legacy and the direct module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from fuselens import _native
from fuselens.errors import FuselensError, unsupported
from fuselens.nvfuser.backend import Current, backend
from fuselens.nvfuser.data_type import DataType
from fuselens.nvfuser.declarations import tensor_declaration
from fuselens.nvfuser.fusion import Fusion, FusionExecutorCache, function_text, translate_fusion
from fuselens.nvfuser.operators import Operators
from fuselens.nvfuser.pytorch_utils import torch_dtype_to_nvfuser_dtype
from fuselens.nvfuser.recording import ScriptRecording
from fuselens.nvfuser.spellings import canonical_arguments
from fuselens.nvfuser.values import Tensor, Vector


class UndefinedFusionError(FuselensError, NotImplementedError):
    """It is also the NotImplementedError that nvfuser_direct raises for an empty definition."""


class FusionDefinition:
    # The definitions whose id a script has asked for, and may reopen.
    _by_id: ClassVar[dict[int, FusionDefinition]] = {}
    _has_executor_only_once_used = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """The state is made here because a script's subclass need not call `__init__`."""
        self = super().__new__(cls)
        self._start()
        return self

    def _start(self) -> None:
        self._recording = ScriptRecording(self)
        self._fusion = Fusion(self._recording)
        self._executor: FusionExecutorCache | None = None
        self._saved_script: str | None = None
        self._debug_output: str | None = None
        self._reverses_stride_order = False
        self.ops = Operators(self._recording)

    def __init__(
        self,
        id: int | Fusion | None = None,
        max_length: int = 9999,
        use_multidevice_executor: bool = False,
        backend_type: Any = None,
    ) -> None:
        if use_multidevice_executor:
            raise unsupported("execution on several devices (use_multidevice_executor)")
        if isinstance(id, Fusion):
            id.recording = self._recording
        elif id is not None:
            if id not in self._by_id:
                raise FuselensError(f"no FusionDefinition has the id {id}")
            self._recording = self._fusion.recording = self._by_id[id]._recording

    def __enter__(self) -> FusionDefinition:
        self._recording.open()
        Current.definition = self
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        Current.definition, Current.interruption = None, error
        if self._recording.is_open:
            self._close(complete=error is None)
        if isinstance(error, Exception) and Current.backend is not None:
            Current.backend.abandoned(error)

    def _close(self, complete: bool) -> None:
        self._recording.close(complete)
        if complete:
            self._recording.id = Current.definitions
            Current.definitions += 1
            backend().defined(self._recording)

    def define_tensor(self, *args: Any, **kwargs: Any) -> Any:
        # A script with this keyword predates the change by which `add_output` counts axes from the innermost.
        self._reverses_stride_order |= "symbolic_sizes" in kwargs
        return self._recording.add("define_tensor", tensor_declaration(args, kwargs))

    def from_pytorch(self, tensor: Any, static_sizes: bool = False) -> Any:
        is_cpu = backend().is_on_cpu(tensor)
        if is_cpu and tensor.dim() > 0:
            raise FuselensError("from_pytorch: a CPU tensor must have rank 0")
        dtype = torch_dtype_to_nvfuser_dtype(tensor.dtype)
        return self.define_tensor(
            sizes=tensor.size(), strides=tensor.stride(), dtype=dtype, static_sizes=static_sizes, is_cpu=is_cpu
        )

    def define_scalar(self, value: Any = None, dtype: DataType | None = None, *, val: Any = None) -> Any:
        if isinstance(value, DataType):
            value, dtype = None, value
        return self._recording.add("define_scalar", {"value": val if value is None else value, "dtype": dtype})

    define_constant = define_scalar

    def define_vector(self, *args: Any, **kwargs: Any) -> Vector:
        given = [*args, *(kwargs[name] for name in ("values", "value", "size") if name in kwargs)]
        for values in given:
            if isinstance(values, list | tuple):
                return Vector(self, values)
        for size in given:
            if isinstance(size, int):
                return Vector(self, [self.define_scalar(DataType.Int) for _ in range(size)])
        raise FuselensError("define_vector takes a size, or a list of integers and Scalars")

    def add_output(self, *args: Any, **kwargs: Any) -> None:
        if len(args) == 2 and isinstance(args[1], Tensor):
            kwargs["alias_input"] = args[1]
            args = args[:1]
        arguments = canonical_arguments("add_output", args, kwargs)
        order = arguments.pop("stride_order", None)
        if order:
            arguments["stride_order"] = [len(order) - 1 - i for i in order] if self._reverses_stride_order else order
        self._recording.add("add_output", arguments)

    def execute(
        self,
        inputs: Sequence[Any],
        *,
        device: Any = None,
        save_repro_inputs: bool = False,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
        **options: Any,
    ) -> list[Any]:
        """nvFuser's two lists of options have no meaning for Fuselens's kernels, and are ignored."""
        warm_call = self._recording.warm_call
        if warm_call is not None and device is None and not (options or save_repro_inputs or Current.profiling):
            return warm_call(inputs)
        return self._execute(inputs, device, save_repro_inputs, **options)

    def _execute(
        self,
        inputs: Sequence[Any],
        device: Any,
        save_repro_inputs: bool,
        *,
        profile: bool = False,
        print_repro: bool = False,
        capture_debug_output: bool = False,
        override_user_schedule: bool = False,
        **unknown: Any,
    ) -> list[Any]:
        if unknown:
            raise FuselensError(f"execute has no parameter '{next(iter(unknown))}'")
        self._complete(override_user_schedule)
        if save_repro_inputs:
            self._saved_script = self.repro_script_for(inputs)
            # Thunder's reports read this attribute.
            self.fake_inputs = backend().without_values(inputs)
        if print_repro:
            print(self.repro_script_for(inputs))
        outputs = backend().execute(self._recording, inputs, device, profile or Current.profiling)
        self._debug_output = backend().listing(self._recording, "schedule", None) if capture_debug_output else None
        return outputs

    def validate(self, inputs: Sequence[Any], reference_outputs: Any = None, **options: Any) -> list[Any] | None:
        self._validate(inputs, reference_outputs, options)
        return None

    def _validate(self, inputs: Sequence[Any], reference_outputs: Any, options: dict[str, Any]) -> list[Any]:
        self._complete(options.get("override_user_schedule", False))
        return backend().validate(self._recording, inputs, reference_outputs, options.get("device"))

    def validate_definition(self) -> tuple[bool, str | None]:
        """Whether the fusion can be executed, and if not, why."""
        if not (self._recording.is_open or self._recording.is_finished):
            return False, "Fusion does not exist! Use `with FusionDefinition() as fd: ...` to define a fusion."
        return (True, None) if self._recording.outputs else (False, "Fusion is empty!")

    def _complete(self, override_user_schedule: bool = True) -> None:
        """Ends the definition if its `with` block is still running, or records a subclass's `definition`."""
        for method in ("multidevice_schedule", *(() if override_user_schedule else ("schedule",))):
            if hasattr(self, method):
                code = getattr(getattr(self, method), "__code__", None)
                raise unsupported(f"manual scheduling ({method})", code.co_firstlineno if code else 0)
        definition = getattr(self, "definition", None)
        if self._recording.is_open and self._recording.outputs:
            self._close(complete=True)
        elif not self._recording.is_finished and definition is not None:
            with self:
                self._recording.name = type(self).__name__
                definition()
        if not self._recording.is_finished:
            raise UndefinedFusionError(self.validate_definition()[1] or "")
        self._executor = self._executor or FusionExecutorCache(self._fusion)

    def __getattr__(self, name: str) -> Any:
        if name in ("sched", "manual_execute", "manual_validate", "ke"):
            raise unsupported(f"manual scheduling (fd.{name})")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __repr__(self) -> str:
        number = self._recording.id
        return function_text(
            self.fusion, "nvfuser_incomplete_fusion" if number is None else f"nvfuser_fusion_id{number}"
        )

    def id(self) -> int | None:
        if self._recording.id is not None:
            self._by_id[self._recording.id] = self
        return self._recording.id

    def inputs(self) -> list[int]:
        return [value.index for value, _ in self._recording.inputs]

    def outputs(self) -> list[int]:
        return [value.index for value in self._recording.outputs]

    def repro_script_for(self, inputs: Sequence[Any] | None = None) -> str:
        if inputs is None:
            return _native.repro_script(self._recording.recorder, None, None)
        described = backend().describe(self._recording, inputs)
        return _native.repro_script(self._recording.recorder, described.storages, described.inputs)

    getReproString = repro_script_for

    def last_repro_script(self) -> str:
        if self._saved_script is None:
            raise FuselensError("last_repro_script needs an earlier execute(inputs, save_repro_inputs=True)")
        return self._saved_script

    def fusion_ir(self) -> str:
        return self.fusion.print_math()

    def last_cuda_code(self, intrinsic_code: bool = False, **options: Any) -> str:
        return self.cuda_code_for(None, intrinsic_code)

    def cuda_code_for(self, inputs: Sequence[Any] | None, intrinsic_code: bool = False, **options: Any) -> str:
        self._complete()
        return backend().listing(self._recording, "cuda with helpers" if intrinsic_code else "cuda", inputs)

    def last_scheduled_fusion_ir(self, tensor_transforms: bool = False, **options: Any) -> str:
        return self.scheduled_fusion_ir_for(None)

    def scheduled_fusion_ir_for(
        self, inputs: Sequence[Any] | None, tensor_transforms: bool = False, **options: Any
    ) -> str:
        self._complete()
        return backend().listing(self._recording, "schedule", inputs)

    def debug_output(self) -> str | None:
        return self._debug_output

    def segment(self, inputs: Sequence[Any]) -> list[Any]:
        self._complete()
        return backend().segments(self._recording, inputs)

    def profile(self) -> Any:
        return backend().profile(self._recording)

    @property
    def fusion(self) -> Fusion:
        # nvFuser's own tests delete `_fusion` once they have assigned `fec`.
        return self._fusion if "_fusion" in vars(self) else self.fec.fusion()

    @property
    def fec(self) -> FusionExecutorCache:
        if self._executor is None and self._has_executor_only_once_used:
            raise AttributeError("fec")
        return self._executor or FusionExecutorCache(self._fusion)

    @fec.setter
    def fec(self, executor: FusionExecutorCache) -> None:
        self._executor = executor
        if executor.fusion().recording is not self._recording:
            self._recording.twin = executor.fusion().recording


class DirectFusionDefinition(FusionDefinition):
    """`nvfuser_direct.FusionDefinition`, where it differs from the legacy module's."""

    # Scripts ask `hasattr(fd, "fec")` before they assign an executor from a cache.
    _has_executor_only_once_used = True

    def __repr__(self) -> str:
        return translate_fusion(self.fusion)

    def validate(self, inputs: Sequence[Any], reference_outputs: Any = None, **options: Any) -> list[Any]:
        return self._validate(inputs, reference_outputs, options)

    def _complete(self, override_user_schedule: bool = True) -> None:
        super()._complete(override_user_schedule)
        if not self._recording.outputs:
            raise UndefinedFusionError(self.validate_definition()[1] or "")
