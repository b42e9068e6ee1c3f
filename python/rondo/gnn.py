"""Graph neural networks for the labels of nodes, for links, and for the labels of edges."""

import os
import shutil
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from rondo import _flags, _graph_inputs, _model
from rondo._execute import execute
from rondo._folder import Folder
from rondo._keywords import takes
from rondo._request import Request
from rondo._training import train_model, training_request
from rondo._types import Array, GraphInputs, StrPath, ValidationCallback

__all__ = ["Graph", "Model", "analyze", "import_graph", "train"]

_GRAPH_NAME = "graph.h5"


def _columns_of(request: Request) -> dict[str, Array]:
    """Runs a command that writes a table, and returns that table's columns."""
    import pyarrow.parquet

    path = request.add_output("output", "result.parquet")
    execute(request)
    table = pyarrow.parquet.ParquetFile(path).read(use_threads=False)
    return {name: np.array(table[name]) for name in table.column_names}


def _typed(names: Any) -> Array:
    """Returns the names of classes as integers, if all of them are such."""
    texts = np.asarray(names, str)
    try:
        numbers = texts.astype(np.int64)
    except (ValueError, OverflowError):
        return texts.astype(object)
    return numbers if (numbers.astype(str) == texts).all() else texts.astype(object)


class Graph:
    """A graph file from `import_graph` or `rondo gnn import`, or a folder from `partition`.

    Wherever a function takes a graph, it also takes such a path.
    """

    def __init__(self, path: StrPath | Folder) -> None:
        self._source = path if isinstance(path, Folder) else Path(path).expanduser().absolute()

    @property
    def path(self) -> Path:
        return self._source / _GRAPH_NAME if isinstance(self._source, Folder) else self._source

    def ids(self, node_type: str | None = None) -> Array:
        """Returns the nodes' ids, in the order of the rows that `predict` and `embed` return.

        That is the order of the table of nodes, or else of the ids' first appearance in the edges.
        """
        request = Request("list ids", {"node_type": node_type})
        _add_graph(request, self)
        return _columns_of(request)["id"]

    def save(self, path: StrPath) -> None:
        """Copies the graph to a new file, which the command can read too."""
        target = Path(path).expanduser()
        if target.exists():
            raise ValueError(f"{target}: exists already; remove it, or choose another name")
        partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
        try:
            shutil.copyfile(self.path, partial)
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)

    def __repr__(self) -> str:
        return f"rondo.gnn.Graph({str(self.path)!r})"


def _add_graph(request: Request, graph: Graph | StrPath) -> None:
    if isinstance(graph, Graph):
        request.add_private("graph", graph.path, graph)
    elif isinstance(graph, str | os.PathLike):
        request.add("graph", graph)
    else:
        raise TypeError(
            f"expected a path or the result of import_graph, not {type(graph).__name__}"
        )


@takes(_flags.GnnImport)
def import_graph(
    source: StrPath | None = None,
    *,
    nodes: GraphInputs | None = None,
    edges: GraphInputs | None = None,
    labels: Any = None,
    verbose: bool = True,
    **flags: Unpack[_flags.GnnImport],
) -> Graph:
    """Makes a graph of tables, of arrays or of a folder, as `rondo gnn import` does.

    Parameters
    ----------
    source
        A folder in the layout of OGB, DGL, NumPy or LINQS, instead of `nodes` and `edges`.
    nodes
        A table with each node's id, label and features, or a NumPy array or SciPy matrix of
        features with a row for each node. For several node types, it is a dict of those by type.
    edges
        A table with two ids in each row, an array of shape (2, E) or (E, 2), or a SciPy matrix
        whose entry (i, j) is the weight of the edge from i to j. For several relations, it is a
        dict of those by "source:relation:target".
    labels
        With arrays, the label of each node, or a dict of those by type.
    verbose
        Whether to show the log, and what the graph holds. Warnings are raised either way.
    """
    keywords: dict[str, Any] = dict(flags)
    inputs = {"nodes": nodes, "edges": edges}
    if isinstance(labels, np.ma.MaskedArray):
        kind = float if labels.dtype.kind in "biuf" else object
        labels = np.ma.filled(labels.astype(kind), np.nan)
    for keyword in (*_graph_inputs.NODE_LISTS, *_graph_inputs.EDGE_LISTS[1:]):
        inputs[keyword] = keywords.pop(keyword, None)
    request = Request("gnn import", {**keywords, "source": source})
    if (
        edges is None
        or source is not None
        or not _graph_inputs.add_as_folder(request, inputs, labels)
    ):
        _graph_inputs.add_as_tables(request, inputs, labels)
    graph = Graph(flags.get("output") or Folder())
    if not flags.get("output"):
        request.add_private("output", graph.path, graph)
    execute(request, verbose=verbose)
    for name, count in _graph_inputs.node_counts(edges).items():
        if not np.array_equal(graph.ids(name or None), np.arange(count)):
            raise ValueError(
                f"edges: the matrix needs the ids 0 to {count - 1}, in this order, and the nodes "
                "have others; give the edges as a table of ids"
            )
    return graph


class Model(_model.Model):
    """A trained model of a graph. `train` and `rondo.load` return one."""

    @property
    def task(self) -> str:
        """What the model predicts: "nodes", "links" or "edges"."""
        return str(self._description["task"])

    def classes(self, node_type: str | None = None) -> Array:
        """Returns the classes, in the order of the columns of probabilities."""
        return _typed(self._labels_of(node_type)["classes"])

    @takes(_flags.GnnPredict)
    def predict(self, graph: Graph | StrPath, **flags: Unpack[_flags.GnnPredict]) -> Array:
        """Returns each node's class or quantity, or each edge's, in the order of the input.

        With several labels for each node, the array has a column of 0 and 1 for each class, and
        with `print="probabilities"` one of probabilities. A model of links takes `pairs`, and
        returns their scores, or `top_k`, and returns records with a source, a target and a score.
        """
        request = self._inference(graph, flags)
        if flags.get("top_k") is not None:
            columns = _columns_of(request)
            fields = [(name, values.dtype) for name, values in columns.items()]
            return np.asarray(np.rec.fromarrays(columns.values(), fields))
        if self.task == "links" or flags.get("print") not in (None, "predictions"):
            return self._values_of(request)
        labels = self._labels_of(flags.get("node_type"))
        if labels["multi_label"] or not labels["classes"]:
            return self._values_of(request)
        names, places = np.unique(_columns_of(request)["prediction"], return_inverse=True)
        numbers = np.array([labels["classes"].index(str(name)) for name in names])
        return np.asarray(_typed(labels["classes"])[numbers[places]])

    @takes(_flags.GnnEmbed)
    def embed(self, graph: Graph | StrPath, **flags: Unpack[_flags.GnnEmbed]) -> Array:
        """Returns each node's last hidden layer, in the order of `Graph.ids` or of `nodes`."""
        return self._values_of(self._inference(graph, {**flags, "print": "embeddings"}))

    @takes(_flags.GnnTest)
    def test(self, graph: Graph | StrPath, **flags: Unpack[_flags.GnnTest]) -> dict[str, Any]:
        """Returns the loss and the scores on held-out nodes, links or edges."""
        request = self._request("gnn test", flags)
        _add_graph(request, graph)
        return _model.summary_of(request)

    def freeze(self, folder: StrPath) -> None:
        """Writes the model without its optimiser state."""
        execute(self._request("gnn freeze", {"model_output_dir": folder}, "model_input_dir"))

    def _inference(self, graph: Graph | StrPath, flags: Any) -> Request:
        request = self._request("gnn infer", {**flags, "nodes": None, "pairs": None})
        _add_graph(request, graph)
        if (nodes := flags.get("nodes")) is not None:
            if not _graph_inputs.is_table(nodes):
                whole = graph if isinstance(graph, Graph) else Graph(graph)
                nodes = _graph_inputs.id_columns(nodes, lambda: whole.ids(flags.get("node_type")))
            _graph_inputs.add_input(request, "nodes", nodes)
        if flags.get("pairs") is not None:
            _graph_inputs.add_input(request, "pairs", flags["pairs"])
        return request

    @staticmethod
    def _values_of(request: Request) -> Array:
        path = request.add_output("output", "values.npy")
        execute(request)
        return np.asarray(np.load(path))

    def _labels_of(self, node_type: object) -> dict[str, Any]:
        types = self._description["types"]
        if node_type is None and len(types) == 1:
            return dict(*types.values())
        if node_type not in types:
            raise ValueError(
                f"node_type must be one whose labels the model predicts: {list(types)}"
            )
        return dict(types[node_type])


@takes(_flags.GnnTrain)
def train(
    graph: Graph | StrPath,
    ranks: int = 1,
    *,
    callback: ValidationCallback | None = None,
    verbose: bool = True,
    **flags: Unpack[_flags.GnnTrain],
) -> Model:
    """Trains a model of a graph's nodes, links or edges, as `rondo gnn train` does.

    Parameters
    ----------
    graph
        The result of `import_graph`, or the path of a graph file or of a partition.
    ranks
        The number of processes on this machine. A script that mpirun or srun has started trains
        on that job's ranks instead, and all of them must make this call with the same graph.
    callback
        It receives the result of each validation. If it returns True, the run ends there.
    verbose
        Whether to show the log and a progress bar. Warnings are raised either way.
    """
    request = training_request("gnn train", flags)
    _add_graph(request, graph)
    return train_model(Model, request, ranks, callback, verbose)


@takes(_flags.GnnAnalyze)
def analyze(
    analysis: Literal["pagerank", "components", "bfs", "triangles", "cores"],
    graph: Graph | StrPath,
    **flags: Unpack[_flags.GnnAnalyze],
) -> Array:
    """Returns a value for each node, in the order of `Graph.ids`, as `rondo gnn analyze` does."""
    request = Request("gnn analyze", {**flags, "analysis": analysis})
    _add_graph(request, graph)
    columns = _columns_of(request)
    if "type" in columns:
        raise ValueError("the graph has several node types; choose one with node_type")
    return columns.popitem()[1]
