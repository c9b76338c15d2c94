"""The two jobs: answer every row, or collect the unknown ones."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from newleaf import progress
from newleaf.bulk import reading, spreading, worker, writing
from newleaf.bulk.cluster import connected, require_ray
from newleaf.bulk.destination import new_output
from newleaf.bulk.pinning import pinned
from newleaf.bulk.unknowns import write_unknowns
from newleaf.data import FilePath
from newleaf.data.clock import Clock, Now
from newleaf.data.example import place
from newleaf.data.formats.intake import ReadOptions, TextColumn
from newleaf.data.formats.tickets import CUT, fields_in_words
from newleaf.data.notebook import displayed
from newleaf.data.text import listing
from newleaf.errors import NewleafError
from newleaf.settings import read_settings

_UNKNOWNS_FILE = "unknowns.jsonl"
_PROGRESS_STEPS = 1000  # progress is reported as a share of these, since the number of rows is not known ahead


@displayed("path release rows unknown skipped", "notes")
@dataclass
class Summary:
    path: str
    release: int
    rows: int = 0
    unknown: int = 0  # rows that were answered unknown, blank ones included
    skipped: int = 0  # rows that could not be answered
    collected: int | None = None  # distinct unknown and doubtful texts, where those were asked for
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def predict_files(
    model: FilePath,
    source: FilePath,
    destination: FilePath,
    *,
    text_column: TextColumn = None,
    release: int | None = None,
    address: str | None = None,
    now: Now = None,
    timezone: str | None = None,
) -> Summary:
    """Answer large files on Ray, and write each row with its prediction, in order. It needs the ray extra.

    Args:
        model: The folder of a project or an export.
        source: A Parquet or JSON Lines file, or a folder of them.
        destination: One that ends in .parquet or .jsonl is one file. Any other is a folder, with a file for each
            source file. It must be new.
        text_column: A column's name or number, or a list of those to join, the title first.
        release: By default, the one that is live when the job starts.
        address: The HOST:PORT of a Ray cluster's head. By default the job runs on this machine.
        now: The time that typed slots are resolved from. By default, when the job starts.
        timezone: As for `Model.predict`.

    Returns:
        The `path`, the `release`, how many `rows` there were, how many were `unknown` or `skipped`, and `notes`.

    Raises:
        NewleafError: Ray is missing or fails, the model takes images, or the source or the destination is wrong.

    Examples:
        >>> import newleaf, pathlib
        >>> examples = {"text": ["order a pizza", "will it rain"], "label": ["order", "weather"]}
        >>> _ = newleaf.Project("bot").train(examples, encoder="none")
        >>> _ = pathlib.Path("log.jsonl").write_text('{"text": "will it rain"}\\n{"text": "qzxv wkp"}')
        >>> newleaf.predict_files("bot", "log.jsonl", "answered.jsonl").rows
        2
    """
    work = partial(worker.predictions, clock=Clock.of(now, timezone).stopped())
    root = Path(source) if Path(source).is_dir() else Path(source).parent
    job = _Job(Path(model), Path(source), Path(destination), release)
    with job.running(work, text_column, address, writing.ADDED) as (draft, answered):
        if reading.is_table(draft):
            writing.write(draft, answered)
        else:
            for file, of_file in groupby(answered, lambda pair: pair[0].file):
                writing.write(draft / file.relative_to(root), of_file)
    return job.summary


def collect_unknowns(
    model: FilePath,
    source: FilePath,
    destination: FilePath,
    *,
    text_column: TextColumn = None,
    release: int | None = None,
    address: str | None = None,
) -> Summary:
    """Write the unknown and doubtful texts of large files, masked and each once with its count, for `discover`.

    `model`, `source`, `text_column`, `release` and `address` are as for `predict_files`, and so are the errors.

    Args:
        destination: A new .jsonl file, or a new folder.

    Returns:
        What `predict_files` does, with the number of distinct texts that were `collected`.

    Examples:
        >>> import newleaf, pathlib
        >>> examples = {"text": ["order a pizza", "will it rain"], "label": ["order", "weather"]}
        >>> _ = newleaf.Project("bot").train(examples, encoder="none")
        >>> _ = pathlib.Path("log.jsonl").write_text('{"text": "will it rain"}\\n{"text": "qzxv wkp"}')
        >>> newleaf.collect_unknowns("bot", "log.jsonl", "unknowns.jsonl").unknown
        1
    """
    if reading.is_parquet(Path(destination)):
        raise NewleafError("discover reads counts only from JSON Lines. Name a .jsonl file or a folder.")
    job = _Job(Path(model), Path(source), Path(destination), release)
    work = partial(worker.doubts, patterns=read_settings(Path(model)).redact)
    with job.running(work, text_column, address) as (draft, answered):
        job.summary.collected = write_unknowns(draft if reading.is_table(draft) else draft / _UNKNOWNS_FILE, answered)
    return job.summary


class _Job:
    """What both jobs share: the source's files, the model, and the summary."""

    def __init__(self, model: Path, source: Path, destination: Path, release: int | None) -> None:
        require_ray()
        self.destination = destination
        self.files, others = reading.files_at(source)
        self.model = pinned(model, release)
        self.summary = Summary(str(destination), self.model.release)
        if others:
            self.summary.notes.append(f"Not Parquet or JSON Lines, and so not read: {listing(others)}.")

    @contextmanager
    def running(
        self, work: worker.Work, column: TextColumn, address: str | None, reserved: Sequence[str] = ()
    ) -> Iterator[tuple[Path, writing.Answered]]:
        """Connect to Ray, and yield the path to write to and the pieces with their answers."""
        options = ReadOptions(text_column=column, fields=self.model.fields)
        with new_output(self.destination) as draft:
            # A wrong column should show now, not hours into the job.
            tickets = [next(reading.pieces_of(file, options, reserved)).ticket for file in self.files]
            joins = dict.fromkeys(fields_in_words(ticket, options) for ticket in tickets if len(ticket.names) > 1)
            self.summary.notes += [words[0].upper() + words[1:] for words in joins]
            pieces = chain.from_iterable(reading.pieces_of(file, options, reserved) for file in self.files)
            progress.report("Connecting to Ray" if address else "Starting Ray")
            with connected(address), closing(spreading.answered(pieces, self.model, work)) as answered:
                yield draft, self._counting(answered)

    def _counting(self, answered: writing.Answered) -> writing.Answered:
        """Pass the answered pieces on, while counting them into the summary and reporting progress."""
        summary, first_error, cut = self.summary, "", 0
        file_numbers = {file: index for index, file in enumerate(self.files)}
        progress.report("Predicting", 0, _PROGRESS_STEPS)
        for piece, answers in answered:
            errors = piece.errors
            if errors and not first_error:
                first_error = f"{place(str(piece.file), piece.numbers[min(errors)])}: {errors[min(errors)]}."
            summary.rows += len(answers)
            summary.skipped += len(errors)
            cut += piece.cut
            summary.unknown += sum(row["label"] is None for index, row in enumerate(answers) if index not in errors)
            done = int(_PROGRESS_STEPS * (file_numbers[piece.file] + piece.share) / len(file_numbers))
            progress.report("Predicting", done, _PROGRESS_STEPS)
            yield piece, answers
        if first_error and summary.skipped == summary.rows:
            raise NewleafError(f"No row could be answered. {first_error}")
        if cut:
            summary.notes.append(f"{CUT}: {cut:,}.")
        if first_error:
            summary.notes.append(f"Skipped {summary.skipped:,} of {summary.rows:,} rows. The first is {first_error}")
