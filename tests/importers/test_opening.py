"""Files that people really have: notebooks, the logs of parallel jobs, tests in packages, and what is no script."""

import json
import tempfile
import unittest
from pathlib import Path

from reading import DEFINED, INPUTS, SCRIPT, read, read_after_definition, read_file

SECRET = "made_up_4711"


def read_among(files, name):
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        return read_file(Path(folder, name))


def read_named(name, text):
    return read_among({name: text}, name)


def notebook(*cells, outputs=""):
    stream = {"output_type": "stream", "text": outputs.splitlines(True)}
    code = [{"cell_type": "code", "source": cell.splitlines(True), "outputs": [stream]} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Slow"}, *code], "nbformat": 4}, indent=1)


def tagged(text, tag):
    return [tag + line for line in text.splitlines(True)]


class OpeningTest(unittest.TestCase):
    def test_a_notebook_gives_its_code_without_commands_or_outputs(self):
        commands = f"%env TOKEN={SECRET}\n! nvidia-smi\nfiles = !ls\ntorch.ones?\nif True:\n    %matplotlib inline"
        cells = (f"%%bash\nexport A={SECRET}", DEFINED, commands, f"%%time\n{INPUTS}", "%timeit -n3 fd.execute(inputs)")
        reading = read_named("a.ipynb", notebook(*cells, outputs=SECRET))
        self.assertEqual((reading.sizes, reading.case.get("notes")), ([[4, 6]], None))
        self.assertNotIn(SECRET, reading.text)

    def test_a_notebooks_mistake_names_its_cell(self):
        self.assertIn("(in cell 3, line 2)", read_named("a.ipynb", notebook(DEFINED, "x = 1\n1 / 0")).end["message"])
        self.assertIn("notebook is damaged", read_named("a.ipynb", notebook(SCRIPT)[:-9]).end["message"])

    def test_a_repro_in_a_notebooks_output(self):
        self.assertEqual(read_named("a.ipynb", notebook("train()", outputs=SCRIPT)).sizes, [[4, 6]])

    def test_a_notebook_exported_as_a_script(self):
        reading = read_after_definition("""
            get_ipython().system('nvidia-smi')
            get_ipython().run_cell_magic('time', '', 'x = torch.ones(2, 3).cuda()')
            get_ipython().run_line_magic('timeit', '-n 5 fd.execute([x])')
        """)
        self.assertEqual((reading.sizes, reading.case["line"]), ([[2, 3]], 11))

    def test_the_interleaved_lines_of_two_ranks(self):
        for tag in ("[1,{}]<stderr>:", "[rank{}]: ", "{}: ", "[default{}]:", "(Worker pid=7{}) ", "job-{}  | "):
            with self.subTest(tag):
                ranks = tagged(SCRIPT, tag.format(0)), tagged(SCRIPT.replace("4, 6", "8, 2"), tag.format(1))
                log = "".join(line for pair in zip(*ranks, strict=True) for line in pair)
                self.assertEqual(read_named("job.log", log).sizes, [[4, 6], [8, 2]])

    def test_only_the_scripts_own_lines_are_sent_and_they_keep_their_numbers(self):
        before = ("", f"Logged in with {SECRET}\n", f"HF_TOKEN={SECRET}\n", f"# {SECRET}\nrun {SECRET}\n")
        after = (
            "Segmentation fault (core dumped)",
            f"It's slow with {SECRET}.",
            f"KEY='{SECRET}'",
            SECRET,
            f"Killed\n# {SECRET}",
        )
        for head, tail in zip((*before, ""), after, strict=True):
            with self.subTest(head=head, tail=tail):
                reading = read_named("issue.txt", f"{head}{SCRIPT}\n{tail}\n")
                self.assertEqual((reading.sizes, reading.end.get("notes", [])), ([[4, 6]], []))
                self.assertEqual(reading.text, "\n" * head.count("\n") + SCRIPT)

    def test_the_text_is_decoded_once(self):
        comments = {"shift_jis": "行の合計の性能", "gbk": "测试性能", "latin-1": "déjà réglé"}
        for encoding, comment in comments.items():
            with self.subTest(encoding):
                text = f'# coding: {encoding}\nnote = "{comment}"\n{SCRIPT}'
                self.assertEqual(read(text.encode(encoding)).text, text)
        for text in (f"# µs → 速い 🚀\n{SCRIPT}", f"{SCRIPT}print('4 µs')\n"):
            self.assertEqual(read(text).text, text)
            self.assertEqual(read(text.replace("\n", "\r\n").encode("utf-16")).text, text)

    def test_valid_utf8_is_never_taken_for_another_encoding(self):
        for head in (
            "# " + "\u200b " * 400,
            "# " + "龘靐" * 400,
            "# encoding: gbk, 测试性能",
            "options = dict(encoding='latin-1')  # déjà réglé",
        ):
            with self.subTest(head[:20]):
                self.assertEqual(read(f"{head}\n{SCRIPT}").text, f"{head}\n{SCRIPT}")

    def test_a_script_in_a_code_page_gives_the_same_fusion(self):
        for encoding, text in (
            ("cp1252", SCRIPT.replace("'cuda:0'", "“cuda:0”")),
            ("cp1252", SCRIPT.replace(" = ", "\u00a0= ")),
            ("koi8-r", f'note = "сумма строк"\n{SCRIPT}'),
            ("euc_kr", f'note = "성능 시험"\n{SCRIPT}'),
            ("big5", f'note = "成功"\n{SCRIPT}'),
        ):
            with self.subTest(encoding):
                self.assertEqual(read(text.encode(encoding)).sizes, [[4, 6]])

    def test_imports_from_the_scripts_package(self):
        use = f"{DEFINED}fd.execute([torch.ones(ROWS, 2).cuda()])\n"
        files = {"suite/__init__.py": "", "suite/sizes.py": "ROWS = 3", "suite/unit/__init__.py": ""}
        files |= {"suite/unit/utils.py": "ROWS = 5", "suite/unit/core.py": "import absent\nclass NVFBenchmark: ..."}
        for line, rows in {
            "from ..sizes import ROWS": 3,
            "from suite.sizes import ROWS": 3,
            "from .utils import ROWS": 5,
            "from . import utils; from .core import run_benchmark; ROWS = utils.ROWS": 5,
        }.items():
            with self.subTest(line):
                reading = read_among({**files, "suite/unit/test_a.py": f"{line}\n{use}"}, "suite/unit/test_a.py")
                self.assertEqual(reading.sizes, [[rows, 2]])

    def test_a_fusion_in_a_backward(self):
        function = """
            class Scale(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x):
                    ctx.save_for_backward(x)
                    ctx.rows = 2
                    return x.t()
                @staticmethod
                def backward(ctx, gradient):
                    return fd.execute([gradient[: ctx.rows, : ctx.saved_tensors[0].size(0)].contiguous()])[0]
            x = torch.ones(3, 5, device="cuda", requires_grad=True)
            y = Scale.apply(x)
            """
        for call in (
            "y.backward(torch.ones(5, 3).cuda())",
            "y.sum().backward()",
            "torch.nn.functional.mse_loss(y, y).backward()",
            "torch.autograd.grad(y, [x], torch.ones_like(y))",
            "torch.autograd.backward([y], [torch.ones_like(y)])",
        ):
            with self.subTest(call):
                self.assertEqual(read_after_definition(function + call).sizes, [[2, 3]])

    def test_each_set_of_values_is_an_input_set(self):
        reading = read_after_definition("""
            for rows in (2, 3, 4):
                fd.execute([torch.randn(rows, 2).cuda()[:2]])
            x = torch.zeros(2, 2).cuda()
            for value in (0, 0, 7, 0):
                x.fill_(value)
                fd.execute([x])
        """)
        self.assertEqual(reading.sizes, [[2, 2]] * 3)
        self.assertEqual(reading.cases[2]["storages"][0]["first"], 7)

    def test_an_early_end_before_a_siblings_fusion_is_an_omission(self):
        helper = "def _call(fd, x): fd.execute([x])\ndef again(fd, x): _call(fd, x)\n"
        for head, call in (("import helper", "helper.again"), ("from helper import again", "again")):
            script = f"{DEFINED}{head}\nx = torch.ones(2, 2).cuda()\nfd.execute([x])\nmisspelt\n{call}(fd, x.t())\n"
            with self.subTest(head):
                self.assertEqual(len(read_among({"helper.py": helper, "a.py": script}, "a.py").end["omissions"]), 1)

    def test_a_script_for_a_launcher_is_read_as_its_only_process(self):
        reading = read_after_definition("""
            import os, torch.distributed as dist
            assert "RANK" not in os.environ and os.environ.get("WORLD_SIZE", "none") == "none"
            dist.init_process_group("nccl")
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            rows = 8 // int(os.getenv("WORLD_SIZE")) // dist.get_world_size()
            fd.execute([torch.ones(rows, 2, device=f"cuda:{dist.get_rank()}")])
        """)
        self.assertEqual(reading.sizes, [[8, 2]])

    def test_a_triton_kernel_and_version_checks_beside_the_fusion(self):
        reading = read_after_definition("""
            import thunder, triton, triton.language as tl
            assert int(triton.__version__.split(".")[0]) >= 3 and thunder.__version__ >= "0.2"
            @triton.autotune(configs=[triton.Config({"BLOCK": 8})], key=[])
            @triton.jit
            def kernel(x, BLOCK: tl.constexpr): ...
            x = torch.ones(triton.cdiv(9, 4), triton.next_power_of_2(5)).cuda()
            kernel[lambda meta: (1,)](x)
            fd.execute([x])
        """)
        self.assertEqual(reading.sizes, [[3, 8]])
        self.assertIn("Triton kernel at line 15 was not run", reading.end["notes"][0])

    def test_another_format_is_named_whatever_the_files_name(self):
        texts = {
            "a C++ test of nvFuser": "TEST_F(NVFuserTest, Sum) {\n  Fusion fusion;\n  FusionGuard fg(&fusion);\n"
            "  auto tv0 = makeSymbolicTensor(2);\n  std::vector<c10::IValue> inputs = {t0};\n}\n",
            "a C++ benchmark of nvFuser": "static void Sum(benchmark::State& state) {\n}\n",
            "CUDA source": "__global__ void add(float* x) {\n  x[0] += 1;\n}\n",
            "a dump of nvFuser's IR": "Inputs:\n  T0_g_float[iS0{i0}]\n%kernel_math {\n}\n",
            "PTX or SASS": ".version 8.0\n.target sm_90\n",
            "a web page": "<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
            "a shell script": "#!/bin/bash\npython repro.py --rows 4\n",
            "a table": "Time (%),Total Time (ns),Name\n99.1,2048,kernel one\n",
        }
        for name, text in texts.items():
            for file in ("input.txt", "input.py"):
                with self.subTest(name, file=file):
                    end = read_named(file, text).end
                    self.assertEqual(end["kind"], 2)
                    self.assertIn(f"this is {name}", end["message"])
        for text in ("It got slower last week.\n", "step 1: loss 3.2\n", "[tool]\nname = 'x'\n"):
            self.assertIn("holds no repro script", read_named("notes.txt", text).end["message"])


if __name__ == "__main__":
    unittest.main()
