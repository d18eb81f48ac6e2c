"""`execute` on several streams, and captured in CUDA graphs. These tests need `--gpu`."""

import gc
import unittest

import torch
from executing import captured, fusion, main, matrix, random


class StreamTest(unittest.TestCase):
    def setUp(self):
        self.fd = fusion(lambda fd: [fd.ops.sum(fd.ops.segment_set(-matrix(fd)), [0])])
        self.x = torch.zeros(4096, 512, device="cuda")
        self.fd.execute([self.x])
        torch.cuda.synchronize()

    def test_work_follows_the_current_stream(self):
        outputs = []
        for value in (1.0, 2.0):
            with torch.cuda.stream(torch.cuda.Stream()):
                x = torch.zeros_like(self.x)
                torch.cuda._sleep(200_000_000)
                outputs += self.fd.execute([x.fill_(value)])
        torch.cuda.synchronize()
        self.assertEqual([output.unique().tolist() for output in outputs], [[-4096], [-8192]])

    def test_outputs_come_from_pytorchs_allocator(self):
        before = torch.cuda.memory_allocated()
        (out,) = self.fd.execute([self.x])
        self.assertEqual(torch.cuda.memory_allocated() - before, out.nbytes)

    def test_calls_that_overlap_on_two_streams_share_no_memory(self):
        # The product's long sum is split, with partial sums in cuBLASLt's workspace. The other sum uses counters.
        def body(fd):
            a, b = matrix(fd), matrix(fd)
            return [fd.ops.matmul(fd.ops.segment_set(-a), b), fd.ops.sum(b, [0, 1])]

        fd = fusion(body)
        inputs = [[random(32, 65536), random(65536, 32)] for _ in range(2)]
        alone = [fd.execute(pair) for pair in inputs]
        streams = [torch.cuda.Stream(), torch.cuda.Stream()]
        for _ in range(2):  # The first round fills the allocator's cache, so that the second never waits.
            results = []
            torch.cuda._sleep(60_000_000)
            for stream in streams:
                stream.wait_stream(torch.cuda.current_stream())
            for call in range(60):
                with torch.cuda.stream(streams[call % 2]):
                    results.append(fd.execute(inputs[call % 2]))
            torch.cuda.synchronize()
            torch.testing.assert_close(results, alone * 30, rtol=0, atol=0)

    def test_a_captured_call_outlives_its_fusion(self):
        graph, (out,) = captured(lambda: self.fd.execute([self.x]))
        del self.fd
        gc.collect()
        torch.cuda.empty_cache()
        bystanders = [torch.full_like(self.x, 7) for _ in range(4)]
        for value in (3, 5):
            self.x.fill_(value)
            graph.replay()
            self.assertEqual(out.unique().tolist(), [-value * 4096])
        self.assertEqual(torch.cat(bystanders).unique().tolist(), [7])

    def test_a_first_call_can_be_captured_with_its_counters(self):
        fd = fusion(lambda fd: [fd.ops.sum(matrix(fd), [0, 1])])
        graph, (total,) = captured(lambda: fd.execute([self.x]))
        for value in (1, 2):
            self.x.fill_(value)
            graph.replay()
            self.assertEqual(total.item(), value * self.x.numel())

    def test_each_replay_draws_the_random_numbers_that_a_call_would(self):
        fd = fusion(lambda fd: [fd.ops.uniform(0.0, 1.0, [1000])])
        torch.manual_seed(1)
        expected = fd.execute([]) + fd.execute([])
        self.assertLess(expected[0].eq(expected[1]).sum(), 5)
        graph, (out,) = captured(lambda: fd.execute([]))
        torch.manual_seed(1)
        for numbers in expected:
            graph.replay()
            self.assertTrue(torch.equal(out, numbers))


if __name__ == "__main__":
    main()
