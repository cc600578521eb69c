"""The routes that set thresholds, and list, correct or remove learned texts."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query
from pydantic import BaseModel, ConfigDict, ValidationError

from nbstream.client.api import Client
from nbstream.core.errors import InputError
from nbstream.core.notes import tags_from_pairs
from nbstream.core.reports import Curves, ForgetReport, LearnedText, Thresholds, UndoReport
from nbstream.core.rows import clean_text, text_id
from nbstream.web import bodies

Model = Annotated[str, Path(examples=["default"])]
Json = Annotated[Any, Depends(bodies.json_body)]
Many = Annotated[list[str], Query(default_factory=list)]


class _Body(BaseModel):
    """A mistyped key is refused, since the others alone might match more texts than were meant."""

    model_config = ConfigDict(extra="forbid")


class _Undo(_Body):
    """`texts` names those that were learned without an id."""

    ids: list[str | int] | None = None
    texts: list[str] | None = None
    last: bool = False
    by: str | None = None
    since: str | float | None = None


class _Forget(_Body):
    ids: list[str | int] | None = None
    tag: dict[str, str | int] | None = None
    label: str | int | None = None


class _Rename(_Body):
    old: str | int
    new: str | int


def _arguments(kind: type[_Body], body: Any) -> dict[str, Any]:
    try:
        return dict(kind.model_validate(body))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{(*problem['loc'], 'the body')[0]}: {problem['msg']}") from None


def add_curating_routes(router: APIRouter, client_for: Callable[[str], Client]) -> None:
    def post(verb: str, schema: dict[str, Any], example: Any) -> Callable[[Any], Any]:
        return router.post(f"/{{model}}/{verb}", openapi_extra=bodies.described(schema, example))

    @router.get("/{model}/thresholds")
    def thresholds(model: Model) -> Thresholds:
        """Each target's cut, precision and recall, and the share left for review."""
        return client_for(model).thresholds()

    @post("thresholds", {"type": "object"}, {"spam": 0.95})
    def set_thresholds(model: Model, body: Json) -> Thresholds:
        """Set the precision wanted for the labels that the body names. `null` removes a label's."""
        if not isinstance(body, dict):
            raise InputError('the body must be an object of labels, such as {"spam": 0.95}')
        return client_for(model).thresholds(body)

    @router.get("/{model}/curves")
    def curves(model: Model) -> Curves:
        """Each label's precision and recall at some of its possible cuts."""
        return client_for(model).curves()

    @router.get("/{model}/texts")
    def texts(
        model: Model,
        id: Many,
        tag: Many,
        label: str | None = None,
        by: str | None = None,
        suspect: bool = False,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    ) -> dict[str, list[LearnedText]]:
        """Learned texts, oldest first or the likeliest wrong labels first. A `tag` is NAME=VALUE."""
        return {
            "items": client_for(model).texts(
                id or None,
                label=label,
                tag=tags_from_pairs(tag),
                by=by,
                suspect=suspect,
                limit=limit,
            )
        }

    @router.delete("/{model}/texts/{id:path}")
    def forget_one(model: Model, id: str) -> ForgetReport:
        """Remove a text as if it had never been learned."""
        return client_for(model).forget([id])

    @post("forget", _Forget.model_json_schema(), {"tag": {"author": "u7"}})
    def forget(model: Model, body: Json) -> ForgetReport:
        """Remove the texts with these `ids`, or every copy of those with this `tag` and `label`."""
        return client_for(model).forget(**_arguments(_Forget, body))

    @post("undo", _Undo.model_json_schema(), {"by": "mod-3", "since": "2h"})
    def undo(model: Model, body: Json) -> UndoReport:
        """Take back the last label of each of the `ids`, or all that were given `by` someone."""
        given = _arguments(_Undo, body)
        if (named := given.pop("texts")) is not None:
            given["ids"] = [*(given["ids"] or ()), *(text_id(clean_text(text)) for text in named)]
        return client_for(model).undo(**given)

    @post("rename", _Rename.model_json_schema(), {"old": "spam", "new": "junk"})
    def rename(model: Model, body: Json) -> dict[str, int]:
        """Rename a label, or merge it into one that exists. The answer waits for the recount."""
        return {"renamed": client_for(model).rename(**_arguments(_Rename, body))}
