"""The types that the package's functions take and return."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray


class ArrowStream(Protocol):
    """A table of pandas, Polars, DuckDB, pyarrow or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SparseMatrix(Protocol):
    def tocoo(self) -> Any: ...


Array: TypeAlias = NDArray[Any]
StrPath: TypeAlias = str | os.PathLike[str]
#: A dict is a table's columns, or one row. A list of dicts is its rows.
Table: TypeAlias = StrPath | ArrowStream | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Tables: TypeAlias = Table | Sequence[Table]
GraphInput: TypeAlias = StrPath | ArrowStream | SparseMatrix | Array | Sequence[Any]
#: The keys are node types, or relations as "source:relation:target" or as a tuple of those three.
GraphInputs: TypeAlias = GraphInput | Mapping[Any, GraphInput]

#: The result of one validation: its "pass", "step", "loss" and "is_best", and scores such as "auc".
Validation: TypeAlias = dict[str, Any]
ValidationCallback: TypeAlias = Callable[[Validation], bool | None]
