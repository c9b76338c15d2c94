"""What an encoder makes of its reference inputs, which belong to no class."""

from dataclasses import dataclass

import numpy as np

from newleaf.encoders.references import UNRELATED
from newleaf.model import Model
from newleaf.model.features import Features
from newleaf.vectors import mean_cosine


def warmed(model: Model) -> Model:
    """The model after one prediction, which makes it read the encoder's files."""
    model.predict(model.encoder.reference_inputs()[0])
    return model


@dataclass(frozen=True)
class ReferenceInputs:
    features: Features

    @property
    def unrelated(self) -> Features:
        return self.features.take(range(len(UNRELATED)))

    @property
    def spread(self) -> float:
        """The cosine distance between unrelated inputs: near 1 for some encoders, and 0.3 for others."""
        return float(np.clip(1 - mean_cosine(self.unrelated.embeddings), 0.02, 1))

    @property
    def embedding_scale(self) -> float:
        """The factor on embeddings that puts unrelated inputs equally far apart under every encoder."""
        return self.spread**-0.5
