"""Dates, times, numbers and the like: where they stand in a text, and what they mean.

Only a model with a typed slot imports this package.
"""

from newleaf.values.durations import Duration
from newleaf.values.finding import find
from newleaf.values.grammar import Context
from newleaf.values.moment import Moment
from newleaf.values.money import Money
from newleaf.values.reading import Value, as_json, read
from newleaf.values.words import VOCABULARY

__all__ = ["VOCABULARY", "Context", "Duration", "Moment", "Money", "Value", "as_json", "find", "read"]
