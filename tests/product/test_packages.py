"""Each package, made from this build, works outside the checkout. Where the system allows, the checkout is hidden."""

import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import pages
from user import FUSION, PREFIX, ROOT, TORCH_PYTHON, UserTest

PACKAGES = "build/packages"
WHEEL_TOOLS = ROOT / ".deps/wheel"
HIDING = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
HIDING += ['mount -t tmpfs none "$0" && mount --mkdir -t tmpfs none "$1" && shift && exec "$@"', PREFIX, ROOT]
CAN_HIDE = subprocess.run([*HIDING, "true"], capture_output=True).returncode == 0
# `.deps` holds only a link to it, which hiding the checkout hides too.
OUTSIDE_TORCH_PYTHON = Path(os.path.realpath(TORCH_PYTHON.parent), TORCH_PYTHON.name)
MODEL = """\
import torch
torch.nn.Sequential(torch.nn.LayerNorm(32), torch.nn.SiLU())(torch.randn(4, 32))
"""
# PyTorch finds the backend by its name, with nothing registered.
COMPILED = """\
import torch
from fuselens.execution.engine import select_engine
from fuselens.fx.execution import _fusions
select_engine(on_gpu=False)
print(torch.compile(lambda x: x * 2 + 1, backend="fuselens")(torch.ones(2)).tolist(), len(_fusions))
"""


class PackagesTest(UserTest):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] = "/usr/bin:/bin"

    def call_alone(self, *command):
        return self.call(*(HIDING if CAN_HIDE else []), *command)

    def pack(self, generator, pattern):
        self.call(shutil.which("cpack"), "--config", PREFIX / "CPackConfig.cmake", "-G", generator, "-B", PACKAGES)
        return next(self.home.glob(f"{PACKAGES}/{pattern}"))

    def assert_inspects_a_sample(self, program, prefix):
        sample = prefix / "share/fuselens/samples/benchmarks/layer_norm.py"
        report = json.loads(self.call_alone(program, "inspect", sample, "--json").stdout)
        self.assertGreater(report["fusions"][0]["segments"][0]["kernels"][0]["registers"], 0)

    def assert_holds_the_rest(self, program, prefix):
        """Opens a PyTorch model, a recorded run and a dump, each of which needs files that a repro does not."""
        samples = prefix / "share/fuselens/samples"
        self.assertIn("nvFuser", self.call_alone(program, "inspect", samples / "recorded/pad_sum_on_h100.json").stdout)
        dump = shutil.copy(ROOT / "tests/importers/dumps/pad_sum.log", self.home)
        self.assertIn("input of PadOp must be fusion input", self.call_alone(program, "inspect", dump).stdout)
        if TORCH_PYTHON.exists():
            inspect = [program, "inspect", self.write("model.py", MODEL), "--python", OUTSIDE_TORCH_PYTHON, "--json"]
            (fusion,) = json.loads(self.call_alone(*inspect).stdout)["fusions"]
            self.assertEqual((fusion["name"], fusion["launches"]), ("forward_layer_norm_silu", 1))

    def test_the_tarball_is_headless_and_can_be_moved(self):
        self.pack("TGZ", "fuselens-*-linux-*.tar.gz")
        self.call(pages.installing_command(".tar.gz"))
        prefix = next(self.home.glob("fuselens-*")).rename(self.home / "moved é")
        self.assertEqual(os.listdir(prefix / "bin"), ["fuselens"])
        self.assertIn("MIT License", next(prefix.rglob("charset_normalizer/LICENSE")).read_text())
        self.assert_inspects_a_sample(prefix / "bin/fuselens", prefix)
        self.assert_holds_the_rest(prefix / "bin/fuselens", prefix)
        for binary in (prefix / "bin/fuselens", *prefix.rglob("_native*.so")):
            needed = [line for line in self.call("ldd", binary).stdout.splitlines() if "=>" in line]
            for line in needed:
                self.assertRegex(line, r"=> .*moved é|^\s*lib(c|m|stdc\+\+|gcc_s)\.so")
        # Another system has another libpython.
        (prefix / "libexec/fuselens/fuselens-python").unlink()
        self.assert_inspects_a_sample(prefix / "bin/fuselens", prefix)

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and (PREFIX / "bin/fuselens-gui").exists(), "no dpkg or window")
    def test_the_deb(self):
        package = self.pack("DEB", "fuselens_*.deb")
        depends = self.call("dpkg-deb", "--field", package, "Depends").stdout
        for name in ("libqt6widgets6", "libgvc6", "libpython3", "libseccomp2", "libsqlite3", "qt6-qpa-plugins"):
            self.assertIn(name, depends)
        rehearsal = pages.installing_command(".deb").replace("sudo apt", "apt --simulate")
        self.assertIn("Inst fuselens", self.call(f"{rehearsal} --reinstall").stdout)
        self.call("dpkg-deb", "--extract", package, "root")
        prefix = self.home / "root/usr"
        self.assert_inspects_a_sample(prefix / "bin/fuselens", prefix)
        self.assert_holds_the_rest(prefix / "bin/fuselens", prefix)
        self.assertTrue((prefix / "share/doc/fuselens/docs/walkthrough.md").exists())
        self.call_alone(prefix / "bin/fuselens", self.write("a.py", FUSION), "--screenshot", "window.png")
        self.assertTrue((self.home / "window.png").exists() and (prefix / "libexec/fuselens/fuselens-layout").exists())

        self.assertEqual(self.call("desktop-file-validate", prefix / "share/applications/fuselens.desktop").stdout, "")
        self.assertTrue((prefix / "share/icons/hicolor/scalable/apps/fuselens.svg").exists())
        page = self.call("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/fuselens.1")
        self.assertEqual(page.stderr, "")
        self.assertRegex(page.stdout, r"(?s)--batch.*fuselens profile .*--against-script FILE.*\s+Also time a script")
        completions = {"ins": "inspect", "check a.py --dev": "--device", "check --device c": "cpu", "--ba": "--batch"}
        completions |= {"minimize a.py --launch": "--launches-over", "tu": "tune", "profile a.py --cou": "--counters"}
        completions |= {"inspect a.py --comp": "--compare", "profile a.py --against nv": "nvfuser"}
        for typed, first in completions.items():
            source = f"source {prefix}/share/bash-completion/completions/fuselens"
            words = f"COMP_WORDS=(fuselens {typed}); COMP_CWORD={len(typed.split())}"
            self.assertEqual(self.call(f"{source}; {words}; _fuselens; echo $COMPREPLY").stdout.strip(), first)

    @unittest.skipUnless(WHEEL_TOOLS.exists() and (ROOT / ".git").exists(), "no scikit-build-core, or no repository")
    @unittest.skipUnless(shutil.which("ccache"), "with no ccache, it would compile everything again")
    def test_pip_installs_the_last_commit_from_a_git_url(self):
        pip = WHEEL_TOOLS / "bin/pip"
        offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_CACHE_DIR": "1"}
        # In this machine's own environment, where ccache has every object from the default build.
        build = [pip, "wheel", "--no-build-isolation", "-w", self.home / PACKAGES, f"git+{ROOT.as_uri()}"]
        built = subprocess.run(build, env=os.environ | offline, capture_output=True, text=True)
        self.assertEqual(built.returncode, 0, built.stdout + built.stderr)
        self.assertRegex(built.stdout, r"fuselens-[\d.]+-cp310-abi3-")

        self.call(WHEEL_TOOLS / "bin/python", "-m", "venv", "--without-pip", "venv")
        self.environment.update(offline)
        self.call(pages.installing_command(".whl").replace("pip", f"{pip} --python venv/bin/python", 1))
        packages = next(self.home.glob("venv/lib/*/site-packages"))
        self.assertEqual({path.name.split("-")[0] for path in packages.iterdir()}, {"fuselens"})
        if (ROOT / ".deps/cuda").exists():
            (packages / "nvidia").symlink_to((ROOT / ".deps/cuda/nvidia").resolve())
        self.assertIn("Requires-Dist: charset-normalizer", next(packages.glob("fuselens-*/METADATA")).read_text())
        (packages / "charset_normalizer").symlink_to((ROOT / ".deps/decoder/charset_normalizer").resolve())
        self.assert_inspects_a_sample(self.home / "venv/bin/fuselens", packages / "fuselens")
        self.assert_holds_the_rest(self.home / "venv/bin/fuselens", packages / "fuselens")
        survey = json.loads(self.call_alone(self.home / "venv/bin/fuselens", "doctor", "--json").stdout)["parts"]
        self.assertIn(f"{self.home}/venv/bin/python", survey["Python"]["text"])

        if TORCH_PYTHON.exists():
            self.write("nvfuser.py", "whose = 'the real one'")
            self.environment["PYTHONPATH"] = str(packages)
            python = OUTSIDE_TORCH_PYTHON
            (example,) = [block for block in pages.blocks("python") if "fuselens.nvfuser" in block]
            program = self.write("program.py", f"{example}import nvfuser\nprint(nvfuser.whose)")
            self.assertEqual(self.call_alone(python, program).stdout, "[3.0, 3.0]\nthe real one\n")
            self.assertEqual(self.call_alone(python, self.write("compiled.py", COMPILED)).stdout, "[3.0, 3.0] 1\n")
            doctor = self.call_alone(self.home / "venv/bin/fuselens", "doctor", "--json", "--python", python)
            self.assertTrue(json.loads(doctor.stdout)["parts"]["backend"]["usable"])


if __name__ == "__main__":
    unittest.main()
