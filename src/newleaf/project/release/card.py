"""The model card that an export carries. It holds no example's text."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from newleaf.data import Example
from newleaf.model import Model
from newleaf.store.releases import Release


def model_card(name: str, model: Model, release: Release, examples: Sequence[Example]) -> str:
    settings, sizes = release.settings, Counter(example.label for example in examples)
    slots = sorted(
        {*(s.name for e in examples for s in e.learnable_slots()), *(t.slot for t in model.lexicon.terms)} - {""}
    )
    encoder, types = model.encoder.spec.name, model.lexicon.types
    threshold = f"about {settings['reject_share']:.1%} of input like the examples is called unknown"
    if (curve := model.calibration.traffic) and curve.floor is not None:
        threshold = "set by labelled traffic"
    if least := model.calibration.least_confidence:
        threshold += f", and whatever is less than {least:.0%} confident"
    facts = {
        "Takes": model.kind.name,
        "Made": f"{release.created}, by `newleaf {release.command}`"
        + (f" from release {release.parent}" if release.parent else ""),
        "Encoder": _escaped(PurePath(encoder).name if PurePath(encoder).is_absolute() else encoder)
        + f", revision {model.encoder.spec.revision[:12]}"
        + ", tuned" * bool(model.encoder.spec.tuned_from),
        "Examples": f"{len(examples):,}, of which {sizes[None]:,} fit no class and "
        f"{sum(not example.reviewed for example in examples):,} have a label that no person reviewed",
        "Self-trained on": f"{release.self_labelled:,} unlabelled inputs",
        "Slots": ", ".join(_escaped(s) + (f" ({types[s]})" if s in types else "") for s in slots) or "none",
        "Unknown": threshold if settings["unknown_rule"] == "calibrated" else "by the confidence-threshold rule",
        "Gate": release.gate["verdict"],
    }
    scores = [
        f"| {c['name']} | {c['examples']:,} | {_share(c['overall_accuracy'])} | {_share(c['overall_slot_f1'])} |"
        for c in release.gate["comparisons"]
    ]
    remarks = [_escaped(damage["message"]) for damage in release.gate["damage"] + release.gate["excused"]]
    remarks += (
        [f"Too small to judge: {', '.join(map(_escaped, untested))}."] if (untested := release.gate["untested"]) else []
    )
    return "\n".join(
        [
            f"# {_escaped(name)}, release {release.release}\n",
            f"A newleaf classifier with {len(model.classes):,} classes. What fits none of them is unknown.\n",
            '```python\nimport newleaf\n\nanswer = newleaf.load("THIS_FOLDER").predict(your_input)\n```\n',
            "| | |\n|---|---|",
            *(f"| {fact} | {value} |" for fact, value in facts.items()),
            "\n## Scores\n\nOn examples that the scored heads never saw, with unknown counted as wrong.\n",
            "| Examples | Count | Accuracy | Slot F1 |\n|---|---|---|---|",
            *scores,
            "\n## Limits\n",
            *(f"- {remark}" for remark in remarks),
            "- Traffic that differs from the examples scores lower, and is called unknown more often.",
            "- This folder holds no example, but their embeddings, hashes of their words, the words of slots that have "
            "values, and any terms.",
            "- The encoder has its own licence.",
            "\n## Classes\n\n| Class | Examples |\n|---|---|",
            *(f"| {_escaped(label)} | {sizes[label]:,} |" for label in model.classes),
            "",
        ]
    )


def _escaped(text: str) -> str:
    """Escape a text so that Markdown shows just its characters. An underscore inside a word is safe as it is."""
    return re.sub(r"[\\`*\[\]<>|&~!#$@:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"[\s\x00-\x1f]", " ", text))


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"
