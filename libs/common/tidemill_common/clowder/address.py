"""Where extractors reach the API."""

from tidemill_common.backend import Backend


async def record_address(backend: Backend, url: str) -> None:
    await backend.database.pool.execute(
        "INSERT INTO api_address (url) VALUES ($1) ON CONFLICT (id) DO UPDATE SET url = $1",
        backend.settings.extractor_api_url or url,
    )


async def facade_url(backend: Backend) -> str | None:
    url = backend.settings.extractor_api_url
    url = url or await backend.database.pool.fetchval("SELECT url FROM api_address")
    return f"{url.rstrip('/')}/clowder/" if url else None
