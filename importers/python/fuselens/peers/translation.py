"""A Definition's statements as a Program, with its inputs, outputs and in-place writes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fuselens.peers.description import Description, Number, Statement, Value
from fuselens.peers.elementwise import TEMPLATES, translate_elementwise
from fuselens.peers.program import Program, cast_back, is_fp8, literal
from fuselens.peers.tensor_ops import COMPUTATIONS, VIEWS, Call, laid_out


def translate(description: Description, device: str, compiled: bool, clamps: bool) -> Program:
    translator = _Translator(Program(device, compiled, clamps))
    for statement in description:
        translator.add(statement)
    return translator.finish()


class _Translator:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._definitions: dict[Value, Statement] = {}
        self._numbers: dict[Value, Number] = {}
        self._views_of_inputs: set[Value] = set()
        self._outputs: list[tuple[Value, list[int]]] = []
        # Per input: its new contents, and the value that those are, if any.
        self._writes: dict[Value, tuple[str, Value | None]] = {}

    def add(self, statement: Statement) -> None:
        statement = replace(statement, arguments=self._arguments(statement))
        self._definitions.update(dict.fromkeys(statement.results, statement))
        if statement.op == "add_output":
            self._add_output(statement.arguments)
        elif statement.op == "define_tensor":
            self._declare(statement)
        elif statement.op == "batch_norm":
            self._normalise(Call(self._program, statement), statement.results)
        elif statement.op in COMPUTATIONS:
            self._compute(statement)
        elif statement.results[0].is_tensor:
            self._program.assign([statement.results[0].name], self._expression(statement))
        else:
            self._numbers[statement.results[0]] = self._program.evaluate(self._expression(statement)).item()

    def finish(self) -> Program:
        """Every value is computed before the first input is overwritten."""
        holders = {value: target for target, (_, value) in reversed(self._writes.items())}
        for value, order in self._outputs:
            if value in self._writes or value in holders:
                name = (value if value in self._writes else holders[value]).name
            else:
                name = self._program.temporary(laid_out(self._detached(value, bool(self._writes)), order))
            self._program.returned.append(f"{name}.view(torch.uint64)" if value.dtype == "UInt64" else name)
        for target, (contents, _) in self._writes.items():
            self._program.assign([], f"{target.name}.copy_({contents})")
        return self._program

    def _arguments(self, statement: Statement) -> dict[str, Any]:
        arguments = {
            name: self._numbers.get(argument, argument) if isinstance(argument, Value) else argument
            for name, argument in statement.arguments.items()
        }
        if arguments.get("manual_padding") and isinstance(arguments["tensors"], list) and len(arguments["tensors"]) > 1:
            arguments["tensors"] = [self._definitions[piece].arguments["arg"] for piece in arguments["tensors"]]
        return arguments

    def _declare(self, statement: Statement) -> None:
        value = statement.results[0]
        if "value" in statement.arguments:
            self._program.assign([value.name], self._program.tensor(statement.arguments["value"], value.dtype))
            return
        self._views_of_inputs.add(value)
        self._program.parameters.append(value.name if value.dtype != "UInt64" else f"unsigned{value.id}")
        if value.dtype == "UInt64":
            self._program.assign([value.name], f"unsigned{value.id}.view(torch.int64)")

    def _expression(self, statement: Statement) -> str:
        result = statement.results[0]
        operand = statement.arguments.get("arg", statement.arguments.get("a"))
        may_view = statement.op in VIEWS or statement.op in ("cast", "real", "imag")
        if may_view and operand in self._views_of_inputs and (statement.op != "cast" or _casts_in_place(statement)):
            self._views_of_inputs.add(result)
        if statement.template or statement.op in TEMPLATES:
            return translate_elementwise(self._program, statement)
        if statement.op == "cast":
            return self._program.tensor(statement.arguments["arg"], result.dtype)
        return VIEWS[statement.op](Call(self._program, statement))

    def _compute(self, statement: Statement) -> None:
        names = [result.name for result in statement.results]
        expressions = COMPUTATIONS[statement.op](Call(self._program, statement))
        if isinstance(expressions, str):
            self._program.assign(names, expressions)
        else:
            for name, expression in zip(names, expressions, strict=True):
                self._program.assign([name], expression)
        for result in statement.results:
            if is_fp8(result.dtype):
                self._program.assign([result.name], cast_back(result.name, "Float", result.dtype, statement.op))

    def _normalise(self, call: Call, results: list[Value]) -> None:
        operands = [call.tensor(name, call.dtype) for name in ("arg", "weight", "bias", "running_mean", "running_var")]
        axis = call.result.rank - 1 if call["channels_last"] else 1
        options = f"{call.number('eps')}, {bool(call['training'])}, {axis}"
        everything = self._program.temporary(f"composites.batch_norm({', '.join(operands)}, {options})")
        self._program.assign([result.name for result in results], f"{everything}[:3]")
        if call["training"] and call["running_mean"] is not None:
            for name, latest in (("running_mean", f"{everything}[1]"), ("running_var", f"{everything}[3]")):
                updated = f"torch.lerp({call.tensor(name, call.dtype)}, {latest}, {call.number('momentum')})"
                self._write(call[name], updated, None)

    def _add_output(self, arguments: dict[str, Any]) -> None:
        value, target = arguments["output"], arguments["alias_input"]
        if target is not None:
            contents = f"{self._detached(value, True)}.reshape({literal(target.sizes)})"
            self._write(target, contents, value)
            return
        order = arguments["stride_order"]
        if not order and self._definitions[value].op == "stride_order":
            order = self._definitions[value].arguments["stride_order"]
        self._outputs.append((value, order if isinstance(order, list) else []))

    def _write(self, target: Value, contents: str, value: Value | None) -> None:
        if self._definitions[target].op == "cast":
            target = self._definitions[target].arguments["arg"]
        unchanged = value is not None and (value.dtype, value.sizes) == (target.dtype, target.sizes)
        self._writes[target] = (self._program.temporary(contents), value if unchanged else None)
        self._program.repeats = False

    def _detached(self, value: Value, inputs_change: bool) -> str:
        return f"{value.name}.clone()" if inputs_change and value in self._views_of_inputs else value.name


def _casts_in_place(statement: Statement) -> bool:
    """PyTorch makes no copy for a cast to the same type, or for a complex tensor's real part."""
    source, target = statement.arguments["arg"].dtype, statement.results[0].dtype
    return bool(target in (source, source.removeprefix("Complex")) or {source, target} == {"Int", "UInt64"})
