"""JSON replies, and how each kind of failure is answered."""

import json
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from newleaf.data.text import shortened
from newleaf.errors import BusyError, LimitError, NewleafError, StaleError, StorageError

RASA_VERSION = "3.6.21"
RASA_PARSE = "/model/parse"
_RASA_PATHS = RASA_PARSE, "/status"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_STATUSES = {StaleError: 409, LimitError: 413, BusyError: 429, StorageError: 503, OSError: 503, NewleafError: 400}
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=vars, check_circular=False)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Encode as ASCII, since a client's text may hold a lone surrogate (half an emoji), which UTF-8 cannot."""
        return _ENCODER.encode(content).encode()


class Failure(BaseModel):
    detail: str


def failure(path: str, status: int, message: str) -> Json:
    """Make an error reply, in Rasa's shape if the path is one of Rasa's."""
    if path not in _RASA_PATHS:
        return Json({"detail": message}, status, _HEADERS.get(status))
    reason = "NotAuthenticated" if status == 401 else HTTPStatus(status).phrase.replace(" ", "")
    shape = {"version": RASA_VERSION, "status": "failure", "message": message, "reason": reason}
    return Json(shape | {"details": {}, "help": None, "code": status}, status, _HEADERS.get(status))


def _sentence(error: object) -> str:
    text = str(error).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('?') else '.'}"


def add_error_handlers(app: FastAPI) -> None:
    async def refused(request: Request, error: Exception) -> Json:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        cause = f"The server's disk failed: {error.strerror}" if isinstance(error, OSError) else error
        return failure(request.url.path, status, _sentence(cause))

    async def http_error(request: Request, error: Any) -> Json:
        cause = "There is no such path. /docs lists them." if error.detail == "Not Found" else _sentence(error.detail)
        reply = failure(request.url.path, error.status_code, cause)
        reply.headers.update(error.headers or {})
        return reply

    async def malformed(request: Request, error: Any) -> Json:
        if isinstance(error.body, bytes):
            return failure(request.url.path, 415, "Send JSON, with the header Content-Type: application/json.")
        return failure(request.url.path, 422, " ".join(map(_cause, error.errors()[:3])))

    for kind in _STATUSES:
        app.add_exception_handler(kind, refused)
    app.add_exception_handler(HTTPException, http_error)
    app.add_exception_handler(RequestValidationError, malformed)


def _cause(error: dict[str, Any]) -> str:
    """Put one of pydantic's validation errors into a sentence."""
    place: Sequence[object] = error["loc"][1:]
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {place[0]}."
    return f"{shortened('.'.join(map(str, place))) or 'The body'}: {_sentence(error['msg'])}"
