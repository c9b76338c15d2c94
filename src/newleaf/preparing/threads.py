"""Which lines of a mail are the sender's, and which are of earlier messages."""

import re
from collections.abc import Iterator, Sequence

import quotequail

from newleaf.data.text import Edit
from newleaf.preparing.lines import Line, keeping, lines_of
from newleaf.preparing.signatures import message_of

_DEEPEST, _MOST_ASKED = 4, 100  # forwards inside forwards; places in one of them that might start a message
_WINDOW, _WIDTH = 6, 250  # the lines and characters that quotequail sees, whose patterns are slow on more
_MIGHT_START = re.compile(r"--|__|\*?[\w ]{2,12}:|(?:On|Am|Le|El|Den|Em|Op) |.*(?::|>)$")
_SUBJECT = re.compile(r"\*?(?:subject|betreff|objet|asunto|onderwerp) ?:\*?", re.I)
_HEADER = re.compile(
    r"\*?(?:from|to|b?cc|date|sent|reply-to|importance|attachments|von|an|kopie|datum|gesendet|wichtigkeit|de|à|envoyé"
    rf"|para|fecha|enviado(?: el)?|van|aan|verzonden) ?:|{_SUBJECT.pattern}",
    re.I,
)
_MARKER = re.compile(r"[-_=\s]+$|--.*--$|.*(?:forwarded|weitergeleitete|réexpédié|reenviado|doorgestuurd).*:$", re.I)
_FORWARD = re.compile(r"forward|\bfwd?:|weitergeleit|\bwg:|transféré|réexpédié|reenviado|doorgestuurd", re.I)
_REPLY_PREFIX = re.compile(r"(?:(?:re|aw|fwd?|wg|tr|rv): *)+", re.I)
# In a mail whose line breaks were lost.
_INLINE = re.compile(
    r"(?<=\s)(?:(?:On|Am) [^\n:]{0,40}\d[^\n]{0,160}? (?:wrote|schrieb [^\n:]{1,100}):(?= \S)"
    r"|--+ ?(?:Original Message|Ursprüngliche Nachricht) ?--(?=-* \S)|From: [^\n:]{1,100} Sent: )"
)
# A note that only points at what is forwarded is made of these words.
_POINTING = re.compile(
    r"an?|any|at|attached|below|can|check|could|customer|e?mail|following|for|forward(?:ed|ing)?|from|fyi|handle|have"
    r"|help|ideas|info(?:rmation)?|into|it|look|message|of|one|our|over|please|pls|see|take|the|this|thoughts|to|with"
    r"|your?|anbei|bitte|das|der|die|dich|dies|du|euch|ihr|kannst|kenntnis|können|kunden|kümmern|nachricht|prüfen|sie"
    r"|siehe|unten|vom|weitergeleitet|z|k|zk|zur"
)


def earlier_messages(text: str, start: int) -> Iterator[Edit]:
    """Cut all but the sender's lines, from `start` on. If those say nothing, the message that they pass on is read."""
    if not any(map(text.__contains__, ":\n>")):
        return
    if prefix := _REPLY_PREFIX.match(text):
        yield *prefix.span(), ""
        start = max(start, prefix.end())
    lines = lines_of(text, start)
    for _ in range(_DEEPEST):
        own, earlier = _divided(lines)
        if not earlier or _says_something(own, earlier):
            lines = own
            break
        lines = _unwrapped(earlier) or own
    yield from keeping(text, start, lines)


def _divided(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """An answer below or between quoted lines is the sender's too."""
    own, earlier, asked, introduced = list[Line](), list[Line](), 0, 0
    for place, line in enumerate(lines):
        if line.text.startswith(">") or place < introduced:
            earlier.append(line)
        elif inline := _INLINE.search(line.text):
            return [*own, line.before(inline.start())], [*earlier, line.after(inline.end()), *lines[place + 1 :]]
        elif asked < _MOST_ASKED and _MIGHT_START.match(line.text):
            asked, length = asked + 1, _introduction(lines[place : place + _WINDOW])
            introduced = place + length
            if length and not any(after.text.startswith(">") for after in lines[introduced:][:1]):
                return own, [*earlier, *lines[place:]]
            (earlier if length else own).append(line)
        else:
            own.append(line)
    return own, earlier


def _introduction(window: Sequence[Line]) -> int:
    """How many of these lines introduce an earlier message, as "On Monday, Sam wrote:" does. 0 if the first doesn't."""
    first = window[0].text
    if _HEADER.match(first):
        found = quotequail.unwrap("\n".join(line.text[:_WIDTH] for line in window)) or {}
        return int("text_top" not in found and "from" in found and ("subject" in found or "@" in found["from"]))
    if not first.strip("_"):  # Outlook's rule, which people also draw above their names
        return int(len(window) > 1 and bool(_HEADER.match(window[1].text)))
    for length in range(1, min(2, len(window)) + 1):
        lines = [line.text for line in window[:length]]
        if lines[-1][-1] in ":->" and sum(map(len, lines)) <= _WIDTH and not lines[-1].startswith("> "):
            joined = " ".join(lines)
            is_dated = _MARKER.match(joined) or re.search(r"\d|@", joined)  # unlike "On the form I wrote:"
            if is_dated and len(quotequail.quote(joined)) > 1 and (length == 1 or not _introduction(window[1:2])):
                return length
    return 0


def _says_something(own: Sequence[Line], earlier: Sequence[Line]) -> bool:
    """A bare "Thanks" is a reply, unless the mail says that it is a forward."""
    is_forward = any(_FORWARD.search(line.text[:_WIDTH]) for line in earlier[:_WINDOW])
    message = message_of(own) or ([] if is_forward else own)
    words = {word for line in message for word in re.findall(r"\w+|[^\0-\x7f]", line.text.casefold())}
    return not all(map(_POINTING.fullmatch, words))


def _unwrapped(earlier: Sequence[Line]) -> list[Line]:
    """The newest of the earlier messages, with its subject, but without its other headers or its quotation marks."""
    lines = [line.after(line.text.startswith(">")) for line in earlier]
    lines, subjects = [line for line in lines if line.text], []
    for place, line in enumerate(lines):
        if header := _SUBJECT.match(line.text):
            subject = line.after(header.end())
            subjects.append(subject.after(prefix.end()) if (prefix := _REPLY_PREFIX.match(subject.text)) else subject)
        elif (
            not _HEADER.match(line.text)
            and not _MARKER.match(line.text[:_WIDTH])
            and (place or not line.text.endswith(":"))
        ):
            return [subject for subject in subjects if subject.text] + lines[place:]
    return subjects
