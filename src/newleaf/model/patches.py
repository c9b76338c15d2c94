"""A matrix as a patch on an earlier one. A grow moves rows and columns about, and changes only one block of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from newleaf.vectors import Rows

Arrays = Mapping[str, NDArray[Any]]
_CELLS_AT_ONCE = 2**17


class Derived(NamedTuple):
    """A matrix, with the place of each of its rows and columns in an earlier one, or -1 for a new one."""

    matrix: NDArray[Any]
    earlier: NDArray[Any]
    rows: Rows
    columns: Rows

    def patch(self, dtype: type) -> Arrays:
        """What rebuilds the matrix from the earlier one: the places, and the smallest block that has every change.

        New rows and columns are zeros outside that block.
        """
        in_row, in_column = np.zeros(len(self.rows), bool), np.zeros(len(self.columns), bool)
        step = max(1, _CELLS_AT_ONCE // len(self.columns))
        for some in (slice(row, row + step) for row in range(0, len(self.rows), step)):
            differs = self.matrix[some] != _moved(self.earlier, self.rows[some], self.columns)
            in_row[some] = differs.any(1)
            in_column |= differs.any(0)
        places = {"rows": self.rows.astype(np.int32), "columns": self.columns.astype(np.int32)}
        return places | {
            "block": self.matrix[np.ix_(in_row, in_column)].astype(dtype),
            "in_row": in_row,
            "in_column": in_column,
        }


def patched(first: NDArray[Any], patches: Sequence[Arrays]) -> NDArray[Any]:
    """The `first` matrix with each patch applied. Places are traced back from the last, to copy it only once."""
    rows, columns = (np.arange(len(patches[-1][axis])) for axis in ("rows", "columns"))
    blocks = []
    for patch in reversed(patches):
        at_rows, of_rows = _in_block(rows, patch["in_row"])
        at_columns, of_columns = _in_block(columns, patch["in_column"])
        blocks.append((np.ix_(at_rows, at_columns), patch["block"][np.ix_(of_rows, of_columns)]))
        rows, columns = np.append(patch["rows"], -1)[rows], np.append(patch["columns"], -1)[columns]
    matrix = _moved(first, rows, columns).astype(np.result_type(first, *(block for _, block in blocks)), copy=False)
    for cells, block in reversed(blocks):
        matrix[cells] = block
    return matrix


def _in_block(places: Rows, is_in_block: NDArray[np.bool_]) -> tuple[Rows, Rows]:
    """Which of these places a block covers, and where in the block each of those is."""
    covered = np.flatnonzero(np.append(is_in_block, False)[places])
    return covered, is_in_block.cumsum()[places[covered]] - 1


def _moved(matrix: NDArray[Any], rows: Rows, columns: Rows) -> NDArray[Any]:
    """These rows and columns of a matrix, with zeros for a place of -1."""
    moved = matrix.take(rows, 0)
    if not np.array_equal(columns, np.arange(matrix.shape[1])):
        moved = moved.take(columns, 1)
    moved[rows < 0], moved[:, columns < 0] = 0, 0
    return moved


def places_of_rows(matrix: NDArray[np.float32], earlier: NDArray[np.float32]) -> Rows | None:
    """Where each row stands in the earlier matrix, or -1. None if one of that matrix's rows is gone."""
    pairs = matrix.shape[1] // 2  # rows are compared by a hash, which reads each pair of floats as one integer
    factors = np.random.default_rng(0).integers(2**63, size=pairs, dtype=np.uint64) * 2 + 1
    now, before = (np.ascontiguousarray(rows[:, : 2 * pairs]).view(np.uint64) @ factors for rows in (matrix, earlier))
    if not np.isin(before, now).all():
        return None
    order = np.argsort(before, kind="stable")
    places = order[np.searchsorted(before[order], now) % len(order)]
    return np.where(before[places] == now, places, -1)
