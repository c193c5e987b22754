"""The `push` adapter. Its files come through the API, which makes items of them."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from tidemill import BadInput, Entry, File, Reach, SourceContext, adapter
from tidemill_common.pushes.source import ADAPTER
from tidemill_common.validation import Document


class PushSettings(Document):
    """Files are sent to the job's upload address, so there is nothing to set."""


class PushSource:
    def __init__(self, settings: PushSettings, context: SourceContext) -> None:
        pass

    def reach(self) -> Reach:
        return Reach()

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        """Nothing waits outside Tidemill."""
        for entry in list[Entry]():
            yield entry

    async def fetch(self, locator: Any, scratch: Callable[[], Path]) -> list[File]:
        raise BadInput("It was listed before the job's source became `push`. Push it instead.")


push = adapter(ADAPTER, settings=PushSettings)(PushSource)
