"""Each limit of docs/safety.md that can be reached in a moment is refused by name, with exit code 2."""

import gzip
import json
import unittest

from user import FUSION, UserTest


class LimitsTest(UserTest):
    def refusal(self, name):
        return self.call("fuselens", "inspect", name, "--no-compile", code=2).stderr

    def test_file_sizes(self):
        for name, size, limit in (
            ("big.py", 32 << 20, "32 MiB"),
            ("big.ipynb", 32 << 20, "32 MiB"),
            ("big.json", 1 << 30, "1024 MiB"),
        ):
            with open(self.home / name, "w") as sparse:
                sparse.truncate(size + 1)
            self.assertIn(f"{name}: it has {size + 1} bytes, and the limit is {limit}", self.refusal(name))

    def test_a_trace_is_measured_unpacked(self):
        (self.home / "trace.json.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 257)
        self.assertIn("larger than 256 MiB", self.refusal("trace.json.gz"))

    def test_a_file_in_another_format_is_named_whatever_its_size(self):
        files = {
            "model.pt": (b"PK\3\4", 1 << 30, "a PyTorch checkpoint"),
            "run.nsys-rep": (b"NVIDIA", 1 << 26, "an Nsight Systems report"),
            "repro.py": (b"\x1f\x8b\x08", 100, "a gzip file"),
        }
        for name, (head, size, kind) in files.items():
            with open(self.home / name, "wb") as sparse:
                sparse.write(head)
                sparse.truncate(size)
            self.assertIn(f"{name}: this is {kind}, not a ", self.refusal(name))

    def test_rank(self):
        def write_with_rank(rank):
            ones = [1] * (rank - 2)
            self.write("a.py", FUSION.replace("fd.ops.exp(T0)", f"fd.ops.reshape(T0, {[16, 64, *ones]})"))

        write_with_rank(32)
        self.call("fuselens inspect a.py --no-compile")
        write_with_rank(33)
        self.assertRegex(self.refusal("a.py"), "a.py:5: .*33 axes, and the limit is 32")

    def test_tensor_size(self):
        self.write("a.py", FUSION.replace("16, 64", "1 << 20, 1 << 20"))
        self.call("fuselens inspect a.py --no-compile")
        for sizes in ("1 << 20, (1 << 20) + 1", "10**10, 10**10", "10**30, 2"):
            self.write("a.py", FUSION.replace("16, 64", sizes))
            self.assertRegex(self.refusal("a.py"), r"a.py:6: .*too many elements: the limit is 2\^40")

    def test_ops(self):
        chain = "    for _ in range(300_000): T0 = fd.ops.neg(T0)\n    fd.add_output"
        self.write("a.py", FUSION.replace("    fd.add_output", chain))
        self.assertRegex(self.refusal("a.py"), "a.py:5: .*more than 250000 ops")

    def test_fusions(self):
        self.write("a.py", f"{FUSION}for rows in range(10_000): fd.execute([torch.randn(rows + 1, 2, device='cuda')])")
        self.assertIn("more than 10000 fusions and input sets", self.refusal("a.py"))

    def test_json_values(self):
        self.write("a.json", json.dumps({"schema": 1, "notes": []}).replace("[]", f"[{'0,' * 50_000_000}0]"))
        self.assertIn("more than 50000000 values", self.refusal("a.json"))


if __name__ == "__main__":
    unittest.main()
