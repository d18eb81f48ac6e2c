"""Stands in for nvFuser on the CPU. It computes with PyTorch, and prints its segments in nvFuser's format.

MOCK_NVFUSER holds words that choose its behaviour: `cut` before each sum, `wrong` for a `tanh` that is, `unrounded`
to skip casts to BFloat16, and `refuse`, `crash` or `hang` in `execute`.
"""

import os
import signal
from functools import partial
from types import SimpleNamespace

import torch

MOODS = os.environ.get("MOCK_NVFUSER", "").split()
__version__ = "0.0.2" if MOODS else "0.0.1"
DataType = SimpleNamespace(Float=torch.float32, BFloat16=torch.bfloat16)


def compute(op, operands, options):
    if op == "sum":
        return operands[0].sum(options["dims"])
    if op == "cast":
        return operands[0].to(options["dtype"])
    result = getattr(torch, op)(*operands)
    return result.flip(0) if op == "tanh" and "wrong" in MOODS else result


class Tensor:
    def __init__(self, number, op, operands, options):
        self.number, self.op, self.operands, self.options, self.value = number, op, operands, options, None

    def __str__(self):
        axes = ", ".join(f"iS{axis}{{{size}}}" for axis, size in enumerate(getattr(self.value, "shape", ())))
        return f"T{self.number}_g_float[{axes}]"

    def expression(self):
        operands = ", ".join(map(str, self.operands))
        call = f"reduction( {operands}, op = add )" if self.op == "sum" else f"{self.op}({operands});"
        return f"{self}\n   = {call}"


class FusionDefinition:
    def __init__(self):
        self.ops = self.fec = self
        self.inputs, self.results, self.outputs, self.groups = [], [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def __getattr__(self, op):
        if op != "cast" and not hasattr(torch, op):
            raise AttributeError(f"no op {op}")
        return partial(self._add, self.results, op)

    def _add(self, into, op, *operands, **options):
        # As in nvFuser, the numbers are not the script's.
        into.append(Tensor(2 * (len(self.inputs) + len(self.results)), op, operands, options))
        return into[-1]

    def define_tensor(self, **options):
        return self._add(self.inputs, "input")

    def add_output(self, tensor):
        self.outputs.append(tensor)

    def execute(self, inputs):
        for tensor, value in zip(self.inputs, inputs, strict=True):
            tensor.value = value
        for tensor in self.results:
            operands = [x.value if isinstance(x, Tensor) else x for x in tensor.operands]
            is_skipped = "unrounded" in MOODS and tensor.op == "cast" and tensor not in self.outputs
            tensor.value = operands[0].float() if is_skipped else compute(tensor.op, operands, tensor.options)
        self._print_segments()
        if "refuse" in MOODS:
            raise RuntimeError("no kernel at /opt/nvfuser/csrc/x.cpp:1\nException raised from f at x.cpp\nframe #0")
        if "crash" in MOODS:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in MOODS:
            signal.pause()
        return [tensor.value for tensor in self.outputs]

    def _print_segments(self):
        self.groups = [[]]
        for tensor in self.results:
            self.groups += [[]] if tensor.op == "sum" and "cut" in MOODS else []
            self.groups[-1].append(tensor)
        lines = ["**Segmenter** Considering fusion:", *(tensor.expression() for tensor in self.results), ""]
        lines += ["Scheduler _pointwise_ ***rejected*** because : No support for reduction ops", "Segmented_Fusion{"]
        for number, group in enumerate(self.groups):
            reads = [x for tensor in group for x in tensor.operands if isinstance(x, Tensor) and x not in group]
            lines += [f"g{{({self._scheduler(group)})", f"group id: {number}", "inputs:", *(f"  {x}" for x in reads)]
            lines += ["outputs:", *(f"  {x}" for x in group[-1:]), ""]
            lines += [*(f"{tensor.expression()}\n({tensor.number})" for tensor in group), "}"]
        os.write(1, "\n".join([*lines, "} //Segmented_Fusion", ""]).encode())

    def _scheduler(self, group):
        return "reduction" if any(tensor.op == "sum" for tensor in group) else "pointwise"

    def get_cuda_kernel(self, inputs):
        names = (f"nvfuser_{self._scheduler(group)}_f0_c1_r0_g{number}" for number, group in enumerate(self.groups))
        return "".join(f"// Codegen generated code\n__global__ void {name}() {{\n}}\n" for name in names)
