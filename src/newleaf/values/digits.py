"""Turn a text into the form that the grammars see: lower case, with numbers in digits. text2num reads the words."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from text_to_num import alpha2digit

from newleaf.data.text import Edit, MappedText, as_given
from newleaf.values.words import SCALES

_OTHER_LANGUAGES = "es", "fr", "it", "nl", "pt"  # those of text2num, beside English and German
_WORD = re.compile(r"[^\W\d_]+|\d+")
_NUMBER = re.compile(r"(?P<digits>\d+(?:[.,]\d+)?)(?P<ordinal>\D{1,4})?")
_ISO_T = re.compile(r"(?<=\d{4}-\d\d-\d\d)t(?=\d\d:)")  # between a date and its time
_JOINERS = {"and", "point", "und", "komma", "et", "virgule", "y", "coma", "e", "virgola", "vírgula", "en"}
_ARTICLES = {"a", "ein", "eine", "einem", "einen", "einer", "un", "une", "una", "uma", "um", "een"}
_HALVES = " and a half ", "einhalb ", "anderthalb ", "½ "
_MOST_WORDS, _MOST_CHARACTERS = 16, 160  # of one number


def in_digits(given: str, language: str) -> MappedText:
    """The text in lower case with its numbers in digits, so "Twenty-first of May" becomes "21th of may".

    Every ordinal that was a word ends in "th".
    """
    lower = _ISO_T.sub(" ", given.replace("İ", "i").replace("’", "'").lower())  # of the same length
    languages = (*(other for other in _OTHER_LANGUAGES if other == language), "en", "de")
    return as_given(lower).edited(_numbers(lower, languages, language))


def _numbers(text: str, languages: Sequence[str], main_language: str) -> Iterator[Edit]:
    """The edits that put each number in digits. The first of `languages` that can read it does so."""
    words, first = list(_WORD.finditer(text)), 0
    while first < len(words):
        word, earlier = words[first][0], words[first - 1] if first else None
        previous = earlier[0] if earlier and words[first].start() - earlier.end() <= 1 else ""
        last = first
        if half := _and_a_half(word):
            yield *words[first].span(), half
        elif word in SCALES and text.endswith(_HALVES, 0, words[first].start()):
            pass  # the grammar of numbers multiplies
        elif not _is_no_number(word, previous, main_language):
            for language in languages:
                if number := _longest(text, words[first : first + _MOST_WORDS], language):
                    last = first + number[0]
                    yield words[first].start(), words[last].end(), number[1]
                    break
        first = last + 1


def _and_a_half(word: str) -> str | None:
    """The digits of a word such as "zweieinhalb"."""
    if word in ("anderthalb", "eineinhalb"):
        return "1.5"
    whole = _digits(word.removesuffix("einhalb"), "de") if word.endswith("einhalb") else None
    return f"{whole}.5" if whole and whole.isdigit() else None


def _is_no_number(word: str, previous: str, language: str) -> bool:
    """Whether a word is to stay as it is, though it may look like a number, as the "second" of "a second" does."""
    if word == "second":
        return previous.isdigit() or previous in ("a", "one", "per")
    if word in SCALES:  # in "2.5 million", the grammar of numbers multiplies
        return previous.isdigit()
    return word.isdigit() or (word == "elf" and language == "en")


def _longest(text: str, words: Sequence[re.Match[str]], language: str) -> tuple[int, str] | None:
    """The longest number that starts at the first word: the index of its last word, and its digits."""
    phrase, longest = words[0][0], None
    if phrase in _ARTICLES:  # it is a number only as part of a longer one, such as "a hundred and five"
        if len(words) < 2 or words[1][0] not in SCALES:
            return None
        phrase = {"a": "one", "eine": "ein"}.get(phrase, phrase)
    elif digits := _digits(phrase, language):
        longest = 0, digits
    else:
        return None
    for index in range(1, len(words)):
        if text[words[index - 1].end() : words[index].start()] not in (" ", "-"):
            break
        phrase += f" {words[index][0]}"
        if words[index][0] in _JOINERS:
            continue
        if words[index][0].isdigit() or not (digits := _digits(phrase, language)):
            break
        longest = index, digits
    return longest


@lru_cache(maxsize=4096)
def _digits(phrase: str, language: str) -> str | None:
    """The digits of a phrase that is exactly one number or ordinal, and otherwise None."""
    if len(phrase) > _MOST_CHARACTERS:
        return None
    if language == "de":
        phrase = phrase.replace("fuenf", "fünf").replace("zwoelf", "zwölf")
    match = _NUMBER.fullmatch(alpha2digit(phrase, language, threshold=0))
    if not match or " " in match[0] or "/" in match[0] or (match["ordinal"] or "").endswith("s"):  # "two thirds"
        return None
    return match["digits"] + "th" * bool(match["ordinal"])
