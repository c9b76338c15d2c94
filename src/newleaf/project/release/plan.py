"""Plan a release: pure functions from the project's state and a request to all that the release will hold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from newleaf.checking.finding import quoted
from newleaf.checking.notes import few_groups, label_slips, null_like_classes, oddities, scarce_slots
from newleaf.data import Example, Term
from newleaf.data.inputs import name_of
from newleaf.data.text import agreeing, excerpt, normalised
from newleaf.errors import NewleafError
from newleaf.evaluation.gate import UNKNOWN
from newleaf.preparing import AS_TYPED, Preparer
from newleaf.project.features import check_one_kind
from newleaf.project.release.changes import Changes, changes_between
from newleaf.project.release.entries import distinct, merge, merge_terms, place
from newleaf.project.release.fitted import FittedRelease
from newleaf.project.release.renames import NO_RENAMES, Step, follow, steps_between
from newleaf.project.release.request import Request
from newleaf.project.release.slot_types import check_types, with_earlier_types, with_types
from newleaf.project.release.state import ProjectState
from newleaf.settings import OF_TYPES, Settings
from newleaf.store.examples import EDITED, Entry, trained_on, with_pending
from newleaf.training.preparer import fit_preparer


@dataclass(frozen=True)
class Plan:
    command: str
    state: ProjectState
    request: Request
    settings: Settings
    entries: Sequence[Entry]
    terms: Sequence[Term]
    tests: Sequence[Example]
    changes: Changes
    baseline: FittedRelease | None  # what the gate compares with
    pending: Sequence[Entry]  # what goes on waiting for a grow
    notes: Sequence[str]
    arriving: Sequence[Example] = ()  # what a grow brings
    returned: Sequence[Entry] = ()  # what was pending, and goes back to its candidate

    @cached_property
    def _preparer_and_notes(self) -> tuple[Preparer, list[str]]:
        """Fit the preparer that the release will read texts with. Only a train forgets what the live one learnt."""
        live, examples, notes = self.state.live, trained_on(self.entries), list[str]()
        if self.settings.as_typed:
            return AS_TYPED, notes
        earlier = live.model.preparer if live and self.command != "train" else AS_TYPED
        classify = live.source.classifier(live.model) if live else None
        return fit_preparer(examples, self.terms, self.state.traffic, earlier, classify, notes, self._added), notes

    @property
    def _added(self) -> list[Example] | None:
        """The examples that a grow adds, if the live release has learnt from all the others and from nothing else."""
        state = self.state
        had_terms = any(release.changes["new_terms"] for release in state.descent)  # which may have been erased
        if not state.live or self.command != "grow" or state.is_stale or had_terms or self.terms:
            return None
        lines, examples = {example.line for example in state.live.trained_on}, trained_on(self.entries)
        added = [example for example in examples if example.line not in lines]
        return added if len(examples) - len(added) == len(lines) else None

    @property
    def preparer(self) -> Preparer:
        return self._preparer_and_notes[0]

    @property
    def preparer_notes(self) -> list[str]:
        return self._preparer_and_notes[1]

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that the release will read. Only a train forgets those of the live one."""
        live = self.state.live
        return self.request.fields or (live.model.fields if live and self.command != "train" else ())

    @property
    def changes_examples(self) -> bool:
        """Whether its examples or terms differ from the live release's, if only in which are traffic."""
        now, before = self.entries, self.state.entries
        if len(now) != len(before) or self.terms != self.state.terms:
            return True
        return any((a, a.example.traffic) != (b, b.example.traffic) for a, b in zip(now, before, strict=True))

    @property
    def changes_unknown(self) -> bool:
        """Whether unknown will mean something else than it does in the live release."""
        wanted, descent = Settings.meaning_of_unknown(self.settings.model_dump()), self.state.descent
        return bool(descent) and wanted != Settings.meaning_of_unknown(descent[-1].settings)

    @property
    def has_new_conditions(self) -> bool:
        """Whether the same examples would still make another release, as under other settings or after an erase."""
        tests, state = self.request.tests, self.state
        new_tests = tests is not None and set(tests) != set(_remembered_tests(state, state.entries, NO_RENAMES))
        was_self_trained = bool(state.descent) and state.descent[-1].settings.get("self_train", False)
        self_trains_anew = self.request.options.get("self_train") or self.settings.self_train != was_self_trained
        is_outdated = state.is_stale or state.has_forgotten or self._reads_anew or self._resolves_anew
        return new_tests or self.changes_unknown or is_outdated or bool(self_trains_anew)

    @property
    def _resolves_anew(self) -> bool:
        """Whether the settings of typed slots differ from the live release's."""
        wanted, descent = Settings.among(self.settings.model_dump(), OF_TYPES), self.state.descent
        return bool(descent) and wanted != Settings.among(descent[-1].settings, OF_TYPES)

    @property
    def _reads_anew(self) -> bool:
        """Whether a grow has templates to learn, or the setting as_typed was changed or asked for."""
        if not (live := self.state.live):
            return False
        was_as_typed = self.state.descent[-1].settings.get("as_typed", False)
        if self.settings.as_typed != was_as_typed or self.request.options.get("as_typed") is not None:
            return not self.preparer.reads_like(live.model.preparer)
        return self.command == "grow" and self.preparer.templates != live.model.preparer.templates


def plan_train(state: ProjectState, request: Request) -> Plan:
    """A release of the request's examples and no others."""
    exported, in_files = request.baseline, {example.key for example in request.examples}
    baseline = FittedRelease.exported(exported) if exported else state.live
    plan = _plan("train", state, request, distinct(map(Entry, request.examples)), request.terms, baseline)
    if exported and not plan.tests:
        raise NewleafError("A baseline is compared on a test set. Name one with --test.")
    if exported and not any(test.reviewed and test.label in exported.classes for test in plan.tests):
        raise NewleafError("No test example has a label that the baseline knows, so nothing can be compared.")
    _check_local_work(state, request)
    notes = [*plan.notes, *_note_on_deleted(state, request)]
    if pending := [entry for entry in state.pending if entry.example.key not in in_files]:
        waiting = agreeing(len(pending), "example", "examples")
        notes.append(f"The next grow will still add {waiting} from what was accepted or restored.")
    return replace(plan, pending=pending, notes=notes)


def plan_grow(state: ProjectState, request: Request) -> Plan:
    """The live release with what is pending and what the request brings. With no live one, a first release."""
    if not (state.live or state.pending):
        raise NewleafError("No release is live, and nothing was accepted. Run newleaf train, or discover and accept.")
    arriving = merge(state.pending, list(map(Entry, request.examples)))
    entries = merge(state.entries, arriving) if state.live else arriving
    plan = _plan("grow", state, request, entries, merge_terms(state.terms, request.terms), state.live)
    notes = [*plan.notes, *_note_on_deleted(state, request)]
    if state.settings.self_train and not (plan.settings.self_train or arriving or plan.changes_unknown):
        request = replace(request, force=True)  # the machine's labels can always be taken back
    return replace(plan, request=request, pending=[], notes=notes, arriving=[entry.example for entry in arriving])


def plan_edit(command: str, state: ProjectState, request: Request, entries: Sequence[Entry], step: Step) -> Plan:
    """The gate sees the live release as if it had had the same edit, so that only side effects count."""
    baseline = state.live and replace(state.live, entries=entries, renamed=step.renamed, removed=step.removed)
    return _plan(command, state, request, distinct(entries), state.terms, baseline, step)


def _plan(
    command: str,
    state: ProjectState,
    request: Request,
    entries: Sequence[Entry],
    terms: Sequence[Term],
    baseline: FittedRelease | None,
    step: Step = NO_RENAMES,
) -> Plan:
    settings = state.settings.changed(**with_earlier_types(request.options, state.settings))
    _check_kinds(state, request)
    if baseline and baseline.entries:  # a class whose last example was erased has gone on purpose
        emptied = set(baseline.model.classes) - {entry.example.label for entry in state.entries}
        baseline = replace(baseline, removed={*baseline.removed, *emptied}) if emptied else baseline
    if request.tests is None:
        tests = _remembered_tests(state, entries, step)
    else:
        tests = sorted(set(request.tests), key=lambda example: example.line)
    placed = place(entries, state.entries, tests)
    examples, notes = trained_on(placed), list(request.notes)
    if withheld := len(placed) - len(examples):
        sharing = agreeing(withheld, "example shares", "examples share")
        notes.append(f"{sharing} an input or group with the test set, and will not be trained on.")
    if all(example.label is None for example in examples):
        cause = "is in the test set" if withheld else "has a label"
        raise NewleafError(f"There is nothing to learn: {'every' if withheld else 'no'} example {cause}.")
    _check_allowed(request.allow, baseline)
    notes += oddities(request.examples or [entry.example for entry in state.pending])
    notes += label_slips(examples, tests) + few_groups(examples)
    notes += check_types(request.options.get("slot_types") or {}, examples, [*terms, *state.terms])
    terms = with_types(terms, settings.slot_types)
    notes += scarce_slots(examples, terms) if any(example.slots for example in request.examples) else []
    changes = changes_between(state.entries, placed)
    changes = replace(
        changes,
        new_classes=[label for label in changes.new_classes if label not in step.renamed.values()],
        new_terms=len(set(terms) - set(state.terms)),
        renamed=dict(step.renamed),
        removed=list(step.removed),
    )
    notes += null_like_classes(changes.new_classes)
    return Plan(command, state, request, settings, placed, terms, tests, changes, baseline, state.pending, notes)


def _remembered_tests(state: ProjectState, entries: Sequence[Entry], step: Step) -> list[Example]:
    """The stored test set under today's class names. It keeps its first labels, so a rollback undoes a rename too."""
    steps = [*steps_between(state.tests_descent, state.descent), step]
    return follow(state.tests, steps, {entry.example.label for entry in entries})


def _check_kinds(state: ProjectState, request: Request) -> None:
    if state.inbox_kind and not state.kind:
        inputs = (example.input for example in request.examples)
        state.inbox_kind.check(inputs, "This project, by its inbox,")
    check_one_kind([*request.examples, *(request.tests or ())], state.kind)


def _check_allowed(allow: Collection[str], baseline: FittedRelease | None) -> None:
    if baseline and allow and (missing := sorted(set(allow) - baseline.classes() - baseline.slot_names - {UNKNOWN})):
        raise NewleafError(f"--allow names {missing[0]!r}, which is no class or slot of the old release.")


def _check_local_work(state: ProjectState, request: Request) -> None:
    """Stop a train that would drop what was accepted or edited in the project, and is in none of the team's files."""
    labelled = {(example.key, example.label) for example in request.examples}
    in_files = {key for key, _ in labelled}
    latest = with_pending(state.entries, state.pending)
    dropped = [
        entry.example
        for entry in latest
        if (entry.candidate and entry.example.key not in in_files)
        or (entry.edited and (entry.example.key, entry.example.label) not in labelled)
    ]
    lost = list(dict.fromkeys(dropped + _marks_missing(latest, request.examples)))
    if lost and not request.force:
        work = f"the label {quoted(lost[0].label)}" if dropped else "the slots that were marked in it"
        raise NewleafError(
            f"{agreeing(len(lost), 'example that was', 'examples that were')} accepted or edited in this project "
            f"{'is' if len(lost) == 1 else 'are'} not in these files, such as "
            f"{excerpt(name_of(lost[0].input))} with {work}. Write them out with "
            "newleaf convert --new and put them in your files, in place of any old rows, or pass --force."
        )


def _marks_missing(entries: Sequence[Entry], in_files: Sequence[Example]) -> list[Example]:
    """The examples whose slots were set in the project, and that no row of the files marks alike."""
    # Only in an edit does the lack of any slot say that someone removed them.
    marked = [
        entry.example
        for entry in entries
        if entry.candidate and (entry.example.slots or (entry.candidate == EDITED and entry.example.slots == ()))
    ]
    keys = {example.key for example in marked}
    kept = {_marks(example) for example in in_files if example.key in keys}
    return [example for example in marked if _marks(example) not in kept]


def _marks(example: Example) -> tuple[object, ...]:
    """An example's key and slots, for comparing. Slots go by their words, since a file's spacing or case may differ."""
    slots = example.slots or ()
    return example.key, *((s.name, normalised(example.text[s.start : s.end]), s.role, s.group) for s in slots)


def _note_on_deleted(state: ProjectState, request: Request) -> list[str]:
    """A note on the examples that were deleted in the project, and that the request's files bring back."""
    back = {example.key for example in request.examples} & state.deleted
    if count := len(back and back - {entry.example.key for entry in state.entries}):
        deleted = agreeing(count, "example that was", "examples that were")
        return [f"These files bring back {deleted} deleted in this project."]
    return []
