"""The code that the README and the manual show."""

import re

from user import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
WALKTHROUGH = ROOT / "docs/walkthrough.md"
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_IN_A_SENTENCE = re.compile(r"`((?:fuselens |make |python3 |\.ci/|build/default/\w+/|[\w/]+\.sh\b)[^`]*)`")


def blocks(language):
    return [text for page in PAGES for kind, text in _BLOCK.findall(page.read_text()) if kind == language]


def commands():
    """Each once: the lines of shell blocks, without their comments, and then the commands within sentences.

    An indented line belongs to the one before it.
    """
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", " ").replace("\n ", "; ").splitlines()]
    lines += [line for page in PAGES for line in _IN_A_SENTENCE.findall(_BLOCK.sub("", page.read_text()))]
    return [line for line in dict.fromkeys(" ".join(re.sub(r"(^|\s)#.*", "", line).split()) for line in lines) if line]


def steps_of_walkthrough():
    """Each command in order, with the lines of the text block that follows it, if there is one."""
    steps = []
    for kind, text in _BLOCK.findall(WALKTHROUGH.read_text()):
        if kind == "sh":
            steps += [(command, []) for command in text.splitlines()]
        else:
            steps[-1][1].extend(text.splitlines())
    return steps


def installs_a_package(command):
    return "build/packages/" in command


def installing_command(suffix):
    (command,) = [command for command in commands() if installs_a_package(command) and suffix in command]
    return command
