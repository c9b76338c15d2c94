"""Find the clauses of a text that negate a request, in English and German.

"Don't cancel my order" is one. "My card doesn't work" is a report, and is not.
"""

import re
from enum import IntFlag
from typing import NamedTuple


class Stance(IntFlag):
    """What a negated request asks for. A class's stance holds the kinds that it may answer."""

    DECLINES = 1  # "don't play music", which a class that stops or removes things may well mean
    KEEPS = 2  # "don't cancel my order", which such a class never means
    TAUGHT = 4  # of a class only: several of its examples are negated requests


class Negation(NamedTuple):
    stance: Stance
    negated: str  # the clauses that negate a request
    rest: str  # the other clauses; empty if the text says nothing else


# Not, never, nicht and the like. It starts at their n, which makes searching several times faster.
NEGATOR = re.compile(
    r"[nN](?i:'t|(?<=don)(?: ?t|ot)|(?<=dn)t|(?<=kein)\w*|(?<!\wn)(?:ot?|ever|ope|ah|ein|ichts?|ie))\b"
)
# Words that stop, remove or take back something.
UNDOING = re.compile(
    r"\b(?:cancel\w*|delet\w+|remov\w+|stop\w*|clos(?:e|ed|ing)|terminat\w+|unsubscrib\w+|block\w*|freez\w+|disabl\w+"
    r"|deactivat\w+|mute|off|end|clear|eras\w+|paus\w+|skip|quiet|silen\w+|return\w*|refund\w*|money back|void|rid"
    r"|\w*storn\w+|\w*lösch\w+|\w*kündig\w+|entfern\w+|stopp\w*|beend\w+|\w*sperr\w+|schließ\w+|abbestell\w+|abbrech\w+"
    r"|deaktivier\w+|ausschalt\w+|aus$|stumm\w*|\w*erstatt\w+|zurück\w*|rückgabe|widerruf\w*)\b",
    re.I,
)
_CLAUSE_END = re.compile(
    r"[.;:!?]+(?: |$)|(?<!nicht vor), (?!dass |(?:please|thanks|bitte)[.!]*$)| - | (?:but|because|aber|sondern|weil) "
    r"|(?<!\bso)(?<!\bthat) (?=i (?:just|only|want|need|would like)\b|it(?: is|'s) |ich (?:will|möchte|brauche) )"
)
_FILLER = (
    r"(?:please|pls|just|but|and|so|no|oh|ok|okay|actually|wait|kindly|hey|hi|hello|now|sorry|then|also|well|thanks"
    r"|thank you|after all|ich bitte (?:sie|euch|dich)|bitte|danke|nein|doch|ach|hallo|halt|moment|aber|und)"
)
_ONLY_FILLERS = re.compile(rf"(?:{_FILLER}\b\W*)*+$")
_DONT = r"(?:don[' ]?t|do ?not|dnt)"
# After these, "don't" has lost its "I", or asks for the very thing.
_NO_ORDER = (
    r"(?:forget|let me (?:forget|miss)|hesitate|know|understand|think|see|remember|recall|recogni[sz]e|have|get|got"
    r"|receive|mind|worry|like|believe|seem|feel|care|find|agree|own|work|you|i|we|they|really|even|yet|quite)\b"
)
_NO_WISH = r"to (?:forget|miss|be|lose|run|wait|pay|have|get charged|go over|risk)\b"
_ADVERB = r"(?:(?:really|actually|just|definitely|certainly|ever|even|still|absolutely) )?"
_ENGLISH = [
    rf"^(?:{_FILLER} ){{0,4}}(?:{_DONT} (?!{_NO_ORDER})(?!(?:want|need) {_NO_WISH})|no need\b|let'?s not )",
    r"\bno (?:intention|wish|plans?) (?:of|to)\b|^never \w+(?<!ed) .* again",
    rf"\b(?:i|we) {_ADVERB}(?:{_DONT}|no longer|won'?t|will not|would not|wouldn'?t) {_ADVERB}"
    rf"(?:want|wanna|need|be needing|wish|require|intend|plan to|like to)\b(?! {_NO_WISH})",
    rf"\b(?:i'?m|i am|we'?re|we are) {_ADVERB}(?:not|no longer) "
    r"(?:asking|looking|trying|interested|requesting|planning)\b",
    r"(?:\bwould|'d) (?:rather|prefer|like)(?: you| to)? (?:not|didn'?t)\b|\bdecided not to\b|\b(?:want|need) no\b",
    rf"\bplease (?:{_DONT} (?!{_NO_ORDER})|not |never |no )",
    rf"\byou {_DONT} (?:need|have) to\b|\b(?:there is|there's) no need\b",
    r"\b(?:want|need|ask|asking) you (?:not to|to not)\b|\bnot (?:needed|necessary|required|wanted)$",
    rf"\bsure (?:that )?you {_DONT} |^(?:can|could|would|will) you (?:please )?not ",
    r"\b(?:doesn'?t|does not) need \w+ing",
    rf"\b(?:didn'?t|did not|never) (?:ask|asked|mean|meant|want|wanted|request\w*)(?: \w+){{0,2}} {UNDOING.pattern}",
    rf"\b(?:should|must)(?:n'?t| not) (?:be )?{UNDOING.pattern}|^(?:no|not an?|kein\w*) {UNDOING.pattern}$",
    r"^no (?!thank|problem|way|worries)\w+(?: \w+){0,2},? (?:please|thanks|needed|necessary|required|wanted|for me)$",
]
_NICHT = r"\b(?:nichts?|nie|kein\w*)\b"
_GERMAN_WISH = re.compile(
    r"\b(?:will|wollen|möchte|möchten|brauche|brauchen|benötige|benötigen|wünsche|wünschen|soll|sollen|sollst)\b"
    rf"(?:(?!\b(?:warum|wieso|weshalb|ob|dass|wenn|was|wie|wissen)\b).)*?{_NICHT}"
    rf"|{_NICHT}.* (?:nötig|notwendig|erforderlich|gewünscht)$|\bnicht (?:nötig|notwendig|erforderlich|gewünscht|vor)\b"
    rf"|\bwollten? .*{_NICHT} {UNDOING.pattern}|\bnicht zu {UNDOING.pattern}|\bdoch nicht {UNDOING.pattern}"
    rf"|^{UNDOING.pattern} (?:mein\w*|den|die|das) .*{_NICHT}$"
)
_GERMAN_ORDER = re.compile(
    rf"\bbitte\b.*{_NICHT}|{_NICHT}.*\bbitte\b|\bnicht \w+ieren$|\bauf keinen fall\b"
    r"|^(?:doch )?nicht (?:\w+ ){0,3}(?!\w*ge|erhalten|bekommen|vorhanden|zufrieden)\w+e[lr]?n$"
    rf"|^(?!(?:ich|du|er|sie|es|wir|ihr|man|\w+t|mein\w*|der|die|das|leider|noch|immer) )\w+ "
    rf"(?:sie|mir|mich|uns|mein\w*|den|die|das|kein\w*)\b(?:.*{_NICHT}|(?<=kein)|(?<=keine)|(?<=keinen))"
)
_GERMAN_REPORT = re.compile(
    r"\b(?:ist|sind|bin|war|wird|wurde\w*|ha(?:b|be|t|ben|tte)|k[aö]nn\w*|konnte|geht|funktioniert|klappt|kommt?e?|lässt"
    r"|finde|sehe|weiß|verstehe|bekomme|kriege|erhalte|erreiche|kenne|warum|wieso|weshalb|ob|wenn|was|wie|wo|wann"
    r"|verg[ie]ss\w*|oder nicht)\b"
)
_NEGATED_ENGLISH = re.compile("|".join(_ENGLISH))
# "Don't play it so loud" negates only the degree, and not the request.
_OF_DEGREE = re.compile(r"\b(?:until|(?:so|too) (?:early|late|soon|fast|slow|loud|much|long)\w*)\b")
_LONGEST_TEXT, _LONGEST_CLAUSE, _FULL_LINE = 1500, 200, 60  # characters


def negation_in(text: str) -> Negation | None:
    """Split a text into the clauses that negate a request and the rest. None if no clause does."""
    if len(text) > _LONGEST_TEXT:
        return None
    # A short line ends a clause, as a subject does. A long one may only have been wrapped.
    text = "".join(line + (". " if len(line) < _FULL_LINE else " ") for line in text.lower().split("\n"))
    clauses = [clause for clause in _CLAUSE_END.split(text.strip()) if not _ONLY_FILLERS.match(clause)]
    if not (negated := [clause for clause in clauses if _negates_a_request(clause)]):
        return None
    stance = Stance.KEEPS if any(map(UNDOING.search, negated)) else Stance.DECLINES
    return Negation(stance, " ".join(negated), " ".join(clause for clause in clauses if clause not in negated))


def _negates_a_request(clause: str) -> bool:
    if len(clause) > _LONGEST_CLAUSE or not NEGATOR.search(clause) or _OF_DEGREE.search(clause):
        return False
    if _NEGATED_ENGLISH.search(clause) or _GERMAN_WISH.search(clause):
        return True
    return bool(_GERMAN_ORDER.search(clause)) and not _GERMAN_REPORT.search(clause)
