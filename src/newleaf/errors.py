"""The exception that newleaf raises on purpose, and its kinds."""


class NewleafError(Exception):
    """Something the user can put right. The message says what was found and what to do."""


class BusyError(NewleafError):
    """The same thing may succeed later."""


class LimitError(NewleafError):
    """An input is larger than a stated limit."""


class StorageError(NewleafError):
    """The disk failed, and the request was not at fault."""


class RowError(NewleafError):
    """Raised by code that knows the row. Its caller adds the file."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


class SpanError(NewleafError):
    """A slot that is marked wrongly."""
