"""Parquet tables."""

import io
import json
from collections.abc import Iterator
from typing import Any

from newleaf.data.archive import File, check_unpacked
from newleaf.data.formats import table
from newleaf.data.formats.columns import WANTED, find_columns, is_header
from newleaf.data.formats.intake import Intake, Row
from newleaf.data.text import excerpt
from newleaf.errors import NewleafError


def read(file: File, intake: Intake) -> Iterator[Row]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise NewleafError("reading Parquet needs newleaf's parquet extra, or pip install pyarrow") from None
    try:
        source = pyarrow.parquet.ParquetFile(io.BytesIO(file.data()))
        header, groups = source.schema_arrow.names, range(source.num_row_groups)
        check_unpacked(source.metadata.row_group(group).total_byte_size for group in groups)
        if not is_header(header, intake):
            raise NewleafError(f"found {excerpt(', '.join(header))}, not {WANTED}")
        yield from table.read(file.name, 0, header, enumerate(_cells(source, intake), 1), intake)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise NewleafError(f"this is not Parquet, or it is damaged ({error})") from None


def _cells(source: Any, intake: Intake) -> Iterator[list[str]]:
    header, unpacked = source.schema_arrow.names, 0
    used = [header[place] for place in find_columns(header, intake).values()]
    names = _class_names(source.schema_arrow.metadata or {})
    for batch in source.iter_batches(1000, columns=used):
        check_unpacked([unpacked := unpacked + batch.nbytes])  # a repeated value is stored only once
        for record in batch.to_pylist():
            yield [_as_text(record.get(column), names.get(column, {})) for column in header]


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """The datasets library stores a class as a number, and the names apart."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {column: dict(enumerate(own["names"])) for column, own in features.items() if "names" in own}
    except (KeyError, TypeError, ValueError):
        return {}


def _as_text(value: object, names: dict[int, str]) -> str:
    if value is None or value != value:  # pandas writes a missing number as NaN
        return ""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, default=str)
    if isinstance(value, int) and names:
        return names.get(value, "")
    return value.decode() if isinstance(value, bytes) else str(value)
