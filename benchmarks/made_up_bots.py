"""Bots with traffic that is unlike their examples, made from public data. Settings are chosen on these.

A team writes a few wordings of each class, so the examples are those most like three of its rows. The traffic is the
other rows, skewed, with typos and cut short, and about half of it comes from classes that the bot lacks.
"""

import random
from collections import defaultdict
from pathlib import Path

import common

from newleaf import Example

CLASSES, HIDDEN, ANCHORS = 22, 25, 3


def examples_and_halves(data: Path, name: str, seed: int | None) -> tuple[list[Example], list[Example], list[Example]]:
    """A bot's examples, and two halves of its traffic. With no seed it is a real one."""
    if seed is None:
        examples, traffic = common.read(data / name, "train"), common.read(data / name, "test")
    else:
        examples, traffic = made_up_bot(data, name, seed)
    random.Random(0).shuffle(traffic)
    return examples, traffic[: len(traffic) // 2], traffic[len(traffic) // 2 :]


def made_up_bot(data: Path, name: str, seed: int) -> tuple[list[Example], list[Example]]:
    """Its examples, and its traffic with the true labels. Only training rows and dev strays are used."""
    chance, rows = random.Random(f"{name} {seed}"), defaultdict(dict)
    for example in common.read(data / name, "train"):
        rows[example.label][example.key] = example.text
    labels = sorted(label for label, texts in rows.items() if len(texts) >= 60)
    chance.shuffle(labels)
    examples, spare = [], {label: chance.sample([*rows[label].values()], len(rows[label])) for label in labels}
    for label in labels[:CLASSES]:
        anchors = [set(text.lower().split()) for text in spare[label][:ANCHORS]]
        pool = sorted(spare[label][:60], key=lambda text: -max(overlap(text, anchor) for anchor in anchors))
        written = pool[: chance.choice([6, 10, 14, 20, 30])]
        examples += [Example(text, label) for text in written]
        spare[label] = [text for text in spare[label] if text not in written]
    size, outside = chance.choice([400, 700, 1000]), chance.uniform(0.3, 0.6)
    traffic = skewed(labels[:CLASSES], spare, size * (1 - outside))
    traffic += [(text, None) for text, _ in skewed(labels[CLASSES:][:HIDDEN], spare, size * outside * 0.85)]
    strays = chance.sample(common.read(data / "clinc150", "out_of_scope_dev"), round(size * outside * 0.15))
    traffic += [(stray.text, None) for stray in strays]
    return examples, [Example(as_typed(text, chance), label) for text, label in traffic]


def overlap(text: str, anchor: set[str]) -> float:
    words = set(text.lower().split())
    return len(words & anchor) / len(words | anchor)


def skewed(labels: list[str], texts: dict[str, list[str]], total: float) -> list[tuple[str, str | None]]:
    shares = [1 / (rank + 2) for rank in range(len(labels))]
    counts = (round(total * share / sum(shares)) for share in shares)
    return [(text, label) for label, count in zip(labels, counts, strict=True) for text in texts[label][:count]]


def as_typed(text: str, chance: random.Random) -> str:
    words = text.split()
    if chance.random() < 0.3:
        words = [word for word in words if len(word) > 3 or chance.random() < 0.3] or words
    if chance.random() < 0.35 and len(word := words[at := chance.randrange(len(words))]) > 3:
        cut = chance.randrange(1, len(word) - 1)
        words[at] = word[:cut] + word[cut + 1 :]
    return " ".join(words)
