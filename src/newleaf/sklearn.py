"""newleaf as an estimator of scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from newleaf.data import Example, FilePath
from newleaf.data.fields import is_missing
from newleaf.data.formats.dicts import row_as_dict
from newleaf.data.formats.intake import ReadOptions, TextColumn
from newleaf.data.inputs import checked_input, is_empty, is_one, is_record, key_of
from newleaf.data.read import inputs_of
from newleaf.errors import NewleafError
from newleaf.project.unstored import fit_model
from newleaf.settings import REJECT_SHARE

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "newleaf.sklearn needs scikit-learn, which comes with newleaf's sklearn extra: "
        "run pip install '.[sklearn]' in newleaf's folder, or pip install scikit-learn.",
        name=error.name,
    ) from error

__all__ = ["NewleafClassifier"]


class InputError(NewleafError, ValueError):
    """A NewleafError that is also a ValueError, which scikit-learn's users expect."""


class NewleafClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of texts or images for pipelines, `cross_val_score` and `GridSearchCV`.

    It fits the model that `Project.train` would, in memory, with no project, gate or slots. A process converts the
    encoder once and remembers embeddings, so later fits cost only their heads. A fitted estimator keeps its examples
    for `partial_fit`, and so does its pickle. `model_` alone holds none.

    Args:
        encoder: A name on the Hugging Face hub, a folder, "none" for spelling alone, or "auto" to choose by the data.
        text_column: The column of a data frame to read, or a list of those to join. By default, as in a file.
        unknown_label: What `predict` gives for the unknown answer, such as "other" or -1. Rows of y with this label
            are out-of-scope examples. With None, `predict` always gives the best guess.
        reject_share: The share of input like the examples that may be called unknown, up to 0.5.
        min_confidence: A less confident answer is unknown.
        as_typed: Read each text untouched, with its typos, signature and markup.

    Attributes:
        classes_: The labels of y, sorted.
        model_: The `newleaf.Model`, whose labels are those of y as strings. It can be exported and served.

    Examples:
        The methods' examples go on from this one.

        >>> from newleaf.sklearn import NewleafClassifier
        >>> texts = ["order a pizza", "I want to order soup", "will it rain today", "is it going to rain"]
        >>> classifier = NewleafClassifier(encoder="none", unknown_label=-1).fit(texts, [3, 3, 8, 8])
        >>> classifier.classes_.tolist()
        [3, 8]
    """

    def __init__(
        self,
        encoder: FilePath = "auto",
        *,
        text_column: TextColumn = None,
        unknown_label: str | int | None = None,
        reject_share: float = REJECT_SHARE,
        min_confidence: float = 0.0,
        as_typed: bool = False,
    ) -> None:
        self.encoder = encoder
        self.text_column = text_column
        self.unknown_label = unknown_label
        self.reject_share = reject_share
        self.min_confidence = min_confidence
        self.as_typed = as_typed

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from these examples and no others, and return the estimator.

        Args:
            X: Texts or images, as a list, an array, a Series or a data frame. Rows with no text are left out.
                A string is a text, so give an image's file as a path object.
            y: A label for each: all strings, or all whole numbers.

        Raises:
            ValueError: The data or a parameter is wrong. If newleaf found that, it is also a NewleafError.
        """
        with _as_value_errors():
            labels = _labels(y)
            return self._fit(self._examples(X, labels), unique_labels(labels))

    def partial_fit(self, X: Any, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Grow by these examples, which may bring new classes, and return the estimator.

        The heads are fitted again on all examples so far, so nothing is forgotten and large batches are cheapest.
        An input that is known takes its new label.

        Args:
            X: As for `fit`.
            y: As for `fit`.
            classes: Labels to list in `classes_` even before they have examples. They are never required.

        Raises:
            ValueError: As `fit` does.

        Examples:
            >>> classifier.partial_fit(["play some jazz", "play the next song"], [5, 5]).predict(["play some jazz"])
            array([5])
        """
        with _as_value_errors():
            labels = _labels(y)
            arriving = self._examples(X, labels)
            keys = {key_of(given) for given, _ in arriving}
            kept = [pair for pair in getattr(self, "_learnt", []) if key_of(pair[0]) not in keys]
            named = [part for part in (labels, classes, getattr(self, "classes_", None)) if part is not None]
            return self._fit(kept + arriving, unique_labels(*named))

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row of `X`, which is as for `fit`, in an array.

        Without an `unknown_label`, a blank input gets the commonest class. Before `fit`, it raises NotFittedError.

        Examples:
            >>> classifier.predict(["order a pizza", ""]).tolist()
            [3, -1]
        """
        if self.unknown_label is None:
            columns = self.predict_proba(X).argmax(1)
            return self.classes_[columns]
        check_is_fitted(self)
        with _as_value_errors():
            answers = self.model_.stream(self._inputs(X))
            places = [self._columns[answer.label] if answer.label else -1 for answer in answers]
        return np.append(self.classes_, self.unknown_label)[places]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """An array with a row for each of `X`, and a column for each of `classes_`. Each row sums to 1.

        A class has the probability that `Model.predict_proba` gives it. If y held the `unknown_label`, that has the
        rest. `predict` also weighs how novel an input is, so it can give that label where another column is higher.
        A blank input gets each class's share of the examples. Before `fit`, it raises NotFittedError.

        Examples:
            >>> classifier.predict_proba(["will it rain today"]).argmax(1).tolist()
            [1]
        """
        check_is_fitted(self)
        with _as_value_errors():
            shares = self.model_.predict_proba(self._inputs(X))
        table = np.zeros((len(shares), len(self.classes_)))
        table[:, [self._columns[label] for label in self.model_.classes]] = shares
        if None in self._columns:
            table[:, self._columns[None]] = np.maximum(1 - shares.sum(1), 0)
        table[~shares.any(1)] = self._priors
        return table / table.sum(1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.input_tags.allow_nan = True
        return tags

    def _inputs(self, X: Any) -> list[Any]:
        options = ReadOptions(text_column=self.text_column)
        if is_one(X) or is_record(row_as_dict(X, options)):
            raise NewleafError(f"X must be several inputs, such as a list of texts, and not one {type(X).__name__}.")
        inputs = inputs_of(X, options=options)
        return ["" if is_missing(given) else given for given in inputs]

    def _examples(self, X: Any, labels: NDArray[Any]) -> list[tuple[Any, Any]]:
        inputs = list(map(checked_input, self._inputs(X)))
        check_consistent_length(inputs, labels)
        return [(given, label) for given, label in zip(inputs, labels.tolist(), strict=True) if not is_empty(given)]

    def _fit(self, learnt: list[tuple[Any, Any]], classes: NDArray[Any]) -> Self:
        unknown, listed = self.unknown_label, classes.tolist()
        if unknown is not None and isinstance(unknown, str) != isinstance(listed[0], str):
            raise NewleafError(
                f"unknown_label is {unknown!r}, and must be of the same type as the label {listed[0]!r}."
            )
        names = {label: None if label == unknown else str(label) for label in listed}
        if not any(names[label] for _, label in learnt):
            raise NewleafError("There is nothing to learn: no row has both an input and a class.")
        # NumPy's numbers, as in a grid of parameters, become Python's.
        settings = {
            name: np.array(getattr(self, name)).item() for name in ("reject_share", "min_confidence", "as_typed")
        }
        self.model_ = fit_model([Example(given, names[label]) for given, label in learnt], self.encoder, **settings)
        self.classes_, self._learnt = classes, learnt
        self._columns = {name: column for column, name in enumerate(names.values())}
        self._priors = np.bincount([self._columns[names[label]] for _, label in learnt], minlength=len(listed))
        return self


def _labels(y: ArrayLike | None) -> NDArray[Any]:
    if y is None:
        raise NewleafError("NewleafClassifier requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    if any(label is None for label in labels):
        raise NewleafError("y has a missing label. Drop those rows, or give them the unknown_label.")
    check_classification_targets(labels)
    return labels


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except NewleafError as error:
        raise InputError(str(error)) from error
