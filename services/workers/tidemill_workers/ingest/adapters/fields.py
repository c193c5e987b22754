"""The settings that several adapters have."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, StringConstraints

from tidemill_common.access.guard import WEB_SCHEMES
from tidemill_common.patterns import Glob


class SourceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


def _glob(pattern: str | None) -> str | None:
    if pattern:
        Glob(pattern)
    return pattern


def _on_the_web(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in WEB_SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(
            "Write an http or https address, beginning with https://, and percent-encode any / ? or # in a "
            "password. For local files, use the folder adapter."
        )
    return url


def _server_alone(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("Write the server's address without a user, a password or a query.")
    return url.rstrip("/")


def _fit_for_a_header(secret: SecretStr | None) -> SecretStr | None:
    text = revealed(secret).strip()
    if not text.isascii() or not text.isprintable():
        raise ValueError("It holds a line break or a character that is not ASCII. Copy it again.")
    return SecretStr(text) if text else None


def revealed(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


Pattern = Annotated[
    str | None,
    Field(min_length=1, max_length=500, description="A glob, such as *.mp3."),
    AfterValidator(_glob),
]
WebAddress = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=8000), AfterValidator(_on_the_web)
]
ServerAddress = Annotated[WebAddress, AfterValidator(_server_alone)]

# Left out when absent, so that a stored credential can fill them in.
_IF_GIVEN = Field(exclude_if=lambda value: value is None)
Login = Annotated[
    Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)] | None, _IF_GIVEN
]
Secret = Annotated[SecretStr | None, _IF_GIVEN]
Token = Annotated[Secret, AfterValidator(_fit_for_a_header)]
