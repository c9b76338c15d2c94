import shutil

import corpus
import pytest
import serving
from playwright.sync_api import expect, sync_playwright

from newleaf import Project

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.set_default_timeout(30_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def press(page, name):
    scope = page.get_by_role("dialog") if page.get_by_role("dialog").count() else page
    scope.get_by_role("button", name=name).first.click()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def test_the_whole_story(page, project, serve):
    client, traffic = serve(project.path, record=True), corpus.texts(corpus.rows(None, 3, 30))
    traffic[0] += " <i>"
    page.goto(str(client.base_url))
    says(page, "The inbox is empty")

    assert client.ask_all(traffic)[1]["label"] is None
    expect(page.get_by_role("checkbox", name=traffic[0])).to_be_checked()
    expect(page.locator(".map .member").first).to_be_visible()
    assert page.locator("main i").count() == 0

    page.get_by_role("checkbox", name=traffic[0]).uncheck()
    page.keyboard.press("n")
    page.keyboard.type("<b>new</b>\n")
    says(page, "inputs as <b>new</b>.")
    press(page, "Grow with")
    says(page, "Gate passed")
    says(page, "domain.yml")
    assert client.ask(traffic[1])["label"] == "<b>new</b>"
    assert traffic[0] not in corpus.texts(project.examples())

    press(page, "Roll back to release 1")
    says(page, "No longer answered: <b>new</b>")
    press(page, "Roll back")
    says(page, "Release 1 is live")
    assert client.ask(traffic[1])["label"] is None
    page.get_by_role("link", name="Inbox").click()
    says(page, "set aside")


def test_split_merge_dismiss_out_of_scope_and_undo(page, project, serve):
    first, second = project.discover(corpus.texts(corpus.rows(None, 3, 30) + corpus.rows(None, 4, 20))).candidates
    page.goto(str(serve(project.path).base_url))
    ticks = page.get_by_role("checkbox")
    expect(ticks).to_have_count(first.size)
    press(page, "Merge…")
    page.get_by_label("Take the members of").select_option(second.id)
    press(page, "Merge")
    expect(ticks).to_have_count(first.size + second.size)
    page.keyboard.press("u")
    expect(ticks).to_have_count(first.size)
    expect(page.get_by_role("link", name=second.name)).to_be_visible()

    ticks.first.focus()
    for key in ("Space", "ArrowDown", "Space"):
        page.keyboard.press(key)
    page.reload()
    press(page, "Split off unticked")
    expect(ticks).to_have_count(first.size - 2)
    assert sorted(own.size for own in project.discover().candidates) == [2, second.size, first.size - 2]

    page.keyboard.press("j")
    expect(ticks).to_have_count(second.size)
    page.get_by_role("button", name="Dismiss").dblclick(delay=100)
    says(page, "It will not be proposed again")
    press(page, "Undo")
    expect(ticks).to_have_count(second.size)
    press(page, "Out of scope")
    says(page, "inputs as out of scope")
    assert {(e.text, e.label) for e in project.examples(new=True)} == {(text, None) for text in second.members}


def test_slots_are_marked_in_code_points(page, slot_kind, serve, tmp_path):
    project = slot_kind.copy(tmp_path / "project")
    client, text = serve(project.path), "😀 e\u0301 İ\r\n feed the red fox 🦊 an owl"
    client.post("/feedback", json={"text": text, "label": "feed", "slots": []})
    page.goto(str(client.base_url))
    page.locator(".members .text").evaluate("""(element) => {
        const node = element.firstChild, start = node.data.indexOf("ed fox");
        getSelection().setBaseAndExtent(node, start, node, start + "ed fox ".length);
        element.dispatchEvent(new MouseEvent("mouseup", {bubbles: true}));
    }""")
    page.keyboard.type("animal\n")
    expect(page.locator(".members mark")).to_have_text("red fox")
    press(page, "Mark slots")
    page.keyboard.type("owl")
    page.keyboard.press("Tab")
    page.keyboard.type("food\n")
    expect(page.locator(".members mark")).to_have_text(["red fox", "owl"])
    client.post("/feedback", json={"text": "a late one", "label": "feed"})
    says(page, "This candidate has changed")
    press(page, "Accept 1")
    says(page, "Accepted 1 input as feed")
    (example,) = project.examples(new=True)
    assert [(s.name, text[s.start : s.end]) for s in example.slots] == [("animal", "red fox"), ("food", "owl")]

    page.get_by_role("link", name="Try it").click()
    known = slot_kind.examples()[0]
    page.get_by_label("A text").fill(f"😀😀 {known.text}")
    press(page, "Ask")
    expect(page.locator("main mark")).to_have_text(known.text[known.slots[0].start : known.slots[0].end])


def test_classes_that_are_added_and_removed_hold_after_a_restart(page, project, serve):
    with serving.running(project.path) as client:
        page.goto(f"{client.base_url}/review")
        says(page, "--record")
        page.get_by_role("link", name="Classes").click()
        press(page, "Add a class")
        page.get_by_role("dialog").get_by_label("Class").fill("d")
        page.get_by_label("Examples").fill("\n".join(corpus.texts(corpus.rows(None, 3, 20))))
        press(page, "Add")
        says(page, "Queued 20 examples")
        press(page, "Grow with 20")
        says(page, "New classes: d")
        page.get_by_role("link", name="Classes").click()
        press(page, "Remove a")
        press(page, "Remove")
        says(page, "Removed: a")
    says(page, "The server cannot be reached")
    assert serve(project.path).review("state")["classes"] == ["b", "c", "d"]


def test_a_refusal_shows_its_flips_and_the_review_token_is_asked_for(page, project, serve):
    refused = project.grow(corpus.rows("twin", 0, 80, seed=9))
    client = serve(project.path, token="to-predict", review_token="to-review")
    page.goto(f"{client.base_url}/review#releases/2")
    for token, said in [
        ("wrong", "not the review token"),
        ("to-predict", "only predict"),
        ("to-review", "Gate refused"),
    ]:
        page.get_by_label("Review token").fill(token)
        press(page, "Sign in")
        says(page, said)
    says(page, refused.gate.comparisons[0].flips[0].input)
    press(page, "Make live anyway")
    says(page, "The gate refused it")
    press(page, "Make live")
    says(page, "Release 2 is live")
    assert Project(project.path).live == 2


def test_images_have_thumbnails_and_the_api_docs_work(page, image_kind, serve, tmp_path):
    project = image_kind.copy(tmp_path / "project")
    client = serve(project.path, record=True)
    client.ask_all(corpus.inputs(image_kind.rows(None, 3, 20)))
    page.goto(str(client.base_url))
    expect(page.locator(".members img").first).not_to_have_js_property("naturalWidth", 0)
    page.goto(f"{client.base_url}/docs")
    page.get_by_text("GET /ready").click()
    press(page, "Send")
    says(page, '"release": 1')


def test_a_release_shows_the_traffic_that_it_moves(page, project, serve):
    corpus.propose(project, corpus.texts(corpus.rows("d", 3, 20, seed=1)))
    moved = project.grow(corpus.rows("d", 3, 20)).gate.traffic.moves[0].inputs[0]
    page.goto(f"{serve(project.path).base_url}/review#releases/2")
    for words in ("On traffic from the inbox", moved, "of the built-in strays", "figures are of the examples"):
        says(page, words)
