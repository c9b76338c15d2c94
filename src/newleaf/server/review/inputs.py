"""Single inputs: Teach's questions, searching the inbox, a class's examples, labelling them, and trying one."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from newleaf.data.clock import Clock
from newleaf.project import Project
from newleaf.project.inbox.labels import LabelChange
from newleaf.server.bodies import Body, Name, One, Span
from newleaf.server.jobs import Jobs
from newleaf.server.replies import Json
from newleaf.server.review.names import Labelling, checked_label
from newleaf.server.service import Service

_MOST_AT_ONCE = 5000


class TypedName(Body):
    name: Name
    of: Literal["class", "slot"] = "class"
    other_than: Name | None = Field(None, description="The class that is being renamed.")
    marked: list[Name] = Field([], description="Slots that the person has marked, and not yet sent.", max_length=1000)


class Dealing(Body):
    reviewer: Name = Field(description="Any name that one browser tab keeps.")
    holding: Name | None = None  # the id of the question on the screen
    passed: list[Name] = Field([], max_length=_MOST_AT_ONCE)  # the ids of those that were skipped


class PagedSearch(Body):
    words: str = Field("", max_length=2000)
    start: int = Field(0, ge=0)


class Search(PagedSearch):
    by_meaning: bool = False
    like: Name | None = None  # the id of an input; those most like it come first
    waiting: bool = False  # search the labels that wait for a grow, in place of the unlabelled inputs


class ClassSearch(PagedSearch):
    label: str | None


class Change(Labelling):
    id: Name
    expect: int | None = Field(description="The version of its label, as the page showed it.")
    slots: list[Span] | None = None
    take_back: bool = False


class Changes(Body):
    changes: Annotated[list[Change], Field(min_length=1, max_length=_MOST_AT_ONCE, fail_fast=True)]
    traffic: bool = False


def input_routes(service: Service, project: Project) -> APIRouter:
    routes, queries = APIRouter(), project.queries

    @routes.post("/names")
    def name(body: TypedName) -> Json:
        """What a typed name would stand for. It changes nothing."""
        if body.of == "slot":
            return Json(queries.project.slot_name(body.name, service.live.model, body.marked))
        return Json(queries.project.class_name(body.name, service.live.model, other_than=body.other_than))

    @routes.post("/questions")
    def questions(body: Dealing) -> Json:
        return Json(queries.questions.deal(service.live.model, body.reviewer, body.holding, body.passed))

    @routes.post("/search")
    def search(body: Search) -> Json:
        return Json(queries.inputs.search(service.live.model, **body.model_dump()))

    @routes.post("/examples")
    async def examples(body: ClassSearch) -> Json:
        """`checking` is true until the likely wrong labels are known."""
        doubts = _doubts(service.checks, service.live.model.release)
        page = await asyncio.to_thread(queries.inputs.examples, body.label, body.words, doubts or {}, body.start)
        return Json(page | {"checking": doubts is None})

    @routes.post("/labels")
    def labels(body: Changes) -> Json:
        """Replies with the changes that undo these."""
        model = project.model()
        by_name = {(change.label, change.new): change for change in body.changes}  # so that each name is checked once
        checked = {key: checked_label(project, model, change) for key, change in by_name.items()}
        changes = [
            LabelChange(
                change.id,
                change.expect,
                checked[change.label, change.new],
                None if change.slots is None else tuple(span.slot for span in change.slots),
                change.take_back,
            )
            for change in body.changes
        ]
        return Json(project.relabel_shown(changes, traffic=body.traffic))

    @routes.get("/images/{digest}", response_class=Response)
    def picture(digest: str, whole: bool = False) -> Response:
        return Response(queries.inputs.picture(digest, whole=whole), media_type="image/jpeg")

    @routes.post("/try")
    async def try_input(body: One) -> Json:
        """As /predict with an explanation, but neither counted nor recorded."""
        model, (answer,) = await service.explain(body.sent(service.fields), Clock(), quoting=True, is_traffic=False)
        nearest = [near.input for near in answer.explanation.nearest] if answer.explanation else []
        images = {} if model.kind.has_words else await asyncio.to_thread(queries.inputs.images_named, nearest)
        return Json(answer.to_dict() | {"images": images})

    return routes


def _doubts(checks: Jobs, release: int) -> dict[str, Any] | None:
    """Return the labels that `check` doubts in this release, or None while it runs. It is started if need be.

    A check that failed doubts nothing.
    """
    if (last := checks.last) and last.running:
        return None
    if last and last.release == release:
        return last.result or {}
    checks.start("check", release)
    return None
