"""Put the routes together, and listen."""

import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, RedirectResponse
from starlette.types import Receive, Scope, Send

from newleaf.errors import NewleafError
from newleaf.server.connections import Server
from newleaf.server.guard import Guard, hide_token
from newleaf.server.options import FINISH_SECONDS, MAX_IMAGE_BODY, MAX_TEXT_BODY, Options
from newleaf.server.predict_routes import add_predict_routes
from newleaf.server.rasa_routes import rasa_routes
from newleaf.server.replies import Failure, add_error_handlers
from newleaf.server.review import review_routes
from newleaf.server.service import Service

_PAGE = Path(__file__).with_name("page")
# Windows's registry can give scripts a type that browsers refuse to run.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _App(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Take the token out of the URL first, since FastAPI's telemetry reads it before any middleware runs."""
        hide_token(scope)
        await super().__call__(scope, receive, send)


def build_app(service: Service) -> FastAPI:
    app = _App(
        title="newleaf",
        version=version("newleaf"),
        description="A classifier that grows. If the server has a token, send it as Authorization: Bearer TOKEN.",
        lifespan=service.running,
        docs_url=None,  # FastAPI's own pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Failure, "description": "Refused, with the cause."}},
    )
    add_error_handlers(app)
    add_predict_routes(app.router, service)
    app.include_router(rasa_routes(service))
    if service.project:
        app.include_router(review_routes(service, service.project))
    assets = {file.name: file for file in _PAGE.iterdir() if file.suffix in _TYPES}

    @app.get("/review", include_in_schema=False)
    async def review_page() -> FileResponse:
        if not service.project:
            raise HTTPException(404, "This server has an exported model, which is read-only. Review on the project's.")
        return FileResponse(_PAGE / "review.html")

    @app.get("/review/", include_in_schema=False)
    async def redirect_to_review_page() -> RedirectResponse:
        return RedirectResponse("../review")

    @app.get("/docs", include_in_schema=False)
    async def docs_page() -> FileResponse:
        return FileResponse(_PAGE / "docs.html")

    @app.get("/assets/{name}", include_in_schema=False)
    async def asset(name: str) -> FileResponse:
        if name not in assets:
            raise HTTPException(404)
        return FileResponse(assets[name], media_type=_TYPES[assets[name].suffix])

    spec: dict[str, Any] = app.openapi()
    spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"token": []}, {}]
    max_body = MAX_TEXT_BODY
    if not service.live.model.kind.has_words:
        _describe_images(spec)
        max_body = MAX_IMAGE_BODY
    app.add_middleware(Guard, service.options, service.metrics, max_body)
    return app


def _describe_images(spec: dict[str, Any]) -> None:
    """Replace the text examples in the OpenAPI description with ones that send images."""
    for schema in spec["components"]["schemas"].values():
        if "examples" in schema and (key := next((k for k in ("image", "images") if k in schema["properties"]), None)):
            example = {key: ["BASE64"] if key == "images" else "BASE64"}
            schema["examples"] = [example | ({"label": "a_class"} if "label" in schema["properties"] else {})]
    spec["info"]["x-input"] = "image"


def bind(options: Options) -> socket.socket:
    """Open the listening socket."""
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise NewleafError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or the end of a reply waits 40 ms
    return listener


def build_server(service: Service) -> Server:
    return Server(
        build_app(service),
        loop="asyncio",
        ws="none",
        log_config=None,
        access_log=False,  # a URL may hold a token
        proxy_headers=False,
        headers=[("server", "newleaf")],
        timeout_graceful_shutdown=FINISH_SECONDS,
    )
