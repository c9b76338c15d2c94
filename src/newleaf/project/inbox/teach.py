"""Teach: ask for the labels that would help most, and queue the answers for the next grow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newleaf import progress
from newleaf.checking.names import spelling
from newleaf.data import Example, FilePath, Input
from newleaf.data.inputs import Given, chunks, key_of, name_of
from newleaf.data.notebook import displayed
from newleaf.data.text import agreeing, excerpt, listing
from newleaf.data.write import write_sheet
from newleaf.discovery.questions import Choice, choose, sample
from newleaf.errors import NewleafError
from newleaf.memory import seldom_collecting
from newleaf.model import Model, Prediction
from newleaf.model.features import Features
from newleaf.parallel import on_all_cores, one_blas_thread
from newleaf.project.features import FeatureSource
from newleaf.project.inbox.labels import put_pending, take_back_pending
from newleaf.project.upkeep.restore import set_aside
from newleaf.store import examples as example_store
from newleaf.store import inbox
from newleaf.store.database import Database
from newleaf.store.examples import TAUGHT, Entry
from newleaf.training.traffic import believed_outside

Labeller = Callable[[Any], str | None]
MOST_QUESTIONS = 5000
_CONSIDERED = 15_000  # inputs that are scored to choose the questions from
_FOR_A_QUESTION = 20  # or so many for each question, if that is more
_QUICK_SAMPLE = 5000  # inputs that are scored for a quick choice
_QUICK_CHUNKS = 10  # that they may fill: 600,000 characters, or 1,000 images


@displayed("input guess confidence why")
@dataclass(frozen=True)
class Question:
    input: str  # the text exactly as the inbox has it, or the path that a file went by
    guess: str | None
    confidence: float
    why: str
    answer: str | None  # what the live release answers: the guess, or None for unknown
    others: list[str]  # the next likeliest classes
    content: Input = field(repr=False, default="")  # the text or image itself

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "content"}


@displayed("unlabelled labelled", "inputs: input guess confidence why", "notes")
@dataclass(frozen=True)
class Questions:
    inputs: list[Question]
    unlabelled: int  # distinct inputs of the inbox that could be asked about
    labelled: int  # by the labeller
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"inputs": [question.to_dict() for question in self.inputs]}

    def write(self, destination: FilePath) -> None:
        """A new .csv, .tsv or .xlsx sheet with an empty column of labels, which `grow` reads once it is filled in."""
        write_sheet(Path(destination), [(question.content, question.guess or "") for question in self.inputs])


@dataclass(frozen=True)
class _Unlabelled:
    frequencies: Mapping[str, int]  # by key
    spellings: Mapping[str, Input]  # the commonest of each key, which stands for the rest
    counts: Mapping[Input, int]  # of each spelling
    labelled: int  # how many of the inbox's keys have a label already

    def considered(self, most: int, *, quick: bool) -> dict[Input, float]:
        """All of them or a sample, the commonest first, each with how much traffic it stands for."""
        keys, counts = list(self.frequencies), np.array(list(self.frequencies.values()), float)
        rows, weights = sample(keys, counts, most, self.labelled)
        inputs = [self.spellings[keys[row]] for row in rows.tolist()]
        if quick and (fitting := len(next(chunks(inputs, _QUICK_CHUNKS)))) < len(inputs):
            return self.considered(fitting, quick=False)
        order = sorted(range(len(inputs)), key=lambda place: (-self.counts[inputs[place]], keys[rows[place]]))
        return dict(zip((inputs[place] for place in order), weights[order].tolist(), strict=True))


@seldom_collecting()
def ask(database: Database, model: Model, count: int, labeller: Labeller | None, *, quick: bool = False) -> Questions:
    """Choose the inputs whose labels would help most, and put them to any `labeller`.

    A `quick` choice is made among a smaller sample of a large inbox.
    """
    if type(count) is not int or not 1 <= count <= MOST_QUESTIONS:
        raise NewleafError(f"The count is {count!r}, and must be a whole number from 1 to {MOST_QUESTIONS:,}.")
    with database.transaction() as db:
        aside = [entry for entry in set_aside(db) if entry.example.traffic]
    labels = agreeing(len(aside), "label of traffic is", "labels of traffic are")
    notes = [f"{labels} set aside. newleaf restore takes back what is set aside."] if aside else []
    waiting = _unlabelled(database, model.release, aside, by_anyone=labeller is not None)
    if not waiting.frequencies:
        return Questions(
            [], 0, 0, [*notes, "The inbox has nothing left to label. newleaf discover adds a file of traffic."]
        )
    considered = waiting.considered(_QUICK_SAMPLE if quick else max(_CONSIDERED, _FOR_A_QUESTION * count), quick=quick)
    with one_blas_thread():
        chosen = _questions(database, model, considered, waiting.frequencies, count)
    questions = Questions(chosen, len(waiting.frequencies), 0, notes)
    return _put_to(labeller, questions, database, model) if labeller else questions


def queue(database: Database, model: Model, given: Given, label: str | None, *, reviewed: bool = True) -> None:
    """Queue a label of traffic in place of any that waits for the same input. A machine's never replaces a person's."""
    example = Example(model.input_of(given), label, None, reviewed=reviewed, traffic=True)
    with database.change() as db:
        if reviewed or not any(e.example.key == example.key and e.example.reviewed for e in example_store.pending(db)):
            put_pending(db, [Entry(example, TAUGHT)])


def take_back(database: Database, model: Model, given: Given) -> None:
    content = model.input_of(given)
    with database.change() as db:
        waiting = [e for e in example_store.pending(db) if (e.candidate, e.example.key) == (TAUGHT, key_of(content))]
        if not waiting:
            raise NewleafError(f"No label from teach waits for {excerpt(name_of(content))}.")
        take_back_pending(database, db, waiting)


def _unlabelled(database: Database, release: int, aside: list[Entry], *, by_anyone: bool) -> _Unlabelled:
    """The traffic that no person has labelled. With `by_anyone`, what the machine labelled is left out too."""
    with database.transaction() as db:
        entries = example_store.of_release(db, release) + example_store.pending(db) + aside
        examples, counts = [entry.example for entry in entries] + example_store.tests(db), inbox.counts(db)
    settled = {example.key for example in examples if example.reviewed or by_anyone}
    commonest, totals = dict[str, Input](), dict[str, int]()
    for given, count in counts.items():
        if count:
            rival = commonest.setdefault(key := key_of(given), given)
            totals[key] = totals.get(key, 0) + count
            if rival is not given and (-count, name_of(given)) < (-counts[rival], name_of(rival)):
                commonest[key] = given
    for key in (labelled := settled & totals.keys()):
        del totals[key]
    return _Unlabelled(totals, commonest, counts, len(labelled))


def _questions(
    database: Database, model: Model, considered: Mapping[Input, float], frequencies: Mapping[str, int], count: int
) -> list[Question]:
    def doubts_and_chances(part: Features) -> NDArray[np.float64]:
        """For each input, the chance that its answer is wrong, and that it fits no class."""
        scores = model.scores(part)
        if (chance := scores.outside) is None:
            chance = believed_outside(model.calibration, scores.familiarity)
        right = scores.confidences.max(1) * (1 - chance if scores.outside is None else 1)
        return np.stack([1 - np.maximum(right, chance), chance])

    source, inputs = FeatureSource.of(model, database.cache), list(considered)
    features, familiarity = source.features(inputs), model.heads.familiarity
    doubts, chances = np.hstack(list(on_all_cores(doubts_and_chances, [part for _, part in features.parts()])))
    labelled, spread = np.vstack([familiarity.known, familiarity.outside]), source.references().spread
    choices = choose(features.embeddings, doubts, np.array(list(considered.values())), labelled, spread, count)
    rows = [choice.row for choice in choices]
    answers = model.without_slots().answer([inputs[row] for row in rows], features.take(rows))
    return [
        Question(
            input=answer.input,
            guess=answer.best_guess,
            confidence=answer.confidence,
            why=_why(choice, answer, chances[choice.row], frequencies[key_of(inputs[choice.row])]),
            answer=answer.label,
            others=[guess.label for guess in answer.ranking][1:5],
            content=inputs[choice.row],
        )
        for choice, answer in zip(choices, answers, strict=True)
    ]


def _why(choice: Choice, answer: Prediction, outside: float, frequency: int) -> str:
    if choice.at_random:
        return "chosen at random, to measure by"
    rival = answer.ranking[1] if len(answer.ranking) > 1 else None
    unlike = "unlike the examples" if answer.label else "answered unknown"
    reason = f"may be {rival.label}" if rival and rival.confidence > outside else unlike
    reason += f"; seen {frequency:,} times" if frequency > 1 else ""
    return reason + (f"; like {choice.alike:,} more" if choice.alike else "")


def _put_to(labeller: Labeller, questions: Questions, database: Database, model: Model) -> Questions:
    """Have the labeller answer the questions. Each label is stored as it comes, so that an error loses none."""
    classes, labels = {spelling(name): name for name in model.classes}, list[str | None]()
    for question in progress.counting("Labelling", questions.inputs, len(questions.inputs)):
        label = labeller(question.content)
        if label is not None and not isinstance(label, str):
            raise NewleafError(
                f"The labeller gave {label!r} for {excerpt(question.input)}. It must give a name or None."
            )
        if label is None or (label := classes.get(spelling(label), label.strip() if spelling(label) else "")):
            queue(database, model, question.content, label, reviewed=False)
            labels.append(label)
    return replace(questions, labelled=len(labels), notes=questions.notes + _new_classes(labels, model.classes))


def _new_classes(labels: Sequence[str | None], classes: Sequence[str]) -> list[str]:
    new = sorted({label for label in labels if label and label not in classes})
    return [f"The labeller gave labels that will be new classes: {listing(new)}."] if new else []
