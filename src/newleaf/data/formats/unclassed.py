"""The class of texts from a project that marked only spans."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from newleaf.data.example import Example
from newleaf.data.formats.intake import Intake
from newleaf.data.text import agreeing, listing

ONE_CLASS = "text"


def with_classes(
    examples: list[Example], earlier: Callable[[], Iterable[Example]] | None, intake: Intake
) -> list[Example]:
    """Give each text with spans and no class the label that it has elsewhere. With no classes, all keep ONE_CLASS."""
    if not intake.unclassed:
        return examples
    files = listing(sorted(intake.unclassed))
    unclassed = [example for example in examples if example.source in intake.unclassed]
    others = [example for example in examples if example.source not in intake.unclassed]
    known = {example.key: example for example in (*(earlier() if earlier else ()), *others)}
    if {example.label for example in known.values()} <= {ONE_CLASS, None}:
        intake.notes.append(
            f"{files}: there are spans and no classes, so every text has the class {ONE_CLASS!r}. To give them "
            "classes, name a column with --label-column, or add a file that has the same texts with their labels."
        )
        return examples
    labelled = [
        replace(known[e.key], input=e.input, slots=e.slots, source=e.source, row=e.row)
        for e in unclassed
        if e.key in known and e.slots is not None
    ]
    taking = agreeing(len(labelled), "text takes the label that it has", "texts take the label that they have")
    intake.notes.append(
        f"{files}: there are spans and no classes. {taking} in other examples, "
        f"and the other {agreeing(len(unclassed) - len(labelled), 'is', 'are')} left out."
    )
    marked = {(example.key, example.label) for example in labelled}
    return [example for example in others if (example.key, example.label) not in marked] + labelled
