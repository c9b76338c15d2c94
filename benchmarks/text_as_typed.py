"""Text as typed: typos, mail and forms around short requests, and real tickets read from their tables.

With --dev, the requests are rows held out of train and the tickets are cross-validated. The method was chosen on those.
The greetings, signatures and forms are model-written.
"""

import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import common
from sklearn.metrics import roc_auc_score

import newleaf
from newleaf import Example
from newleaf.preparing import AS_TYPED
from newleaf.preparing.preparer import STEPS

DEV_ROWS, POURED = 2500, 1000
HOSTILE = [
    *("a", " ", "\n", "<", "<a ", "<!--", "<style>", "<blockquote>\n", "&amp;", "```", "> ", "On 1 ", "Am 1 schrieb "),
    *("From: a\n", "a: ", "--\n", ". ", "Thanks,\n", "Ab Cd\n\n", ". this email ", "not ", "\u0301\u0316", "👍🏽", "ﾊﾟ"),
]
NAMES = "Ana Test", "Ben Sample", "Chris Example", "Dana Placeholder", "Eli Specimen"
DISCLAIMER = (
    "This email and any files sent with it are confidential and intended solely for the addressee. "
    "If you received it by mistake, please tell the sender and delete it."
)


def with_typos(text: str, chance: random.Random) -> str:
    """Two words of four letters or more get a swap, a dropped letter or a doubled one."""
    words = list(re.finditer(r"[^\W\d_]{4,}", text))
    for match in sorted(chance.sample(words, min(2, len(words))), key=lambda match: -match.start()):
        word, pair, at = match[0], chance.randrange(len(match[0]) - 1), chance.randrange(len(match[0]))
        swapped = word[:pair] + word[pair + 1] + word[pair] + word[pair + 2 :]
        typed = chance.choice([swapped, word[:at] + word[at + 1 :], word[: at + 1] + word[at:]])
        text = text[: match.start()] + typed + text[match.end() :]
    return text


def signed(text: str, chance: random.Random) -> str:
    name = chance.choice(NAMES)
    greeting = chance.choice(["Hi,", "Hello team,", "Dear Sir or Madam,", "Good morning", "Hi Support,"])
    card = f"{name}\nOffice Manager | Example Ltd\nTel +44 20 7946 0{chance.randrange(100, 999)}\nwww.example.com"
    endings = [
        f"Thanks,\n{name}",
        f"Kind regards,\n{card}",
        f"Best wishes\n{card}\n\n{DISCLAIMER}",
        f"-- \n{card}",
        card,
    ]
    return f"{greeting}\n\n{text}\n\n{chance.choice([*endings, 'Sent from my iPhone'])}"


def above_a_thread(others: Sequence[str], text: str, chance: random.Random) -> str:
    name, (first, second) = chance.choice(NAMES), chance.sample(others, 2)
    headers = f"From: {name} <a@example.com>\nSent: 4 March 2025 09:12\nTo: Support\nSubject: RE: {first}"
    threads = [
        f"On Tue, 4 Mar 2025 at 09:12, {name} <a@example.com> wrote:\n> {first}\n>\n> > {second}",
        f"-----Original Message-----\n{headers}\n\n{second}",
        f"{'_' * 32}\n{headers}\n\n{second}",
    ]
    return f"{text}\n\n{chance.choice(threads)}"


def in_a_form(text: str, chance: random.Random) -> str:
    number, browser = chance.randrange(10**5, 10**6), chance.choice(["Chrome on Windows", "Safari on iOS", "Firefox"])
    return (
        f"New enquiry from the contact form on our website.\nName: {chance.choice(NAMES)}\n"
        f"Customer number: {number}\nBrowser: {browser}\nMessage: {text}"
    )


def scored(model: newleaf.Model, rows: Sequence[Example], strays: Sequence[str], dress: Callable[..., str]) -> Any:
    """The share answered right, and the AUROC of novelty against out-of-scope queries in the same dress."""
    chance = random.Random(1)
    answers = model.predict([dress(text, chance) for text in [*(row.text for row in rows), *strays]])
    auroc = roc_auc_score([0] * len(rows) + [1] * len(strays), [answer.novelty for answer in answers])
    right = statistics.mean(answer.label == row.label for answer, row in zip(answers, rows, strict=False))
    return {"right": common.percent(right), "auroc": common.percent(auroc)}


def requests(data: Path, dev: bool, as_typed: bool) -> dict[str, Any]:
    ten = common.read(data, "train_10")
    given, chance = {example.text for example in ten}, random.Random(0)
    others = [example for example in common.read(data, "train") if example.text not in given]
    chance.shuffle(others)
    rows, traffic = others[:DEV_ROWS] if dev else common.read(data, "test"), [e.text for e in others[-POURED:]]
    strays = [e.text for e in common.read(data.parent / "clinc150", f"out_of_scope_{'dev' if dev else 'test'}")]
    german = [example.text for example in common.read(data.parent / "massive-de", "dev" if dev else "test")]
    dresses = {"clean": lambda text, _: text, "typos": with_typos, "signed": signed, "form, unseen": in_a_form}
    with common.scratch_project() as project:
        project.train(ten, as_typed=as_typed)
        model, dresses["thread"] = project.model(), partial(above_a_thread, traffic)
        results = {name: scored(model, rows, strays, dress) for name, dress in dresses.items()}
        results["german_unknown"] = common.percent(statistics.mean(a.label is None for a in model.predict(german)))
        project.discover([in_a_form(text, chance) if row % 3 == 0 else text for row, text in enumerate(traffic)])
        results["refused"] = project.grow().refused
        return results | {"form": scored(project.model(), rows, strays, in_a_form)}


def tickets(data: Path, dev: bool, as_typed: bool, tune: bool = False) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        (project := newleaf.Project(folder)).train(data / "train.csv", as_typed=as_typed, tune=tune)
        report = project.evaluate(cross_validate=True) if dev else project.evaluate(data / "test.csv")
        model = project.model()
        seconds = [seconds_of(model.predict, e.text) for e in newleaf.read_examples(data / "train.csv").examples]
    return {"macro_f1": common.percent(report.macro_f1), "mean_ms": round(1000 * statistics.mean(seconds[1:]), 1)}


def speed(data: Path) -> dict[str, Any]:
    """Each clean text is answered in turn with and without the stage. Then it prepares texts made to slow it."""
    with common.scratch_project() as project:
        project.train(common.read(data, "train_10"))
        (model := project.model()).predict("its first answer reads the encoder's files")
    models = {"as typed": replace(model, preparer=AS_TYPED), "prepared": model}
    milliseconds = {name: [] for name in models}
    for row, example in enumerate(common.read(data, "test")):
        for name in sorted(models, reverse=row % 2):
            milliseconds[name].append(1000 * seconds_of(models[name].predict, example.text))
    preparer, slowest = replace(model.preparer, steps=STEPS), {}
    for length in (20_000, 200_000):
        texts = [start + unit * (length // len(unit)) for unit in HOSTILE for start in ("", "Title\n\n<p>Hi,\n")]
        slowest[length] = round(max(seconds_of(preparer.prepare, text) for text in texts), 2)
    return {name: round(statistics.mean(times[1:]), 3) for name, times in milliseconds.items()} | {"hostile": slowest}


def seconds_of(work: Callable[[str], Any], text: str) -> float:
    started = time.perf_counter()
    work(text)
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options, runs = parser.parse_args(), {}
    for name in ("banking77", "clinc150", "issues-react", "issues-vscode"):
        protocol = tickets if name.startswith("issues") else requests
        run = partial(protocol, options.data / name, options.dev)
        runs |= {name: partial(run, False), f"{name}, as typed": partial(run, True)}
        runs |= {f"{name}, tuned": partial(run, False, True)} if protocol is tickets and not options.dev else {}
    runs["speed"] = partial(speed, options.data / "clinc150")
    common.run("text_as_typed_dev" if options.dev else "text_as_typed", runs, options.again)
