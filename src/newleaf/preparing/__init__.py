"""The one stage that prepares a text for a model: for training, serving, discovery and the inbox alike."""

from newleaf.preparing.preparer import AS_TYPED, PreparedText, Preparer

__all__ = ["AS_TYPED", "PreparedText", "Preparer"]
