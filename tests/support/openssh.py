"""OpenSSH's server on loopback, for the user who runs the tests. It offers SFTP alone, and takes one key."""

import getpass
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import free_port
from tests.support.waiting import wait_until

SSHD = "/usr/sbin/sshd"


@dataclass(frozen=True)
class OpenSsh:
    folder: Path
    port: int

    @property
    def settings(self):
        """For an `sftp` source."""
        login = {"username": getpass.getuser(), "private_key": self.text("user")}
        return {"host": "127.0.0.1", "port": self.port, **login}

    def text(self, name):
        return (self.folder / name).read_text()

    def sign_ins(self):
        return self.text("log").count("Accepted publickey")


def make_key(path, kind="ed25519"):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return path


@contextmanager
def openssh(folder):
    server = OpenSsh(folder, free_port())
    options = {
        "ListenAddress": f"127.0.0.1:{server.port}",
        "AuthorizedKeysFile": f"{make_key(folder / 'user')}.pub",
        "AuthenticationMethods": "publickey",
        "Subsystem": "sftp internal-sftp",
        "ForceCommand": "internal-sftp",
        "DisableForwarding": "yes",
        "StrictModes": "no",
        "PidFile": "none",
    }
    lines = [f"HostKey {make_key(folder / kind, kind)}" for kind in ("ed25519", "ecdsa")]
    (folder / "config").write_text("\n".join([*lines, *map(" ".join, options.items())]))
    (folder / "log").touch()
    if os.geteuid() == 0:
        # Started by root, it needs the empty folder that its service would make.
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    with subprocess.Popen([SSHD, "-D", "-f", folder / "config", "-E", folder / "log"]) as process:
        try:
            wait_until(lambda: "Server listening" in server.text("log") or process.poll() is not None)
            assert process.poll() is None, server.text("log")
            yield server
        finally:
            process.terminate()
