"""The one exception that newleaf raises on purpose."""


class NewleafError(Exception):
    """Something the user can put right. The message says what was found and what to do."""
