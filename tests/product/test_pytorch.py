"""Opens PyTorch code as a user would. Importing PyTorch is slow, so one script holds many cases."""

import json
import re
import sys
import unittest
import zipfile
from pathlib import Path

from user import TORCH_PYTHON, UserTest, needs_torch

LAYERS = """\
    import torch
    from torch import nn

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(128, 128, bias=False)

        def forward(self, x):
            return torch.nn.functional.gelu(self.linear(x))
"""
TRAINING = """\
    import thunder, torch
    from layers import Layer

    model = torch.nn.Sequential(*(Layer() for _ in range(4))).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(3):
        optimizer.zero_grad()
        loss = model(torch.randn(8, 128, device="cuda")).sum()
        loss.backward()
        optimizer.step()
        print(f"{loss:.3f}")

    def scaled(x):
        with torch.autocast("cuda"):
            return torch.softmax(x * torch.linspace(1, 3, 3)[1].item(), -1)

    @torch.compile
    def broken(x):
        y = x.sin()
        print("between")
        return y.cos()

    thunder.jit(scaled)(torch.randn(4, 96, device="cuda").half())
    broken(torch.randn(5, device="cuda"))
"""
SURROUNDED = """\
    import torch, torch.distributed as dist
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    @torch.jit.script
    def squared(x):
        return x * x

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = nn.LSTM(96, 96), nn.Sequential(nn.Linear(96, 96, bias=False), nn.Tanh())

        def forward(self, x, state):
            y, state = self.rnn(x, state)
            return squared(checkpoint(self.head, y, use_reentrant=False)).sum(), [each.detach() for each in state]

    dist.init_process_group("nccl")
    with torch.device("meta"):
        model = Model()
    model = nn.parallel.DistributedDataParallel(model.to_empty(device="cuda"), device_ids=[0])
    scaler, state = torch.amp.GradScaler("cuda"), [torch.cuda.FloatTensor(1, 4, 96) for _ in range(2)]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(3):
            loss, state = model(torch.randn(5, 4, 96, device="cuda"), state)
            scaler.scale(loss).backward()
            dist.all_reduce(loss)
    print(profile.key_averages().table())
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.func.vmap(torch.func.grad(lambda x: x.sin().sum()))(torch.randn(3, 4, device="cuda"))
"""
ROUTED = """\
    import argparse, torch
    from torch import nn
    from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
    from torch.utils.data import DataLoader, TensorDataset

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.rnn, self.gate = nn.Embedding(99, 96, sparse=True), nn.GRU(96, 96), nn.LazyLinear(4)

        def forward(self, tokens):
            packed = pack_padded_sequence(self.table(tokens), [8] * 4 + [5] * 4, batch_first=True)
            x = pad_packed_sequence(self.rnn(packed)[0])[0].flatten(0, 1)
            expert = self.gate(x).argmax(-1)
            return sum(part.erf().sum() for part in x[expert.argsort()].split(expert.bincount().tolist()))

    def train():
        model = Model().cuda()
        model.rnn.weight_hh_l0.register_hook(lambda gradient: gradient.clamp(-1, 1))
        optimizer = torch.optim.Adam(model.rnn.parameters(), capturable=True)
        for (tokens,) in DataLoader(TensorDataset(torch.randint(99, (24, 8))), batch_size=8, num_workers=2):
            model(tokens.type("torch.cuda.LongTensor")).backward()
            optimizer.step()
        torch.save(model.state_dict(), "/absent/model.pt")
        model.load_state_dict(torch.load("/absent/model.pt", map_location="cuda"))

    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.parse_args()
"""
EPOCHS = """\
    import argparse, copy, torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    parser = argparse.ArgumentParser()
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--title", choices=["two words"], required=True)
    loader = DataLoader(TensorDataset(torch.randn(20, 64, 32, 32)), batch_size=parser.parse_args().batch)
    model, teacher, other = (nn.Sequential(nn.Conv2d(64, 64, 3, bias=False), nn.Tanh()).cuda() for _ in range(3))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    copy.deepcopy(nn.BatchNorm2d(64))

    def augment(x):
        return x.sin()

    def accuracy(y):
        return y.erf().mean()

    for (x,) in loader:
        optimizer.zero_grad()
        x = augment(x)
        with torch.no_grad():
            target = teacher(x)
        nn.functional.mse_loss(model(x), target.detach()).backward()
        optimizer.step()
    torch.backends.cudnn.allow_tf32 = False
    with torch.no_grad():
        accuracy(model.eval()(augment(torch.randn(16, 64, 32, 32))))
        for (x,) in loader:
            other(x)
"""
ATTENTION = """\
    import torch, torch.nn.functional as F

    torch.set_float32_matmul_precision("{precision}")
    def attend(q, k, v, head):
        return ({attention}).flatten(0, 2) @ head

    shapes = [(4, 8, 1024, 64)] * 3 + [(64, 4096)]
    attend(*(torch.randn(shape, device="cuda", requires_grad=True) for shape in shapes)).sum().backward()
    torch.set_float32_matmul_precision("highest")
"""
SPLIT_HEADS = """\
    import torch

    def attend(qkv):
        q, k, v = (part.view(8, 1024, 8, 64).transpose(1, 2) for part in qkv.split(512, -1))
        return (q @ k.mT).softmax(-1) @ v

    attend(torch.randn(8, 1024, 1536, device="cuda", requires_grad=True)).square().sum().backward()
"""
EXPORT = """\
import torch
program = torch.export.export(torch.nn.Sequential(torch.nn.LayerNorm(32), torch.nn.SiLU()), (torch.randn(4, 32),))
torch.export.save(program, "norm.pt2")
"""


class OpeningPyTorchCode(UserTest):
    def report(self, *arguments):
        return json.loads(self.call("fuselens", *arguments, "--json", "--python", TORCH_PYTHON).stdout)

    @needs_torch
    def test_a_script_is_shown_as_one_step_and_checked_against_its_own_calls(self):
        self.write("layers.py", LAYERS)
        self.write("train.py", TRAINING)
        report = self.report("check", "train.py", "--device", "cpu")
        fusions = {fusion["name"]: fusion for fusion in report["fusions"]}

        gelu = fusions["forward_gelu"]
        self.assertEqual((gelu["pass"], gelu["calls"], gelu["module"]), ("forward", 4, "0"))
        self.assertEqual(gelu["ops"][-1]["location"], {"file": "layers.py", "line": 10, "module": "0"})
        self.assertEqual(gelu["ops"][-1]["line"], 8)
        self.assertEqual([gelu["ops"][at]["variable"] for at in (0, -1)], ["linear_mm", "gelu"])
        self.assertIn("aten.gelu.default", gelu["source"]["pytorch_calls"])
        self.assertLess(gelu["check"]["outputs"][0]["eager_error"], 1e-5)
        self.assertEqual(fusions["backward_gelu"]["ops"][-1]["location"]["line"], 10)
        self.assertEqual([each["calls"] for each in report["fusions"] if each["pass"] == "optimizer"], [1])

        (update,) = (each for each in report["fusions"] if each["pass"] == "optimizer")
        self.assertEqual(update["source"]["definition"]["value_names"].count("linear_weight"), 4)

        softmax = next(fusion for name, fusion in fusions.items() if "softmax" in name)
        self.assertEqual(softmax["outputs"][0]["dtype"], "Float", "CUDA's autocast widens a softmax")
        self.assertEqual(softmax["ops"][0]["variable"], "x")
        self.assertIn(",2.0]", softmax["source"]["pytorch_calls"], "a small tensor has its real value")

        model = report["model"]
        left = {each["op"]: each["calls"] for each in model["left_to_pytorch"]}
        self.assertEqual(left, {"aten.mm.default": 11, "aten.linspace.default": 1})
        self.assertEqual([each["line"] for each in model["graph_breaks"]], [20, 15])

        calls = model["calls"]
        self.assertEqual(
            [(call["module"], "fusion" in call, call.get("reads", [])) for call in calls[1:4]],
            [(name, name != "1.linear", [{"from": n, "bytes": 4096}]) for n, name in enumerate(("0", "1.linear", "1"))],
        )
        product = model["left_to_pytorch"][calls[0]["left"]]["variants"][0]
        self.assertEqual((product["flops"], product["bytes"]), (2 * 8 * 128 * 128, 4 * (2 * 8 + 128) * 128))
        (update,) = (call for call in calls if call["pass"] == "optimizer")
        weight_bytes = 4 * 128 * 128
        self.assertEqual([edge["bytes"] for edge in update["reads"]], [weight_bytes] * 4)
        # Each layer has its weight, its gradient and its momentum. The activations have been freed.
        self.assertEqual(update["live_bytes"] // weight_bytes, 3 * 4)
        self.assertLess(update["live_bytes"] % weight_bytes, 3 * 4096)

        # A Report may be a stranger's, and its calls run unconfined.
        calls = gelu["source"]["pytorch_calls"]
        wrong, foreign = (
            gelu | {"source": gelu["source"] | {"pytorch_calls": calls.replace("aten.gelu.", name)}}
            for name in ("aten.cos.", "aten.save.")
        )
        self.write("edited.json", json.dumps(report | {"fusions": [wrong, foreign], "model": {}}))
        printed = self.call("fuselens", "check", "edited.json", "--device=cpu", "--python", TORCH_PYTHON, code=1).stdout
        self.assertIn("not with the PyTorch calls that it was imported from", printed)
        self.assertIn("does not run aten.save.default", printed)

    @needs_torch
    def test_labels_that_are_padded_to_be_ignored_are_never_used_as_indices(self):
        script = """\
            import torch
            import torch.nn.functional as F

            table, head = torch.nn.Embedding(100, 128), torch.nn.Linear(128, 100, bias=False)
            tokens = torch.randint(100, (4, 16))

            def loss(tokens):
                logits = head(table(tokens).tanh())
                labels = F.pad(tokens, (0, 1), value=-100)[:, 1:]
                return F.cross_entropy(logits.flatten(0, 1), labels.flatten())

            loss(tokens).backward()
        """
        self.write("shifted.py", script)
        report = self.report("check", "shifted.py", "--device", "cpu")
        loss = next(fusion for fusion in report["fusions"] if fusion["name"].startswith("forward_nll_loss_log"))
        self.assertIn(loss["check"]["verdict"], ("exact", "rounding"))

    def test_a_function_that_makes_a_model_too_large_for_memory(self):
        self.write(
            "large.py",
            """\
            import torch
            def make():
                model = torch.nn.Sequential(torch.nn.Linear(1 << 18, 1 << 18), torch.nn.ReLU())
                return model.to("cuda", torch.bfloat16), (torch.ones(2, 1 << 18, dtype=torch.bfloat16),)
            """,
        )
        (fusion,) = self.report("inspect", "large.py:make", "--no-compile")["fusions"]
        self.assertEqual((fusion["name"], fusion["outputs"][0]["shape"]), ("forward_relu", [2, 1 << 18]))

    @needs_torch
    def test_an_exported_program(self):
        self.call(TORCH_PYTHON, "-c", EXPORT)
        fusions = self.report("inspect", "norm.pt2", "--no-compile")["fusions"]
        self.assertEqual(
            [fusion["name"] for fusion in fusions], ["forward_layer_norm_silu", "backward_layer_norm_silu"]
        )

        (fusion,) = self.report("inspect", "norm.pt2:forward", "--no-compile", "--against", "compile")["fusions"]
        self.assertEqual((fusion["name"], fusion["launches"]), ("forward_layer_norm_silu", 1))
        (inductors,) = fusion["others"]["inductor"]["segments"]
        self.assertIn("native_layer_norm", inductors["kernels"][0]["name"], "Inductor compiles the model's own calls")
        computing = [op for op in fusion["segments"][0]["ops"] if fusion["ops"][op]["name"] != "constant"]
        self.assertEqual((inductors["ops"], inductors.get("unmatched_ops")), (computing, None))

    @needs_torch
    def test_a_script_with_the_usual_surroundings(self):
        self.write("job.py", SURROUNDED)
        report = self.report("inspect", "job.py", "--no-compile")
        self.assertNotIn("omissions", report)
        left = {each["op"]: each["calls"] for each in report["model"]["left_to_pytorch"]}
        self.assertEqual((left["aten._cudnn_rnn.default"], left["aten._cudnn_rnn_backward.default"]), (1, 1))
        products = [call for call in report["model"]["calls"] if call.get("module") == "module.head.0"]
        self.assertEqual([call["pass"] for call in products], ["forward", *["backward"] * 3], "one is recomputed")
        self.assertIn("only rank", " ".join(report["notes"]))

    @needs_torch
    def test_a_function_with_routed_experts_and_packed_sparse_and_lazy_tensors(self):
        self.write("job.py", ROUTED)
        report = self.report("inspect", "job.py:train", "--no-compile")
        self.assertNotIn("omissions", report)
        self.assertRegex(" ".join(report["notes"]), "are required: data.*FUSELENS_ARGS.*later batches repeat")
        experts = next(fusion for fusion in report["fusions"] if fusion["name"].startswith("forward_erf"))
        self.assertEqual([op["shape"] for op in experts["ops"] if op["name"] == "erf"], [[16, 96]] * 4)
        self.assertIn("optimizer", [fusion["pass"] for fusion in report["fusions"]])
        left = {each["op"]: each["reason"] for each in report["model"]["left_to_pytorch"]}
        self.assertIn("aten._cudnn_rnn_backward.default", left)
        self.assertIn("sparse", " ".join(left.values()))
        self.assertFalse(report["model"]["step"]["source"].get("pytorch_calls"), "dense inputs cannot stand for sparse")

    @needs_torch
    def test_a_script_with_arguments_a_partial_batch_and_an_evaluation_is_one_step(self):
        self.write("epochs.py", EPOCHS)
        self.environment["FUSELENS_ARGS"] = "--batch 8 --title 'two words'"
        report = self.report("inspect", "epochs.py", "--no-compile")
        self.assertRegex(" ".join(report["notes"]), "partial last one.*evaluation")
        calls = {fusion["name"]: fusion["calls"] for fusion in report["fusions"]}
        self.assertEqual((calls["forward_sin"], [name for name in calls if "erf" in name]), (1, []))
        (update,) = (call for call in report["model"]["calls"] if call["pass"] == "optimizer")
        self.assertEqual([edge["bytes"] for edge in update["reads"]], [4 * 64 * 64 * 9], "it reads the gradient")

        forward, backward = (each["variants"] for each in report["model"]["left_to_pytorch"])
        found = [(each["shape"][0], each["source"]["calls"], "what_if" in each["source"]) for each in forward]
        self.assertEqual((found, len(backward)), ([(8, 2, True), (8, 1, False)], 1))
        self.assertIn('"tf32_convolutions":false', forward[1]["source"]["pytorch_calls"])
        printed = self.call("fuselens", "inspect", self.write("epochs.json", json.dumps(report))).stdout
        rows = re.findall(r"convolution, line \d+ +in PyTorch +f32 \S+ +(\d) +~([\d.]+) µs", printed)
        each_us = {int(count): float(time) / int(count) for count, time in rows}
        self.assertGreater(each_us[1], each_us[2], "the estimate is higher without TF32")

    @needs_torch
    def test_a_dump_in_the_same_issue_is_shown_beside_the_step_and_never_run(self):
        dump = (Path(__file__).parents[1] / "importers/dumps/centred_output_code.txt").read_text()
        script = "import torch as t\nx = t.randn(128, 128)\n(x @ x).relu()\n"
        self.write("issue.md", f"Slow:\n```python\n{script}```\nIt gives\n```python\nimport torch\n{dump}```\n")
        done = self.call("fuselens", "inspect", "issue.md", "--no-compile", "--python", TORCH_PYTHON)
        for words in ("forward_relu", "Inductor's kernels", "triton_per_fused_exp_sum_0", "1 fusion in 1 call"):
            self.assertIn(words, done.stdout)
        self.assertNotIn("it was run", done.stdout + done.stderr)

    @needs_torch
    def test_an_exported_graph_past_the_limit_is_refused_unread(self):
        with zipfile.ZipFile(self.home / "large.pt2", "w") as archive:
            archive.writestr("large/models/model.json", "{}")
            archive.infolist()[0].file_size = (512 << 20) + 1
        said = self.call("fuselens", "inspect", "large.pt2", "--python", TORCH_PYTHON, code=2).stderr
        self.assertIn("the limit is 512 MiB", said)

    @needs_torch
    def test_findings_on_products_in_pytorch_promise_what_their_advice_saves(self):
        def inspect(precision, attention):
            self.write("step.py", ATTENTION.format(precision=precision, attention=attention))
            said = self.call("fuselens", "inspect", "step.py", "--no-compile", "--python", TORCH_PYTHON).stdout
            times = re.findall(r"(one step|No tensor cores|Stored attention scores),? +~([\d.]+) (.)s", said)
            return {name: float(figure) * (1000 if unit == "m" else 1) for name, figure, unit in times}

        written = "(q @ k.mT / 8).softmax(-1) @ v"
        before = inspect("highest", written)
        for finding, after in (
            ("No tensor cores", inspect("high", written)),
            ("Stored attention scores", inspect("highest", "F.scaled_dot_product_attention(q, k, v)")),
        ):
            self.assertNotIn(finding, after)
            self.assertAlmostEqual((before["one step"] - after["one step"]) / before[finding], 1, delta=0.2)

    @needs_torch
    def test_an_edited_step_is_compared_as_a_whole(self):
        written = "(q @ k.mT / 8).softmax(-1) @ v"
        for name, attention in (("a", written), ("b", "F.scaled_dot_product_attention(q, k, v)")):
            self.write("step.py", ATTENTION.format(precision="high", attention=attention))
            self.call(f"fuselens inspect step.py --no-compile --json --python {TORCH_PYTHON} > {name}.json")
        said = self.call("fuselens diff a.json b.json --exit-code").stdout
        self.assertRegex(said, r"fusions? (is|are) only before: ")
        self.assertRegex(said, r"the whole step\n  Fuselens: Estimated .*: ~.*\n  Fuselens's launches .*\n.*\n$")
        self.assertRegex(self.call("fuselens diff a.json a.json").stdout, r"^a.json: \d fusions are the same: ")

        # With the same script, it is the compiler that has lost a fusion.
        report = json.loads((self.home / "b.json").read_text())
        report["script_text"] = json.loads((self.home / "a.json").read_text())["script_text"]
        self.write("b.json", json.dumps(report))
        self.assertIn("the fusion is gone", self.call("fuselens diff a.json b.json --exit-code", code=1).stdout)

    @needs_torch
    def test_the_layout_of_a_backward_temporary_is_the_compilers_to_choose(self):
        self.write("step.py", SPLIT_HEADS)
        said = self.call(f"fuselens inspect step.py --no-compile --json --python {TORCH_PYTHON}").stdout
        actors = {
            finding["actor"]
            for fusion in json.loads(said)["fusions"]
            for finding in fusion["findings"]
            if (fusion["pass"], finding["kind"]) == ("backward", "mixed_layouts")
        }
        self.assertEqual(actors, {"compiler"})

    def test_an_old_pytorch_is_named(self):
        self.write("old/torch.py", "__version__ = '2.4.1'\ndef get_num_threads(): return 1\n")
        self.write("model.py", "import torch\ntorch.ones(4).sin()\n")
        self.environment["PYTHONPATH"] = str(self.home / "old")
        said = self.call("fuselens", "inspect", "model.py", "--python", sys.executable, code=3).stderr
        self.assertRegex(said, "needs PyTorch 2.11 or newer, and .* has 2.4.1")

    def test_without_pytorch_the_message_gives_the_command(self):
        self.write("model.py", "import torch\ntorch.ones(4).sin()\n")
        python = self.write_program("python", f'exec {sys.executable} -S "$@"')
        self.assertIn(
            "-m pip install torch", self.call("fuselens", "inspect", "model.py", "--python", python, code=3).stderr
        )


if __name__ == "__main__":
    unittest.main()
