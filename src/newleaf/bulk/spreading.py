"""Spread pieces over Ray's workers, and hand them back in order with their answers."""

import json
import logging
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import Any

from newleaf.bulk.reading import Piece
from newleaf.bulk.worker import Answer, Work, answer_piece
from newleaf.errors import NewleafError
from newleaf.model import Model

# Pieces go to Ray in rounds. A round is held in memory, and workers idle at its end, so it has many pieces for each.
ROUND_PIECES, _ROUND_BYTES = 1000, 200_000_000


def answered(pieces: Iterable[Piece], model: Model, work: Work) -> Generator[tuple[Piece, list[Answer]]]:
    import ray.data

    log = logging.getLogger("ray.data")
    level = log.level
    log.setLevel(logging.CRITICAL)  # it narrates every round, and a failure is raised anyway
    try:
        task = partial(answer_piece, model_ref=ray.put(model), work=work)
        for batch in _rounds(pieces):
            yield from _answer_round(batch, task)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1].rstrip(".")
        raise NewleafError(f"Ray failed: {cause}. On a cluster, every node needs this version of newleaf.") from error
    finally:
        log.setLevel(level)


def _answer_round(pieces: list[Piece], task: Any) -> Iterator[tuple[Piece, list[Answer]]]:
    import ray.data

    items = [{"number": number, "texts": json.dumps(piece.texts)} for number, piece in enumerate(pieces)]
    dataset = ray.data.from_items(items, override_num_blocks=len(items))
    dataset.context.enable_progress_bars = False
    dataset.context.execution_options.preserve_order = True
    for row in dataset.map(task).iter_rows():
        yield pieces[row["number"]], json.loads(row["answers"])


def _rounds(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch, size = list[Piece](), 0
    for piece in pieces:
        batch.append(piece)
        size += piece.size
        if len(batch) >= ROUND_PIECES or size >= _ROUND_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
