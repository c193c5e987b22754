"""The key of one attempt at one task."""

import re
import secrets

from tidemill_common.access.redaction import HIDDEN

_KEY = re.compile(r"tmx_[0-9a-f]{48}")


def new_key() -> str:
    return f"tmx_{secrets.token_hex(24)}"


def hide_keys(text: str) -> str:
    """By their form, since none is stored."""
    return _KEY.sub(HIDDEN, text)
