"""What Fuselens starts in a child process: `read`, `dumps`, `serve`, `run` or `survey`. It needs CPython 3.10."""

import os
import sys

USAGE = """usage: host.py read FILE --scratch FOLDER [--shape SPEC]... [--allow-read PATH]... [--real-torch]
                         [--pytorch] [--function NAME]
       host.py dumps SCRIPT [FILE...]
       host.py serve
       host.py run [--device cpu] FILE [ARGS...]
       host.py survey engine|pytorch"""
OLDEST_PYTHON = (3, 10)


def import_package() -> None:
    """The one that belongs to this file, whatever the interpreter has installed. No folder stays on a script's path."""
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    # It lies beside this file, or in a wheel around it.
    parent = folder if os.path.isdir(f"{folder}/fuselens") else os.path.normpath(f"{folder}/../../../..")
    sys.path.insert(0, parent)
    import fuselens  # noqa: F401

    del sys.path[0]


def main(arguments: "list[str]") -> int:
    if sys.version_info[:2] < OLDEST_PYTHON:
        print(f"Fuselens needs Python 3.10 or newer, not {sys.version.split()[0]}; see --python.", file=sys.stderr)
        return 3

    import_package()
    command = arguments[0] if arguments else ""
    if command == "read" and len(arguments) > 1:
        from fuselens.reader.main import read

        return read(arguments[1:])
    if command == "dumps" and len(arguments) > 1:
        from fuselens.dumps.files import import_dumps

        return import_dumps(arguments[1], arguments[2:])
    if command == "serve":
        from fuselens.serving.main import serve

        return serve()
    if command == "run" and len(arguments) > 1:
        from fuselens.running.main import run

        return run(arguments[1:])
    if command == "survey" and len(arguments) == 2:
        from fuselens.survey import survey

        return survey(arguments[1])
    print(USAGE, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
