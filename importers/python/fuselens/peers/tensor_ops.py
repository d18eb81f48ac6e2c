"""Every op that is not elementwise, as the PyTorch call that a user would write. Sizes are those the engine inferred.

A translation gives one expression for all of the op's results, or one for each, so that an unused one costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fuselens.peers.description import Statement, Value
from fuselens.peers.program import Program, cast, dtype_text, is_fp8, is_integer, literal


class Call:
    def __init__(self, program: Program, statement: Statement) -> None:
        self.program = program
        self.op = statement.op
        self.result = statement.results[0]
        self.sizes = literal(self.result.sizes)
        # An fp8 result is computed in Float, and rounded afterwards.
        self.dtype = "Float" if is_fp8(self.result.dtype) else self.result.dtype
        self.options = f"dtype={dtype_text(self.dtype)}, device=device"
        self._arguments = statement.arguments

    def __getitem__(self, name: str) -> Any:
        return self._arguments[name]

    def tensor(self, name: str, dtype: str | None = None) -> str:
        return "None" if self[name] is None else self.program.tensor(self[name], dtype)

    def number(self, name: str, dtype: str | None = None) -> str:
        return self.program.number(self[name], dtype or self.result.dtype)

    def list(self, name: str) -> list[Any]:
        return self[name] if isinstance(self[name], list) else [] if self[name] is None else [self[name]]

    def axis(self) -> int:
        return int(self.list("dim")[0]) % max(int(self["arg"].rank), 1)

    def index(self) -> str:
        return self.program.index(self["index"], self["arg"].sizes[self.axis()])

    def axes(self) -> str:
        """All of them where `dims` is None."""
        return literal([int(axis) for axis in self.list("dims")] or list(range(self["arg"].rank)))


def laid_out(expression: str, stride_order: list[int]) -> str:
    """An output whose layout the script leaves open stays as it is, so a view costs no copy."""
    if not stride_order:
        return expression
    rank = len(stride_order)
    places = [rank - 1 - entry % rank for entry in stride_order]
    if places == sorted(places):
        return f"{expression}.contiguous()"
    order = sorted(range(rank), key=places.__getitem__)
    return f"{expression}.permute({order}).contiguous().permute({places})"


def _broadcast_in_dim(call: Call) -> str:
    sizes = [1] * call.result.rank
    for axis, size in zip(call.list("broadcast_dims"), call["arg"].sizes, strict=True):
        sizes[axis] = size
    return f"{call['arg'].name}.reshape({sizes}).expand({call.sizes})"


def _squeeze(call: Call) -> str:
    x: Value = call["arg"]
    dropped = {axis % max(x.rank, 1) for axis in call.list("dims")}
    return f"{x.name}[{''.join('0, ' if axis in dropped else ':, ' for axis in range(x.rank))}...]"


def _slice(call: Call) -> str:
    bounds = zip(call.list("start_indices"), call.list("end_indices"), strict=True)
    return f"{call['arg'].name}[{''.join(f'{int(start)}:{int(end)}, ' for start, end in bounds)}...]"


def _select(call: Call) -> str:
    size, index = call["arg"].sizes[call.axis()], call["index"]
    if isinstance(index, Value):
        position = f"torch.where({index.name} < 0, {index.name} + {size}, {index.name}).clamp(0, {size - 1})"
        return f"torch.index_select({call['arg'].name}, {call.axis()}, {position}).reshape({call.sizes})"
    return f"{call['arg'].name}.select({call.axis()}, {max(-size, min(index, size - 1))})"


VIEWS: dict[str, Callable[[Call], str]] = {
    "broadcast_in_dim": _broadcast_in_dim,
    "broadcast": lambda call: f"{call['arg'].name}.reshape({call.sizes})",
    "reshape": lambda call: f"{call['arg'].name}.reshape({call.sizes})",
    "expand": lambda call: f"{call['arg'].name}.expand({call.sizes})",
    "permute": lambda call: f"{call['arg'].name}.permute({call.axes()})",
    "stride_order": lambda call: laid_out(call["arg"].name, call.list("stride_order")),
    "squeeze": _squeeze,
    "slice": _slice,
    "select": _select,
}


def _pad(call: Call) -> str:
    fill = "0" if call["value"] is None else call.number("value")
    return f"composites.pad({call.tensor('arg')}, {literal(call.list('pad_widths'))}, {fill}, {call.sizes})"


def _cat(call: Call) -> str:
    pieces = ", ".join(map(call.program.tensor, call.list("tensors")))
    return f"torch.cat([{pieces}], {call.list('dim')[0]:d})"


def _iota(call: Call) -> str:
    dtype = "Float" if call.dtype in ("Half", "BFloat16") else call.dtype
    real = dtype.removeprefix("Complex")
    text = cast(f"torch.arange({call.result.sizes[0]}, dtype={dtype_text(real)}, device=device)", real, dtype)
    if call["step"] not in (None, 1):
        text = f"({text} * {call.number('step', dtype)})"
    if call["start"] not in (None, 0):
        text = f"({text} + {call.number('start', dtype)})"
    return cast(text, dtype, call.dtype)


def _draw(call: Call) -> str:
    call.program.repeats = False
    text = f"torch.{'rand' if call.op in ('uniform', 'rand_like') else 'randn'}({call.sizes}, {call.options})"
    if call.op == "uniform" and (call["minval"], call["maxval"]) != (0, 1):
        low, high = call.number("minval", "Double"), call.number("maxval", "Double")
        return f"({text} * ({high} - {low}) + {low})"
    if call.op == "normal" and (call["mean"], call["std"]) != (0, 1):
        return f"({text} * {call.number('std', 'Double')} + {call.number('mean', 'Double')})"
    return text


def _reduction(call: Call) -> str:
    x: Value = call["arg"]
    # A sum widens its operand as it reads it.
    widens = call.op == "sum" and (x.dtype in ("Bool", "Int32") or call.dtype == "Float" and x.dtype != "Double")
    operand = call.tensor("arg") if widens and call["dtype"] is None else call.tensor("arg", call.result.dtype)
    if is_fp8(call.result.dtype):
        operand = f"{operand}.float()"
    if call.op == "sum":
        text = f"torch.sum({operand}, {call.axes()}, dtype={dtype_text(call.dtype)})"
    else:
        text = f"composites.reduce_{call.op}({operand}, {call.axes()})"
    return f"{text}.reshape({call.sizes})" if call["keepdim"] else text


def _scan(call: Call) -> str:
    init = "None" if call["init"] is None else call.number("init", call.dtype)
    return f"composites.{call.op}({call.tensor('arg')}, {call.axis()}, {init})"


def _variance(call: Call) -> str:
    dtype = call["arg"].dtype if call["arg"].dtype.startswith("Complex") else call.dtype
    options = f"correction={literal(call['correction'])}, keepdim={bool(call['keepdim'])}"
    return f"torch.{call.op}({call.tensor('arg', dtype)}, {call.axes()}, {options})"


def _gather(call: Call) -> str:
    sizes = [max(pair) for pair in zip(call["arg"].sizes, call.result.sizes, strict=True)]
    sizes[call.axis()] = call["arg"].sizes[call.axis()]
    return f"torch.gather({call.tensor('arg')}.expand({sizes}), {call.axis()}, {call.index()}.expand({call.sizes}))"


def _scatter(call: Call) -> str:
    source = call.tensor("src", call.dtype)
    if not isinstance(call["src"], Value) or call["src"].rank == 0:
        source += f".expand({literal(call['index'].sizes)})"
    return f"torch.scatter({call.tensor('arg')}, {call.axis()}, {call.index()}, {source})"


def _accumulate(call: Call) -> str:
    index = f"{call.program.index(call['index'], call.result.sizes[0], wraps_negative=True)}.reshape(-1)"
    rows = f"{call.tensor('value')}.reshape({call['index'].name}.numel(), *{literal(call.result.sizes[1:])})"
    return f"torch.index_put({call.tensor('acc')}, [{index}], {rows}, accumulate=True)"


def _embedding(call: Call) -> str:
    index = call.program.index(call["input"], call["weight"].sizes[0])
    rows = f"torch.nn.functional.embedding({index}, {call.tensor('weight')})"
    if call["max_norm"] is None:
        return rows
    order = "2" if call["norm_type"] is None else literal(call["norm_type"])
    return f"composites.limit_norms({rows}, {call.number('max_norm', 'Double')}, {order})"


def _product(call: Call) -> str:
    whole = is_integer(call.dtype) or call.dtype == "Bool"
    if call.op == "matmul":
        return f"{'composites.whole_' if whole else 'torch.'}matmul({call.tensor('a')}, {call.tensor('b')})"
    if call["arg2"].rank == 1 and call["bias"] is not None and not whole:
        return f"(torch.matmul({call.tensor('arg1')}, {call.tensor('arg2')}) + {call.tensor('bias')}.squeeze())"
    function = "composites.whole_linear" if whole else "torch.nn.functional.linear"
    return f"{function}({call.tensor('arg1')}, {call.tensor('arg2')}, {call.tensor('bias')})"


def _attention_options(call: Call) -> str:
    call.program.repeats = call.program.repeats and not call["dropout_p"]
    return f"{literal(float(call['dropout_p'] or 0))}, {bool(call['is_causal'])}, {call.number('scale', 'Double')}"


def _attention(call: Call) -> list[str]:
    operands = ", ".join(call.tensor(name) for name in ("query", "key", "value", "bias", "mask"))
    return [
        f"composites.attention({operands}, {_attention_options(call)})",
        f"composites.attention_logsumexp({operands}, {_attention_options(call)})",
        "torch.zeros([2], dtype=torch.int64, device=device)",
        "torch.zeros([], dtype=torch.int64, device=device)",
    ]


def _attention_gradients(call: Call) -> str:
    operands = ", ".join(call.tensor(name) for name in ("grad_output", "query", "key", "value", "output", "logsumexp"))
    return f"composites.attention_gradients({operands}, {_attention_options(call)})"


COMPUTATIONS: dict[str, Callable[[Call], str | list[str]]] = {
    **dict.fromkeys(("uniform", "normal", "rand_like", "randn_like"), _draw),
    **dict.fromkeys(("sum", "prod", "max", "min", "fmax", "fmin"), _reduction),
    **dict.fromkeys(("cumsum", "cumprod", "cummax", "cummin"), _scan),
    **dict.fromkeys(("var", "var_mean"), _variance),
    **dict.fromkeys(("gather", "take_along_axis"), _gather),
    **dict.fromkeys(("matmul", "linear"), _product),
    "pad": _pad,
    "cat": _cat,
    "triu": lambda call: f"torch.triu({call.tensor('arg')}, {call.number('diagonal', 'Int')})",
    "full": lambda call: f"torch.full({call.sizes}, {call.number('fill_value')}, {call.options})",
    "iota": _iota,
    "welford": lambda call: f"composites.welford({call.tensor('arg', call.dtype)}, {call.axes()})",
    "index_select": lambda call: f"torch.index_select({call.tensor('arg')}, {call.axis()}, {call.index()}.reshape(-1))",
    "scatter": _scatter,
    "index_put_accumulate": _accumulate,
    "embedding_fwd": _embedding,
    "argsort": lambda call: f"composites.argsort({call.tensor('arg')}, {call.axis()}, {bool(call['descending'])})",
    "topk": lambda call: f"topk({call.tensor('arg')}, {call['k']:d}, {call.axis()}, {bool(call['largest'])})",
    "sdpfa_fwd": _attention,
    "sdpfa_bwd": _attention_gradients,
}
