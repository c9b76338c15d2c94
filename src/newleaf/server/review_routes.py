"""The routes behind the review page. They follow the page, and may change with any version."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.project import Project, review
from newleaf.server.bodies import Body, Name, One, Several, Span
from newleaf.server.desk import Desk
from newleaf.server.replies import Json
from newleaf.server.service import Service
from newleaf.store.candidates import Origin, Stored

Ids = Annotated[list[Name], Field(min_length=1, fail_fast=True)]


class Choice(Body):
    members: Ids


class Former(Body):
    """What a candidate was before it was merged."""

    name: str
    is_new: bool
    nearest_label: str | None
    keywords: list[Name]
    asked: str | None
    origin: Origin


class Split(Choice):
    former: Former | None = None


class Decision(Body):
    shown: Ids


class Acceptance(Choice, Decision):
    label: Name | None
    slots: dict[Name, list[Span]] = Field({}, description="By member.")


class Joining(Body):
    candidates: Ids


class Lesson(Several):
    label: Name | None


class ClassChange(Body):
    label: Name


class Renaming(ClassChange):
    to: Name


def review_routes(service: Service, desk: Desk, project: Project) -> APIRouter:
    routes = APIRouter(prefix="/review", tags=["The review page"])

    @routes.get("/state")
    def state() -> Json:
        """What the page polls: counts, and the last job."""
        return Json(desk.state())

    @routes.get("/candidates")
    def candidates() -> Json:
        return Json(desk.candidates())

    @routes.get("/candidates/{name}")
    def members(name: str) -> Json:
        return Json(desk.members(name))

    @routes.get("/images/{digest}", response_class=Response)
    def thumbnail(digest: str) -> Response:
        return Response(desk.thumbnail(digest), media_type="image/jpeg")

    @routes.get("/map")
    def inbox_map() -> Json:
        return Json(desk.map())

    @routes.get("/classes")
    def classes() -> Json:
        return Json(desk.classes())

    @routes.get("/releases")
    def releases() -> Json:
        return Json(project.releases())

    @routes.get("/releases/{number}/classes")
    def classes_of(number: int) -> Json:
        return Json(desk.classes_of(number))

    @routes.post("/try")
    async def try_input(body: One) -> Json:
        """As /predict, but neither counted nor recorded."""
        _, (answer,) = await service.answer(body.sent, is_traffic=False)
        return Json(answer.to_dict())

    @routes.post("/candidates/{name}/accept")
    def accept(name: str, body: Acceptance) -> Json:
        slots = {member: [span.slot for span in spans] for member, spans in body.slots.items()}
        return _brief(review.accept(desk.database, name, body.label, body.members, slots, body.shown))

    @routes.post("/candidates/{name}/split")
    def split(name: str, body: Split) -> Json:
        former = Stored([], **body.former.model_dump()) if body.former else None
        return _brief(review.split(desk.database, name, body.members, former))

    @routes.post("/candidates/{name}/dismiss")
    def dismiss(name: str, body: Decision) -> Json:
        return _brief(review.dismiss(desk.database, name, body.shown))

    @routes.post("/candidates/{name}/undo")
    def undo(name: str) -> Json:
        return _brief(project.undo(name))

    @routes.post("/candidates/{name}/withdraw")
    def withdraw(name: str) -> Json:
        """Undo a lesson."""
        return _brief(review.withdraw(desk.database, name))

    @routes.post("/candidates/{name}/restore")
    def restore(name: str) -> Json:
        return Json({"id": name, "size": len(project.restore(candidates=[name]))})

    @routes.post("/join")
    def join(body: Joining) -> Json:
        return _brief(project.join(*body.candidates))

    @routes.post("/teach")
    async def teach(body: Lesson) -> Json:
        """Queue examples of one class for the next grow."""
        service.weigh(sent := body.sent)
        if not (examples := [Example(given, body.label, None) for given in await service.inputs(sent)]):
            raise NewleafError("Give at least one example.")
        return _brief(await asyncio.to_thread(review.teach, desk.database, examples))

    @routes.post("/releases/{number}/promote")
    def promote(number: int) -> Json:
        return made_live(project.promote(number))

    @routes.post("/rollback")
    def rollback() -> Json:
        return made_live(project.rollback())

    @routes.post("/discover", status_code=202)
    async def discover() -> Json:
        return started("discover")

    @routes.post("/grow", status_code=202)
    async def grow() -> Json:
        return started("grow")

    @routes.post("/classes/rename", status_code=202)
    async def rename(body: Renaming) -> Json:
        return started("rename", body.label, body.to)

    @routes.post("/classes/merge", status_code=202)
    async def merge(body: Renaming) -> Json:
        return started("merge", body.label, into=body.to)

    @routes.post("/classes/remove", status_code=202)
    async def remove(body: ClassChange) -> Json:
        return started("remove", body.label)

    def started(command: str, *arguments: Any, **options: Any) -> Json:
        return Json(service.jobs.start(command, *arguments, **options), 202)

    def made_live(number: int) -> Json:
        service.live.refresh()
        return Json({"live": number})

    return routes


def _brief(candidate: review.Candidate) -> Json:
    return Json({"id": candidate.id, "size": candidate.size})
