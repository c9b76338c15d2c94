"""Reading and finding dates, times, numbers and the like. The examples are model-written."""

import time
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newleaf import NewleafError, values
from newleaf.data.clock import Clock
from newleaf.data.locales import Locale
from newleaf.data.terms import TYPES

NOW = datetime(2022, 3, 15, 9)  # a Tuesday


def read(type, words, locale="en", now=NOW, **around):
    return values.as_json(type, values.read(type, words, values.Context(now, Locale.of(locale), **around)))


def found(text, types=TYPES, locale="en"):
    return [(text[start:end], type) for start, end, type in values.find(text, types, Locale.of(locale))]


def money(amount, currency):
    return {"amount": amount, "currency": currency}


ENGLISH = {
    "date": {
        "Tomorrow": "2022-03-16",
        "the day before yesterday": "2022-03-13",
        "on Tuesday": "2022-03-22",
        "this Tuesday": "2022-03-15",
        "next Friday": "2022-03-25",
        "last Monday": "2022-03-14",
        "Friday evening": "2022-03-18",
        "Wednesday last week": "2022-03-09",
        "a week from tomorrow": "2022-03-23",
        "twenty-first of May": "2022-05-21",
        "Feb. 3rd": "2023-02-03",
        "Monday, 14 February": None,
        "the 31st": "2022-03-31",
        "the 4th": "2022-04-04",
        "in a fortnight": "2022-03-29",
        "13/4/85": "1985-04-13",
        "2023-01-02": "2023-01-02",
        "the first Monday in May": "2022-05-02",
        "last Friday of the month": "2022-03-25",
        "next month": "2022-04-01",
        "last June": "2021-06-01",
        "end of the month": "2022-03-31",
        "tomorrow at 6pm": "2022-03-16",
        **dict.fromkeys(["31 February", "3/4/2022", "Monday, 16 March", "soon", "a few days ago", "18", "6pm", ""]),
        **dict.fromkeys(["in 99999999 years", "Monday or Tuesday", "before Friday"]),
    },
    "time": {
        "6:35 p.m.": "18:35",
        "quarter to one pm": "12:45",
        "quarter to twelve in the morning": "11:45",
        "half past seven in the evening": "19:30",
        "half eight": "08:30",
        "nine oh five": "09:05",
        "12 am": "00:00",
        "2 at night": "02:00",
        "630pm": "18:30",
        "ten to midnight": "23:50",
        "in 90 minutes": "10:30",
        "tonight at 8": "20:00",
        **dict.fromkeys(["25:00", "9:75", "15 am", "3 to 5 pm", "evening", "tomorrow", "1030"]),
    },
    "datetime": {
        "tomorrow": "2022-03-16",
        "6 pm": "18:00",
        "tomorrow evening at 8": "2022-03-16T20:00",
        "at 8 tomorrow evening": "2022-03-16T20:00",
        "at 7:30 on 2 May": "2022-05-02T07:30",
        "next Friday at noon": "2022-03-25T12:00",
        "2022-04-03T10:30": "2022-04-03T10:30",
        "in 20 hours": "2022-03-16T05:00",
        "Friday at midnight": None,
    },
    "duration": {
        "an hour and a half": "PT1H30M",
        "for 1h 30min": "PT1H30M",
        "two weeks": "P14D",
        "1.5 days": "P1DT12H",
        "18 months": "P1Y6M",
        "thirty seconds": "PT30S",
        "one second": "PT1S",
        **dict.fromkeys(["a few hours", "half a month", "3"]),
    },
    "number": {
        "six": 6,
        "zero": 0,
        "a hundred and five": 105,
        "1,200.5": 1200.5,
        "minus three point five": -3.5,
        "2.5 million": 2_500_000,
        "half a million": 500_000,
        "half a dozen": 6,
        **dict.fromkeys(["several", "1.2.3", "2 500", "two three", "1,234,56"]),
    },
    "ordinal": {"second": 2, "the twenty-first": 21, "3rd": 3, "last": None},
    "money": {
        "73 pounds": money(73.0, "GBP"),
        "$2.5k": money(2500.0, "USD"),
        "twenty euros and five cents": money(20.05, "EUR"),
        "CHF 1'200": money(1200.0, "CHF"),
        "50p": money(0.5, "GBP"),
        "12.50": money(12.5, None),
        "9 pesos": money(9.0, None),
        **dict.fromkeys(["1.234 €", "a lot", "5 or 6 dollars"]),
    },
    "email": {"Jo.B@Example.com": "Jo.B@example.com", "jo at example dot org": "jo@example.org", "jo@": None},
    "phone": {"+44 20 7946 0958": "+442079460958", "(212) 555-0100": "2125550100", "123": None, "+44 20 794": None},
    "url": {"HTTPS://Example.com/A?b=1": "https://example.com/A?b=1", "example.org.": "example.org", "example": None},
}
GERMAN = {
    "date": {
        "übermorgen": "2022-03-17",
        "heute Morgen": "2022-03-15",
        "nächsten Freitag": "2022-03-18",
        "nächste Woche Dienstag": "2022-03-22",
        "am einundzwanzigsten März": "2022-03-21",
        "3.4.": "2022-04-03",
        "3/4/2022": "2022-04-03",
        "vor drei Tagen": "2022-03-12",
        "30.02.2022": None,
    },
    "time": {
        "halb acht": "07:30",
        "Viertel vor neun abends": "20:45",
        "fünf vor halb drei": "02:25",
        "18 Uhr 30": "18:30",
        "14.30 Uhr": "14:30",
        "ein Uhr mittags": "13:00",
        "in einer halben Stunde": "09:30",
    },
    "datetime": {"morgen früh um sieben": "2022-03-16T07:00", "Freitagabend um 8": "2022-03-18T20:00"},
    "duration": {"anderthalb Stunden": "PT1H30M", "eine Viertelstunde": "PT15M", "drei Tage": "P3D"},
    "number": {"1.000": 1000, "2,5": 2.5, "zweihundertfünf": 205, "eine Million": 1_000_000, "eine": 1},
    "ordinal": {"dritten": 3, "3.": 3},
    "money": {"1.234,56 €": money(1234.56, "EUR"), "zwanzig Euro fünfzig": money(20.5, "EUR")},
}


@pytest.mark.parametrize(
    ("locale", "type", "expected"),
    [(locale, *item) for locale, table in [("en", ENGLISH), ("de", GERMAN)] for item in table.items()],
)
def test_words_have_their_value_or_none(locale, type, expected):
    assert {words: read(type, words, locale) for words in expected} == expected


def test_a_region_settles_what_a_language_leaves_open():
    assert [read("date", "3/4/2022", locale) for locale in ("en_US", "en_GB")] == ["2022-03-04", "2022-04-03"]
    assert read("money", "$5", "en_CA") == money(5.0, "CAD")
    assert read("phone", "030 901820", "de_DE") == "+4930901820"


def test_other_languages_have_days_and_numbers():
    assert [read("date", words, "fr") for words in ("demain", "le 3 mai", "le 3", "bientôt")] == [
        *("2022-03-16", "2022-05-03", None, None)
    ]
    assert read("number", "veintiuno", "es") == 21 and read("date", "soonish", "xx") is None


def test_the_words_beside_an_hour_say_which_half_of_the_day_it_is_in():
    assert read("time", "8", before="tomorrow evening at ") == read("time", "8", after=" tonight") == "20:00"
    assert read("time", "8", before="good evening, at ") == read("time", "8", after=" or tonight") == "08:00"


def test_hours_pass_through_a_change_of_the_clocks():
    assert read("time", "in 2 hours", now=Clock.of("2022-03-27T01:00", "Europe/Berlin").local()) == "04:00"


def test_a_clock_takes_its_zone_from_the_option_then_the_offset_then_the_model():
    late = "2022-03-15T23:30-05:00"
    assert Clock.of(late, "asia/tokyo").local("Europe/Berlin").hour == 13
    assert Clock.of(late).local("Europe/Berlin").hour == 23
    assert str(Clock.of("2022-03-15T09:00").local("Europe/Berlin")) == "2022-03-15 09:00:00+01:00"
    for wrong in [("tomorrow", None), ("0001-01-01", None), (None, "Berlin")]:
        with pytest.raises(NewleafError):
            Clock.of(*wrong)


def test_a_longer_span_wins_over_a_number_inside_it():
    types = "date", "time", "number", "money", "duration"
    assert found("4 people on 3 May at 7 pm for 2 hours, $20 each", types) == [
        *[("4", "number"), ("3 May", "date"), ("7 pm", "time"), ("2 hours", "duration"), ("$20", "money")]
    ]
    assert found("two at 7 pm, 18kg", ["number"]) == [("two", "number"), ("18", "number")]
    assert found("am 3. Mai um 8 zu zweit", ["datetime", "number"], "de") == [("3. Mai um 8", "datetime")]
    assert found("İİ call +1 212 555 0100 or see www.example.org/2, jo@example.org", ["phone", "url", "email"]) == [
        *[("+1 212 555 0100", "phone"), ("www.example.org/2", "url"), ("jo@example.org", "email")]
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("I may have sat in the sun", "have a nice day", "which one, the new one or one of those", "guten Morgen"),
        *("ein Tisch bitte", "twice a day", "version 1.2.3", "open main.py", "an elf"),
    ],
)
def test_ordinary_words_are_no_values(text):
    assert found(text) == []


def test_part_of_a_phrase_is_not_taken_for_all_of_it():
    assert found("on 5 Mar 22", ["date"]) == [("5 Mar", "date")] and found("I am 5th in line", ["date"]) == []
    assert read("duration", "3 days", before="in 2-") is None


def resolved(text, type, locale):
    spans = values.find(text, [type], Locale.of(locale))
    return [read(type, text[start:end], locale, before=text[:start], after=text[end:]) for start, end, _ in spans]


IN_A_TEXT = {
    ("en", "datetime"): {
        "at 7 tomorrow evening": ["2022-03-16T19:00"],
        "7:30 tomorrow night": ["2022-03-16T19:30"],
        "at 3 on Friday afternoon": ["2022-03-18T15:00"],
        "at 7 on 5 May in the evening": ["2022-05-05T19:00"],
        "at 7 next Friday evening": ["2022-03-25T19:00"],
        "at 1 tomorrow night": [None],
        "tomorrow at 9, evening is bad": ["2022-03-16T09:00"],
        "ten to eight pm": [None],
        "Monday 10am Tuesday 2pm": ["2022-03-21T10:00", "2022-03-22T14:00"],
        "not Monday, 10am on Tuesday": ["2022-03-21", "2022-03-22T10:00"],
        "Friday 21 May at 3pm": [None],
        "Friday after 5pm": ["2022-03-18", "17:00"],
        "in 1h30": ["2022-03-15T10:30"],
        **{text: ["2022-03-19T15:00"] for text in ["Sat 3pm", "3pm Sat", "Sat. at 3pm"]},
        **{text: ["15:00"] for text in ["can you do 3pm", "I sat at 3pm", "in the sun at 3pm"]},
    },
    ("de", "datetime"): {
        "um 8 heute Abend": ["2022-03-15T20:00"],
        "um 8 am Freitagabend": ["2022-03-18T20:00"],
        "um 8 am nächsten Freitag abends": ["2022-03-18T20:00"],
        "um 7 Uhr am Samstag abends": ["2022-03-19T19:00"],
        "vom 10. bis 12. Mai": ["2022-05-10", "2022-05-12"],
        "am 3. oder 4. Mai": ["2022-05-03", "2022-05-04"],
        "bis 15. bitte": ["2022-03-15"],
        "ab 1. geht es": ["2022-04-01"],
        "am 12.10": ["2022-10-12"],
        "am 12.10 um 8": ["2022-10-12T08:00"],
        "um 12.10": ["12:10"],
        "Sa 19 Uhr": ["2022-03-19T19:00"],
        "Fr. 19 Uhr": ["2022-03-18T19:00"],
        "So. 19 Uhr": ["2022-03-20T19:00"],
        "so um 19 Uhr": ["19:00"],
        "morgen 20h": ["2022-03-16T20:00"],
        "Herr Freitag": [],
        "Sonnabend um 9": ["2022-03-19T09:00"],
        "um 8 am 3.": ["2022-04-03T08:00"],
        "morgen ab 8.": ["2022-03-16", None],
        "Sa, 19.3. um 19 Uhr": ["2022-03-19T19:00"],
        **{text: [None] for text in ["heute Abend um 12", "heute um 24 Uhr", "Montag, 22. März", "So 19 Uhr"]},
    },
    ("en", "date"): {
        "by end of April": ["2022-04-30"],
        "5 June '85": ["1985-06-05"],
        "since Monday, 14 February": ["2022-02-14"],
        "May 3rd or the 4th": ["2022-05-03", "2022-05-04"],
        **{text: ["2022-05-05"] for text in ["for 2 weeks from 5 May", "5 May 12 people", "5 May 10 am"]},
        **{text: [None] for text in ["a week tomorrow", "Friday week", "the day after Friday", "Friday before last"]},
        **{text: [None] for text in ["2 days before 5 May", "5 June 85", "Wed 17 March", "the end of next week"]},
        "2 may be enough": [],
    },
    ("en", "time"): {
        "ten to midnight": ["23:50"],
        "ten to noon": ["11:50"],
        "7:30-9pm": ["19:30", "21:00"],
        "7pm to 9:30": ["19:00", "21:30"],
        "11:30-1pm": ["11:30", "13:00"],
        "an hour before noon": [None],
    },
    ("de", "time"): {"vom 10. bis 12. Mai": [], "bis 15. bitte": [], "am 12.10": [], "um 8. Danke": ["08:00"]},
    ("en", "duration"): {"2 hrs 15": ["PT2H15M"], "2 hrs 15 people": ["PT2H"]},
    ("de", "duration"): {"morgen 20h": [], "morgen 2h": ["PT2H"], "viereinhalb Stunden": ["PT4H30M"]},
    ("en", "money"): {"2 and a half thousand pounds": [money(2500.0, "GBP")], "a few hundred pounds": [None]},
    ("de", "money"): {"anderthalb Millionen Euro": [money(1_500_000.0, "EUR")]},
    ("en", "number"): {
        "one and a half million": [1_500_000],
        **{text: [None] for text in ["a quarter of a million", "a million and a half"]},
        **{text: [] for text in ["one moment", "COVID-19", "07700 900123"]},
    },
    ("de", "number"): {"gib acht": [], "gib acht Stück dazu": [8]},
    ("en", "ordinal"): {"on second thought": [], "first of all": [], "the first of them": [1]},
    ("en", "phone"): {"order 1234567890": [], "call 1234567890": ["1234567890"]},
}


@pytest.mark.parametrize(("locale", "type"), IN_A_TEXT)
def test_a_text_gives_the_value_of_a_whole_phrase_or_none(locale, type):
    expected = IN_A_TEXT[locale, type]
    assert {text: resolved(text, type, locale) for text in expected} == expected


def test_a_span_that_the_tagger_cut_short_has_no_value():
    assert read("date", "April", before="by end of ") is None
    assert read("duration", "2 hrs", after=" 15") is None
    assert read("time", "1h30", before="in ") is None
    assert read("datetime", "15", "de", before="bis ", after=". bitte") is None


def test_a_locale_needs_a_known_language_and_region():
    given = "xx_YY", "xx", "en_YY", "en-uk", "es-419", "zh-Hant-TW"
    assert [str(Locale.of(locale)) for locale in given] == ["", "", "", "en_GB", "es", "zh_TW"]


def test_counts_are_no_dates_or_times():
    assert found("on the 3rd floor, at 4 stores, 1 night, 15 to 20 people, the second", ["date", "time"]) == []


PIECES = [
    *values.VOCABULARY,
    *[
        "a",
        "an",
        "ein",
        "one",
        "five",
        "twenty",
        "half",
        "halb",
        "past",
        "to",
        "vor",
        "at",
        "um",
        "in",
        "of",
        "the",
        "uhr",
        "pm",
        "am",
        "ago",
    ],
]
PIECES += ["0", "1", "12", "31", "99", "2022", "1.000", "3.", "3rd", "7:30", "3/4", "9" * 18, "-", ",", "²", "٣", "½"]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES[::9] + PIECES[-35:]) | st.text(max_size=3), max_size=6),
    st.sampled_from(["en", "de"]),
)
def test_no_words_raise(words, locale):
    text = " ".join(words)
    for type in TYPES:
        for span in [text, *(span for span, _ in found(text, [type], locale))]:
            read(type, span, locale)


@pytest.mark.parametrize("part", ["1 ", "one ", "1", "1.", "a.", "1 h ", "may 1 ", "+1 ", "a@", "http://a/", "1,000"])
def test_time_grows_with_the_length_of_a_text(part):
    def seconds(length):
        text, started = part * (length // len(part)), time.process_time()
        found(text, locale="en_US")
        assert all(read(type, text) is None for type in TYPES)
        return time.process_time() - started

    assert seconds(40_000) < 25 * seconds(4000) + 0.2
