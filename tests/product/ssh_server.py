"""A real sshd on loopback, with keys and a user of its own, and an `ssh` that takes every host name to mean it."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from user import ROOT, UserTest, wait_until

SSHD = next(filter(Path.exists, [Path("/usr/sbin/sshd"), ROOT / ".deps/sshd/usr/sbin/sshd"]), None)
SSH = shutil.which("ssh")
# It gives sshd a list of users that is not the system's.
NSS_WRAPPER = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)
WHY_NO_SERVER = None if SSHD and SSH and NSS_WRAPPER else "no sshd, ssh or nss_wrapper; see packaging/setup.sh"


class RemoteUserTest(UserTest):
    """The remote user starts with nothing installed."""

    def setUp(self):
        super().setUp()
        self.remote_home = self.home.parent / "remote"
        self.remote_home.mkdir()
        for key in ("host_key", "user_key"):
            self.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._start_server(port)
        self._install_client(port)

    def _start_server(self, port):
        variables = [f"{name}={value}" for name, value in self.environment.items() if name.startswith("CUDA_")]
        settings = f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {self.home}/host_key
            AuthorizedKeysFile {self.home}/user_key.pub
            AuthenticationMethods publickey
            StrictModes no
            PidFile none
            SetEnv PATH=/usr/bin:/bin {" ".join(variables)}
        """
        users = f"me:*:{os.getuid()}:{os.getgid()}::{self.remote_home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n"
        environment = {
            "LD_PRELOAD": NSS_WRAPPER,
            "NSS_WRAPPER_PASSWD": self.write("passwd", users),
            "NSS_WRAPPER_GROUP": "/etc/group",
        }
        if os.getuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # Root's sshd insists on it, and its service would make it.
        log = self.write("sshd.log", "")
        command = [SSHD, "-D", "-E", log, "-f", self.write("sshd_config", settings)]
        self.server = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.terminate)
        wait_until(lambda: "listening" in log.read_text() or self.server.poll() is not None)
        self.assertIn("listening", log.read_text())

    def _install_client(self, port):
        self.write("known_hosts", f"there {(self.home / 'host_key.pub').read_text()}")
        settings = f"""
            HostName 127.0.0.1
            Port {port}
            HostKeyAlias there
            IdentityFile {self.home}/user_key
            IdentitiesOnly yes
            UserKnownHostsFile {self.home}/known_hosts
            KexAlgorithms curve25519-sha256
        """
        self.write_program("ssh/ssh", f'exec {SSH} -F {self.write("ssh_config", settings)} -l me "$@"')
        self.environment["PATH"] = f"{self.home}/ssh:{self.environment['PATH']}"

    def install_remotely(self, prefix, folder=".local"):
        program = self.remote_home / folder / "bin/fuselens"
        program.parent.mkdir(parents=True)
        program.symlink_to(prefix / "bin/fuselens")
