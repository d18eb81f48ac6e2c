"""Each workload of the suite has a twin in plain PyTorch. With `--gpu`, the twin must give the workload's results."""

import runpy
import subprocess
import sys
import unittest

from reading import PACKAGE, ROOT, SKIPPED

WORKLOADS, TWINS = ROOT / "samples" / "benchmarks", ROOT / "tests" / "benchmarks" / "data" / "twins"
# A twin rounds to its narrow type after each op, and the workload only at its end.
TOLERANCE = 0.02
# The other outputs of this workload are not a layer norm's gradients; its twin says so.
COMPARED_OUTPUTS = {"vit_norm_backward": slice(3, None)}


def size_of(tensors):
    return sum(tensor.nbytes for tensor in tensors)


def distance(actual, expected, is_random):
    actual, expected = actual.float(), expected.float()
    return float((abs(actual.norm() - expected.norm()) if is_random else (actual - expected).norm()) / expected.norm())


class TwinTest(unittest.TestCase):
    def test_every_workload_has_a_twin(self):
        self.assertEqual(*({path.name for path in folder.glob("*.py")} for folder in (WORKLOADS, TWINS)))

    @unittest.skipUnless("--on-gpu" in sys.argv, "needs --gpu")
    def test_a_twin_gives_its_workloads_results(self):
        for path in sorted(WORKLOADS.glob("*.py")):
            with self.subTest(path.stem):
                workload, twin = runpy.run_path(path), runpy.run_path(TWINS / path.name)
                inputs = workload.get("inputs", twin["inputs"])
                self.assertEqual(
                    *([(x.shape, x.dtype) for x in each if hasattr(x, "shape")] for each in (inputs, twin["inputs"]))
                )
                expected, actual = workload["fd"].execute(inputs), twin[path.stem](*inputs)
                actual = actual if isinstance(actual, list | tuple) else [actual]
                # A twin may leave out a norm's statistics.
                self.assertAlmostEqual(size_of(actual) / size_of(expected), 1, delta=0.005)
                is_random = "uniform(" in path.read_text()
                for result in actual[COMPARED_OUTPUTS.get(path.stem, slice(None))]:
                    alike = (x for x in expected if (x.shape, x.dtype) == (result.shape, result.dtype))
                    # A mask flips wherever rounding moves a value across zero.
                    tolerance = TOLERANCE if result.is_floating_point() else 5 * TOLERANCE
                    self.assertLess(min(distance(result, x, is_random) for x in alike), tolerance)


if __name__ == "__main__":
    if "--gpu" in sys.argv:
        import torch

        command = [sys.executable, PACKAGE / "host.py", "run", __file__, "--on-gpu"]
        sys.exit(subprocess.call(command) if torch.cuda.is_available() else SKIPPED)
    unittest.main(argv=sys.argv[:1])
