"""The spans of a text that look like values of some types."""

from collections.abc import Collection, Iterable
from functools import cache

from newleaf.data.locales import Locale
from newleaf.data.masking.emails import emails
from newleaf.values.contacts import phone_spans, url_spans
from newleaf.values.dates import DATES
from newleaf.values.datetimes import moment_spans
from newleaf.values.digits import in_digits
from newleaf.values.grammar import Span, longest
from newleaf.values.neighbours import is_no_value
from newleaf.values.numbers import NUMBERS, is_pronoun
from newleaf.values.reading import GRAMMARS
from newleaf.values.times import TIMES

_BARE = "number", "ordinal"
# Digits inside these are no number: not the 7 of "7 pm", even where nobody asked for times.
_HOLD_NO_NUMBER = "date", "time", "email", "url"


def find(text: str, types: Collection[str], locale: Locale) -> list[tuple[int, int, str]]:
    """The start, end and type of each, in order. Where two overlap the longer stays, and a bare number gives way.

    Finding needs no reference time, and a span may turn out to have no value, as "31 February" does.
    """
    digits = in_digits(text, locale.language)

    @cache
    def spans(type: str) -> list[Span]:
        """The spans of one type, as offsets in the text with digits."""
        candidates: Iterable[Span]
        match type:
            case "date" | "time":
                candidates = (DATES if type == "date" else TIMES).spans(digits.text)
            case "datetime":
                candidates = moment_spans(digits.text, spans("date"), spans("time"))
            case "email" | "url":  # a number word in an address is no number
                candidates = (
                    digits.from_given(*span) for span in (emails(text) if type == "email" else url_spans(text))
                )
            case "phone":
                candidates = phone_spans(digits.text, locale.region)
            case "number":
                in_a_phone = _in_phone_numbers(digits.text)
                candidates = (
                    span
                    for span in NUMBERS.spans(digits.text)
                    if not (span[0] in in_a_phone or is_pronoun(text, *digits.to_given(*span)))
                )
            case _:
                candidates = GRAMMARS[type].spans(digits.text)
        candidates = (span for span in candidates if not is_no_value(type, text, *digits.to_given(*span)))
        return longest(candidates, len(digits.text))

    def kept(types: Iterable[str]) -> set[Span]:
        return set(longest((span for type in types for span in spans(type)), len(digits.text)))

    full, bare = [type for type in types if type not in _BARE], [type for type in types if type in _BARE]
    of_full = kept(full)
    of_bare = kept([*types, *_HOLD_NO_NUMBER]) - of_full if bare else set()
    typed = ((span, type) for type in types for span in spans(type) if span in (of_bare if type in bare else of_full))
    return sorted((*digits.to_given(*span), type) for span, type in typed)


def _in_phone_numbers(text: str) -> set[int]:
    """The offsets in what looks like a phone number of any region. Ten digits in a row may as well be a count."""
    spans = (span for span in phone_spans(text, "") if text[span[0]] == "0" or not text[slice(*span)].isdigit())
    return {offset for span in spans for offset in range(*span)}
