"""Hide personal details and secrets in a text before it is stored."""

from newleaf.data.masking.masker import Masker, unmasked_letters

__all__ = ["Masker", "unmasked_letters"]
