"""nvFuser's methods and objects around `execute`: validation, caches, listings and profiles."""

import math
import sys
import tempfile
import unittest
from pathlib import Path

import torch
from executing import DEVICE, ON_GPU, fusion, main, matrix, random
from reading import PACKAGE

sys.path.insert(0, str(PACKAGE))
from fuselens.errors import FuselensError
from fuselens.nvfuser import DataType, Fusion, FusionCache, FusionDefinition, PythonProfiler
from fuselens.nvfuser.definition import DirectFusionDefinition
from fuselens.nvfuser.fusion import LRUCache, LruFusionCache
from fuselens.nvfuser.validation import tolerances


class ValidateTest(unittest.TestCase):
    def test_with_and_without_references(self):
        fd = fusion(lambda fd: [fd.ops.sum(matrix(fd), [1])])
        x = random(4, 100)
        fd.validate([x])
        fd.validate([x], [x.double().sum(1)])
        wrong = x.sum(1)
        wrong[2] += 1e-3
        with self.assertRaisesRegex(FuselensError, r"in 1 of 4 elements, first at \[2\].*atol 1.31e-05"):
            fd.validate([x], [wrong])

    def test_nan_is_equal_only_to_the_automatic_reference(self):
        fd = fusion(lambda fd: [fd.ops.log(matrix(fd))])
        x = -torch.ones(2, 2, device=DEVICE)
        fd.validate([x])
        self.assertRaises(FuselensError, fd.validate, [x], [x.log()])

    def test_the_order_of_a_sum_is_no_error_but_a_wrong_element_is(self):
        fd = fusion(lambda fd: [fd.ops.linear(matrix(fd), matrix(fd))])
        for _ in range(10):
            x, weight = random(5, 5) * 9, random(5, 5) * 9
            fd.validate([x, weight])
            fd.validate([x, weight], [x @ weight.T])
        wrong = x @ weight.T
        wrong[1, 2] += 0.01
        self.assertRaisesRegex(FuselensError, r"first at \[1, 2\]", fd.validate, [x, weight], [wrong])

    def test_the_order_of_equal_elements_is_no_error(self):
        fd = fusion(lambda fd: fd.ops.topk(matrix(fd, DataType.BFloat16), 20, sorted=True))
        x = random(8, 300).round().bfloat16()
        fd.validate([x])
        values, positions = x.topk(20)
        fd.validate([x], [values, positions])
        self.assertRaisesRegex(FuselensError, "output 1", fd.validate, [x], [values, positions.flip(1)])

    def test_an_integer_output_is_not_compared_with_a_truncated_reference(self):
        fd = fusion(lambda fd: [-matrix(fd, DataType.Int)])
        x = torch.ones(2, 2, dtype=torch.int64, device=DEVICE)
        self.assertRaisesRegex(FuselensError, "-1.0 against -1.5", fd.validate, [x], [-1.5 * x])

    def test_tolerances(self):
        for dtype, reduced, expected in (
            (torch.int64, 100, (0, 0)),
            (torch.float32, 1, (1.68e-6, 2.24e-6)),
            (torch.float32, 1 << 21, (6860e-6, 68.6e-6)),
            (torch.bfloat16, 1, (2**-8, 2**-7)),
            (torch.bfloat16, 16, (10 * 2**-6, 0.1 * 2**-6)),
            (torch.float16, 1 << 20, (4, 0.04)),
        ):
            torch.testing.assert_close(tuple(map(float, expected)), tolerances(dtype, reduced), atol=0, rtol=1e-9)


def negation():
    with DirectFusionDefinition() as fd:
        fd.add_output(-matrix(fd))
    return fd


class FusionObjectsTest(unittest.TestCase):
    def setUp(self):
        self.x = random(3, 4)

    def test_execute_inside_the_with_block(self):
        with DirectFusionDefinition() as fd:
            fd.add_output(-matrix(fd))
            torch.testing.assert_close(fd.execute([self.x]), [-self.x])
            self.assertRaisesRegex(FuselensError, "outside", matrix, fd)

    def test_an_empty_definition_says_so(self):
        fd = DirectFusionDefinition()
        self.assertRaisesRegex(NotImplementedError, "does not exist", fd.execute, [])
        with fd:
            matrix(fd)
        self.assertEqual(fd.validate_definition(), (False, "Fusion is empty!"))
        self.assertEqual(negation().validate_definition(), (True, None))

    def test_a_fusion_object_is_filled_and_executed(self):
        filled = Fusion()
        self.assertRaisesRegex(FuselensError, "is empty", filled.execute, [])
        with FusionDefinition(filled) as fd:
            fd.add_output(fd.ops.mul(fd.define_tensor(2, DataType.Float), fd.define_constant(3.0)))
        torch.testing.assert_close(filled.execute([self.x]), [self.x * 3])
        self.assertEqual((len(filled.inputs()), len(filled.outputs())), (1, 1))

    def test_equal_definitions_share_their_plans_through_a_cache(self):
        cache = LRUCache(max_fusions=1)
        for is_compiled in (False, True):
            fd = negation()
            self.assertFalse(hasattr(fd, "fec"))
            fd.fec = cache.cache_compile(fd.fusion)
            del fd._fusion
            self.assertEqual(fd.fec.is_compiled([self.x]), is_compiled)
            torch.testing.assert_close(fd.execute([self.x]) + fd.fec.execute([self.x]), [-self.x] * 2)
        other = fusion(lambda fd: [abs(matrix(fd))])
        torch.testing.assert_close(cache.cache_compile(other.fusion).execute([self.x]), [self.x.abs()])
        self.assertEqual(cache.num_fusions(), 1)

    def test_a_cached_function_has_statistics(self):
        cached = LruFusionCache()(negation)
        torch.testing.assert_close([cached().execute([self.x])[0] for _ in range(2)], [-self.x] * 2)
        self.assertEqual(cached.num_fusions(), 1)
        self.assertIn("Cache Hits: 1", cached.stats())

    def test_fusions_run_after_the_cache_is_saved_and_loaded(self):
        with tempfile.TemporaryDirectory() as folder:
            FusionCache.get().serialize(f"{folder}/cache.bin")
            self.assertTrue(Path(folder, "cache.bin").exists())
            FusionCache.get().deserialize(f"{folder}/cache.bin")
        torch.testing.assert_close(negation().execute([self.x]), [-self.x])

    def test_the_call_that_thunder_makes(self):
        fd = negation()
        options = {"device": None, "save_repro_inputs": True, "_enable_options": [], "_disable_options": []}
        torch.testing.assert_close(fd.execute((self.x,), **options), [-self.x])
        self.assertEqual([(x.shape, x.device) for x in fd.fake_inputs], [(self.x.shape, self.x.device)])


class IntrospectionTest(unittest.TestCase):
    def setUp(self):
        self.fd = fusion(lambda fd: [fd.ops.sum(fd.ops.segment_set(fd.ops.exp(matrix(fd))), [1])])
        self.inputs = [random(64, 256)]

    def test_listings(self):
        self.assertRaisesRegex(FuselensError, "not been executed", self.fd.last_cuda_code)
        self.assertEqual(self.fd.cuda_code_for(self.inputs).count("__global__"), 2)
        self.fd.execute(self.inputs, capture_debug_output=True, save_repro_inputs=True)
        self.assertGreater(len(self.fd.last_cuda_code(intrinsic_code=True)), len(self.fd.last_cuda_code()))
        self.assertIn("cut 0 -> 1", self.fd.debug_output())
        self.assertEqual(self.fd.fec.get_most_recent_scheduled_ir(), self.fd.scheduled_fusion_ir_for(self.inputs))
        self.assertEqual(len(self.fd.segment(self.inputs)), 2)
        self.assertIn("as_strided((64, 256), (256, 1))", self.fd.last_repro_script())

    def test_profile(self):
        with PythonProfiler() as profiler:
            self.fd.execute(self.inputs)
        profile = self.fd.profile()
        self.assertIs(profiler.profile, profile)
        self.assertEqual((profile.segments, profile.input_bytes, profile.output_bytes), (2, 65536, 256))
        self.assertEqual([kernel.segment_id for kernel in profile.kernel_profiles], [0, 1] if ON_GPU else [])
        self.assertEqual(math.isnan(profile.kernel_time_ms), not ON_GPU)
        for kernel in profile.kernel_profiles:
            self.assertTrue(kernel.time_ms > 0 and kernel.registers > 0 and kernel.input_bytes == 65536, kernel)


if __name__ == "__main__":
    main()
