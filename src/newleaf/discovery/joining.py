"""Join the groups that are wordings of one class."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from newleaf.discovery.answers import Answers
from newleaf.discovery.graph import Graph, membership
from newleaf.discovery.space import Space, trust_in
from newleaf.model.vectors import Rows, unit

# From a logistic regression on pairs of groups in several data sets.
_DISTANCE_SAY, _LOGIT_SAY, _KNOWN_SAY, _WORDING_SAY, _LINK_SAY, _OFFSET = 2.4, 8.0, 3.8, 8.0, 6.4, 6.1
_TIGHTNESS, _TIGHTNESS_SAY = (0.66, 0.76), 2.5  # where classes are tight, as in images, groups must be more alike
# With no release there are no logits, and in a small inbox distances say little, so links must say more.
_SMALL_INBOX, _EXTRA_LINK_SAY, _USUAL_LINKS = (100, 300), 10, 0.41
_FEWEST_CLASSES = 5  # with fewer, unrelated inputs get like logits too
# With no classes to set the scale, an inbox of one sentence with changing numbers would be split by its digits.
_ONE_TEMPLATE, _SURE = 0.75, 100


class Joiner:
    """Rows are those of the graph."""

    def __init__(self, space: Space, pool: Rows, graph: Graph, answers: Answers) -> None:
        self.graph, self.centres = graph, space.centres
        self.offset = _OFFSET + np.interp(space.tightness, _TIGHTNESS, [0, _TIGHTNESS_SAY])
        self.extra_say = 0 if len(space.centres) else np.interp(graph.size, _SMALL_INBOX, [_EXTRA_LINK_SAY, 0])
        self.logit_say = _LOGIT_SAY * trust_in(len(space.centres)) * (len(space.centres) >= _FEWEST_CLASSES)
        # The mean of an inbox that is all one class is that class's own, and without it its halves look opposite.
        self.logits = unit(answers.logits - np.clip(1 - space.cohesion(pool), 0, 1) * answers.logits.mean(0))
        self.embeddings, self.unrelated = space.embeddings[pool], space.unrelated
        self.spelling = space.spelling(graph.points[: graph.size])

    def joined(self, groups: list[Rows]) -> list[Rows]:
        """Pair by pair, each with the one that it is most akin to."""
        while len(groups) > 1:
            kinship = self._kinship(groups)
            np.fill_diagonal(kinship, -np.inf)
            best = kinship.argmax(1)
            pairs = {one: other for one, other in enumerate(best) if best[other] == one and kinship[one, other] > 0}
            if not pairs:
                break
            alone = [rows for number, rows in enumerate(groups) if number not in pairs]
            groups = alone + [np.append(groups[one], groups[other]) for one, other in pairs.items() if one < other]
        return groups

    def _kinship(self, groups: list[Rows]) -> NDArray[np.floating]:
        """For each pair, roughly the log-odds that it is one class."""
        graph, sizes = self.graph, np.array(list(map(len, groups)), np.float32)
        mean = membership(groups, graph.size) / sizes[:, None]
        places, looks = mean @ graph.smoothed[: graph.size], unit(mean @ self.logits)
        distance, links = np.log((1.001 - places @ places.T) / graph.cut), np.sqrt(graph.links(groups))
        # Beside a known class, all groups get like logits, and classes are finer.
        to_known = (unit(mean @ graph.points[: graph.size]) @ self.centres.T).max(1, initial=0)
        return (
            self.logit_say * (looks @ looks.T)
            + (0 if len(self.centres) else _SURE * self._are_one_template(mean))
            + _WORDING_SAY * _own_wording(mean @ self.spelling, sizes)
            + _LINK_SAY * links
            + self.extra_say * (links - _USUAL_LINKS)
            - _DISTANCE_SAY * distance
            - _KNOWN_SAY * np.minimum.outer(to_known, to_known)
            - self.offset
        )

    def _are_one_template(self, mean: csr_array) -> NDArray[np.bool_]:
        meanings = mean @ self.embeddings
        return (meanings @ meanings.T - self.unrelated) / (1 - self.unrelated) > _ONE_TEMPLATE


def _own_wording(spellings: NDArray[np.floating], sizes: NDArray[np.floating]) -> NDArray[np.floating]:
    """How much more the smaller of each pair is spelt like itself than like the other.

    A group that only its spelling sets apart is a wording, not a class.
    """
    alike = spellings @ spellings.T
    within = np.maximum(0, (sizes * np.diag(alike) - 1) / (sizes - 1))
    smaller = np.where(sizes[:, None] < sizes, within[:, None], within)
    return (smaller + smaller.T) / 2 - alike
