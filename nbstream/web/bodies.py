"""Read request bodies, and describe them for OpenAPI."""

from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from nbstream.client import columns
from nbstream.core.errors import Failure, InputError
from nbstream.core.observer import Observer
from nbstream.core.rows import MAX_TEXT_LENGTH, Row, parse_json

MAX_BODY_BYTES = 16 << 20


class Item(BaseModel):
    id: str | int | None = Field(
        default=None, description="An id that comes again replaces what it taught."
    )
    text: str | None = Field(
        default=None,
        max_length=MAX_TEXT_LENGTH,
        description="May be left out if an id and a label are given.",
    )
    label: str | float | bool | None = None
    labels: list[str | float | bool] | None = Field(
        default=None, description="All that apply, for a multi-label model."
    )
    meta: Any = Field(default=None, description="Comes back with the prediction.")
    tags: dict[str, str | float | bool] | None = Field(
        default=None, description="Stored with the text."
    )
    by: str | None = Field(default=None, description="Who gave the label.")
    time: str | float | None = Field(default=None, description="When the text was written.")
    version: str | None = Field(
        default=None, description="A label without a text holds only for this version."
    )
    if_unlabelled: bool = Field(
        default=False, description="Fail rather than replace another person's label."
    )


class PredictionBody(BaseModel):
    id: str | None
    label: str | None
    confidence: float | None
    probabilities: dict[str, float]
    reason: str | None = Field(default=None, description="Why there is no label.")
    meta: Any = None
    explanation: dict[str, Any] | None = None
    labels: list[str] | None = Field(default=None, description="From a multi-label model.")
    sure: bool | list[str] | None = Field(default=None, description="From a model with thresholds.")
    tags: dict[str, str] | None = None


class PredictionsBody(BaseModel):
    predictions: list[PredictionBody]


class RowProblem(BaseModel):
    position: int = Field(description="In `items`, from 0.")
    reason: str


class Problem(BaseModel):
    detail: str
    rows: list[RowProblem] | None = None
    report: dict[str, int] | None = Field(
        default=None, description="Present if the other rows went through."
    )


def described(schema: dict[str, Any], example: Any) -> dict[str, Any]:
    """For a route that reads its own body, which spares validating every row twice."""
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def items_described(*example: dict[str, str]) -> dict[str, Any]:
    items = {"type": "array", "items": Item.model_json_schema()}
    return described(
        {"type": "object", "properties": {"items": items}, "required": ["items"]},
        {"items": example},
    )


async def json_body(request: Request) -> Any:
    """Whatever the content type says: plain `curl -d` names a form."""
    too_large = HTTPException(
        413, f"the body is over {MAX_BODY_BYTES >> 20} MB; send fewer rows at once"
    )
    if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return parse_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut off") from None


async def rows_body(request: Request, *, texts_only: bool = False) -> list[Row]:
    """The rows of `{"items": [...]}`. One bad row refuses the request."""
    body, observer = await json_body(request), Observer()
    if not isinstance(body, dict) or not isinstance(body.get("items"), list):
        raise InputError('the body must be {"items": [row, ...]}')
    rows = list(columns.canonical_rows(body["items"], observer))
    for row in rows if texts_only else ():
        try:
            row.drop_label()
        except InputError as error:
            observer.on_failure(Failure(row.position, str(error)))
    observer.raise_failures()
    return rows
