"""A reviewer's everyday work on the page."""

import re

import corpus
import pytest
import serving
from axe_playwright_python.sync_playwright import Axe
from browsing import browser, class_box, context, go, grow, poll, press, says, ticks, visit  # noqa: F401
from playwright.sync_api import expect

from newleaf import Example, Project


def question(page):
    return page.locator(".question .text")


def answer(page, key, typed=""):
    asked = question(page).text_content()
    page.keyboard.press(key)
    page.keyboard.type(typed)
    expect(page.get_by_text(asked, exact=True).and_(question(page))).to_have_count(0)
    expect(page.get_by_role("dialog")).to_have_count(0)
    return asked


def test_the_whole_story(visit, project, serve):
    client, traffic = serve(project.path, record=True), corpus.texts(corpus.rows(None, 3, 30))
    traffic[0] += " <i>"
    page = visit(client)
    says(page, "Gather traffic")
    page.get_by_role("link", name="Candidates").click()
    says(page, "The inbox is empty")

    assert client.ask_all(traffic)[1]["label"] is None
    expect(page.get_by_role("checkbox", name=traffic[0])).to_be_checked()
    expect(page.locator(".map .member").first).to_be_visible()
    assert page.locator("main i").count() == 0

    page.get_by_role("checkbox", name=traffic[0]).uncheck()
    page.keyboard.press("n")
    page.keyboard.type("<b>new</b>\n")
    says(page, "inputs as <b>new</b>.")
    grow(page)
    for words in ("Gate passed", "domain.yml", "On traffic from the inbox", "of the built-in strays"):
        says(page, words)
    assert client.ask(traffic[1])["label"] == "<b>new</b>"
    assert traffic[0] not in corpus.texts(project.examples())

    press(page, "Roll back to release 1")
    says(page, "No longer answered: <b>new</b>")
    says(page, f"This sets aside {len(project.examples(new=True))} examples")
    expect(page.get_by_role("dialog")).to_contain_text(f"<b>new</b> → unknown1{traffic[0]}")
    press(page, "Roll back")
    says(page, "Release 1 is live")
    expect(page.get_by_role("link", name="Release 2")).to_contain_text("rolled back")
    assert client.ask(traffic[1])["label"] is None
    page.get_by_role("link", name="Candidates").click()
    says(page, "set aside")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("img", name=re.compile(r"% of 3\d requests"))).to_be_visible()


def test_labelling_in_teach_and_growing_mends_real_mistakes(visit, project, serve):
    """Customers ask for `a` in words that its examples lack."""
    traffic = corpus.rows("a", 3, 14) + corpus.classes("abc", 2, seed=5) + [Example(t, None) for t in corpus.strays(3)]
    truth, unseen = {example.text: example.label for example in traffic}, corpus.rows("a", 3, 30, seed=9)
    project.discover(list(truth))
    page = visit(serve(project.path))
    page.get_by_role("link", name="Teach").last.click()
    assert question(page).text_content() == project.teach(50).inputs[0].input

    first = answer(page, "o")
    page.keyboard.press("u")
    expect(question(page)).to_have_text(first)
    assert project.examples(new=True) == []
    answer(page, "s")
    for _ in range(len(truth) - 1):
        label, offered = truth[question(page).text_content()], page.locator(".option .name").all_text_contents()
        answer(page, "o" if label is None else "Enter" if offered[0] == label else str(offered.index(label) + 1))
    press(page, "Ask the 1 skipped again")
    answer(page, "c", f"{(truth[first] or 'out of scope').upper()}\n")
    says(page, f"0 learnt, and {len(truth)} waiting")
    assert {(e.text, e.label, e.traffic) for e in project.examples(new=True)} == {(*p, True) for p in truth.items()}

    assert corpus.recall(project, unseen) < 0.2
    grow(page)
    says(page, "On traffic, by")
    assert corpus.recall(project, unseen) > 0.8
    go(page, "teach")
    expect(page.locator(".compare strong")).to_have_count(2)
    before, after = (int(text.split()[0]) for text in page.locator(".compare strong").all_text_contents())
    assert after >= before + 8

    go(page, "overview")
    expect(page.get_by_role("img", name=re.compile(r"Release 2: \d+% \(\d+% to \d+%\)"))).to_be_visible()
    page.get_by_role("slider").press("End")
    press(page, "Use this")
    page.get_by_label("Self-train").check()
    press(page, "Grow")
    says(page, "Answers unknown below a confidence of 95%")
    assert [project.releases()[-1].settings[name] for name in ("min_confidence", "self_train")] == [0.95, True]
    says(page, "The least confidence may do that rightly")
    press(page, "Roll back to release 2")
    says(page, "will no longer ask for a least confidence")


def test_the_inbox_is_searched_and_several_inputs_are_labelled(visit, project, serve):
    topic, strays = corpus.texts(corpus.rows(None, 3, 8)), corpus.strays(60)
    project.discover([*topic, *strays, "Ünïcode <i> 100%"])
    page = visit(serve(project.path), "inbox")
    press(page, "Show more")
    expect(ticks(page)).to_have_count(69)
    page.get_by_role("searchbox").fill("100% üN")
    expect(page.locator(".rows .text")).to_have_text(["Ünïcode <i> 100%"])
    page.get_by_label("Search by").select_option("meaning")
    page.get_by_role("searchbox").fill(" ".join(topic[:3]))
    expect(page.locator(".rows .text").first).to_have_text(re.compile("|".join(topic)))
    ticks(page).first.check()
    ticks(page).nth(2).click(modifiers=["Shift"])
    chosen = page.locator(".rows .text").all_text_contents()[:3]
    class_box(page).fill("topic")
    press(page, "Make it a new class")
    page.keyboard.press("Enter")
    says(page, "Labelled 3 inputs as topic")
    assert {(e.text, e.label, e.traffic) for e in project.examples(new=True)} == {(t, "topic", False) for t in chosen}
    assert set(chosen) <= set(topic)

    page.get_by_label("Show", exact=True).select_option("waiting")
    expect(ticks(page)).to_have_count(3)
    ticks(page).last.check()
    press(page, "Take back")
    expect(ticks(page)).to_have_count(2)
    expect(ticks(page).last).to_be_focused()
    press(page, "Undo")
    expect(ticks(page)).to_have_count(3)


def test_a_classs_examples_are_searched_relabelled_and_deleted_with_wrong_labels_first(visit, project, serve):
    wrong = corpus.rows("a", 1, 1, seed=7)[0].text
    project.grow([Example(wrong, "a")], force=True)
    page = visit(serve(project.path), "classes")
    page.get_by_role("link", name="a", exact=True).click()
    page.mouse.move(0, 0)
    expect(page.locator(".rows li").first).to_contain_text(f"{wrong}Slotslooks like b")
    ticks(page).first.check()
    class_box(page).fill("b")
    press(page, "Label")
    says(page, "moves to b")

    unwanted = corpus.rows("a", 0, 1)[0].text
    page.get_by_role("searchbox").fill(unwanted.upper())
    page.get_by_role("checkbox", name=unwanted).check()
    press(page, "Delete")
    press(page, "Delete")
    says(page, "1 example deleted")
    assert project.grow().changes.relabelled[0].count == 1
    labels = {example.text: example.label for example in project.examples()}
    assert labels[wrong] == "b" and unwanted not in labels


def test_slots_are_marked_in_code_points(visit, slot_kind, serve, tmp_path):
    project = slot_kind.copy(tmp_path / "project")
    client, text = serve(project.path), "😀 e\u0301 İ\r\n feed the red fox 🦊 an owl"
    client.post("/feedback", json={"text": text, "label": "feed", "slots": []})
    page = visit(client, "candidates")
    page.locator(".rows .text").evaluate("""(element) => {
        const node = element.firstChild, start = node.data.indexOf("ed fox");
        getSelection().setBaseAndExtent(node, start, node, start + "ed fox ".length);
        element.dispatchEvent(new MouseEvent("mouseup", {bubbles: true}));
    }""")
    says(page, "A new slot needs at least 5 marks")
    page.keyboard.type("animal\n")
    expect(page.locator(".rows mark")).to_have_text("red fox")
    press(page, "Mark slots")
    page.get_by_label("Slot name").fill("food")
    press(page, "Save")
    says(page, "Select words in the text")
    page.get_by_label("Words").fill("owl")
    press(page, "Save")
    expect(page.locator(".rows mark")).to_have_text(["red fox", "owl"])
    client.post("/feedback", json={"text": "a late one", "label": "feed"})
    poll(page)
    says(page, "1 input joined meanwhile")
    press(page, "Accept 1")
    says(page, "Accepted 1 input as feed")
    (example,) = project.examples(new=True)
    assert [(s.name, text[s.start : s.end]) for s in example.slots] == [("animal", "red fox"), ("food", "owl")]
    assert [candidate["size"] for candidate in client.review("candidates") if candidate["state"] == "open"] == [1]

    go(page, "teach")
    expect(question(page)).to_have_count(0)
    project.discover(["qzxv wkp tomorrow"])
    poll(page)
    expect(question(page)).to_contain_text("qzxv")
    page.keyboard.type("mtomorrow")
    while page.get_by_role("button", name="Remove").count():  # whatever the model suggests
        press(page, "Remove")
    page.get_by_label("Slot name").fill("City")
    press(page, "Save")
    expect(page.locator(".question mark:not(.suggested)")).to_have_text("tomorrow")
    answer(page, "1")
    assert [corpus.spans(e) for e in project.examples(new=True) if e.traffic] == [[("city", 9, 17)]]

    known = slot_kind.examples()[0]
    go(page, "classes/=a")
    press(page, f"Mark slots in {known.text}")
    press(page, "Remove city")
    press(page, "Save")
    says(page, "changes with the next grow")
    expect(page.get_by_role("checkbox", name=known.text)).to_be_focused()
    assert [e.slots for e in project.examples(new=True) if e.text == known.text] == [()]

    go(page, "try")
    page.get_by_label("A text").fill(f"😀😀 {known.text}")
    press(page, "Ask")
    expect(page.locator("main mark")).to_have_text(known.text[known.slots[0].start : known.slots[0].end])
    says(page, "What counted most for a")
    expect(page.get_by_role("cell", name=known.text)).to_be_visible()


def test_classes_that_are_added_and_removed_hold_after_a_restart(visit, project, serve):
    with serving.running(project.path) as client:
        page = visit(client, "classes")
        press(page, "Add a class")
        class_box(page).fill("d")
        page.get_by_label("Examples, one").fill("\n".join(corpus.texts(corpus.rows(None, 3, 20))))
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        press(page, "Add a class")
        press(page, "Add")
        says(page, "Queued 20 examples")
        project.grow()
        poll(page)
        says(page, "Release 2 is live")
        go(page, "classes/=d")
        press(page, "Remove")
        press(page, "Remove")
        says(page, "Removed: d")

        go(page, "candidates/c1")
        press(page, "Use in the next grow")
        says(page, "Queued 20 examples for the next grow")
    says(page, "The server cannot be reached")
    state = serve(project.path).review("state")
    assert (state["classes"], state["waiting"]) == (["a", "b", "c"], [["d", 20]])


def test_a_refusal_shows_its_flips_and_the_review_token_is_asked_for(visit, project, serve):
    project.add_examples(corpus.rows("copy", 0, 80, seed=9))
    refused = project.grow()
    client = serve(project.path, token="to-predict", review_token="to-review")
    page = visit(client, "releases/2")
    for token, said in [("wrong", "not the review token"), ("to-predict", "only predict"), ("to-review", "refused")]:
        page.get_by_label("Review token").fill(token)
        press(page, "Sign in")
        says(page, said)
    says(page, refused.gate.comparisons[0].flips[0].input)
    says(page, "80 examples that it added are set aside")
    press(page, "Use in the next grow")
    expect(page.get_by_text("are set aside")).to_have_count(0)
    press(page, "Make live anyway")
    says(page, "The gate refused it")
    press(page, "Make live")
    says(page, "Release 2 is live")
    assert Project(project.path).live == 2

    page.route("**/review/state", lambda route: route.abort())
    poll(page)
    says(page, "The server cannot be reached")
    page.evaluate("sessionStorage.setItem('newleaf-review-token', 'the-old-one')")
    page.unroute("**/review/state")
    poll(page)
    says(page, "It may have been changed")
    expect(page.get_by_text("The server cannot be reached")).to_be_hidden()


def test_pictures_are_shown_enlarged_and_taught_and_the_api_docs_take_one(visit, image_kind, serve, tmp_path):
    project, pictures = image_kind.copy(tmp_path / "project"), corpus.inputs(image_kind.rows(None, 3, 8))
    corpus.propose(project, pictures)
    page = visit(client := serve(project.path), "candidates")
    expect(page.locator(".rows img").first).not_to_have_js_property("naturalWidth", 0)
    press(page, "Enlarge")
    expect(page.locator("dialog img")).not_to_have_js_property("naturalWidth", 0)
    assert page.locator("dialog img").bounding_box()["height"] > 400
    press(page, "Close")
    go(page, "teach")
    expect(page.locator(".question img")).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.type("nnew\n")
    says(page, "1 waiting for a grow")
    assert [(e.input in pictures, e.label) for e in project.examples(new=True)] == [(True, "new")]

    page.goto(f"{client.base_url}/docs")
    page.get_by_text("POST /predict", exact=True).click()
    sent = {"name": "a.png", "mimeType": "image/png", "buffer": pictures[0].png()}
    page.get_by_label("The picture").first.set_input_files(sent)
    press(page, "Send")
    says(page, '"release": 1')
    assert not any("text" in box.input_value() for box in page.locator("textarea").all())


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_screen_is_accessible_and_fits_its_width(visit, project, serve, scheme, width):
    long_name = "a_class_with_a_name_that_is_longer_than_a_phone_is_wide"
    project.discover(corpus.texts(corpus.rows(None, 3, 8) + corpus.rows(None, 4, 8, seed=2)))
    project.rename("a", long_name)
    page = visit(serve(project.path))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate(Axe().axe_script)

    def check(shown):
        says(page, shown)
        found = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
        assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    check("Answering, or being right")
    for section, shown in [
        ("teach", "Out of scope"),
        ("candidates", "Untick what does not belong"),
        ("inbox", "Select all shown"),
        ("classes", "100.0%"),
        ("releases", "Gate passed"),
        ("try", "A text"),
        (f"classes/={long_name}", "40 examples"),
    ]:
        go(page, section)
        check(shown)
    expect(page.get_by_role("button", name="Remove…")).to_be_in_viewport(ratio=1)
    lines = page.locator("h1 .name").evaluate("""(name) => [...name.childNodes].filter((n) => n.data).map((node) => {
        const range = new Range();
        range.selectNode(node);
        return range.getClientRects().length;
    })""")
    assert lines == [1] * len(long_name.split("_"))  # no word of the name is broken
    ticks(page).first.check()
    press(page, "Rename")
    check("New name")
