"""Small data and unknowns, on the real default encoder."""

import math
import shutil

import pytest

from newleaf import Example, Project

GREET = ["hi", "hello", "hey there", "good morning", "howdy"]
AFFIRM = ["yes", "sure", "ok", "indeed", "that sounds good"]
ODD = ["qzxv wkp", "12345", "the printer on the third floor is jammed again"]
UNRELATED = [
    "tell me a joke",
    "who won the football last night",
    "play some jazz",
    "what is 17 times 23",
    "how do I bake sourdough",
    "my printer is out of ink",
    "set a timer for ten minutes",
    "who painted the Mona Lisa",
    "is my dog overweight",
    "convert euros to yen",
    "why is the sky blue",
    "recommend a fantasy novel",
    "my knee hurts when I run",
    "how do I file my taxes",
    "turn off the kitchen lights",
    "spell necessary",
    "when did the Roman empire fall",
    "remove a wine stain from cotton",
    "what is a black hole",
    "call my sister",
    "best fertiliser for tomatoes",
    "rules of chess castling",
    "write a poem about autumn",
    "is bitcoin going up",
    "how many calories in an egg",
    "fix a leaking tap",
    "learn Python quickly",
    "who is the president of France",
    "meditation for beginners",
    "what do pandas eat",
]
PARAPHRASES = [
    "I forgot my password",
    "how do I reset my password",
    "can't remember my password",
    "I need a new password",
    "help me change my password",
    "my password doesn't work",
    "send me a password reset link",
    "lost my login password",
]


def labelled(texts, label):
    return [Example(text, label) for text in texts]


@pytest.fixture(scope="module")
def chat_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    Project(folder).train(labelled(GREET, "greet"), labelled(AFFIRM, "affirm"))
    return folder


@pytest.fixture
def chat(chat_folder, tmp_path):
    return Project(shutil.copytree(chat_folder, tmp_path / "chat"))


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.slow
def test_one_class_gives_that_class_or_unknown(tmp_path, size):
    project = Project(tmp_path / "p")
    project.train(labelled(GREET[:size], "greet"))
    assert [answer.label for answer in project.predict(["hello!", *ODD])] == ["greet", None, None, None]
    (candidate,) = project.discover(PARAPHRASES + UNRELATED[:20]).candidates
    assert set(candidate.members) == set(PARAPHRASES)


def test_nonsense_is_unknown_to_a_tiny_model(chat):
    assert [answer.label for answer in chat.predict(ODD)] == [None] * 3
    assert [answer.label for answer in chat.predict(["hey", "yes please"])] == ["greet", "affirm"]


def test_a_class_of_one_or_of_two_copies_is_trained_and_reported_as_untested(chat):
    outcome = chat.grow([Example("where is my parcel", "track"), *labelled(["talk to a human"] * 2, "agent")])
    assert outcome.live and outcome.gate.untested == ["agent", "track"]
    assert [answer.label for answer in chat.predict(["where is my parcel", "talk to a human"])] == ["track", "agent"]


def test_one_text_under_two_labels_trains_and_names_both_rows(chat, tmp_path):
    (data := tmp_path / "d.csv").write_text("text,label\nall right,greet\nbye,leave\nAll  right,affirm\n")
    outcome = chat.grow(data, force=True)
    assert f"{data}, row 2 ('greet'), {data}, row 4 ('affirm')" in outcome.notes[0]
    assert outcome.changes.added == 3


def test_confidences_are_finite_and_novelty_keeps_its_order_at_the_extremes(chat):
    answers = chat.predict(["hello", "hi", "🙃" * 300, "\x00?", "ab " * 2000, *ODD])
    numbers = [n for answer in answers for n in (answer.novelty, *(guess.confidence for guess in answer.ranking))]
    assert all(math.isfinite(number) and 0 <= number <= 1 for number in numbers)
    assert len({answer.novelty for answer in answers}) == len(answers)


@pytest.mark.parametrize("count", [0, 1, 3, 30])
def test_unrelated_inputs_give_no_candidate(chat, count):
    discovery = chat.discover(UNRELATED[:count])
    assert (discovery.inbox, discovery.candidates) == (count, [])


def test_eight_paraphrases_are_found_among_twenty_strays(chat):
    (candidate,) = chat.discover(PARAPHRASES + UNRELATED[:20]).candidates
    assert set(candidate.members) == set(PARAPHRASES) and "password" in candidate.name
