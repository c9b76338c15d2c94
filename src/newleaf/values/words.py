"""The English and German words of dates, times and amounts."""

from typing import TypeVar

T = TypeVar("T")


def _table(rows: dict[T, str]) -> dict[str, T]:
    """From each word to its meaning. In a row, an underscore is a space within one entry."""
    return {word.replace("_", " "): meaning for meaning, words in rows.items() for word in words.split()}


def _inflected(*stems: str) -> str:
    """A German adjective with each of its endings."""
    return " ".join(stem + ending for stem in stems for ending in ("e", "em", "en", "er", "es"))


ENGLISH_WEEKDAYS = _table(
    dict(enumerate(["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]))
)
GERMAN_WEEKDAYS = _table(
    dict(enumerate(["montag", "dienstag", "mittwoch", "donnerstag", "freitag", "samstag sonnabend", "sonntag"]))
)
SHORT_WEEKDAYS = _table(dict(enumerate(["mon", "tue tues", "wed weds", "thu thur thurs", "fri", "sat", "sun"])))
SHORT_GERMAN_WEEKDAYS = _table(dict(enumerate(["mo", "di", "mi", "do", "fr", "sa", "so"])))
WEEKDAYS = ENGLISH_WEEKDAYS | GERMAN_WEEKDAYS | SHORT_WEEKDAYS
MONTHS = _table(
    {
        1: "january jan januar jänner",
        2: "february feb februar",
        3: "march mar märz maerz mär mrz",
        4: "april apr",
        5: "may mai",
        6: "june jun juni",
        7: "july jul juli",
        8: "august aug",
        9: "september sep sept",
        10: "october oct oktober okt",
        11: "november nov",
        12: "december dec dezember dez",
    }
)
NEAR_DAYS = _table(  # days from today
    {
        -2: "day_before_yesterday vorgestern",
        -1: "yesterday last_night gestern letzte_nacht",
        0: "today tonight this_morning this_afternoon this_evening heute",
        1: "tomorrow morgen",
        2: "day_after_tomorrow übermorgen uebermorgen",
    }
)
HOLIDAYS = _table(  # month and day
    {
        (1, 1): "new_year's_day new_years_day neujahr",
        (12, 24): "christmas_eve heiligabend",
        (12, 25): "christmas christmas_day",
        (12, 31): "new_year's_eve new_years_eve silvester",
    }
)
STEPS = _table(  # weeks, months or years from the present one
    {
        -2: _inflected("vorletzt"),
        -1: "last past previous " + _inflected("letzt", "vergangen", "vorig"),
        0: "this current " + _inflected("dies"),
        1: "next coming this_coming " + _inflected("nächst", "naechst", "kommend"),
        2: _inflected("übernächst"),
    }
)
DAY_PARTS = _table(
    {
        "morning": "morning morgens früh frueh vormittag vormittags",
        "noon": "noon mittag mittags",
        "afternoon": "afternoon nachmittag nachmittags",
        "evening": "evening abend abends",
        "night": "night tonight nacht nachts",
    }
)
CLOCK_UNITS = _table(
    {
        "second": "second seconds sec secs sekunde sekunden sek",
        "minute": "minute minutes min mins minuten",
        "hour": "hour hours hr hrs h stunde stunden std",
    }
)
CALENDAR_UNITS = _table(
    {
        "day": "day days tag tage tagen",
        "week": "week weeks wk wks woche wochen",
        "fortnight": "fortnight fortnights",
        "month": "month months monat monate monaten monats",
        "year": "year years yr yrs jahr jahre jahren jahres",
    }
)
SCALES = _table(
    {
        12: "dozen dutzend",
        100: "hundred hundert",
        10**3: "thousand k grand tausend tsd",
        10**6: "million millions millionen mio",
        10**9: "billion billions bn milliarde milliarden mrd",
    }
)
DOLLAR = "$"  # which dollar depends on the region
CURRENCIES = _table(
    {
        DOLLAR: "$ dollar dollars buck bucks",
        "USD": "usd us$ us_dollar us_dollars us-dollar",
        "EUR": "eur € euro euros",
        "GBP": "gbp £ pound pounds quid pounds_sterling british_pounds pfund",
        "CHF": "chf franken schweizer_franken swiss_franc swiss_francs",
        "CAD": "cad c$ ca$ canadian_dollar canadian_dollars",
        "AUD": "aud a$ au$ australian_dollar australian_dollars",
        "NZD": "nzd nz$",
        "JPY": "jpy yen",
        "CNY": "cny rmb yuan",
        "INR": "inr ₹ rupee rupees",
        "BRL": "brl r$ reais",
        "PLN": "pln zł zloty złoty",
        "KRW": "krw ₩",
        "RUB": "₽ rouble roubles ruble rubles rubel",
        "TRY": "₺",
        "UAH": "uah ₴",
        **{code: code.lower() for code in ("AED", "CZK", "DKK", "HKD", "HUF", "MXN", "NOK", "SEK", "SGD", "ZAR")},
        "": "¥ peso pesos franc francs kronen krona kroner",  # each is the name of several
    }
)
CENTS = _table({"": "cent cents ct ¢", "GBP": "p pence penny", "CHF": "rappen"})

# A speller must leave these as they are, though no example has them.
_TABLES = WEEKDAYS, MONTHS, NEAR_DAYS, HOLIDAYS, STEPS, DAY_PARTS, CLOCK_UNITS, CALENDAR_UNITS, SCALES, CURRENCIES
VOCABULARY = sorted({word for table in _TABLES for word in table})
