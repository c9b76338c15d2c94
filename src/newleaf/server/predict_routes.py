"""The routes for programs: predictions, feedback, health and metrics."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.model import Prediction
from newleaf.server.batching import Answered
from newleaf.server.bodies import Correction, Question, Several
from newleaf.server.guard import may_review
from newleaf.server.quick_json import QuickJsonRoute
from newleaf.server.replies import Json
from newleaf.server.service import Service

_FILE_BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}


@dataclass(frozen=True)
class Predictions:
    release: int
    predictions: list[Prediction]


def add_predict_routes(routes: APIRouter, service: Service) -> None:
    """Add the routes to the app's own router. An included one would add a level of matching to every request."""

    async def answered(body: Question | Several, request: Request) -> Answered:
        sent, clock = body.sent(service.fields), body.clock
        if body.explain:
            return await service.explain(sent, clock, quoting=may_review(request, service.options))
        return await service.answer(sent, clock)

    async def predict(body: Question, request: Request) -> Json:
        """Answer one text or image. The label is null for unknown."""
        _, (answer,) = await answered(body, request)
        return Json(answer.to_dict())

    routes.add_api_route(
        "/predict",
        predict,
        methods=["POST"],
        response_model=Prediction,
        tags=["Predicting"],
        route_class_override=QuickJsonRoute,
    )

    @routes.post("/predict/batch", response_model=Predictions, tags=["Predicting"])
    async def predict_batch(body: Several, request: Request) -> Json:
        """Answer several, in order, all from one release."""
        model, answers = await answered(body, request)
        return Json({"release": model.release, "predictions": [answer.to_dict() for answer in answers]})

    @routes.post("/predict/image", response_model=Prediction, tags=["Predicting"], openapi_extra=_FILE_BODY)
    async def predict_image(request: Request) -> Json:
        """Answer the image file that is the whole body."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the file itself as the body, not in a form: curl --data-binary @FILE.")
        _, (answer,) = await service.answer([await request.body()])
        return Json(answer.to_dict())

    @routes.post("/feedback", status_code=202, tags=["Predicting"])
    async def feedback(body: Correction) -> Json:
        """Say what an input's answer should have been. It is masked and stored, and waits for a reviewer."""
        if not service.recorder:
            raise HTTPException(409, "This server keeps nothing. To take feedback, start it with --record-to FOLDER.")
        with service.batcher.reserve(service.check_and_weigh(sent := body.sent(service.fields))):
            (item,) = await service.decode(sent)
        slots = None if body.slots is None else tuple(span.slot for span in body.slots)
        await service.recorder.store_correction(Example(item, body.label, slots))
        return Json({"status": "waiting for review"}, 202)

    @routes.get("/health", tags=["Operating"])
    async def health() -> Json:
        """Whether the process responds. It needs no token."""
        return Json({"status": "ok"})

    @routes.get("/ready", tags=["Operating"])
    async def ready() -> Json:
        """The release that answers. The port opens only once a model has, and closes first at shutdown. No token."""
        return Json({"status": "ready", "release": service.live.model.release})

    @routes.get("/metrics", tags=["Operating"], response_class=Response)
    def metrics() -> Response:
        """Metrics in Prometheus's text format."""
        if service.project:
            with suppress(NewleafError):
                service.metrics.inbox.set(service.project.queries.project.inbox_size())
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
