"""Whole training steps under the backend, and their recording as a Report."""

import copy
import json
import sys
import tempfile
import unittest
from pathlib import Path

import torch
import torch.nn.functional as F
from compiling import DEVICE, ON_GPU, BackendTest, integers, main, random
from reading import PACKAGE
from torch import nn
from torch.testing import assert_close

sys.path.insert(0, str(PACKAGE))
from fuselens.backend import compile_graph
from fuselens.real_run.gpu_trace import CALL_MARK, STEP_MARK, read_step


class Network(nn.Module):
    """It has one of each kind of layer that fuses."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(16, 12), nn.LayerNorm(12), nn.GELU(), nn.Linear(12, 4))

    def forward(self, images, labels):
        return F.cross_entropy(self.head(self.stem(images)), labels)


class TrainingTest(BackendTest):
    def setUp(self):
        super().setUp()
        self.eager = Network().to(DEVICE)
        self.ours = copy.deepcopy(self.eager)
        self.batch = random(8, 1, 4, 4), integers(4, 8)

    def assert_same_gradients(self):
        assert_close(*([x.grad for x in model.parameters()] for model in (self.ours, self.eager)), rtol=1e-4, atol=1e-5)

    def test_200_steps_reach_eagers_loss(self):
        images = random(200, 8, 1, 4, 4)
        labels = (images[:, :, 0, :2].mean((2, 3)) > 0) * 2 + (images[:, :, 0, 2:].mean((2, 3)) > 0)

        def train(model, forward):
            optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.05), []
            for batch in zip(images, labels, strict=True):
                losses.append(forward(*batch))
                losses[-1].backward()
                optimizer.step()
                optimizer.zero_grad()
            return torch.stack(losses).detach()

        ours, eager = train(self.ours, self.compile(self.ours)), train(self.eager, self.eager)
        assert_close(ours, eager, rtol=1e-3, atol=1e-3)
        self.assertLess(ours[-20:].mean(), 0.8 * ours[:20].mean())
        assert_close(self.ours.state_dict(), self.eager.state_dict(), rtol=1e-3, atol=1e-3)
        self.assertEqual(self.left(0).keys(), {"aten.convolution.default", "aten.addmm.default"})

    def test_evaluation_with_and_without_gradients(self):
        compiled = self.compile(self.ours.eval())
        with torch.inference_mode():
            assert_close(compiled(*self.batch), self.eager.eval()(*self.batch))
        self.assertEqual(self.left(0).keys(), {"aten.convolution.default", "aten.addmm.default"})
        compiled(*self.batch).backward()
        self.eager(*self.batch).backward()
        self.assert_same_gradients()

    def test_a_compiled_optimizer_is_one_fusion(self):
        for model, compiled in ((self.eager, False), (self.ours, True)):
            layer = model.head[1]
            optimizer = torch.optim.AdamW(layer.parameters(), lr=0.01, foreach=True)
            step = torch.compile(optimizer.step, backend=compile_graph) if compiled else optimizer.step
            for _ in range(2):
                layer(self.batch[0].flatten(1)).square().sum().backward()
                step()
        assert_close(self.ours.state_dict(), self.eager.state_dict())
        self.assertEqual(len(self.regions(0)), 1)

    @unittest.skipUnless(torch.distributed.is_available(), "needs torch.distributed")
    def test_distributed_data_parallel(self):
        from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
        from torch.testing._internal.distributed.fake_pg import FakeStore

        # One rank needs no communication. Dynamo still cuts the graph at each bucket of gradients.
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
        self.addCleanup(torch.distributed.destroy_process_group)
        self.eager.head = nn.Sequential(self.eager.head[:2], nn.Linear(12, 30000), nn.GELU(), nn.Linear(30000, 12))
        self.ours = copy.deepcopy(self.eager.to(DEVICE))
        parallel = nn.parallel.DistributedDataParallel(self.ours, bucket_cap_mb=1)
        parallel.register_comm_hook(None, noop_hook)
        torch.compile(parallel, backend=compile_graph)(*self.batch).backward()
        self.eager(*self.batch).backward()
        self.assert_same_gradients()
        self.assertGreaterEqual(len(self.passes), 4)

    @unittest.skipUnless(ON_GPU, "needs --gpu")
    def test_a_step_on_a_side_stream_can_be_captured(self):
        compiled, graph, stream = self.compile(self.ours), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            compiled(*self.batch).backward()
        torch.cuda.current_stream().wait_stream(stream)
        self.ours.zero_grad()
        with torch.cuda.graph(graph):
            loss = compiled(*self.batch)
            loss.backward()
        self.batch[0].normal_()
        graph.replay()
        expected = self.eager(*self.batch)
        expected.backward()
        assert_close(loss, expected)
        self.assert_same_gradients()


class RecordingTest(BackendTest):
    def test_a_warm_step_is_recorded_with_its_custom_op_and_its_optimizer(self):
        @torch.library.custom_op("fuselens_test::halve", mutates_args=())
        def halve(x: torch.Tensor) -> torch.Tensor:
            return x / 2

        halve.register_fake(torch.empty_like)
        model = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8, bias=False), nn.Tanh()) for _ in range(2))).to(DEVICE)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=True)
        file = Path(self.enter(tempfile.TemporaryDirectory()), "step.json")
        compiled = self.compile(lambda model, x: model(halve(x)).sum(), options={"report": file})
        for step in range(4):
            self.assertFalse(file.exists(), step)
            compiled(model, random(4, 8)).backward()
            optimizer.step()
            optimizer.zero_grad()

        report = json.loads(file.read_text())
        fusions, left, calls = report["fusions"], report["model"]["left_to_pytorch"], report["model"]["calls"]
        names = [fusions[call["fusion"]]["name"] if "fusion" in call else left[call["left"]]["op"] for call in calls]
        products = ["aten.mm.default"] * 2
        self.assertEqual(names[:4], ["fuselens_test.halve.default", products[0], "forward_tanh", products[1]])
        self.assertEqual([call.get("module") for call in calls[:4]], [None, "0.0", "0.1", "1.0"])
        self.assertEqual([call["reads"] for call in calls[1:4]], [[{"from": n, "bytes": 128}] for n in range(3)])
        line = report["script_text"].splitlines()[fusions[0]["ops"][-1]["line"] - 1]
        self.assertIn("model(halve(x))", line)
        if ON_GPU:
            self.assertIn(
                ("aten._foreach_add_", "optimizer"), [(n, c["pass"]) for n, c in zip(names, calls, strict=True)]
            )
            self.assertTrue(all(call["kernel_us"] > 0 and call["live_bytes"] > 0 for call in calls))
            total = sum(call["kernel_us"] + call["idle_us"] for call in calls)
            self.assertAlmostEqual(total / report["model"]["recorded_us"], 1, delta=0.02)
            self.assertEqual(fusions[0]["timings"]["fuselens"]["activities"][0]["segment"], 0)

    def test_a_report_that_cannot_be_written_is_refused_before_the_run(self):
        for path, words in (
            ("train.py", "a .json file"),
            (True, "a .json file"),
            ("absent/a.json", "cannot be written"),
        ):
            with self.assertRaisesRegex(Exception, words):
                self.compile(lambda x: x + 1, options={"report": path})(random(2))

    def test_kernels_and_idle_time_are_given_to_the_calls_that_launched_them(self):
        def host(name, start, duration, thread=1):
            return {"cat": "cpu_op", "name": name, "ts": start, "dur": duration, "tid": thread}

        def kernel(name, launched, start, duration, thread=1):
            args = {"correlation": launched, "device": 0}
            launch = host("cuLaunchKernel", launched, 1, thread) | {"cat": "cuda_driver", "args": args}
            return [launch, {"cat": "kernel", "name": name, "ts": start, "dur": duration, "args": args}]

        def memory(time, total):
            return {
                "name": "[memory]",
                "ts": time,
                "args": {"Total Allocated": total, "Device Type": 1, "Device Id": 0},
            }

        events = [
            *(host(STEP_MARK, start, 1) for start in (0, 100, 200)),
            *kernel("of the step before", 50, 90, 40),
            *(host(f"{CALL_MARK}0", 110, 20), host("aten::mm", 112, 10)),
            *kernel("first", 113, 135, 10),
            *kernel("second", 115, 147, 3),
            *(host("autograd::engine::evaluate_function: Add", 140, 30, 2), host("aten::add_", 141, 9, 2)),
            *kernel("overlapping", 142, 149, 11, 2),
            *kernel("triton", 145, 300, 5),
            *kernel("of the next step", 201, 400, 5),
            *(memory(*change) for change in ((60, 10), (111, 70), (120, 30))),
        ]
        step = read_step(events, 1, 0)
        self.assertEqual(step.duration, 305 - 130)
        self.assertEqual(
            [(c.number, c.name, c.pass_name, [k.start for k in c.kernels], c.idle, c.live_bytes) for c in step.calls],
            [
                (0, "", "", [5, 17], 7, 70),
                (None, "aten.add_", "backward", [19], 0, 30),
                (None, "triton", "other", [170], 140, 30),
            ],
        )


if __name__ == "__main__":
    main()
