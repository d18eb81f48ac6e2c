"""Computations on stand-in tensors. Scaling and shifting keep a recipe; the rest give only a size and a dtype."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from fuselens.recipes import Number
from fuselens.standin.attributes import DTYPES, FLOATING, Defaults, DType, dtype_of_number, promote_types
from fuselens.standin.conversions import clone, copy_strides, to
from fuselens.standin.storage import Storage
from fuselens.standin.tensor import FUNCTIONS, Tensor, integers, modelled, wrap_axis
from fuselens.standin.unknown import is_from_result

# The stand-in for such a result is positive too, since a fusion may take its root or logarithm.
_POSITIVE = frozenset(
    ["abs", "exp", "exp2", "sigmoid", "softmax", "softplus", "sqrt", "rsqrt", "square", "relu", "var", "std", "norm"]
)


def _is_positive(operand: Any) -> bool:
    if isinstance(operand, Tensor):
        return operand.memory.positive
    return not isinstance(operand, int | float) or operand >= 0


def computed(name: str, operands: Sequence[Any], sizes: Sequence[int], dtype: DType) -> Tensor:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    result = Tensor(Storage.computed(f"torch.{name}", dtype, 0, is_from_result(tensors)), sizes, tensors[0].device)
    result.device = next((x.device for x in tensors if x.is_cuda), result.device)
    result.memory.length = result.numel()
    result.memory.positive = name in _POSITIVE or (name in ("add", "mul") and all(map(_is_positive, operands)))
    return result


def _broadcast(shapes: Sequence[Sequence[int]]) -> list[int]:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(sizes) > 1:
            raise RuntimeError(f"the sizes {' and '.join(str(list(shape)) for shape in shapes)} cannot be broadcast")
        result.append(sizes.pop() if sizes else 1)
    return result


def result_type(*operands: Any) -> DType:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    groups = (
        [x.dtype for x in tensors if x.ndim],
        [x.dtype for x in tensors if not x.ndim],
        [dtype_of_number(operand) for operand in operands if not isinstance(operand, Tensor)],
    )
    dtypes = [reduce(promote_types, group) for group in groups if group]
    highest = max(dtypes, key=lambda dtype: dtype.kind)
    # A complex operand of a later group takes the precision of a real one before it.
    real = next((dtype for dtype in dtypes[: dtypes.index(highest)] if dtype.is_floating_point), None)
    return promote_types(real, DTYPES["complex64"]) if real else highest


def _elementwise(name: str, rule: str, arity: int, /, *args: Any, dtype: DType | None = None, **options: Any) -> Tensor:
    if "out" in options or options.get("rounding_mode") or len(args) < arity:
        raise NotImplementedError
    operands = args[:arity]
    dtype = dtype or (DTYPES["bool"] if rule == "predicate" else result_type(*operands[name == "where" :]))
    dtype = Defaults.dtype if rule == "floating" and dtype.kind < FLOATING else dtype
    if dtype.is_complex and name == "abs":
        raise NotImplementedError
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    result = computed(name, [*args, *options.values()], _broadcast([x.shape for x in tensors]), dtype)
    model = next((x for x in tensors if x.shape == result.shape), None)
    if model is not None and rule != "row-major":
        result.strides = tuple(copy_strides(model, "preserve_format"))
    return result


for _rule, _arity, _names in (
    ("same", 1, "abs relu sign floor ceil round trunc frac bitwise_not flip"),
    ("same", 1, "gelu silu softplus leaky_relu dropout nan_to_num batch_norm"),
    ("row-major", 1, "softmax log_softmax layer_norm rms_norm group_norm tril triu roll masked_fill"),
    ("floating", 1, "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid sin cos tan tanh erf bernoulli"),
    ("predicate", 1, "isnan isinf isfinite logical_not"),
    ("same", 2, "pow maximum minimum remainder fmod floor_divide bitwise_and bitwise_or bitwise_xor"),
    ("predicate", 2, "eq ne lt le gt ge logical_and logical_or isclose"),
    ("same", 3, "where lerp addcmul"),
):
    FUNCTIONS.update({name: partial(_elementwise, name, _rule, _arity) for name in _names.split()})


def _clamp(name: str, x: Tensor, *bounds: Any, **options: Any) -> Tensor:
    """The bounds take part in promotion and broadcasting, so a Bool tensor clamped to integers is int64."""
    operands = [x, *bounds, options.pop("min", None), options.pop("max", None)]
    given = [operand for operand in operands if operand is not None]
    return _elementwise(name, "same", len(given), *given, **options)


FUNCTIONS.update({name: partial(_clamp, name) for name in ("clamp", "clip", "clamp_min", "clamp_max")})
FUNCTIONS["square"] = lambda x: _elementwise("square", "same", 2, x, 2)


def _scale_and_shift(name: str, number: Number, number_first: bool) -> tuple[Number, Number] | None:
    if name == "div":
        return None if number_first or number == 0 else (1 / number, 0)
    if name == "sub":
        return (-1, number) if number_first else (1, -number)
    return (number, 0) if name == "mul" else (1, number)


def _linear(name: str, a: Any, b: Any, **options: Any) -> Tensor:
    result = _elementwise(name, "floating" if name == "div" else "same", 2, a, b, **options)
    x, number = (a, b) if isinstance(a, Tensor) else (b, a)
    line = _scale_and_shift(name, number, x is b) if isinstance(number, int | float) and not options else None
    if line is not None:
        storage = clone(x).memory
        if storage.is_ordered and storage.dtypes == (DTYPES["int64"],) and not storage.data:
            storage.dtypes = (result.dtype,)
        result.memory = storage.scaled(*line, result.dtype) or result.memory
    return result


def _linear_in_place(name: str, x: Tensor, other: Any, **options: Any) -> Tensor:
    if not x.covers_storage():
        raise NotImplementedError
    x.memory.become(to(_linear(name, x, other, **options), x.dtype).memory)
    return x


for _name in ("add", "sub", "mul", "div"):
    FUNCTIONS[_name] = partial(_linear, _name)
    FUNCTIONS[f"{_name}_"] = partial(_linear_in_place, _name)
FUNCTIONS["neg"] = lambda x: _linear("mul", x, -1)


def reduction(
    name: str, x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: DType | None = None, **options: Any
) -> Any:
    dim, keepdim = options.get("axis", dim), options.get("keepdims", keepdim)
    axes = range(x.ndim) if dim is None else [wrap_axis(axis, x.ndim) for axis in integers([dim])]
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keepdim or axis not in axes]
    if name in ("all", "any"):
        dtype = DTYPES["bool"]
    elif name in ("argmax", "argmin") or (name in ("sum", "prod") and x.dtype.kind < FLOATING and dtype is None):
        dtype = DTYPES["int64"]
    return computed(name, [x], sizes, dtype or x.dtype)


def _spread(name: str, x: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False, **options: Any) -> Any:
    return reduction(name, x, dim, keepdim, **options)


FUNCTIONS.update(
    {
        name: partial(reduction, name)
        for name in ["sum", "prod", "mean", "amax", "amin", "all", "any", "argmax", "argmin", "logsumexp"]
    },
    grad=lambda x: computed("grad", [x], x.shape, x.dtype),
    norm=lambda x, p=2, dim=None, keepdim=False: reduction("norm", x, dim, keepdim),
    outer=lambda a, b: computed("outer", [a, b], [*a.shape, *b.shape], result_type(a, b)),
    var=partial(_spread, "var"),
    std=partial(_spread, "std"),
    var_mean=lambda *args, **options: (_spread("var", *args, **options), _spread("mean", *args, **options)),
    result_type=result_type,
    linear=lambda x, weight, bias=None: computed("linear", [x, weight], [*x.shape[:-1], *weight.shape[:-1]], x.dtype),
)


@modelled("cumsum")
def cumsum(x: Tensor, dim: int) -> Tensor:
    return computed("cumsum", [x], x.shape, x.dtype if x.dtype.kind >= FLOATING else DTYPES["int64"])


@modelled("matmul mm bmm")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return computed("matmul", [a, b], [*_broadcast([a.shape[:-2], b.shape[:-2]]), *a.shape[-2:-1], *columns], a.dtype)
