import io
import json
import re
from importlib import resources

import corpus
import numpy as np
import pytest
from corpus import classes, rows, strays, texts

from newleaf import Example, NewleafError, Project, neighbours, read_examples, write_examples
from newleaf.discovery import copies, find, fragments, inputs, projection
from newleaf.discovery.trend import trend
from newleaf.discovery.weights import fitted_weights
from newleaf.vectors import unit

NEW, OTHER = texts(rows("x", 3, 120)), texts(rows("x", 4, 120))


def test_a_team_with_only_logs_can_start(kind, run, tmp_path):
    topics = [kind.rows(label, topic, 30) for topic, label in enumerate("abc")]
    project = Project(tmp_path / "p")
    found = project.discover([e.input for own in topics for e in own] + kind.strays(10), encoder=kind.encoder)
    # With no examples to show how fine a class is, a topic may be parted by its cities or its pictures' colours.
    assert {(own.is_new, own.nearest_label) for own in found.candidates} == {(True, None)}
    assert (
        3
        <= len({own.name for own in found.candidates})
        == len(found.candidates)
        <= (6 if kind.slot or kind.images else 3)
    )
    assert "nothing was accepted" in run("grow", project.path, status=1).stderr
    run("discover", project.path, "--accept-all")
    assert run("grow", project.path, "--json").data["gate"]["verdict"] == "no baseline"
    answered = [project.predict(corpus.inputs(kind.rows(None, topic, 10, seed=7))) for topic in range(3)]
    guesses = [{answer.best_guess for answer in of_topic} for of_topic in answered]
    assert sum(map(len, guesses)) == len(set().union(*guesses))


def test_discover_makes_no_project_without_traffic_and_keeps_to_one_kind(encoder, image_kind, run, tmp_path):
    assert "no such project" in run("discover", tmp_path / "p", status=1).stderr
    run("discover", tmp_path / "p", tmp_path / "missing.txt", status=1)
    assert not (tmp_path / "p").exists()
    (project := Project(tmp_path / "p")).discover(NEW[:20], encoder=encoder)
    with pytest.raises(NewleafError, match="takes text"):
        project.train(image_kind.examples(5), encoder=image_kind.encoder)


def test_a_candidate_keeps_its_id_and_name_and_shows_its_trend(project, run):
    first, second = project.discover(NEW[:25] + OTHER[:40] + texts(classes("abc", 30, seed=1))).candidates[::-1]
    assert first.trend is None and first.first_seen
    later = project.discover(NEW[25:110] + OTHER[40:42] + texts(classes("abc", 10, seed=2))).candidates
    assert [(own.id, own.name, own.first_seen, own.trend) for own in later] == [
        (first.id, first.name, first.first_seen, "rising"),
        (second.id, second.name, second.first_seen, "falling"),
    ]
    assert "and rising" in run("discover", project.path).stdout


def test_a_trend_needs_more_than_chance():
    overall = {"mon": 100, "tue": 100, "wed": 100}
    assert [trend(own, overall) for own in ({"wed": 2}, {"mon": 30, "tue": 30, "wed": 36}, {"wed": 9})] == [
        "steady",
        "steady",
        "rising",
    ]


def test_frequent_traffic_ranks_first(project):
    first, second = project.discover(NEW[:25] * 10 + OTHER[:40]).candidates
    assert set(first.members) <= set(NEW) and first.size < second.size and 0.5 < first.score <= 1


def test_a_schedule_adds_no_class_for_nothing_new_and_changes_no_persons_label(project):
    labelled = set(project.examples())
    for round_ in range(4):
        popular = texts(rows("a", 0, 300, seed=round_ + 1))
        project.discover(popular + NEW[30 * round_ :][:30] + strays(2, round_), accept_all=True)
        assert not project.grow().refused
        assert len(project.model().classes) == 4
    assert labelled <= set(project.examples())
    assert not any(example.reviewed for example in set(project.examples()) - labelled)
    assert {own.label: own.held_out > 0 for own in project.classes()} == {
        label: label in "abc" for label in project.model().classes
    }


def test_what_is_out_of_scope_is_not_proposed_again(project):
    project.accept(project.discover(NEW[:40]).candidates[0].id, None)
    project.grow()
    assert project.discover(NEW[40:80]).candidates == []


def test_an_inbox_too_large_to_cluster_is_claimed_from_a_sample(project, monkeypatch):
    monkeypatch.setattr(find, "MAX_CLUSTERED", 60)
    found = project.discover(NEW + OTHER + strays(30)).candidates
    assert sorted(len(set(own.members) & set(NEW)) for own in found) == [0, 120]


def test_an_inbox_too_large_for_one_linkage_is_cut_into_regions(project, monkeypatch):
    monkeypatch.setattr(fragments, "_LINKED_AT_ONCE", 50)
    found = project.discover(NEW + OTHER).candidates
    assert {frozenset(candidate.members) for candidate in found} == {frozenset(NEW), frozenset(OTHER)}


@pytest.mark.parametrize(("start", "end"), [(0, 0), (0, 3), (20, 55), (31, 70)])
def test_neighbours_found_by_tiles_are_the_nearest(monkeypatch, start, end):
    monkeypatch.setattr(neighbours, "_TILE", 16)
    points = unit(np.random.default_rng(0).normal(size=(70, 8)))
    ranked = np.argsort(-points @ points.T)
    known = neighbours.nearest(points[start:end], 20) if end else None
    assert (neighbours.nearest(points, 20, known, start).rows == ranked[:, 1:21]).all()
    assert (neighbours.nearest_among(points[:40], 20, points).rows == ranked[:40, :20]).all()


def test_a_project_too_large_to_take_whole_is_sampled(project, monkeypatch):
    monkeypatch.setattr(inputs, "_MOST_ANCHORS", 30)
    classes_of_rows = np.repeat([-1, 0, 1], [5, 100, 10])
    assert np.bincount(classes_of_rows[inputs.choose_anchors(classes_of_rows, 40)] + 1).tolist() == [5, 15, 10]
    found = project.discover(NEW + OTHER + texts(classes("abc", 20, seed=1))).candidates
    assert {frozenset(own.members) for own in found if own.is_new} == {frozenset(NEW), frozenset(OTHER)}


@pytest.mark.parametrize("by_hand", [True, False])
def test_known_slots_are_filled_in_and_never_learnt_from(slot_kind, tmp_path, by_hand):
    project, marked = slot_kind.copy(tmp_path / "p"), slot_kind.rows("d", 3, 30)
    found = project.discover(texts(marked) + NEW[:10], accept_all=not by_hand)
    for candidate in found.candidates * by_hand:
        project.accept(candidate.id, "d")
    accepted = {example.text: example for example in project.examples(new=True)}
    assert all(example.slots is None for example in accepted.values())
    assert sum(e.text in accepted and e.slots[0] in accepted[e.text].suggested_slots for e in marked) >= 25

    before = project.model().heads.slots.taggers
    project.grow()
    after = project.model().heads.slots.taggers
    assert len(after) == 1 and all(np.array_equal(after[0].weights[k], v) for k, v in before[0].weights.items())

    write_examples(tmp_path / "new.jsonl", project.examples(new=True))
    lines = list(map(json.loads, (tmp_path / "new.jsonl").read_text().splitlines()))
    assert {slot["reviewed"] for line in lines for slot in line["slots"] or ()} == {False}
    assert set(read_examples(tmp_path / "new.jsonl").examples) == set(accepted.values())
    assert "Mark them" in write_examples(tmp_path / "new.yml", project.examples(new=True))[0]
    assert set(read_examples(tmp_path / "new.yml").examples) == set(accepted.values())


def test_names_are_phrases_of_the_texts(tmp_path, travel_examples):
    (project := Project(tmp_path / "p")).train(Example(e.text, e.label, None) for e in travel_examples)
    asks = "how do I {}", "I need to {}", "help me {}", "can I {} today", "please {}"
    traffic = [ask.format(what) for ask in asks for what in ("reset my password", "change my password")]
    assert [own.name for own in project.discover(traffic).candidates] in (["reset_password"], ["change_password"])


def test_the_projections_gradient_is_that_of_its_loss():
    import torch

    random = np.random.default_rng(0)
    batch, labels, start = (
        random.normal(size=(12, 5)),
        np.repeat(range(3), 4),
        np.eye(5) + random.normal(size=(5, 5)) / 9,
    )
    points = torch.nn.functional.normalize(torch.tensor(batch) @ (weights := torch.tensor(start, requires_grad=True)))
    chances = (points @ points.T / 0.1 - 1e9 * torch.eye(12)).log_softmax(1)
    (-chances[torch.tensor((labels[:, None] == labels) & ~np.eye(12, dtype=bool))].mean()).backward()
    assert projection._gradient(batch, labels, start) == pytest.approx(weights.grad.numpy(), abs=1e-4)


@pytest.mark.slow
def test_one_sentence_with_changing_numbers_is_one_class(tmp_path):
    numbers = np.random.default_rng(0).choice(900_000, 200, replace=False) + 100_000
    found = Project(tmp_path / "p").discover([f"where is my parcel number {number}" for number in numbers])
    assert [candidate.size for candidate in found.candidates] == [200]


def test_near_copies_make_no_class_and_go_with_their_original(tmp_path, travel_examples):
    (project := Project(tmp_path / "p")).train(Example(e.text, e.label, None) for e in travel_examples)
    lines = (resources.files("newleaf.cli") / "demo_data/traffic.txt").read_text().splitlines()
    ways = "{}", "hi, {}", "hello {}", "{} thanks", "{} please", "{} #4711", "{} #815", "{} asap", "hey {}", "so {}"
    rentals = [line for line in lines if re.search(r"\b(rent|hire|car)", line)]
    known_or_stray = [line for line in lines if line not in rentals and "visa" not in line]
    assert not any(own.is_new for own in project.discover(w.format(t) for t in known_or_stray for w in ways).candidates)
    new = {way.format(text) for text in rentals for way in ways}
    (members,) = [set(own.members) for own in project.discover(sorted(new)).candidates if own.is_new]
    assert members <= new and len(members) > 0.9 * len(new)


def test_an_inbox_of_one_class_in_two_wordings_is_one_candidate(encoder, tmp_path):
    (project := Project(tmp_path / "p")).train(classes("abcdefghijkl", 30), encoder=encoder)
    traffic = [f"{text} {('red fox', 'new york')[row % 2]}" for row, text in enumerate(texts(rows("x", 12, 80)))]
    assert [own.size for own in project.discover(traffic).candidates] == [80]


DRESSES = {
    "signature": "{}\nKind regards, Customer Success\nThis message is confidential.\n",
    "ending": "{} posted through our customer success portal without attachments",
    "form": "Customer success portal\nPriority: normal\nRequest: {}",
}


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("dress", DRESSES)
def test_a_signature_or_a_form_changes_no_candidate_and_is_not_learnt(project, dress, every):
    traffic = NEW[:40] + OTHER[:30] + texts(classes("abc", 30, seed=1))
    signed = [DRESSES[dress].format(text) if row % every == 0 else text for row, text in enumerate(traffic)]
    found = project.discover(signed)
    assert [set(own.members) for own in found.candidates] == [set(signed[:40]), set(signed[40:70])]
    assert not {word for own in found.candidates for word in own.keywords} & set(DRESSES[dress].lower().split())
    assert any("Looked past" in note for note in found.notes) == (dress != "signature")
    project.discover(accept_all=True)
    assert set(texts(project.examples(new=True))) == set(signed[:70]) and project.grow().live
    assert [a.label for a in project.predict(signed)] == [a.label for a in project.predict(traffic)]


def test_numbers_and_marks_are_no_class(project):
    junk = [str(number) for number in range(1000, 9000, 199)] + [
        "?" * n + "!" * m for n in range(1, 6) for m in range(6)
    ]
    assert [set(own.members) for own in project.discover(junk + NEW[:30]).candidates] == [set(NEW[:30])]


def test_one_picture_saved_many_times_is_no_class(image_kind, tmp_path):
    project, picture = image_kind.copy(tmp_path / "p"), image_kind.rows(None, 3, 1)[0].input
    saved = []
    for quality in range(70, 100):
        picture.picture().save(buffer := io.BytesIO(), "JPEG", quality=quality)
        saved.append(buffer.getvalue())
    found = project.discover(saved)
    assert found.unknown > 20 and found.candidates == []


def test_one_unknown_sentence_that_keeps_coming_is_a_candidate(project):
    template = [f"{strays(1)[0]} {number}" for number in range(1000, 1060)]
    found = project.discover(template + texts(classes("abc", 30, seed=1))).candidates
    assert [set(own.members) for own in found if own.is_new] == [set(template)]


def test_two_added_words_make_a_copy_and_a_paraphrase_does_not(project, travel_examples):
    written, words = texts(travel_examples), iter(" ".join(strays(500)).split())
    padded = [f"{text} {next(words)}ment {next(words)}ing" for text in written for _ in range(8)]
    for traffic in written, written + padded:
        originals = copies.originals_of(project.model().features(traffic), fitted_weights().settings)
        assert 0.9 * len(written) < len(set(originals)) < 2 * len(written)


@pytest.mark.parametrize("each", [2, 12])
def test_copies_are_found_where_the_bare_sentence_never_came(project, travel_examples, each):
    words = iter(" ".join(strays(2000)).split())
    traffic = [(f"{e.text} {next(words)}ment {next(words)}ing", e.label) for e in travel_examples for _ in range(each)]
    originals = copies.originals_of(project.model().features([text for text, _ in traffic]), fitted_weights().settings)
    assert 0.6 * len(travel_examples) < len(set(originals)) < 1.3 * len(travel_examples)
    assert np.mean([traffic[row][1] == label for row, (_, label) in zip(originals, traffic, strict=True)]) > 0.97


@pytest.mark.parametrize("at_once", [2, 512])
def test_a_copy_of_a_copy_is_an_original(monkeypatch, at_once):
    monkeypatch.setattr(copies, "_AT_ONCE", at_once)
    angles = np.array([0, 0.3, 0.6, 0.05, 0.9, 2])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert copies._first_alike(vectors, lambda rows, originals: np.cos(0.4)).tolist() == [0, 0, 2, 0, 2, 5]
