"""The stand-in `torch.autograd`. It keeps no graph: `backward` runs that of each custom Function that was applied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fuselens.standin.arithmetic import computed
from fuselens.standin.tensor import Tensor
from fuselens.standin.unknown import Unknown


class Context:
    """The `ctx` of one application of a Function."""

    def __init__(self, function: Any, inputs: Sequence[Any]) -> None:
        self._function = function
        self._outputs: Sequence[Any] = ()
        self.saved_tensors: tuple[Any, ...] = ()
        self.needs_input_grad = tuple(isinstance(value, Tensor) for value in inputs)

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def _ignore(self, *args: Any) -> None:
        pass

    mark_dirty = mark_non_differentiable = set_materialize_grads = save_for_forward = _ignore


# The applications whose backward has not run yet, oldest first.
_pending: list[Context] = []


class Function:
    @classmethod
    def apply(cls: Any, *args: Any, **options: Any) -> Any:
        context = Context(cls, args)
        if hasattr(cls, "setup_context"):
            result = cls.forward(*args, **options)
            cls.setup_context(context, args, result)
        else:
            result = cls.forward(context, *args, **options)
        context._outputs = _as_sequence(result)
        if hasattr(cls, "backward"):
            _pending.append(context)
        return result


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def backward(tensors: Any, gradient: Any = None, *args: Any, grad_tensors: Any = None, **options: Any) -> None:
    gradients = _as_sequence(grad_tensors if gradient is None else gradient)
    given = dict(zip(map(id, _as_sequence(tensors)), gradients, strict=False))
    while _pending:
        context = _pending.pop()
        context._function.backward(context, *(_gradient_of(output, given) for output in context._outputs))


def grad(outputs: Any, inputs: Any, grad_outputs: Any = None, *args: Any, **options: Any) -> tuple[Any, ...]:
    backward(outputs, grad_outputs)
    return tuple(_gradient_of(value, {}) for value in _as_sequence(inputs))


def _gradient_of(value: Any, given: dict[int, Any]) -> Any:
    if given.get(id(value)) is not None:
        return given[id(value)]
    if isinstance(value, Tensor):
        return computed("autograd", [value], value.shape, value.dtype)
    return value if isinstance(value, Unknown) else None


def install_backward() -> None:
    """A loss may come from a call that the stand-in has no model for, so an Unknown has the method too."""
    for owner in (Tensor, Unknown):
        setattr(owner, "backward", backward)  # noqa: B010 (neither class declares it)
