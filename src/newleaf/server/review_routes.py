"""The routes behind the review page. They follow the page, and may change with any version."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.project import Project
from newleaf.server.bodies import Body, Name, One, Several, Span
from newleaf.server.replies import Json
from newleaf.server.service import Service

if TYPE_CHECKING:
    from newleaf.project.inbox.review import Candidate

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
    origin: Literal["discovery", "review", "feedback"]


class Split(Choice):
    former: Former | None = None


class Decision(Body):
    shown: Ids


class Acceptance(Choice, Decision):
    label: Name | None
    slots: dict[Name, list[Span]] = Field({}, description="By member.")


class Joining(Body):
    candidates: Ids


class NewExamples(Several):
    label: Name | None


class ClassChange(Body):
    label: Name


class Renaming(ClassChange):
    to: Name


def review_routes(service: Service, project: Project) -> APIRouter:
    routes = APIRouter(prefix="/review", tags=["The review page"])
    queries, options = project.queries, service.options

    @routes.get("/state")
    def state() -> Json:
        """What the page polls: counts, and the last job."""
        job = (last := service.jobs.last) and replace(last)  # first: the rest must not be older than a job that ended
        recording = "inbox" if options.record else "files" if options.record_to else None
        server = {"recording": recording, "unknown_share": service.metrics.unknown_share, "job": job}
        return Json(queries.state(service.live.model) | server)

    @routes.get("/candidates")
    def candidates() -> Json:
        return Json(queries.candidates())

    @routes.get("/candidates/{name}")
    def members(name: str) -> Json:
        return Json(queries.members(name, service.live.model))

    @routes.get("/images/{digest}", response_class=Response)
    def thumbnail(digest: str) -> Response:
        return Response(queries.thumbnail(digest), media_type="image/jpeg")

    @routes.get("/map")
    def inbox_map() -> Json:
        return Json(queries.map(service.live.model))

    @routes.get("/classes")
    def classes() -> Json:
        return Json(queries.classes())

    @routes.get("/releases")
    def releases() -> Json:
        return Json(project.releases())

    @routes.get("/releases/{number}/classes")
    def classes_of(number: int) -> Json:
        return Json(queries.classes_of(number))

    @routes.post("/try")
    async def try_input(body: One) -> Json:
        """As /predict, but neither counted nor recorded."""
        _, (answer,) = await service.answer(body.sent(service.fields), is_traffic=False)
        return Json(answer.to_dict())

    @routes.post("/candidates/{name}/accept")
    def accept(name: str, body: Acceptance) -> Json:
        slots = {member: [span.slot for span in spans] for member, spans in body.slots.items()}
        return _brief(project.accept(name, body.label, members=body.members, slots=slots, shown=body.shown))

    @routes.post("/candidates/{name}/split")
    def split(name: str, body: Split) -> Json:
        former = body.former.model_dump() if body.former else None
        return _brief(project.split(name, body.members, former=former))

    @routes.post("/candidates/{name}/dismiss")
    def dismiss(name: str, body: Decision) -> Json:
        return _brief(project.dismiss(name, shown=body.shown))

    @routes.post("/candidates/{name}/undo")
    def undo(name: str) -> Json:
        return _brief(project.undo(name))

    @routes.post("/candidates/{name}/withdraw")
    def withdraw(name: str) -> Json:
        """Take back examples that were added by hand."""
        return _brief(project.withdraw(name))

    @routes.post("/candidates/{name}/restore")
    def restore(name: str) -> Json:
        return Json({"id": name, "size": len(project.restore(candidates=[name]))})

    @routes.post("/join")
    def join(body: Joining) -> Json:
        return _brief(project.join(*body.candidates))

    @routes.post("/teach")
    async def teach(body: NewExamples) -> Json:
        """Queue examples of one class for the next grow."""
        service.weigh(sent := body.sent(service.fields))
        if not (examples := [Example(given, body.label, None) for given in await service.inputs(sent)]):
            raise NewleafError("Give at least one example.")
        return _brief(await asyncio.to_thread(project.add_examples, examples))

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


def _brief(candidate: "Candidate") -> Json:
    return Json({"id": candidate.id, "size": candidate.size})
