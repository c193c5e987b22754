"""The routes that extractors call: Clowder's v1 API under /clowder/api, and its v2 below that."""

import asyncio
from typing import Any

import structlog
from fastapi import APIRouter, FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from tidemill_api import problems
from tidemill_api.clowder import collections, datasets, files, metadata, previews, submitting
from tidemill_api.clowder.grant import Granted, Json
from tidemill_api.context import Context
from tidemill_common.clowder.address import record_address

log = structlog.get_logger()

_registration = APIRouter()


@_registration.post("/extractors")
async def register_extractor(_: Granted) -> Json:
    """pyclowder 2 does this on its first job, which it only got by its heartbeat."""
    return files.DONE


def create_facade(context: Context) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.context = context
    problems.render_errors(app)
    # Routes that begin with a word come before those that begin with a parameter.
    routers = [module.router for module in (files, datasets, collections, previews, metadata, submitting)]
    for prefix in ("/api/v2", "/api"):
        for router in (_registration, *routers):
            app.include_router(router, prefix=prefix)
    return app


class Welcoming:
    """Readies the installation for extractors, once a first request has shown where this server is reached."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context
        self._work: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A server that lasts for one command has tokens of its own, and must not be depended on.
        if not self._work and self._context.backend.settings.broker_url and not self._context.unstored_tokens:
            self._work = asyncio.create_task(self._welcome(scope["server"]))
            await asyncio.wait([self._work], timeout=1)
        await self._app(scope, receive, send)

    async def _welcome(self, server: Any) -> None:
        from tidemill_common.broker.extractors import keep_heartbeats

        backend, (host, port) = self._context.backend, server
        try:
            await record_address(
                backend, f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            )
            await keep_heartbeats(backend.settings.broker_url or "")
        except Exception as error:
            log.warning("extractors.not_ready", error=f"{type(error).__name__}: {error}")
            await asyncio.sleep(5)
            self._work = None
