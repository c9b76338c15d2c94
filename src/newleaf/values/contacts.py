"""Email addresses, phone numbers and URLs."""

import re
from collections.abc import Iterator
from contextlib import suppress

import phonenumbers

from newleaf.values.grammar import Span

# The ways of spelling out each sign of an address.
_SAID = {"@": r" ?[(\[{<] ?(?:at|@) ?[)\]}>] ?| at | ?[@＠] ?", ".": r" ?[(\[{<] ?(?:dot|\.) ?[)\]}>] ?| dot | \. "}
_LABEL = r"[^\W_](?:[\w-]{0,61}[^\W_])?"
_EMAIL = re.compile(rf"(?P<name>[\w+%'-]+(?:\.[\w+%'-]+)*)@(?P<domain>(?:{_LABEL}\.)+[^\W\d_]{{2,24}})")

_USUAL_ENDINGS = "com|org|net|edu|gov|info|biz|io|app|dev|co|eu|uk|de|at|ch|fr|es|nl|ca|au"
_URL = re.compile(
    r"(?<![\w@./-])(?P<scheme>(?:https?|ftp)://)?(?P<host>[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,8}+)(?![@\w])"
    r"""(?P<rest>(?::\d{1,5})?(?:[/?#][^\s<>"]{0,2000}(?<![.,;:!?)\]']))?)""",
    re.IGNORECASE,
)
_SURE_HOST = re.compile(rf"www\..+\.[a-z]{{2,}}|.+\.(?:{_USUAL_ENDINGS})")
_ANY_HOST = re.compile(r".+\.[^\W\d_]{2,24}")

_PHONE = re.compile(r"(?<![\w+.,/-])(?:\+ ?|\()?\d(?:(?:[ ./-]|[ -]?\(|\) ?| [/-] )?\d){6,16}(?!\w|[.,:]\d)")
_NATIONAL = re.compile(r"\(?0.{8,}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|\d{3}-\d{4}|\d{10}")
_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1\d{2,4}\b|\d{4}-\d\d-\d\d\b")
_FEWEST_DIGITS, _MOST_DIGITS = 7, 15


def read_email(words: str) -> str | None:
    """An email address with its domain in lower case. It may be spelt out, as in "jo at example dot com"."""
    for sign, said in _SAID.items():
        words = re.sub(said, sign, words, flags=re.IGNORECASE)
    match = _EMAIL.fullmatch(words.strip(" .,;:!?<>'").removeprefix("mailto:"))
    return f"{match['name']}@{match['domain'].lower()}" if match else None


def read_url(words: str) -> str | None:
    """A URL with its scheme and host in lower case. A scheme that was left out is not added."""
    match = _URL.fullmatch(words.strip(" .,;:!?<>"))
    if not match or not (match["scheme"] or _ANY_HOST.fullmatch(match["host"])):
        return None
    return f"{match['scheme'] or ''}{match['host']}".lower() + match["rest"]


def url_spans(text: str) -> Iterator[Span]:
    return (
        match.span() for match in _URL.finditer(text) if match["scheme"] or _SURE_HOST.fullmatch(match["host"].lower())
    )


def read_phone(words: str, region: str) -> str | None:
    """A phone number in E.164 if the words or the region give its country, and otherwise just its digits."""
    if not _PHONE.fullmatch(words := words.strip(" .,;:!?")) or _DATE.match(words):
        return None
    if not words.startswith("+") and region not in phonenumbers.SUPPORTED_REGIONS:
        digits = phonenumbers.normalize_digits_only(words)
        return digits if _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS else None
    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(words, region or None)
        if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return None


def phone_spans(text: str, region: str) -> Iterator[Span]:
    for match in _PHONE.finditer(text):
        # Another number may follow it, as in "+44 20 7946 0958 2 times".
        for words in dict.fromkeys([match[0], match[0].rpartition(" ")[0]]):
            is_phone = words.startswith("+") or _NATIONAL.fullmatch(words) or _is_valid(words, region)
            if is_phone and read_phone(words, region):
                yield match.start(), match.start() + len(words)
                break


def _is_valid(words: str, region: str) -> bool:
    """Whether the region has such a number, and writes it with no 0 before it. Then it needs no other sign."""
    with suppress(phonenumbers.NumberParseException):
        if region and phonenumbers.ndd_prefix_for_region(region, True) != "0":
            return phonenumbers.is_valid_number(phonenumbers.parse(words, region))
    return False
