"""One graph of nearest neighbours over the traffic and some labelled examples, which are its anchors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from newleaf.discovery.inputs import Answers, Classes, Inputs
from newleaf.discovery.placed import PlacedAnchors
from newleaf.discovery.space import Space
from newleaf.discovery.weights import Settings, trust_in
from newleaf.model.features import Features
from newleaf.neighbours import nearest
from newleaf.parallel import on_all_cores
from newleaf.vectors import Rows, Vectors, mean_cosine, rows_by_number, unit

_AT_ONCE, _COLUMNS_AT_ONCE = 256, 64
_ONE_SIDED = 0.2  # the weight of a link that the neighbour does not return
_KEPT = 0.1  # the share of its own place that a point keeps when it is drawn towards its neighbours
_FEWEST_LINKED, _MOST_LINKED_SHARE = 4, 0.1  # with links to a larger share of all points, a small graph would blur


@dataclass(frozen=True)
class Graph:
    """The first `size` points are traffic, and the rest are anchors."""

    size: int
    answers: Answers  # to that traffic
    classes: Classes
    anchor_classes: Rows
    space: Space
    points: Vectors
    votes: csr_array  # for each point, the weight of each neighbour's vote on its group
    links: csr_array  # for each point, weights of its closest neighbours that add up to 1
    smoothed: Vectors  # each point drawn along its links, so that a class's wordings come together
    resemblance: Vectors  # a point times this has a score for each known class that people labelled
    embeddings: Vectors  # as the encoder gave them
    unrelated: float  # the cosine of embeddings from different classes
    related: float  # how much higher it is within a typical class
    tightness: float  # the cosine of two points of a typical class


def place_anchors(space: Space, anchors: Features, settings: Settings) -> PlacedAnchors:
    points = space.place(anchors)
    return PlacedAnchors(space, points, anchors.embeddings, nearest(points, settings.voters))


def build_graph(
    inputs: Inputs, rows: Rows, added: Features, space: Space, placed: PlacedAnchors | None, settings: Settings
) -> Graph:
    """Build the graph of these rows of the traffic and all the anchors.

    `added` has the features of those rows, and then of any anchors that are not yet `placed`.
    """
    points, embeddings = space.place(added), added.embeddings
    if placed:
        points = np.vstack([points[: len(rows)], placed.points, points[len(rows) :]])
        embeddings = np.vstack([embeddings[: len(rows)], placed.embeddings, embeddings[len(rows) :]])
    count = int(np.clip(len(points) - 1, 1, settings.voters))
    neighbours, cosines = nearest(points, count, placed.neighbours if placed else None, len(rows))
    linked = int(np.clip(_MOST_LINKED_SHARE * len(points), _FEWEST_LINKED, settings.linked))
    links = _links(neighbours[:, :linked], cosines[:, :linked])

    known = [len(rows) + of for of in rows_by_number(inputs.anchor_classes, inputs.classes.known) if len(of) > 1]
    unrelated = min(mean_cosine(inputs.unrelated), mean_cosine(embeddings))
    if len(known) > 1:  # the classes of one domain all have something in common
        between_classes = mean_cosine(np.array([embeddings[of].mean(0) for of in known]))
        unrelated += trust_in(len(known)) * (between_classes - unrelated)

    def within_a_class(vectors: Vectors, floor: float) -> float:
        """How far a typical class's mean cosine is above `floor`. With few classes, it leans on a default."""
        usual, trust = settings.usual_cohesion * (1 - floor), trust_in(len(known))
        measured = float(np.median([mean_cosine(vectors[of]) - floor for of in known] or 0))
        return max(trust * measured + (1 - trust) * usual, 1e-6)

    return Graph(
        len(rows),
        inputs.answers.take(rows),
        inputs.classes,
        inputs.anchor_classes,
        space,
        points,
        votes_of(points, neighbours, cosines, settings),
        links,
        unit(_smoothed(points, links, settings.smoothing_steps)),
        _resemblance(points[len(rows) :], inputs.anchor_classes, inputs.classes),
        embeddings,
        unrelated,
        within_a_class(embeddings, unrelated),
        within_a_class(points, 0),
    )


def votes_of(points: Vectors, neighbours: Rows, cosines: Vectors, settings: Settings) -> csr_array:
    """The weights with which kernel ridge regression on its neighbours would predict anything about each input.

    Neighbours that are much alike share one vote between them, and one that only echoes a nearer one has none.
    """
    ridge = settings.ridge * np.eye(neighbours.shape[1], dtype=np.float32)

    def weights_from(start: int) -> Vectors:
        around, to_input = points[neighbours[start : start + _AT_ONCE]], cosines[start : start + _AT_ONCE, :, None]
        return np.linalg.solve(np.exp(around @ around.mT - 1) + ridge, np.exp(to_input - 1))[:, :, 0]

    weights = list(on_all_cores(weights_from, range(0, len(neighbours), _AT_ONCE)))
    return _matrix(neighbours, np.vstack(weights), len(points))


def _smoothed(points: Vectors, links: csr_array, steps: int) -> Vectors:
    pull, smoothed = (1 - _KEPT) * links, np.empty_like(points)

    def smooth(start: int) -> None:
        """Smooth a few columns, which stay in the processor's cache."""
        part = np.ascontiguousarray(points[:, start : start + _COLUMNS_AT_ONCE])
        kept = _KEPT * part
        for _ in range(steps):
            part = pull @ part
            part += kept
        smoothed[:, start : start + _COLUMNS_AT_ONCE] = part

    list(on_all_cores(smooth, range(0, points.shape[1], _COLUMNS_AT_ONCE)))
    return smoothed


def _resemblance(anchors: Vectors, numbers: Rows, classes: Classes) -> Vectors:
    """Ridge regression from the anchors to their classes, except machine-made ones, which may be half of a true one."""
    trusted = np.flatnonzero(~classes.machine_made[: classes.known])
    is_used = np.isin(numbers, trusted)
    sums = csr_array(numbers[is_used] == trusted[:, None], dtype=np.float32) @ (used := anchors[is_used])
    centred = sums - sums.sum(0) / max(1, len(trusted))
    return np.linalg.solve(used.T @ used + np.eye(anchors.shape[1]), centred.T).astype(np.float32)


def _links(neighbours: Rows, cosines: Vectors) -> csr_array:
    """The links between neighbours, weighted by cosine and scaled so that each point's add up to 1."""
    links = _matrix(neighbours, np.maximum(cosines, 0), len(neighbours))
    links = _ONE_SIDED * links + (1 - _ONE_SIDED) * links.minimum(links.T) + _KEPT * eye_array(len(neighbours))
    return (diags_array(1 / links.sum(1)) @ links).astype(np.float32)


def _matrix(neighbours: Rows, weights: Vectors, width: int) -> csr_array:
    starts = np.arange(len(neighbours) + 1) * neighbours.shape[1]
    return csr_array((weights.ravel(), neighbours.ravel(), starts), (len(neighbours), width))
