"""What every request passes before a route sees it: its origin, its token and its size."""

import asyncio
import secrets
import time
from functools import lru_cache
from urllib.parse import unquote_plus, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from newleaf.server.connections import BODY_SECONDS
from newleaf.server.metrics import Metrics
from newleaf.server.options import Options, is_loopback
from newleaf.server.replies import RASA_PARSE, failure

_PAGES = "/", "/review", "/review/", "/docs"  # these hold no data, so a link on another site may lead to them
_NEED_NO_TOKEN = *_PAGES, "/version", "/health", "/ready", "/openapi.json"
_URL_TOKEN = "newleaf.token"  # a key of the request's scope
_PROXY_HEADERS = "forwarded", "x-forwarded-", "x-real-ip", "via"
_MAX_BYTES_IN_FLIGHT = 200_000_000  # in the bodies of all requests under way
_POLICY = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def hide_token(scope: Scope) -> None:
    """Move ?token= out of the URL, which tracing and logs record."""
    if not scope.get("query_string"):
        return
    kept = []
    for part in scope["query_string"].split(b"&"):
        name, _, value = map(unquote_plus, part.decode("latin-1").partition("="))
        if name.lower() == "token":
            scope[_URL_TOKEN] = value
        else:
            kept.append(part)
    scope["query_string"] = b"&".join(kept)


def require_token(request: Request, options: Options, *, review: bool = False, in_body: object = None) -> None:
    """Refuse a request that lacks a right token. With `review`, only the review token in the header will do."""
    if not options.has_tokens:
        return
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    offered = [bearer.strip()] * (scheme.lower() == "bearer")
    offered += [] if review else [request.scope.get(_URL_TOKEN, ""), in_body if isinstance(in_body, str) else ""]

    def was_offered(token: str | None) -> bool:
        return any(token and offer.isascii() and secrets.compare_digest(offer, token) for offer in offered)

    if review and not options.allows_review:
        raise HTTPException(403, "Reviewing is off. To turn it on, start the server with NEWLEAF_REVIEW_TOKEN set.")
    if review and was_offered(options.token):
        raise HTTPException(403, "This token can only predict. Reviewing takes the review token.")
    if not (was_offered(options.review_token) or was_offered(options.token)):
        raise HTTPException(401, "The token is missing or wrong. Send it as Authorization: Bearer TOKEN.")


def may_review(request: Request, options: Options) -> bool:
    try:
        require_token(request, options, review=True)
    except HTTPException:
        return False
    return True


class Guard:
    """Middleware that checks each request, reads its whole body, adds the security headers and counts the reply."""

    def __init__(self, app: ASGIApp, options: Options, metrics: Metrics, max_body: int) -> None:
        self.app, self.options, self.metrics, self.max_body = app, options, metrics, max_body
        self.bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, started, body, status = Request(scope, receive), time.perf_counter(), bytearray(), 500
        replying = False

        async def send_with_headers(message: Message) -> None:
            nonlocal status, replying
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
                replying = True
            await send(message)

        async def replay_body() -> Message:
            return unread.pop() if unread else await receive()

        try:
            headers = dict(reversed(request.headers.items()))  # the first of each name, as the routes will see it
            self._check_origin(request, headers)
            path = scope["path"]
            # Rasa's route checks the token itself, since it may be in the body.
            if path not in (*_NEED_NO_TOKEN, RASA_PARSE) and not path.startswith("/assets/"):
                require_token(request, self.options, review=path.startswith("/review/"))
            await self._read(receive, int(headers.get("content-length", 0)), body)
            unread = [{"type": "http.request", "body": bytes(body)}]
            await self.app(scope, replay_body, send_with_headers)
        except HTTPException as refusal:
            await failure(scope["path"], refusal.status_code, refusal.detail)(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = 499  # only for the metrics: the usual code for a client that has left
        except asyncio.CancelledError:  # uvicorn would log a traceback for each, and answer 500
            if not replying:
                await failure(scope["path"], 503, "The server is stopping.")(scope, receive, send_with_headers)
        finally:
            self.bytes_in_flight -= len(body)
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.count_request(route, status, time.perf_counter() - started)

    def _check_origin(self, request: Request, headers: dict[str, str]) -> None:
        """Refuse requests from other sites' pages and, if there is no token, any not made straight to localhost."""
        host, site, origin = headers.get("host", ""), headers.get("sec-fetch-site"), headers.get("origin")
        # A site can point its own name at this machine. A token keeps it out, so with one, any name will do.
        forwarded = any(name.startswith(_PROXY_HEADERS) for name in headers)
        if not self.options.has_tokens and (forwarded or not is_loopback(_host_name(host))):
            raise HTTPException(403, "Without a token, only requests made straight to localhost are answered.")
        if site == "same-origin" or (request.method == "GET" and request.scope["path"] in _PAGES and not origin):
            return
        if site not in (None, "none") or (origin is not None and origin.partition("://")[2].lower() != host.lower()):
            raise HTTPException(403, "Requests from another site's pages are not answered.")

    def _check_size(self, size: int) -> None:
        if size > self.max_body:
            raise HTTPException(413, f"The body is larger than the limit of {self.max_body:,} bytes.")

    async def _read(self, receive: Receive, declared_size: int, body: bytearray) -> None:
        """Read the request's body into `body`, within the limits of size and time."""
        self._check_size(declared_size)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                has_more = True
                while has_more:
                    if (message := await receive())["type"] == "http.disconnect":
                        raise ClientDisconnect
                    chunk, has_more = message.get("body", b""), message.get("more_body", False)
                    self._check_size(len(body) + len(chunk))
                    if chunk and self.bytes_in_flight + len(chunk) > _MAX_BYTES_IN_FLIGHT:
                        raise HTTPException(429, "The server holds too many large requests. Try again shortly.")
                    body += chunk
                    self.bytes_in_flight += len(chunk)
        except TimeoutError:
            raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None


@lru_cache(64)
def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
