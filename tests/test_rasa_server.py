import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import sharing

from newleaf import NewleafError, Project
from newleaf.server.options import DucklingOptions

WIRE = Path(__file__).parents[2] / "shared/formats/rasa/wire.json"
_ROUTES = [("Paris", "Berlin"), ("Berlin", "Rome"), ("London", "Paris"), ("Rome", "London"), ("Oslo", "Berlin")]
_PLACES = ["[NYC](city:New York)", "[Paris](city)", "[Rome](city)", "[Oslo](city)"]
BOT = {
    "greet": ["hello", "hi", "hey", "hello there", "good morning", "hi there", "hey you", "good evening"],
    "inform": [f"{opening} {place}" for opening in ("I live in", "my home is", "I am based in") for place in _PLACES],
    "book_flight": [
        f'{verb} from [{a}]{{"entity": "city", "role": "from"}} to [{b}]{{"entity": "city", "role": "to"}}'
        for verb in ("fly", "book a flight", "get me a plane")
        for a, b in _ROUTES
    ],
    "faq/hours": ["when are you open", "opening hours", "when do you close", "are you open today", "when do you open"],
    "faq/price": ["how much is it", "what does it cost", "what is the price", "is it expensive", "how much do I pay"],
}


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    blocks = (f"- intent: {name}\n  examples: |\n" + "".join(f"    - {e}\n" for e in BOT[name]) for name in BOT)
    (folder / "nlu.yml").write_text("nlu:\n" + "".join(blocks))
    with sharing.one_fold():
        Project(folder / "project").train(folder / "nlu.yml")
    return folder / "project"


def assert_like(ours, theirs, key=None):
    """The same, but for scores, the order of lesser guesses, and what only the bot's own files could tell."""
    if key in ("responses", "full_retrieval_intent_name"):
        return
    if isinstance(theirs, dict):
        theirs.pop("processors", None)  # Rasa names its synonym step even where that changed nothing
        assert ours.keys() >= theirs.keys()
        for name in theirs:
            assert_like(ours[name], theirs[name], name)
    elif key in ("intent_ranking", "ranking"):
        assert len(ours) == len(theirs) and all(own.keys() == theirs[0].keys() for own in ours)
    elif isinstance(theirs, list):
        for own, other in zip(ours, theirs, strict=True):
            assert_like(own, other, key)
    elif isinstance(theirs, float) or key in ("model_file", "model_id", "message") or theirs == "DIETClassifier":
        assert type(ours) is type(theirs)
    elif key != "help":
        assert ours == theirs, key


@pytest.mark.skipif(not WIRE.exists(), reason="the exchanges recorded from Rasa are not here")
def test_the_recorded_exchanges(bot, serve):
    wire, plain, guarded = json.loads(WIRE.read_text()), serve(bot), serve(bot, token="secret")
    for client, part in [(plain, "without_token"), (guarded, "with_token"), (guarded, "bot_to_outside_nlu_server")]:
        for exchange in wire[part]:
            name, sent, theirs = exchange["name"], exchange["request"], exchange["reply"]
            if name == "fallback":  # what is unknown depends on the model
                sent["body"]["text"] = theirs["body"]["text"] = "qzxvw wkpq"
            reply = client.request(sent["method"], sent["path"], json=sent.get("body"), content=sent.get("raw_body"))
            ours = reply.json() if "json" in theirs["content_type"] else reply.text
            assert reply.headers["content-type"] == theirs["content_type"]
            if name == "token in the body":  # Rasa's server refuses what its own bots send
                assert ours["intent"]["name"] == "greet"
            elif name == "empty text":
                assert (ours["text"], ours["intent"]["name"], ours["entities"]) == ("", "nlu_fallback", [])
            else:
                if theirs["status"] == 500:
                    theirs["status"] = 400
                    theirs["body"] |= {"code": 400, "reason": "BadRequest"}
                if "text_tokens" in theirs["body"] and name != "retrieval intent":  # a guess that no bot uses
                    del theirs["body"]["response_selector"]["default"]
                assert reply.status_code == theirs["status"], name
                assert_like(ours, theirs["body"])


def test_fallback_heads_the_ranking_and_a_retrieval_intent_names_its_response(bot, serve):
    client = serve(bot)
    ranking = client.ask("qzxv wkp", "/model/parse")["intent_ranking"]
    assert ranking[0] == {"name": "nlu_fallback", "confidence": 0.5}
    assert {own["name"] for own in ranking[1:]} == {"greet", "inform", "book_flight", "faq"}
    reply = client.ask("what does it cost", "/model/parse")
    assert reply["intent"]["name"] == "faq"
    assert {reply["response_selector"][key]["response"]["utter_action"] for key in ("faq", "default")} == {
        "utter_faq/price"
    }


@pytest.mark.parametrize(
    ("text", "intent", "confidence", "values"),
    [
        (" /never_trained ", "never_trained", 1, []),
        ('/inform@0.25{"city": ["Köln", "Rome"], "seats": 2}', "inform", 0.25, ["Köln", "Rome", 2]),
        ("/greet@7", "greet", 1, []),
        ("/greet@1.2.3", "greet", 0, []),
        ('/inform{"city": NaN}', "inform", 1, []),
        ("/inform{city}", "inform", 1, []),
    ],
)
def test_buttons(text_kind, serve, text, intent, confidence, values):
    reply = serve(text_kind.folder).ask(text, "/model/parse")
    assert reply["intent"] == {"name": intent, "confidence": confidence}
    assert [entity["value"] for entity in reply["entities"]] == values


@pytest.fixture
def duckling():
    """As in Duckling's README and example server: a form posted to /parse gets a list of matches."""
    day = {"value": "2027-01-02T00:00:00.000+01:00", "grain": "day"}
    matches = [
        {"body": "eighty eight", "start": 0, "end": 12, "dim": "number", "value": {"value": 88, "type": "value"}},
        {"body": "from tomorrow", "start": 13, "end": 26, "dim": "time", "value": {"from": day, "type": "interval"}},
        {"body": "eighty", "start": 0, "end": 6, "dim": "temperature", "value": {"value": 80, "type": "value"}},
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.forms.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
            self.send_response(server.status if self.path == "/parse" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(matches).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.forms, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_duckling_entities_pass_through_and_its_failure_fails_nothing(text_kind, serve, duckling):
    client = serve(
        text_kind.folder, duckling=DucklingOptions(duckling.url, "en_GB", "Europe/Berlin", ("number", "time"))
    )
    number, time = client.ask(text := "eighty eight from tomorrow & ü", "/model/parse")["entities"]
    assert duckling.forms == [{"text": text, "locale": "en_GB", "tz": "Europe/Berlin", "dims": '["number", "time"]'}]
    assert (number["entity"], number["value"], number["extractor"]) == ("number", 88, "DucklingEntityExtractor")
    assert time["value"] == {"from": "2027-01-02T00:00:00.000+01:00", "to": None}
    assert (time["start"], time["end"], time["additional_info"]["type"]) == (13, 26, "interval")
    duckling.status = 500
    assert client.ask(text, "/model/parse")["entities"] == [] and client.metric("newleaf_duckling_failures_total") == 1
    serve(text_kind.folder, duckling=DucklingOptions(duckling.url, "de")).ask("x", "/model/parse")
    assert duckling.forms[-1] == {"text": "x", "lang": "de"}


def test_duckling_gets_names_as_it_spells_them_or_the_server_does_not_start():
    url, typed = "http://localhost", ("amount_of_money", "Time", "PhoneNumber")
    options = DucklingOptions(url, "de-DE", "america/new york", typed)
    assert (options.locale, options.timezone) == ("de_DE", "America/New_York")
    assert options.dimensions == ("amount-of-money", "time", "phone-number")
    locales = {"DE": "de", "en-uk": "en_GB", "zh-Hant-TW": "zh_TW", "pt_BR.UTF-8": "pt_BR", "es-419": "es"}
    assert {given: DucklingOptions(url, given).locale for given in locales} == locales
    for wrong in ({"locale": "german"}, {"locale": "jp_JP"}, {"timezone": "Berlin"}, {"dimensions": ("time,number",)}):
        with pytest.raises(NewleafError, match="Duckling has no"):
            DucklingOptions(url, **wrong)


def test_a_huge_payload_is_ordinary_text(text_kind, serve):
    client = serve(text_kind.folder)
    for text in ("/a" + " " * 150_000 + "x", json.dumps({"k" * 5000: [0] * 2000}).join(["/a", ""])):
        assert client.ask(text, "/model/parse")["intent"]["name"] == "nlu_fallback"
