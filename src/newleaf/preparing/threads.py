"""Which lines of a mail are the sender's, and which are of earlier messages."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import quotequail

from newleaf.data.text import Edit
from newleaf.preparing.lines import Line, keeping, lines_of
from newleaf.preparing.signatures import message_of

_DEEPEST = 4  # forwards inside forwards
_MOST_TESTED = 100  # lines of one message that are tested as the start of an earlier one
_LONGEST_NOTE = 15  # words; a longer note on a forward is read without what it passes on
_MOST_PASTED = 2  # quoted lines at the very top; up to this many count as the sender's
_WINDOW, _WIDTH = 6, 250  # the lines and characters that quotequail sees, whose patterns are slow on more
_MIGHT_START = re.compile(r"--|__|\*?[\w ]{2,12}:|(?:On|Am|Le|El|Den|Em|Op) |.*(?::|>)$")
_SUBJECT = re.compile(r"\*?(?:subject|betreff|objet|asunto|onderwerp|ämne) ?:\*?", re.I)
_HEADER = re.compile(
    r"\*?(?:from|to|b?cc|date|sent|reply-to|importance|attachments|von|an|kopie|datum|gesendet|wichtigkeit|de|à|envoyé"
    rf"|para|fecha|enviado(?: el)?|van|aan|verzonden|från|skickat|till) ?:|{_SUBJECT.pattern}",
    re.I,
)
_MARKER = re.compile(r"[-_=\s]+$|--.*--$|.*(?:forwarded|weitergeleitete|réexpédié|reenviado|doorgestuurd).*:$", re.I)
_FORWARD = re.compile(r"forward|\bfwd?:|weitergeleit|\bwg:|transféré|réexpédié|reenviado|doorgestuurd", re.I)
_REPLY_PREFIX = re.compile(r"(?:(?:re|aw|fwd?|wg|tr|rv): *)+", re.I)
# In a mail whose line breaks were lost.
_INLINE = re.compile(
    r"(?<!\S)(?:(?:On|Am) [^\n:]{0,40}\d[^\n]{0,160}? (?:wrote|schrieb [^\n:]{1,100}):(?= \S)"
    r"|--++ ?(?:Original [Mm]essage|Ursprüngliche Nachricht) ?--++(?= ?\S)|From: [^\n:]{1,100} Sent: "
    r"|\W{0,9}(?i:(?:please )?(?:type your )?reply above this line)\W*$)"
)
# A note that only points at what is forwarded is made of these words.
_POINTING = re.compile(
    r"an?|any|at|attached|below|can|check|could|customer|e?mail|following|for|forward(?:ed|ing)?|from|fyi|handle|have"
    r"|help|ideas|info(?:rmation)?|into|it|look|message|of|one|our|over|please|pls|see|take|the|this|thoughts|to|with"
    r"|your?|anbei|bitte|das|der|die|dich|dies|du|euch|ihr|kannst|kenntnis|können|kunden|kümmern|nachricht|prüfen|sie"
    r"|siehe|unten|vom|weitergeleitet|z|k|zk|zur|advise|assist|update|on|urgent|asap|adding|cc|helpdesk|support|team|dringend"
)
_FOR_SOMEONE = re.compile(r"(?:for|from|für|von) [A-Z]\w+")
_THANKS = re.compile(r"(?:many )?thank|cheers|danke|vielen dank", re.I)


def earlier_messages(text: str, start: int) -> Iterator[Edit]:
    """Cut all but the sender's lines, from `start` on. If those say nothing, the message that they pass on is read."""
    if not any(map(text.__contains__, ":\n>")):
        return
    is_forward = bool(_FORWARD.match(text))
    if prefix := _REPLY_PREFIX.match(text):
        yield *prefix.span(), ""
        start = max(start, prefix.end())
    lines, notes = lines_of(text, start), list[Line]()
    for _ in range(_DEEPEST):
        by_sender, earlier = _divided(lines)
        is_forward |= any(_FORWARD.search(line.text[:_WIDTH]) for line in earlier[:_WINDOW])
        if not earlier or _says_enough(by_sender, is_forward):
            lines = by_sender
            break
        notes += [] if _only_points(note := message_of(by_sender)) else note
        lines, is_forward = _unwrapped(earlier), False
    yield from keeping(text, start, [*notes, *lines] or lines_of(text, start))


def _divided(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """Divide lines into the sender's and those of earlier messages.

    An answer below or between quoted lines is the sender's too, and so is a bare quotation that it opens with.
    """
    pasted = len(list(takewhile(lambda line: line.text.startswith(">"), lines)))
    if 0 < pasted <= _MOST_PASTED and pasted < len(lines):
        lines = [*(line.after(1) for line in lines[:pasted] if line.text != ">"), *lines[pasted:]]
    by_sender, earlier, tested, introduced = list[Line](), list[Line](), 0, 0
    for place, line in enumerate(lines):
        if line.text.startswith(">") or place < introduced:
            earlier.append(line)
        elif inline := _INLINE.search(line.text):
            by_sender, earlier = (
                [*by_sender, line.before(inline.start())],
                [*earlier, line.after(inline.end()), *lines[place + 1 :]],
            )
            return [line for line in by_sender if line.text], [line for line in earlier if line.text]
        elif tested < _MOST_TESTED and _MIGHT_START.match(line.text):
            tested, length = tested + 1, _introduction_length(lines[place : place + _WINDOW])
            introduced = place + length
            if length and not any(after.text.startswith(">") for after in lines[introduced:][:1]):
                return by_sender, [*earlier, *lines[place:]]
            (earlier if length else by_sender).append(line)
        else:
            by_sender.append(line)
    return by_sender, earlier


def _introduction_length(window: Sequence[Line]) -> int:
    """How many of these lines introduce an earlier message, as "On Monday, Sam wrote:" does. 0 if the first doesn't."""
    first = window[0].text
    if _HEADER.match(first):
        parsed = quotequail.unwrap("\n".join(line.text[:_WIDTH] for line in window)) or {}
        return int(
            "text_top" not in parsed
            and "from" in parsed
            and ("@" in parsed["from"] or {"subject", "date"} <= parsed.keys())
        )
    if not first.strip("_"):  # Outlook's rule, which people also draw above their names
        return int(len(window) > 1 and bool(_HEADER.match(window[1].text)))
    for length in range(1, min(2, len(window)) + 1):
        lines = [line.text for line in window[:length]]
        if lines[-1][-1] in ":->" and sum(map(len, lines)) <= _WIDTH and not lines[-1].startswith("> "):
            joined = " ".join(lines)
            quotes = any(line.text.startswith(">") for line in window[length:][:1])
            is_evident = quotes or _MARKER.match(joined) or re.search(r"\d|@", joined)  # unlike "On the form I wrote:"
            if (
                is_evident
                and len(quotequail.quote(joined)) > 1
                and (length == 1 or not _introduction_length(window[1:2]))
            ):
                return length
    return 0


def _says_enough(by_sender: Sequence[Line], is_forward: bool) -> bool:
    """Whether the sender's lines can be read without the earlier message.

    A reply may be a bare "Thanks". A note on a forward is read with what it passes on, unless it is long.
    """
    message = message_of(by_sender)
    if is_forward:
        return sum(len(line.text.split()) for line in message) > _LONGEST_NOTE
    return not _only_points(message) or (not message and any(_THANKS.match(line.text) for line in by_sender))


def _only_points(note: Sequence[Line]) -> bool:
    """Whether a note only points at what is forwarded, as "FYI, see below" does."""
    words = (
        word for line in note for word in re.findall(r"\w+|[^\0-\x7f]", _FOR_SOMEONE.sub("", line.text).casefold())
    )
    return all(map(_POINTING.fullmatch, words))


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
