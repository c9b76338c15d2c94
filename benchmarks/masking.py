"""Masking: how often it changes a test text, what that costs in accuracy, and whether its time is linear."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import common

from newleaf.data.masking import Masker
from newleaf.data.text import MAX_CHARACTERS

# Texts made of one of these, repeated, keep a rule starting and failing.
AWKWARD = [
    *("a", "1", "1 ", "1,", "1111:", "one ", "a.", "a . ", "a dot ", "a@", "a @ ", "a at ", "%40", "aB1", "a/", "eyJ"),
    *(
        "password ",
        "password=",
        "password is ",
        'password: "',
        "pw1",
        "pw (((",
        "pin 1234 ",
        "exp 1/",
        "://a:",
        "curl ",
    ),
    *("-----BEGIN PRIVATE KEY-----", "sk-", "密码", "é\n"),
]


def on_data(folder: Path) -> dict[str, Any]:
    """`changed` lists every changed text, so that each can be judged. Training takes ten rows of each class."""
    masker, train, test = Masker(), common.read(folder, "train_10"), common.read(folder, "test")
    masked_train, masked_test = ([masker.example(example) for example in rows] for rows in (train, test))
    changed = [after.text for before, after in zip(test, masked_test, strict=True) if before.text != after.text]
    accuracy = {}
    for name, examples in [("as typed", train), ("masked", masked_train)]:
        with common.scratch_project() as project:
            project.train(examples)
            accuracy[f"trained {name}"] = common.percent(project.evaluate(test).accuracy)
            accuracy[f"trained {name}, asked masked"] = common.percent(project.evaluate(masked_test).accuracy)
    return {"rows": len(test), "changed": changed, "accuracy": accuracy}


def on_awkward_texts() -> dict[str, Any]:
    """Processor seconds for the slowest, at a tenth of the longest length and at the longest."""

    def seconds(part: str, length: int) -> float:
        text, started = "my password pin @ " + part * (length // len(part) - 20), time.process_time()
        Masker().input(text)
        return round(time.process_time() - started, 3)

    lengths = MAX_CHARACTERS // 10, MAX_CHARACTERS
    return {str(length): max((seconds(part, length), part) for part in AWKWARD) for length in lengths}


if __name__ == "__main__":
    options = common.parser(__doc__).parse_args()
    runs = {name: partial(on_data, options.data / name) for name in ("banking77", "clinc150")}
    common.run("masking", {**runs, "awkward texts": on_awkward_texts}, options.again)
