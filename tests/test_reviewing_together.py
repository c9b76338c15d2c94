"""What keeps several reviewers and a running command from undoing each other's work."""

import corpus
import pytest
from browsing import while_fitting
from serving import wait_for

from newleaf import Example, NewleafError, Slot
from newleaf.checking.names import Name, read_name
from newleaf.errors import BusyError, StaleError
from newleaf.project.inbox.labels import LabelChange
from newleaf.store import database, inputs

FIRST, SECOND = corpus.texts(corpus.rows(None, 3, 12)), corpus.texts(corpus.rows(None, 4, 8))


@pytest.fixture
def proposed(project):
    corpus.propose(project, FIRST)
    corpus.propose(project, SECOND)
    return project


def waiting(project):
    return dict(project.queries.project.state(project.model())["waiting"])


def change_to(project, text, label, slots=None):
    """As a page would send it, having just shown the example."""
    (row,) = [row for row in project.queries.inputs.examples("a", text, {}, 0)["rows"] if row["text"] == text]
    return LabelChange(row["id"], row["version"], label, slots)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *(
            (typed, Name("known", "change_pin"))
            for typed in (" Change PIN", "change\u200d-pin", "ｃｈａｎｇｅ_pin\ufe0f")
        ),
        ("OUT_OF_SCOPE", Name("out of scope", None)),
        ("unknown", Name("doubtful", "unknown")),
        ("chnage_pin", Name("doubtful", "chnage_pin", "change_pin")),
        ("c#", Name("doubtful", "c#", "c++")),
        ("top\u200b_\u200dup ", Name("new", "top_up")),
        ("می\u200cخواهم", Name("new", "می\u200cخواهم")),
        ("🍕", Name("new", "🍕")),
    ],
)
def test_what_a_typed_name_stands_for(typed, name):
    assert read_name(typed, {"change_pin", "c++", "👋"}) == name


def test_the_server_takes_no_slip_for_a_class_unless_it_is_confirmed(project, serve):
    client = serve(project.path)

    def send(label, **confirmation):
        return client.post("/review/teach", json={"texts": [label], "label": label, **confirmation}).status_code

    assert [send("top_up"), send("Top_up"), send("top_ups"), send("\u200b_")] == [200, 200, 400, 400]
    assert [send("gone", new=False), send("top_ups", new=True)] == [409, 200]
    assert waiting(project) == {"top_up": 2, "top_ups": 1}


def test_what_a_grow_is_learning_cannot_be_taken_back_but_all_else_can(proposed):
    proposed.accept("c1", "d")
    with while_fitting(proposed):
        with pytest.raises(StaleError, match="is learning"):
            proposed.undo("c1")
        proposed.accept("c2", "e")
        proposed.undo("c2")
        proposed.label(FIRST[0], "b")
    assert waiting(proposed) == {"b": 1} and "d" in proposed.model().classes
    assert proposed.grow(force=True).changes.relabelled[0].new == "b"


def test_a_grow_from_the_page_learns_only_what_waited_when_it_was_asked_for(proposed, serve):
    client = serve(proposed.path)
    proposed.accept("c1", "d")
    client.review("grow", {"live": 1, "new_classes": ["d"]})
    proposed.accept("c2", "e")  # before the grow's process has started
    wait_for(lambda: not client.review("state")["job"]["running"])
    assert (proposed.model().classes, waiting(proposed)) == ([*"abcd"], {"e": 8})


def test_a_label_that_is_given_during_a_rename_follows_it(proposed):
    with while_fitting(proposed, lambda project: project.rename("a", "x")):
        proposed.label(FIRST[0], "a")
    assert waiting(proposed) == {"x": 1}


def test_other_commands_keep_decisions_out_but_not_labels(proposed, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_FOR_WRITER", 0)
    with database.Database(proposed.path).writing():
        with pytest.raises(BusyError):
            proposed.accept("c1", "d")
        proposed.label(FIRST[0], "a")
    assert proposed.accept("c1", "d").members == FIRST[1:]


def test_every_change_to_the_releases_is_refused_once_another_is_live(project):
    project.rename("a", "x")
    for stale in [
        lambda: project.grow(corpus.rows("d", 3, 8), expect_live=1),
        lambda: project.remove("b", expect_live=1),
        lambda: project.promote(1, expect_live=1),
        lambda: project.rollback(expect_live=1),
        lambda: project.rollback(expect_live=2, to=2),
    ]:
        with pytest.raises(StaleError, match="Nothing was changed"):
            stale()
    assert (project.live, len(project.releases())) == (2, 2)


def test_a_decision_on_other_members_than_were_shown_is_refused(proposed):
    shown, version = list(map(inputs.id_of, FIRST)), proposed.queries.candidates.version("c1")
    proposed.join("c1", "c2")
    with pytest.raises(StaleError, match="members changed"):
        proposed.dismiss("c1", shown=shown)
    with pytest.raises(StaleError, match="members changed"):
        proposed.split("c1", FIRST[:1], expect=version)
    with pytest.raises(StaleError, match="merged into c1"):
        proposed.accept("c2", "e", shown=list(map(inputs.id_of, SECOND)))


def test_an_edit_of_an_example_waits_is_undone_and_is_never_dropped_in_silence(project):
    text = corpus.rows("a", 0, 1)[0].text
    project.relabel_shown(project.relabel_shown([edit := change_to(project, text, "b")]))
    assert waiting(project) == {}
    project.relabel_shown([edit])
    with pytest.raises(StaleError, match="now 'b'"):
        project.relabel_shown([edit])
    with pytest.raises(NewleafError, match="convert --new"):
        project.train(corpus.classes("abc", 40))
    project.grow()
    project.rollback()
    assert project.restore(candidates="edit") == [Example(text, "b")]


@pytest.mark.parametrize("slots", [(), (Slot("city", 7, 10), Slot("day", 11, 16))], ids=["removed", "added"])
def test_a_train_from_files_stops_for_slots_that_were_edited(project, slots):
    example, others = Example("fly to NYC today", "a", (Slot("city", 7, 10),)), project.examples()
    project.grow([example], force=True)
    project.relabel_shown([change_to(project, example.text, "a", slots)])
    for learn in (project.grow, None):
        with pytest.raises(NewleafError, match=r"1 example .* 'fly to NYC today' with the slots"):
            project.train([*others, example])
        if learn:
            learn(force=True)
    project.train([*others, Example(example.text.upper(), "a", slots)])
    assert project.examples(new=True) == []


def test_a_train_from_files_needs_only_the_last_label_of_an_example(project):
    text = corpus.rows("a", 0, 1)[0].text
    others = [example for example in project.examples() if example.text != text]
    project.relabel_shown([change_to(project, text, "b")])
    project.grow(force=True)
    project.label(text, "c")
    project.train([*others, Example(text, "c")])
    assert project.examples(new=True) == []


def test_marking_an_example_keeps_its_group_and_its_slots_values(project):
    example = Example("fly to NYC today", "a", (Slot("city", 7, 10, "New York"),), "a group")
    project.grow([example], force=True)
    project.relabel_shown([change_to(project, example.text, "a", (Slot("city", 7, 10), Slot("day", 11, 16)))])
    (edited,) = [new for new in project.examples(new=True) if new.text == example.text]
    assert (edited.slots, edited.group) == ((*example.slots, Slot("day", 11, 16)), "a group")
    project.grow(force=True)
    effects = project.queries.releases.switch(project.model(), 2)
    assert (effects["examples_lost"], effects["marked_otherwise"], effects["min_confidence"]) == ([], 1, None)


def test_only_labels_that_stand_for_the_traffic_are_counted_as_such(proposed):
    proposed.label(FIRST[0], "a")
    proposed.relabel_shown([LabelChange(inputs.id_of(FIRST[1]), None, "a")])
    state = proposed.queries.project.state(proposed.model())
    proposed.grow(force=True)
    assert (state["pending"], state["taught"], proposed.queries.scores.teaching()["labels"]) == (2, 1, 1)


@pytest.mark.parametrize("by_meaning", [False, True])
def test_every_label_that_waits_is_listed_though_the_inbox_lacks_its_input(proposed, by_meaning):
    text = corpus.rows("a", 0, 1)[0].text
    proposed.label(FIRST[0], "a")
    proposed.relabel_shown([change_to(proposed, text, "b")])

    def listed(words):
        found = proposed.queries.inputs.search(
            proposed.model(), words, by_meaning=by_meaning, like=None, waiting=True, start=0
        )
        return [(row["text"], row["label"]) for row in found["rows"]]

    assert listed("") == [(FIRST[0], "a"), (text, "b")] and listed(text)[0] == (text, "b")


def test_an_erased_input_is_no_longer_asked_about_or_found(proposed):
    queries, model = proposed.queries, proposed.model()

    def shown():
        found = queries.inputs.search(model, FIRST[0], by_meaning=True, like=None, waiting=False, start=0)["rows"]
        return [{row["text"] for row in rows} for rows in (queries.questions.deal(model, "me", None, []), found)]

    proposed.erase(erased := min(shown()[0]))
    assert all(texts and erased not in texts for texts in shown())


def test_labels_that_were_set_aside_are_not_asked_for_again(proposed):
    def ask():
        return proposed.queries.questions.deal(proposed.model(), "me", None, [])[0]["text"]

    proposed.label(first := ask(), "a")
    proposed.grow(promote=False)
    assert ask() != first and proposed.queries.releases.labels_set_aside() == [("teach", 1)]


def test_a_recording_server_counts_its_answers_and_an_erase_reaches_their_names(project, serve):
    project.rename("a", "jo_doe")
    with_record, without = serve(project.path, record=True), serve(project.path)
    for client in (with_record, without):
        client.ask_all([corpus.rows("a", 0, 1)[0].text] * 3 + ["qzxv wkp"])
        client.service.recorder.flush()
    overview = with_record.review("overview")
    assert (overview["total"], overview["unknown"], overview["busiest"]) == (4, 1, [["jo_doe", 3]])
    project.erase("jo_doe", containing=True, confirm=[f.id for f in project.erase("jo_doe", containing=True).possible])
    assert b"jo_doe" not in (project.path / "newleaf.db").read_bytes()


def test_a_later_label_holds_over_one_that_was_set_aside_or_learnt(project):
    (text,) = corpus.texts(corpus.rows("a", 0, 1, seed=9))
    project.discover([text])
    project.label(text, "a")
    project.grow()
    project.label(text, "b")
    assert [example.label for example in project.examples(new=True)] == ["b"]
    project.rollback()
    assert project.set_aside() == []
