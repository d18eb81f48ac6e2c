"""`fuselens doctor`, on this machine and beside a mock driver and a mock PyTorch."""

import json
import sys
import unittest
from pathlib import Path

from user import TORCH_PYTHON, UserTest, needs_torch


class DoctorTest(UserTest):
    def parts(self, *options, code=0):
        return json.loads(self.call("fuselens", "doctor", "--json", *options, code=code).stdout)["parts"]

    def bare_python(self):
        self.call(sys.executable, "-m", "venv", "--without-pip", "bare")
        return self.home / "bare/bin/python"

    def test_it_names_each_part_and_how_to_get_what_is_missing(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        shown = self.call("fuselens", "doctor", "--python", self.bare_python()).stdout
        for line in (r"NVRTC +ok +1\d\.\d+, /.*libnvrtc", "CUPTI +ok", r"Python +ok +3\.", "driver ", "GPU +missing"):
            self.assertRegex(shown, line)
        self.assertRegex(shown, "GPU: .*--host")
        self.assertRegex(shown, "PyTorch: .*not installed.*bare/bin/python -m pip install torch")

    @needs_torch
    def test_it_finds_pytorch(self):
        self.assertRegex(self.parts("--python", TORCH_PYTHON)["PyTorch"]["text"], r"2\.\d+\..*(built|CUDA)")

    def test_it_names_the_other_compilers_and_the_backend(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        python = self.bare_python()
        packages = next(self.home.glob("bare/lib/*/site-packages"))
        (packages / "torch.py").write_text(
            "__version__ = '2.4.1'\nclass version: cuda = '13.0'\nclass cuda: is_available = lambda: True"
        )
        (packages / "nvfuser_direct.py").write_text("__version__ = '0.2.36'")
        (packages / "triton.py").write_text("import os\nos._exit(7)")
        parts = self.parts("--python", python)
        self.assertEqual((parts["nvFuser"]["usable"], parts["nvFuser"]["text"]), (True, "0.2.36"))
        self.assertIn("triton does not load (exit code 7)", parts["Triton"]["text"])
        self.assertIn("needs PyTorch 2.11 or newer", parts["PyTorch code"]["text"])
        self.assertIn("Install Fuselens's wheel", parts["backend"]["text"])

    def test_a_python_that_crashes_is_a_finding(self):
        python = self.parts("--python", self.write_program("python", "echo broken; exit 9"))["Python"]
        self.assertFalse(python["usable"])
        self.assertIn("exited with code 9: broken", python["text"])

    def test_cuda_versions_that_conflict_are_named_and_one_that_fits_is_preferred(self):
        nvrtc = Path(self.parts()["NVRTC"]["text"].split(", ")[1])
        if not nvrtc.name.endswith(".13"):
            self.skipTest("the mock driver is too old only for CUDA 13")
        self.write("driver/mock.c", "int cuDriverGetVersion(int* version) { *version = 12040; return 0; }")
        self.call("cc -shared -fPIC driver/mock.c -o driver/libcuda.so.1")
        self.environment["LD_LIBRARY_PATH"] = str(self.home / "driver")
        python = self.bare_python()
        (next(self.home.glob("bare/lib/*/site-packages")) / "torch.py").write_text(
            "__version__ = '2.11.0'\nclass version: cuda = '13.0'\nclass cuda: is_available = lambda: False"
        )
        parts = self.parts("--python", python, code=3)
        self.assertIn("for CUDA 12.4", parts["driver"]["text"])
        self.assertIn("belongs to CUDA 13, but the driver supports only CUDA 12.4", parts["NVRTC"]["text"])
        conflict = "built for CUDA 13.0, but the driver supports only CUDA 12.4"
        self.assertIn(conflict, parts["PyTorch"]["text"])
        self.assertIn(conflict, self.call("fuselens", "run", "--python", python, self.write("a.py", ""), code=3).stderr)

        older = self.home / ".local/lib/python3.10/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
        older.parent.mkdir(parents=True)
        older.symlink_to(nvrtc)
        self.assertIn(str(older), self.parts()["NVRTC"]["text"])


if __name__ == "__main__":
    unittest.main()
