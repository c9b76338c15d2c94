"""An encoder and its heads: everything that predicting needs."""

from newleaf.model.model import Model
from newleaf.model.prediction import Guess, PredictedSlot, Prediction

__all__ = ["Guess", "Model", "PredictedSlot", "Prediction"]
