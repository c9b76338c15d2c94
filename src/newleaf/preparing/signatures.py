"""What stands around a message: its greeting, its signature and any disclaimer."""

import re
from collections.abc import Iterable, Sequence

from newleaf.data.text import Edit
from newleaf.preparing.lines import Line, keeping, lines_of

_HELLO = (
    r"(?i:hi|hiya|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|to whom it may concern|hallo|moin"
    r"|servus|guten (?:tag|morgen|abend)|sehr geehrte[rs]?|liebe[rs]?|grüß gott|bonjour|bonsoir|cher|chère|hola"
    r"|buenos días|buenas tardes|estimad[oa]s?|ciao|buongiorno|gentile|olá|bom dia|prezad[oa]s?|beste|geachte)\b"
)
_ADDRESSEE = (
    r"(?:[A-ZÀ-Þ][\w'-]+\.?|(?i:all|everyone|folks|guys|there|team|support|helpdesk|help desk|customer|service|care"
    r"|sirs?|madam|or|and|und|zusammen|liebes?|mr|mrs|ms|dr)\b\.?)"
)
_GREETING_LINE = re.compile(rf"{_HELLO}(?:,?[ /-]{_ADDRESSEE}){{0,6}} ?[,.!:]*$|{_HELLO}(?: [\w.'-]+){{1,2}},$")
_GREETING = re.compile(rf"{_HELLO}(?P<whom>(?:[ /-]{_ADDRESSEE}){{0,5}}) ?[,.!:-]+(?= \S+ \S)")
_COURTESY = re.compile(
    r"(?:i |we )?(?:hope|trust) (?:you(?:'re| are)(?: all)?(?: doing| keeping)?|all is|this(?: \w+)? finds you)"
    r" well[.!,]*|ich hoffe,? es geht (?:ihnen|euch|dir) gut[.!]*",
    re.I,
)
# Only a signature follows a formal closing. An informal one may also stand in the middle of a message.
_FORMAL = (
    r"(?i:(?:with |(?:many )?thanks (?:and|&) )?(?:(?:kind(?:est)?|best|warm(?:est)?) )?regards|best wishes"
    r"|all the best|(?:yours )?sincerely(?: yours)?|yours (?:faithfully|truly)|mfg|cordialement|atentamente"
    r"|(?:mit |danke und )?(?:(?:freundliche|beste|viele|liebe|herzliche|schöne)[nm]? )gr(?:ü|ue?)(?:ß|ss)(?:en?)?"
    r"|saludos(?: cordiales)?|un saludo|(?:cordiali|distinti) saluti|met vriendelijke groet(?:en)?|atenciosamente)\b"
)
_INFORMAL = (
    r"(?i:(?:many )?thank(?:s| you)(?: (?:again|a lot|so much|very much|in advance|for your (?:help|time))){0,2}|thx"
    r"|cheers|best|br|warmly|yours|(?:danke|vielen dank|besten dank)(?: im voraus)?|gruß|gruss|grüße|lg|vg|merci"
    r"|gracias|grazie|obrigad[oa]|groeten)\b"
)
COURTESIES = f"{_HELLO}|{_INFORMAL}|(?:there|team|sir|madam|all|again)"
_NAME = r"[A-ZÀ-Þ][\w'.-]*(?: (?:van |von |de )?[A-ZÀ-Þ][\w'.-]*){0,3}"
_DEVICE = (
    r"(?:Sent from (?:my (?:iPhone|iPad|Android|Galaxy|Samsung|Huawei|BlackBerry|mobile|(?:smart)?phone)|Outlook"
    r"|(?:Yahoo )?Mail)|Get Outlook for|Von meinem (?:iPhone|iPad|Samsung|Smartphone|Android)[\w -]{0,30} gesendet"
    r"|Gesendet von (?:meinem (?:iPhone|iPad|Smartphone)|Outlook)|Envoyé de mon iP|Enviado desde mi iP)"
)
_DISCLAIMER = (
    r"(?i:(?:confidentiality notice|disclaimer|legal notice) ?:"
    r"|(?:this|the (?:information|contents?) (?:\w+ ){1,2}this) (?:e-?mail|message|communication)\b[^.]{0,120}"
    r"\b(?:confidential|privileged|intended (?:only|solely|for the))"
    r"|if you (?:are not the intended recipient|(?:have )?received this (?:e-?mail|message) in error, please)"
    r"|please (?:consider|think of) the environment before|diese (?:e-?mail|nachricht)\b[^.]{0,120}\bvertraulich)"
)
_DEVICE_LINE = re.compile(rf"{_DEVICE}(?:.{{0,25}}$|.*(?i:excuse|typos|brevity|https?:))")
_FORMAL_LINE = re.compile(
    rf"{_FORMAL}(?:[,.!]*|,? {_NAME}| ?/ ?{_FORMAL},?)$|{_DEVICE_LINE.pattern}|\W{{0,20}}{_DISCLAIMER}"
)
_INFORMAL_LINE = re.compile(rf"(?:{_INFORMAL}[,.!]*|--)$")
_RULE = re.compile(r"[-_=*]{3,}$")
_SIGNED_LINE = re.compile(rf"(?:{_INFORMAL}[,.!]*|[-–—~]+) ?{_NAME}$")
_NAME_LINE = re.compile(rf"[-–—~]? ?(?:{_NAME}|\w+)(?:$| ?[,|(–—-])")
# Other thanks may be the message itself, but these only ever follow a request.
_IN_ADVANCE = r"(?i:(?:many )?thank(?:s| you)(?: very much)? in advance|(?:danke|vielen dank) im voraus)[.!]*"
_INLINE_ENDING = re.compile(
    rf" (?:(?<=[.!?] )|(?=[A-Z]))(?:(?<=[.!?] )(?:{_FORMAL}(?:[,.]|$| [A-Z])|{_DISCLAIMER})"
    rf"|(?=[A-Z])(?:{_FORMAL}, |{_DEVICE}.{{0,25}}$)|{_INFORMAL}, {_NAME}$"
    rf"|{_IN_ADVANCE}(?: {_NAME}| {_DEVICE}.{{0,25}})?$)"
)
_CONTACT = re.compile(r"@\w|www\.|https?:|\d[\d ()/-]{7}|\b(?:Ltd|Inc|LLC|plc|GmbH|AG)\b")
_BANNER = re.compile(
    r"\W{0,9}(?:caution|warning|external|achtung)\b.{0,60}\b(?:originated|outside|external sender|außerhalb)"
    r"|\[external[\w ]{0,9}\]$|do not click (?:on )?(?:any )?links or open attachments|\[(?:image|cid):[^\]]*\]$"
    r"|\W?(?:you|some people who received this message) don't often get email from",
    re.I,
)
_POSTSCRIPT = re.compile(r"(?:p\.?s|oh|also|and|btw|by the way|one more|ach|übrigens|und)\b", re.I)
_REFERENCE = re.compile(
    r"(?:my )?(?:order|booking|ref|customer|account|ticket|case|kunden|bestell|buch).{0,20}\d", re.I
)
_OPENING_LINES = 3  # in which a greeting is looked for
_LONGEST_SIGNATURE = 8  # lines
_LONGEST_CLOSING = 80  # characters; a longer line starts a signature only if it is a formal closing or a disclaimer


def around_the_message(text: str, start: int, *, keeps_references: bool) -> Iterable[Edit]:
    """The edits that cut the greeting, the signature and any disclaimer after `start`.

    A text that is nothing but a greeting or thanks stays whole. `keeps_references` spares a signature's lines such as
    "Order 123", which may hold a slot.
    """
    if not ("\n" in text or _GREETING.match(text) or _COURTESY.match(text) or _INLINE_ENDING.search(text)):
        return ()
    kept = message_of(lines_of(text, start), keeps_references)
    return keeping(text, start, kept) if kept or start else ()


def message_of(lines: Sequence[Line], keeps_references: bool = False) -> list[Line]:
    """The lines without banners, the greeting and the signature. A postscript stays."""
    is_mail = len(lines) > 1 or bool(lines and _DEVICE_LINE.match(lines[0].text))
    if is_mail:
        lines = [line for line in lines if not _BANNER.match(line.text)]
        opening = [line for line in lines[:_OPENING_LINES] if not _GREETING_LINE.match(line.text)]
        lines = [*opening, *lines[_OPENING_LINES:]]
        end = next((place for place in range(len(lines)) if _starts_signature(lines, place)), len(lines))
        lines = [
            *lines[:end],
            *(
                line
                for line in lines[end:]
                if _POSTSCRIPT.match(line.text) or (keeps_references and _REFERENCE.match(line.text))
            ),
        ]
    return _without_inline_parts(list(lines), is_mail) if lines else []


def _starts_signature(lines: Sequence[Line], place: int) -> bool:
    text, below = lines[place].text, lines[place + 1 : place + 1 + _LONGEST_SIGNATURE]
    if _FORMAL_LINE.match(text):
        return True
    if len(text) > _LONGEST_CLOSING:
        return False
    if _INFORMAL_LINE.match(text):
        is_signed = not below or _NAME_LINE.match(below[0].text) or _FORMAL_LINE.match(below[0].text)
        is_list = len(below) > 2 and below[0].start > lines[place].end + 1 and not _has_contact(below)
        return bool(is_signed) and _look_like_a_signature(below) and not is_list
    if _RULE.match(text):
        return (
            place > 0
            and bool(below and _NAME_LINE.match(below[0].text))
            and _look_like_a_signature(below)
            and _has_contact(below)
        )
    if _SIGNED_LINE.match(text) and not lines[place - 1].text.startswith("-"):
        return place > 0 and (not text.startswith("-") or not below) and _look_like_a_signature(below)
    # With no closing, it takes a full name on a line of its own above contact details.
    is_name = place > 0 and " " in text and re.fullmatch(_NAME, text) and lines[place].start > lines[place - 1].end + 1
    return bool(is_name) and _look_like_a_signature(below) and _has_contact(below[:5])


def _has_contact(lines: Sequence[Line]) -> bool:
    return any(_CONTACT.search(line.text[:200]) for line in lines)


def _look_like_a_signature(lines: Sequence[Line]) -> bool:
    """Whether these are a signature's lines, up to any disclaimer: none of them is a sentence."""
    for line in lines:
        if _FORMAL_LINE.match(line.text) or _POSTSCRIPT.match(line.text):
            return True
        if sum(word.isalpha() and word.islower() for word in line.text[:200].split()) > 3 or line.text.endswith("?"):
            return line is not lines[0] and _has_contact([above for above in lines if above < line])
    return True


def _without_inline_parts(lines: list[Line], is_mail: bool) -> list[Line]:
    """Cut a greeting from the start of the first line, and a closing from the end of the last.

    That is for a mail whose line breaks were lost. A bare "hello," may be what a chat message is about, and stays.
    """
    if ending := _INLINE_ENDING.search(lines[-1].text, 8):
        lines[-1] = lines[-1].before(ending.start())
    if (hello := _GREETING.match(lines[0].text)) and (is_mail or ending or hello["whom"] not in ("", " there")):
        lines[0] = lines[0].after(hello.end())
    if courtesy := _COURTESY.match(lines[0].text):
        lines[0] = lines[0].after(courtesy.end())
    return [line for line in lines if line.text]


def is_greeting(line: str) -> bool:
    return bool(_GREETING_LINE.match(line.strip()))
