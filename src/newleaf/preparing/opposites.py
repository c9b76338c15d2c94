"""Read "not happy" as "unhappy". To an encoder, a judgement and its denial are nearly the same."""

import re
from collections.abc import Iterator

from newleaf.data.text import Edit

# Each key is read in place of "not" and one of its words: "not good" becomes "bad".
_ENGLISH = {
    "bad": "good great well fine ok okay alright nice wonderful fantastic amazing excellent",
    "wrong": "right correct true accurate",
    "unhappy": "happy glad pleased satisfied cheerful",
    "useless": "helpful useful",
    "fine": "bad awful terrible sad unhappy upset angry worried stressed anxious sick ill tired lonely depressed",
    "right": "wrong incorrect",
}
_GERMAN = {
    "schlecht": "gut toll super ok okay wohl",
    "falsch": "richtig korrekt wahr",
    "unzufrieden": "zufrieden glücklich froh",
    "gut": "schlecht traurig krank müde gestresst besorgt",
    "richtig": "falsch",
}
_OPPOSITE = [{word: read for read, words in table.items() for word in words.split()} for table in (_ENGLISH, _GERMAN)]
_VERY = r"(?:(?:very|so|that|too|really|quite|at all|all that|entirely|sehr|ganz|besonders|wirklich|mehr) ){0,2}"
# Only as the judgement itself: "not right" is one, and "not right now" and "not the right card" are not.
_ENDS = r"(?: at all| anymore| any more)?(?=$|[.,!?;\n]| (?:with|about|today|and|but|mood|mit|heute|und|aber)\b)"
_DENIED = re.compile(
    rf"(?P<denial>\b(?:do(?:es)?(?:n't| not) (?=feel|look|seem|sound)|not |no longer |nicht )|(?<=[a-z]{{2}})n't )"
    rf"(?P<verb>(?:feel(?:ing)?|doing|look|seem|sound|in a) )?(?P<judgement>{_VERY}(?P<word>\w+){_ENDS})",
    re.I,
)
_EMPHATIC = re.compile(
    r"(?:(?:of course|definitely|certainly|absolutely|surely|obviously|probably|please) not"
    r"|(?P<german>(?:natürlich|sicher|bestimmt|definitiv|absolut|lieber|bitte) nicht))(?=[.!]*$)",
    re.I,
)


def denials(text: str) -> Iterator[Edit]:
    """The edits that replace a denied judgement with its opposite, and "of course not" with "no"."""
    if emphatic := _EMPHATIC.match(text):
        yield *emphatic.span(), "nein" if emphatic["german"] else "no"
        return
    for match in _DENIED.finditer(text):
        if opposite := _OPPOSITE[match["denial"].lower() == "nicht "].get(match["word"].lower()):
            yield *match.span("denial"), " " * match["denial"].lower().startswith("n't")
            yield *match.span("judgement"), opposite
