"""Find API keys, tokens and private keys by their look."""

import re
from collections.abc import Iterator

import regex

from newleaf.data.masking.search import START, Span, matches, rule

_KEY = r"[A-Za-z0-9_\-]"
_PREFIXED = regex.compile(
    rf"{START}(?:(?:[spr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|shpat_|pypi-Ag|AIza)"
    rf"{_KEY}{{8,}}+|sk-{_KEY}{{16,}}+|(?:hf|npm|gsk)_[A-Za-z0-9]{{20,}}+|A[KS]IA[A-Z0-9]{{16}}"
    rf"|(?:eyJ|SG\.|ya29\.){_KEY}{{8,}}+(?:\.{_KEY}++)*+)"
)
_IN_PLACE = rule(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----.*?(?:-----END [A-Z ]{0,40}-----|$)"
    r"|://[^ /:@]{0,100}+:\K[^ /]{1,200}(?=@)"  # the password in a URL
    r"|authorization[\"']? ?[:=] ?[\"']?(?:basic|bearer|token) \K[^ \"']++"
    r"|\bbearer \K[\w.~+/\-]{16,}+"
    r"|curl\b.{0,200}? (?:-u|--user) [\"']?[^ :]{1,100}+:\K[^ \"']++"
    r"|\b(?:(?:mysql|mariadb)\w{0,10}(?: [^ ]{1,60}+){0,10}? (?-i:-p)|sshpass -p ?)\K(?:'[^']{1,200}'|[^ ]++)"
    rf"|{START}[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}"
)
_LONG_WORDS = [
    regex.compile(rf"(?<!{_KEY}){_KEY}{{20,}}+={{0,2}}"),
    regex.compile(r"(?<![A-Za-z0-9+/._\-])(?!//)[A-Za-z0-9+/]{32,}+={0,2}"),  # base64, but not a link's path
]
_SWITCH = re.compile("[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z])")
_STRETCH, _DIGITS = re.compile("[A-Za-z0-9]{20,}"), re.compile("[0-9]+")
# Random letters and digits switch kind at every other character, and names in camel case at about every sixth.
_RANDOM_SWITCHES = 0.22


def keys(text: str) -> Iterator[Span]:
    for pattern in (_PREFIXED, _IN_PLACE):
        yield from (match.span() for match in matches(pattern, text))
    for pattern in _LONG_WORDS:
        yield from (match.span() for match in matches(pattern, text) if _looks_random(match[0]))


def _looks_random(word: str) -> bool:
    if len(_SWITCH.findall(word)) >= max(7, _RANDOM_SWITCHES * len(word)):
        return True
    return any(len(_DIGITS.findall(stretch)) >= (2 if len(stretch) >= 32 else 3) for stretch in _STRETCH.findall(word))
