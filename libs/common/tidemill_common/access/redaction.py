"""Hides the secrets that people type into URLs, for logs, errors and API answers."""

import re
from collections.abc import Iterator
from typing import Any

HIDDEN = "***"
_SECRET_KEY = re.compile(
    r"(?i)(passw(or)?d|passphrase|secret|token|authorization|(api|access|private|secret)[-_]?key)$"
)

_URL = re.compile(r"[a-z][a-z0-9+.-]{0,31}://[^\s<>\"]+", re.IGNORECASE)
_WHOLE_URL = re.compile(r"(\s*(?:jdbc:)?)([a-z][a-z0-9+.-]{0,31}://.*)", re.IGNORECASE | re.DOTALL)
_ADDRESS_KEY = re.compile(r"(?i)(url|uri|endpoint|dsn)$")
# As JDBC and ODBC write them: ;password=..., perhaps in braces, and Oracle's user/password@host.
_PROPERTY = re.compile(r"(?i)(; ?(?:password|pwd) ?=)(?:\{(?:[^}]|\}\})*+\}?|[^;\"\n]+)")
_ORACLE_LOGIN = re.compile(r"(?i)(oracle:(?:thin|oci):)[^\s/@]{1,200}/[^\n]{1,500}@")
_AUTHORITY = re.compile(r"[^/?#]*")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:@]*)(:\d*)?")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_HEX = re.compile(r"[0-9a-f]{16}", re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.IGNORECASE)
_UNBROKEN = re.compile(r"[A-Za-z0-9]{12,}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_BEFORE_A_SECRET = frozenset({"apikey", "auth", "key", "private", "secret", "token"})


def redact(text: str) -> str:
    """The text with every URL in it redacted."""
    return _URL.sub(_redact_match, _redact_logins(text))


def _redact_logins(text: str) -> str:
    return _ORACLE_LOGIN.sub(rf"\1{HIDDEN}@", _PROPERTY.sub(rf"\1{HIDDEN}", text))


def redact_url(url: str) -> str:
    """The URL without its userinfo, query values, fragment and token-like path segments."""
    # Not urlsplit: the URLs that end up in errors are often those that it cannot parse.
    scheme, separator, rest = url.partition("://")
    if not separator or not scheme.replace("+", "").isalnum():
        scheme, separator, rest = "", "", url
    userinfo, rest = _split_userinfo(scheme, rest)
    rest, hash_sign, fragment = rest.partition("#")
    rest, question_mark, query = rest.partition("?")
    host, *segments = rest.split("/")
    path = "".join(f"/{_redact_segment(*pair)}" for pair in zip(segments, ["", *segments], strict=False))
    fields = "&".join(_redact_field(field) for field in query.split("&"))
    login = f"{HIDDEN}@" if userinfo else ""
    return f"{scheme}{separator}{login}{host}{path}{question_mark}{fields}{hash_sign}{fragment and HIDDEN}"


def _redact_match(match: re.Match[str]) -> str:
    url = match[0].rstrip(".,;:!?)]}'`")
    return redact_url(url) + match[0][len(url) :]


def _split_userinfo(scheme: str, rest: str) -> tuple[str, str]:
    authority = _AUTHORITY.findall(rest)[0]
    if _HOST_AND_PORT.fullmatch(authority) and (scheme.lower() in ("http", "https") or ":" not in authority):
        return "", rest
    # Up to the last "@", since a password may hold an unescaped "/", "?", "#" or "@".
    userinfo, _, rest = rest.rpartition("@")
    if len(userinfo) > len(authority) and "?" in userinfo and "=" in userinfo.partition("?")[2]:
        return userinfo, HIDDEN  # That "@" may as well lie in a query value.
    return userinfo, rest


def _redact_field(field: str) -> str:
    name, equals, value = field.partition("=")
    if value.strip("=") and not _is_token(name):
        return f"{name}={HIDDEN}"
    return field if not name or (equals and name.isalpha() and not _is_token(name)) else HIDDEN


def _redact_segment(segment: str, previous: str) -> str:
    if "=" in segment:
        return _redact_field(segment)
    extension = found[0] if (found := _EXTENSION.search(segment)) else ""
    announced = previous.lower() in _BEFORE_A_SECRET and segment and not extension
    is_login = ":" in segment and "@" in segment
    if announced or is_login or _is_token(segment.removesuffix(extension)):
        return HIDDEN + extension
    return segment


def _is_token(text: str) -> bool:
    """Whether it looks made by a machine: written names fall into few and long words, tokens do not."""
    text = _ESCAPE.sub("-", text)
    if _UUID.search(text) or _LONG_HEX.search(text):
        return True
    for run in _UNBROKEN.findall(text):
        words = len(_WORD.findall(run))
        if words >= 5 and (len(run) < 3.5 * words or run.islower() or run.isupper()):
            return True
        if len(run) >= 24 and not run.isalpha() and (run.islower() or run.isupper()):
            return True
    # Base64 for URLs, which "-" and "_" break into short runs.
    words, breaks = len(_WORD.findall(text)), len(re.findall(r"[^A-Za-z0-9]", text))
    return len(text) >= 16 and words - breaks >= 7 and len(text) < 3 * words


def named_secrets(value: Any) -> Iterator[str]:
    """The texts that `hide_secrets` hides for their keys."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in pairs:
        yield from [inner] if _is_named_secret(key, inner) else named_secrets(inner)


def _is_named_secret(key: object, value: object) -> bool:
    return bool(value and isinstance(value, str) and is_secret_key(key))


def is_secret_key(key: object) -> bool:
    return bool(_SECRET_KEY.search(str(key)))


def redact_key(key: str) -> str:
    """Without a space after its colon, `password:hunter2` is all one key. So is a URL that lacks its `url:`."""
    name, *value = re.split(r"[:=\s]", key, maxsplit=1)
    return f"{name}:{HIDDEN}" if any(value) and is_secret_key(name) else redact(key)


def hide_secrets(value: Any) -> Any:
    """JSON without the secrets in its URLs, or the texts under keys such as `password` and `api_key`."""
    if isinstance(value, dict):
        return {key: _hide_under(key, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [hide_secrets(inner) for inner in value]
    return redact(value) if isinstance(value, str) else value


def _hide_under(key: object, value: Any) -> Any:
    if _is_named_secret(key, value):
        return HIDDEN
    # Here the URL is known to go on to the end, through any space or quote in its password.
    if isinstance(value, str) and _ADDRESS_KEY.search(str(key)) and (found := _WHOLE_URL.fullmatch(value)):
        return found[1] + redact_url(_redact_logins(found[2]))
    return hide_secrets(value)
