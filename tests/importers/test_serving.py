"""The runner's bridge to the PyTorch peers. With `--gpu` they are given GPU memory; that needs PyTorch with CUDA."""

import json
import subprocess
import sys
import unittest

from reading import EMBEDDED, IMPORTS, SKIPPED, read, start

ON_GPU = "--gpu" in sys.argv
SCRIPT = f"""{IMPORTS}
with FusionDefinition() as fd:
    a, b = (fd.define_tensor([-1, -1], dtype=DataType.BFloat16) for _ in range(2))
    scale, empty = fd.define_scalar(), fd.define_tensor([0])
    fd.add_output(fd.ops.sum(a * b * scale, [1]))
    fd.add_output(fd.ops.gt(a, b))
    fd.add_output(-empty)
base = torch.randn(8, 65, device="cuda").bfloat16()
fd.execute([base[:, 1:], base[:, :-1], 0.5, torch.ones(0, device="cuda")])
"""


def answers(host, requests):
    """For each request, the latest partial Report and the message that ended it."""
    child, channel = start(["serve"], host, stdout=subprocess.DEVNULL)
    source = read(SCRIPT, host=host).case
    results = []
    with channel, channel.makefile("rw", encoding="utf-8") as lines:
        for request in requests:
            print(json.dumps({"source": source, "use_cache": False, **request}), file=lines, flush=True)
            partial = None
            while (message := json.loads(lines.readline()))["type"] not in ("done", "failure"):
                partial = message if message["type"] == "partial" else partial
            assert message["type"] == "done", message
            results.append(partial)
    assert child.wait() == 0
    return results


class ServingTest(unittest.TestCase):
    def test_eager_sees_the_runners_inputs_and_pytorch_is_loaded_only_for_it(self):
        alone, beside = answers(
            sys.executable,
            [{"action": "inspect", "compile": False}, {"action": "check", "on_cpu": not ON_GPU, "against": ["eager"]}],
        )
        self.assertNotIn("torch", alone["environment"])
        self.assertIn("torch", beside["environment"])
        for output in beside["fusion"]["check"]["outputs"][:2]:
            self.assertLess(output["eager_error"], 1e-6)

    @unittest.skipUnless(ON_GPU, "needs --gpu")
    def test_both_peers_are_timed(self):
        (partial,) = answers(sys.executable, [{"action": "profile", "against": ["eager", "compile"]}])
        self.assertLessEqual(
            {"fuselens", "eager", "torch_compile"}, partial["fusion"]["time_us"].keys(), partial["fusion"].get("notes")
        )

    @unittest.skipIf(ON_GPU, "a GPU machine need not have the embedded host's libpython")
    def test_without_pytorch_the_check_goes_on_with_advice(self):
        (partial,) = answers(EMBEDDED, [{"action": "check", "on_cpu": True, "against": ["eager"]}])
        self.assertIn(partial["fusion"]["check"]["verdict"], ("exact", "rounding"))
        self.assertIn("PyTorch is not installed", json.dumps(partial))


if __name__ == "__main__":
    if ON_GPU:
        import torch

        if not torch.cuda.is_available():
            sys.exit(SKIPPED)
    unittest.main(argv=[argument for argument in sys.argv if argument != "--gpu"])
