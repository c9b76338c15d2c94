"""Candidates: reading them, deciding on them, and regrouping them."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from newleaf.data import Example
from newleaf.errors import NewleafError
from newleaf.project import Project
from newleaf.project.inbox.regroup import Grouping
from newleaf.server.bodies import Body, Name, Several, Span
from newleaf.server.replies import Json
from newleaf.server.review.names import Labelling, checked_label
from newleaf.server.service import Service

if TYPE_CHECKING:
    from newleaf.project.inbox.review import Candidate

Ids = Annotated[list[Name], Field(min_length=1, fail_fast=True)]
Versions = Annotated[dict[Name, int], Field(min_length=1, description="By candidate, as the page showed them.")]


class Versioned(Body):
    expect: int = Field(description="The candidate's version, as the page showed it.")


class Split(Versioned):
    members: Ids


class Decision(Body):
    shown: Ids  # the members that the person has seen
    members: Ids | None = Field(None, description="Those that are ticked. By default, all.")


class Acceptance(Decision, Labelling):
    slots: dict[Name, list[Span]] = Field({}, description="By member.")


class Joining(Body):
    expect: Versions


class Former(Body):
    """A candidate as it was before a split or a join."""

    id: Name
    members: Ids
    name: str
    is_new: bool
    nearest_label: str | None
    keywords: list[Name]
    score: float | None
    trend: str | None
    asked: str | None
    origin: Literal["discovery", "review", "feedback"]
    mends: float
    merges: str | None


class Regrouping(Joining):
    former: list[Former]


class NewExamples(Several, Labelling):
    pass


def candidate_routes(service: Service, project: Project) -> APIRouter:
    routes, queries = APIRouter(), project.queries.candidates

    @routes.get("/candidates")
    def candidates() -> Json:
        return Json(queries.listed())

    @routes.get("/candidates/{name}")
    def candidate(name: str) -> Json:
        return Json(queries.one(name, service.live.model))

    @routes.get("/map")
    def inbox_map() -> Json:
        return Json(queries.map(service.live.model))

    @routes.post("/discover", status_code=202)
    async def discover() -> Json:
        return Json(service.jobs.start("discover"), 202)

    @routes.post("/candidates/{name}/accept")
    def accept(name: str, body: Acceptance) -> Json:
        label = checked_label(project, project.model(), body)
        slots = {member: [span.slot for span in spans] for member, spans in body.slots.items()}
        return summary_reply(project.accept(name, label, members=body.members, slots=slots, shown=body.shown))

    @routes.post("/candidates/{name}/dismiss")
    def dismiss(name: str, body: Decision) -> Json:
        return summary_reply(project.dismiss(name, members=body.members, shown=body.shown))

    @routes.post("/candidates/{name}/undo")
    def undo(name: str, body: Versioned) -> Json:
        return summary_reply(project.undo(name, expect=body.expect))

    @routes.post("/candidates/{name}/withdraw")
    def withdraw(name: str, body: Versioned) -> Json:
        """Take back examples that were typed."""
        return summary_reply(project.withdraw(name, expect=body.expect))

    @routes.post("/candidates/{name}/restore")
    def restore(name: str, body: Versioned) -> Json:
        queries.check_unchanged(name, body.expect)
        return Json({"id": name, "size": len(project.restore(candidates=[name]))})

    @routes.post("/candidates/{name}/split")
    def split(name: str, body: Split) -> Json:
        former = queries.groupings([name])
        made = project.split(name, body.members, expect=body.expect)
        return regroup_reply(made, former, [name, made.id])

    @routes.post("/join")
    def join(body: Joining) -> Json:
        """The first takes the members of the others."""
        former = queries.groupings(list(body.expect))
        joined = project.join(*body.expect, expect=body.expect)
        return regroup_reply(joined, former, [joined.id])

    @routes.post("/regroup")
    def regroup(body: Regrouping) -> Json:
        """Takes the `undo` that a split or a join replied with."""
        project.regroup([Grouping(**former.model_dump()) for former in body.former], expect=body.expect)
        return Json({})

    @routes.post("/teach")
    async def teach(body: NewExamples) -> Json:
        """Queue typed or uploaded examples of one class for the next grow."""
        service.check_and_weigh(sent := body.sent(service.fields))
        if not (inputs := await service.decode(sent)):
            raise NewleafError("Give at least one example.")

        def add() -> Json:
            label = checked_label(project, project.model(), body)
            return summary_reply(project.add_examples([Example(item, label, None) for item in inputs]))

        return await asyncio.to_thread(add)

    def summary_reply(made: "Candidate") -> Json:
        return Json({"id": made.id, "size": made.size, "label": made.label, "version": queries.version(made.id)})

    def regroup_reply(made: "Candidate", former: list[Grouping], present: list[str]) -> Json:
        """Reply to a split or a join. Its `undo` is the body with which /regroup takes the change back."""
        undo = {"former": former, "expect": {name: queries.version(name) for name in present}}
        return Json({"id": made.id, "size": made.size, "name": made.name, "undo": undo})

    return routes
