"""Installs a man page and bash's completion, written from the program's own help: manual.py PROGRAM PREFIX"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

# A name, then two spaces or the next line, then what it does.
ENTRY = re.compile(r"^  (\S+(?: \S+)*)(?:\n? {2,}(\S.*))?$", re.MULTILINE)
# A group's options are indented further, under lines of its own.
GROUP = re.compile(r"^\[Option Group: .*?^  Options:\n((?:    [^\n]*\n)+)", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^(\w[\w ]*):$", re.MULTILINE)

MAN_HEAD = """\
.TH FUSELENS 1 "" "{version}" "User Commands"
.ad l
.SH NAME
fuselens \\- inspect, check and profile GPU fusions
"""
MAN_TAIL = """\
.SH FILES
.TP
.I ~/.local/share/fuselens/runs.db
The results database; it follows XDG_DATA_HOME.
.TP
.I ~/.cache/fuselens
Compiled kernels, and what tune has found; it follows XDG_CACHE_HOME.
.SH SEE ALSO
The manual, in share/doc/fuselens under the prefix where Fuselens is installed.
Start with docs/walkthrough.md there. Its samples are in share/fuselens/samples.
"""
COMPLETION = """\
# bash completion for fuselens. What is neither a command, an option nor a choice is completed as a file.
_fuselens() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} word command= commands='{commands}' options='{options}' choices=
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        case $word in
{option_cases}
        *) continue ;;
        esac
        command=$word commands=
        break
    done
    case $command:${{COMP_WORDS[COMP_CWORD-1]}} in
{choice_cases}
    *) [[ $current == -* ]] && choices=$options || choices=$commands ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
    if [[ $choices == "$commands" && ${{#COMPREPLY[@]}} -gt 0 ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -f -- "$current")
    fi
}}
complete -o default -F _fuselens fuselens
"""


@dataclass
class Help:
    summary: str
    usage: str
    footer: str
    arguments: list[tuple[str, str]] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)

    def options(self) -> str:
        names = [name.split(" ")[0] for name, _ in self.arguments if name.startswith("-")]
        return " ".join(names).replace(",", " ")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def parse(text: str) -> Help:
    text = GROUP.sub(lambda group: re.sub(r"(?m)^  ", "", group[1]), text)
    head, *sections = HEADING.split(text)
    summary, _, usage = head.partition("Usage: ")
    usage = "fuselens" + usage.partition("fuselens")[2]
    found = Help(summary.strip(), usage.strip(), sections[-1].partition("\n\n")[2].strip())
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading == "Subcommands":
            found.commands = [name for name, _ in ENTRY.findall(body)]
        else:
            found.arguments += ENTRY.findall(body)
    return found


def roff(text: str) -> str:
    return "\\&" + " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-")


def man_page(version: str, main: Help, commands: dict[str, Help]) -> str:
    def entries(page: Help) -> list[str]:
        listed = [(name, text) for name, text in page.arguments if "--help" not in name]
        return [f".TP\n\\fB{roff(name)}\\fR\n{roff(text)}" for name, text in listed]

    parts = [".SH SYNOPSIS", roff(main.usage), ".SH DESCRIPTION", roff(main.summary), ".SH OPTIONS", *entries(main)]
    parts.append(".SH COMMANDS")
    for page in commands.values():
        parts += [f".SS {roff(page.usage)}", roff(page.summary), *entries(page)]
    parts += [".SH EXIT STATUS", roff(main.footer)]
    return MAN_HEAD.format(version=version) + "\n".join(parts) + "\n" + MAN_TAIL


def completion(main: Help, commands: dict[str, Help]) -> str:
    cases = []
    # An option such as --against has other choices in each command.
    for command, page in {"": main, **commands}.items():
        for name, _ in page.arguments:
            options, _, value = name.partition(" ")
            choices = value[1:-1].replace(",", " ") if value.startswith("{") else ""
            if value and options.startswith("-"):
                patterns = " | ".join(f"{command}:{option}" for option in options.split(","))
                cases.append(f"    {patterns}) choices='{choices}' ;;")
    return COMPLETION.format(
        commands=" ".join(commands),
        options=main.options(),
        option_cases="\n".join(f"        {name}) options='{page.options()}' ;;" for name, page in commands.items()),
        choice_cases="\n".join(cases),
    )


def install(program: str, prefix: str) -> None:
    main = parse(output_of(program, "--help"))
    commands = {name: parse(output_of(program, name, "--help")) for name in main.commands}
    files = {
        "share/man/man1/fuselens.1": man_page(output_of(program, "--version").strip(), main, commands),
        "share/bash-completion/completions/fuselens": completion(main, commands),
    }
    for name, text in files.items():
        Path(prefix, name).parent.mkdir(parents=True, exist_ok=True)
        Path(prefix, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    install(*sys.argv[1:])
