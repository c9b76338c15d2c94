"""Numbers and ordinals."""

import re
from decimal import Decimal

from newleaf.data.locales import Locale
from newleaf.values.grammar import AROUND, END, Context, Grammar, Match, follows, never, one_of
from newleaf.values.words import SCALES

NUMERAL = r"(?:\d{1,3}(?:[.,' ]\d{3}){1,5}(?:[.,]\d{1,9})?|\d{1,18}(?:[.,]\d{1,9})?|(?<![\w.])\.\d{1,9})"
_HALF_OF = r"(?:half|(?:eine )?halbe) (?=\d{4})"  # as in "half a million"
NUMBER = rf"(?:(?:{_HALF_OF})?{NUMERAL}(?: and a half| ?einhalb| ?½)?(?: ?{one_of(SCALES)}\b)?)"
ORDINAL_ENDING = r"(?:st|nd|rd|th|te[mnrs]?)"

_PARTS = re.compile(
    rf"(?P<halved>{_HALF_OF})?(?P<numeral>{NUMERAL})(?P<half> and a half| ?einhalb| ?½)? ?(?P<scale>.*)"
)
_DECIMAL_POINT = {"en", "he", "hi", "ja", "ko", "th", "zh", "CH", "MX"}  # languages, and regions in capitals
_DECIMAL_COMMA = {"cs", "da", "de", "es", "fi", "fr", "id", "it", "nl", "no", "pl", "pt", "ru", "sv", "tr", "uk"}
_BEFORE_A_COUNT = re.compile(r"(?:^|[,.:;!?] |\b(?:for|just|only|of|to|and|or|is|it's|make it|say|number) )$")
_BEFORE_A_PRONOUN = re.compile(r"\b(?:this|that|which|no|the|any|some|each|every|new|old|other|another) $")
_COUNTED = re.compile(r" (?!(?:of|is|was|that|which|i|as|now|please|thanks|to|for|in|on|with|and|or|but)\b)\w")
_after_article = follows("de[rnms]|die|das|am|im|zum|zur|vom|beim")

NUMBERS = Grammar[Decimal](end=rf"(?:{END}|(?!{ORDINAL_ENDING}\b)(?=[a-z]{{1,3}}\b))")  # a unit may touch it: 18kg
ORDINALS = Grammar[int]()


def value_of(number: str, locale: Locale) -> Decimal:
    """The value of words that match NUMBER. Raises ValueError if they could mean two things."""
    parts = _PARTS.fullmatch(number)
    assert parts
    if parts["half"] and parts["numeral"].endswith("00"):
        raise ValueError('the half of "a million and a half" is not 0.5')
    half = Decimal("0.5") if parts["half"] else 0
    return (_numeral(parts["numeral"], locale) + half) * SCALES.get(parts["scale"], 1) / (2 if parts["halved"] else 1)


def is_pronoun(text: str, start: int, end: int) -> bool:
    """Whether this span of a text as typed is the "one" of "a new one" or "one of them"."""
    if text[start:end].lower() != "one":
        return False
    before, after = text[max(0, start - AROUND) : start].lower(), text[end : end + AROUND].lower()
    is_counting = _COUNTED.match(after) or (_BEFORE_A_COUNT.search(before) and not after.startswith(" of "))
    return not is_counting or bool(_BEFORE_A_PRONOUN.search(before))


def _numeral(numeral: str, locale: Locale) -> Decimal:
    """The value of digits with marks for thousands and decimals. Raises ValueError if those are ambiguous."""
    groups, marks = re.split(r"\D", numeral), re.findall(r"\D", numeral)
    if " " in marks and locale.language == "en" and not groups[1].startswith("0"):
        raise ValueError("these may be two numbers")
    if not marks or marks[-1] in " '":
        has_decimals = False
    elif len(groups[-1]) != 3 or len(set(marks)) > 1 or len(groups[0]) > 3 or not groups[0].strip("0"):
        has_decimals = True
    else:  # only the locale can tell what 1.234 is
        has_decimals = len(marks) == 1 and marks[0] == _decimal_mark(locale)
    if has_decimals and marks[-1] in marks[:-1]:
        raise ValueError("one mark stands both for thousands and for decimals")
    return Decimal(f"{''.join(groups[:-1])}.{groups[-1]}" if has_decimals else "".join(groups))


def _decimal_mark(locale: Locale) -> str:
    if _DECIMAL_POINT.intersection(locale):
        return "."
    if locale.language in _DECIMAL_COMMA:
        return ","
    raise ValueError("the decimal mark of this language is not known")


@NUMBERS.rule(rf"(?P<minus>-|minus |negative )?(?P<number>{NUMBER})")
def _number(match: Match, context: Context) -> Decimal:
    return value_of(match["number"], context.locale) * (-1 if match["minus"] else 1)


@NUMBERS.rule(r"(?P<half>half )?(?:a|ein) (?:dozen|dutzend)")
def _dozen(match: Match, _: Context) -> Decimal:
    return Decimal(6 if match["half"] else 12)


@NUMBERS.rule(r"an?|eine?[mnrs]?", never)
def _article(*_: object) -> Decimal:
    return Decimal(1)


@ORDINALS.rule(rf"(?P<place>\d{{1,9}}){ORDINAL_ENDING}")
@ORDINALS.rule(r"(?P<place>\d{1,3})\.", _after_article)
@ORDINALS.rule(r"(?P<place>\d{1,9})", never)
def _ordinal(match: Match, _: Context) -> int:
    return int(match["place"])


@NUMBERS.rule(rf"(?P<place>\d{{1,9}}){ORDINAL_ENDING}", never)
def _ordinal_as_number(match: Match, _: Context) -> Decimal:
    return Decimal(match["place"])
