"""The routes under /v1/models."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from nbstream.client.api import Client
from nbstream.client.asynchronous import AsyncClient
from nbstream.core.errors import InputError
from nbstream.core.reports import (
    Inspection,
    LearnReport,
    PushReport,
    ReviewItem,
    Stats,
    Trend,
)
from nbstream.core.settings import Settings
from nbstream.integrations import label_studio
from nbstream.web import bodies
from nbstream.web.curating import Many, Model, add_curating_routes

_STUDIO = "/{model}/label-studio"


def _json(body: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


def model_routes(root: Client) -> APIRouter:
    refusals = "404: no such model. 413: body too large. 422: a bad row. 429: overloaded."
    problems: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": bodies.Problem, "description": refusals},
        503: {"model": bodies.Problem, "description": "Redis or the workers are away."},
    }
    router = APIRouter(prefix="/v1/models", responses=problems)
    async_for = lru_cache(maxsize=256)(AsyncClient.serving(root).using)
    client_for = lru_cache(maxsize=256)(root.using)

    @router.post(
        "/{model}/classify",
        response_model=bodies.PredictionsBody,
        openapi_extra=bodies.items_described({"id": "42", "text": "Win a free phone"}),
    )
    async def classify(model: Model, request: Request, explain: bool = False) -> Response:
        """Classify texts. One with an id is remembered, so that its label alone can follow."""
        rows = await bodies.rows_body(request, texts_only=True)
        predictions = await async_for(model).classify_rows(rows, explain=explain)
        return _json({"predictions": predictions.to_encode()})

    @router.post(
        "/{model}/learn",
        response_model=LearnReport,
        openapi_extra=bodies.items_described(
            {"text": "Win a phone", "label": "spam"}, {"text": "Lunch?", "label": "ham"}
        ),
    )
    async def learn(model: Model, request: Request) -> Response:
        """Learn labelled rows, and answer once they count."""
        report = await async_for(model).learn_rows(await bodies.rows_body(request))
        return _json(report.model_dump())

    @router.post(
        "/{model}/push",
        status_code=202,
        response_model=PushReport,
        openapi_extra=bodies.items_described({"id": "43", "text": "See you at noon"}),
    )
    async def push(model: Model, request: Request) -> Response:
        """Queue rows without waiting: labelled ones are learned, the others classified for `results`."""
        report = await async_for(model).push_rows(await bodies.rows_body(request))
        return _json(report.model_dump(), 202)

    add_curating_routes(router, client_for)

    @router.post(
        "/{model}/rebuild",
        openapi_extra=bodies.described({"type": "object"}, {"keep_last": 50_000}),
    )
    async def rebuild(model: Model, request: Request) -> Settings:
        """Change the settings that the body names. The answer has them all, and waits for the recount."""
        if not isinstance(settings := await bodies.json_body(request), dict):
            raise InputError('the body must be an object of settings, such as {"keep_last": 50000}')
        return await run_in_threadpool(partial(client_for(model).rebuild, **settings))

    @router.get("")
    def models() -> dict[str, Any]:
        """The models' names, and the one that the server was started with."""
        return {"models": root.models(), "default": root.model}

    @router.get("/{model}/stats")
    def stats(model: Model) -> Stats:
        return client_for(model).stats()

    @router.get("/{model}/words")
    def words(
        model: Model,
        word: Annotated[list[str], Query(default_factory=list)],
        top: Annotated[int, Query(ge=1, le=100)] = 10,
    ) -> Inspection:
        """The counts of each `word` or, with none, each label's most telling words."""
        return client_for(model).inspect(word, top=top)

    @router.get("/{model}/review")
    def review(
        model: Model,
        skip: Many,
        limit: Annotated[int, Query(ge=1, le=200)] = 20,
        by: str | None = None,
    ) -> dict[str, list[ReviewItem]]:
        """Recent predictions worth a label. A moderator named in `by` gets items that no other one holds."""
        return {"items": client_for(model).review(limit, by=by, skip=skip)}

    @router.get("/{model}/trends")
    def trends(
        model: Model, per: str | None = None, every: str = "1h", since: str | None = None
    ) -> dict[str, list[Trend]]:
        """Predicted labels over time, in all or `per` tag."""
        return {"items": client_for(model).trends(per, every, since)}

    @router.get("/{model}/tags")
    def tags(model: Model) -> dict[str, list[str]]:
        """The tags that `trends` can be given per."""
        return {"tags": client_for(model).trend_tags()}

    async def for_studio(handle: Callable[[Client, Any], Any], model: str, request: Request) -> Any:
        body = await bodies.json_body(request)
        return await run_in_threadpool(handle, client_for(model).for_one_request(), body)

    studio_post = partial(
        router.post, tags=["Label Studio"], openapi_extra=bodies.described({"type": "object"}, {})
    )

    @studio_post(f"{_STUDIO}/webhook", response_model=PushReport)
    async def webhook(model: Model, request: Request) -> Any:
        """Annotations teach, correct and forget. Other events are acknowledged and ignored."""
        return await for_studio(label_studio.handle_webhook, model, request)

    @router.get(f"{_STUDIO}/health", tags=["Label Studio"])
    def backend_health(model: Model) -> dict[str, str]:
        return {"status": "UP", "model_class": client_for(model).model}

    @studio_post(f"{_STUDIO}/setup")
    def setup(model: Model) -> dict[str, str]:
        """Label Studio asks again only for tasks that have no prediction of this version."""
        return {"model_version": f"nbstream-{client_for(model).version()[:8]}"}

    @studio_post(f"{_STUDIO}/predict", response_model=None)
    async def predict(model: Model, request: Request) -> Any:
        """Pre-label tasks."""
        version = await run_in_threadpool(setup, model)
        answers = await for_studio(label_studio.predict, model, request)
        return {"results": [answer | version for answer in answers]}

    return router
