"""The language of a set of texts, and how much of it is not English."""

import heapq
import zlib
from collections.abc import Iterable

_SAMPLE = 500  # texts
_MARGIN = 10.0  # log-odds against English; below it, names and terse English are mistaken for other languages
_REAL_SHARE, _FEWEST = 0.05, 2  # below this share or number of texts, the foreign ones do not count
_NO_LANGUAGE = "zxx"  # the ISO 639 code for text that is in no language


def foreign_share(texts: Iterable[str]) -> float:
    """The share of normalised texts that is clearly not English, or 0 where that is too little to matter."""
    sample, foreign = _sample(texts), 0
    if len(sample) < _FEWEST:
        return 0.0
    import py3langid  # its tables take half a second to load

    for text in sample:
        ranking = py3langid.rank(text[:500])
        language, score = ranking[0]
        foreign += language != _NO_LANGUAGE and score - dict(ranking)["en"] > _MARGIN
    return foreign / len(sample) if foreign >= max(_FEWEST, _REAL_SHARE * len(sample)) else 0.0


def main_language(texts: Iterable[str]) -> str:
    """The code of the language that normalised texts are mostly in. English, unless another is clearly likelier."""
    import py3langid

    ranking = py3langid.rank(" ".join(text[:100] for text in _sample(texts)))
    language, score = ranking[0]
    return language if len(language) == 2 and score - dict(ranking)["en"] > _MARGIN else "en"


def _sample(texts: Iterable[str]) -> list[str]:
    """Some of the distinct texts, chosen by their hash so that their order does not matter."""
    return heapq.nsmallest(_SAMPLE, set(texts), key=lambda text: (zlib.crc32(text.encode()), text))
