"""How people shorten words in a chat. Each is read in full if the project's language has the full word."""

_VERBS = "do does did is are was were has have had ca wo could should would"
_SHORT_FORMS = {
    "yes": "yup yep yea yeh yah",
    "no": "nope nah nay naw",
    "please": "pls plz plse pleez",
    "thanks": "thx thnx thanx thks tnx tks",
    "thank you": "ty tysm",
    "you": "u",
    "your": "ur",
    "because": "cuz coz bc bcoz",
    "message": "msg",
    "account": "acct",
    "password": "pwd pw",
    "tomorrow": "tmrw tmr",
    "about": "abt",
    "what": "wat wht",
    "i don't know": "idk",
    "do not": "donot dnt",
    "i'm": "im",
    "i've": "ive",
    **{f"{verb}n't": f"{verb}nt" for verb in _VERBS.split()},
    "nicht": "nich",
    "vielleicht": "vllt",
}
SHORTHAND = {short: full for full, forms in _SHORT_FORMS.items() for short in forms.split()}
# Only as a whole reply. Elsewhere these are letters.
REPLIES = {"y": "yes", "n": "no", "k": "ok", "kk": "ok", "j": "ja"}
