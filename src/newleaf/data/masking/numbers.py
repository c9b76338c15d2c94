"""Find long numbers, and the short ones that are a PIN, a one-time code, or a card's code or expiry."""

from collections.abc import Iterator

from newleaf.data.masking.search import END, START, Cues, Span, matches, rule

_GAP = r" ./()_\p{Pd}"
_LIST_GAP = rf"{_GAP},;|*+\\·•，、"
_LONG = rule(rf"\d(?:[{_GAP}]{{0,3}}\d){{5,}}+")
_CARD = rule(rf"\d(?:[{_LIST_GAP}]{{0,3}}\d){{12,}}+|(?<!\d)\d{{4}}(?:\W{{1,3}}\d{{4,6}}(?!\d)){{3,}}+")
_WITH_COMMAS = rule(r"(?<!\d)\d++(?:,\d++)++")
_AMOUNT = rule(r"\d{1,3}(?:,\d\d)*(?:,\d{3})*(?:,\d\d)?")
_LEAST_WITH_COMMAS = 9  # digits
NUMBER_WORD = "(?:zero|oh|one|two|three|four|five|six|seven|eight|nine)"
_SPOKEN = rule(rf"{START}{NUMBER_WORD}(?:(?:,? |-){NUMBER_WORD}{END}){{2,}}+")
_LEAST_SPOKEN = 6  # digits in words, with no cue nearby

_PIN_CUE = rule(
    rf"{START}(?:m?pin(?:s|code)?|puk|t?otp|2fa|mfa|pass[ \-]?(?:code|word)|geheimzahl|пин"
    r"|(?:verification|confirmation|security|access|login|sms|one[ \-]time|auth\w{0,10}|backup"
    r"|recovery|unlock|secret|door) code"
    r"|(?<!(?:error|promo|discount) )code (?:\w{1,10} ){0,3}?(?:sent|texted|e?-?mailed|messaged|received))"
    r"(?!\p{Latin})|验证码|暗証番号|密码"
)
_CODE_CUE = rule(rf"{START}(?<!(?:error|status|exit|fault|zip|post|postal|area|promo|product) )code{END}")
_CARD_CUE = rule(
    rf"{START}(?:cv[vcn]2?|ccv|cv2|csc|cid|(?:security|card|verification) (?:code|number|value)"
    r"|(?:three|3)[ \-]digits?|on the back|prüf(?:ziffer|nummer)|sicherheitscode|cryptogramme|código de segur\w{1,5})"
    r"(?!\p{Latin})|安全码"
)
_EXPIRY_CUE = rule(
    rf"{START}(?:exp|expir\w{{1,6}}|(?:valid|good) (?:thru|through|until|till|to)|gültig bis|ablaufdatum|caduc\w{{1,4}}"
    r"|venc\w{1,8}|validade)(?!\p{Latin})|有効期限|有效期"
)
_NOT_A_CODE = (
    r"(?<!(?:\p{Sc} ?|(?<![cv])\d[.,:/]|\b(?:ending(?: in| with)?|ends (?:in|with)|error|since|withdraw|last) ))"
)
_UNIT = r"(?! ?(?:\p{Sc}|%|(?:euros?|dollars?|pounds?|usd|eur|gbp|times|days|minutes|seconds)\b)|[.,:]\d\d?(?!\d))"
_SHORT = rule(rf"(?<!\d)(?<!\p{{Latin}}(?<!pin|otp|cv[vc])){_NOT_A_CODE}\d(?:[ \-]?\d|,\d(?!\d)){{2,}}+{END}{_UNIT}")
_PINNED = rule(r"(?<=(?<!\b(?:my|the|new|old) )\bpin )\d(?:\d\d|000) \p{L}{3,}s\b")  # "pin 100 messages"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_EXPIRY = rule(
    r"(?<!\d)(?:\d\d? ?[/\-] ?\d\d(?:\d\d)?|(?:[01]\d)[ .]?\d\d|\d[/.\-]\d{4})(?!\d)"
    rf"|(?<={START}{_MONTH}[ /\-]'?)\d\d(?:\d\d)?{END}"
)


def numbers(text: str) -> Iterator[Span]:
    for pattern in (_LONG, _CARD):
        yield from (match.span() for match in matches(pattern, text))
    for match in matches(_WITH_COMMAS, text):
        if len(match[0].replace(",", "")) >= _LEAST_WITH_COMMAS and not _AMOUNT.fullmatch(match[0]):
            yield match.span()
    pins, codes, card_codes, expiries, cards = (
        Cues(cue, text) for cue in (_PIN_CUE, _CODE_CUE, _CARD_CUE, _EXPIRY_CUE, _CARD)
    )

    def is_code(position: int, digits: int) -> bool:
        if digits > 3 and (pins.near(position, before=12, after=7) or codes.near(position, before=4, after=3)):
            return True
        if pins.near(position, before=1, after=0):
            return True
        return card_codes.near(position, before=8, after=5) or cards.near(position, before=6, after=0)

    for match in matches(_SHORT, text) if pins or codes or card_codes or cards else ():
        is_count = _PINNED.match(text, match.start(), concurrent=False)
        if not is_count and is_code(match.start(), sum(map(str.isdecimal, match[0]))):
            yield match.span()
    for match in matches(_SPOKEN, text):
        if (digits := len(match[0].replace("-", " ").split())) >= _LEAST_SPOKEN or is_code(match.start(), digits):
            yield match.span()
    for match in matches(_EXPIRY, text) if expiries or card_codes or cards else ():
        if any(cues.near(match.start(), before=6, after=4) for cues in (expiries, card_codes, cards)):
            yield match.span()
