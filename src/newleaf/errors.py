"""The exception that newleaf raises on purpose, and its kinds."""

from pathlib import Path


class NewleafError(Exception):
    """Something the user can put right. The message says what was found and what to do.

    Examples:
        >>> import newleaf
        >>> try:
        ...     newleaf.Example("", "greet")
        ... except newleaf.NewleafError as error:
        ...     print(error)
        the text is empty
    """

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the error without its constructor, whose arguments differ by kind. Worker processes need this."""
        return _rebuilt, (type(self), *self.args), vars(self)


def _rebuilt(kind: type[NewleafError], *args: object) -> NewleafError:
    return kind.__new__(kind, *args)


class BusyError(NewleafError):
    """Something is in use or at capacity, so the same request may succeed later."""


class StaleError(NewleafError):
    """A change was asked for against a state that has passed. The message says what happened meanwhile."""


class LimitError(NewleafError):
    """An input is larger than a stated limit."""


class StorageError(NewleafError):
    """The disk failed, and the request was not at fault."""


class DamageError(StorageError):
    """A saved file is not as newleaf wrote it."""

    def __init__(self, path: Path, cause: object, remedy: str = "Restore it from a copy.") -> None:
        super().__init__(path, cause, remedy)
        self.path, self.cause, self.remedy = path, cause, remedy

    def __str__(self) -> str:
        return f"{self.path} is damaged ({self.cause}). {self.remedy}"


class RowError(NewleafError):
    """A fault in one row of a file. The caller adds the file's name."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class SpanError(NewleafError):
    """A slot that is marked wrongly."""
