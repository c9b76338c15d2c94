"""The versions of what newleaf stores, and the ordered migrations that bring an old one up to date."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

from newleaf.errors import NewleafError

T = TypeVar("T")


@dataclass(frozen=True)
class Format(Generic[T]):
    """A stored format, whose version is one more than the number of its migrations.

    The first migration takes version 1 to 2, and so on. Each changes its argument in place. A migration that was
    released is never changed or removed.
    """

    migrations: Sequence[Callable[[T], None]] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)

    def check(self, stored_version: object, what: str) -> None:
        if type(stored_version) is not int or not 1 <= stored_version <= self.version:
            raise NewleafError(
                f"{what} has format version {stored_version!r}, and this newleaf reads up to version {self.version}. "
                "Upgrade newleaf."
            )

    def migrate(self, stored: T, stored_version: Any, what: str) -> None:
        self.check(stored_version, what)
        for migration in self.migrations[stored_version - 1 :]:
            migration(stored)


def known_fields(kind: Any, record: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a record that a dataclass has fields for. Another version of one format may have stored more."""
    return {field.name: record[field.name] for field in fields(kind) if field.name in record}
