"""Texts that an encoder puts together, though they have no topic in common."""

import re
from collections.abc import Sequence
from functools import cache

from newleaf.data.language import main_language
from newleaf.preparing.signatures import COURTESIES
from newleaf.preparing.spelling import Speller

_REPLIES = r"h+[iye]+|h+e+l+o+|o+k+(?:a+y+)?|k+|y(?:es+|eah|ep|a)|no+(?:pe)?|sure|fine|good|great|hm+|(?:good ?)?bye"
_SMALL_TALK = re.compile(rf"\W*(?:(?:{COURTESIES}|{_REPLIES})(?:\W+|$)){{1,4}}")
_WORD = re.compile(r"(?<![\w'’])[^\W\d_]+")
_SAMPLE, _READ = 500, 500  # texts, and the characters of each
_KNOWN_SHARE = 0.7  # of the words of a text that is plainly English


def is_wordless(text: str) -> bool:
    """Whether a text has only numbers, marks and emoji. Those are alike, but they make no useful class."""
    return bool(text) and not any(map(str.isalpha, text))


def may_be_foreign(texts: Sequence[str], speller: Speller | None, share: float) -> bool:
    """Whether at least this `share` of the texts has many words that an English project does not know.

    It is a cheap test that spares loading the language detector. With no English speller, it is always true.
    """
    if not (speller and speller.is_everyday("the")):
        return True
    is_known = cache(lambda word: speller.knows(word) or speller.is_everyday(word))
    sample = [_WORD.findall(text[:_READ].casefold()) for text in texts[:: 1 + len(texts) // _SAMPLE]]
    odd = sum(sum(map(is_known, words)) < _KNOWN_SHARE * len(words) for words in sample)
    return odd >= max(2, share * len(sample))


def are_foreign(texts: Sequence[str], examples: Sequence[str]) -> bool:
    """Whether the texts are in neither English nor the examples' language. To an English encoder, those are alike."""
    return (language := main_language(texts)) != "en" and language != main_language(examples)


def is_small_talk(text: str) -> bool:
    """Whether a text is only a greeting, a thank-you or an "ok". Those ask for nothing, so a class mends little."""
    return bool(_SMALL_TALK.fullmatch(text))
