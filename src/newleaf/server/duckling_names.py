"""Spell names as Duckling does. For one that it does not know, it silently takes English, UTC or no dimension."""

import re

from newleaf.data.clock import zone_name
from newleaf.data.locales import Locale
from newleaf.errors import NewleafError

_LANGUAGES = (
    "af ar bg bn ca cs da de el en es et fa fi fr ga he hi hr hu id is it ja ka km kn ko lo ml mn my nb ne nl pl pt ro "
    "ru sk sv sw ta te th tr uk vi zh"
)
_DIMENSIONS = (
    "amount-of-money credit-card-number distance duration email number ordinal phone-number quantity temperature time "
    "time-grain url volume"
)


def locale(typed: str) -> str:
    if (parsed := Locale.of(typed)).language not in _LANGUAGES.split():
        raise NewleafError(
            f"Duckling has no locale {typed!r}. Give a language, alone or with a region as in de_DE. "
            f"Its languages are {_LANGUAGES.replace(' ', ', ')}."
        )
    return str(parsed)


def timezone(typed: str) -> str:
    if not (zone := zone_name(typed)):
        raise NewleafError(f"Duckling has no time zone {typed!r}. Give a name such as Europe/Berlin.")
    return zone


def dimension(typed: str) -> str:
    names = {name.replace("-", ""): name for name in _DIMENSIONS.split()}
    if not (name := names.get(re.sub(r"[-_ ]", "", typed.lower()))):
        raise NewleafError(
            f"Duckling has no dimension {typed!r}. Give --duckling-dimension once for each that you want of "
            f"{', '.join(names.values())}."
        )
    return name
