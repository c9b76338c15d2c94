"""Which negated requests each class can take, by what its examples say."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from newleaf.model.classifier import Classifier
from newleaf.model.negated import speaks_for
from newleaf.preparing import PreparedText
from newleaf.preparing.negation import NEGATOR, UNDOING, Stance

_NEGATIVE, _BARE_NO = 0.15, 0.3  # of a class's examples: that deny or undo something, and that say little but no
_FEWEST_TO_TEACH, _SAMPLE = 2, 40  # negated examples that make a class TAUGHT; examples searched in each class


def fit_stances(
    classifier: Classifier, texts: Sequence[PreparedText], labels: Sequence[str | None], settled: Set[str]
) -> dict[str, int]:
    """The `Stance` flags of each class that has any.

    The `settled` classes are known to have few examples that deny or undo something, and are not searched again.
    """
    by_label, stances = defaultdict(list), defaultdict[str, int](int)
    for text, label in zip(texts, labels, strict=True):
        if label is not None and text.text:
            by_label[label].append(text)
    for label in by_label.keys() - settled:
        plain = sorted(text.text[:200] for text in by_label[label] if not text.negation)
        sample = plain[:: 1 + len(plain) // _SAMPLE]
        if sum(bool(UNDOING.search(text) or NEGATOR.search(text)) for text in sample) > _NEGATIVE * len(sample):
            stances[label] |= Stance.DECLINES
        if sum(len(text.split()) <= 3 and bool(NEGATOR.search(text)) for text in sample) > _BARE_NO * len(sample):
            stances[label] |= Stance.KEEPS
    negated = [(label, text.negation) for label, of_class in by_label.items() for text in of_class if text.negation]
    column_of, shown = {label: column for column, label in enumerate(classifier.classes)}, Counter[str]()
    decisive = speaks_for(classifier, [negation for _, negation in negated]).tolist() if negated else []
    for (label, negation), row in zip(negated, decisive, strict=True):
        if row[column_of[label]]:
            shown[label] += 1
            stances[label] |= negation.stance | Stance.TAUGHT * (shown[label] >= _FEWEST_TO_TEACH)
    return {label: int(stance) for label, stance in sorted(stances.items())}
