"""Adapters for the tests of credentials."""

from datetime import UTC, datetime

from pydantic import BaseModel, SecretStr

from tidemill import Entry, File, Reach, SetupError, adapter
from tidemill.streams import Gap


class Keyed(BaseModel):
    account: str
    api_key: SecretStr
    pin: int = 0


@adapter("keyed", settings=Keyed)
class KeyedSource:
    """It needs a value of its own, names no host, and repeats a wrong key in its error."""

    def __init__(self, settings, context):
        self._key = settings.api_key.get_secret_value()

    def reach(self):
        return Reach()

    async def entries(self, state, *, refresh):
        if self._key != "right":
            raise SetupError(f"{self._key!r} is no key")
        yield Entry("a", "a.txt", None)

    async def fetch(self, locator, scratch):
        return [File("a.txt", "text/plain", b"a")]


@adapter("keyed-stream", settings=Keyed)
class KeyedStream:
    def __init__(self, settings, context):
        self._key = settings.api_key.get_secret_value()

    def reach(self):
        return Reach()

    async def record(self, recording, scratch):
        yield Gap(recording.start, datetime.now(UTC), f"refused {self._key}")
        raise SetupError(f"The station refused {self._key}.")


class OwnCredential(BaseModel):
    credential: str


@adapter("own-credential", settings=OwnCredential)
class OwnCredentialSource:
    def __init__(self, settings, context):
        self._name = settings.credential

    def reach(self):
        return Reach()

    async def entries(self, state, *, refresh):
        yield Entry("a", self._name, None)
