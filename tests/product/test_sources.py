"""What neither the compiler nor the linker checks of the sources."""

import re
import unittest
from collections import defaultdict

from user import ROOT

UNNAMED_NAMESPACE = re.compile(r"^namespace \{.*?^\} // namespace$", re.MULTILINE | re.DOTALL)
NAMESPACE = re.compile(r"^namespace (\S+) \{", re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : [^{;]*)? \{", re.MULTILINE)


class SourcesTest(unittest.TestCase):
    def test_no_two_types_share_a_name(self):
        """The linker would silently use one type's inline functions on the other."""
        files = defaultdict(list)
        for folder in ("app", "engine", "importers", "tests", "views"):
            for path in (*ROOT.glob(f"{folder}/**/*.h"), *ROOT.glob(f"{folder}/**/*.cpp")):
                text = UNNAMED_NAMESPACE.sub("", path.read_text(encoding="utf-8"))
                for name in DEFINITION.findall(text):
                    files[(*NAMESPACE.findall(text)[:1], name)].append(path.name)
        self.assertEqual(files["fuselens", "Graph"], ["graph.h"])
        self.assertEqual({name: paths for name, paths in files.items() if len(paths) > 1}, {})


if __name__ == "__main__":
    unittest.main()
