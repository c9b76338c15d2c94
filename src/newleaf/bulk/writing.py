"""Write rows with their answers beside them, as Parquet or JSON Lines."""

import base64
import json
import math
import tempfile
from collections.abc import Iterable
from datetime import date, time
from itertools import groupby
from pathlib import Path
from typing import Any

from newleaf.bulk.reading import Piece, is_parquet
from newleaf.bulk.worker import Answer
from newleaf.errors import NewleafError

ADDED = PREDICTION, ERROR = "prediction", "prediction_error"
Answered = Iterable[tuple[Piece, list[Answer]]]


def write(file: Path, answered: Answered) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    (_write_parquet if is_parquet(file) else _write_lines)(file, answered)


def _added_columns(piece: Piece, answers: list[Answer]) -> list[dict[str, Any]]:
    return [
        {PREDICTION: None if index in piece.errors else answer, ERROR: piece.errors.get(index)}
        for index, answer in enumerate(answers)
    ]


def _write_lines(file: Path, answered: Answered) -> None:
    with file.open("xb") as output:
        for piece, answers in answered:
            lines = piece.rows
            if is_parquet(piece.file):
                lines = [json.dumps(_for_json(row), ensure_ascii=False).encode() for row in lines.to_pylist()]
            for line, added in zip(lines, _added_columns(piece, answers), strict=True):
                # Spliced, so that the row's own values stay exactly as they were written.
                comma = b", " if line[1:-1].strip() else b""
                output.write(line[:-1] + comma + json.dumps(added)[1:].encode() + b"\n")


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def _write_parquet(file: Path, answered: Answered) -> None:
    """Write the pieces as one Parquet file.

    Its schema is known only at the end, so each run of pieces that share a schema is first written to a file aside.
    """
    import pyarrow.parquet

    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        try:
            runs: dict[Path, Any] = {}
            for schema, tables in groupby((_table(*pair) for pair in answered), lambda table: table.schema):
                runs[run := Path(scratch) / str(len(runs))] = schema
                with pyarrow.parquet.ParquetWriter(run, schema) as writer:
                    for table in tables:
                        writer.write_table(table)
            if len(runs) == 1:
                run.rename(file)
            else:
                _join(runs, file)
        except (pyarrow.ArrowException, OverflowError, UnicodeEncodeError) as error:
            raise NewleafError(f"These rows do not fit one Parquet table ({error}). Write .jsonl instead.") from None


def _join(runs: dict[Path, Any], file: Path) -> None:
    """Join Parquet files, given with their schemas, under one schema that fits them all."""
    import pyarrow.parquet

    schema = pyarrow.unify_schemas(list(runs.values()), promote_options="permissive")
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for run in runs:
            with pyarrow.parquet.ParquetFile(run) as source:
                for group in range(source.num_row_groups):
                    tables = [schema.empty_table(), source.read_row_group(group)]
                    writer.write_table(pyarrow.concat_tables(tables, promote_options="permissive").cast(schema))


def _table(piece: Piece, answers: list[Answer]) -> Any:
    import pyarrow

    columns = piece.rows
    if not is_parquet(piece.file):
        records = list(map(json.loads, piece.rows))
        names = dict.fromkeys(name for record in records for name in record)
        columns = pyarrow.table({name: [record.get(name) for record in records] for name in names})
    added = pyarrow.Table.from_pylist(_added_columns(piece, list(map(_with_values_as_json, answers))), _added_schema())
    schema = pyarrow.schema([*columns.schema, *added.schema], columns.schema.metadata)
    return pyarrow.Table.from_arrays([*columns.columns, *added.columns], schema=schema)


def _with_values_as_json(answer: Answer) -> Answer:
    """Encode the slots' resolved values as JSON. They may be strings, numbers or objects, but a column has one type."""
    slots = [s if s.get("resolved") is None else s | {"resolved": json.dumps(s["resolved"])} for s in answer["slots"]]
    return answer | {"slots": slots}


def _added_schema() -> Any:
    """The types of the added columns. They cannot be inferred from a piece that has no label or no slot."""
    from pyarrow import float64, int64, list_, schema, string, struct

    guess = {"label": string(), "confidence": float64()}
    slot = {"name": string(), "start": int64(), "end": int64(), "text": string(), "value": string()}
    slot |= {"confidence": float64(), "role": string(), "group": string(), "resolved": string()}
    details = {"novelty": float64(), "release": int64(), "ranking": list_(struct(guess)), "slots": list_(struct(slot))}
    return schema({PREDICTION: struct(guess | details), ERROR: string()})
