"""Discovery on traffic that is unlike the examples: from the test split's writers, and then full of near copies."""

import random
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import common
import discovery

from newleaf import Example

OF_HIDDEN, OF_KNOWN, MOST_COPIES = 30, 15, 7
_OPENINGS = "hi,", "hello", "hey there,", "good morning,", "quick question:"
_CLOSINGS = "thanks", "thank you", "please", "asap", "cheers"


def near_copy(text: str, chooser: random.Random) -> str:
    at = chooser.randrange(len(text))
    return chooser.choice(
        [
            text[:at] + text[at + 1 :] or text,
            f"{chooser.choice(_OPENINGS)} {text}",
            f"{text} {chooser.choice(_CLOSINGS)}",
            f"{text} ticket {chooser.randrange(10_000, 100_000)}",
        ]
    )


def measure(data: Path, name: str, choice: int) -> dict[str, Any]:
    rows, chooser = defaultdict(list), random.Random(choice)
    for example in common.read(data / name, "test"):
        rows[example.label].append(example)
    hidden, traffic = discovery.hidden_among(sorted(rows), choice), common.read(data / "clinc150", "out_of_scope_dev")
    for label, own in rows.items():
        traffic += chooser.sample(own, min(len(own), OF_HIDDEN if label in hidden else OF_KNOWN))
    copies = [
        Example(near_copy(example.text, chooser), example.label)
        for example in traffic
        for _ in range(chooser.randint(0, MOST_COPIES))
    ]
    results = {}
    with common.scratch_project() as project:
        project.train([example for example in common.read(data / name, "train") if example.label not in hidden])
        for kind, whole in ("as written", traffic), ("near copies", traffic + copies):
            for variant, own in (kind, whole), (f"{kind}, quiet", [e for e in whole if e.label not in hidden]):
                with common.scratch_project(project) as copy:
                    results[variant] = discovery.discover(copy, own)
    return results


if __name__ == "__main__":
    options, names = common.parser(__doc__).parse_args(), ("clinc150", "banking77")
    runs = {f"{name} {n}": partial(measure, options.data, name, n) for name in names for n in discovery.CHOICES}
    common.run("drift", runs, options.again, workers=2)
