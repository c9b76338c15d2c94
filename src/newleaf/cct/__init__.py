"""Leo and Kalita's classification confidence threshold, for any PyTorch classifier with a linear output layer."""

from newleaf.cct.calibrated import CalibratedRule
from newleaf.cct.learner import UNKNOWN, Learner, Round
from newleaf.cct.network import Training, descend, fit, output_layer, outputs, read
from newleaf.cct.nodes import add_nodes, prime
from newleaf.cct.scoring import ila, match_classes
from newleaf.discovery.spectral import spectral_clusters
from newleaf.model.confidence_rule import ConfidenceRule

__all__ = [
    "UNKNOWN",
    "CalibratedRule",
    "ConfidenceRule",
    "Learner",
    "Round",
    "Training",
    "add_nodes",
    "descend",
    "fit",
    "ila",
    "match_classes",
    "output_layer",
    "outputs",
    "prime",
    "read",
    "spectral_clusters",
]
