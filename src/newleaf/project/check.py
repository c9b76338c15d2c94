"""Check: every finding about a set of examples."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any, get_args

from newleaf.checking import labels, rows, spans
from newleaf.checking.finding import Finding, Kind, Place
from newleaf.checking.notes import few_groups, scarce_slots
from newleaf.data import Data, FilePath, Reading
from newleaf.data.formats.intake import ALL, Fault, ReadOptions
from newleaf.data.notebook import displayed
from newleaf.data.read import read_for
from newleaf.errors import NewleafError, SpanError
from newleaf.project.features import FeatureSource, temporary_source

_RANKED_SHARE, _FEWEST_RANKED = 0.1, 100  # how much of the ranking of doubtful labels is returned


@displayed("examples classes unreadable", "findings: kind message rows.row", "notes")
@dataclass(frozen=True)
class Checkup:
    examples: int
    classes: int
    unreadable: int  # rows that would stop train
    findings: list[Finding]  # the gravest kind first
    ranking: list[labels.Doubt]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def check(*data: Data, encoder: FilePath | None = None, **options: Any) -> Checkup:
    """Find what is wrong with examples: faulty rows, duplicates, likely wrong labels and more. No project is needed.

    Args:
        *data: As for `Project.train`. All its splits are read.
        encoder: As for `Project.train`. By default it is chosen by the data.
        **options: Those of `read_examples`, such as `text_column`.

    Returns:
        The `findings`, the gravest first, each with a `kind`, a `message` and its `rows`. Also the numbers of
        `examples`, `classes` and `unreadable` rows, a `ranking` of the most doubtful labels, and `notes`.

    Raises:
        NewleafError: A file cannot be read at all, or there are no examples. A faulty row is only a finding.

    Examples:
        >>> import newleaf
        >>> table = {"text": ["hello", "hello", "see you"], "label": ["greet", "bye", "bye"]}
        >>> newleaf.check(table, encoder="none").findings[0].kind
        'two labels'
    """
    faults: list[Fault] = []
    reading = read_for(ALL, data, ReadOptions(**options), faults)
    return examine(reading, faults, temporary_source(reading.examples, encoder, reading.notes))


def examine(reading: Reading, faults: Sequence[Fault], source: AbstractContextManager[FeatureSource]) -> Checkup:
    if not (examples := reading.examples) and not faults:
        raise NewleafError("There are no examples to check.")
    ranking, classes = [], {example.label for example in examples}
    if len(classes) > 1:
        with source as ready:
            features = ready.features([example.input for example in examples])
            ranking = labels.rank(examples, features, ready.references().embedding_scale)
    findings = [*map(_finding, faults), *labels.wrong_labels(ranking), *labels.overlapping_classes(ranking)]
    for find in (rows.duplicates, rows.two_labels, rows.label_spellings, rows.small_classes):
        findings += find(examples)
    for find in (spans.broken_spans, spans.overlapping_slots, spans.unmarked_values):
        findings += find(examples)
    findings.sort(key=lambda finding: get_args(Kind).index(finding.kind))
    top = ranking[: max(_FEWEST_RANKED, round(_RANKED_SHARE * len(ranking)))]
    return Checkup(
        len(examples),
        len(classes - {None}),
        len(faults),
        findings,
        top,
        reading.notes + few_groups(examples) + scarce_slots(examples, reading.terms),
    )


def _finding(fault: Fault) -> Finding:
    cause = str(fault.cause).removesuffix(".")
    kind: Kind = "broken span" if isinstance(fault.cause, SpanError) else "unreadable row"
    return Finding(kind, f"Training would stop here: {cause}.", [Place(fault.file, fault.row)])
