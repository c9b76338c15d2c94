"""From placed examples to a model and its twins."""

from collections.abc import Callable, Sequence

from newleaf.data import Term
from newleaf.model.confidence_rule import ConfidenceRule
from newleaf.model.lexicon import Lexicon
from newleaf.project.judging import AtHand, Contender
from newleaf.project.merging import TunedOn
from newleaf.project.workbench import Workbench
from newleaf.store.examples import Entry, trained_on
from newleaf.training.fit import Job, Lineage, fit_release
from newleaf.training.folds import twins_wanted
from newleaf.training.lexicon import slot_values


def fit(
    bench: Workbench,
    entries: Sequence[Entry],
    terms: Sequence[Term],
    number: int,
    *,
    parent: Lineage | None = None,
    twins: int | None = None,
    rule_for: Callable[[float], ConfidenceRule] | None = None,
) -> Contender:
    examples, settings, tuned_on = trained_on(entries), bench.settings, TunedOn(bench.encoder, entries)
    rule_for = rule_for or (lambda accuracy: ConfidenceRule(accuracy, settings.increment))
    job = Job(
        examples,
        Lexicon(terms, slot_values(examples)),
        [entry.fold for entry in entries if not entry.withheld],
        twins or twins_wanted(examples),
        {example for example in examples if example in tuned_on},
        bench.features([e.input for e in examples], with_tokens=any(example.slots for example in examples)),
        bench.probes(),
        settings.seed,
        settings.reject_share,
        rule_for if settings.unknown_rule == "cct" else None,
    )
    at_hand = AtHand(bench.encoder, examples, job.features)
    return Contender(*fit_release(job, bench.encoder, parent, number), entries, bench.cache, at_hand=at_hand)
