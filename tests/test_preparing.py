"""What a model reads of a text. The texts here are model-written."""

import random
import sys
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newleaf import Example, Slot, Term
from newleaf.data.text import is_blank
from newleaf.preparing import AS_TYPED
from newleaf.preparing.negation import Stance
from newleaf.preparing.preparer import STEPS
from newleaf.training.preparer import fit_preparer

ASKED = {
    "card": ["my card was stolen", "please freeze the card", "the machine kept my card", "send a new card to Zürich"],
    "loan": ["how much interest do I pay", "can I borrow more money", "extend the loan by a year", "👍"],
    "login": ["the password is refused", "unlock the account for me", "which username did I choose", "sign me out"],
}
EXAMPLES = [Example(text, label) for label, texts in ASKED.items() for text in texts]
WORDS = "apple brick cloud dance eagle flame grape house index juice knife lemon money night ocean piano queen river"
MESSAGE = "My card was stolen."


def sayings(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.sample(WORDS.split(), 5)) for _ in range(count)]


def form(text, number=1):
    return f"Web enquiry {number}\nName: Person {'XY'[number % 2]}\nOrder number: {number}\nMessage: {text}"


@pytest.fixture(scope="module")
def preparer():
    return fit_preparer(EXAMPLES, [Term("lookup", "Rotterdam", "city")], list(map(form, sayings(30), range(30))))


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("my crad was stoeln", "my card was stolen"),
        ("Pleeeease freze the cardd", "Please freeze the card"),
        ("THE PASWORD IS REFUSED", "THE PASSWORD IS REFUSED"),
        ("the insurnace is expensvie", "the insurance is expensive"),
        ("a card to Rotterdma or zurich or Zuerich", "a card to Rotterdam or zürich or Zürich"),
        ("pls help, i cant sign in", "please help, i can't sign in"),
        ("n", "no"),
        ("“ｍｙ ｃａｒｄ” isn’t ﾊﾟｽ", '"my card" isn\'t パス'),
        ("👍🏿👍🏿", "👍"),
        ("fees &amp; interest", "fees & interest"),
        ("I am not very happy with this", "I am unhappy with this"),
        ("the sum isn't right.", "the sum is wrong."),
        ("das ist nicht richtig", "das ist falsch"),
    ],
)
def test_a_text_is_read_as_it_was_meant(preparer, typed, read):
    assert preparer.prepare(typed).text == read


@pytest.mark.parametrize(
    "text",
    [
        "where is my car",
        "deactivate the heater",
        "ask Carol Loane or Mr Monney about CARDD",
        "the codes are crad7, x-crad, crad.txt and useCrad for crad@example.com",
        "mijn pinpas werkt sinds gisteren niet meer in de winkel",
        "not right now, and not the right card",
        "hello, how are you",
        "how do I say kind regards in French",
        "a payment sent from my account",
        "is 3 < 5 or should I use a <div> here",
        "Thanks,\nKim",
        "Book this trip\nFrom: Berlin\nTo: Paris\nDate: Monday",
        "On the form I wrote:\nplease freeze the card",
        "The card came.\nThanks!\nBut it does not work in any of the shops here.",
        "I need\n- Cards\n- Cheques",
        "Request\n-----\nNew Card",
        "please order these\nThanks\n\nCards\nCheque book\nReader",
        "Can you help?\nSent from my phone because the laptop with my password was stolen",
        "Stop the post.\n\nFrom: 4 January\nTo: 18 January\nSubject: holiday",
        "That has solved it. Thanks a lot!",
        "how do I write thanks in advance",
        "the wifi and the sso are down in Rotterdom",
    ],
)
def test_names_codes_other_languages_and_lookalikes_stay(preparer, text):
    assert preparer.prepare(text).text == " ".join(text.split())


HEADERS = "From: Lee <lee@example.com>\nSent: 4 March 2025\nTo: Kim\nSubject: "
MAILS = [
    "Dear Ms Example,\r\n\r\nI hope you are well. {}\r\n\r\nYours sincerely\r\nKim Sample\r\nLoans Department",
    "Sehr geehrte Damen und Herren,\n\n{}\n\nMit freundlichen Grüßen\nKim Muster\nKredite",
    "Hi team, {} Thanks, Kim",
    "{} Many thanks in advance",
    "{} Thank you in advance! Kim",
    "{} Vielen Dank im Voraus. Sent from my iPhone",
    "Hello, {} Best regards, Kim Sample, Loans. This email is confidential.",
    "{}\n\nKim Sample\nHead of Loans\n+44 20 7946 0000",
    "{}\n-- \nKim\nloans.example.com",
    "CAUTION: This email originated from outside the organisation.\n{}\nSent from my iPhone",
    "{}\n\nOn Tue, 4 Mar 2025 at 09:12, Lee <\nlee@example.com> wrote:\n\n> About your loan\n>> and its interest",
    "Am 04.03.2025 um 09:12 schrieb Lee:\n> Wie hoch ist der Kredit?\n\n{}",
    "{} On 4 March, Lee wrote: > About your loan",
    "{}\n\n-----Original Message-----\n" + HEADERS + "loan\n\nAbout your loan",
    "{}\n" + "_" * 32 + "\n" + HEADERS + "loan\n\nAbout your loan",
    "<html><style>p{{top:0}}</style><!-- loan --><p>Hi,</p><p>{}&nbsp;</p><blockquote>a<br>loan</blockquote></html>",
    "FYI, see below\n\n---------- Forwarded message ---------\n" + HEADERS + "Fwd:\n\nHi,\n{}\nThanks,\nLee",
    "Begin forwarded message:\n\n> From: Lee <lee@example.com>\n> Date: 4 March\n>\n> {}",
    "> {}",
    "Sent from my iPhone\n\nBegin forwarded message:\n\n> From: Lee <lee@example.com>\n> Date: 4 March\n>\n> {}",
    "Please advise\n\n" + HEADERS + "\n\n{}",
    "{}\n##- Please type your reply above this line -##\nAbout your loan",
    "On Monday, Lee wrote:\n> About your loan\n\n{}",
    form("{}", 77),
]


@pytest.mark.parametrize("mail", MAILS)
def test_of_a_mail_or_a_form_only_the_message_is_read(preparer, mail):
    text = preparer.prepare(whole := mail.format(MESSAGE))
    assert text.text == whole[slice(*text.to_given(0, len(text.text)))] == MESSAGE
    assert AS_TYPED.prepare(whole).text == " ".join(whole.split())


def test_a_reply_of_thanks_is_no_forward_and_a_forward_has_its_subject(preparer):
    assert preparer.prepare(f"Thanks!\n\n{HEADERS}loan\n\nAbout your loan").text == "Thanks!"
    assert preparer.prepare(f"{HEADERS}RE: Stolen\n\n{MESSAGE}").text == f"Stolen {MESSAGE}"
    forward = f"Lee is away today.\nThanks,\nKim\n\n--- Forwarded message ---\n{HEADERS}Stolen\n\n{MESSAGE}"
    assert preparer.prepare(forward).text == f"Lee is away today. Stolen {MESSAGE}"


@pytest.mark.parametrize(
    ("stance", "texts"),
    [
        (Stance.KEEPS, ["Please don't close my account", "bitte das Abo nicht kündigen", "no need to block it"]),
        (Stance.KEEPS, ["Storniere meine Bestellung nicht", "Ich möchte nicht, dass ihr das Konto löscht"]),
        (Stance.DECLINES, ["I'd rather not borrow more", "no new card, thanks", "ich brauche keinen Kredit"]),
        (Stance.KEEPS, ["Cards\ndon't block it", "I didn't ask to cancel", "it should not be closed", "kein Storno"]),
        (None, ["I don't want to pay until May", "I can't cancel it", "the card was never blocked"]),
        (None, ["my card doesn't work", "don't let me forget the loan", "I don't know my username", "no signal"]),
        (None, ["Paket nicht angekommen", "ich will wissen warum es nicht geht", "finde meine Karte nicht"]),
    ],
)
def test_a_negated_request_is_told_from_a_report(preparer, stance, texts):
    negations = [replace(preparer, speller=None).prepare(text).negation for text in texts]
    assert [negation and negation.stance for negation in negations] == [stance] * len(texts)


def test_a_ticket_is_read_as_its_title_and_the_prose_of_its_body():
    tickets = [Example(f"Issue {n}\n\n{text}", "ab"[n % 2]) for n, text in enumerate(sayings(10))]
    log = "\n".join(f"  at frame{n} (main.js:{n}:1)" for n in range(500))
    text = fit_preparer(tickets, [], []).prepare(f"RE: <b> fails</b>\n\nHi,\nIt broke:\n{log}\nAny idea?")
    assert text.text == "<b> fails</b> It broke: at frame0 (main.js:0:1) at frame1 (main.js:1:1) Any idea?"
    assert text.text[: text.title_end] == "<b> fails</b>"
    assert "frame499" in fit_preparer([Example(log, "crash")], [], []).prepare(log).text


def test_what_tells_a_class_or_is_all_that_is_said_is_no_template():
    def is_cut(wording, examples, traffic):
        return wording not in fit_preparer(examples, [], traffic).prepare(f"{wording} red green blue").text

    wording, texts = "The parcel has not come.", sayings(60)
    mixed = [Example(f"{wording} {text}", "abc"[n % 3]) for n, text in enumerate(texts)]
    of_one = [example if example.label == "a" else replace(example, input=texts[n]) for n, example in enumerate(mixed)]
    assert is_cut(wording, mixed, []) and not is_cut(wording, of_one, [])
    assert is_cut(wording, EXAMPLES, [f"{wording} {text}" for text in texts])
    assert not is_cut(wording, EXAMPLES, [f"{wording} Number {n}." for n in range(60)])
    assert not is_cut(wording, EXAMPLES, texts + [f"{wording} where is parcel {word} now" for word in WORDS.split()])


def test_a_class_taught_under_a_form_does_not_keep_it_once_traffic_shows_it_everywhere():
    taught = EXAMPLES + [Example(form(f"my {word} parcel is late", n), "late") for n, word in enumerate(WORDS.split())]
    assert fit_preparer(taught, [], []).prepare(form(MESSAGE)).text != MESSAGE
    learnt = fit_preparer(taught, [], list(map(form, sayings(40), range(40))))
    assert (
        learnt.prepare(form(MESSAGE)).text
        == MESSAGE
        == fit_preparer(taught, [], [], learnt).prepare(form(MESSAGE)).text
    )


def test_among_many_examples_the_few_that_have_a_wording_are_still_heard():
    wording, texts = "Parcel 12 has   not come.", sayings(3000)
    many = [Example(text, "abc"[n % 3]) for n, text in enumerate(texts)]
    traffic = [f"{wording} {text}" for text in sayings(60, seed=1)]
    few = [Example(f"{wording.upper()} {text}", "late") for text in sayings(5, seed=1)]
    assert fit_preparer(many, [], traffic).templates.learnt
    assert not fit_preparer(sorted(many + few, key=lambda example: example.line), [], traffic).templates.learnt
    rare = [replace(e, input=f"{wording} {e.text}") if n % 41 == 1 else e for n, e in enumerate(many)]
    assert fit_preparer(rare, [], []).templates.learnt and not fit_preparer(many, [], []).templates.learnt


def test_a_step_that_would_cut_marked_slots_is_left_out():
    signed = [f"{text}\nKind regards,\nKim" for text in sayings(3)]
    marked = [Example(text, "a", (Slot("sender", len(text) - 3, len(text)),)) for text in signed]
    assert STEPS - fit_preparer(marked, [], []).steps == {"signatures", "references", "titles", "logs"}


PIECES = [
    *(part for mail in MAILS for part in mail.split("{}")),
    *(
        "crad",
        "zurich",
        "pls",
        " not happy.",
        " isn't right",
        "n",
        "don't cancel",
        "’",
        "ﾊﾟ",
        "ﬁ",
        "👍🏽",
        "e\u0301",
        "İ",
    ),
    *("\n", "\n\n", " ", "\u200b", "\ud83d", "&amp;", "&#0;", "<br>", "</p>", "`", "```\n", "a=1;\n" * 6, ":", "> "),
    "https://example.com/" + "x" * 30,
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join),
    st.sets(st.sampled_from(sorted(STEPS)), max_size=3),
)
@settings(max_examples=1500)
def test_offsets_lead_back_to_the_text_as_given_through_every_step(preparer, typed, left_out):
    text = replace(preparer, steps=STEPS - left_out).prepare(typed)
    assert is_blank(text.text) == is_blank(typed) and text.text == " ".join(text.text.split())
    assert len(text.starts) == len(text.ends) == len(text.text) and all(text.parts) == bool(text.text)
    assert list(text.starts) == sorted(text.starts) and list(text.ends) == sorted(text.ends)
    for index, character in enumerate(text.text):
        start, end = text.to_given(index, index + 1)
        first, last = text.from_given(start, end)
        assert 0 <= start < end <= len(typed) and first <= index < last
        if end - start == 1 == last - first and character.isalnum():  # it was copied, but for its width or its accent
            assert unicodedata.normalize("NFKD", typed[start])[0] == unicodedata.normalize("NFKD", character)[0]


@pytest.mark.parametrize(
    "unit", ["<a ", "<!--", "<style>", "From: a\n", "a: ", "> ", "--\n", "Ab Cd\n\n", "\u0301\u0316"]
)
def test_a_hostile_text_takes_steps_in_proportion_to_its_length(preparer, unit):
    """It counts calls. benchmarks/text_as_typed.py times the patterns too."""

    def calls(length):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            replace(preparer, steps=STEPS).prepare("Title\n\n<p>" + unit * (length // len(unit)))
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(16_000) < 5 * calls(4000)
