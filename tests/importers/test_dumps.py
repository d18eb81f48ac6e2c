"""Other compilers' dumps and profilers' traces: alone, beside a script, pasted in an issue, and damaged."""

import csv
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from reading import PACKAGE, PREFIX, ROOT

sys.path.insert(0, str(PACKAGE))
from fuselens.dumps.files import MAX_DUMP_BYTES, answers_to, read_dumps  # noqa: E402
from fuselens.errors import FuselensError  # noqa: E402

DATA = Path(__file__).parent / "dumps"
PAD_SUM, CENTRED = ROOT / "samples/benchmarks/pad_sum.py", DATA / "centred.py"
LOG, OUTPUT_CODE = (DATA / "pad_sum.log").read_text(), (DATA / "centred_output_code.txt").read_text()
ROWS = """\
 1,000,000   32,160  11   2  8192  1  128  1  1  16  0.000  0.000    NVIDIA A100 (0)  1  7  CudaCodeGen::kernel1(Tenso…
 1,040,000    1,200  12                           0.004  3.1  Device NVIDIA A100 (0)  1  7  [CUDA memset]
 1,050,000  288,000  13  38    22  1   64  8  1  64  0.000  0.002    NVIDIA A100 (0)  1  7  CudaCodeGen::kernel2(Tenso…
"""
CSV = """\
Processing [report.sqlite]...
Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),Device,Ctx,GreenCtx,Strm,Name
1000000,32160,11,2,8192,1,128,1,1,16,0.000,NVIDIA A100 (0),1,,7,"CudaCodeGen::kernel1(Tensor<float, 3>)"
1040000,1200,12,,,,,,,,,NVIDIA A100 (0),1,,7,[CUDA memset]
1050000,288000,13,38,22,1,64,8,1,64,0.000,NVIDIA A100 (0),1,,7,"CudaCodeGen::kernel2(Tensor<float, 3>)"
"""
LAUNCHES = [("triton_per_fused_exp_sum_0", 2), ("triton_red_fused_exp_mul_sum_1", 5)] * 3
EVENTS = [
    {
        "ph": "X",
        "cat": "kernel",
        "name": name,
        "ts": at,
        "dur": us + at,
        "args": {"grid": [us, 1, 1], "block": [32, 1, 1]},
    }
    for at, (name, us) in enumerate(LAUNCHES)
]
TRACE = json.dumps({"deviceProperties": [{"name": "H100"}], "traceEvents": EVENTS[::-1]}, indent=1)
HANDWRITTEN = """\
scatter_0 = async_compile.triton('scatter', '''
@triton_heuristics.user_autotune(configs=[])
@triton.jit
def scatter(index, out_ptr_of_earlier, Y, Z,
            BLOCK: tl.constexpr):
    at = tl.load(index + tl.arange(0, BLOCK))
    row = Y + at
    tl.store(row, tl.load(out_ptr_of_earlier + at))
    finish(Z)
''', device_str='cuda')
def call(args):
    arg0_1, arg1_1 = args
    buf0 = empty_strided_cuda((8, ), (1, ), torch.float32)
    extern_kernels.mm(arg0_1, arg0_1, out=buf0)
    buf1 = empty_strided_cuda((2, ), (1, ), torch.float32)
    scatter_0.run(ARGUMENTS, stream=stream0)
    buf2 = extern_kernels.convolution(arg1_1)
    buf3 = extern_kernels.convolution(buf1)
    buf4 = extern_kernels.convolution(arg0_1)
    return (buf2, buf3, buf4)
"""
FIRST = int(os.environ.get("FUSELENS_FUZZ_FIRST", 0))
INPUTS = int(os.environ.get("FUSELENS_FUZZ_INPUTS", 300))


def names_of(fusion, ops):
    return [fusion["ops"][op]["name"] for op in ops]


class DumpTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text):
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def run_fuselens(self, *words, code=0):
        done = subprocess.run([PREFIX / "bin/fuselens", *words], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done

    def inspect(self, file, *compared):
        options = [word for name in compared for word in ("--compare", name)]
        self.printed = self.run_fuselens("inspect", file, "--no-compile", "--json", *options).stdout
        return json.loads(self.printed)["fusions"]


class ReadingTest(DumpTest):
    def assert_is_pad_sum(self, fusion):
        theirs = fusion["others"]["nvfuser"]
        resize, reduction = theirs["segments"]
        self.assertEqual((resize["scheduler"], reduction["scheduler"]), ("resize", "reduction"))
        self.assertEqual(names_of(fusion, resize["ops"]).count("pad"), 3)
        self.assertEqual(names_of(fusion, reduction["ops"]), ["sum", "cast"])
        self.assertEqual([s["kernels"][0]["grid"] for s in theirs["segments"]], [[76800, 1, 1], [75, 7, 1]])
        self.assertIn("void nvfuser_reduction_f0_c1_r0_g0(", reduction["kernels"][0]["source"])
        (cut,) = theirs["cuts"]
        self.assertEqual((names_of(fusion, cut["values"]), cut["bytes"]), (["add"], 16 * 512 * 4800 * 4))
        self.assertIn("reduction scheduler refuses: “T20, input of PadOp must be fusion input”", cut["reason"])

    def test_a_log_opens_alone_and_beside_its_script_however_it_was_saved(self):
        stamped = "".join(f"[rank0] 12:00:{n % 60}.{n} {line}\n" for n, line in enumerate(LOG.splitlines()))
        for text in (LOG, stamped, LOG.replace("\n", "\r\n").encode("utf-16")):
            self.write("a.log", text)
            self.assert_is_pad_sum(*self.inspect("a.log"))
            self.assert_is_pad_sum(*self.inspect(PAD_SUM, "a.log"))

    def test_interleaved_ranks_and_stray_lines_change_nothing(self):
        def summary(text):
            return repr([(each.segments, each.launches, each.launch_count, each.notes) for each in read_dumps(text)])

        for text in (LOG, OUTPUT_CODE, ROWS + ROWS.replace(" 1,0", " 2,0")):
            ranks = "".join(f"[rank{rank}]: {line}\n" for line in text.splitlines() for rank in (0, 1))
            self.assertEqual(summary(ranks), summary(text))
        warned = re.sub(r"(?m)^( +triton_red\w+\.run|def triton_)", r"W0301 token=made_up_4711\n\1", OUTPUT_CODE)
        self.assertEqual((warned.count("made_up"), summary(warned)), (3, summary(OUTPUT_CODE)))

    def test_older_logs_have_no_group_ids_and_give_dtypes_only_in_lists(self):
        of_2024 = re.sub(r"group id.*\n", "", re.sub(r"(T\d+_[gl])_\w+\[([^\]]*)\]", r"\1[ \2 ]", LOG))
        of_2023 = re.sub(r"(?m)^  (T.*\] \w+)$", r"\1", re.sub(r"nvfuser_\w+_g(\d)", r"kernel\1", of_2024))
        for text in (of_2024, of_2023):
            theirs = self.inspect(PAD_SUM, self.write("a.log", text))[0]["others"]["nvfuser"]
            found = [
                (s["scheduler"], s["kernels"][0]["name"][-1], s["kernels"][0]["grid"][0]) for s in theirs["segments"]
            ]
            self.assertEqual(found, [("resize", "1", 76800), ("reduction", "0", 75)])
            self.assertEqual(theirs["cuts"][0]["bytes"], 16 * 512 * 4800 * 4)

    def test_a_dump_that_is_cut_short_says_so_and_guesses_nothing(self):
        (tail,) = read_dumps(LOG[LOG.index("g{(reduction)") :])
        self.assertEqual([segment.kernel.grid for segment in tail.segments], [None, None])
        listed = LOG.replace("Segmented_Fusion{", "Segmented_Fusion{\ngroups:\n  resize{0, 4}\n  reduction{17}\nedges:")
        (head,) = read_dumps(listed[: listed.index("g{(reduction)")])
        self.assertEqual([segment.scheduler for segment in head.segments], ["resize", "reduction"])
        for recording in (head, tail):
            self.assertIn("lacks some or all of nvFuser's segments", recording.notes[-1])
        (module,) = read_dumps(OUTPUT_CODE[: re.search(r"triton_red\w+\.run", OUTPUT_CODE).start()])
        self.assertEqual((module.launch_count, "cut short" in module.notes[0]), (None, True))

    def test_the_segmenters_log_alone_gives_its_refusals(self):
        refusals = LOG[LOG.index("Scheduler _") : LOG.index("Inputs:")]
        self.write("a.log", f"***Runtime***: Try to schedule fusion un-segmented:\n{refusals}")
        self.assertIn(
            "resize scheduler refuses: “No support", self.inspect("a.log")[0]["others"]["nvfuser"]["notes"][0]
        )

    def test_dumps_in_an_issue_are_picked_up_and_its_other_lines_are_not_shared(self):
        noisy = LOG.replace("inputs:\n", "token=made_up_4711\ninputs:\n")
        issue = f"Why two?\n```python\n{PAD_SUM.read_text()}```\nThe dump:\n```\n{noisy}```\n```\n{ROWS}```\n"
        (fusion,) = self.inspect(self.write("issue.md", issue))
        self.assert_is_pad_sum(fusion)
        self.assertEqual(fusion["others"]["nvfuser:issue.md"]["launches"], 3)
        self.assertNotIn("made_up_4711", self.printed)

    def test_an_exported_page_has_the_dump_as_text(self):
        self.write("a.log", LOG.replace("must be fusion input", "<img src=x>").replace("i0;", "</pre><img src=x>"))
        self.run_fuselens("export", PAD_SUM, "--compare", "a.log", "--format", "html", "-o", "a.html")
        page = (self.folder / "a.html").read_text()
        self.assertEqual(("PadOp &lt;img src=x" in page, "<img src=x" in page), (True, False))

    def test_a_log_of_several_fusions_gives_each(self):
        second = LOG[LOG.index("Segmented_Fusion{") :].replace("_f0_", "_f1_")
        self.assertEqual(len(self.inspect(self.write("two.log", LOG + second))), 2)

    def test_launches_are_given_out_breadth_first_by_group_id_and_not_as_the_groups_are_listed(self):
        def group(number, read):
            operand, result = f"T{read}_g_float[iS0{{8}}]", f"T{10 + number}_g_float[iS0{{8}}]"
            heading = f"g{{(pointwise)\ngroup id: {number}\ninputs:\n  {operand}\noutputs:\n  {result}\n"
            return f"{heading}{result} = -{operand};\n(1)\n}}\n"

        launch = LOG.splitlines()[-2] + "\n"
        text = "Segmented_Fusion{\n" + group(2, 0) + group(0, 12) + group(1, 1)
        text += "".join(launch.replace("76800", str(blocks)) for blocks in (1, 2, 3))
        (fusion,) = self.inspect(self.write("a.log", text))
        segments = fusion["others"]["nvfuser"]["segments"]
        launched = [(fusion["ops"][s["ops"][0]]["variable"], s["kernels"][0]["grid"][0]) for s in segments]
        self.assertEqual(launched, [("T11", 1), ("T12", 2), ("T10", 3)])

    def test_a_cut_at_a_multiply_that_fuselens_contracts_lists_the_multiplys_operand(self):
        def group(number, reads, write, *expressions):
            text = "\n".join(["inputs:", *reads, "outputs:", write, *(f"{each};\n(1)" for each in expressions)])
            text = re.sub(r"(?m)^(T\d)$", r"  \1", text)
            return f"g{{(pointwise)\ngroup id: {number}\n" + re.sub(r"T\d", r"\g<0>_g_float[iS0{8}]", text) + "\n}\n"

        script = (
            "def scaled(fd):\n"
            "    x = fd.define_tensor(shape=[8], contiguity=[True], dtype=DataType.Float)\n"
            "    fd.add_output(fd.ops.add(fd.ops.mul(fd.ops.exp(x), 3.0), x))\n"
        )
        log = "Segmented_Fusion{\n" + group(0, ["T0"], "T2", "T1 = expf(T0)", "T2 = T1 * double(3)")
        log += group(1, ["T0", "T2"], "T3", "T3 = T2 + T0")
        (fusion,) = self.inspect(self.write("scaled.py", script), self.write("a.log", log))
        self.assertNotIn("mul", [op["name"] for op in fusion["ops"]])
        theirs = fusion["others"]["nvfuser"]
        self.assertEqual(names_of(fusion, theirs["cuts"][0]["values"]), ["exp"])
        self.assertEqual(names_of(fusion, theirs["segments"][0]["writes"]), ["exp"])

    def test_a_missing_part_is_named_with_the_command_that_records_it(self):
        (fusion,) = self.inspect(PAD_SUM, self.write("a.log", LOG[LOG.index("======= Codegen") :]))
        theirs = fusion["others"]["nvfuser"]
        self.assertEqual([(s["ops"], "grid" in s["kernels"][0]) for s in theirs["segments"]], [([], False)] * 2)
        self.assertRegex(theirs["notes"][-1], "lacks .*segments.*NVFUSER_DUMP=segmented_fusion,")

    def test_the_dump_of_another_fusion_is_not_matched(self):
        theirs = self.inspect(CENTRED, self.write("a.log", LOG))[0]["others"]["nvfuser"]
        self.assertEqual([segment["ops"] for segment in theirs["segments"]], [[], []])
        self.assertIn("another fusion", theirs["notes"][0])

    def test_inductors_output_is_matched_and_timed_by_a_trace_but_never_run(self):
        self.write("output_code.py", OUTPUT_CODE)
        self.write("trace.json", TRACE)
        for files in (["output_code.py", "trace.json"], [CENTRED, "output_code.py", "trace.json"]):
            (fusion,) = self.inspect(*files)
            ((compiler, theirs),) = fusion["others"].items()
            first, second = theirs["segments"]
            self.assertEqual(
                (compiler, first["scheduler"], second["scheduler"]), ("inductor", "persistent", "reduction")
            )
            self.assertEqual(names_of(fusion, first["ops"]), ["cast", "exp", "sum"])
            self.assertLessEqual({"exp", "reciprocal", "mul", "sum"}, {*names_of(fusion, second["ops"])})
            self.assertEqual([(names_of(fusion, c["values"]), c["bytes"]) for c in theirs["cuts"]], [(["sum"], 16384)])
            self.assertEqual(second["kernels"][0]["grid"], [5, 1, 1])
            self.assertEqual(fusion["timings"]["torch_compile"]["samples_us"], [8, 12, 16])
            self.assertNotRegex(self.printed, "someone|it was run")
        self.assertIn("no script to run", self.run_fuselens("check", "output_code.py", code=2).stderr)

    def test_a_handwritten_kernel_has_its_cuts_however_it_is_launched(self):
        for arguments in ("arg0_1, buf0, arg1_1, buf1, 1", "Z=buf1, Y=arg1_1, out_ptr_of_earlier=buf0, index=arg0_1"):
            text = HANDWRITTEN.replace("ARGUMENTS", arguments)
            for saved in (text, read_dumps(text)[0].dump):
                cuts = self.inspect(self.write("output_code.py", saved))[0]["others"]["inductor"]["cuts"]
                found = [(cut["from"], cut["to"], cut.get("bytes")) for cut in cuts]
                self.assertEqual(found, [(0, 1, 32), (1, 2, None), (1, 3, 8)])

    def test_a_profile_in_markdown_is_read_as_the_clean_file_is(self):
        def shown(*files):
            (fusion,) = self.inspect(*files)
            return [theirs["segments"] for theirs in fusion["others"].values()], fusion["time_us"]

        for name, text in (("a.json", TRACE), ("a.txt", ROWS), ("a.csv", CSV)):
            fenced = f"It is slow:\n\n```{name[2:]}\n{text}\n```\nWhy?\n"
            alone, beside = shown(self.write(name, text)), shown(CENTRED, name)
            self.assertEqual([shown(self.write(file, fenced)) for file in ("a.md", name)], [alone] * 2)
            self.assertEqual(shown(self.write("a.md", f"```python\n{CENTRED.read_text()}```\n{fenced}")), beside)

    def test_an_excerpt_of_a_trace_is_an_error_alone_and_a_note_beside_a_script(self):
        excerpt = f"See\n```json\n{TRACE[:200]}\n```\n"
        said = self.run_fuselens("inspect", self.write("a.md", excerpt), code=2).stderr
        self.assertIn("a.md:17: the trace is not valid JSON: it is cut short", said)
        (fusion,) = self.inspect(self.write("a.md", f"{excerpt}```python\n{CENTRED.read_text()}```\n"))
        self.assertRegex(fusion["others"]["trace"]["notes"][0], "Line 17 .* cut short")

    def test_a_trace_may_be_compressed(self):
        (fusion,) = self.inspect(self.write("step.pt.trace.json.gz", gzip.compress(TRACE.encode())))
        self.assertEqual(
            (fusion["others"]["inductor"]["launches"], fusion["others"]["inductor"]["device"]), (2, "H100")
        )

    def test_rows_of_nsys_as_a_table_and_as_csv(self):
        quoted = "\n".join(";".join(f'"{cell}"' for cell in row) for row in csv.reader(CSV.splitlines()))
        for text in (ROWS, ROWS.replace("[CUDA", "\x1b[1m[CUDA"), CSV, quoted):
            (fusion,) = self.inspect(self.write("rows.txt", text))
            times = [activity["samples_us"][0] for activity in fusion["timings"]["nvfuser"]["activities"]]
            self.assertEqual([round(time, 2) for time in times], [32.16, 1.2, 288])
            kernel = fusion["others"]["nvfuser"]["segments"][2]["kernels"][0]
            self.assertEqual((kernel["grid"], kernel["block"], kernel["registers"]), ([38, 22, 1], [64, 8, 1], 64))

    def test_a_damaged_launch_is_left_out_with_a_note(self):
        trace = TRACE.replace('"ts": 5', '"ts": null')
        for whole, broken in ((TRACE, trace), (ROWS, ROWS.replace("32,160", "n/a")), (CSV, CSV.replace("32160", "?"))):
            self.assertEqual(read_dumps(whole)[0].notes, [])
            self.assertIn("leave out 1 launch that could not be read", read_dumps(broken)[0].notes[0])

    def test_the_quickest_of_very_many_kernels_share_a_row_and_keep_their_time(self):
        events = [EVENTS[0] | {"name": f"kernel_{at}", "ts": at, "dur": at} for at in range(1200)]
        (fusion,) = self.inspect(self.write("trace.json", json.dumps({"traceEvents": events})))
        theirs = fusion["others"]["trace"]
        self.assertEqual((theirs["launches"], len(theirs["segments"])), (1200, 1000))
        self.assertEqual(theirs["segments"][-1]["library_call"], "the 201 quickest kernels")
        self.assertEqual(fusion["time_us"]["trace"], sum(range(1200)))

    def test_a_file_that_cannot_be_read_is_named_with_the_cause(self):
        os.truncate(self.folder / self.write("large.log", ""), MAX_DUMP_BYTES + 1)
        causes = {
            "large.log": "large.log: it is larger than 256 MiB",
            self.write("cut.json", TRACE[:200]): "cut.json:15: the trace is not valid JSON: it is cut short",
            self.write("cpu.json", '{"traceEvents": []}'): "cpu.json: the trace holds no GPU kernel",
            self.write("notes.txt", "Nothing here.\n"): "notes.txt: it holds no segments or kernels",
        }
        for name, cause in causes.items():
            self.assertIn(
                cause, self.run_fuselens("inspect", CENTRED, "--no-compile", "--compare", name, code=2).stderr
            )


def damaged(seed):
    dice = random.Random(seed)
    lines = dice.choice([LOG, LOG, OUTPUT_CODE, OUTPUT_CODE, ROWS, CSV, TRACE, HANDWRITTEN]).split("\n")
    parts = [*"[](){}%,\"'\0²٣ -", "9" * 30, "9" * 5000, "(" * 500, "1e999", "null", "T16_g[", " = ", "\\ud800", "buf0"]
    for _ in range(dice.randint(1, 8)):
        number, other = dice.randrange(len(lines)), dice.choice(lines)
        line, column = lines[number], dice.randint(0, len(lines[number]))
        inserted = line[:column] + dice.choice(parts) + line[column + dice.randint(0, 3) :]
        lines[number] = dice.choice([inserted, inserted, line[:column], line[column:], "", other, f"{other}\n{line}"])
    return "\n".join(lines)


class RecordedRunTest(DumpTest):
    def test_the_sample_answers_why_nvfuser_cuts_and_its_dump_can_be_read_again(self):
        (fusion,) = self.inspect(ROOT / "samples/recorded/pad_sum_on_h100.json")
        theirs = fusion["others"]["nvfuser"]
        (again,) = read_dumps(theirs["dumps"]["NVFUSER_DUMP"])
        self.assertEqual([segment.scheduler for segment in again.segments], ["resize", "reduction"])
        self.assertEqual([cut.reason for cut in again.cuts], [cut["reason"] for cut in theirs["cuts"]])

    def test_a_dump_beside_a_recorded_run_leaves_its_times_alone(self):
        (fusion,) = self.inspect(ROOT / "samples/recorded/pad_sum_on_h100.json", self.write("old.txt", ROWS))
        self.assertEqual([*fusion["others"]], ["inductor", "nvfuser", "nvfuser:old.txt"])
        self.assertLessEqual({"fuselens", "nvfuser", "nvfuser:old.txt"}, fusion["time_us"].keys())


class FuzzTest(DumpTest):
    def test_a_damaged_dump_gives_a_valid_report_or_a_clear_error(self):
        outlines = [*self.inspect(PAD_SUM), *self.inspect(CENTRED)]
        fusions = []
        for seed in range(FIRST, FIRST + INPUTS):
            with self.subTest(seed=seed):
                try:
                    fusions += answers_to(outlines, [("a", recording) for recording in read_dumps(damaged(seed))])
                except FuselensError as error:
                    self.assertIn("the trace", error.message)
        read = [fusion for fusion in fusions if fusion["others"]]
        self.assertGreater(len(read), INPUTS // 2)
        # The program validates every index and time in a Report that it opens.
        report = json.dumps({"schema": 1, "fusions": read}, ensure_ascii=False).encode(errors="replace")
        self.run_fuselens("inspect", self.write("all.json", report), "--verbose")


if __name__ == "__main__":
    unittest.main()
