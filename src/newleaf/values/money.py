"""Amounts of money."""

from dataclasses import dataclass
from decimal import Decimal

from newleaf.values.grammar import Context, Grammar, Match, counts_nothing, one_of
from newleaf.values.numbers import NUMBER, value_of
from newleaf.values.words import CENTS, CURRENCIES, DOLLAR

_OWN_DOLLARS = {"AU": "AUD", "CA": "CAD", "HK": "HKD", "MX": "MXN", "NZ": "NZD", "SG": "SGD"}  # elsewhere it is USD
_AMOUNT, _CURRENCY = rf"(?P<minus>-|minus )?(?P<amount>{NUMBER})(?:,--?)?", rf"(?P<currency>{one_of(CURRENCIES)})"
_SIGN = one_of(word for word, code in CURRENCIES.items() if not word[-1].isalpha() or word == code.lower())
_CENTS = rf" (?:and |und )?(?P<cents>\d{{1,2}}) ?{one_of(CENTS)}"


@dataclass(frozen=True)
class Money:
    amount: Decimal
    currency: str | None  # its ISO 4217 code, if the words name one


MONEY = Grammar[Money]()


@MONEY.rule(rf"{_AMOUNT} ?{_CURRENCY}(?:{_CENTS})?")
@MONEY.rule(rf"(?:an?|eine?[mn]?) {_CURRENCY}(?:{_CENTS})?", lambda match: match["currency"].isalpha())
@MONEY.rule(rf"{_AMOUNT} ?{_CURRENCY} (?P<cents>\d\d)", counts_nothing)
@MONEY.rule(
    rf"(?P<minus>-)?(?P<currency>{_SIGN}) ?(?P<amount>{NUMBER})(?P<millions>m)?(?: (?P<name>{one_of(CURRENCIES)}))?"
)
@MONEY.rule(_AMOUNT, lambda match: match[0].endswith("grand"))
def _money(match: Match, context: Context) -> Money | None:
    parts = match.groupdict()
    amount = value_of(parts.get("amount") or "1", context.locale) * (10**6 if parts.get("millions") else 1)
    if parts.get("amount", "1")[-1].isdigit() and amount.as_tuple().exponent == -3 and 1 <= amount < 1000:
        return None  # in "1.234 €", three decimals are more likely thousands as another language writes them
    amount += Decimal(parts.get("cents") or 0) / 100
    currency = CURRENCIES.get(parts.get("name") or parts.get("currency") or "")
    if currency == DOLLAR:
        currency = _OWN_DOLLARS.get(context.locale.region, "USD")
    return Money(-amount if parts.get("minus") else amount, currency or None)


@MONEY.rule(rf"(?P<cents>\d{{1,2}}) ?(?P<unit>{one_of(CENTS)})(?!\.? ?m\b)")  # but not "5 p.m."
def _cents(match: Match, _: Context) -> Money:
    return Money(Decimal(match["cents"]) / 100, CENTS[match["unit"]] or None)
