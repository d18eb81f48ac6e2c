"""The time and memory that `fuselens inspect` takes with no GPU and an empty cache.

`inputs` opens each kind of file at a usual size and at ten times that. `models` opens one training step of each whole
model, which needs `transformers` and `timm`.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gate.many_scripts import ROOT, measure

OPS = ["exp", "tanh", "sin", "cos"]
OPS_PER_KERNEL = 10
MODELS = {name: f'MODELS["{name}"]' for name in ("llama", "gpt2", "bert", "vit", "resnet50", "convnext")}
MODELS["llama_7b"] = 'language("llama", 1, 2048)'
STEP = """from models import MODELS, language
model, inputs = {make}("cuda")
model(*inputs).backward()
"""
EXPORT = """import sys, torch
layers = [part for _ in range(int(sys.argv[2])) for part in (torch.nn.Linear(64, 64), torch.nn.LayerNorm(64))]
torch.export.save(torch.export.export(torch.nn.Sequential(*layers), (torch.randn(8, 64),)), sys.argv[1])
"""


def op_at(number):
    return OPS[number % len(OPS)]


def write_chain(folder, ops):
    """Writes the repro that the dumps are matched with."""
    lines = ["import torch", "from nvfuser import FusionDefinition, DataType", "with FusionDefinition() as fd:"]
    lines.append("    T0 = fd.define_tensor([-1], contiguity=[True], dtype=DataType.Float)")
    lines += [f"    T{n + 1} = fd.ops.{op_at(n)}(T{n})" for n in range(ops)]
    lines += [f"    fd.add_output(T{ops})", 'fd.execute([torch.randn(4096, device="cuda")])']
    (folder / "chain.py").write_text("\n".join(lines))


def nvfuser_log(folder, ops, _python):
    def tensor(number):
        return f"T{number}_g_float[iS{number}{{4096}}]"

    lines = ["Inputs:", f"  {tensor(0)}", "Segmented_Fusion{"]
    for group, first in enumerate(range(0, ops, OPS_PER_KERNEL)):
        end = first + OPS_PER_KERNEL
        lines += ["g{(pointwise)", f"group id: {group}", "inputs:", f"  {tensor(first)} float"]
        lines += ["outputs:", f"  {tensor(end)} float"]
        for n in range(first, end):
            lines += [tensor(n + 1), f"   = {op_at(n)}f({tensor(n)});", f"({n})"]
        lines.append("}")
    (folder / "dump.log").write_text("\n".join([*lines, "} //Segmented_Fusion"]))
    write_chain(folder, ops)
    return ["chain.py", "--compare", "dump.log", "--no-compile"]


def inductor_code(folder, ops, _python):
    def name(number):
        return f"value_{number}" if number else "arg0_1"

    def tensor(number):
        return f'%{name(number)} : Tensor "f32[4096][1]cuda:0"'

    kernels, calls, buffer = ["# AOT ID: ['0_inference']"], ["def call(args):", "    arg0_1, = args"], "arg0_1"
    for number, first in enumerate(range(0, ops, OPS_PER_KERNEL)):
        end, kernel = first + OPS_PER_KERNEL, f"triton_poi_fused_{number}"
        kernels += ["# Graph fragment:", f"#   {tensor(first)} = PlaceHolder[target={name(first)}]"]
        for n in range(first, end):
            call = f"call_function[target=torch.ops.aten.{op_at(n)}.default](args = (%{name(n)},), kwargs = {{}})"
            kernels.append(f"#   {tensor(n + 1)}[num_users=1] = {call}")
        kernels += [f"#   return %{name(end)}", f"{kernel} = async_compile.triton('{kernel}', '''", "@triton.jit"]
        kernels += [f"def {kernel}(in_ptr0, out_ptr0, xnumel):", "    xnumel = 4096", "''', device_str='cuda')"]
        calls.append(f"    buf{number} = empty_strided_cuda((4096, ), (1, ), torch.float32)")
        calls.append(f"    {kernel}.run({buffer}, buf{number}, 4096, stream=stream0)")
        buffer = f"buf{number}"
    (folder / "output_code.py").write_text("\n".join([*kernels, *calls, f"    return ({buffer}, )"]))
    write_chain(folder, ops)
    return ["chain.py", "--compare", "output_code.py", "--no-compile"]


def trace(folder, launches, _python):
    # The first name is never repeated, so that the trace is not taken for several executions.
    names = ["first", *(f"kernel_{n % 500}" for n in range(1, launches))]
    common = {"ph": "X", "cat": "kernel", "dur": 5, "args": {"grid": [64, 1, 1], "block": [128, 1, 1]}}
    events = [{**common, "name": name, "ts": 9 * n} for n, name in enumerate(names)]
    (folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
    return ["trace.json"]


def notebook(folder, cells, _python):
    printed = {"output_type": "stream", "name": "stdout", "text": ["A line that an earlier run printed.\n"] * 100}
    write_chain(folder, OPS_PER_KERNEL)
    sources = [*(f"value_{n} = {n}" for n in range(cells)), (folder / "chain.py").read_text()]
    content = {"nbformat": 4, "cells": [{"cell_type": "code", "source": s, "outputs": [printed]} for s in sources]}
    (folder / "notes.ipynb").write_text(json.dumps(content, indent=1))
    return ["notes.ipynb", "--no-compile"]


def exported_program(folder, layers, python):
    subprocess.run([python, "-c", EXPORT, folder / "model.pt2", str(layers)], check=True)
    return ["model.pt2", "--python", python]


def model_step(folder, name, python):
    shutil.copy(ROOT / "tests/benchmarks/data/models.py", folder)
    (folder / "step.py").write_text(STEP.format(make=MODELS[name]))
    return ["step.py", "--python", python]


USUAL_SIZES = [
    (nvfuser_log, 2000, "ops"),
    (inductor_code, 2000, "ops"),
    (trace, 50000, "launches"),
    (notebook, 300, "cells"),
    (exported_program, 50, "layers"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["inputs", "models"])
    parser.add_argument("--fuselens", default=ROOT / "build/default/bin/fuselens", type=Path)
    parser.add_argument("--python", default=ROOT / ".deps/torch/bin/python", type=Path)
    options = parser.parse_args()
    program, python = options.fuselens.absolute(), options.python.absolute()
    if options.part == "inputs":
        cases = [(write, size * factor, unit) for write, size, unit in USUAL_SIZES for factor in (1, 10)]
    else:
        cases = [(model_step, name, "") for name in MODELS]
    for write, size, unit in cases:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            # A child's peak memory starts from its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as writer:
                arguments = writer.submit(write, Path(folder), size, python).result()
            os.environ["XDG_CACHE_HOME"] = f"{folder}/.cache"
            measure(f"{write.__name__}, {size} {unit}".strip(), [program, "inspect", *arguments])


if __name__ == "__main__":
    main()
