"""A map of the inbox among the known classes."""

from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Literal

import numpy as np

from newleaf.data.inputs import name_of
from newleaf.data.text import shortened
from newleaf.discovery.layout import lay_out
from newleaf.model import Model
from newleaf.parallel import one_blas_thread
from newleaf.project.features import FeatureSource
from newleaf.store import candidates, inbox
from newleaf.store import examples as example_store
from newleaf.store.database import Database
from newleaf.vectors import unit

_CLASSES, _EXAMPLES_OF_EACH, _MEMBERS, _UNGROUPED = 300, 10, 500, 250  # at most


@dataclass(frozen=True)
class Point:
    kind: Literal["class", "input"]
    name: str
    candidate: str | None
    x: float
    y: float


@one_blas_thread()
def inbox_map(database: Database, model: Model) -> list[Point]:
    """Each class's centre, the most typical members of each open candidate, and the commonest other inputs."""
    with database.transaction() as db:
        known = example_store.inputs_by_label(db, model.release, _EXAMPLES_OF_EACH)
        still_open, ungrouped = candidates.listed(db, "open"), inbox.commonest_ungrouped(db, _UNGROUPED)
    by_rank = zip_longest(*([(f"c{number}", given) for given in c.inputs] for number, c in still_open.items()))
    traffic = [*islice(filter(None, chain.from_iterable(by_rank)), _MEMBERS), *((None, given) for given in ungrouped)]
    labels = [label for label in model.classes if label in known]
    inputs = [given for _, given in traffic] + [given for label in labels for given in known[label]]
    if not inputs:
        return []
    embeddings = FeatureSource.of(model, database.cache).features(inputs).embeddings
    arrived, *classes = np.split(embeddings, np.cumsum([len(traffic), *(len(known[label]) for label in labels)])[:-1])
    centres = unit(np.array([rows.mean(0) for rows in classes]).reshape(-1, embeddings.shape[1]))
    nearest = np.sort(np.argsort(-(centres @ arrived.T).max(1, initial=-1), kind="stable")[:_CLASSES])
    places = iter(lay_out(np.vstack([arrived, centres[nearest]])).round(4).tolist())
    points = [Point("input", shortened(name_of(given)), candidate, *next(places)) for candidate, given in traffic]
    return points + [Point("class", labels[number], None, *next(places)) for number in nearest]
