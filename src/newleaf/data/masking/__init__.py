"""Hide personal details and secrets in a text before it is stored."""

from newleaf.data.masking.masker import Masker

__all__ = ["Masker"]
