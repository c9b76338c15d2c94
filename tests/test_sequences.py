"""Random sequences of commands, against a model of the project that is a few sets."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import corpus
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from newleaf import NewleafError, Project
from newleaf.store.examples import pending

FIRST = corpus.classes("ab", 6)
ASKED = corpus.texts(corpus.classes("abcd", 1, seed=1))
PLACES = st.integers(0, 50)


def pairs(examples):
    return {(example.text, example.label) for example in examples}


def pick(items, place):
    return sorted(items)[place % len(items)]


@dataclass
class Expected:
    parent: int | None
    examples: set
    answers: list


class Commands(RuleBasedStateMachine):
    def __init__(self, start, encoder):
        super().__init__()
        self.folder, self.encoder = Path(tempfile.mkdtemp(dir=start.parent)), encoder
        self.project = Project(shutil.copytree(start, self.folder / "0"))
        self.releases = {1: Expected(None, pairs(FIRST), self.project.predict(ASKED))}
        self.history, self.pruned, self.pending, self.accepted, self.topic = [1], set(), set(), {}, 1

    def teardown(self):
        shutil.rmtree(self.folder)

    @property
    def live(self):
        return self.releases[self.history[-1]]

    def fresh(self):
        self.topic += 1
        return corpus.rows(f"t{self.topic}", self.topic, 5)

    def released(self, outcome, examples, promote):
        assert (outcome.release, outcome.live) == (len(self.releases) + 1, promote and not outcome.refused)
        answers = self.project.predict(ASKED, outcome.release)
        self.releases[outcome.release] = Expected(self.history[-1], examples, answers)
        self.history += [outcome.release] * outcome.live

    @rule(adds=st.booleans(), promote=st.booleans())
    def grow(self, adds, promote):
        rows = self.fresh() if adds else []
        outcome, examples = self.project.grow(rows, promote=promote), self.live.examples | self.pending | pairs(rows)
        if outcome.gate or examples != self.live.examples:  # an erase is a reason to refit too
            self.released(outcome, examples, promote)
        self.pending = set()

    @rule(promote=st.booleans())
    def train(self, promote):
        rows = self.fresh()
        examples = self.live.examples | pairs(rows)
        outcome = self.project.train(self.project.examples(), rows, encoder=self.encoder, promote=promote, force=True)
        self.released(outcome, examples, promote)
        self.pending -= examples

    @rule()
    def accept(self):
        rows = self.fresh()
        name = corpus.propose(self.project, corpus.texts(rows))
        self.project.accept(name, rows[0].label)
        self.accepted[name] = pairs(rows)
        self.pending |= pairs(rows)

    @precondition(lambda self: self.undoable())
    @rule(place=PLACES)
    def undo(self, place):
        self.project.undo(name := pick(self.undoable(), place))
        self.pending -= self.accepted.pop(name)

    def undoable(self):
        grown = set().union(*(release.examples for release in self.releases.values()))
        return [name for name, examples in self.accepted.items() if examples and not examples & grown]

    @rule(place=PLACES)
    def promote(self, place):
        if (number := pick(self.releases, place)) in self.pruned:
            with pytest.raises(NewleafError, match="pruned"):
                self.project.promote(number)
        elif self.project.promote(number) != self.history[-1]:
            self.history.append(number)

    @rule()
    def rollback(self):
        if len(self.history) == 1 or self.history[-2] in self.pruned:
            with pytest.raises(NewleafError, match=r"nothing to roll back|pruned"):
                self.project.rollback()
        else:
            self.history.pop()
            assert self.project.rollback() == self.history[-1]

    @precondition(lambda self: self.aside())
    @rule(place=PLACES)
    def restore(self, place):
        _, label = pick(self.aside(), place)
        wanted = {pair for pair in self.aside() if pair[1] == label}
        assert pairs(self.project.restore(labels=[label])) == wanted
        self.pending |= wanted

    def aside(self):
        """Nothing here drops an example, so whatever a release held is live, pending or set aside."""
        return set().union(*(own.examples for own in self.releases.values())) - self.live.examples - self.pending

    @rule(keep=st.integers(0, 2))
    def prune(self, keep):
        whole = sorted(self.releases.keys() - self.pruned, reverse=True)
        going = set(whole[keep:]) - set(self.history[-2:])
        assert self.project.prune(keep).pruned == sorted(going)
        self.pruned |= going

    @precondition(lambda self: len(self.live.examples) > 9)
    @rule(place=PLACES)
    def erase(self, place):
        pair = pick(self.live.examples | self.pending | self.aside(), place)
        assert self.project.erase(pair[0]).examples == 1
        for held in (self.pending, *self.accepted.values(), *(own.examples for own in self.releases.values())):
            held.discard(pair)

    @rule()
    def move(self):
        self.project = Project(self.project.path.rename(self.folder / str(int(self.project.path.name) + 1)))

    @invariant()
    def the_project_is_as_expected(self):
        project, kept = self.project, self.releases.keys() - self.pruned
        assert project.live == self.history[-1] and project.predict(ASKED) == self.live.answers
        listed = {own.release: (own.parent, own.pruned) for own in project.releases()}
        assert listed == {number: (own.parent, number in self.pruned) for number, own in self.releases.items()}
        assert {path.name for path in (project.path / "releases").iterdir()} == set(map(str, kept))
        assert all(pairs(project.examples(number)) == self.releases[number].examples for number in kept)
        assert pairs(entry.example for entry in project.set_aside()) == self.aside()
        with project._database.transaction() as db:
            assert pairs(entry.example for entry in pending(db)) == self.pending


def test_any_sequence_of_commands_loses_no_example_and_changes_no_release(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("newleaf.project.release.build.folds_wanted", lambda examples: 1)
    Project(start := tmp_path / "start").train(FIRST, encoder=encoder)
    limits = settings(max_examples=6, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Commands(start, encoder), settings=limits)
