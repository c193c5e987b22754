"""Turning what an engine or adapter raised into a cause that can be stored and shown."""

import os
import traceback
from collections.abc import Iterable

from tidemill import BadInput, SetupError, TidemillError
from tidemill_common.access.redaction import HIDDEN, redact

_MAX_MESSAGE = 2000


def as_tidemill_error(error: BaseException, secrets: Iterable[str] = ()) -> TidemillError:
    """One of the three plain classes, so that it can leave a child process, with a message safe to store."""
    message = str(error)
    if not isinstance(error, TidemillError):
        message = f"{type(error).__name__}: {message}" if message else type(error).__name__
        if frames := traceback.extract_tb(error.__traceback__):
            message += f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})"
    for secret in secrets:
        message = message.replace(secret, HIDDEN)
    return _kind_of(error)(storable(message))


def naming(place: str, error: TidemillError) -> TidemillError:
    """The error, with the source, table or file that it is about before its message."""
    return _kind_of(error)(f"{place}: {error}")


def _kind_of(error: BaseException) -> type[TidemillError]:
    return next((kind for kind in (BadInput, SetupError) if isinstance(error, kind)), TidemillError)


def storable(message: str) -> str:
    return redact(message).replace("\0", "").encode(errors="replace").decode()[:_MAX_MESSAGE]
