"""Catch slips in the labels that people give to traffic. Those are typed one by one, and each could become a class."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from newleaf.checking.names import ALIKE, FOR_NO_ANSWER, FOR_NULL, spelling
from newleaf.data import Example
from newleaf.errors import NewleafError

_DELIBERATE = 3  # rows; a name that is only like a class's, and is given this often, is meant


def check_answers(answers: Sequence[Example], classes: Collection[str]) -> None:
    """Stop at the first label that is no class, and does not look like a new one."""
    by_spelling, sizes = {spelling(name): name for name in classes}, Counter(example.label for example in answers)
    for example in answers:
        if (label := example.label) is None or label in classes:
            continue
        spelt, is_rare = spelling(label), sizes[label] < _DELIBERATE
        if spelt in FOR_NULL - by_spelling.keys() and (is_rare or spelt != "other"):
            advice = 'For no class, write "out of scope", or null in JSON, or pass --out-of-scope-label.'
        elif spelt in FOR_NO_ANSWER - by_spelling.keys():
            advice = "Leave the label empty in a sheet, or the row out, to pass it over."
        elif sum(spelling(part) in by_spelling for part in re.split("[,;/|]| or | and ", label)) > 1:
            advice = "An input has one label."
        elif close := get_close_matches(spelt, by_spelling, 1, ALIKE if is_rare else 1):
            more = "" if spelt in by_spelling else f" If it is a new class, give it {_DELIBERATE} rows or more."
            advice = f"Did you mean {by_spelling[close[0]]!r}?{more}"
        else:
            continue
        raise NewleafError(f"{example.place}: there is no class {label!r}. {advice}")
