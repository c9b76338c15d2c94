"""What the words beside a span do to it. They can make it part of a longer phrase, or show that it is no value."""

import re

from newleaf.values.grammar import AROUND, END, NO_NOUN, Context, one_of
from newleaf.values.moment import Moment
from newleaf.values.words import CALENDAR_UNITS, CLOCK_UNITS, HOLIDAYS, MONTHS, NEAR_DAYS, WEEKDAYS

_HERE = "\0"  # stands on each side of the span in the text that a pattern sees
_MONTH, _WEEKDAY, _UNIT = one_of(MONTHS), one_of(WEEKDAYS), one_of(CALENDAR_UNITS)
_OFFSET = r"(?:before|after|prior to|following|vor|nach)"
_THE = r"(?:(?:the|de[mnrs]) )?"
_COUNT = r"(?<!for )(?<!für )\b(?:\d{1,3}|an?|eine?[mnr]?)"  # "for 2 weeks from 5 May" leaves the day as it is
_FRACTION = r"(?:half|quarters?|thirds?|tenths?|\w{0,8}viertel|drittel|halben?)"


def _phrases(*patterns: str) -> re.Pattern[str]:
    """Compile patterns into one that matches any of them. In a pattern, « and » are the ends of the span."""
    return re.compile("|".join(patterns).replace("«", f"{_HERE}<").replace("»", f"{_HERE}>"))


_AROUND_AN_AMOUNT = _phrases(
    rf"\b(?:{_FRACTION}|few|several|couple|many|paar|mehrere|einige)(?: of)?(?: an?)?[ -]«\D{{0,5}}(?:10{{2,}}|12)\b",
    r"\band a (?:«half|(?:half|quarter) «)",
    r"\d[.,]\d{1,9} «10{2,}\b",
    rf"» (?:and (?:an?|\d) {_FRACTION}|quarters of|thirds|tenths|drittel)\b",
    rf"\b(?:h|hrs?|hours?|stunden?|std)» [0-5]\d{END}(?={NO_NOUN})",
)
_AROUND_A_DAY = _phrases(
    rf"\b(?:{_UNIT}|{_WEEKDAY}|night|weekend|wochenende|abend) {_OFFSET} {_THE}«",
    rf"{_COUNT} {_UNIT} (?:from|ago) {_THE}«",
    rf"{_COUNT} (?:weeks?|fortnight) (?:on )?«(?:on )?(?:{_WEEKDAY}|tomorrow|today|yesterday)\b",
    rf"\b{_WEEKDAY} «in \d{{1,3}} {_UNIT}",
    rf"» (?:week|fortnight|in \d{{1,3}} {_UNIT})\b",
    rf"(?:{_WEEKDAY}|weekend|wochenende)» {_OFFSET} {_THE}(?:last|next|that|easter|ostern|weihnachten|{_MONTH}"
    rf"|{one_of(HOLIDAYS)}|{one_of(NEAR_DAYS)}|\d{{1,2}}(?:st|nd|rd|th|\. |\.? {_MONTH}))",
    rf"(?:week|weekend|woche|wochenende)» (?:of|in|im|des) {_THE}(?:{_MONTH}|month|monats)\b",
    rf"\b(?:{_WEEKDAY}|{one_of(NEAR_DAYS)}) (?:ab|bis) «(?:1?\d|2[0-4])\.»",  # an hour, or a day of the month
    # These two digits may be a year or an hour.
    rf"\b{_MONTH}(?: \d{{1,2}}(?:st|nd|rd|th)?)?»\.?,? '?\d\d{END}(?={NO_NOUN})(?! (?:am|in the|at night)\b| ?[-–])",
)
_AROUND_A_PERIOD = _phrases(
    rf"\b(?:end|middle|mid|late|ende|mitte|half|week|weekend|woche|wochenende)(?: of| in| im)?[ -]{_THE}«"
)
_AROUND_A_TIME = _phrases(
    rf"(?:{_COUNT} ?{one_of(CLOCK_UNITS)}|\bquarter|\bhalf|\bviertel) (?:{_OFFSET}|past) «",
    r"\b(?:quarter|mins?|minutes?) to «",
    r"\b(?:in|for|für) «\d{1,2} ?h ?\d\d»",
)

_NO_VALUES = {
    "date": _phrases(
        r"(?<!meine )(?<!meiner )\b(?:herrn?|frau|familie|mrs?|ms|dr)\.? «[a-z]{3,12}»",
        r"«\d{1,2} may» (?:be|have|not|need|do|also|well|still|come|want|work|seem)\b",
        r"«may \d{1,2}» (?:of us|people|more|adults|guests)\b",
        r"\b(?:i|we|he|she|they|have|had) «sat»|\bthe «sun»",
    ),
    "phone": _phrases(
        r"\b(?:order|invoice|account|ref|reference|booking|tracking|ticket|id|serial|policy|customer|bestellung"
        r"|rechnung|konto|(?:bestell|rechnungs|konto|kunden|auftrags)(?:nummer|nr))"
        r"(?: (?:number|no|nr|id|code))?\.?(?: is| ist)?[:# ]{1,3}«(?!\+)"
    ),
    "number": _phrases(
        r"«one» (?:moment|sec|second|more thing|another|by one)\b|\bone by «one»",
        r"[^\W\d_]-«\d",  # COVID-19
        rf"\b(?:gib|gibt|gebt|geben sie|außer|sich in|dich in) «acht»(?={NO_NOUN})",
    ),
    "ordinal": _phrases(
        r"«first» (?:of all|off|thing|name|and foremost|aid)\b|\bat «first»(?! \w{1,12} (?:street|avenue))",
        r"«second»[ -](?:thoughts?|hand|nature|guess)\b",
    ),
}


def is_part_of_a_phrase(value: object, words: str, context: Context) -> bool:
    """Whether the words beside a span change its value, as in "the day after Friday". Numbers must be in digits."""
    if isinstance(value, Moment):
        patterns = [
            *[_AROUND_A_DAY] * bool(value.day),
            *[_AROUND_A_PERIOD] * (value.grain in ("week", "month", "year")),
            *[_AROUND_A_TIME] * bool(value.time_of_day),
        ]
    else:
        patterns = [_AROUND_AN_AMOUNT]
    marked = _marked(context.before, words, context.after)
    return any(pattern.search(marked) for pattern in patterns)


def is_no_value(type: str, text: str, start: int, end: int) -> bool:
    """Whether this span of a text as typed belongs to an idiom or a name, as in "first of all" and "Herr Freitag"."""
    if type == "date" and text[start:end] == "so":  # only "So" is Sunday
        return True
    if type not in _NO_VALUES:
        return False
    marked = _marked(text[max(0, start - AROUND) : start], text[start:end], text[end : end + AROUND])
    return bool(_NO_VALUES[type].search(marked.lower()))


def _marked(before: str, words: str, after: str) -> str:
    before, words, after = (part.replace(_HERE, " ") for part in (before, words, after))
    return f"{before}{_HERE}<{words}{_HERE}>{after}"
