"""Put the application together."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from nbstream import __version__
from nbstream.client.api import Client
from nbstream.core import errors
from nbstream.core.reports import Report
from nbstream.web.bodies import Problem, RowProblem
from nbstream.web.guard import Guard
from nbstream.web.metrics import Metrics
from nbstream.web.routes import model_routes

_STATIC = Path(__file__).parent / "static"
_PAGE_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_STATUSES = {
    errors.InputError: 422,
    errors.MissingModelError: 404,
    errors.ModelError: 409,
    errors.OverloadedError: 429,
    errors.UnavailableError: 503,
}
_ROWS_NAMED = 100


async def _answer_error(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = errors.InputError(f"{first['loc'][-1]}: {first['msg']}")
    problem = Problem(detail=str(error).encode(errors="replace").decode())
    if isinstance(error, errors.RowError):
        problem.rows = [
            RowProblem(position=f.position, reason=f.reason) for f in error.failures[:_ROWS_NAMED]
        ]
        problem.report = error.result.model_dump() if isinstance(error.result, Report) else None
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    headers = {"Retry-After": "1"} if status in (429, 503) else None
    return Response(problem.model_dump_json(exclude_none=True), status, headers, "application/json")


def create_app(client: Client, token: str | None = None) -> FastAPI:
    app = FastAPI(
        title="nbstream",
        version=__version__,
        summary="A text classifier that learns while it runs.",
        docs_url=None,
        redoc_url=None,
        exception_handlers={
            errors.NbstreamError: _answer_error,
            RequestValidationError: _answer_error,
        },
    )
    app.add_middleware(Guard, token=token)
    app.include_router(model_routes(client))
    app.mount("/static", StaticFiles(directory=_STATIC))
    registry = CollectorRegistry(auto_describe=False)
    registry.register(Metrics(client))

    @app.get("/", include_in_schema=False)
    def dashboard() -> FileResponse:
        return FileResponse(
            _STATIC / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY}
        )

    @app.get("/docs", include_in_schema=False)
    def manual() -> FileResponse:
        return FileResponse(
            _STATIC / "docs.html", headers={"Content-Security-Policy": _PAGE_POLICY}
        )

    @app.get("/health")
    def health() -> dict[str, Any]:
        """200 if Redis answers, with the number of live workers."""
        try:
            return {"status": "ok", "workers": client.live_workers()}
        except errors.UnavailableError:  # this route is public, and the message names the server
            raise errors.UnavailableError("cannot reach Redis") from None

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    if token:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app
