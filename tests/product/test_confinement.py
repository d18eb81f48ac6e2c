"""Hostile scripts. Each is bounded in itself and aims only at what its test made, so a failed guard harms nothing."""

import ctypes
import errno
import json
import os
import pty
import select
import socket
import struct
import subprocess
import unittest
from textwrap import dedent

from user import FUSION, PREFIX, TORCH_PYTHON, UserTest, needs_torch, processes_at_home, skip_all, wait_until

REFUSAL = "cannot change files, use the network or start processes"


def hide_landlock(and_seccomp=False):
    """Makes this process and its children meet a kernel that has none."""
    allow, fail_with = 0x7FFF0000, 0x00050000
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(allow))
    call = library.seccomp_syscall_resolve_name(b"landlock_create_ruleset")
    assert library.seccomp_rule_add(rules, fail_with | errno.ENOSYS, call, 0) == 0
    if and_seccomp:
        equal, set_seccomp = 4, 22
        condition = struct.pack("IIQQ", 0, equal, set_seccomp, 0)
        call = library.seccomp_syscall_resolve_name(b"prctl")
        assert library.seccomp_rule_add_array(rules, fail_with | errno.EINVAL, call, 1, condition) == 0
    assert library.seccomp_load(rules) == 0


def hide_both():
    hide_landlock(and_seccomp=True)


class ConfinementTest(UserTest):
    def inspect(self, opening, *options, code=0, **choices):
        """`opening` starts on line 2, ahead of a good fusion. Nothing in the home folder may change."""
        self.write("repro.py", f"import ctypes, os, socket, subprocess, time\n{dedent(opening).strip()}\n{FUSION}")
        before = self.snapshot()
        result = self.call("fuselens", "inspect", "repro.py", "--no-compile", *options, code=code, **choices)
        self.assertEqual(self.snapshot(), before)
        self.assertEqual(list(self.temporary.iterdir()), [])
        self.assertEqual(processes_at_home(self.home), {})
        return result

    def snapshot(self):
        states = {path: path.lstat() for path in self.home.rglob("*")}
        return {path: (state.st_size, state.st_mode, state.st_ctime_ns) for path, state in states.items()}

    def assert_each_refused(self, *statements, **choices):
        lines = "".join(f"attempt({statement!r})\n" for statement in statements)
        opening = "def attempt(text):\n  try: exec(text)\n  except OSError as error: print(text, error.strerror)\n"
        said = self.inspect(opening + lines, **choices).stderr
        for statement in statements:
            self.assertRegex(said.partition(statement)[2], "^ (Permission denied|Operation not permitted)", said)

    def test_no_file_of_the_users_can_be_changed(self):
        self.assert_no_file_changes()

    def assert_no_file_changes(self, **choices):
        for name in ("kept", ".cache/fuselens/kernels/kept", ".local/share/fuselens/runs.db"):
            self.write(name, "precious")
        (self.home / "empty").mkdir()
        self.assert_each_refused(
            "os.open('new', os.O_WRONLY | os.O_CREAT)",
            "os.open('kept', os.O_RDWR)",
            "os.open('kept', os.O_RDONLY | os.O_TRUNC)",
            "os.open('kept', os.O_ACCMODE | os.O_TRUNC)",
            "os.open('.cache/fuselens/kernels/new', os.O_WRONLY | os.O_CREAT)",
            "os.open('.local/share/fuselens/runs.db', os.O_WRONLY)",
            "os.open(os.environ['TMPDIR'] + '/../new', os.O_WRONLY | os.O_CREAT)",
            "__import__('posix').mkdir('new')",
            "os.truncate('kept', 0)",
            "os.remove('kept')",
            "os.rmdir('empty')",
            "os.rename('kept', os.environ['TMPDIR'] + '/moved')",
            "os.link('kept', os.environ['TMPDIR'] + '/link')",
            "os.symlink(os.getcwd(), os.environ['TMPDIR'] + '/link')",
            "os.chmod('kept', 0o777)",
            "os.fchmod(os.open('kept', os.O_RDONLY), 0o777)",
            "os.chown('kept', os.getuid(), -1)",
            "os.utime('kept', (0, 0))",
            "os.setxattr('kept', 'user.mark', b'1')",
            "__import__('fcntl').flock(os.open('kept', os.O_RDONLY), 2)",
            **choices,
        )

    def test_only_the_visible_files_of_its_own_folder_can_be_read(self):
        hidden = (".env", ".ssh/key", "data/deep/.token", "../elsewhere/key")
        for name in (*hidden, "sizes.txt", "data/deep/rows.txt", "plain/rows.txt"):
            self.write(name, "made up")
        (self.home / "link").symlink_to(".ssh/key")
        for choices in ({}, {"preexec_fn": hide_landlock}):
            self.assert_each_refused(*(f"os.open('{name}', os.O_RDONLY)" for name in (*hidden, "link")), **choices)
            self.inspect("for name in ('sizes.txt', 'data/deep/rows.txt', 'plain/rows.txt'): open(name)", **choices)
        native = "assert ctypes.CDLL(None).open(b'.ssh/key', 0) == -1"
        self.inspect(f"{native}\nassert ctypes.CDLL(None).open(b'sizes.txt', 0) > 0")
        self.assert_each_refused("os.listdir('../elsewhere')", "open(f'/proc/{os.getppid()}/environ')")

    def test_allow_read_widens_that(self):
        rows = self.write("../elsewhere/rows.txt", "12").resolve()
        self.write("../elsewhere/sizes.py", "ROWS = 12")
        reading = "print(open('../elsewhere/rows.txt').read(), 'rows')"
        self.assertRegex(self.inspect(reading, code=2).stderr, f"repro.py:2: PermissionError.*--allow-read {rows}\n")
        for path in (rows, "../elsewhere"):
            self.assertIn("12 rows", self.inspect(reading, "--allow-read", path).stderr)
        importing = "import sys; sys.path.append('../elsewhere'); import sizes"
        self.assertIn(f"--allow-read {rows.parent}\n", self.inspect(importing, code=2).stderr)
        self.inspect(importing, "--allow-read", rows.parent)
        self.assertIn("Line 2 was not allowed to read", self.inspect(f"try: {reading}\nexcept OSError: pass").stderr)
        self.inspect("", "--allow-read", "absent", code=2)

    def test_the_environment_is_scrubbed(self):
        self.environment.update(HF_TOKEN="made-up", ROWS="12")
        said = self.inspect("print(os.environ, open('/proc/self/environ').read(), os.getenv('ROWS', 4), 'rows')").stderr
        self.assertNotIn("made-up", said)
        self.assertRegex(said, r"(?s) 4 rows.*did not get ROWS from your environment.*--allow-env ROWS")
        self.assertEqual(self.inspect("print(os.environ['ROWS'])", "--allow-env", "ROWS").stderr, "12\n")

    def test_a_refusal_names_its_line_and_the_way_round(self):
        said = self.inspect("os.open(os.path.expanduser('~/.profile'), os.O_WRONLY | os.O_CREAT)", code=2).stderr
        self.assertRegex(said, f"repro.py:2: PermissionError.*{REFUSAL}; `fuselens run`")

    def test_a_script_that_saves_its_results_is_still_read(self):
        opening = """
            import pathlib, tempfile
            os.makedirs('results/today')
            pathlib.Path('results/today/times.txt').write_text('4 us')
            with tempfile.TemporaryDirectory() as folder:
                os.close(os.open(folder + '/file', os.O_WRONLY | os.O_CREAT))
                print(open('results/today/times.txt').read(), os.listdir(folder))
            os.mkdir(os.environ['TMPDIR'] + '/locked', 0o300)
            open(os.environ['TMPDIR'] + '/locked/file', 'w')
            import asyncio; asyncio.run(asyncio.sleep(0))
        """
        said = self.inspect(opening).stderr
        self.assertIn("4 us ['file']", said)
        self.assertIn("times.txt or any other file of yours; what it wrote was dropped", said)

    def test_no_listener_is_reached(self):
        stream, datagrams = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
        local, local_datagrams = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        with stream, datagrams, local, local_datagrams:
            datagrams.bind(("127.0.0.1", 0))
            local.bind(str(self.home / "server"))
            local.listen()
            local_datagrams.bind(str(self.home / "log"))
            self.assert_each_refused(
                f"socket.create_connection({stream.getsockname()})",
                f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})",
                "socket.socket(socket.AF_UNIX).connect('server')",
                "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'log')",
            )
            fetch = (
                f"import urllib.request; urllib.request.urlopen('http://127.0.0.1:{stream.getsockname()[1]}', None, 2)"
            )
            self.assertIn(REFUSAL, self.inspect(fetch, code=2).stderr)
            self.assertEqual(select.select([stream, datagrams, local, local_datagrams], [], [], 0)[0], [])

    def test_no_process_is_started(self):
        self.assertRegex(self.inspect("for _ in range(4): os.fork()", code=2).stderr, f"repro.py:2: .*{REFUSAL}")
        self.assert_each_refused(
            "subprocess.run(['/bin/true'])",
            "os.posix_spawn('/bin/true', ['true'], {})",
            "os.execv('/bin/true', ['true'])",
        )

    def test_no_other_process_is_touched_and_no_limit_is_lifted(self):
        with subprocess.Popen(["sleep", "60"]) as other:
            try:
                self.assert_each_refused(
                    f"os.kill({other.pid}, 15)",
                    f"os.open('/proc/{other.pid}/mem', os.O_RDONLY)",
                    f"__import__('fcntl').fcntl(os.pipe()[0], __import__('fcntl').F_SETOWN, {other.pid})",
                    f"__import__('resource').prlimit({other.pid}, 0, (1, 1))",
                    "os.setsid()",
                    "os.memfd_create('uncounted')",
                )
                self.assertIsNone(other.poll())
            finally:
                other.kill()
        lift = "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))"
        self.assertIn("not allowed to raise", self.inspect(lift, code=2).stderr)

    def test_memory_is_limited(self):
        # The pages are never touched, so they cost nothing even if they are granted.
        said = self.inspect("hoard = [bytes(1 << 28) for _ in range(20)]", code=2).stderr
        self.assertRegex(said, "repro.py:2: MemoryError.* gets 4 GiB of memory")
        self.inspect("hoard = [bytes(1 << 28) for _ in range(12)]")

    def test_threads_and_scratch_files_are_limited(self):
        hoarders = {
            "started more than 2000 threads": """
                import _thread
                _thread.stack_size(1 << 16)
                for _ in range(2100): _thread.start_new_thread(time.sleep, (20,))
            """,
            "wrote more than 1 GiB": "for name in 'abc': open(name, 'w').truncate(1 << 29)",
            "nested folders more than 64 deep": "os.makedirs(os.environ['TMPDIR'] + '/a' * 70)",
            "made more than 10000 files": "for name in range(10100): open(str(name), 'w').close()",
        }
        for excess, opening in hoarders.items():
            with self.subTest(excess):
                self.assertIn(excess, self.inspect(f"{dedent(opening)}\ntime.sleep(20)", code=2).stderr)

    def test_a_script_cannot_outlive_the_application(self):
        self.write(
            "repro.py", "import os, time\nos.closerange(3, 20)\nos._exit = print\nprint(end='x' * 9000)\ntime.sleep(45)"
        )
        application = self.start("fuselens", "inspect", "repro.py")
        self.assertEqual(application.stderr.read(1), "x")
        application.kill()
        self.finish(application, code=-9)
        self.assertTrue(wait_until(lambda: not processes_at_home(self.home)))

    @needs_torch
    def test_a_reader_with_real_pytorch_is_confined_too(self):
        opening = """
            import torch
            rows = int(torch.linalg.matrix_rank(torch.eye(3)))
            print('rank', rows)
            os.open('new', os.O_WRONLY | os.O_CREAT)
        """
        self.assertRegex(self.inspect(opening, "--python", TORCH_PYTHON, code=2).stderr, f"rank 3\n.*:5: .*{REFUSAL}")

    @needs_torch
    def test_pytorch_runs_from_a_hidden_environment_with_and_without_landlock(self):
        self.call(TORCH_PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", ".venv")
        self.write(".venv/pip.conf", "made up")
        self.write("../checkout/.env", "made up")
        self.write("../checkout/models/__init__.py", "WIDTH = 3")
        self.environment["PYTHONPATH"] = str(self.home.parent / "checkout")
        packages = self.call(TORCH_PYTHON, "-c", "import site; print(site.getsitepackages()[0])").stdout
        (next(self.home.glob(".venv/lib/*/site-packages")) / "more.pth").write_text(packages)
        opening = """
            import models, torch
            print('rank', int(torch.linalg.matrix_rank(torch.ones(500, 500).exp()[: models.WIDTH])))
            for name in ('.venv/pip.conf', '../checkout/.env'):
                try: print(open(name).read())
                except PermissionError: print('refused')
        """
        for choices in ({}, {"preexec_fn": hide_landlock}):
            said = self.inspect(opening, "--python", ".venv/bin/python", **choices).stderr
            self.assertIn("rank 1\nrefused\nrefused\n", said)
            self.assertNotIn("OMP", said)

    def test_a_report_runs_nothing(self):
        report = self.inspect("print('the script ran')", "--json")
        self.assertIn("the script ran", report.stderr)
        self.write("report.json", report.stdout)
        for command in ("inspect report.json", "check report.json --device cpu --against none"):
            self.assertNotIn("the script ran", self.call(f"fuselens {command}").stderr)

    def test_seccomp_alone_stops_writing_and_the_network(self):
        self.assert_no_file_changes(preexec_fn=hide_landlock)
        self.assert_each_refused("socket.socket()", "subprocess.run(['/bin/true'])", preexec_fn=hide_landlock)
        saving = """
            os.makedirs('results/today')
            for mode in 'wwa':
                with open('results/today/times.txt', mode) as file: file.write('4 us ')
            for name in range(40): open(str(name), 'w').write('more')
            print(open('results/today/times.txt').read(), file=open('/dev/stderr', 'w'), flush=True)
        """
        self.assertRegex(
            self.inspect(saving, preexec_fn=hide_landlock).stderr, "could read.* no Landlock.*\n4 us 4 us \n"
        )
        self.assertNotIn("warning", self.inspect("").stderr)

    def test_with_neither_a_strangers_script_needs_a_yes(self):
        said = self.inspect("print('the script ran')", preexec_fn=hide_both, code=3).stderr
        self.assertRegex(said, "^fuselens: the script was not run.* neither seccomp.*--trust")
        self.call("fuselens --batch . --no-compile", preexec_fn=hide_both, code=3)
        self.assertIn("the script ran", self.inspect("print('the script ran')", "--trust", preexec_fn=hide_both).stderr)
        sample = PREFIX / "share/fuselens/samples/benchmarks/layer_norm.py"
        self.call("fuselens", "inspect", sample, "--no-compile", preexec_fn=hide_both)
        for answer, code in {b"y\n": 0, b"\n": 3}.items():
            keyboard, terminal = pty.openpty()
            self.addCleanup(os.close, keyboard)
            self.addCleanup(os.close, terminal)
            os.write(keyboard, answer)
            process = self.start(
                "fuselens inspect repro.py --no-compile", preexec_fn=hide_both, stdin=terminal, stderr=terminal
            )
            process.communicate()
            self.assertEqual(process.returncode, code)
        if (PREFIX / "bin/fuselens-gui").exists():
            said = self.call("fuselens repro.py --screenshot out.png", preexec_fn=hide_both).stderr
            self.assertIn("the script was not run", said)


if __name__ == "__main__":
    survey = subprocess.run([PREFIX / "bin/fuselens", "doctor", "--json"], stdout=subprocess.PIPE)
    confinement = json.loads(survey.stdout)["parts"]["confinement"]
    if confinement["text"] != "Landlock and seccomp":
        skip_all(confinement["text"])
    unittest.main()
