"""The address of a Spark Connect server."""

import re
from dataclasses import dataclass
from typing import Self

_ADDRESS = re.compile(
    r"sc://(?:(?P<name>[a-z0-9_.-]+)|\[(?P<ipv6>[0-9a-f:.]+)\])(?::(?P<port>[0-9]{1,5}))?"
    r"/?(?:;use_ssl=(?P<tls>true|false))?",
    re.IGNORECASE | re.ASCII,
)
_DEFAULT_PORT = 15002


@dataclass(frozen=True)
class SparkAddress:
    host: str
    port: int
    tls: bool

    @classmethod
    def parse(cls, address: str) -> Self:
        """Raises ValueError, which never quotes the address: Spark's own form may hold a token."""
        found = _ADDRESS.fullmatch(address)
        if not found or not 0 < (port := int(found["port"] or _DEFAULT_PORT)) < 65_536:
            raise ValueError(
                "Write Spark's address as sc://host:port, or sc://host:port/;use_ssl=true. "
                "A token goes in `token`."
            )
        return cls((found["name"] or found["ipv6"]).lower(), port, (found["tls"] or "").lower() == "true")

    def endpoint(self, host: str) -> str:
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def __str__(self) -> str:
        return self.endpoint(self.host)
