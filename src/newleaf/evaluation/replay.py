"""Traffic, replayed through both served models: what moves, and which moves are a capture."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from newleaf.data import Input
from newleaf.data.inputs import name_of
from newleaf.data.text import listing
from newleaf.evaluation.curves import Pair
from newleaf.evaluation.damage import Damage
from newleaf.evaluation.evidence import Replayed
from newleaf.model import Prediction

_MOVES_LISTED, _INPUTS_SHOWN = 20, 3
_SURE = 0.75  # confidence
_NEIGHBOURS, _NEIGHBOUR_SHARE = 2, 0.2  # the old classes that a class's own examples were taken for
_FEWEST_CAPTURED = 5
_FOREIGN_SHARE = 0.1  # of what a class takes, from classes that none of its examples was taken for
_MISSED_GUESSES = 1.5  # with n examples, about this many nths of its own traffic are guessed as such classes
_EXCESS = 0.25  # of what it takes, beyond its examples' own share of confident answers


@dataclass(frozen=True)
class Move:
    before: str | None
    after: str | None
    count: int
    inputs: list[str]  # a few of them


@dataclass(frozen=True)
class Traffic:
    replayed: int  # distinct inputs
    moved: int
    unknown_before: int
    unknown_after: int
    moves: list[Move]  # the largest


def summary(traffic: Sequence[Replayed]) -> Traffic | None:
    if not traffic:
        return None
    return Traffic(
        replayed=len(traffic),
        moved=sum(r.before.label != r.after.label for r in traffic),
        unknown_before=sum(r.before.label is None for r in traffic),
        unknown_after=sum(r.after.label is None for r in traffic),
        moves=[
            Move(move[0].before.label, move[0].after.label, len(move), list(map(name_of, shown)))
            for move, shown in zip(_moves(traffic), shown_inputs(traffic), strict=True)
        ],
    )


def shown_inputs(traffic: Sequence[Replayed]) -> list[list[Input]]:
    """For each of the summary's moves."""
    return [[replayed.input for replayed in move[:_INPUTS_SHOWN]] for move in _moves(traffic)]


def captures(traffic: Sequence[Replayed], arrivals: Sequence[Pair], allow: Collection[str]) -> Iterator[Damage]:
    """A class that was given examples, and now takes traffic that plainly belongs to other classes.

    Its own traffic looks to the old release as its examples do: unknown, or like a neighbour or two. Traffic that only
    shares a signature or a header with them was answered confidently, as all sorts of classes.
    """
    taught, taken = defaultdict(list), defaultdict(list)
    for example, answer in arrivals:
        taught[example.label].append(answer)
    for replayed in traffic:
        if (
            taker := replayed.after.best_guess
        ) != replayed.before.best_guess and replayed.before.best_guess not in allow:
            taken[taker].append(replayed.before)
    for taker in sorted(taken.keys() & taught.keys(), key=str):
        if captured := _captured(taken[taker], taught[taker]):
            losers = [str(label) for label, _ in Counter(answer.best_guess for answer in captured).most_common()]
            named = listing(list(map(repr, losers)), 3)
            message = (
                f"{taker!r} takes {len(captured):,} inputs of the inbox that were plainly {named}. "
                "Its new examples may share a signature or a header with them."
            )
            yield Damage("capture", losers[0], taker, message)


def _captured(taken: Sequence[Prediction], taught: Sequence[Prediction]) -> list[Prediction]:
    """Of the old release's answers to what a class takes, those that the class's examples do not explain."""
    # A header can make any input unknown and leave its best guess confident, so first the guesses are looked at.
    guessed = {answer.best_guess for answer in taught}
    foreign = [answer for answer in taken if answer.confidence >= _SURE and answer.best_guess not in guessed]
    share = max(_FOREIGN_SHARE, _MISSED_GUESSES / len(taught))
    if len({a.best_guess for a in foreign}) > _NEIGHBOURS and len(foreign) >= max(_FEWEST_CAPTURED, share * len(taken)):
        return foreign
    # Among a few classes, the examples are guessed as all of them. Then only answers tell.
    answered, examples = ([a for a in answers if a.label and a.confidence >= _SURE] for answers in (taken, taught))
    commonest = Counter(answer.label for answer in examples).most_common(_NEIGHBOURS)
    neighbours = {label for label, count in commonest if count >= _NEIGHBOUR_SHARE * len(taught)}
    share = _EXCESS + min(sum(answer.label not in neighbours for answer in examples) / len(taught), _EXCESS)
    captured = [answer for answer in answered if answer.label not in neighbours]
    return captured if len(captured) >= max(_FEWEST_CAPTURED, share * len(taken)) else []


def _moves(traffic: Sequence[Replayed]) -> list[list[Replayed]]:
    moves = defaultdict(list)
    for replayed in traffic:
        if replayed.before.label != replayed.after.label:
            moves[replayed.before.label, replayed.after.label].append(replayed)
    return sorted(moves.values(), key=len, reverse=True)[:_MOVES_LISTED]
