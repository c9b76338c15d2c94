"""Answers to text as people write it, and their explanations. The texts here are model-written."""

import pytest
from corpus import classes, rows, strays, texts

import newleaf
from newleaf import Example, Project, Term

BOT = {
    "end_plan": "cancel my subscription/end my plan/I want to unsubscribe/stop the subscription/close my membership"
    "/please cancel the plan/how do I cancel/terminate my contract",
    "invoice": "send me the invoice/I need a receipt/mail my bill/can I get an invoice/a copy of the invoice please"
    "/send the latest bill/where is my receipt/email the invoice to me",
    "offline": "the wifi doesn't work/I have no connection/the router is not online/internet is down/pages won't load"
    "/I can't get online/no signal at home/the connection keeps dropping",
    "yes": "yes/sure/fine by me/that works/👍/okay then/yes please/agreed",
}
KEEPING = "don't cancel my plan/please do not end the contract/I don't want to unsubscribe/do not close my membership"


def examples(bot):
    return [Example(text, label) for label, listed in bot.items() for text in listed.split("/")]


def labels(model, *inputs):
    return [answer.label for answer in model.predict(inputs)]


@pytest.mark.slow
def test_typos_negations_and_strays_with_the_real_encoder(tmp_path):
    (project := Project(tmp_path / "p")).train(examples(BOT))
    assert labels(project, "cancle my subscritpion", "snd the invocie", "👍🏽👍🏽") == ["end_plan", "invoice", "yes"]
    assert labels(project, "don't cancel my subscription", "I don't need an invoice", "🦊", "meanwhile") == [None] * 4
    assert labels(project, "the internet doesn't work", "I don't want this subscription") == ["offline", "end_plan"]
    assert labels(project, "I don't want to cancel my subscription, just send me the invoice") == ["invoice"]
    assert "negates a request" in project.predict("don't send the invoice", explain=True).explanation.why
    assert project.grow(examples({"keep_plan": KEEPING}), force=True).live
    assert labels(project, "don't cancel my subscription", "cancel my subscription") == ["keep_plan", "end_plan"]


def test_a_request_above_varied_reasons_is_no_template_and_a_grow_says_what_is(tmp_path):
    (project := Project(tmp_path / "p")).train(classes("abcdef", 20), encoder="none")
    request, others = rows("a", 0, 1, seed=5)[0].text, texts(classes("abcdef", 10, seed=1))
    project.discover(others + [f"{request}\n{reason}" for reason in strays(30)])
    assert project.grow().gate is None
    project.discover([f"Quuxian portal notice\n{text}" for text in others])
    assert [note for note in project.grow().notes if "looks past" in note and "quuxian portal notice" in note]
    assert project.predict(f"{request}\nx y z", explain=True).explanation.read.startswith(request)


def test_a_lookup_and_a_synonym_are_reached_as_people_type_them(tmp_path):
    terms = [Term("lookup", name, "place") for name in ("Besançon", "St John’s", "Rotterdam", "カメラ")]
    terms += [Term("synonym", "besançon", value="BSN"), Term("regex", "[０-９]{4}", "code")]
    (project := Project(tmp_path / "p")).train(examples(BOT), terms, encoder="none")
    found = project.predict("besancon, St John's, rotterdma, rotterdam, ｶﾒﾗ or 1234").slots
    assert [(slot.text, slot.value) for slot in found] == [
        ("besancon", "BSN"),
        ("St John's", "St John's"),
        ("rotterdma", "Rotterdam"),
        ("rotterdam", "rotterdam"),
        ("ｶﾒﾗ", "カメラ"),
        ("1234", "1234"),
    ]


def test_a_project_can_keep_its_texts_untouched_and_change_its_mind(tmp_path, run):
    (project := Project(tmp_path / "p")).train(examples(BOT), encoder="none", as_typed=True)
    mail = "Hi,\nsend the invocie\nThanks,\nKim"
    assert project.predict(mail, explain=True).explanation.read == "Hi, send the invocie Thanks, Kim"
    assert project.grow().gate is None
    run("grow", project.path, "--no-as-typed")
    assert [project.predict(mail, n, explain=True).explanation.read.count("Kim") for n in (1, 2)] == [1, 0]
    assert project.grow().gate is None
    assert project.rollback() == 1 and project.grow().gate is None


def test_a_saved_model_holds_none_of_the_words_that_it_learnt(tmp_path):
    (project := Project(tmp_path / "p")).train(classes("abc", 20), [Example("zörblax", "a")], encoder="none")
    project.discover([f"Quuxian portal notice\n{text}" for text in texts(classes("abc", 10, seed=1))])
    assert project.grow().live and project.model().preparer.templates.learnt
    project.export(tmp_path / "export")
    saved = b"".join(path.read_bytes() for path in (tmp_path / "export").rglob("*") if path.is_file()).lower()
    assert b"rblax" not in saved and b"quuxian" not in saved


def test_an_explanation_has_the_text_as_read_the_nearest_examples_and_the_words_that_counted(tmp_path, run):
    (project := Project(tmp_path / "p")).train(examples(BOT), encoder="none")
    mail = "Dear team,\nkindly send me the invocie\nRegards\nKim"
    answer = project.predict(mail, explain=True)
    assert answer.to_dict().keys() - project.predict(mail).to_dict().keys() == {"explanation"}
    read, nearest, word = answer.explanation.read, answer.explanation.nearest[0], answer.explanation.words[0]
    assert (read, nearest.input, nearest.label) == ("kindly send me the invoice", "send me the invoice", "invoice")
    assert (word.text, mail[word.start : word.end]) == ("invoice", "invocie")
    assert run("predict", project.path, mail, "--explain", "--json").data == [answer.to_dict()]
    assert "Read as: kindly send me the invoice" in run("predict", project.path, mail, "", "--explain").stdout
    project.export(tmp_path / "export")
    exported = newleaf.load(tmp_path / "export").predict(mail, explain=True).explanation.nearest[0]
    assert (exported.input, exported.label, exported.similarity) == (None, "invoice", pytest.approx(nearest.similarity))
    project.erase("send me the invoice")
    assert "send me the invoice" not in [n.input for n in project.predict(mail, explain=True).explanation.nearest]


def test_over_http_only_a_reviewer_is_shown_other_peoples_examples(text_kind, serve):
    client, text = (
        serve(text_kind.folder, token="to-predict", review_token="to-review"),
        rows("a", 0, 1, seed=3)[0].text,
    )

    def nearest(token):
        reply = client.post(
            "/predict", json={"text": text, "explain": True}, headers={"Authorization": f"Bearer {token}"}
        )
        return reply.json()["explanation"]["nearest"][0]

    assert (nearest("to-predict")["input"], nearest("to-predict")["label"]) == (None, "a")
    assert nearest("to-review")["input"] in texts(Project(text_kind.folder).examples())
    for count, status in [(20, 200), (21, 413)]:
        body, headers = {"texts": [text] * count, "explain": True}, {"Authorization": "Bearer to-predict"}
        assert client.post("/predict/batch", json=body, headers=headers).status_code == status
