"""The wheel's `fuselens` command. In a wheel the package's folder is also the prefix of the programs."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "fuselens")
    os.environ["FUSELENS_WHEEL_PYTHON"] = sys.executable
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
