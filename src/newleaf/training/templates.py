"""Learn a project's templates: wording that many inputs share, and that says nothing about their class.

Where examples have it, their labels decide. Where only traffic has it, what else those inputs say must be as varied as
all inputs are, and as well known to the live release.
"""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from newleaf.encoders.ngrams import Vocabulary, hash_ngrams
from newleaf.preparing.templates import Kind, Sentence, Template, Templates, digest_of, edge, sentences_of, value_after

_FEWEST_EXAMPLES, _FEWEST_OF_TRAFFIC, _LEAST_SHARE = 6, 10, 0.02  # of the texts that have a template
_FEWEST_LABELS = 4  # examples, for their labels to show what a wording says about the class
_MOST_JUDGED, _COMPARED = 200, 200  # the most wordings that are judged; and the most texts compared for each
# A sample of this many examples, and one of traffic, is screened for wordings that at least this share have.
_SCREENED, _SUSPECT_SHARE = 1200, 0.4 * _LEAST_SHARE
_AGREEING = 0.8  # the share that counts as nearly all
_ASKED, _USUALLY_KNOWN = 50, 0.7  # texts that the live release answers; the share of traffic that gets a class
_SHORTEST_SENTENCE, _SHORTEST_EDGE, _LONGEST_EDGE, _SHORTEST_REST, _LONGEST_VALUE = 3, 6, 60, 3, 4  # words
_ALIKE, _NOISE = 1.3, 0.01  # a group's mean cosine may be this much of all inputs', and this much more
_LIFT = 1.1  # how much more often than by chance two examples with a template may share their class
_PERSONAL = {"i", "i'm", "i'd", "i've", "my", "me", "ich", "mein", "meine", "meinen", "mir", "mich"}
_SUBJECT = re.compile(r"subject|title|summary|topic|reason|request|betreff|titel|thema|anliegen")

Classify = Callable[[Sequence[str]], Sequence[str | None]]
T = TypeVar("T")


@dataclass(frozen=True)
class Wording:
    kind: Kind
    words: tuple[str, ...]
    rows: Sequence[int]  # of the texts that have it

    @property
    def template(self) -> Template:
        return Template(self.kind, len(self.words) if self.kind in ("opening", "ending") else 0, digest_of(self.words))


def learn_templates(
    message_of: Callable[[int], str],
    labels: Sequence[str | None],
    traffic: int,
    earlier: Templates,
    classify: Classify | None,
) -> dict[Template, Wording | None]:
    """Each template, with its wording if it is new. An `earlier` one stays unless the texts speak against it.

    `message_of` reads the text of a row. The examples, which have these `labels`, come before the rows of `traffic`.
    """
    learner = _Learner(_texts_in_question(message_of, len(labels), traffic), labels, classify)
    learnt = dict[Template, Wording | None].fromkeys(earlier.learnt)
    for find in (learner.frequent_sentences, learner.frequent_edges):
        wordings = sorted(find(), key=lambda wording: (-len(wording.rows), wording.kind, wording.words))[:_MOST_JUDGED]
        for wording in wordings:
            verdict = learner.is_template(wording, wordings)
            known = {
                wording.template._replace(kind=kind) for kind in (wording.kind, "sentence", "field")
            } & learnt.keys()
            if verdict is False:
                learnt = {template: shown for template, shown in learnt.items() if template not in known}
            elif verdict or known:
                learnt |= {} if known else {wording.template: wording}
                learner.cut(wording)
    return learnt


def _texts_in_question(message_of: Callable[[int], str], examples: int, traffic: int) -> list[list[Sentence]]:
    """Each row's sentences. Most projects have no frequent wording, so a sample is first screened for any.

    An example with none of the wordings that the sample shows is left empty. If it shows none, the list is empty.
    """
    sentences, suspects = cache(lambda row: sentences_of(message_of(row))), set[str]()
    for rows in (_some(range(examples), _SCREENED), _some(range(examples, examples + traffic), _SCREENED)):
        counts = Counter(words for row in rows for words in _standing_apart(sentences(row)) | _edges(sentences(row)))
        least = max(_FEWEST_EXAMPLES, _SUSPECT_SHARE * len(rows))
        suspects.update(_longest_fixed_part(words) for words, count in counts.items() if count >= least)

    def is_in_question(row: int) -> bool:
        return row >= examples or any(map(" ".join(message_of(row).casefold().split()).__contains__, suspects))

    return [sentences(row) if is_in_question(row) else [] for row in range(examples + traffic)] if suspects else []


class _Learner:
    """Finds and judges frequent wordings. The examples come first among its texts, and then the traffic."""

    def __init__(self, texts: list[list[Sentence]], labels: Sequence[str | None], classify: Classify | None) -> None:
        self.texts, self.labels, self.sizes, self.classify = texts, labels, Counter(labels), classify

    def frequent_sentences(self) -> Iterator[Wording]:
        rows, alone = defaultdict(list), {text[0].words for text in self.texts if len(text) == 1}
        for row, text in enumerate(self.texts):
            for words in _standing_apart(text):
                rows[words].append(row)
        for words, having in rows.items():
            # What also stands alone is a message, unless it is an empty form that most of the traffic came in.
            if (
                self._is_frequent(having)
                and any(map(str.isalpha, "".join(words)))
                and (words not in alone or 2 * len(having) > len(self.texts) - len(self.labels) > 0)
            ):
                yield Wording("field" if self._has_idle_values(words, having) else "sentence", words, having)

    def frequent_edges(self) -> Iterator[Wording]:
        """The runs of words that many texts open or end with, each as long as nearly all of those texts agree."""
        ends: list[tuple[Kind, int]] = [("opening", 0), ("ending", -1)]
        for kind, place in ends:
            rows = defaultdict(list)
            for row, text in enumerate(self.texts):
                if text and len(text[place].words) > _SHORTEST_EDGE:
                    rows[edge(text[place], kind, _SHORTEST_EDGE)].append(row)
            for words, having in ((words, having) for words, having in rows.items() if self._is_frequent(having)):
                for count in range(_SHORTEST_EDGE + 1, _LONGEST_EDGE):
                    edges = Counter(edge(self.texts[row][place], kind, count) for row in having)
                    longer, agreeing = edges.most_common(1)[0]
                    if agreeing < _AGREEING * len(having) or len(longer) < count:
                        break
                    words = longer
                yield Wording(kind, words, [r for r in having if edge(self.texts[r][place], kind, len(words)) == words])

    def is_template(self, wording: Wording, others: Sequence[Wording]) -> bool | None:
        """Whether a wording says nothing about the class. None if the texts do not show it either way."""
        having = set(wording.rows)
        companions = [o for o in others if len(having.intersection(o.rows)) >= _AGREEING * len(having)]
        shared = Templates(frozenset(other.template for other in companions))
        examples, traffic = self._divided(wording.rows)
        of_examples, of_traffic = ([self._words(shared, row) for row in _some(rows)] for rows in (examples, traffic))
        if statistics.median(len(rest.split()) for rest in of_examples + of_traffic) < _SHORTEST_REST:
            return None
        labels = [self.labels[row] for row in examples]
        if len(labels) >= _FEWEST_LABELS and len(self.sizes) > 1 and _are_mixed([labels], self.sizes):
            return True
        if len(traffic) < _FEWEST_OF_TRAFFIC:
            return None
        typical, vectors = self._typical_cosine, self._vectors(of_traffic)
        if len(labels) >= _FEWEST_LABELS and len(self.sizes) > 1:
            # One class was taught with it. That is a mistake if the traffic that has it is about other things.
            taught = self._vectors(of_examples)
            return bool(taught.mean(0) @ vectors.mean(0) - typical < (_mean_cosine(taught) - typical) / 2)
        if not _PERSONAL.isdisjoint(wording.words) and 2 * len(traffic) < len(self.texts) - len(self.labels):
            return None
        is_varied = _mean_cosine(vectors) <= _ALIKE * typical + _NOISE
        return (is_varied and self._leaves_requests(wording, of_traffic)) or None

    def _leaves_requests(self, wording: Wording, rests: Sequence[str]) -> bool:
        """Whether the live release still finds a class in the `rests`, which are the texts without the wording.

        Under "Cancel my booking" stand only reasons, however varied, so that wording is the request itself.
        """
        if not self.classify:
            return True
        others = sorted(set(range(len(self.labels), len(self.texts))).difference(wording.rows))
        usual = [self._words(Templates(), row) for row in _some(others, _ASKED)]
        alone, *answers = self.classify([" ".join(wording.words), *(asked := _some(rests, _ASKED)), *usual])
        known = [answer is not None for answer in answers]
        expected = statistics.mean(known[len(asked) :]) if len(usual) >= _FEWEST_OF_TRAFFIC else _USUALLY_KNOWN
        return statistics.mean(known[: len(asked)]) >= min(expected, _USUALLY_KNOWN) * (_AGREEING if alone else 0.5)

    def _has_idle_values(self, label: tuple[str, ...], rows: Sequence[int]) -> bool:
        """Whether it is a form's label, whose values are short and tell no class, as names and order numbers are."""
        values, has_more = dict[int, tuple[str, ...]](), []
        for row in _some(rows):
            text = self.texts[row]
            for place in [n for n, s in enumerate(text) if s.words == label and s.is_label][:1]:
                values[row] = tuple(word for part in value_after(text, place) for word in part.words)
                has_more.append(any(len(s.words) > len(values[row]) and not s.is_label for s in text))
        if not any(values.values()) or _SUBJECT.search(" ".join(label)) or statistics.mean(has_more) < _AGREEING:
            return False
        by_value = defaultdict(list)
        for row in self._divided(list(values))[0]:
            by_value[values[row]].append(self.labels[row])
        repeated = [labels for labels in by_value.values() if len(labels) > 1]
        is_short = statistics.median(map(len, values.values())) <= _LONGEST_VALUE
        sizes = Counter(label for labels in by_value.values() for label in labels)
        return is_short and (len(sizes) < 2 or sum(map(len, repeated)) < _FEWEST_LABELS or _are_mixed(repeated, sizes))

    def cut(self, wording: Wording) -> None:
        """Remove a template from the texts that have it, unless that would leave nothing."""
        templates = Templates(frozenset([wording.template]))
        for row in wording.rows:
            self.texts[row] = templates.without(self.texts[row]) or self.texts[row]

    def _is_frequent(self, rows: Sequence[int]) -> bool:
        if len(rows) < _FEWEST_EXAMPLES:
            return False
        examples, traffic = map(len, self._divided(rows))
        in_examples = examples >= max(_FEWEST_EXAMPLES, _LEAST_SHARE * len(self.labels))
        return in_examples or traffic >= max(_FEWEST_OF_TRAFFIC, _LEAST_SHARE * (len(self.texts) - len(self.labels)))

    def _divided(self, rows: Sequence[int]) -> tuple[list[int], list[int]]:
        """These rows in two lists: the examples and the traffic."""
        return [row for row in rows if row < len(self.labels)], [row for row in rows if row >= len(self.labels)]

    def _words(self, templates: Templates, row: int) -> str:
        return " ".join(word for sentence in templates.without(self.texts[row]) for word in sentence.words)

    def _vectors(self, texts: Sequence[str]) -> csr_array:
        """The texts' n-grams, weighted by rarity so that common words make no texts alike."""
        return self._background[0].vectors(hash_ngrams(texts))

    @cached_property
    def _typical_cosine(self) -> float:
        return _mean_cosine(self._vectors(self._background[1]))

    @cached_property
    def _background(self) -> tuple[Vocabulary, list[str]]:
        """The vocabulary and the texts of a sample of the traffic, with all frequent wording removed."""
        frequent = Templates(frozenset(w.template for w in [*self.frequent_sentences(), *self.frequent_edges()]))
        rows = _some(range(len(self.labels), len(self.texts)), 5 * _COMPARED)
        texts = [self._words(frequent, row) or self._words(Templates(), row) for row in rows]
        return Vocabulary.of(hash_ngrams(texts)), texts


def _are_mixed(groups: Sequence[Sequence[str | None]], sizes: Counter[str | None]) -> bool:
    """Whether two examples of one group share their class about as seldom as any two do, in classes of these sizes."""
    pairs, counts = sum(len(group) * (len(group) - 1) for group in groups), list(map(Counter, groups))
    lift = sum(n * (n - 1) * sizes.total() / sizes[label] for c in counts for label, n in c.items()) / pairs
    is_one_class = sum(max(c.values()) for c in counts) > _AGREEING * sum(map(len, groups))
    return not is_one_class and lift <= _LIFT + 2 * math.sqrt(2 * (len(sizes) - 1) / pairs)


def _standing_apart(text: Sequence[Sentence]) -> set[tuple[str, ...]]:
    """The words of each sentence that could be a template, in a text that has others."""
    lines = Counter(sentence.row for sentence in text) if len(text) > 1 else None
    return {s.words for s in text if lines and (lines[s.row] == 1 or _could_be_template(s))}


def _edges(text: Sequence[Sentence]) -> set[tuple[str, ...]]:
    """The first and last words of each long sentence, since any may come first or last once others are cut."""
    long = [sentence.words for sentence in text if len(sentence.words) > _SHORTEST_EDGE]
    return {part for words in long for part in (words[:_SHORTEST_EDGE], words[-_SHORTEST_EDGE:])}


def _longest_fixed_part(words: Sequence[str]) -> str:
    """What a text with these words must contain. A 0 among them stands for any number, address or name."""
    runs = (" ".join(run) for varies, run in groupby(words, lambda word: "0" in word) if not varies)
    return max(runs, key=len, default="")


def _could_be_template(sentence: Sentence) -> bool:
    """Whether a sentence is a label, or long enough. A short one such as "No." may decide the class."""
    return sentence.is_label or sentence.line.text.endswith("]") or len(sentence.words) >= _SHORTEST_SENTENCE


def _some(rows: Sequence[T], most: int = _COMPARED) -> Sequence[T]:
    """An evenly spaced sample of at most `most` rows."""
    return rows[:: 1 + len(rows) // most]


def _mean_cosine(vectors: csr_array) -> float:
    total, count = vectors.sum(0), vectors.shape[0]
    return float(total @ total - np.square(vectors.data).sum()) / max(1, count * (count - 1))
