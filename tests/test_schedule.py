"""Local-to-global learning's schedule, and the error rates, on examples worked out here."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest
from corpus import marked, spans

from newleaf import Example, NewleafError, Prediction, Tuning
from newleaf.evaluation.metrics import score
from newleaf.model.prediction import Guess, PredictedSlot
from newleaf.tuning.answers import error_rate
from newleaf.tuning.pieces import Outputs
from newleaf.tuning.schedule import Epoch, group_classes, has_ended, is_best, plan_stages, rate_multiplier
from newleaf.tuning.variations import with_other_values

PLAY = marked("play [madonna](artist) [now](time)", "play")
BOOK = [marked(f"book {n} at [red fox](place) [oslo](city) [today](time)", "book") for n in range(3)]
STRAY = Example("what is love", None)


def first_stage(examples, **options):
    """In the gradual order, the class with the fewest examples comes first."""
    return plan_stages(examples, Tuning(stages=2, order="gradual", **options), 0)[0]


def test_masking_intents_keeps_later_examples_and_their_slots_under_a_placeholder():
    stage = first_stage([PLAY, *BOOK, STRAY], mask="intents")
    play, book, stray = stage.view([PLAY, BOOK[0], STRAY])
    assert (play, stray, stage.share) == (PLAY, STRAY, 0.25)
    assert (book.text, book.label, book.slots) == (BOOK[0].text, "OtherIntent", BOOK[0].slots)


def test_masking_slots_hides_only_the_types_that_no_reached_class_uses():
    (book,) = first_stage([PLAY, *BOOK], mask="slots").view(BOOK[:1])
    assert spans(book) == [("OtherSlot", 10, 17), ("OtherSlot", 18, 22), ("time", 23, 28)]


def test_in_the_release_setting_later_classes_are_absent():
    assert first_stage([PLAY, *BOOK], mask="absent").view([*BOOK, PLAY, STRAY]) == [PLAY, STRAY]


@pytest.mark.parametrize("mask", ["intents", "slots", "absent"])
def test_the_last_stage_sees_everything_as_it_is(mask):
    examples = [PLAY, *BOOK, STRAY]
    assert plan_stages(examples, Tuning(stages=2, mask=mask), 0)[-1].view(examples) == examples


def test_placeholders_never_take_a_name_of_the_user():
    own = marked("[x](OtherSlot) [y](OtherSlot_)", "OtherIntent")
    outputs = Outputs.of(first_stage([own, *BOOK], mask="slots").view([own, *BOOK]))
    assert outputs.labels == ["OtherIntent", "OtherIntent_"]
    assert outputs.slot_names == ["OtherSlot", "OtherSlot_", "OtherSlot__"]


def test_groups_are_disjoint_and_nearly_equal_and_gradual_only_reorders_them():
    sizes = Counter({f"class{n}": 1 + n * n for n in range(23)})
    random, gradual = (group_classes(sizes, Tuning(stages=5, order=order), 1) for order in ("random", "gradual"))
    assert sorted(chain(*random)) == sorted(sizes)
    assert sorted(map(len, random)) == [4, 4, 5, 5, 5]
    assert sorted(random) == sorted(gradual) and random != gradual
    amounts = [sum(sizes[label] for label in group) for group in gradual]
    assert amounts == sorted(amounts)
    assert group_classes(Counter(dict(reversed(sizes.items()))), Tuning(stages=5), 1) == random
    assert group_classes(sizes, Tuning(stages=5), 2) != random


def test_more_stages_than_classes_is_refused():
    with pytest.raises(NewleafError, match="3 stages need as many classes, and there are 2"):
        plan_stages([PLAY, *BOOK, STRAY], Tuning(stages=3), 0)


def test_the_rate_restarts_in_each_stage_or_stays_at_a_tenth_after_the_first():
    def curve(rate, stage):
        return [rate_multiplier(Tuning(rate=rate), stage, done) for done in (0, 0.05, 0.1, 0.55, 1)]

    assert curve("restarted", 0) == curve("restarted", 3) == curve("constant", 0) == pytest.approx([0, 0.5, 1, 0.5, 0])
    assert curve("constant", 1) == [0.1] * 5


def test_a_stage_ends_when_neither_error_nor_loss_has_improved_for_a_while():
    history = [Epoch(1, 1, *scores) for scores in [(0.3, 2.0), (0.2, 2.5), (0.2, 1.5), (0.25, 1.6), (0.2, 1.5)]]
    assert [is_best(history[:count]) for count in range(1, 6)] == [True, True, True, False, False]
    assert [has_ended(history[:count], 9, 2) for count in range(6)] == [False] * 5 + [True]
    unscored = [Epoch(1, 1, None, None)] * 9
    assert not has_ended(unscored[:8], 9, 2) and has_ended(unscored, 9, 2)


def test_varied_examples_keep_their_wording_and_take_values_from_their_own_class():
    examples = [marked(f"to [{city}](city) now", "fly") for city in ("new york", "lima")] * 20
    examples += [marked("in [oslo](city)", "weather"), Example("unmarked", "fly", None)]
    varied = with_other_values(examples, set(), np.random.default_rng(0))
    assert set(varied) == set(examples)
    assert varied[:40] != examples[:40] and varied[40:] == examples[40:]


def answered(markup, label):
    found = marked(markup, label)
    slots = [PredictedSlot(s.name, s.start, s.end, "", "", 1.0) for s in found.slots]
    return Prediction(found.text, label, 1.0, 0.0, 1, [Guess(label, 1.0)], slots)


def test_icer_and_semer():
    pairs = [
        (marked("play [a](song) by [b](artist)", "play"), answered("play [a](song) by [b](artist)", "play")),
        (marked("play [a b](song)", "play"), answered("play [a](song) b", "play")),  # a substitution
        (marked("play [a](song)", "play"), answered("play [a](artist)", "find")),  # intent, deletion and insertion
        (marked("stop it", "stop"), answered("[stop](song) [it](song)", "stop")),  # two insertions
    ]
    report = score(pairs)
    assert report.icer == 1 / 4
    assert report.semer == (0 + 1 + 3 + 2) / (4 + 4)
    assert score(pairs[3:]).semer == 2
    unscored = [(Example("a", "play", None), answered("[a](song)", "play")), (STRAY, answered(STRAY.text, "play"))]
    assert error_rate(*zip(*pairs, *unscored, strict=True)) == 6 / 9
