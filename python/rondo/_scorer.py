"""Predicts for single rows and small tables, with a click model that stays in memory."""

import datetime
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from rondo._console import warn
from rondo._frames import Frame, is_null, is_pandas, is_row
from rondo._library import check, free_with, library, open_handle
from rondo._types import Array

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)


def plain_cell(cell: Any) -> object:
    """Converts a cell of a type that JSON lacks, as src/binding/json_row.hpp expects it."""
    if is_null(cell):
        return None
    if isinstance(cell, np.floating):
        return None if np.isnan(cell) else float(str(cell))  # The float32 0.1 stays 0.1.
    if isinstance(cell, np.integer | np.bool_):
        return cell.item()
    if isinstance(cell, np.ndarray):
        return list(cell)
    if isinstance(cell, datetime.datetime):
        if getattr(cell, "nanosecond", 0) != 0:
            raise TypeError
        moment = cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)
        return {"microseconds": (moment - EPOCH) // MICROSECOND}
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    raise TypeError


ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False, default=plain_cell)


def survives_as_cell(kind: Any) -> bool:
    """Returns False for the types of narrow floats, which pandas widens without saying so."""
    if isinstance(kind, np.dtype):
        return bool(kind != np.float16)
    kind = kind.categories.dtype if hasattr(kind, "categories") else kind
    return bool(kind.kind != "f" or kind.itemsize == 8)


def pandas_cells(frame: Any) -> Any:
    """Returns the cells of a frame's first row, each in its own type, or None if it cannot."""
    kinds = frame.dtypes.to_numpy()
    if not all(survives_as_cell(kind) for kind in set(kinds)):
        return None
    row = frame.iloc[0]
    if row.dtype == object:
        return row.to_numpy()
    # pandas has converted the numbers to one type, which may have rounded a long id.
    cells = zip(frame.to_numpy(object)[0], kinds, strict=True)
    return [np.float32(cell) if kind == np.float32 else cell for cell, kind in cells]


def encode_row(table: Any) -> bytes | None:
    """Returns a single row as JSON, or None for anything that has to go through Arrow."""
    if is_row(table):
        names, cells = list(table), table.values()
    elif is_pandas(table) and len(table) == 1 and table.index.names == [None]:
        names, cells = table.columns.tolist(), pandas_cells(table)
    else:
        return None
    if cells is None or dict in map(type, cells):
        return None
    if any(type(cell) is int and cell.bit_length() > 63 for cell in cells):
        return None
    # Only NaN differs from itself.
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    try:
        return ENCODER.encode([list(map(str, names)), cells]).encode()
    except (TypeError, ValueError):
        return None


class Scorer:
    """Any number of threads may predict at once, each on its own core."""

    def __init__(self, model: Path, outputs: int) -> None:
        self._handle = open_handle(library().rondo_scorer_open, os.fsencode(model))
        # Another thread may still be predicting when Python exits.
        free_with(self, library().rondo_scorer_close, self._handle).atexit = False
        self._row_shape = () if outputs == 1 else (outputs,)

    def predict_row(self, row: bytes) -> Array:
        return self._predict(library().rondo_scorer_predict_row, row, 1)

    def predict(self, frame: Frame) -> Array:
        return self._predict(library().rondo_scorer_predict, *frame.open())

    def _predict(self, function: Any, source: object, rows: int) -> Array:
        predictions = np.empty((rows, *self._row_shape), np.float32)
        for line in check(function(self._handle, source, predictions.ctypes.data)).splitlines():
            warn(line)
        return predictions
