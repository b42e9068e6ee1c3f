"""Hands tables in memory to the library, through Arrow's C stream interface."""

import contextlib
import ctypes
import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from rondo._library import check, free_with, library, open_handle

# This is a prototype of its own, since other packages change that of `ctypes.pythonapi`.
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_row(value: object) -> bool:
    """Returns whether a dict has the cells of one row, and not the columns of a table."""
    return isinstance(value, Mapping) and any(
        isinstance(cell, str | bytes) or not hasattr(cell, "__len__") for cell in value.values()
    )


def is_list_of_rows(value: object) -> bool:
    return isinstance(value, list | tuple) and all(map(is_row, value))


def is_lazy(value: object) -> bool:
    return "polars" in sys.modules and isinstance(value, sys.modules["polars"].LazyFrame)


def to_column(values: Any) -> Any:
    """Returns an Arrow array. Values of mixed types become text, as they would in a CSV file."""
    import pyarrow

    # The library takes NaN for a null, so a column of floats needs no search for it.
    is_real = getattr(values, "dtype", None) in ("float32", "float64")
    with contextlib.suppress(pyarrow.ArrowException, OverflowError, TypeError):
        column = pyarrow.array(values, from_pandas=not is_real)
        # Arrow has a type for a column of pandas' intervals or periods, but none for a single one.
        kind = getattr(column.type, "value_type", column.type)
        if not getattr(kind, "extension_name", "").startswith("pandas."):
            return column
    return pyarrow.array([None if is_null(value) else as_text(value) for value in values], "string")


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def is_null(value: object) -> bool:
    if value is None or isinstance(value, float):
        return value is None or math.isnan(value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def to_stream(value: Any) -> Any:
    """Returns an object with `__arrow_c_stream__` for any kind of table in memory."""
    if is_lazy(value):
        value = value.collect()
    if hasattr(value, "__arrow_c_stream__") and not is_pandas(value):
        return value
    import pyarrow

    if isinstance(value, Mapping) and not is_row(value):
        if any(isinstance(v, Mapping) or is_pandas(v, "Series") for v in value.values()):
            import pandas

            value = pandas.DataFrame(value)  # Such columns go together by their keys or indexes.
    if is_pandas(value):
        index = value.index
        columns = [
            (name, index.get_level_values(level))
            for level, name in enumerate(index.names)
            if name is not None and name not in value.columns
        ]
        columns += value.items()
    elif is_row(value):
        columns = [(name, [cell]) for name, cell in value.items()]
    elif isinstance(value, Mapping):
        columns = list(value.items())
    elif is_list_of_rows(value):
        names = dict.fromkeys(name for row in value for name in row)
        columns = [(name, [row.get(name) for row in value]) for name in names]
    elif getattr(getattr(value, "dtype", None), "names", None):
        columns = [(name, value[name]) for name in value.dtype.names]
    else:
        raise TypeError(
            f"a table is a path, a data frame or a dict of columns, and not {type(value).__name__}"
        )
    return pyarrow.table(
        [to_column(values) for _, values in columns],
        names=["" if name is None else str(name) for name, _ in columns],
    )


class Frame:
    """A table in memory, which the library reads in place. `name` stands for it in messages."""

    def __init__(self, name: str, stream: Any) -> None:
        self.name = name
        self.stream = stream
        self._opened: tuple[ctypes.c_void_p, int] | None = None

    def column_names(self) -> list[str]:
        names = getattr(self.stream, "column_names", None) or getattr(self.stream, "columns", [])
        return list(names)

    def open(self) -> tuple[ctypes.c_void_p, int]:
        """Returns the library's handle, and the number of rows. It reads the stream only once."""
        if self._opened is not None:
            return self._opened
        capsule = self.stream.__arrow_c_stream__()
        pointer = capsule_pointer(capsule, b"arrow_array_stream")
        handle = open_handle(library().rondo_frame_open, self.name.encode(), pointer)
        free_with(self, library().rondo_frame_close, handle)
        # The batches are taken one by one, so that Ctrl-C can interrupt a long query.
        rows = ctypes.c_int64(-1)
        while rows.value < 0:
            check(library().rondo_frame_read(handle, rows))
        self._opened = handle, rows.value
        return self._opened
