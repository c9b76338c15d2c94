"""Every class name that the page sends is checked here."""

from pydantic import Field

from newleaf.errors import NewleafError, StaleError
from newleaf.model import Model
from newleaf.project import Project
from newleaf.server.bodies import Body, Name


class Labelling(Body):
    label: Name | None = Field(description="Null for out of scope.")
    new: bool | None = Field(None, description="Whether the person was told that it is a new class, and agreed.")


def checked_label(project: Project, model: Model, body: Labelling) -> str | None:
    """Return the label as it is to be stored. Refuse a class that is gone, or an unconfirmed likely misspelling."""
    if body.label is None:
        return None
    name = project.queries.project.class_name(body.label, model)
    if body.new is False and name.kind in ("new", "doubtful"):
        raise StaleError(f"The class {body.label!r} was renamed, removed or taken back meanwhile. Nothing was changed.")
    if name.kind == "doubtful" and not body.new:
        raise NewleafError(f"There is no class {body.label!r}. Did you mean {name.meant or 'out of scope'!r}?")
    return name.label


def checked_new_name(project: Project, model: Model, old: str, body: Labelling) -> str:
    """Return the new name for the class `old`. Refuse one that is taken, or too like another and not confirmed."""
    name = project.queries.project.class_name(body.label or "out of scope", model, other_than=old)
    if name.label is None:
        raise NewleafError("A class cannot be called out of scope. Remove it, or relabel its examples.")
    if name.kind == "known":
        raise NewleafError(f"There is already a class {name.label!r}. To join the two, use Merge once both are live.")
    if name.kind == "doubtful" and not body.new:
        raise NewleafError(f"That is easily taken for {name.meant or 'out of scope'!r}. Choose another name.")
    return name.label
