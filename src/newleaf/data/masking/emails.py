"""Find email addresses, also where they are spaced out or spelt in words."""

from collections.abc import Iterator

from newleaf.data.masking.search import END, Span, matches, rule
from newleaf.data.text import UNSPACED

_PART = rf"[[\w\-]--[{UNSPACED}]]"
_LOCAL = rf"[{_PART}.+%']"
_VERSION = r"\d++\.\d++(?:\.\d++)?+(?!\.\w)"  # as in react@17.0.2
_STRICT = rule(rf"(?<!{_LOCAL}){_LOCAL}++[@＠](?!{_VERSION}){_PART}++(?:[.．]{_PART}++)+")

_SAID_DOT = r"(?: ?[(\[{<] ?(?:dot|\.) ?[)\]}>] ?| dot )"
_DOT = rf"(?:[.．]| \. |{_SAID_DOT})"
_NAME = rf"(?<!{_LOCAL}){_LOCAL}++(?:(?:{_SAID_DOT}| \. | underscore ){_LOCAL}++){{0,3}}"
_ENDING = rf"(?:com|org|net|edu|gov|mil|info|biz|app|dev|xyz|[a-z]{{2}}){END}"
_DOMAIN = rf"(?:[{_PART}--_]++{_DOT}){{1,5}}(?![jt]sx?{END})"  # but not a stack trace's "render @ app.js"
_PROVIDER = r"(?:gmail|googlemail|hotmail|yahoo|outlook|icloud|protonmail|aol|gmx)"
# Before "at" and a site, these are no address's name: "I bought it at walmart dot com".
_NO_NAME = (
    r"(?<!(?<![^ ])(?:it|them|this|that|these|those|one|is|are|was|online|look(?:ed|ing)?|shop(?:ped|ping)?"
    r"|(?:bought|buy|ordered|purchased)(?: (?:an?|the|some|my))?(?: \p{L}{1,20})?))"
)
_FORMS = [
    rf"(?: [@＠] | ?[(\[{{<] ?(?:at|@) ?[)\]}}>] ?){_DOMAIN}\p{{L}}{{2,24}}{END}",
    rf"(?: [@＠]|[@＠] ?){_DOMAIN}{_ENDING}",  # but not a mention, such as "ask @jo.doe"
    rf" ?[@＠] ?{_PART}++(?:,| \.|\. )(?:com|org|net){END}",
    rf"(?= at ){_NO_NAME} at (?:{_PART}++{_SAID_DOT}){{1,5}}{_ENDING}",
    rf"(?: at | ?[@＠] ?){_PROVIDER}(?:(?:{_DOT}| ){_ENDING}){{1,2}}(?<! (?:to|is|in|on|or|so|it|as|if|at|my|an))",
    rf"[@＠]{_PROVIDER}{END}",
]
_LOOSE = rule(rf"{_NAME}(?:{'|'.join(_FORMS)})")
_IN_A_LINK = rule(rf"(?<!{_LOCAL})(?:(?!%40){_LOCAL})++%40{_DOMAIN}{_ENDING}")
_ANNOUNCED = rule(rf"mail(?: address)?(?: is|:| me at) \K{_NAME} at {_DOMAIN}{_ENDING}")  # but not "look at a.com"
_ANY_SIGN = rule(r"[@＠]|%40|[ (\[{<]at[ )\]}>]")


def emails(text: str) -> Iterator[Span]:
    if not any(matches(_ANY_SIGN, text)):
        return
    strict = [match.span() for match in matches(_STRICT, text)]
    yield from strict
    rest = _STRICT.sub(lambda match: "\0" * len(match[0]), text, concurrent=False) if strict else text
    for pattern in (_LOOSE, _IN_A_LINK, _ANNOUNCED):
        yield from (match.span() for match in matches(pattern, rest))
