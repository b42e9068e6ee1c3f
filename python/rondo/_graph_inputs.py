"""Turns tables, NumPy arrays and SciPy matrices into the inputs of the `gnn` commands.

A graph that consists of plain arrays goes in as a NumPy folder, which is the quickest way. Any
other graph goes in as tables, in which an array's rows are the nodes 0, 1, 2 and so on.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rondo._folder import Folder
from rondo._frames import Frame, is_pandas, to_column, to_stream
from rondo._request import Request
from rondo._types import Array

NODE_LISTS = ("train_nodes", "valid_nodes", "test_nodes")
EDGE_LISTS = ("edges", "valid_edges", "test_edges")
VALUES_IN_BLOCK = 1 << 22


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocoo")


def is_table(value: Any) -> bool:
    """Returns whether a value is a path or a table, as opposed to an array or a single column."""
    is_column = len(getattr(value, "shape", "two")) == 1 or hasattr(value, "null_count")
    return isinstance(value, str | os.PathLike) or (
        hasattr(value, "__arrow_c_stream__") and (hasattr(value, "columns") or not is_column)
    )


def by_key(value: Any, takes_lists: bool = True) -> list[tuple[str, Any]]:
    """Returns each input with the type or the relation that a dict gives it, or with "".

    Without `takes_lists`, a list is one input, as a list of ids or of labels is.
    """
    inputs = []
    for key, item in value.items() if isinstance(value, Mapping) else [("", value)]:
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


def edge_columns(edges: Any) -> dict[str, Array]:
    if not is_sparse(edges):
        pairs = np.asarray(edges)
        if pairs.ndim != 2 or 2 not in pairs.shape:
            raise ValueError(f"an array of edges has the shape (2, E) or (E, 2), not {pairs.shape}")
        # A list of pairs is never meant as two rows.
        is_list_of_pairs = isinstance(edges, list) and pairs.shape[1] == 2
        source, target = pairs if len(pairs) == 2 and not is_list_of_pairs else pairs.T
        return {"source": source, "target": target}
    entries = edges.tocsr(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    entries = entries.tocoo()
    weights = {} if np.all(entries.data == 1) else {"weight": entries.data}
    return {"source": entries.row, "target": entries.col, **weights}


def id_columns(nodes: Any) -> dict[str, Array]:
    ids = np.asarray(nodes)
    return {"id": np.flatnonzero(ids) if ids.dtype == bool else ids}


def vector_column(matrix: Array) -> Any:
    import pyarrow

    return pyarrow.FixedSizeListArray.from_arrays(matrix.reshape(-1), matrix.shape[1])


def node_columns(features: Any, labels: Any, count: int) -> dict[str, Any]:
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
        is_unknown = labels < 0 if labels.dtype.kind == "i" else False
        return columns | {"label": to_column(np.ma.masked_array(labels, is_unknown))}
    raise ValueError("labels: several labels for each node need plain arrays, or a table of nodes")


def add_input(request: Request, keyword: str, value: Any, key: str = "") -> None:
    """Adds a path, a table or an array to a keyword that takes nodes, edges or pairs."""
    prefix = f"{key}=" if key else ""
    if isinstance(value, str | os.PathLike):
        return request.add(keyword, prefix + os.path.expanduser(value))
    if not is_table(value):
        value = (edge_columns if keyword in (*EDGE_LISTS, "pairs") else id_columns)(value)
    name = f"<{keyword} {key}>" if key else f"<{keyword}>"
    if name in request.frames:
        name = f"{name[:-1]} {len(request.arguments[keyword.replace('_', '-')]) + 1}>"
    # The index of a table of nodes may hold their ids.
    request.add_frame(keyword, Frame(name, to_stream(value, keyword == "nodes")), prefix)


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


def number_rows(table: Any) -> Any:
    """Gives a table of nodes without any column of ids the ids 0, 1, 2 and so on."""
    import pyarrow

    if isinstance(table, str | os.PathLike) or (is_pandas(table) and table.index.name):
        return table
    table = pyarrow.table(to_stream(table))
    if any(name.lower().endswith("id") for name in table.column_names):
        return table
    return table.add_column(0, "id", [np.arange(len(table))])


def add_as_folder(request: Request, inputs: dict[str, Any], labels: Any) -> bool:
    """Writes the graph as a NumPy folder, if that layout can hold it. Returns whether it can."""
    given = {keyword: value for keyword, value in inputs.items() if value is not None}
    for value in [*given.values(), labels]:
        if isinstance(value, Mapping) or any(is_table(part) for _, part in by_key(value)):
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
        np.save(folder / f"{keyword.removesuffix('_nodes')}.npy", nodes)
    request.add_private("source", folder.path, folder)
    return True


def add_as_tables(request: Request, inputs: dict[str, Any], labels: Any) -> None:
    labels_by_type = dict(by_key(labels, takes_lists=False))
    counts = node_counts(inputs["edges"])
    nodes = by_key(inputs["nodes"])
    nodes += [(name, None) for name in counts | labels_by_type if name not in dict(nodes)]
    has_array_edges = not all(is_table(edges) for _, edges in by_key(inputs["edges"]))
    for name, value in nodes:
        own_labels = labels_by_type.get(name)
        if not is_table(value):
            sized = value if value is not None else own_labels
            count = counts[name] if sized is None else np.shape(sized)[0]
            value = to_stream(node_columns(value, own_labels, count))
        elif own_labels is not None:
            raise ValueError("labels are for arrays; name a table's labels with label_column")
        elif has_array_edges and "id-column" not in request.arguments:
            value = number_rows(value)
        add_input(request, "nodes", value, name)
    for keyword in (*NODE_LISTS, *EDGE_LISTS):
        for key, value in by_key(inputs[keyword], keyword in EDGE_LISTS):
            add_input(request, keyword, value, key)
