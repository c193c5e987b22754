"""The `sftp` adapter: the files below a folder of an SSH server."""

import re
from collections.abc import AsyncIterator, Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from tidemill import Entry, File, Reach, SetupError, SourceContext, adapter
from tidemill_common.access.guard import literal_address
from tidemill_workers.ingest.adapters.fields import Login, Pattern, Secret, SourceSettings
from tidemill_workers.ingest.adapters.remote import fetch_file, list_entries
from tidemill_workers.ingest.adapters.settling import DEFAULT_SETTLE, Settle

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.sftp_link import Link

_HOST_NAME = re.compile(r"[\w-]+(\.[\w-]+)*\.?")
_PUBLIC_KEY = re.compile(r"(ssh|ecdsa)-[\w@.-]+ +AAAA[A-Za-z0-9+/]+=*")


class SftpSettings(SourceSettings):
    host: str = Field(max_length=253, description="The server's name or address.")
    port: int = Field(default=22, ge=1, le=65535)
    path: str = Field(default=".", min_length=1, max_length=4096, description="A folder, or one file.")
    pattern: Pattern = None
    settle: Settle = DEFAULT_SETTLE
    host_key: str | None = Field(
        default=None, max_length=8000, description="The server's public key. Absent: the first that it shows."
    )
    username: Login = None
    password: Secret = None
    private_key: Secret = Field(default=None, description="The text of the key's file.")
    passphrase: Secret = None

    @field_validator("host")
    @classmethod
    def _host_alone(cls, host: str) -> str:
        host = host.strip().strip("[]").lower()
        if not _HOST_NAME.fullmatch(host) and not literal_address(host):
            raise ValueError("Write the host alone, such as files.example.org, with no scheme, user or port.")
        return host

    @field_validator("host_key")
    @classmethod
    def _public_key(cls, line: str | None) -> str | None:
        if line is None:
            return None
        if found := _PUBLIC_KEY.search(line):
            return found[0]
        raise ValueError(
            "Write the key as `ssh-keyscan` prints it: ssh-ed25519 AAAA..., not its fingerprint."
        )

    def credential_host(self) -> str | None:
        return self.host

    def missing_credential(self) -> str | None:
        if self.username and (self.password or self.private_key):
            return None
        return f"{self.host} needs a `username`, and a `password` or a `private_key`."


class SftpSource:
    def __init__(self, settings: SftpSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context
        self._place = f"{settings.host}:{settings.port}"

    def reach(self) -> Reach:
        return Reach(hosts=(self._settings.host,))

    async def meet_server(self, state: dict[str, Any], *, kept: bool) -> bool:
        """An unknown key is trusted only where it is remembered, or each run would trust whoever answers."""
        if self._trusted_key(state):
            return False
        offered = await self._link.offered_key()
        if not kept:
            raise SetupError(
                f"The host key of {self._place} is not known yet, so nothing was sent to it. "
                f'If its owner confirms the key that it offers, add to the source: host_key: "{offered}"'
            )
        state.update(server=self._place, host_key=offered)
        return True

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        settings = self._settings
        async with self._link.use(self._trusted_key(state)) as server:
            pin = {"server": self._place, "host_key": server.host_key}
            state.update(pin)
            async for entry in list_entries(server, settings.pattern, settings.settle):
                # Whichever worker fetches it has no state.
                entry.locator |= pin
                yield entry

    async def fetch(self, locator: dict[str, str], scratch: Callable[[], Path]) -> list[File]:
        async with self._link.use(self._trusted_key(locator)) as server:
            return await fetch_file(server, locator, scratch)

    def _trusted_key(self, pin: dict[str, Any]) -> str | None:
        return self._settings.host_key or (pin["host_key"] if pin.get("server") == self._place else None)

    @cached_property
    def _link(self) -> "Link":
        from tidemill_workers.ingest.adapters.sftp_link import Link

        return Link(self._settings, self._context)


sftp = adapter("sftp", settings=SftpSettings)(SftpSource)
