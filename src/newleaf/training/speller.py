"""Fit a speller: count the project's words, and choose a dictionary for their language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from newleaf.data.text import Edit
from newleaf.preparing.accents import unaccented
from newleaf.preparing.characters import lone_emoji
from newleaf.preparing.spelling import END, LONGEST_TEXT, START, WORD, Speller
from newleaf.preparing.word_table import WordTable, hash_of

_ENOUGH, _LEAST = 0.85, 0.7  # of the examples' words: what ends the search for a dictionary, and what one must list
_SAMPLE, _COMMONEST_LETTERS = 2000, 40  # words that the language is detected from; letters in the alphabet
_ONE_LANGUAGE = 1.01  # the most that the words' shares add up to in a dictionary of one language
_USUAL = 1e-6  # the least share of its language for a word that is no rarity
_MOST_WORDS, _FEW_TEXTS = 0.6, 0.04  # an English text has over this share of usual words; this share of texts may not


def fit_speller(texts: Sequence[str], terms: Iterable[str], earlier: Speller | None) -> Speller:
    """Fit a speller to texts that are prepared but for their spelling. An `earlier` dictionary stays while it fits."""
    stream = _words_of(texts)
    counts = Counter(stream)
    words = counts - Counter({START: counts[START], END: counts[END]})
    dictionary = _dictionary_for(words, earlier.dictionary if earlier else WordTable())
    words.update(of_terms := {word for term in terms for word in WORD.findall(term.lower())})
    counts.update([*of_terms, *map(str.title, of_terms)])
    counts.update(emoji for text in texts for emoji in lone_emoji(text))
    letters = sorted(Counter("".join(words)).items(), key=lambda item: (-item[1], item[0]))[:_COMMONEST_LETTERS]
    alphabet = {letter for letter, _ in letters} | set("abcdefghijklmnopqrstuvwxyz" if dictionary["the"] else "")
    return Speller(
        WordTable.of(_pairs(stream) | counts), counts.total(), dictionary, "".join(sorted(alphabet)), _accents(words)
    )


def extended_speller(earlier: Speller, texts: Sequence[str]) -> Speller | None:
    """The `earlier` speller with these texts counted in, or None if a full fit could change more than its counts."""
    is_plain = all(text.isascii() for text in texts) and earlier.letters.isascii()
    if not (is_plain and is_plainly_english([text.lower() for text in texts], earlier.dictionary)):
        return None
    stream = [END, *_words_of(texts)]  # the earlier texts' last end is paired with the first start
    if not set("".join(stream)) <= {*earlier.letters, START, END}:
        return None
    more = WordTable.of(_pairs(stream) | Counter(stream[1:]))
    hashes = np.sort(np.append(earlier.counts.hashes, more.hashes[earlier.counts.at(more.hashes) == 0]))
    counts = WordTable(hashes, earlier.counts.at(hashes) + more.at(hashes))
    return replace(earlier, counts=counts, total=earlier.total + len(stream) - 1)


def _pairs(stream: Sequence[str]) -> dict[str, int]:
    return {f"{first} {second}": count for (first, second), count in Counter(pairwise(stream)).items()}


def _words_of(texts: Sequence[str]) -> list[str]:
    """The words of all the texts in one list, with each text's between START and END."""
    stream = list[str]()
    for text in texts:
        letters = (text := text[:LONGEST_TEXT].lower()).replace(" ", "")
        stream += START, *(text.split() if letters.isascii() and letters.isalpha() else WORD.findall(text)), END
    return stream


def is_plainly_english(texts: Sequence[str], dictionary: WordTable) -> bool:
    """Whether this is the dictionary of English alone, and lists most words of nearly every one of these texts."""
    if not dictionary["the"] or dictionary.values.sum() > _ONE_LANGUAGE or dictionary["the"] < dictionary.values.max():
        return False
    words = [WORD.findall(text[:500]) if text.isascii() else [] for text in texts]
    listed = {word for word in set(chain.from_iterable(words)) if dictionary[word] >= _USUAL}
    doubtful = sum(sum(map(listed.__contains__, of_text)) <= _MOST_WORDS * len(of_text) for of_text in words)
    return doubtful <= _FEW_TEXTS * len(texts)


def _accents(words: Counter[str]) -> dict[int, list[Edit]]:
    """The edits that restore each word's accents, by the hash of its bare form. In a clash, the commoner word wins."""
    accented = sorted((word for word in words if not word.isascii()), key=lambda word: (words[word], word))
    typed = (unaccented(word, written_out=way) for word in accented for way in (True, False))
    return {hash_of(bare): accents for bare, accents in typed if accents}


def _dictionary_for(words: Counter[str], earlier: WordTable) -> WordTable:
    """A dictionary that lists enough of these words, or an empty one.

    It tries the `earlier` one, English, the detected language, and then that language together with English.
    """

    def listed(dictionary: WordTable) -> float:
        return float((dictionary.get(words) > 0) @ list(words.values())) / words.total()

    if not words or listed(earlier) >= _ENOUGH:
        return earlier
    if listed(dictionary := _dictionary("en")) >= _ENOUGH:
        return dictionary
    import py3langid  # its tables take half a second to load

    unlisted = [word for word, share in zip(words, dictionary.get(words), strict=True) if not share]
    language, _ = py3langid.classify(" ".join(sorted(unlisted, key=lambda word: (-words[word], word))[:_SAMPLE]))
    alone, beside_english = _dictionary(language), _dictionary("en", language)
    best = alone if listed(alone) >= _ENOUGH else beside_english
    return best if listed(best) >= _LEAST else WordTable()


@lru_cache(4)
def _dictionary(*languages: str) -> WordTable:
    """Each word's share of its language, from the lists that pyspellchecker has."""
    from spellchecker import SpellChecker

    shares = dict[str, float]()
    for language in sorted(set(languages).intersection(SpellChecker.languages())):
        listed = SpellChecker(language).word_frequency
        total = listed.total_words
        shares |= {w: max(n / total, shares.get(w, 0)) for w, n in listed.dictionary.items() if not w.endswith("'s")}
    return WordTable.of(shares)
