"""Credentials as users write them. No message here repeats a value."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tidemill_common.access.guard import literal_address
from tidemill_common.access.redaction import HIDDEN
from tidemill_common.catalog.names import Name
from tidemill_common.validation import Document, Fault

MAX_VALUES = 32
MAX_VALUE_LENGTH = 65_536

_VALUE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,62}")
# A name, a socket's path, or what stands for the host of an adapter that names none or several.
_HOST = re.compile(r"[\w.,-]+|/[^\x00-\x1f]+|adapter:\S+")


def plain_host(host: str) -> str:
    """One spelling of each host."""
    if host.startswith(("/", "adapter:")):
        return host
    host = host.strip("[]").rstrip(".").lower()
    return str(literal_address(host) or host)


def _host(host: str) -> str:
    host = plain_host(host.strip())
    if not _HOST.fullmatch(host) and not literal_address(host):
        raise ValueError("Write the host alone, such as db.example.org, with no scheme, user or port.")
    return host


def _values(values: object) -> object:
    if not isinstance(values, dict) or not 0 < len(values) <= MAX_VALUES:
        raise ValueError(f"Name 1 to {MAX_VALUES} values, as in {{username: ann, password: ...}}.")
    for name, value in values.items():
        if not _VALUE_NAME.fullmatch(name):
            raise ValueError("Name each value with letters, digits and _, and put a space after its colon.")
        if value in (None, "", HIDDEN):
            raise Fault("This is empty. Give its value, or leave it out.", name)
        if not isinstance(value, str):
            raise Fault("This must be text. Put it in quotes.", name)
        if len(value) > MAX_VALUE_LENGTH:
            raise Fault(f"A value may hold {MAX_VALUE_LENGTH:,} characters.", name)
    return values


Values = Annotated[
    dict[str, str],
    BeforeValidator(_values),
    Field(repr=False, description="By the name of the setting that each fills, such as `password`."),
]


class CredentialSpec(Document):
    """What sources sign in with, by naming it in `credential`."""

    kind: Literal["credential"] = "credential"
    name: Name
    host: Annotated[str, Field(max_length=1000), AfterValidator(_host)] | None = Field(
        default=None, description="The only host that it is sent to. Absent: the first that it is used with."
    )
    values: Values
