"""The URLs of web sources: their settings, their spelling, and the file names that they suggest."""

import re
from base64 import b64encode
from typing import Self
from urllib.parse import quote, unquote, urljoin, urlsplit

from pydantic import Field, model_validator

from tidemill_common.access.redaction import HIDDEN, redact_url
from tidemill_workers.ingest.adapters.fields import Login, Secret, SourceSettings, Token, WebAddress, revealed

_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class WebSettings(SourceSettings):
    url: WebAddress = Field(repr=False, description="An http or https address.")
    username: Login = None
    password: Secret = None
    token: Token = Field(default=None, description="A bearer token.")

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if self.password and (self.token or not self.username):
            raise ValueError("Give a `username` with its `password`, or else a `token`.")
        return self

    def credential_host(self) -> str | None:
        return urlsplit(self.url).hostname

    def authorization(self) -> str:
        if self.token:
            return f"Bearer {revealed(self.token)}"
        return basic_authorization(self.username, revealed(self.password)) if self.username else ""


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode()


def resolve(base: str, reference: str) -> str:
    """An absolute URL, fit to send. Escapes stay as they are, since signed links break when they change."""
    try:
        parts = urlsplit(urljoin(base, reference.strip()))
    except ValueError:
        return reference  # Fetching it says what is wrong.
    path, query = (
        quote(_STRAY_PERCENT.sub("%25", part), safe="%/:?@!$&'()*+,;=[]", errors="surrogateescape")
        for part in (parts.path, parts.query)
    )
    return parts._replace(path=path, query=query, fragment="").geturl()


def name_in(url: str) -> str:
    """The last segment of the path, unless that may be a secret."""
    segment = redact_url(url).partition("?")[0].partition("#")[0].rstrip("/").split("/", 3)[3:]
    return unquote("".join(segment).rpartition("/")[2].replace(HIDDEN, "file"))
