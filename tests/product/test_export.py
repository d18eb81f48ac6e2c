"""The exports of findings."""

import html.parser
import json
import re
import subprocess
import unittest
from xml.etree import ElementTree

from user import FUSION, ROOT, UserTest

RECORDED = ROOT / "samples/recorded/recorded_on_h100.json"
AWKWARD = "a\"b'c<script>x</script>&amp; */ \\N ``` [l](u) | \n# --> \\"

EXACT = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    x = fd.define_tensor(shape=[-1, -1], contiguity=[False, False], dtype=DataType.Float, stride_order=[0, 1])
    seed, offset = fd.define_scalar(None, dtype=DataType.Int), fd.define_scalar(12, dtype=DataType.Int)
    draws = fd.ops.rand_like(x, rng_seed=seed, rng_offset=offset)
    y = fd.ops.mul(fd.ops.add(x, draws), fd.define_scalar(0.1 + 0.2))
    fd.add_output(fd.ops.sum(fd.ops.segment_set(y), dims=[0]))
torch.manual_seed(41)
fd.execute([torch.randn(999, device="cuda").as_strided((5, 7), (2, 20), 3), 123456789012345])
"""

HANDED_OVER = """\
import torch
from nvfuser import FusionDefinition, DataType
with FusionDefinition() as fd:
    table, place = (fd.define_tensor(shape=[700, 8], contiguity=[True, True]) for _ in range(2))
    index = fd.define_tensor(shape=[700, 8], contiguity=[True, True], dtype=DataType.Int)
    picked = fd.ops.gather(table, fd.ops.segment_set(fd.ops.abs(index)), 0)
    fd.add_output(fd.ops.exp(picked), alias_input=place)
fd.execute([torch.randn(700, 8), torch.randn(700, 8), torch.randint(0, 700, (700, 8))])
"""


def unnamed_ops(fusion):
    """The IR with positions for names, since a repro gives each turn of a loop a variable of its own."""
    positions, lines = {}, []
    for op in fusion["ops"]:
        name, _, rest = op["text"].partition(": ")
        lines.append(re.sub(r"(?<=[( ])[^(), ]+(?=[,)])", lambda word: positions.get(word[0], word[0]), rest))
        positions[name] = f"@{len(lines)}"
    return lines


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


class Exports(UserTest):
    def export(self, source, form, *options):
        out = self.call("fuselens", "export", source, "--format", form, "-o", form, "-f", "--json", *options).stdout
        return [self.home / path for path in json.loads(out)]

    def inspect(self, *paths):
        out = self.call("fuselens", "inspect", "--no-compile", "--json", *paths).stdout
        return [json.loads(text) for text in (out.splitlines() if len(paths) > 1 else [out])]

    def test_every_samples_repro_reads_back_as_the_same_graph(self):
        samples = [path for path in sorted(ROOT.glob("samples/**/*.py")) if "FusionDefinition" in path.read_text()]
        for sample in samples:
            self.call("fuselens", "export", sample, "--format", "repro", "-o", f"again/{sample.name}")
        before, after = self.inspect(*samples), self.inspect(*(f"again/{sample.name}" for sample in samples))

        def essence(reports):
            fusions = {report["script_path"].rpartition("/")[2]: report["fusions"][0] for report in reports}
            return {
                name: (unnamed_ops(fusion), fusion["outputs"], fusion["source"]["inputs"])
                for name, fusion in fusions.items()
            }

        self.assertGreaterEqual(len(before), 24)
        self.assertEqual(essence(after), essence(before))

    def test_a_repro_of_the_whole_or_a_segment_keeps_strides_offsets_seeds_and_constants(self):
        self.write("exact.py", EXACT)
        for options in ([], ["--segment", "0"]):
            (path,) = self.export("exact.py", "repro", *options)
            for part in (".as_strided((5, 7), (2, 20), 3)", "123456789012345", "define_scalar(12,", "rng_seed="):
                self.assertIn(part, path.read_text())
            self.assertIn("torch.manual_seed(41)\n", path.read_text())
            self.assertIn("0.30000001192092896" if options else "0.30000000000000004", path.read_text())
            self.assertEqual(self.inspect(path)[0]["fusions"][0]["launches"], 1 if options else 2)
        refused = self.call("fuselens export exact.py --format repro --segment 2 -o x", code=2)
        self.assertIn("has 2 segments", refused.stderr)

    def test_a_segments_repro_writes_in_place_and_indexes_the_whole_axis(self):
        self.write("f.py", HANDED_OVER)
        (path,) = self.export("f.py", "repro", "--segment", "1")
        self.assertIn("alias_input=", path.read_text())
        fusion = self.inspect(path)[0]["fusions"][0]
        self.assertEqual(fusion["launches"], 1)
        indices = [storage for storage in fusion["source"]["storages"] if storage["type"] == "Int"]
        self.assertEqual([(storage["first"], storage["second"]) for storage in indices], [(0, 700)])

    def test_a_name_that_is_meant_for_a_file_never_becomes_a_folder(self):
        self.write("f.py", FUSION)
        self.write("two.py", FUSION + EXACT)
        for words, reason in [
            ("f.py -o x.html", "choose html"),
            ("f.py --format svg -o x.dot", "choose dot"),
            ("two.py --format repro -o x.py", "there are 2 fusions"),
            ("f.py --format markdown -o -", "not printed"),
        ]:
            self.assertIn(reason, self.call(f"fuselens export {words}", code=2).stderr)
        self.assertEqual([*self.home.glob("x.*"), *self.home.glob("-")], [])

    def test_only_an_earlier_export_is_replaced_and_only_with_force(self):
        self.write("f.py", FUSION)
        mine = self.write("out/main.cpp", "mine")
        self.assertIn("main.cpp: it exists", self.call("fuselens export f.py -o out --force", code=2).stderr)
        self.assertEqual([path.read_text() for path in mine.parent.iterdir()], ["mine"])
        self.call("fuselens export f.py --format repro -o f.py --force", code=2)
        self.assertEqual((self.home / "f.py").read_text(), FUSION)
        for form in ("cuda", "ptx", "stages", "svg", "dot", "html", "markdown", "trace", "repro"):
            with self.subTest(form):
                self.assertEqual(self.export("f.py", form), self.export("f.py", form))
        self.assertIn("--force", self.call("fuselens export f.py -o cuda", code=2).stderr)

    def test_ptx_and_cubins_come_with_a_manifest(self):
        self.write("f.py", FUSION)
        (kernel,) = self.inspect("f.py")[0]["fusions"][0]["segments"][0]["kernels"]
        for form, mark in (("ptx", b".entry " + kernel["name"].encode()), ("cubin", b"\x7fELF")):
            self.export("f.py", form)
            (launch,) = json.loads((self.home / form / "manifest.json").read_text())["launches"]
            self.assertEqual([launch["grid"], launch["block"]], [kernel["grid"], kernel["block"]])
            self.assertIn(mark, (self.home / form / launch["file"]).read_bytes())

    def test_a_trace_holds_every_launch_end_to_end(self):
        fusion = json.loads(RECORDED.read_text())["fusions"][0]
        (path,) = self.export(RECORDED, "trace", "--fusion", "0")
        events = json.loads(path.read_text())["traceEvents"]
        tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == tracks["GPU: eager"]]
        self.assertEqual([s["name"] for s in slices], [a["name"] for a in fusion["timings"]["eager"]["activities"]])
        for earlier, later in zip(slices, slices[1:], strict=False):
            self.assertAlmostEqual(earlier["ts"] + earlier["dur"], later["ts"])
        self.assertAlmostEqual(sum(s["dur"] for s in slices) / fusion["time_us"]["eager"], 1, delta=0.05)

    def test_another_compilers_work_is_shown_under_its_name(self):
        report = json.loads(RECORDED.read_text())
        fusion = report["fusions"][0]
        kernel = {"name": "nvfuser_g0", "source": "__global__ void nvfuser_g0() { /* <b> */ }"}
        segment = {"scheduler": "resize", "ops": list(range(len(fusion["ops"]))), "kernels": [kernel]}
        fusion["others"] = {"nvfuser": {"launches": 1, "segments": [segment], "check": {"verdict": "wrong"}}}
        source = self.write("report.json", json.dumps(report))
        page = Page(self.export(source, "html")[0].read_text())
        self.assertIn("checked", page.attributes)
        for text in (page.text, self.call("fuselens inspect report.json --cuda").stdout):
            for part in ("nvFuser: 1 launch, wrong results.", "Only Fuselens cuts after", kernel["source"]):
                self.assertIn(part, text)
            self.assertIn("except under another compiler's name", text)
        self.assertIn("| Fused by |", self.export(source, "markdown")[0].read_text())

    def test_awkward_names_and_paths_stay_text_in_every_format(self):
        report = json.loads(RECORDED.read_text())
        fusion = report["fusions"][0]
        report.update(script_path=f"/tmp/{AWKWARD.replace('/', '')}.py", script_text=AWKWARD, fusions=[fusion])
        fusion["name"] = fusion["source"]["definition"]["name"] = AWKWARD
        fusion["notes"] = [AWKWARD]
        fusion["timings"]["eager"]["activities"][0]["name"] = AWKWARD
        for op in fusion["ops"]:
            op["variable"] = AWKWARD
        source = self.write("report.json", json.dumps(report))
        on_one_line = AWKWARD.replace("\n", " ")

        page = Page(self.export(source, "html")[0].read_text())
        self.assertIn(AWKWARD, page.text)
        self.assertFalse({"script", "link", "img"} & page.tags or {"src", "href"} & page.attributes)
        self.assertIn("svg", page.tags)

        picture = ElementTree.parse(self.export(source, "svg")[0]).getroot()
        self.assertEqual(picture[0].text, AWKWARD)

        dot = self.export(source, "dot")[0].read_text()
        labels = re.findall(r'"((?:[^"\\]|\\.)*)"', dot)
        self.assertEqual(html.unescape(re.sub(r"\\(.)", r"\1", labels[0].split("\\n")[0])), on_one_line)
        self.assertNotIn("script", re.sub(r'"(?:[^"\\]|\\.)*"', "", dot))

        markdown = self.export(source, "markdown")[0].read_text()
        self.assertNotRegex(markdown, r"(?<!\\)<script|(?<!\\)\[l|\n# ")
        self.assertEqual(markdown.count("```"), 2)

        self.assertIn(
            AWKWARD, [e["name"] for e in json.loads(self.export(source, "trace")[0].read_text())["traceEvents"]]
        )
        self.assertNotIn("script", self.export(source, "repro")[0].read_text())

        for path in self.export(source, "cuda"):
            self.assertEqual("<script>" in path.read_text(), path.name == "manifest.json")
        self.assertEqual(json.loads((self.home / "cuda/manifest.json").read_text())["fusion"], AWKWARD)
        made = subprocess.run(["find", ".", "-type", "f"], cwd=self.home, capture_output=True, text=True, check=True)
        self.assertRegex(made.stdout, r"\A[\w./\n-]+\Z")


if __name__ == "__main__":
    unittest.main()
