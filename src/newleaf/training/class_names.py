"""The name of a class with few examples counts as one more example. It often has the very word that they lack."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from newleaf.data import Example
from newleaf.model.features import Features

_FEW = 10  # examples


@dataclass(frozen=True)
class ClassNames:
    labels: Sequence[str] = ()
    features: Features | None = None

    @classmethod
    def of(cls, examples: Sequence[Example], features_of: Callable[[Sequence[str]], Features]) -> "ClassNames":
        sizes = Counter(example.label for example in examples if example.label and example.text)
        labels = sorted(label for label, size in sizes.items() if size < _FEW and re.search(r"[^\W\d_]{3}", label))
        return cls(labels, features_of(list(map(_as_words, labels)))) if labels else cls()

    def added_to(self, features: Features, labels: Sequence[str | None]) -> tuple[Features, list[str | None]]:
        """These rows, and after them the names of those of their classes that have few examples."""
        present = set(labels)
        if not (self.features and (rows := [row for row, label in enumerate(self.labels) if label in present])):
            return features, list(labels)
        return features.joined(self.features.take(rows)), [*labels, *(self.labels[row] for row in rows)]


def _as_words(label: str) -> str:
    """A label such as card_lost, CardLost or card-lost as the words "card lost"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))).lower()
