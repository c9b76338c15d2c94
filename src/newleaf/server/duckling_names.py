"""Spell names as Duckling does. For one that it does not know, it silently takes English, UTC or no dimension."""

import re
from zoneinfo import available_timezones

from newleaf.errors import NewleafError

_LANGUAGES = (
    "af ar bg bn ca cs da de el en es et fa fi fr ga he hi hr hu id is it ja ka km kn ko lo ml mn my nb ne nl pl pt ro "
    "ru sk sv sw ta te th tr uk vi zh"
)
_DIMENSIONS = (
    "amount-of-money credit-card-number distance duration email number ordinal phone-number quantity temperature time "
    "time-grain url volume"
)
# As in de, de-DE, zh-Hant-TW, es-419 and de_DE.UTF-8.
_LOCALE = re.compile(r"(?P<language>[a-z]{2})(?:[-_][a-z]{4})?(?:[-_](?:(?P<region>[a-z]{2})|\d{3}))?(?:\.[\w-]+)?")


def locale(given: str) -> str:
    match = _LOCALE.fullmatch(given.strip().lower())
    if not match or match["language"] not in _LANGUAGES.split():
        raise NewleafError(
            f"Duckling has no locale {given!r}. Give a language, alone or with a region as in de_DE. "
            f"Its languages are {_LANGUAGES.replace(' ', ', ')}."
        )
    region = "gb" if match["region"] == "uk" else match["region"]
    return match["language"] + (f"_{region.upper()}" if region else "")


def timezone(given: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if not (zone := zones.get(given.strip().lower().replace(" ", "_"))):
        raise NewleafError(f"Duckling has no time zone {given!r}. Give a name such as Europe/Berlin.")
    return zone


def dimension(given: str) -> str:
    names = {name.replace("-", ""): name for name in _DIMENSIONS.split()}
    if not (name := names.get(re.sub(r"[-_ ]", "", given.lower()))):
        raise NewleafError(
            f"Duckling has no dimension {given!r}. Give --duckling-dimension once for each that you want of "
            f"{', '.join(names.values())}."
        )
    return name
