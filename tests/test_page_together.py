"""The page under live traffic and beside a colleague: nothing lands elsewhere than where it was meant to."""

import shutil

import corpus
import pytest
from browsing import (  # noqa: F401
    browser,
    class_box,
    context,
    go,
    poll,
    press,
    says,
    stop_polling,
    ticks,
    visit,
    while_fitting,
)
from playwright.sync_api import expect

from newleaf import Project
from newleaf.store import candidates

FIRST, SECOND = corpus.texts(corpus.rows(None, 3, 12)), corpus.texts(corpus.rows(None, 4, 8))


@pytest.fixture
def client(project, serve):
    """A server whose project has the candidates c1 and c2."""
    corpus.propose(project, FIRST)
    corpus.propose(project, SECOND)
    return serve(project.path)


def open_candidate(visit, client, name="c1"):
    page = visit(client, f"candidates/{name}")
    expect(ticks(page).first).to_be_checked()
    expect(page.get_by_role("link", name="new2")).to_be_visible()
    return page


def waiting(project):
    return {example.text: example.label for example in project.examples(new=True)}


def stored(project):
    with project._database.transaction() as db:
        return candidates.listed(db)


def test_more_of_an_accepted_topic_shows_as_more_of_that_class(visit, project, serve):
    project.discover(corpus.texts(corpus.rows(None, 3, 20)))
    page = visit(serve(project.path), "candidates")
    class_box(page).fill("topic")
    press(page, "Accept")
    says(page, "inputs as topic")
    project.discover(corpus.texts(corpus.rows(None, 3, 20, seed=1)))
    poll(page)
    expect(page.get_by_role("link", name="topic").first).to_contain_text("more of this class")
    says(page, "This adds to topic, which waits for the next grow")
    project.grow()
    poll(page)
    says(page, "Release 2 is live")
    expect(page.get_by_role("link", name="a new class")).to_have_count(0)


def test_a_candidate_can_be_more_of_a_class_that_waits(visit, project, client):
    project.accept("c1", "topic")
    with project._database.change() as db:
        candidates.put(db, 2, candidates.StoredCandidate(stored(project)[2].members, "topic", False, "topic"))
    page = visit(client, "candidates")
    expect(page.get_by_role("link", name="topic").first).to_contain_text("more of this class")
    says(page, "This adds to topic, which waits for the next grow")
    project.grow()
    poll(page)
    says(page, "This adds to the class topic")
    press(page, "Accept")
    says(page, "Accepted 8 inputs as topic")
    says(page, "All reviewed")

    project.undo("c2")
    project.rename("topic", "renamed")
    go(page, "candidates/c2")
    poll(page)
    says(page, "This adds to the class renamed")


@pytest.mark.parametrize("meanwhile", ["grow", "rollback"])
def test_a_rollback_lands_on_the_release_that_it_names_or_on_none(visit, project, serve, meanwhile):
    project.rename("a", "x")
    project.rename("x", "y")
    page = visit(serve(project.path), "releases")
    press(page, "Roll back to release 2")
    says(page, "No longer answered: y")
    live = project.rollback() if meanwhile == "rollback" else project.grow(corpus.rows("d", 3, 20)).release
    poll(page)
    press(page, "Roll back")
    says(page, f"meanwhile, and release {live} is live")
    assert project.live == live


def test_names_are_checked_alike_in_every_box(visit, project, client):
    project.rename("a", "change_pin")
    project.accept("c2", "top_up")
    page = visit(client, "try")
    page.get_by_label("A text").fill("qzxv wkp")
    press(page, "Ask")
    for typed, said in [
        ("Change_pin", "This adds to the class change_pin"),
        ("Top Up", "This adds to top_up, which waits"),
        ("Out of scope", "learns to answer unknown"),
        ("change_pins", "Use change_pin"),
        ("change\u200b_pin", "This adds to the class change_pin"),
    ]:
        class_box(page).fill(typed)
        says(page, said)
    press(page, "Teach")
    says(page, "Queued 1 example of change_pin")

    go(page, "classes")
    press(page, "Add a class")
    class_box(page).fill("chnage_pin")
    page.get_by_label("Examples, one").fill("another one")
    press(page, "Add")
    press(page, "Use change_pin")
    press(page, "Add")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert set(waiting(project).values()) == {"change_pin", "top_up"}

    go(page, "classes/=b")
    press(page, "Rename")
    for typed, said in [("Change_pin", "'change_pin'"), ("top_up", "'top_up'"), ("out of scope", "cannot be called")]:
        page.get_by_label("New name").fill(typed)
        press(page, "Rename")
        says(page, said)
    assert client.review("state")["job"] is None


def test_dismiss_takes_only_the_ticked(visit, project, client):
    page = open_candidate(visit, client)
    ticks(page).first.focus()
    for key in ("Space", "ArrowDown", "Space"):
        page.keyboard.press(key)
    page.reload()
    page.get_by_role("button", name="Dismiss").dblclick(delay=100)
    says(page, "Dismissed 10 inputs")
    assert [(c.state, c.inputs) for c in stored(project).values()] == [("dismissed", FIRST[2:]), ("open", SECOND)]


def test_an_input_is_in_one_candidate(visit, project, client):
    project.accept("c1", "d", members=FIRST[:6])
    corpus.propose(project, FIRST[6:])
    page = visit(client, "candidates/c1")
    press(page, "Reopen")
    expect(ticks(page)).to_have_count(6)
    press(page, "Accept 6")
    says(page, "Accepted 6 inputs as d")
    assert [c.inputs for c in stored(project).values()] == [FIRST[:6], SECOND, FIRST[6:]]


def test_a_merge_and_a_split_are_undone_with_every_tick_mark_and_name(visit, project, client):
    before, page = stored(project), open_candidate(visit, client, "c2")
    class_box(page).fill("second name")
    ticks(page).first.uncheck()
    press(page, f"Mark slots in {SECOND[1]}")
    page.get_by_label("Words").fill(word := SECOND[1].split()[0])
    page.get_by_label("Slot name").fill("thing")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)

    def is_as_it_was():
        expect(ticks(page)).to_have_count(len(SECOND))
        expect(class_box(page)).to_have_value("second name")
        expect(page.locator(".rows mark")).to_have_text(word)
        assert [box.is_checked() for box in ticks(page).all()] == [False] + [True] * 7 and stored(project) == before

    press(page, "Split off unticked")
    expect(ticks(page)).to_have_count(len(SECOND) - 1)
    press(page, "Undo")
    is_as_it_was()

    page.keyboard.press("k")
    expect(ticks(page)).to_have_count(len(FIRST))
    press(page, "Merge…")
    page.get_by_label("Take the members of").select_option("c2")
    press(page, "Merge")
    says(page, "Accept 19")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("u")
    says(page, "Accept 12")
    page.get_by_role("link", name="new2").click()
    is_as_it_was()


def test_the_map_stays_still_after_a_decision(visit, client):
    def places():
        return page.locator(".map circle.class").evaluate_all("(dots) => dots.map((dot) => dot.outerHTML).sort()")

    page = open_candidate(visit, client)
    expect(page.get_by_role("img", name="2 candidates among 3 classes")).to_be_visible()
    before = places()
    class_box(page).fill("d")
    press(page, "Accept")
    expect(page.get_by_role("img", name="1 candidate among 3 classes")).to_be_visible()
    assert places() == before


def test_both_halves_of_a_split_are_named_anew(visit, project, client):
    project.join("c1", "c2")
    page = visit(client, "candidates/c1")
    ticks(page).nth(len(FIRST)).uncheck()
    ticks(page).last.click(modifiers=["Shift"])
    press(page, "Split off unticked")
    expect(ticks(page)).to_have_count(len(FIRST))
    for half, texts in zip(stored(project).values(), (FIRST, SECOND), strict=True):
        assert half.keywords and {*half.name.split("_"), *half.keywords} <= set(" ".join(texts).split())
    expect(class_box(page)).to_have_value(stored(project)[1].name)


def test_the_open_candidate_stays_and_says_what_happened(visit, project, client):
    page = open_candidate(visit, client, "c2")
    class_box(page).fill("typ")
    project.join("c1", "c2")
    poll(page)
    says(page, "It was merged into c1 meanwhile")
    page.keyboard.type("ed")
    expect(class_box(page)).to_have_value("typed")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()

    page.get_by_role("link", name="Open c1").click()
    says(page, "Accept 20")
    with project._database.change() as db:  # as a look through the inbox does
        joined = stored(project)[1]
        joined.members[:2] = [candidates.Member("a newcomer")]
        candidates.put(db, 1, joined)
    poll(page)
    says(page, "2 inputs left this candidate meanwhile. 1 input joined meanwhile")
    expect(page.get_by_role("checkbox", name="a newcomer")).not_to_be_checked()


def test_a_late_reply_takes_nobody_to_another_candidate(visit, project, client):
    corpus.propose(project, corpus.texts(corpus.rows(None, 5, 5)))
    page, held = open_candidate(visit, client), []
    page.route("**/accept", lambda route: held.append(route))
    class_box(page).fill("first")
    with page.expect_request("**/accept"):
        press(page, "Accept")
    page.get_by_role("link", name="new3").click()
    says(page, "Accept 5")
    class_box(page).fill("thi")
    held[0].continue_()
    says(page, "Accepted 12 inputs as first")
    page.keyboard.type("rd")
    expect(page.get_by_role("heading", level=1)).to_contain_text("new3")
    expect(class_box(page)).to_have_value("third")


def test_a_decision_during_a_grow_waits_for_the_next(visit, project, client):
    project.accept("c1", "d")
    page = open_candidate(visit, client, "c2")
    with while_fitting(project):
        class_box(page).fill("e")
        press(page, "Accept")
        says(page, "Accepted 8 inputs as e")
    poll(page)
    says(page, "Release 2 is live")
    says(page, "Accepted 8 inputs as e")
    expect(page.get_by_role("button", name="Grow with 8 examples")).to_be_visible()
    assert project.model().classes == [*"abcd"] and project.grow().changes.new_classes == ["e"]


def test_a_decision_waits_for_a_command_that_holds_the_candidates(visit, project, client):
    page = open_candidate(visit, client)
    with project._database.writing():
        press(page, "Out of scope")
        says(page, "Your decision will be made in a moment")
    says(page, "Accepted 12 inputs as out of scope")


def test_a_candidate_low_in_a_long_list_comes_into_view(visit, project, serve):
    with project._database.change() as db:
        for number, text in enumerate(corpus.strays(40), 1):
            members = [candidates.Member(f"{text} {place}") for place in range(30 if number == 1 else 2)]
            candidates.put(db, number, candidates.StoredCandidate(members, f"new{number}", True))
    page = visit(serve(project.path), "candidates")
    ticks(page).nth(29).scroll_into_view_if_needed()
    page.get_by_role("link", name="new40").click()
    expect(page.get_by_role("heading", name="new40")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="new40")).to_be_in_viewport()
    assert (
        page.get_by_role("heading", name="new40").bounding_box()["y"] > page.locator("header").bounding_box()["height"]
    )


def test_a_new_project_under_an_old_name_has_no_drafts(visit, project, client, encoder, tmp_path):
    page = open_candidate(visit, client)
    class_box(page).fill("an old draft")
    ticks(page).first.uncheck()
    (other := Project(tmp_path / "other")).train(corpus.classes("ab", 5), encoder=encoder)
    corpus.propose(other, FIRST)
    page.goto("about:blank")
    shutil.rmtree(project.path)
    other.path.rename(project.path)
    page.goto(f"{client.base_url}/review#candidates/c1")
    says(page, "Accept 12")
    expect(class_box(page)).to_have_value("")


def test_two_reviewers_never_overrule_each_other_unseen(visit, project, client):
    one, other = open_candidate(visit, client), open_candidate(visit, client)
    stop_polling(other)
    for page, name in [(one, "mine"), (other, "theirs")]:
        class_box(page).fill(name)
        press(page, "Accept")
        says(page, "as mine" if page is one else "Nothing was done to c1. It was accepted as 'mine' meanwhile.")
    assert set(waiting(project).values()) == {"mine"}
    press(other, "Reopen")
    expect(class_box(other)).to_have_value("theirs")
    expect(other.get_by_text("Nothing was done to c1")).to_have_count(0)
    press(one, "Undo")
    says(one, "It was reopened")

    asked = []
    for page in (one, other):
        go(page, "teach")
        asked.append(page.locator(".question .text").text_content())
    assert asked[0] != asked[1]
    project.label(asked[1], "b")
    for page in (one, other):
        page.keyboard.press("o")
    says(other, "Its label is now 'b', and your change was not made")
    says(one, "2 waiting for a grow")
    assert waiting(project) == {asked[0]: None, asked[1]: "b"}

    one.locator("#grow").click()
    project.add_examples(corpus.rows("unseen", 5, 3))
    press(one, "Grow")
    says(one, "Examples of a new class, 'unseen', were queued meanwhile")
    expect(one.get_by_role("dialog").get_by_role("cell", name="unseen new class")).to_be_visible()
