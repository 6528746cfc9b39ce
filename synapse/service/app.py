"""The application: the API behind its key, the probes, the metrics and the page."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from synapse.decoders.base import ProviderError
from synapse.errors import InputError, SynapseError
from synapse.knowledge.concepts import UnknownWord
from synapse.service import routes
from synapse.service.backend import Backend
from synapse.service.guard import Guard
from synapse.service.metrics import Timed
from synapse.service.schemas import Problem, problems
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings
from synapse_graph.reader import Snapshot

_STATIC = Path(__file__).with_name("static")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

public = APIRouter()
monitoring = APIRouter()


def create_app(settings: Settings | None = None, limits: ServiceSettings | None = None) -> FastAPI:
    """The ASGI application. What is not given is read from the environment."""
    backend = Backend(settings or Settings.load(), limits or ServiceSettings.load())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with backend.pipeline:
            yield

    app = FastAPIOffline(
        title="SYNAPSE",
        summary="Turn noisy brain-signal decodes into captions.",
        description="`/v1/settings` gives the credit that the graph's edges are owed.",
        version=version("synapse-eeg"),
        redoc_url=None,
        lifespan=lifespan,
    )
    app.state.backend = backend
    keyed = [Depends(_require_key)] if backend.limits.api_key else []
    app.include_router(routes.router, dependencies=keyed)
    app.include_router(monitoring, dependencies=keyed)
    app.include_router(public)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (SynapseError, ClientDisconnect):
        app.add_exception_handler(kind, _one_line)
    app.add_middleware(Guard, settings=backend.limits)
    app.add_middleware(Timed, metrics=backend.metrics)
    return app


@public.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(_STATIC / "index.html")


@public.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive. No store is asked."""
    return {"status": "ok"}


@public.get("/readyz", responses={503: {"model": Problem}})
async def readiness(request: Request) -> dict[str, str]:
    """The graph answers and holds edges, and the index answers. It may be empty."""
    backend: Backend = request.app.state.backend
    pipeline = backend.pipeline
    try:
        await backend.in_thread(lambda: pipeline.read_graph(Snapshot.probe))
        indexed = await backend.in_thread(pipeline.index.catalog) is not None
    except SynapseError:
        if backend.limits.api_key:  # this route needs no key, and the cause names addresses
            raise HTTPException(503, "A store is down or empty.") from None
        raise
    return {"graph": "ready", "index": "ready" if indexed else "empty"}


@monitoring.get("/metrics", response_class=PlainTextResponse, responses=problems())
def metrics(request: Request) -> Response:
    """Request times and trial counts, for Prometheus."""
    exposition = request.app.state.backend.metrics.exposition()
    return Response(exposition, media_type="text/plain; version=0.0.4")


async def _require_key(request: Request, given: _Bearer) -> None:
    key = request.app.state.backend.limits.api_key.get_secret_value()
    if not (given and secrets.compare_digest(given.credentials.encode(), key.encode())):
        detail = "Send the API key as the header `Authorization: Bearer KEY`."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _one_line(_: Request, error: Exception) -> Response:
    if isinstance(error, UnknownWord):
        return JSONResponse({"detail": str(error)}, 404)
    if isinstance(error, InputError | ClientDisconnect):
        return JSONResponse({"detail": str(error)}, 422)
    status = 502 if isinstance(error, ProviderError) else 503
    return JSONResponse({"detail": str(error)}, status, {"Retry-After": "5"})
