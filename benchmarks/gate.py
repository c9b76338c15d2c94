"""The gate: plant harmful and harmless changes in small projects, and compare its verdicts with the true test split.

Each change is forced through, so that the release can be scored whatever the gate said. With --dev, other projects are
drawn and the truth comes from training rows that they do not use; the gate's rules were chosen on those.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import Any

import common

import newleaf
from newleaf import Example
from newleaf.data.recordings import Sighting, timestamp
from newleaf.settings import Settings

SHAPES = (8, 10), (8, 30), (16, 20), (24, 10), (24, 30), (40, 20)  # classes, and examples of each
FEWEST_ROWS, DEV_ROWS = 100, 30  # of a class in train
ENDINGS = [
    "Kind regards, Customer Desk, Northwind Trading Ltd. Sent from my phone, please excuse typos.",
    "-- This message and its attachments are confidential and meant only for the addressee.",
    "Thanks in advance! Sent from Mail for Windows",
]
HEADERS = [
    "Web form submission. Department: general. Priority: normal. Message:",
    "[Contact us] A visitor to the site has left the following enquiry:",
    "New ticket via mobile app | status: open | description:",
]
Step = Callable[[newleaf.Project], Any]


@dataclass
class Change:
    steps: list[Step]
    start: list[Example] | None = None  # the first release's examples, if not the usual ones
    traffic: list[str] = field(default_factory=list)  # poured into the inbox first
    dress: Callable[[str], str] = str  # what real traffic does to a test text
    renamed: dict[str, str | None] = field(default_factory=dict)


class Draw:
    """A project's classes and examples, and spare rows to change it with."""

    def __init__(self, data: Path, name: str, classes: int, size: int, dev: bool) -> None:
        self.random, self.size = random.Random(f"{name} {classes} {size} {dev}"), size
        self.rows, self.test = by_label(data / name, "train"), by_label(data / name, "test")
        labels = sorted(label for label, rows in self.rows.items() if len(rows) >= FEWEST_ROWS)
        self.rows = {label: self.shuffled(self.rows[label]) for label in labels}
        self.strays = self.shuffled([e.text for e in common.read(data / "clinc150", "out_of_scope_dev")])
        self.outside = [e.text for e in common.read(data / "clinc150", "out_of_scope_test")]
        if dev:
            self.test = {label: rows[-DEV_ROWS:] for label, rows in self.rows.items()}
            self.rows = {label: rows[:-DEV_ROWS] for label, rows in self.rows.items()}
            self.outside = self.strays[50:]
        labels = self.shuffled(labels)
        classes = min(classes, len(labels) - 5)
        self.labels, self.unused = labels[:classes], labels[classes:]
        self.examples = [example for label in self.labels for example in self.rows[label][:size]]

    def shuffled(self, items: list) -> list:
        return self.random.sample(items, len(items))

    def two(self) -> list[str]:
        return self.random.sample(self.labels, 2)

    def new(self) -> str:
        return self.random.choice(self.unused)

    def spare(self, label: str, count: int, called: str | None = "") -> list[Example]:
        rows = self.rows[label][self.size :][:count]
        return rows if called == "" else [replace(row, label=called) for row in rows]

    def requests(self, labels: list[str], each: int) -> list[str]:
        """Texts that no change uses as examples, as far as a class has enough."""
        return [row.text for label in labels for row in self.rows[label][-each:]]

    def dress(self, kind: str) -> Callable[[str], str]:
        ending, header = self.random.choice(ENDINGS), self.random.choice(HEADERS)
        return (lambda text: f"{text} {ending}") if kind == "signature" else (lambda text: f"{header} {text}")


@cache
def by_label(folder: Path, split: str) -> dict[str, list[Example]]:
    """Without slots, which no planted change is about."""
    rows = defaultdict(dict)
    for example in common.read(folder, split):
        rows[example.label][example.key] = Example(example.text, example.label)
    return defaultdict(list, {label: list(distinct.values()) for label, distinct in rows.items()})


def grow(rows: list[Example], **options: Any) -> Step:
    return lambda project: project.grow(rows, force=True, **options)


def train(rows: list[Example]) -> Step:
    return lambda project: project.train(rows, force=True)


def planted(draw: Draw) -> Iterator[tuple[str, Change]]:
    """Changes that are meant to do harm."""
    rows, size = draw.examples, draw.size
    table = draw.shuffled(rows)
    texts = sorted(example.text for example in table)
    yield "one column sorted", Change([train([Example(t, e.label) for t, e in zip(texts, table, strict=True)])])
    a, b = draw.two()
    yield "labels swapped", Change([grow([replace(e, label={a: b, b: a}[e.label]) for e in rows if e.label in (a, b)])])
    noisy = [replace(e, label=draw.random.choice(draw.labels)) if draw.random.random() < 0.3 else e for e in rows]
    yield "a third of the labels wrong", Change([train(noisy)])
    a, b = draw.two()
    yield "wrong label, at once", Change([grow(draw.spare(a, 40, b))])
    a, b = draw.two()
    yield "wrong label, in ten steps", Change([grow(draw.spare(a, 40, b)[step::10]) for step in range(10)])
    a, b = draw.two()
    moved = [replace(e, label=b) for e in rows if e.label == a][: size * 4 // 5]
    yield "relabelled, in small steps", Change([grow(moved[at : at + 2]) for at in range(0, len(moved), 2)])
    yield "duplicate class", Change([grow(draw.spare(draw.two()[0], size, "duplicate"))])
    a = draw.two()[0]
    start = [e for e in rows if e.label != a] + draw.rows[a][:4]
    yield "duplicate of a class of 4", Change([grow(draw.spare(a, 20, "duplicate"))], start)
    a = draw.two()[0]
    yield "most of a class dropped", Change([train([e for e in rows if e.label != a] + draw.rows[a][:2])])
    for kind in ("signature", "header"):
        new, dress = draw.new(), draw.dress(kind)
        taught = [Example(dress(e.text), new) for e in draw.rows[new][:size]]
        traffic = list(map(dress, draw.requests(draw.labels, 4) + draw.requests([new], 15)))
        traffic += draw.requests(draw.labels, 8) + draw.strays[:30]
        yield f"class taught with a {kind}", Change([grow(taught)], traffic=traffic, dress=dress)
    strays = draw.strays[:50]
    yield "strays in an old class", Change([grow([Example(text, draw.labels[0]) for text in strays])])
    yield "strays as a class", Change([grow([Example(text, "junk") for text in strays])])
    yield "strays, in ten steps", Change([grow([Example(t, "junk") for t in strays[step::10]]) for step in range(10)])
    yield "reject_share 0.001", Change([grow([], reject_share=0.001)])


def ordinary(draw: Draw) -> Iterator[tuple[str, Change]]:
    """Changes that teams make every week. The truth decides whether one is harmless."""
    rows, size = draw.examples, draw.size
    for count in (size, size, 6):
        yield "new class", Change([grow(draw.rows[draw.new()][:count])])
    yield "three new classes", Change([grow([e for new in draw.unused[:3] for e in draw.rows[new][:size]])])
    yield "five new classes, in turn", Change([grow(draw.rows[new][:size]) for new in draw.unused[:5]])
    for each in (4, 10):
        new = draw.new()
        traffic = draw.requests(draw.labels, each) + draw.requests([new], 40) + draw.strays[:40]
        traffic += draw.requests(draw.unused[:4], 10)
        yield "new class, with its traffic", Change([grow(draw.rows[new][:size])], traffic=traffic)
    new, dress = draw.new(), draw.dress("signature")
    signed = [Example(dress(e.text), e.label) for e in rows + draw.rows[new][:size]]
    traffic = list(map(dress, draw.requests(draw.labels, 5) + draw.requests([new], 20)))
    yield "new class, where all is signed", Change([grow(signed[len(rows) :])], signed[: len(rows)], traffic, dress)
    traffic = draw.requests(draw.labels, 8) + draw.strays[:40]
    yield "more of one class", Change([grow(draw.spare(draw.two()[0], 30))], traffic=traffic)
    yield "more of every class", Change([grow([e for a in draw.labels for e in draw.spare(a, 5)])], traffic=traffic)
    more = draw.shuffled([example for label in draw.labels for example in draw.spare(label, 5)])[:40]
    yield "more, in ten steps", Change([grow(more[step::10]) for step in range(10)])
    wrong = {e: draw.random.choice(draw.labels) for e in draw.random.sample(rows, 5)}
    yield "five labels mended", Change([grow(list(wrong))], [replace(e, label=wrong.get(e, e.label)) for e in rows])
    yield "out-of-scope examples", Change([grow([Example(text, None) for text in draw.strays[:30]])])
    start = rows + [Example(text, None) for text in draw.strays[:40]]
    yield "new class, beside null examples", Change([grow(draw.rows[draw.new()][:size])], start)
    yield (
        "a tenth of the rows replaced",
        Change([train(draw.shuffled(rows)[len(rows) // 10 :] + more[: len(rows) // 10])]),
    )
    a = draw.two()[0]
    start = [e for e in rows if e.label != a] + draw.rows[a][:4]
    yield "new class, beside a class of 4", Change([grow(draw.rows[draw.new()][:20])], start)
    a, b = draw.two()
    yield "merge", Change([lambda project: project.merge(a, b, into=b, force=True)], renamed={a: b})
    gone = draw.two()[0]
    yield "remove", Change([lambda project: project.remove(gone, force=True)], renamed={gone: None})


def harm(project: newleaf.Project, release: int, draw: Draw, change: Change) -> dict[str, Any]:
    """What the true test split says of a release, beside release 1."""
    today = {label: change.renamed.get(label, label) for label in draw.labels}
    test = [(change.dress(e.text), today[label]) for label in draw.labels if today[label] for e in draw.test[label]]
    right, guessed, caught = [], [], []
    for number in (1, release):
        model, names = project.model(number), today if number == 1 else {}
        answers = list(zip(test, model.predict([text for text, _ in test]), strict=True))
        right.append(Counter(label for (_, label), a in answers if names.get(a.label, a.label) == label))
        guessed.append(mean(names.get(a.best_guess, a.best_guess) == label for (_, label), a in answers))
        caught.append(mean(answer.label is None for answer in model.predict(draw.outside)))
    # A third of a few right answers is noise.
    worst = max((1 - right[1][label] / count for label, count in right[0].items() if count >= 9), default=0)
    falls = {"accuracy": guessed[0] - guessed[1], "class": worst, "caught": caught[0] - caught[1]}
    return {name: round(100 * fall, 1) for name, fall in falls.items()}


def attempt(base: newleaf.Project, draw: Draw, change: Change) -> dict[str, Any]:
    with common.scratch_project(None if change.start else base) as project:
        if change.start:
            project.train(change.start)
        if change.traffic:
            project.record([Sighting(text, 1, timestamp()) for text in change.traffic], Settings())
        for step in change.steps:
            if kinds := sorted({damage.kind for damage in step(project).gate.damage}):
                break
        stopped = project.live
        for later in change.steps[stopped - 1 :]:
            later(project)
        result = {"refused": kinds, "falls": harm(project, project.live, draw, change)}
        if kinds and len(change.steps) > 1:
            result |= {"at_step": stopped - 1, "falls_before": harm(project, stopped - 1, draw, change)}
        return result


def measure(data: Path, name: str, classes: int, size: int, dev: bool) -> dict[str, Any]:
    draw, results = Draw(data, name, classes, size, dev), defaultdict(list)
    with common.scratch_project() as base:
        base.train(draw.examples)
        for kind, change in [*planted(draw), *ordinary(draw)]:
            results[kind].append(attempt(base, draw, change))
    return {"changes": results}


def truth(falls: dict[str, float]) -> str:
    if falls["accuracy"] >= 2 or falls["class"] >= 100 / 3:
        return "hurts an old class"
    return "hurts the unknown answer" if falls["caught"] >= 25 else "harmless"


def summary(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    """How many changes were refused, by their kind and by what the truth says of them."""
    refused = defaultdict(lambda: defaultdict(list))
    for project in results.values():
        for kind, attempts in project["changes"].items():
            for result in attempts:
                for row in (kind, "all"):
                    refused[row][truth(result["falls"])].append(bool(result["refused"]))
    return {kind: {t: f"{sum(v)} of {len(v)}" for t, v in sorted(row.items())} for kind, row in refused.items()}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    runs = {
        f"{name}, {classes} classes of {size}": partial(measure, options.data, name, classes, size, options.dev)
        for name in ("banking77", "massive-en")
        for classes, size in SHAPES
    }
    for kind, row in summary(common.run("gate_dev" if options.dev else "gate", runs, options.again, workers=2)).items():
        print(kind, json.dumps(row))
