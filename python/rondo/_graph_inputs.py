"""Turns tables, NumPy arrays and SciPy matrices into the inputs of the `gnn` commands.

A graph that consists of plain arrays goes in as a NumPy folder, which is the quickest way. Any
other graph goes in as tables, in which an array's rows are the nodes 0, 1, 2 and so on.
"""

import os
import re
from collections.abc import Callable, Mapping, Set
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rondo._folder import Folder
from rondo._frames import Frame, is_lazy, is_pandas, to_column, to_stream
from rondo._request import Request
from rondo._types import Array

NODE_LISTS = ("train_nodes", "valid_nodes", "test_nodes")
EDGE_LISTS = ("edges", "valid_edges", "test_edges")
VALUES_IN_BLOCK = 1 << 22
ID_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z](Id|ID)$")


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocoo")


def is_dict_of_columns(value: object) -> bool:
    """Tells a table from a dict of inputs by type, by the columns that a graph's tables have."""
    return isinstance(value, Mapping) and ("id" in value or {"source", "target"} <= value.keys())


def is_table(value: Any) -> bool:
    """Returns whether a value is a path or a table, as opposed to an array or a single column."""
    if isinstance(value, str | os.PathLike) or is_pandas(value) or is_lazy(value):
        return True
    if is_dict_of_columns(value) or (isinstance(value, np.ndarray) and value.dtype.names):
        return True
    has_columns = hasattr(value, "columns") or hasattr(value, "schema")
    return has_columns and hasattr(value, "__arrow_c_stream__")


def is_by_key(value: object) -> bool:
    return isinstance(value, Mapping) and not is_dict_of_columns(value)


def by_key(value: Any, takes_lists: bool = True) -> list[tuple[str, Any]]:
    """Returns each input with the type or the relation that a dict gives it, or with "".

    Without `takes_lists`, a list is one input, as a list of ids or of labels is.
    """
    inputs = []
    for key, item in value.items() if is_by_key(value) else [("", value)]:
        is_several = takes_lists and isinstance(item, list) and item and is_table(item[0])
        name = ":".join(key) if isinstance(key, tuple) else key
        inputs += [(name, part) for part in (item if is_several else [item]) if part is not None]
    return inputs


def write_features(matrix: Any, path: Path) -> None:
    """Writes a matrix as a .npy file. A sparse one is expanded a block of rows at a time."""
    matrix = matrix.tocsr() if is_sparse(matrix) else np.asarray(matrix)
    if not is_sparse(matrix):
        return np.save(path, matrix)
    rows = max(VALUES_IN_BLOCK // max(matrix.shape[1], 1), 1)
    with open(path, "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": matrix.shape}
        np.lib.format.write_array_header_2_0(file, header)
        for first in range(0, matrix.shape[0], rows):
            file.write(matrix[first : first + rows].toarray().astype("<f4", order="C").data)


def edge_columns(edges: Any, are_pairs: bool = False) -> dict[str, Array]:
    if not is_sparse(edges):
        pairs = np.asarray(edges)
        if pairs.ndim != 2 or 2 not in pairs.shape:
            raise ValueError(f"an array of edges has the shape (2, E) or (E, 2), not {pairs.shape}")
        if pairs.shape == (2, 2) and isinstance(edges, np.ndarray) and not are_pairs:
            raise ValueError("an array of shape (2, 2) may be read both ways; give a list of pairs")
        source, target = pairs.T if pairs.shape[1] == 2 else pairs
        return {"source": source, "target": target}
    entries = edges.tocsr(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    entries = entries.tocoo()
    weights = {} if np.all(entries.data == 1) else {"weight": entries.data}
    return {"source": entries.row, "target": entries.col, **weights}


def id_columns(nodes: Any, all_ids: Callable[[], Array]) -> dict[str, Array]:
    """Takes one id, several ids, or a mask over `all_ids`."""
    listed = np.atleast_1d(np.asarray(list(nodes) if isinstance(nodes, Set) else nodes))
    # As in a NumPy folder, more than two values that are all 0 or 1 are a mask.
    is_bits = listed.dtype.kind in "iu" and len(listed) > 2 and np.isin(listed, [0, 1]).all()
    if listed.dtype != bool and not is_bits:
        return {"id": listed}
    ids = all_ids()
    if len(listed) == len(ids):
        return {"id": ids[listed.astype(bool)]}
    if is_bits:
        return {"id": listed}
    raise ValueError(f"a mask has {len(listed)} values, but there are {len(ids)} nodes")


def vector_column(matrix: Array) -> Any:
    import pyarrow

    return pyarrow.FixedSizeListArray.from_arrays(matrix.reshape(-1), matrix.shape[1])


def node_columns(features: Any, labels: Any, count: int, has_classes: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {"id": np.arange(count)}
    if is_sparse(features):
        folder = Folder()  # The mapping outlives the file's name.
        write_features(features, folder / "features.npy")
        features = np.load(folder / "features.npy", mmap_mode="r")
    if features is not None:
        features = np.asarray(features)
        if features.dtype.kind not in "biuf":
            raise ValueError("an array of features holds numbers; give other features as a table")
        columns["features"] = vector_column(features.reshape(count, -1).astype("f4", copy=False))
    if labels is None:
        return columns
    labels = np.asarray(labels)
    if len(labels) != count:
        raise ValueError(f"labels: has {len(labels)} rows, but the graph has {count} nodes")
    if labels.ndim == 1 or labels.shape[1] == 1:
        labels = labels.reshape(count)
        # As in a NumPy folder, a negative class means that the node has no label.
        is_whole = labels.dtype.kind in "if" and not np.any(labels % 1 > 0)
        is_unknown = labels < 0 if is_whole and has_classes else False
        return columns | {"label": to_column(np.where(is_unknown, None, labels))}
    raise ValueError("labels: several labels for each node need plain arrays, or a table of nodes")


def add_input(request: Request, keyword: str, value: Any, key: str = "") -> None:
    """Adds a path, a table or an array of edges to a keyword that takes nodes, edges or pairs."""
    prefix = f"{key}=" if key else ""
    if isinstance(value, str | os.PathLike):
        return request.add(keyword, prefix + os.path.expanduser(value))
    if not is_table(value):
        value = edge_columns(value, are_pairs=keyword == "pairs")
    name = f"<{keyword} {key}>" if key else f"<{keyword}>"
    if name in request.frames:
        name = f"{name[:-1]} {len(request.arguments[keyword.replace('_', '-')]) + 1}>"
    request.add_frame(keyword, Frame(name, to_stream(value)), prefix)


def node_counts(edges: Any) -> dict[str, int]:
    """Returns the number of nodes of each type that the shape of a SciPy matrix tells."""
    counts: dict[str, int] = {}
    for key, matrix in by_key(edges):
        if not is_sparse(matrix):
            continue
        types = key.split(":")[::2] if key.count(":") == 2 else ["", ""]
        for name, count in zip(types, matrix.shape, strict=True):
            if counts.setdefault(name, count) != count:
                raise ValueError(
                    f"edges: a matrix of shape {matrix.shape} does not fit {counts[name]} nodes; "
                    'name its node types, as in {"user:buys:item": matrix}'
                )
    return counts


def with_ids(table: Any, may_number_rows: bool) -> Any:
    """Gives a table of nodes without a column of ids those of its index, or 0, 1, 2 and so on."""
    import pyarrow

    if isinstance(table, str | os.PathLike):
        return table
    converted = pyarrow.table(to_stream(table))
    if any(ID_NAME.search(name) for name in converted.column_names):
        return converted
    rows = np.arange(len(converted))
    index = table.index if is_pandas(table) and table.index.nlevels == 1 else None
    if index is not None and index.name is not None and index.name not in table.columns:
        return converted.rename_columns(["id", *converted.column_names[1:]])
    if index is not None and index.dtype.kind not in "iu":
        return converted.add_column(0, "id", [to_column(index)])
    if index is not None and may_number_rows and not np.array_equal(index, rows):
        raise ValueError(
            "nodes: the edges may count by this frame's index or by its rows; call "
            'rename_axis("id") for the first, or reset_index(drop=True) for the second'
        )
    return converted.add_column(0, "id", [rows]) if may_number_rows else converted


def add_as_folder(request: Request, inputs: dict[str, Any], labels: Any) -> bool:
    """Writes the graph as a NumPy folder, if that layout can hold it. Returns whether it can."""
    given = {keyword: value for keyword, value in inputs.items() if value is not None}
    for value in [*given.values(), labels]:
        if is_by_key(value) or any(is_table(part) for _, part in by_key(value)):
            return False
    edges = edge_columns(given.pop("edges"))
    if "weight" in edges or edges["source"].dtype.kind not in "iu" or given.keys() & EDGE_LISTS:
        return False
    if labels is not None and np.asarray(labels).dtype.kind not in "biuf":
        return False
    if "nodes" not in given and labels is None:
        return False  # A table of edges takes any ids, and a folder only 0, 1, 2 and so on.
    folder = Folder()
    np.save(folder / "edges.npy", np.stack(list(edges.values())))
    if "nodes" in given:
        write_features(given.pop("nodes"), folder / "features.npy")
    if labels is not None:
        np.save(folder / "labels.npy", labels)
    for keyword, nodes in given.items():
        listed = list(nodes) if isinstance(nodes, Set) else nodes
        np.save(folder / f"{keyword.removesuffix('_nodes')}.npy", listed)
    request.add_private("source", folder.path, folder)
    return True


def add_as_tables(request: Request, inputs: dict[str, Any], labels: Any) -> None:
    labels_by_type = dict(by_key(labels, takes_lists=False))
    counts = node_counts(inputs["edges"])
    nodes = by_key(inputs["nodes"])
    nodes += [(name, None) for name in counts | labels_by_type if name not in dict(nodes)]
    has_array_edges = not all(is_table(edges) for _, edges in by_key(inputs["edges"]))
    has_classes = request.arguments.get("objective") != ["regression"]
    numbered: dict[str, Array] = {}  # It has the ids of the types that came as arrays.
    for name, value in nodes:
        own_labels = labels_by_type.get(name)
        if not is_table(value):
            sized = value if value is not None else own_labels
            count = counts[name] if sized is None else np.shape(sized)[0]
            value = node_columns(value, own_labels, count, has_classes)
            numbered[name] = value["id"]
        elif own_labels is not None:
            raise ValueError("labels are for arrays; name a table's labels with label_column")
        elif "id-column" not in request.arguments:
            value = with_ids(value, may_number_rows=has_array_edges)
        add_input(request, "nodes", value, name)

    def ids_of(name: str) -> Array:
        if name not in numbered and not (name == "" and len(numbered) == len(nodes) == 1):
            raise ValueError("with a table of nodes, give a split's ids, as in table.id[mask]")
        return numbered.get(name, next(iter(numbered.values())))

    for keyword in NODE_LISTS:
        for key, value in by_key(inputs[keyword], takes_lists=False):
            listed = value if is_table(value) else id_columns(value, partial(ids_of, key))
            add_input(request, keyword, listed, key)
    for keyword in EDGE_LISTS:
        for key, value in by_key(inputs[keyword]):
            add_input(request, keyword, value, key)
