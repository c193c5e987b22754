"""Puts a credential's values into an adapter's settings, and keeps secrets out of messages. Pure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, ValidationError

from tidemill import Adapter, SetupError
from tidemill_common.access.guard import Guard
from tidemill_common.access.redaction import HIDDEN, named_secrets
from tidemill_common.errors import Invalid, Mistake
from tidemill_common.failures import as_tidemill_error
from tidemill_common.jobs.credential_spec import CredentialSpec, plain_host
from tidemill_common.validation import shown, validate

USUAL_VALUES = (
    "username",
    "password",
    "token",
    "access_key_id",
    "secret_access_key",
    "session_token",
    "private_key",
    "passphrase",
)
# A shorter value may well be part of an innocent word.
_DISTINCTIVE_LENGTH = 8


def setting_names(adapter: Adapter) -> set[str]:
    return {field.alias or name for name, field in adapter.settings.model_fields.items()}


def credential_name(adapter: Adapter | None, source: dict[str, Any]) -> str | None:
    """None also where a plugin's adapter has a setting of its own called `credential`."""
    name = source.get("credential")
    return name if name is not None and adapter and "credential" not in setting_names(adapter) else None


def own_settings(adapter: Adapter, source: dict[str, Any]) -> dict[str, Any]:
    """What of a source is for its adapter."""
    ours = {"adapter", "credential"} - (setting_names(adapter) - {"adapter"})
    return {key: value for key, value in source.items() if key not in ours}


def awaits_values(adapter: Adapter, source: dict[str, Any]) -> bool:
    """Whether all that is wrong with it is required settings, which its credential may yet give."""
    if credential_name(adapter, source):
        try:
            adapter.settings.model_validate(own_settings(adapter, source), extra="forbid")
        except ValidationError as error:
            lacking = [each["loc"] for each in error.errors() if each["type"] == "missing"]
            return len(lacking) == error.error_count() and all(len(place) == 1 for place in lacking)
    return False


def settings_of(adapter: Adapter, source: dict[str, Any], credential: CredentialSpec | None) -> BaseModel:
    """With the credential's values in them, if they suit the source and its host. Or else `Invalid`."""
    settings = own_settings(adapter, source)
    if not credential:
        return adapter.settings.model_validate(settings)
    named, known = f"The credential {shown(credential.name)}", setting_names(adapter)
    for name in credential.values:
        if name not in known:
            takes = ", ".join(each for each in USUAL_VALUES if each in known)
            fix = f"It signs in with: {takes}." if takes else "Use a credential that names its settings."
            raise refusal(f"{named} holds `{name}`, for which the {adapter.name} adapter has no use. {fix}")
        if name not in USUAL_VALUES and settings.get(name):
            raise refusal(
                f"{named} holds `{name}`, which the source sets itself. Remove it from one of them."
            )
    try:
        merged = validate(adapter.settings, settings | credential.values)
    except Invalid as error:
        causes = " ".join(re.sub(r"(Expected .*?), not .*", r"\1.", str(each)) for each in error.mistakes)
        raise refusal(
            f"{named} does not suit this source. {hide_values(causes, source, credential)}"
        ) from None
    if not (host := host_of(adapter, merged)):
        raise refusal("This source signs in to no server. Remove `credential`.")
    if credential.host not in (None, host):
        raise refusal(
            f"{named} is for {credential.host}, and is not sent to {host}. "
            "Make another for that host, or save this one again with that `host` and all its values."
        )
    return merged


def host_of(adapter: Adapter, settings: BaseModel) -> str | None:
    """Who would be sent a credential."""
    if own_word := getattr(settings, "credential_host", None):
        host: str | None = own_word()
        return host and plain_host(host)
    reach = adapter.open(settings, Guard((), ())).reach()
    hosts = {*reach.hosts, *(urlsplit(url).hostname for url in reach.urls)}
    return ",".join(sorted(plain_host(host) for host in hosts if host)) or f"adapter:{adapter.name}"


def check_complete(settings: BaseModel, credential: CredentialSpec | None) -> None:
    """Refuse a source that has to sign in, and cannot."""
    if missing := getattr(settings, "missing_credential", lambda: None)():
        raise refusal(
            f"{missing} Add what is lacking to the credential {shown(credential.name)}."
            if credential
            else f"{missing} Store a credential with `tidemill credentials create`, and name it here."
        )


def refusal(message: str) -> Invalid:
    return Invalid(Mistake(("source", "credential"), message))


@contextmanager
def as_setup_error() -> Iterator[None]:
    """For runs, where it is too late to refuse the document."""
    try:
        yield
    except Invalid as error:
        raise SetupError(" ".join(mistake.message for mistake in error.mistakes)) from None


def hide_values(text: str, source: dict[str, Any], credential: CredentialSpec | None) -> str:
    """Without the credential's values, or the secrets typed into the source's settings."""
    for form in _forms(source, credential):
        whole_word = rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        text = (
            text.replace(form, HIDDEN)
            if len(form) >= _DISTINCTIVE_LENGTH
            else re.sub(whole_word, HIDDEN, text)
        )
    return text


@contextmanager
def hiding_values(source: dict[str, Any], credential: CredentialSpec | None) -> Iterator[None]:
    """Servers and drivers repeat what they were sent. An error that does not is left as it is."""
    try:
        yield
    except Exception as error:
        if hide_values(str(error), source, credential) == str(error):
            raise
        # The long ones first, before the message is cut to length.
        long = (form for form in _forms(source, credential) if len(form) >= _DISTINCTIVE_LENGTH)
        plain = as_tidemill_error(error, long)
        raise type(plain)(hide_values(str(plain), source, credential)) from None


def _forms(source: dict[str, Any], credential: CredentialSpec | None) -> list[str]:
    """The values as a message may spell them, the longest first."""
    values = map(str.strip, (*named_secrets(source), *(credential.values.values() if credential else ())))
    forms = {form for value in values if value for form in (value, repr(value)[1:-1], quote(value, safe=""))}
    return sorted(forms, key=len, reverse=True)
