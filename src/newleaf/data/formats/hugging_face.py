"""Data sets of Hugging Face's datasets library, which is never imported unless the caller has done so."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_BATCH = 1000


def is_data_set(given: object) -> bool:
    """Whether this is a Dataset or an IterableDataset."""
    library = sys.modules.get("datasets")
    return isinstance(given, tuple(getattr(library, name, ()) for name in ("Dataset", "IterableDataset")))


def in_parts(given: Any) -> Iterable[Any]:
    """A streamed data set, which may not fit in memory, as dicts of a few rows' columns. Anything else is one part."""
    if is_data_set(given) and not hasattr(given, "__len__"):
        return _batches(given)
    return [given]


def column_names(data_set: Any) -> list[str]:
    """The names of the columns. For a stream or a transform, they may have to come from the first row."""
    if data_set.column_names is None or _has_transform(data_set):
        return list(next(iter(_plain(data_set)), {}))
    return list(data_set.column_names)


def columns_of(data_set: Any, names: Sequence[str]) -> list[list[Any]]:
    """The values of these columns. The others are not decoded."""
    is_known = data_set.column_names is not None and not _has_transform(data_set)
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for batch in _batches(data_set.select_columns(list(columns)) if is_known else data_set):
        for name, values in columns.items():
            values += batch[name]
    return [columns[name] for name in names]


def metadata_of(data_set: Any) -> dict[bytes, bytes] | None:
    """The metadata of its Arrow schema, which has the names of the classes as its Parquet files do."""
    return data_set.features.arrow_schema.metadata if data_set.features else None


def has_lost_names(given: Any, labels: Sequence[Any]) -> bool:
    """Whether its `labels` are numbers that may have had names, before a step dropped its features."""
    if not is_data_set(given) or given.features:
        return False
    return any(type(item) is int for label in labels for item in (label if isinstance(label, list) else [label]))


def _batches(data_set: Any) -> Iterator[dict[str, list[Any]]]:
    """Its rows, in dicts of columns. Images stay as bytes or paths, since many decoded ones would fill the memory."""
    image, data_set = sys.modules["datasets"].Image, _plain(data_set)
    features = {} if _has_transform(data_set) else data_set.features or {}
    images = [name for name, feature in features.items() if isinstance(feature, image)]
    for name in images:
        data_set = data_set.cast_column(name, image(decode=False))
    for batch in data_set.iter(_BATCH):
        yield batch | {name: list(map(_fetched, batch[name])) for name in images}


def _fetched(image: dict[str, Any] | None) -> dict[str, Any] | None:
    """The image with its bytes, if it has only an address that the library must open, such as one in an archive."""
    if not image or image["bytes"] or "://" not in (image["path"] or ""):
        return image
    with sys.modules["datasets.utils.file_utils"].xopen(image["path"], "rb") as file:
        return image | {"bytes": file.read()}


def _plain(data_set: Any) -> Any:
    """The data set with Python's own values, whichever format was set for it."""
    return data_set if _has_transform(data_set) else data_set.with_format(None)


def _has_transform(data_set: Any) -> bool:
    return getattr(data_set, "format", {}).get("type") == "custom"
