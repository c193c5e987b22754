"""The `stream` adapter: records Icecast, SHOUTcast, plain HTTP and HLS streams."""

import re
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Any

from pydantic import field_validator

from tidemill import File, Reach, SourceContext, adapter
from tidemill.streams import Gap, Piece, Recording, StretchEnd
from tidemill_workers.ingest.adapters.addresses import WebSettings

_OTHER_PROTOCOL = re.compile(r"\s*(rtsps?|rtmp[se]?|rtp|srt|udp|mms)://", re.IGNORECASE)


class StreamSettings(WebSettings):
    @field_validator("url", mode="before")
    @classmethod
    def _over_http(cls, url: Any) -> Any:
        if isinstance(url, str) and (found := _OTHER_PROTOCOL.match(url)):
            raise ValueError(
                f"{found[1].upper()} cannot be recorded: the media library would make its own connections, "
                "past the check on what jobs may reach. Give the stream's HLS or Icecast address, or relay "
                "it as one"
            )
        return url


class StreamSource:
    def __init__(self, settings: StreamSettings, context: SourceContext) -> None:
        self._url = settings.url
        self._authorization = settings.authorization()
        self._context = context

    def reach(self) -> Reach:
        return Reach(urls=(self._url,))

    def record(
        self, recording: Recording, scratch: Callable[[], Path]
    ) -> AsyncGenerator[Piece | StretchEnd | Gap, None]:
        from tidemill_workers.ingest.adapters.live.recorder import Recorder

        return Recorder(self._context.http, self._url, recording, self._authorization).events()

    def join(self, pieces: list[Path], scratch: Path) -> File:
        from tidemill_workers.ingest.adapters.live.files import join

        return join(pieces, scratch)


stream = adapter("stream", settings=StreamSettings)(StreamSource)
