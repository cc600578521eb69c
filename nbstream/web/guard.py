"""Who may call the API: the token's holders or, without a token, this machine; never another site."""

import base64
import binascii
import hmac
import ipaddress
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

# These hold no data, and a browser must be able to load them before it has the token.
_PUBLIC = re.compile(r"/(health|docs|openapi\.json|static/[\w.-]+)?")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _presented(authorization: bytes) -> bytes:
    """The token from `Bearer`, or from `Basic` as the password: Label Studio's backend has only that."""
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except binascii.Error:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""


class Guard:
    def __init__(self, app: "ASGIApp", token: str | None) -> None:
        self._app, self._token = app, token.encode() if token else None

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        refusal = scope["type"] == "http" and self._refusal(scope["path"], dict(scope["headers"]))
        if not refusal:
            await self._app(scope, receive, send)
            return
        status, detail = refusal
        headers = [(b"content-type", b"application/json")]
        headers += [(b"www-authenticate", b"Bearer")] * (status == 401)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})

    def _refusal(self, path: str, headers: Mapping[bytes, bytes]) -> tuple[int, str] | None:
        host = headers.get(b"host", b"")
        # Another site can point its own name at 127.0.0.1, and would then count as this origin.
        if not self._token and not is_loopback(re.sub(r":\d+$|[\[\]]", "", host.decode("latin-1"))):
            return 403, "without NBSTREAM_TOKEN, only localhost is served"
        if _PUBLIC.fullmatch(path):
            return None
        site = headers.get(b"sec-fetch-site")
        origin = headers.get(b"origin")
        foreign = origin is not None and origin.partition(b"://")[2] != host
        if site not in (None, b"same-origin", b"none") or (foreign and site != b"same-origin"):
            return 403, "pages from other sites may not call this API"
        if self._token and not hmac.compare_digest(
            _presented(headers.get(b"authorization", b"")), self._token
        ):
            return 401, "send the token as `Authorization: Bearer`"
        return None
