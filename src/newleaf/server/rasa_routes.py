"""The routes of Rasa's NLU server."""

import asyncio
import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from newleaf.data.clock import Clock
from newleaf.data.inputs import checked_text, is_empty
from newleaf.errors import NewleafError
from newleaf.server.duckling import merged
from newleaf.server.guard import require_token
from newleaf.server.rasa_parse import from_payload, from_prediction
from newleaf.server.replies import RASA_PARSE, RASA_VERSION, Json
from newleaf.server.service import Service

_MESSAGE = {
    "type": "object",
    "required": ["text"],
    "properties": {
        "text": {"type": "string"},
        "message_id": {},
        **{key: {"type": ["string", "null"]} for key in ("token", "now", "timezone")},
    },
    "examples": [{"text": "fly to Köln"}],
}
_BODY: dict[str, Any] = {"requestBody": {"required": True, "content": {"application/json": {"schema": _MESSAGE}}}}


def rasa_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["In Rasa's place"])

    @routes.post(RASA_PARSE, openapi_extra=_BODY)
    async def parse(request: Request) -> Json:
        """Answer a message as Rasa does. The token may be in the body."""
        try:
            body = json.loads(await request.body())  # Rasa does not look at the content type
        except (RecursionError, ValueError):
            body = None
        fields = body if isinstance(body, dict) else {}
        require_token(request, service.options, in_body=fields.get("token"))
        if "text" not in fields:
            raise NewleafError('The body must be a JSON object with a "text".')
        if payload := from_payload(text := checked_text(fields["text"])):
            return Json(payload)
        now, timezone = fields.get("now"), fields.get("timezone")
        if not (isinstance(now, str | None) and isinstance(timezone, str | None)):
            raise NewleafError('"now" and "timezone" must be strings, such as 2022-03-15T09:00 and Europe/Berlin.')
        clock = Clock.of(now, timezone)
        duckling_task = (
            service.duckling and not is_empty(text) and asyncio.create_task(service.duckling.entities(text, clock))
        )
        try:
            model, (answer,) = await service.answer([text])
            make_reply = partial(from_prediction, model, answer, clock)
            reply = await asyncio.to_thread(make_reply) if any(slot.type for slot in answer.slots) else make_reply()
            if duckling_task:
                reply["entities"] = merged(reply["entities"], await duckling_task)
        finally:
            if duckling_task:
                duckling_task.cancel()
        return Json(reply)

    @routes.get("/status")
    async def status() -> Json:
        """The release that answers."""
        name = f"{service.folder.resolve().name}-{service.live.model.release}"
        return Json({"model_file": name, "model_id": name, "num_active_training_jobs": int(service.jobs.is_training)})

    @routes.get("/version")
    async def version() -> Json:
        """The version of Rasa whose replies these are. It needs no token."""
        return Json({"version": RASA_VERSION, "minimum_compatible_version": RASA_VERSION})

    @routes.get("/", response_class=PlainTextResponse)
    async def root(request: Request) -> Response:
        """Rasa's greeting, which health checks look for. A browser is sent on to the review page."""
        if "text/html" in request.headers.get("accept", ""):
            return RedirectResponse("review" if service.project else "docs")
        return PlainTextResponse(f"Hello from Rasa: {RASA_VERSION}")

    return routes
