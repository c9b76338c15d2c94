"""The types of the entities that other tools have built in."""

import re

from newleaf.data.formats.intake import Intake


def _by_name(**names: str) -> dict[str, str]:
    return {name: type for type, listed in names.items() for name in listed.split()}


# Names are in lower case, with only their letters and digits.
DIALOGFLOW = _by_name(
    date="sysdate",
    time="systime",
    datetime="sysdatetime",
    duration="sysduration",
    number="sysnumber sysnumberinteger syscardinal",
    ordinal="sysordinal",
    money="sysunitcurrency",
    email="sysemail",
    phone="sysphonenumber",
    url="sysurl",
)
LUIS = _by_name(
    datetime="datetime datetimev2",
    number="number",
    ordinal="ordinal ordinalv2",
    money="money",
    email="email",
    phone="phonenumber",
    url="url",
)
CLU = _by_name(
    datetime="datetime",
    number="quantitynumber",
    ordinal="quantityordinal",
    money="quantitycurrency",
    email="email",
    phone="phonenumber",
    url="url",
)
SNIPS = _by_name(
    date="snipsdate",
    time="snipstime",
    datetime="snipsdatetime",
    duration="snipsduration",
    number="snipsnumber",
    ordinal="snipsordinal",
    money="snipsamountofmoney",
)
# Each of Duckling's dimensions is an entity of the same name, so these are spelt as it spells them.
DUCKLING = _by_name(
    datetime="time",
    duration="duration",
    number="number",
    ordinal="ordinal",
    money="amount-of-money",
    email="email",
    phone="phone-number",
    url="url",
)


def add_type(slot: str, entity: str, types: dict[str, str], intake: Intake) -> bool:
    """Give the slot the type of the entity that it is built on. Returns whether that has one."""
    if type := types.get(re.sub(r"[\W_]", "", entity.lower())):
        intake.slot_types[slot].add(type)
    return bool(type)
