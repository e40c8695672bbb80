"""ASGI middleware: request limits and response headers."""

from http import HTTPStatus

from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glancelab.experiments.catalog import Catalog
from glancelab.lab.errors import ParticipantError
from glancelab.lab.limits import MAX_BODY_BYTES, RateLimiter

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_RAW_SECURITY_HEADERS = Headers(_SECURITY_HEADERS).raw


def make_error_response(scope: Scope, status_code: int, message: str) -> Response:
    """Return `message` as text if the browser is loading a page, and otherwise as JSON."""
    if "text/html" in Headers(scope=scope).get("accept", ""):
        return PlainTextResponse(message, status_code)
    return JSONResponse({"message": message}, status_code)


class RequestLimitMiddleware:
    """Rejects requests that are too large or too frequent, before their bodies are read."""

    def __init__(self, app: ASGIApp, catalog: Catalog) -> None:
        self._app = app
        self._catalog = catalog
        # The limits are per IP address, which all computers of a lab room may share.
        self._default_limiter = RateLimiter(requests_per_second=2000, burst_size=10_000)
        self._join_limiter = RateLimiter(requests_per_second=10, burst_size=1000)

    def _check_request(self, scope: Scope) -> None:
        client_address = scope["client"][0] if scope["client"] else ""
        limiter = self._join_limiter if scope["path"] == "/api/join" else self._default_limiter
        limiter.count_request(client_address)
        headers = Headers(scope=scope)
        if "transfer-encoding" in headers:
            raise ParticipantError(HTTPStatus.LENGTH_REQUIRED, "server.length_required")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise ParticipantError(HTTPStatus.CONTENT_TOO_LARGE, "server.too_large")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Forward the request to the application, or send an error response."""
        try:
            self._check_request(scope)
        except ParticipantError as error:
            message = self._catalog.translate(error.detail)
            await make_error_response(scope, error.status_code, message)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


class ResponseHeadersMiddleware:
    """Sets the security headers of every response, and the content type of scripts."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Forward the request to the application, and amend the response's headers."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RAW_SECURITY_HEADERS]
                # Windows' registry may map .js to text/plain, which browsers do not execute.
                if scope["path"].endswith(".js") and message["status"] == HTTPStatus.OK:
                    MutableHeaders(scope=message)["Content-Type"] = "text/javascript; charset=utf-8"
            await send(message)

        await self._app(scope, receive, send_with_headers)
