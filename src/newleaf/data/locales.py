"""A language and a region, which say how dates and numbers are written."""

import re
from typing import NamedTuple

# As in de, de-DE, zh-Hant-TW, es-419 and de_DE.UTF-8.
_LOCALE = re.compile(r"(?P<language>[a-z]{2})(?:[-_][a-z]{4})?(?:[-_](?:(?P<region>[a-z]{2})|\d{3}))?(?:\.[\w-]+)?")


class Locale(NamedTuple):
    language: str = ""
    region: str = ""

    @classmethod
    def of(cls, given: str) -> "Locale":
        """Both parts are empty if this is no locale."""
        if not (match := _LOCALE.fullmatch(given.strip().lower())):
            return cls()
        return cls(match["language"], "GB" if match["region"] == "uk" else (match["region"] or "").upper())

    def __str__(self) -> str:
        return "_".join(filter(None, self))
