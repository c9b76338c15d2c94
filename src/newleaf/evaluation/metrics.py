"""Scores of predictions against examples. Shares run from 0 to 1, and are None where nothing could be scored."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from newleaf.data import Example, Slot
from newleaf.data.notebook import displayed
from newleaf.evaluation import curves
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.traffic import TrafficScore
from newleaf.model import Prediction

Spans = set[tuple[str, int, int]]
_CONFUSIONS_LISTED = 10


class KeptAnswer(NamedTuple):
    """What scoring needs of a prediction that was made earlier."""

    label: str | None
    best_guess: str | None
    slots: Sequence[Slot]


Answer = Prediction | KeptAnswer


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, right: int, predicted: int, expected: int) -> "Score":
        return cls(
            right / max(predicted, 1), right / max(expected, 1), 2 * right / max(predicted + expected, 1), expected
        )


@dataclass(frozen=True)
class ClassScore(Score):
    """A class's scores by the answers, so an example that is answered unknown counts against its recall."""

    unknown: float  # the share of its examples that are answered unknown


@dataclass(frozen=True)
class Confusion:
    label: str
    predicted: str
    count: int


@dataclass(frozen=True)
class Mistake:
    input: str
    label: str
    predicted: str
    confidence: float
    unknown: bool  # whether it was answered unknown, so that the guess did no harm
    file: str
    row: int | None
    answer: str | None  # what the release answers, which has learnt the examples that its held-out heads have not


@dataclass(frozen=True)
class UnknownDetection:
    in_scope_rejected: float | None
    out_of_scope_caught: float | None
    auroc: float | None
    strays_caught: float | None = None  # of the built-in inputs that fit no class


@displayed(
    "examples accuracy answered_accuracy macro_f1",
    "classes: precision recall f1 support unknown",
    "slots: precision recall f1 support",
    "confusions: label predicted count",
    "mistakes: input label predicted confidence",
    "notes",
)
@dataclass(frozen=True)
class Report:
    """`answered_accuracy`, `unknown` and `classes` score the answer, and the rest the best guess."""

    release: int
    examples: int
    accuracy: float | None
    answered_accuracy: float | None  # unknown counts as wrong
    macro_f1: float | None
    icer: float | None  # intent classification error rate: the share of best guesses that are wrong
    slot_f1: float | None
    exact_match: float | None
    semer: float | None  # semantic error rate, of labels and slots together
    unknown: UnknownDetection
    classes: dict[str, ClassScore]
    slots: dict[str, Score]
    roles: dict[str, Score]  # as city:from, of the slots that have one
    confusions: list[Confusion]
    mistakes: list[Mistake]  # the most confident first
    calibration: list[curves.Bin]
    trade: list[curves.Threshold]
    notes: list[str]
    method: Literal["data", "held out", "cross-validation"] = "data"
    on_traffic: TrafficScore | None = None  # with held-out scores, once people have labelled enough traffic

    def confused_with(self) -> dict[str, Counter[str]]:
        """For each class, the wrong guesses."""
        guesses: dict[str, Counter[str]] = {label: Counter() for label in self.classes}
        for mistake in self.mistakes:
            guesses[mistake.label][mistake.predicted] += 1
        return guesses

    def guesses(self) -> Counter[tuple[str, str]]:
        """How often each class got each best guess."""
        wrong = self.confused_with()
        right = {(label, label): scores.support - wrong[label].total() for label, scores in self.classes.items()}
        return Counter(right) + Counter((mistake.label, mistake.predicted) for mistake in self.mistakes)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score(pairs: Sequence[Pair], notes: Sequence[str] = ()) -> Report:
    labelled = [(example, answer) for example, answer in pairs if example.label is not None]
    marked = [(example, answer) for example, answer in labelled if example.slots is not None]
    outcomes = Counter((example.label or "", answer.best_guess or "") for example, answer in labelled)
    confusions = [Confusion(*pair, count) for pair, count in outcomes.most_common() if pair[0] != pair[1]]
    mistakes = [
        Mistake(a.input, e.label or "", a.best_guess or "", a.confidence, a.label is None, e.source, e.row, a.label)
        for e, a in labelled
        if a.best_guess != e.label
    ]
    return Report(
        release=pairs[0][1].release if pairs else 0,
        examples=len(pairs),
        accuracy=mean(a.best_guess == e.label for e, a in labelled),
        answered_accuracy=mean(a.label == e.label for e, a in labelled),
        macro_f1=mean(scores.f1 for scores in label_scores(outcomes).values()),
        icer=mean(a.best_guess != e.label for e, a in labelled),
        slot_f1=slot_f1(marked),
        exact_match=mean(a.best_guess == e.label and not span_errors(e, a) for e, a in marked),
        semer=semer(marked),
        unknown=_unknown_detection(pairs),
        classes=class_scores(pairs),
        slots=_span_scores(_spans(*pair) for pair in marked),
        roles=_span_scores(_spans_with_roles(*pair) for pair in marked),
        confusions=confusions[:_CONFUSIONS_LISTED],
        mistakes=sorted(mistakes, key=lambda mistake: -mistake.confidence),
        calibration=curves.calibration(labelled),
        trade=curves.trade(pairs),
        notes=list(notes),
    )


def without_slots(answer: Prediction, names: Collection[str]) -> Prediction:
    """The prediction without the slots of these names.

    A slot that only terms find, and that nobody marks, is neither right nor wrong.
    """
    return replace(answer, slots=[slot for slot in answer.slots if slot.name not in names]) if names else answer


def mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return sum(listed) / len(listed) if listed else None


def slot_f1(pairs: Iterable[tuple[Example, Answer]]) -> float | None:
    """The slots' F1, micro-averaged over exact spans."""
    spans = [_spans(example, answer) for example, answer in pairs if example.slots or answer.slots]
    total = sum(len(expected) + len(found) for expected, found in spans)
    return 2 * sum(len(expected & found) for expected, found in spans) / total if total else None


def span_errors(example: Example, answer: Answer) -> int:
    """How many slots are missed or wrongly found. Unlike in `slot_f1`, a wrong role or group counts too."""
    if not (example.slots or answer.slots):
        return 0
    expected = {(s.name, *example.bounds(s), s.role or None, s.group or None) for s in example.slots or ()}
    return len(expected ^ {(s.name, s.start, s.end, s.role, s.group) for s in answer.slots})


def semer(pairs: Sequence[Pair]) -> float | None:
    """The semantic error rate: (wrong labels + slot errors) / (examples + reference slots)."""
    errors = references = 0
    for example, answer in pairs:
        expected, found = (Counter((n, example.text[s:e]) for n, s, e in spans) for spans in _spans(example, answer))
        missing, extra = (Counter(name for name, _ in left.elements()) for left in (expected - found, found - expected))
        # A missing and an extra slot of one name make a single error, a substitution.
        errors += (missing | extra).total() + (answer.best_guess != example.label)
        references += 1 + expected.total()
    return errors / references if references else None


def _spans(example: Example, answer: Answer) -> tuple[Spans, Spans]:
    """The spans that the example marks, and those that the answer found."""
    expected = {(slot.name, *example.bounds(slot)) for slot in example.slots or ()}
    return expected, {(slot.name, slot.start, slot.end) for slot in answer.slots}


def _spans_with_roles(example: Example, answer: Answer) -> tuple[Spans, Spans]:
    expected = {(f"{slot.name}:{slot.role}", *example.bounds(slot)) for slot in example.slots or () if slot.role}
    return expected, {(f"{slot.name}:{slot.role}", slot.start, slot.end) for slot in answer.slots if slot.role}


def class_scores(pairs: Iterable[tuple[Example, Answer]]) -> dict[str, ClassScore]:
    """Each class's scores by the answers. Every report takes a class's precision and recall from here."""
    outcomes = Counter((example.label or "", answer.label or "") for example, answer in pairs)
    return {
        label: ClassScore(**vars(scores), unknown=outcomes[label, ""] / scores.support)
        for label, scores in label_scores(outcomes).items()
        if label
    }


def label_scores(outcomes: Counter[tuple[str, str]]) -> dict[str, Score]:
    """Each label's scores, from how often each true label got each predicted one."""
    expected, predicted = Counter[str](), Counter[str]()
    for (label, guess), count in outcomes.items():
        expected[label] += count
        predicted[guess] += count
    return {label: Score.of(outcomes[label, label], predicted[label], expected[label]) for label in sorted(expected)}


def _span_scores(pairs: Iterable[tuple[Spans, Spans]]) -> dict[str, Score]:
    counts: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for expected, found in pairs:
        for place, spans in enumerate([expected & found, found, expected]):
            for name, _, _ in spans:
                counts[name][place] += 1
    return {name: Score.of(*counts[name]) for name in sorted(counts)}


def _unknown_detection(pairs: Sequence[Pair]) -> UnknownDetection:
    inside = [answer for example, answer in pairs if example.label is not None]
    outside = [answer for example, answer in pairs if example.label is None]
    auroc = None
    if inside and outside:
        ordered, novelties = np.sort([a.novelty for a in inside]), [a.novelty for a in outside]
        below = np.searchsorted(ordered, novelties, "left") + np.searchsorted(ordered, novelties, "right")
        auroc = float(below.mean() / 2 / len(inside))
    return UnknownDetection(mean(a.label is None for a in inside), mean(a.label is None for a in outside), auroc)
