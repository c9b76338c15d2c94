"""Tune a release's encoder on the examples that will never judge it, and keep the result in the project."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from newleaf.data import Example
from newleaf.encoders import Encoder, fingerprints
from newleaf.errors import NewleafError
from newleaf.files import DRAFT_PREFIX
from newleaf.preparing import Preparer
from newleaf.project.encoders import EncoderChoice, keep
from newleaf.project.release.overlap import TunedOn
from newleaf.store.cache import TUNING
from newleaf.store.database import Database
from newleaf.store.examples import Entry, trained_on
from newleaf.training.folds import NEVER_TUNED_ON, NO_FOLD
from newleaf.tuning.options import Tuning

_ONE_IN = 16  # one in so many of the examples to tune on is held out, to decide when to stop
_FEWEST_TO_STOP = 20  # if that gives fewer, none is held out
_ENOUGH_TO_JUDGE = 50  # examples that the encoder never sees; with fewer, a note says that the gate is rough


@dataclass(frozen=True)
class TuningReport:
    options: dict[str, Any]
    examples: int
    held_out: int  # that decided when to stop
    epochs: list[int]  # by stage
    resumed_after: int  # epochs
    seconds: float
    device: str
    processes: int


def tune_encoder(
    database: Database,
    choice: EncoderChoice,
    preparer: Preparer,
    entries: Sequence[Entry],
    tests: Sequence[Example],
    tuning: Tuning,
) -> tuple[EncoderChoice, TuningReport]:
    if not choice.encoder.can_be_tuned:
        raise NewleafError(
            f"With --encoder {choice.encoder.spec.name}, this project has no neural encoder to tune: "
            "that takes a network whose weights are in safetensors. Choose one with train --encoder auto."
        )
    from newleaf.encoders.checkpoint import Checkpoint
    from newleaf.tuning import hardware, launch, trainer, weights

    start, notes = choice.encoder, _check_held_out(choice.encoder, entries)
    examples, held_out = _divide(trained_on(e for e in entries if e.fold not in (NEVER_TUNED_ON, NO_FOLD)))
    others = {example.key for example in [*tests, *(e.example for e in entries)]} - {e.key for e in examples}
    as_read = ([_as_read(preparer, example) for example in part] for part in (examples, held_out))
    job = trainer.TuningJob(next(as_read), next(as_read), tuning, choice.settings.seed, frozenset(others))
    trained = launch.train(start, job, database.cache / TUNING)

    seen = set(start.tuned_on)
    for stage, epochs in enumerate(trained.history):
        for epoch in range(len(epochs)):
            seen.update(*map(fingerprints, job.examples_for(stage, epoch)))
    seen.update(*map(fingerprints, [*examples, *held_out]))
    pinned = start.spec.revision in choice.settings.revisions.values()
    spec = replace(start.spec, tuned_from=(not pinned and start.spec.tuned_from) or start.spec.revision)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=database.cache) as folder:
        weights.write_checkpoint(Path(folder), start, trained.network, tuning.blend, seen)
        encoder = keep(database, Checkpoint.of_project(Path(folder), spec))
    return EncoderChoice(encoder, choice.settings, choice.notes + notes), TuningReport(
        asdict(tuning),
        len(examples),
        len(held_out),
        [len(stage) for stage in trained.history],
        trained.resumed_after,
        round(sum(epoch.seconds for stage in trained.history for epoch in stage), 1),
        trained.network.device.type,
        hardware.processes().num_processes,
    )


def _as_read(preparer: Preparer, example: Example) -> Example:
    """The example with the words that the encoder will be given, and its slots moved to match."""
    text = preparer.prepare(example.text)
    if (words := " ".join(text.parts)) == example.text:
        return example
    spans = [(slot, *text.from_given(*example.bounds(slot))) for slot in example.slots or ()]
    slots = tuple(replace(slot, start=start, end=end) for slot, start, end in spans if words[start:end].strip())
    return replace(example, input=words, slots=example.slots and slots, suggested_slots=())


def _check_held_out(start: Encoder, entries: Sequence[Entry]) -> list[str]:
    """Refuse, or give a note, if tuning would leave too little to set the threshold and judge the gate."""
    seen = TunedOn(start, entries)
    spared = trained_on(entry for entry in entries if entry.fold == NEVER_TUNED_ON)
    count = sum(example.label is not None and not seen.includes(example) for example in spared)
    if not count:
        raise NewleafError(
            "No example would be left to judge a tuned encoder: none is in the fifth that is kept for that. "
            "Tuning needs more examples, or more groups."
        )
    if count >= _ENOUGH_TO_JUDGE:
        return []
    return [
        f"Only {count} examples can judge the tuned encoder, so its threshold and gate are rough. "
        "With so few examples, a release without --tune is judged on all of them."
    ]


def _divide(available: list[Example]) -> tuple[list[Example], list[Example]]:
    """Divide the examples into those to learn from, and those that decide when to stop."""
    drawn = {e for e in available if e.label is not None and e.reviewed and _decides_stop(e.group or e.key)}
    taught = {example.label for example in available if example not in drawn}
    held_out = [example for example in available if example in drawn and example.label in taught]
    if len(held_out) < _FEWEST_TO_STOP:
        held_out = []
    apart = set(held_out)
    examples = [example for example in available if example not in apart]
    if len({example.label for example in examples}) < 2 and not any(e.slots and e.label for e in examples):
        raise NewleafError("There is too little to tune on: it takes two classes, or slots, and a fifth is held out.")
    return examples, held_out


def _decides_stop(name: str) -> bool:
    """Whether a group or an input is held out to decide when to stop.

    It goes by a hash, so that the next tuning stops by examples that this one did not learn.
    """
    return hashlib.sha256(name.encode()).digest()[-1] % _ONE_IN == 0
