"""A private RabbitMQ from the system's programs, on free loopback ports.

Messages are only hints, so the broker starts empty each time and is stopped by killing it.
"""

import secrets
import shutil
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tidemill_cli.servers.folder import ServerFolder, server_folder
from tidemill_cli.servers.programs import rabbitmq_program
from tidemill_cli.servers.sharing import Server, shared
from tidemill_common.system_packages import missing_packages_error

USER = "tidemill"
LOOPBACK = "127.0.0.1"

# The broker runs `df` on its folder, and Erlang's children inherit no descriptors. So the folder is named
# by the broker's pid, which is this shell's: with ALLOW_INPUT, each script execs the next.
LAUNCH = """
export HOME=/proc/$$/fd/{descriptor}
export RABBITMQ_CONFIG_FILE=$HOME/rabbitmq.conf RABBITMQ_ADVANCED_CONFIG_FILE=$HOME/advanced.config
export RABBITMQ_CONF_ENV_FILE=$HOME/rabbitmq-env.conf RABBITMQ_ENABLED_PLUGINS_FILE=$HOME/enabled_plugins
export RABBITMQ_MNESIA_BASE=$HOME/data RABBITMQ_LOG_BASE=$HOME/log RABBITMQ_LOGS=- ERL_CRASH_DUMP_SECONDS=0
export RABBITMQ_NODENAME={tag}@localhost RABBITMQ_DIST_PORT={distribution_port} RABBITMQ_ALLOW_INPUT=1
export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT={epmd_port}
export ERL_AFLAGS='-start_epmd false -kernel inet_dist_use_interface {{127,0,0,1}}'
exec "$0" -noinput -{tag}
"""

# An extractor acknowledges a job when it is done, and by default is cut off after 30 minutes. This is 46 days.
CONFIG = """
listeners.tcp.default = 127.0.0.1:{port}
default_user = {user}
default_pass = {password}
log.console.level = warning
consumer_timeout = 4000000000
"""


@dataclass(frozen=True)
class PrivateRabbitMQ:
    url: str = field(repr=False)


@contextmanager
def private_rabbitmq(home: Path) -> Iterator[PrivateRabbitMQ]:
    """Joins, starts or replaces the home's RabbitMQ. The last process to leave stops it."""
    program = rabbitmq_program()
    if not program:
        raise missing_packages_error(["rabbitmq-server"])
    with server_folder(home, "rabbitmq") as folder:
        server = _RabbitMQ(folder, program)
        with shared(server):
            yield PrivateRabbitMQ(server.url_file.read_text())


class _RabbitMQ(Server):
    title = "The private RabbitMQ"

    def __init__(self, folder: ServerFolder, program: Path) -> None:
        super().__init__(folder)
        self._program = program
        self.url_file = folder.path / "url"

    def start(self, first: bool) -> None:
        # Those who used the dead broker still hold its URL, and reconnect if it stays the same.
        known = urlsplit("" if first or not self.url_file.exists() else self.url_file.read_text())
        password = known.password or secrets.token_hex(24)
        with (
            _reserved_port(known.port or 0) as port,
            _reserved_port() as distribution_port,
            _reserved_port() as epmd_port,
        ):
            self.url_file.touch(0o600)
            self.url_file.write_text(f"amqp://{USER}:{password}@{LOOPBACK}:{port}/")
            self._write_files(CONFIG.format(port=port, user=USER, password=password))
            # Left to Erlang, epmd would be a daemon that we cannot tell from anyone else's.
            epmd = self.folder.spawn(
                [f"epmd-{self.folder.tag}", "-address", LOOPBACK, "-port", str(epmd_port)], executable="epmd"
            )
            self.wait_for_start(lambda: bool(_reply(epmd_port, b"\0\1n")), epmd)
            launch = LAUNCH.format(
                descriptor=self.folder.descriptor,
                tag=self.folder.tag,
                distribution_port=distribution_port,
                epmd_port=epmd_port,
            )
            self.wait_for_start(self.ready, self.folder.spawn(["/bin/sh", "-c", launch, self._program]))

    def _write_files(self, config: str) -> None:
        for entry in self.folder.files.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        # The cookie opens the distribution port to local users, and one that Erlang makes is guessable.
        files = {"rabbitmq.conf": config, "enabled_plugins": "[].", ".erlang.cookie": secrets.token_hex(24)}
        for name, text in files.items():
            (self.folder.files / name).touch(0o600, exist_ok=False)
            (self.folder.files / name).write_text(text)
        self.folder.hand_over()

    def ready(self) -> bool:
        port = urlsplit(self.url_file.read_text()).port if self.url_file.exists() else None
        # A broker opens with a method frame (type 1); whatever took over a dead one's port does not.
        return port is not None and _reply(port, b"AMQP\0\0\x09\x01").startswith(b"\x01")

    def clear_remains(self) -> None:
        self.stop()

    def stop(self) -> None:
        self.folder.signal(signal.SIGKILL)


@contextmanager
def _reserved_port(port: int = 0) -> Iterator[int]:
    """Bound but not listening: the system gives the port to nobody else, yet the server can take it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, port))
        yield holder.getsockname()[1]


def _reply(port: int, greeting: bytes) -> bytes:
    try:
        with socket.create_connection((LOOPBACK, port), timeout=30) as client:
            client.sendall(greeting)
            return client.recv(4096)
    except OSError:
        return b""
