"""What leaves Fuselens in a Report or an export. Every secret here is made up."""

import base64
import json
import struct
import unittest

from user import FUSION, TORCH_PYTHON, UserTest, needs_torch

TOKEN = "made_up_token_4711"
VALUES = [0.5 + number / 7 for number in range(1024)]
LOADING = FUSION.replace(
    'torch.randn(16, 64, device="cuda")',
    "torch.tensor(eval(open('values.txt').read()), dtype=torch.float32).view(16, 64).cuda()",
)
REPLACED = "real values of input 0 were replaced"


class SharingTest(UserTest):
    def report(self, *words):
        return json.loads(self.call("fuselens", "inspect", "--no-compile", "--json", *words).stdout)

    def everything_written(self, script):
        """Gives the text of each form in which the script's fusion can be passed on."""
        commands = {
            "inspect": f"inspect {script} --no-compile --json --db runs.db",
            "history": "history 1 --reports --json --db runs.db",
            "what-if": f"what-if {script} --set vector_width=1 --no-gpu --json --db runs.db",
            "sweep": f"sweep {script} --vary dtype=Half,Float --no-compile --json",
            "minimize": f"minimize {script} --launches-over 0",
            "batch": f"--batch {script} --no-compile --json --save out/b.json --csv out/c.csv --junit out/j.xml "
            "--markdown out/m.md --db runs.db",
        }
        formats = ("cuda", "html", "markdown", "dot", "repro")
        commands |= {name: f"export {script} --format {name} -o out/{name}" for name in formats}
        written = {name: self.call(f"fuselens {command}").stdout for name, command in commands.items()}
        files = (path for path in (self.home / "out").rglob("*") if path.is_file())
        return written | {path.name: path.read_text(errors="replace") for path in files}

    def test_no_log_line_real_value_or_folder_is_passed_on(self):
        self.write("values.txt", repr(VALUES))
        script = f"{LOADING}open('times.txt', 'w')\nraise OSError(__file__)\n"
        log = self.write("job.log", f"export HF_TOKEN={TOKEN}\nstep 1\n{script}API_KEY={TOKEN}\nLogged in as {TOKEN}\n")
        memory = struct.pack("3f", *VALUES[:3])
        for name, text in self.everything_written(log).items():
            for secret in (TOKEN, str(self.home), memory.hex(), base64.b64encode(memory).decode()):
                self.assertNotIn(secret, text, name)
        self.assertIn(REPLACED, (self.home / "out/repro/job_repro.py").read_text())

        report = self.report(log)
        self.assertEqual((report["script_path"], report["script_text"]), ("job.log", f"\n\n{script}"))
        self.assertEqual(report["fusions"][0]["source"]["line"], 8)

    def test_the_gates_files_name_no_folder_of_a_failure(self):
        self.write("suite/a.py", f"open(__file__ + '.absent')\n{FUSION}")
        result = self.call("fuselens --batch suite --json --csv c.csv --junit j.xml --markdown m.md", code=1)
        for text in (result.stdout, *((self.home / name).read_text() for name in ("c.csv", "j.xml", "m.md"))):
            self.assertIn("a.py.absent", text)
            self.assertNotIn(str(self.home), text)

    def test_replaced_values_are_announced_and_can_be_kept(self):
        self.write("values.txt", repr(VALUES))
        self.write("repro.py", LOADING)
        result = self.call("fuselens inspect repro.py --no-compile --json > shared.json")
        self.assertIn(REPLACED, result.stderr)
        source = self.report("shared.json")["fusions"][0]["source"]
        self.assertEqual([source["storages"][0][key] for key in ("fill", "first", "second")], ["uniform", 10, 140])
        self.assertEqual([REPLACED in note for note in source["notes"]], [True])

        kept = self.report("repro.py", "--keep-values")["fusions"][0]["source"]
        self.assertEqual(base64.b64decode(kept["storages"][0]["bytes"]), struct.pack("1024d", *VALUES))
        self.assertNotIn("notes", kept)
        self.call("fuselens export repro.py --format repro --keep-values -o kept.py")
        self.assertEqual(self.report("kept.py")["fusions"][0]["source"]["storages"], kept["storages"])

    def test_an_edited_kernel_in_a_report_cannot_include_a_file(self):
        key = self.write(".key", TOKEN)
        report = self.report(self.write("repro.py", FUSION))
        (kernel,) = report["fusions"][0]["segments"][0]["kernels"]
        for directive in ("#include", "# /**/ inc\\\nlude"):
            edit = {"kernel": kernel["name"], "source": f'{directive} "{key}"\n{kernel["source"]}'}
            report["fusions"][0]["source"]["what_if"] = {"edits": [edit]}
            self.write("edited.json", json.dumps(report))
            for command in ("export edited.json -o out", "check edited.json --device cpu"):
                said = self.call(f"fuselens {command}", code=2).stderr
                self.assertIn("includes a file", said)
                self.assertNotIn(TOKEN, said)

    @needs_torch
    def test_a_checkpoints_values_are_checked_but_not_passed_on(self):
        saving = "import torch; torch.save(torch.linspace(1, 2, 1024).view(16, 64), 'input.pt')"
        self.call(TORCH_PYTHON, "-c", saving)
        self.write("repro.py", FUSION.replace('torch.randn(16, 64, device="cuda")', "torch.load('input.pt')"))
        result = self.call(f"fuselens check repro.py --device cpu --against none --json --python {TORCH_PYTHON}")
        (storage,) = json.loads(result.stdout)["fusions"][0]["source"]["storages"]
        self.assertEqual(storage, {"fill": "uniform", "type": "Float", "count": 1024, "first": 1, "second": 2})


if __name__ == "__main__":
    unittest.main()
