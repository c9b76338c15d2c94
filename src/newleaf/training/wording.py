"""How far an answer must rest on its wording, where the encoder finds even meaningless input familiar."""

import heapq
import math
import zlib
from collections.abc import Sequence

import numpy as np

from newleaf.model.calibration import Calibration
from newleaf.model.features import Features
from newleaf.model.heads import Heads
from newleaf.model.scoring import worded_share
from newleaf.training.calibrate import HeldOut

_LONE_WORDS = "marble tomorrow although seldom river because anyhow somewhere often seven however this walk whose then"
_OTHER_LETTERS = str.maketrans("aeioubdfgklmnprstvh", "iouaeklmnprstvhbdfg")
_SCRAMBLED = 24  # texts
_OF_A_LONE_WORD, _MOST_OF_A_TEXT = 0.15, 0.35  # shares of a logit


def meaningless_inputs(texts: Sequence[str]) -> list[Sequence[str]]:
    """Two lists of inputs that fit no class: lone words, and some of these texts with their letters swapped."""
    longer = {text[:200].lower() for text in texts if " " in text}
    some = heapq.nsmallest(_SCRAMBLED, longer, key=lambda text: (zlib.crc32(text.encode()), text))  # a grow keeps most
    scrambled = (text.translate(_OTHER_LETTERS) for text in some)
    return [_LONE_WORDS.split(), [text for text in scrambled if text.isascii()]]


def wording_needed(
    served: Heads,
    meaningless: Sequence[Features | None],
    parts: Sequence[HeldOut],
    calibration: Calibration,
    reject_share: float,
) -> list[list[float]]:
    """The value for `Calibration.wording_needed`.

    The share that it asks of longer texts fails only about half a `reject_share` of the held-out examples.
    """
    if not meaningless:
        return []
    of_words, of_texts = (
        _reached_by_few(served, inputs) if inputs else calibration.unknown_below for inputs in meaningless
    )
    shares = []
    for part in parts if of_texts > calibration.unknown_below else ():
        familiarity = part.heads.familiarity.score(part.features.embeddings, logits := part.logits())
        is_asked = (calibration.unknown_below <= familiarity) & (familiarity < of_texts)
        is_asked &= [" " in text.text for text in part.features.texts]
        shares += np.where(is_asked, worded_share(part.heads, part.features.ngrams, logits), np.inf).tolist()
    lost = len(shares) * reject_share / 2 + 2 * math.sqrt(len(shares) * reject_share)  # and what is uncertain about it
    least = sorted(shares)[min(int(lost), len(shares) - 1)] if shares else 0.0
    return [[min(of_words, calibration.doubtful_below), _OF_A_LONE_WORD], [of_texts, min(least, _MOST_OF_A_TEXT)]]


def _reached_by_few(served: Heads, inputs: Features) -> float:
    """A familiarity that few of these inputs reach. It goes by quartiles, since some may happen to fit a class."""
    familiarity = served.familiarity.score(inputs.embeddings, served.classifier.logits(inputs))
    low, middle, high = np.quantile(familiarity, [0.25, 0.5, 0.75])
    return float(middle + 1.5 * (high - low))
