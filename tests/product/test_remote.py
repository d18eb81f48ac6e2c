"""`--host`, through a real sshd."""

import json
import os
import pty
import signal
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from ssh_server import WHY_NO_SERVER, RemoteUserTest
from user import FUSION, PREFIX, processes_at_home, skip_all, wait_until

CHECK = ("fuselens", "check", "repro.py", "--device", "cpu")


def children_of(process):
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    return [child for child, parent in parents.items() if parent == process]


class RemoteTest(RemoteUserTest):
    def setUp(self):
        super().setUp()
        self.write("repro.py", FUSION)

    def complaint(self, host="me@there"):
        return self.call("fuselens", "inspect", "repro.py", "--host", host, code=3).stderr

    def assert_nothing_is_left(self):
        def left():
            return {**processes_at_home(self.home), **processes_at_home(self.remote_home)}

        self.assertTrue(wait_until(lambda: not left() and not children_of(self.server.pid)), left())

    def start_slow_job(self):
        """Returns once the remote runner is at work, which it would be for a minute."""
        self.install_remotely(PREFIX)
        python = self.write_program("it's a python", "exec sleep 60")
        job = self.start(*CHECK, "--host", "me@there", "--python", python)
        self.assertTrue(wait_until(lambda: "sleep 60 " in processes_at_home(self.remote_home).values()))
        return job

    def test_the_report_is_the_same_and_the_kernels_are_compiled_there(self):
        def report(*options):
            whole = json.loads(self.call(*CHECK, "--against", "none", "--json", *options).stdout)
            del whole["created_at"], whole["fusions"][0]["host_ms"], whole["fusions"][0]["compiles"]
            return whole

        self.install_remotely(PREFIX)
        remote = report("--host", "me@there")
        self.assertEqual([(home / ".cache").exists() for home in (self.home, self.remote_home)], [False, True])
        self.assertEqual(remote, report())
        self.assertEqual(remote["fusions"][0]["check"]["ran"], "interpreter")
        self.assert_nothing_is_left()

    def test_a_terminal_shows_the_remote_phases(self):
        self.install_remotely(PREFIX)
        ours, theirs = pty.openpty()
        command = ["fuselens", "inspect", "repro.py", "--host", "me@there"]
        environment = {**self.environment, "TERM": "xterm"}
        subprocess.run(command, cwd=self.home, env=environment, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # A terminal ends in an I/O error.
            while part := terminal.read(1 << 16):
                shown += part
        self.assertRegex(shown.decode(), "(?s)connecting to me@there….*segment….*compile…")

    @unittest.skipUnless((PREFIX / "bin/fuselens-gui").exists(), "the window was not built")
    def test_the_window_uses_the_host_in_its_settings(self):
        self.write(".config/fuselens/fuselens.conf", "[General]\nremote=me@there\n")
        said = self.call("fuselens repro.py --screenshot out.png").stderr
        if "cannot confine" in said:
            self.skipTest(said)
        self.assertIn("Fuselens is not installed on me@there", said)
        self.install_remotely(PREFIX)
        self.assertNotIn("repro.py:", self.call("fuselens repro.py --screenshot out.png").stderr)
        self.assertTrue((self.remote_home / ".cache/fuselens").exists())
        self.assert_nothing_is_left()

    def test_a_prefix_is_found_behind_a_talkative_shell(self):
        self.install_remotely(PREFIX, "it's $here")
        (self.remote_home / ".ssh").mkdir()
        (self.remote_home / ".ssh/rc").write_text("echo fuselens is welcome here; printf 'no newline'")
        for prefix in ("~/it's $here", self.remote_home / "it's $here"):
            self.assertRegex(self.call("fuselens", "doctor", "--host", f"me@there:{prefix}").stdout, "NVRTC +ok")

    def test_a_missing_install(self):
        if Path("/usr/bin/fuselens").exists():
            self.skipTest("Fuselens is installed for every user")
        self.assertRegex(self.complaint(), r"repro.py: Fuselens is not installed on me@there.*Install version \d")
        self.assert_nothing_is_left()

    def test_a_mismatched_or_broken_install(self):
        self.write_program("old/bin/fuselens", '[ "$1" = --version ] && echo fuselens 0.0.1 || cat')
        self.assertRegex(self.complaint(f"me@there:{self.home}/old"), r'has "fuselens 0.0.1", and this is version \d')
        self.write_program("old/bin/fuselens", "echo 'GLIBC_2.36 not found' >&2; exit 1")
        self.assertIn("code 1 before it started (GLIBC_2.36 not found)", self.complaint(f"me@there:{self.home}/old"))
        self.assert_nothing_is_left()

    def test_a_missing_remote_python(self):
        self.install_remotely(PREFIX)
        self.assertIn(
            "no Python at /absent", self.call(*CHECK, "--host", "there", "--python", "/absent", code=3).stderr
        )

    def test_a_login_that_is_refused(self):
        self.write("user_key.pub", "")
        self.assertRegex(self.complaint(), r"cannot connect to me@there \(.*Permission denied.*log in by key")

    def test_cancelling_leaves_no_process(self):
        job = self.start_slow_job()
        job.send_signal(signal.SIGINT)
        self.finish(job, code=-signal.SIGINT)
        self.assert_nothing_is_left()

    def test_a_time_out_leaves_no_process(self):
        job = self.start_slow_job()
        job.send_signal(signal.SIGALRM)
        self.assertIn("timed out after", self.finish(job, code=4).stderr)
        self.assert_nothing_is_left()

    def test_a_dropped_connection_is_named_and_leaves_no_process(self):
        job = self.start_slow_job()
        (session,) = children_of(self.server.pid)
        # Unless it is root's, the session's socket belongs to a second sshd below the first.
        servers = [child for child in children_of(session) if child not in processes_at_home(self.remote_home)]
        for server in (*servers, session):
            with suppress(ProcessLookupError):
                os.kill(server, signal.SIGKILL)
        said = self.finish(job, code=4).stderr
        self.assertIn("repro.py: the connection to me@there was lost (phase: starting the runner)", said)
        self.assert_nothing_is_left()


if __name__ == "__main__":
    if WHY_NO_SERVER:
        skip_all(WHY_NO_SERVER)
    unittest.main()
