"""Find passwords and other secrets by the words that announce them."""

from collections.abc import Iterator
from itertools import takewhile

import regex

from newleaf.data.masking.search import END, START, Cues, Span, matches, rule
from newleaf.data.text import UNSPACED

# What follows one of these is a secret unless it is ordinary language.
_NAMES = (
    r"(?:pass[ \-]?(?:w(?:or)?d|code|phrase)|pas+wor[dt]|kennwort|wachtwoord|contrase[ñn]a|mot de passe|senha|hasło"
    rf"|lösenord|şifrem?|пароль|{START}(?:pwd?|psw|mdp|my pass|my token)"
    r"|(?:api|access|secret|private|licen[cs]e|product|wi-?fi)[ _\-]?key"
    r"|(?:api|access|auth|refresh|bot)[ _\-]?token|client[ _\-]?secret|(?:seed|recovery|secret) (?:phrase|words?|key)"
    r"|(?:security|secret) answer|(?:backup|recovery) code|memorable word|maiden name|密码|密碼|パスワード|비밀번호)"
)
# These have other meanings too, so only a word that looks like a secret is taken for one.
_VAGUE_NAMES = (
    rf"{START}(?:pass|secret|token|key|bearer|credentials?|creds|log-?in|otp|pin|clave"
    r"|(?:verification|security|access|sms) code)"
)
_CUE = rule(rf"{_NAMES}s?(?!\p{{Latin}})")
_VAGUE_CUE = rule(rf"{_VAGUE_NAMES}(?!\p{{Latin}})")
_WORD = rf"[^ {UNSPACED}，。]"
_QUOTED = r"""(?:"(?P<quoted>[^"]{1,200})"|'(?P<quoted>[^']{1,200})'|[“„«`‘](?P<quoted>[^”“»`’]{1,200})[”“»`’])"""
_OF_WHAT = r"(?: (?:for|on|of|to|at|i)(?: [^ .,;:!?]{1,30}){1,4}?)?"
_VALUE = rf"(?:{_QUOTED}|(?P<word>{_WORD}++))"
_ASSIGNED = rule(
    rf"(?:(?:{_NAMES}|{START}(?:pass|secret))[\"']? ?(?:=>|[:=：]) ?|{START}token(?:=|\": ?(?=\"))"
    rf"|\b(?:user ?(?:name)?|login):? {_WORD}{{1,60}}+ (?:and )?{_NAMES} (?=[^ ]{{4,60}}+$)"
    rf"|--(?:password|token|api-key) ){_VALUE}"
)
_SAID = rule(
    rf"{_NAMES}(?:{_OF_WHAT}(?: is| was|['’]s| (?:should|will|would|to) be)(?: now| still| just| set to)?:? "
    r"| (?P<to>to) | (?P<foreign>ist|lautet|es|est|é|è) "
    rf"| (?=[\"'“„«`‘]))(?:{_QUOTED}|(?=(?P<words>(?:[^.,;:!?]|.(?=[^ .,;:!?])){{1,200}})))"
)
_IN_TAGS = rule(rf"<[\w:.\-]{{0,30}}?(?:{_NAMES}|pass|secret|token)(?: [^<>]{{0,100}})?> ?\K[^<>]{{1,200}}?(?= ?</)")
_PLAIN_WORDS = rule(r"\p{L}{1,30}+(?: \p{L}{1,30}+(?![\w:=])){0,23}")
_LENGTH = rule(r"\d{1,2}[ \-](?:char|digit|letter)")
_CHANGING = rule(r"\b(?:chang|set|reset|updat|switch|mak)")
# Punctuation around a word is not part of it, except an exclamation mark, with which many passwords end.
_CANDIDATE = rule(rf"(?<!{_WORD})[\"'“„«`‘(\[{{:：]*+\K{_WORD}++")
_CLOSING = "\"'”“»`’)]}.,;:?"
_PLACE_BEFORE = rule(
    rf"(?<=\b(?:on|for|via|since|error|version|order|ticket|account|user|username):? |{_NAMES}s? (?:in|at|within) )"
)
_MIXED = regex.compile(r"\p{L}\d|\d\p{L}|\p{L}[_.\-!#$%^&*@+=~?]++\d|[\p{L}\d][!#$%^&*@+~]++\p{L}|^[!#$%^&*~]++\p{L}")
_ODD_CASE = regex.compile(r"\p{Ll}\p{Lu}")
_HARMLESS = rule(
    rf"(?:https?://|www\.).*|\d{{1,4}}-?(?:st|nd|rd|th|k|fa|x|[ap]m|digits?|char\w*|times|days|hours|min\w*){END}.?"
    rf"|(?:{_NAMES}|{_VAGUE_NAMES}|user\w*)[\"']?[:=].*|\d[\d\W]*"
)
_SHORTEST, _LEAST_PHRASE = 5, 4  # characters of a secret that is only near a cue; words of a passphrase

_FUNCTION_WORDS = frozenset(
    """a about after again all almost already also always am an and any anymore are as at back be because been before
    being both but by can cannot cant could did didnt do does doesnt dont even ever for from get had has have he her
    here his how however i if im in into is isnt it its ive just kind me more my need never no none not nothing now of
    off on once one only or our out over please pls quite rather she should since so some something somewhere still
    such than thank thanks that the their them then there they this though to today too under until up us very was way
    we were what when where which who why will with without wont would yes yesterday yet you your""".split()  # noqa: SIM905
)
# What is said about a password, as in "my password is wrong".
_STATES = frozenset(
    """access active bad blank blocked broken case change correct different due easy empty enough error false fine
    forgot forgotten gone good hacked hard help hidden important inactive incorrect insecure invalid issue known leaked
    locked log login long lost mandatory necessary new null okay ok old problem public ready reset right safe same
    saved secure sent set short shown sign simple stolen string strong stuck temporary true undefined unknown unsafe
    used useless valid weak wrong
    abgelaufen falsch gesperrt korrekt richtig sicher ungültig vergessen weg bloqueada caducada correcta incorrecta
    inválida segura bloqué expiré faux invalide oublié perdu correta errada incorreta""".split()  # noqa: SIM905
)
_STATE_ENDING = rule(r"\w{4,}(?:ed|ing|ly|ble)")


def passwords(text: str) -> Iterator[Span]:
    cues, vague = Cues(_CUE, text), Cues(_VAGUE_CUE, text)
    if cues or vague:
        yield from _assigned(text)
        yield from (match.span() for match in matches(_IN_TAGS, text))
        yield from _said(text)
        yield from _nearby(text, cues, vague)


def _assigned(text: str) -> Iterator[Span]:
    """Find a secret as in `password: sunshine`, but not in `Forgot password: please help`."""
    for match in matches(_ASSIGNED, text):
        if match["quoted"]:
            yield match.span("quoted")
        elif word := match["word"].rstrip(_CLOSING):
            start = match.start("word")
            phrase = _PLAIN_WORDS.match(text, start, concurrent=False)
            if len(words := _until_function_word(phrase[0].split() if phrase else [])) >= _LEAST_PHRASE:
                yield start, start + len(" ".join(words))
            elif text[start - 1] == "=" or not (_is_function_word(word) or _is_state(word)):
                yield start, start + len(word)


def _said(text: str) -> Iterator[Span]:
    """Find a secret as in "my password is sunshine", but not in "my password is wrong" or "a password to open it"."""
    for match in matches(_SAID, text):
        if match["quoted"]:
            if not _is_state(match["quoted"]):
                yield match.span("quoted")
            continue
        clause, start = match["words"].split(), match.start("words")
        words = _until_function_word(clause)
        if words and _MIXED.search(words[0]):
            words = words[:1]
        if not words or _LENGTH.match(match["words"]) or (_is_state(words[0]) and len(words) < _LEAST_PHRASE):
            continue
        if (match["to"] or match["foreign"]) and len(clause) > 1:
            continue
        if match["to"] and not _CHANGING.search(text[max(0, start - 60) : start]):
            continue
        yield start, start + len(" ".join(words))


def _nearby(text: str, cues: Cues, vague: Cues) -> Iterator[Span]:
    """Find words such as Hunter2!x, wherever they stand around a cue."""
    for match in matches(_CANDIDATE, text):
        word, start = match[0].rstrip(_CLOSING), match.start()
        if len(word) < _SHORTEST or _PLACE_BEFORE.match(text, start, concurrent=False):
            continue
        if _MIXED.search(word, concurrent=False):
            is_near = cues.near(start, before=12, after=5) or vague.near(start, before=3, after=0)
        else:
            is_near = cues.near(start, before=1, after=0) and _ODD_CASE.search(word)
        if is_near and not _HARMLESS.fullmatch(word, concurrent=False):
            yield start, start + len(word)


def _until_function_word(words: list[str]) -> list[str]:
    return list(takewhile(lambda word: not _is_function_word(word), words))


def _is_function_word(word: str) -> bool:
    return word.lower().replace("'", "").replace("’", "") in _FUNCTION_WORDS


def _is_state(word: str) -> bool:
    return word.lower().partition("-")[0] in _STATES or (word.isalpha() and bool(_STATE_ENDING.fullmatch(word)))
