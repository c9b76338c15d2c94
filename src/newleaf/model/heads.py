"""The heads that sit on an encoder, and their form on disk."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.encoders.ngrams import Vocabulary
from newleaf.model.classifier import Classifier, label_columns
from newleaf.model.folders import Draft, Folder
from newleaf.model.lexicon import Trust
from newleaf.model.novelty import Familiarity
from newleaf.model.patches import Derived, places_of_rows
from newleaf.model.slots import SlotType
from newleaf.model.tagger import SlotHead, Tagger
from newleaf.model.words import Splitter


@dataclass(frozen=True)
class Heads:
    classifier: Classifier
    familiarity: Familiarity
    slots: SlotHead | None
    trust: Trust
    stances: Mapping[str, int]  # the negated requests that each class can take, as `Stance` flags
    bare: Sequence[str]  # the classes whose input may be a slot's value alone

    @property
    def labels(self) -> set[str | None]:
        """Every label that these heads store. A tagger may still have those of classes that are gone."""
        taggers = self.slots.taggers if self.slots else []
        return {*self.classifier.labels, *(label for tagger in taggers for label in tagger.labels)}

    def remembering(self) -> "Heads":
        """A copy whose taggers cache their results. A grow keeps most taggers, and gives them the same texts again."""
        if not self.slots:
            return self
        return replace(self, slots=replace(self.slots, taggers=[replace(t, kept={}) for t in self.slots.taggers]))

    def renamed(self, names: Mapping[str, str]) -> "Heads":
        """The same heads with their classes renamed by `names`. No two classes may end up with one name."""
        old, slots = self.classifier, self.slots
        labels = [label and names.get(label, label) for label in old.labels]
        column_of = {label: column for column, label in enumerate(labels)}
        order = [column_of[label] for label in label_columns(labels)]
        weights = old.embedding_weights[:, order], old.ngram_weights[:, order], old.bias[order]
        if slots:
            # A tagger may still have a row for a class that is gone, and whose name is taken again.
            names = dict.fromkeys(names.values(), "") | dict(names)
            taggers = [
                replace(t, labels=[names.get(label, label) for label in t.labels], kept=None) for t in slots.taggers
            ]
            routes = {names.get(label, label): number for label, number in slots.routes.items()}
            limits = {names.get(label, label): only for label, only in slots.limits.items()}
            values = {names.get(label, label): only for label, only in slots.values.items()}
            slots = SlotHead(taggers, routes, limits, values)
        classifier = Classifier(label_columns(labels), old.vocabulary, *weights, old.spelling)
        familiarity = self.familiarity.reordered(order[: len(old.classes)])
        stances = {names.get(label, label): stance for label, stance in self.stances.items()}
        return replace(
            self,
            classifier=classifier,
            familiarity=familiarity,
            slots=slots,
            stances=stances,
            bare=[names.get(label, label) for label in self.bare],
        )

    def save(self, draft: Draft, name: str, earlier: "Heads | None" = None) -> None:
        """Write the heads to the file `name` of a draft.

        `earlier` are the heads that these grew from, which the draft's earlier folder holds under the same name. Large
        matrices are then stored as patches on theirs.
        """
        classifier, taggers = self.classifier, self.slots.taggers if self.slots else []
        arrays: dict[str, NDArray[Any]] = {
            "hashes": classifier.vocabulary.hashes,
            "rarity": classifier.vocabulary.rarity,
            "embedding_weights": classifier.embedding_weights,
            "bias": classifier.bias,
            "starts": self.familiarity.starts,
            "tightness": self.familiarity.tightness,
            "outside": self.familiarity.outside.astype(np.float16),
        }
        weights = earlier and _derived_weights(classifier, earlier.classifier)
        if not (weights and draft.patches(name, "ngram_weights", weights, np.float32)):
            arrays |= _ngram_arrays(classifier.ngram_weights)
        # Embeddings are saved in half precision, as the encoder gave them, so nothing is lost.
        known = earlier and _derived_examples(self.familiarity, earlier.familiarity)
        if not (known and draft.patches(name, "known", known, np.float16)):
            arrays["known"] = self.familiarity.known.astype(np.float16)
        for number, tagger in enumerate(taggers):
            arrays.update({f"tagger{number}/{key}": _narrowed(array) for key, array in tagger.weights.items()})
        description = {
            "labels": classifier.labels,
            "spelling": classifier.spelling,
            "similarity_weight": self.familiarity.similarity_weight,
            "taggers": [{"types": t.types, "labels": t.labels, "splitter": asdict(t.splitter)} for t in taggers],
            "routes": self.slots.routes if self.slots else {},
            "limits": self.slots.limits if self.slots else {},
            "values": {label: sorted(only) for label, only in self.slots.values.items()} if self.slots else {},
            "trust": asdict(self.trust),
            "stances": self.stances,
            "bare": self.bare,
        }
        draft.write(name, arrays, {"heads": json.dumps(description)})

    @classmethod
    def load(cls, folder: Folder, name: str) -> "Heads":
        arrays, metadata = folder.read(name)
        description = json.loads(metadata["heads"])
        vocabulary = Vocabulary(arrays["hashes"], arrays["rarity"])
        weights = arrays["embedding_weights"], _ngram_weights(arrays), arrays["bias"]
        known, outside = arrays["known"].astype(np.float32), arrays["outside"].astype(np.float32)
        taggers = [
            Tagger(
                [SlotType(*kind) for kind in t["types"]],
                t["labels"],
                Splitter.from_record(t),
                _under(f"tagger{number}/", arrays),
            )
            for number, t in enumerate(description["taggers"])
        ]
        values = {label: frozenset(only) for label, only in description.get("values", {}).items()}
        return cls(
            Classifier(description["labels"], vocabulary, *weights, description["spelling"]),
            Familiarity(known, arrays["starts"], outside, description["similarity_weight"], arrays["tightness"]),
            SlotHead(taggers, description["routes"], description.get("limits", {}), values) if taggers else None,
            Trust(**description["trust"]),
            description.get("stances", {}),
            description.get("bare", []),
        )


def _derived_weights(classifier: Classifier, earlier: Classifier) -> Derived | None:
    """The n-gram weights, matched to the earlier head's for a patch. None if either is sparse, or has none."""
    now, before = classifier.ngram_weights, earlier.ngram_weights
    if not (isinstance(now, np.ndarray) and isinstance(before, np.ndarray) and before.size):
        return None
    places, is_known = earlier.vocabulary.find(classifier.vocabulary.hashes)
    # A renamed class is known by its weights for the embedding.
    column_of: dict[object, int] = {column.tobytes(): k for k, column in enumerate(earlier.embedding_weights.T)}
    column_of.update((label, k) for k, label in enumerate(earlier.labels))
    classes = zip(classifier.labels, classifier.embedding_weights.T, strict=True)
    columns = [column_of.get(label, column_of.get(column.tobytes(), -1)) for label, column in classes]
    return Derived(now, before, np.where(is_known, places, -1), np.array(columns))


def _derived_examples(familiarity: Familiarity, earlier: Familiarity) -> Derived | None:
    """The examples' embeddings, matched to the earlier ones for a patch.

    None if an example was removed, because its embedding would stay on disk under the patch.
    """
    rows = places_of_rows(familiarity.known, earlier.known)
    return None if rows is None else Derived(familiarity.known, earlier.known, rows, np.arange(earlier.known.shape[1]))


def _narrowed(array: NDArray[np.float32]) -> NDArray[Any]:
    """The array in half precision if that holds it exactly, and otherwise as it is."""
    with np.errstate(over="ignore"):
        if not np.array_equal(array[:100].astype(np.float16), array[:100]):  # a quick test of the start first
            return array
        return half if np.array_equal(half := array.astype(np.float16), array) else array


def _ngram_arrays(weights: NDArray[np.float32] | csr_array) -> dict[str, NDArray[Any]]:
    """The arrays that store the n-gram weights whole, dense or sparse. `_ngram_weights` reads them back."""
    if isinstance(weights, np.ndarray):
        return {"ngram_weights": _narrowed(weights)}
    return {"ngram_weights": weights.data, "ngram_classes": weights.indices, "ngram_starts": weights.indptr}


def _ngram_weights(arrays: dict[str, NDArray[Any]]) -> NDArray[np.float32] | csr_array:
    if "ngram_starts" not in arrays:
        return arrays["ngram_weights"].astype(np.float32, copy=False)
    parts = arrays["ngram_weights"], arrays["ngram_classes"], arrays["ngram_starts"]
    return csr_array(parts, (len(arrays["hashes"]), len(arrays["bias"])))


def _under(prefix: str, arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The arrays whose names start with `prefix`, without it and in single precision."""
    named = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return {name: array.astype(np.float32, copy=False) for name, array in named.items()}
