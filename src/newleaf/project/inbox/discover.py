"""Discover: add traffic to the inbox, and replace the candidates that were proposed from it."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from sqlite3 import Connection
from typing import Any

from newleaf.data import Example, Image, Input
from newleaf.data.formats.intake import ReadOptions
from newleaf.data.inputs import key_of, name_of
from newleaf.data.kinds import kind_of
from newleaf.data.language import foreign_share
from newleaf.data.masking import Masker
from newleaf.data.notebook import displayed
from newleaf.discovery.find import MAX_CLUSTERED
from newleaf.discovery.junk import may_be_foreign
from newleaf.discovery.trend import trend
from newleaf.discovery.weights import fitted_weights
from newleaf.errors import NewleafError
from newleaf.files import draft_folder
from newleaf.memory import seldom_collecting
from newleaf.model import Model
from newleaf.parallel import one_blas_thread
from newleaf.preparing import AS_TYPED
from newleaf.project import encoders
from newleaf.project.features import FeatureSource
from newleaf.project.inbox import record, review
from newleaf.project.inbox.ingest import Arrivals, Traffic
from newleaf.project.inbox.propose import Holdings, Method, Proposal, survey
from newleaf.project.inbox.review import Candidate
from newleaf.project.inbox.suggest import fill_slots
from newleaf.project.release.state import traffic_sample
from newleaf.settings import Settings, read_settings, write_settings
from newleaf.store import candidates, inbox, releases
from newleaf.store import examples as example_store
from newleaf.store.candidates import StoredCandidate
from newleaf.store.database import Database
from newleaf.training.preparer import untrained_preparer, with_templates

_LEAST_MENDED = 0.2  # a new class is accepted unattended only if this share of its traffic gets a better answer
_REPEATED_LISTED = 10
_SOME_FOREIGN = 0.035  # of new inputs: a little under the share that gets a note


@dataclass(frozen=True)
class Repeated:
    input: str
    frequency: int


@displayed(
    "inbox unknown",
    "candidates: id name size is_new nearest_label members",
    "corrections: id name size members",
    "repeated: input frequency",
    "notes",
)
@dataclass(frozen=True)
class Discovery:
    candidates: list[Candidate]
    corrections: list[Candidate]  # from the feedback endpoint; only a person accepts them
    accepted: bool
    inbox: int  # distinct inputs that are not yet examples
    unknown: int
    repeated: list[Repeated]  # unknown inputs that came more than once and are in no candidate
    notes: list[str]
    expired: list[str]  # recorded inputs that were deleted, or in a dry run would be

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@seldom_collecting()
def discover(
    database: Database,
    traffic: Sequence[Traffic],
    accept_all: bool,
    redact: bool,
    encoder: str | None,
    method: Method,
    options: ReadOptions,
    dry_run: bool,
) -> Discovery:
    with database.writing(create=bool(traffic) and not dry_run):
        with database.transaction() as db:
            live, arrivals = releases.live(db), Arrivals(inbox.sources_read(db))
            model = releases.load_model(database, db, live) if live else None
            entries, inbox_input = example_store.of_live(db), inbox.any_input(db)
        arrivals.kind = model.kind if model else kind_of(inbox_input) if inbox_input else None
        for item in traffic:
            arrivals.read(item, replace(options, fields=model.fields if model else ()))
        settings, inputs = read_settings(database.folder), [*arrivals.inputs, *filter(None, [inbox_input])]
        if dry_run:
            return _rehearse(database, arrivals, settings, redact)
        source = _feature_source(database, settings, model, encoder, inputs, arrivals.notes)
        with database.change() as db:
            arrivals.store(db, Masker(settings.redact), redact)
        expired = record.expire(database, settings)
        with database.transaction() as db:
            pending, earlier, counts = example_store.pending(db), candidates.listed(db), inbox.counts(db)
            sample, examples = traffic_sample(db), example_store.trained_on(entries)
            pending_checksum = example_store.pending_checksum(db)
        preparer, templates = with_templates(
            source.preparer, examples, sample, source.classifier(model) if model else None
        )
        source = replace(source, preparer=preparer)
        settled = {entry.example.key for entry in entries + pending}
        settled.update(key_of(given) for c in earlier.values() if c.state == "accepted" for given in c.inputs)
        waiting = {given: count for given, count in counts.items() if key_of(given) not in settled}
        basis = partial(_basis, live, pending_checksum, source, method)
        with database.transaction() as db:
            looked_at = inbox.looked_at(db, basis(earlier))
        trained = [entry for entry in entries if not entry.withheld]
        with one_blas_thread():
            surveyed = survey(source, Holdings(model, trained, pending, waiting, earlier, looked_at), method)
        with database.change() as db:
            inbox.mark_surveyed(db, counts.keys() - looked_at.keys())
            stored = _replace_proposals(db, surveyed.proposals, earlier)
            closed = {number: c for number, c in earlier.items() if c.state != "open"}
            inbox.set_looked_at(db, basis(closed | stored), surveyed.looked_at)
            shown = {number: c for number, c in stored.items() if c.origin != "feedback"}
            if accept_all:
                shown |= review.accept_unreviewed(db, {n: c for n, c in shown.items() if _is_safe_to_accept(c)})
        if accept_all:
            fill_slots(database, shown)
        if not source.encoder.kind.has_words:
            _draw_contact_sheets(database, stored)
    notes = arrivals.notes
    if expired:
        notes.append(f"Deleted {record.surplus_in_words(len(expired), settings)}.")
    texts = list(map(key_of, arrivals.given))
    is_english = model and model.encoder.spec.name == encoders.ENGLISH
    if is_english and texts and may_be_foreign(texts, preparer.speller, _SOME_FOREIGN):
        notes += encoders.english_only_note(foreign_share(texts), "new inputs")
    if surveyed.doubtful > MAX_CLUSTERED:
        notes.append(f"Of {surveyed.doubtful:,} doubtful inputs, at most {MAX_CLUSTERED:,} seeded the candidates.")
    if templates:
        notes.append(
            f"Looked past wording that unlike inputs share: {templates}. After the next grow, answers will too."
        )
    grouped = {given for c in stored.values() for given in c.inputs}
    repeated = [Repeated(name_of(i), n) for i, n in surveyed.unknown.most_common() if n > 1 and i not in grouped]
    return Discovery(
        [Candidate.of(database, number, c) for number, c in shown.items()],
        [Candidate.of(database, number, c) for number, c in stored.items() if c.origin == "feedback"],
        accept_all,
        surveyed.inputs,
        len(surveyed.unknown),
        repeated[:_REPEATED_LISTED],
        notes,
        list(map(name_of, expired)),
    )


def _rehearse(database: Database, arrivals: Arrivals, settings: Settings, redact: bool) -> Discovery:
    """Find what would expire once this traffic is in the inbox, and keep none of it."""
    with database.rehearsal() as db:
        arrivals.store(db, Masker(settings.redact), redact)
        expired = list(map(name_of, record.find_surplus(db, settings).values()))
        size = inbox.size(db).inputs - len(expired)
    return Discovery([], [], False, size, 0, [], arrivals.notes, expired)


def _feature_source(
    database: Database,
    settings: Settings,
    model: Model | None,
    encoder: str | None,
    inputs: Sequence[Input],
    notes: list[str],
) -> FeatureSource:
    """The live release's source of features or, with no release, that of the encoder which train would choose."""
    if model and encoder:
        raise NewleafError("This project has a release, whose encoder discover uses. train --encoder changes it.")
    if model:
        return FeatureSource.of(model, database.cache)
    if not inputs:
        raise NewleafError("There is no release and no traffic, so there is nothing to look through.")
    with database.transaction() as db:
        examples = [Example(given, None) for given in {*inputs, *inbox.counts(db)}]
    settings = settings.changed(encoder=encoder and encoders.setting_for(encoder, database.folder))
    choice = encoders.choose_for_train(database, settings, sorted(examples, key=lambda example: example.line))
    write_settings(database.folder, choice.settings)
    notes += choice.notes
    notes.append(f"{database.folder} has no release, so any group is a new class. Accept and grow to make one.")
    return FeatureSource(
        choice.encoder, AS_TYPED if settings.as_typed else untrained_preparer(examples), database.cache
    )


def _basis(
    live: int | None,
    pending_checksum: int,
    source: FeatureSource,
    method: Method,
    stored: Mapping[int, StoredCandidate],
) -> str:
    """A checksum of all that discover's result depends on, apart from the traffic.

    While it stays the same, the last look through the whole inbox stands, and only new inputs need a look.
    """
    decided = sorted((number, c.state, c.origin) for number, c in stored.items() if c.origin != "feedback")
    reading = source.encoder.spec, sorted(source.preparer.steps), source.preparer.templates.to_record()
    parts = live, pending_checksum, decided, reading, method, fitted_weights()
    return f"{zlib.crc32(ascii(parts).encode()):08x}"


def _is_safe_to_accept(candidate: StoredCandidate) -> bool:
    is_small_talk = candidate.is_new and candidate.mends < _LEAST_MENDED
    return review.is_likely(candidate.score) and not is_small_talk


def _replace_proposals(
    db: Connection, proposals: Sequence[Proposal], earlier: Mapping[int, StoredCandidate]
) -> dict[int, StoredCandidate]:
    """Store the proposals in place of the earlier ones, and return all the open candidates, the worthiest first."""
    proposed = {number for number, c in earlier.items() if (c.state, c.origin) == ("open", "discovery")}
    candidates.withdraw(db, proposed - {number for number, _ in proposals})
    for number, proposal in proposals:
        if proposal.merges:  # the rows of those examples may have expired
            inbox.add_unseen(db, proposal.inputs, recorded=True)
        if proposal is not earlier.get(number or 0):
            candidates.put(db, number or candidates.next_number(db), proposal)
    candidates.mark_shown(db)
    periods = inbox.by_period(db)
    for number in filter(None, periods):
        candidates.set_trend(db, number, trend(periods[number], periods[None]))
    return dict(sorted(candidates.listed(db, "open").items(), key=lambda item: -item[1].worth))


def _draw_contact_sheets(database: Database, stored: Mapping[int, StoredCandidate]) -> None:
    """Draw a picture of each candidate's images, in place of the sheets of the last discover."""
    from newleaf.discovery.sheet import contact_sheet

    with draft_folder(database.sheets) as draft:
        for number, candidate in stored.items():
            images = [given for given in candidate.inputs if isinstance(given, Image)]
            (draft / review.sheet_name(number)).write_bytes(contact_sheet(images))
