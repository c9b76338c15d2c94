"""The project as a whole: its state and scores, and the changes that make a release or switch to one."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from newleaf.errors import NewleafError
from newleaf.project import Project
from newleaf.server.bodies import Body, Name
from newleaf.server.replies import Json
from newleaf.server.review.names import Labelling, checked_new_name
from newleaf.server.service import Service


class Change(Body):
    live: int = Field(description="The release that the page showed as live.")


class Rollback(Change):
    to: int


class Grow(Change):
    new_classes: list[str] = Field(description="Those that the page said it would add.")
    self_train: bool | None = None
    min_confidence: float | None = Field(None, ge=0, lt=1, description="It takes the place of any min_precision.")


class Restoring(Change):
    candidates: Annotated[list[Name], Field(min_length=1)]


class ClassChange(Change):
    old: str


class Renaming(ClassChange, Labelling):
    pass


class Merging(ClassChange):
    into: str


class Deleting(Change):
    expect: Annotated[dict[Name, int | None], Field(min_length=1, description="The examples' versions, by id.")]


def release_routes(service: Service, project: Project) -> APIRouter:
    routes, queries, options = APIRouter(), project.queries, service.options

    @routes.get("/state")
    def state() -> Json:
        """What the page polls: counts, and the last job."""
        # The job is copied first, so that the rest of the reply is never older than a job that it shows as ended.
        job = (last := service.jobs.last) and replace(last)
        recording = "inbox" if options.record else "files" if options.record_to else None
        checking = bool(service.checks.last and service.checks.last.running)
        server = {"recording": recording, "job": job, "checking": checking}
        if (project_state := queries.project.state(model := service.live.model))["release"] != model.release:
            with suppress(NewleafError):  # the server's log says why a release cannot answer
                service.live.refresh()  # or the page would get one release's number with another's classes
                project_state = queries.project.state(service.live.model)
        return Json(project_state | server)

    @routes.get("/overview")
    def overview() -> Json:
        return Json(queries.scores.overview() | {"set_aside": queries.releases.labels_set_aside()})

    @routes.get("/teaching")
    def teaching() -> Json:
        return Json(queries.scores.teaching() | {"set_aside": queries.releases.labels_set_aside()})

    @routes.get("/classes")
    def classes() -> Json:
        return Json(queries.scores.classes())

    @routes.get("/releases")
    def releases() -> Json:
        return Json(queries.releases.listed())

    @routes.get("/releases/{number}")
    def release(number: int) -> Json:
        return Json(queries.releases.one(number))

    @routes.get("/releases/{number}/switch")
    def switch(number: int) -> Json:
        """What making it live would change."""
        return Json(queries.releases.switch(project.model(), number))

    @routes.post("/releases/{number}/promote")
    def promote(number: int, body: Change) -> Json:
        return made_live(project.promote(number, expect_live=body.live))

    @routes.post("/rollback")
    def rollback(body: Rollback) -> Json:
        return made_live(project.rollback(expect_live=body.live, to=body.to))

    @routes.post("/restore")
    def restore(body: Restoring) -> Json:
        queries.project.check_unchanged(project.model(), body.live)
        return Json({"size": len(project.restore(candidates=body.candidates))})

    @routes.post("/grow", status_code=202)
    async def grow(body: Grow) -> Json:
        min_confidence = body.min_confidence
        threshold = {} if min_confidence is None else {"min_confidence": min_confidence, "min_precision": 0.0}
        queued = await asyncio.to_thread(queries.project.queued)  # now, since its process takes a moment to start
        return await start_job("grow", body, queued=queued, self_train=body.self_train, **threshold)

    @routes.post("/classes/rename", status_code=202)
    async def rename(body: Renaming) -> Json:
        name = await asyncio.to_thread(checked_new_name, project, service.live.model, body.old, body)
        return await start_job("rename", body, body.old, name)

    @routes.post("/classes/merge", status_code=202)
    async def merge(body: Merging) -> Json:
        return await start_job("merge", body, body.old, into=body.into)

    @routes.post("/classes/remove", status_code=202)
    async def remove(body: ClassChange) -> Json:
        return await start_job("remove", body, body.old)

    @routes.post("/examples/delete", status_code=202)
    async def delete(body: Deleting) -> Json:
        return await start_job("delete", body, *await asyncio.to_thread(queries.inputs.keys_to_delete, body.expect))

    async def start_job(command: str, body: Change, *arguments: Any, **keywords: Any) -> Json:
        """Start a job if the project is as the page showed it. The command checks again once it holds the lock."""
        new_classes = body.new_classes if isinstance(body, Grow) else None
        await asyncio.to_thread(queries.project.check_unchanged, service.live.model, body.live, new_classes)
        return Json(service.jobs.start(command, *arguments, expect_live=body.live, **keywords), 202)

    def made_live(number: int) -> Json:
        service.live.refresh()
        return Json({"live": number})

    return routes
