"""Answers as a data frame, of the library that the inputs came in."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Protocol

from newleaf.model.prediction import PredictedSlot, Prediction

_LIBRARIES = "pandas", "polars", "pyarrow", "datasets"


class Series(Protocol):
    """A column of pandas or Polars."""

    @property
    def to_frame(self) -> Any: ...


def library_of(given: object) -> str | None:
    """The library of a data frame or a column. None for anything else, such as a list or a NumPy array."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(given).__mro__)
    library = next((name for name in libraries if name in _LIBRARIES), None)
    is_array = library == "pandas" and not hasattr(type(given), "index")  # what .values gives in place of NumPy's
    return None if is_array else library


def predictions_like(given: Any, answers: Sequence[Prediction], *, slots: bool, explained: bool) -> Any:
    """The answers as a data frame of the same library as `given`."""
    import narwhals.stable.v2 as nw

    text, share, whole = nw.String(), nw.Float64(), nw.Int64()
    types: dict[str, Any] = {"input": text, "label": text, "confidence": share, "novelty": share}
    types |= {"best_guess": text, "release": whole}
    columns = {name: [getattr(answer, name) for answer in answers] for name in types}
    if slots:
        columns["slots"] = [list(map(_slot_record, answer.slots)) for answer in answers]
        span = {"name": text, "start": whole, "end": whole, "text": text, "value": text, "confidence": share}
        types["slots"] = nw.List(nw.Struct(span | {"role": text, "group": text, "resolved": text}))
    if explained:
        columns["explanation"] = [answer.explanation and asdict(answer.explanation) for answer in answers]
        nearest = nw.List(nw.Struct({"input": text, "label": text, "similarity": share}))
        words = nw.List(nw.Struct({"text": text, "start": whole, "end": whole, "weight": share}))
        types["explanation"] = nw.Struct({"read": text, "why": text, "nearest": nearest, "words": words})
    return frame_like(given, columns, types)


def frame_like(given: Any, columns: Mapping[str, Any], types: Mapping[str, Any] | None = None) -> Any:
    """A data frame of the same library as `given`. The `types` are narwhals', for columns that may be all empty."""
    import narwhals.stable.v2 as nw

    library = library_of(given)
    if library == "pandas":
        table = sys.modules[library].DataFrame(columns, index=given.index)
        if types and table.empty:
            kinds = {nw.String: str, nw.Float64: "float64", nw.Int64: "int64"}
            return table.astype({name: kinds.get(type(kind), object) for name, kind in types.items()})
        return table
    frame = nw.from_dict(columns, types, backend="polars" if library == "polars" else "pyarrow").to_native()
    return sys.modules[library].Dataset(frame) if library == "datasets" else frame


def _slot_record(slot: PredictedSlot) -> dict[str, Any]:
    """A slot as a record for a frame. `resolved` is JSON, since its type varies and a column's cannot."""
    record = {name: value for name, value in vars(slot).items() if name != "type"}
    return record | {"resolved": None if slot.resolved is None else json.dumps(slot.resolved)}
