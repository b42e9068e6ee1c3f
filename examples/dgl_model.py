"""Loads a Rondo graph model into DGL's layers, and runs it on a graph file.

    python dgl_model.py infer_model/model.h5 graph.h5 [--node-type TYPE]

The script prints the same table as `rondo gnn infer --print probabilities`. It needs DGL 2, h5py,
PyTorch and graph_features.py, which lies beside it. The graph must have the node types and
relations of the training graph, and its nodes without features. docs/formats.md explains how
Rondo's arrays map to DGL's parameters.
"""

import argparse
import json
from collections.abc import Callable
from typing import Any

import dgl
import h5py
import torch
from dgl import nn as gnn
from graph_features import encode_features
from torch import Tensor, nn
from torch.nn import functional

Json = dict[str, Any]
Rows = dict[str, Tensor]  # Maps each node type to a tensor with one row per node.


def read(path: str, *formats: str) -> tuple[Json, dict[str, Tensor]]:
    """Returns a file's metadata and its arrays by name. Integer arrays are converted to int64."""
    arrays = {}

    def take(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            values = item[()]
            arrays[name] = torch.from_numpy(
                values if item.dtype.kind == "f" else values.astype(int)
            )

    with h5py.File(path) as file:
        found = file.attrs.get("format", "")
        if (found.decode() if isinstance(found, bytes) else found) not in formats:
            raise ValueError(f"{path}: is no {formats[0]} file")
        file.visititems(take)
        return json.loads(file.attrs["metadata"]), arrays


def relations_of(schema: Json) -> list[tuple[str, str, str]]:
    names = [kind["name"] for kind in schema["types"]]
    return [(names[r["source"]], r["name"], names[r["target"]]) for r in schema["relations"]]


def load_graph(path: str, model: str | None = None) -> tuple[dgl.DGLGraph, dict[str, list[str]]]:
    """Returns the graph, with its features for a model as `feat`, and each type's node ids."""
    metadata, arrays = read(path, "rondo-graph")
    types = metadata["graph"]["types"]
    if any(
        r.get("weights") or r.get("times") or r.get("role") for r in metadata["graph"]["relations"]
    ):
        raise ValueError(f"{path}: this example takes no weights, times or features of edges")
    edges = {}
    for r, relation in enumerate(relations_of(metadata["graph"])):
        targets = torch.repeat_interleave(arrays[f"edges/{r}/offsets"].diff())
        edges[relation] = arrays[f"edges/{r}/sources"], targets
    graph = dgl.heterograph(edges, {kind["name"]: kind["nodes"] for kind in types})

    for name, features in encode_features(path, model).items():
        graph.nodes[name].data["feat"] = torch.from_numpy(features)

    ids = {}
    for t, kind in enumerate(types):
        if f"nodes/{t}/id_text" in arrays:
            text = bytes(arrays[f"nodes/{t}/id_text"].tolist())
            ends = arrays[f"nodes/{t}/id_offsets"].tolist()
            ids[kind["name"]] = [text[a:b].decode() for a, b in zip(ends, ends[1:], strict=False)]
        else:
            ids[kind["name"]] = [str(node) for node in range(kind["nodes"])]
    return graph, ids


class Weights:
    """Holds one layer's arrays. Each is removed when it is used, so that unused ones show up."""

    def __init__(self, arrays: dict[str, Tensor], prefix: str):
        self.arrays, self.prefix = arrays, prefix

    def __contains__(self, name: str) -> bool:
        return f"{self.prefix}/{name}" in self.arrays

    def take(self, name: str) -> Tensor:
        return self.arrays.pop(f"{self.prefix}/{name}")

    def linear(self, term: str, has_bias: bool = False) -> nn.Module:
        state = {"weight": self.take(f"{term}/weight").T}
        if has_bias:
            state["bias"] = self.take("bias")
        return loaded(nn.Linear(*state["weight"].T.shape, bias=has_bias), state)


def loaded(module: nn.Module, state: dict[str, Tensor]) -> nn.Module:
    module.load_state_dict(state)
    return module


def gcn(weights: Weights, spec: Json) -> nn.Module:
    weight = weights.take("neighbours/weight")
    conv = gnn.GraphConv(*weight.shape, norm=spec["norm"], allow_zero_in_degree=True)
    return loaded(conv, {"weight": weight, "bias": weights.take("bias")})


def sage(weights: Weights, spec: Json) -> nn.Module:
    own = weights.take("self/weight")
    state = {
        "fc_self.weight": own.T,
        "fc_self.bias": weights.take("bias"),
        "fc_neigh.weight": weights.take("neighbours/weight").T,
    }
    return loaded(gnn.SAGEConv(*own.shape, "mean"), state)


def gat(weights: Weights, spec: Json) -> nn.Module:
    projection = weights.take("attention/projection/weight")
    state = {
        "fc.weight": projection.T,
        "attn_l": weights.take("attention/source")[None],
        "attn_r": weights.take("attention/target")[None],
        "bias": weights.take("bias"),
    }
    _, heads, width = state["attn_l"].shape
    return loaded(gnn.GATConv(len(projection), width, heads, allow_zero_in_degree=True), state)


CONVOLUTIONS: dict[str, Callable[[Weights, Json], nn.Module]] = {
    "gcn": gcn,
    "sage": sage,
    "gat": gat,
}


def relation_gat(weights: Weights) -> nn.Module:
    """Returns the attention of one relation of a heterograph."""
    source, target = weights.take("projection/weight"), weights.take("target_projection/weight")
    state = {
        "fc_src.weight": source.T,
        "fc_dst.weight": target.T,
        "attn_l": weights.take("source")[None],
        "attn_r": weights.take("target")[None],
    }
    _, heads, width = state["attn_l"].shape
    return loaded(gnn.GATConv((len(source), len(target)), width, heads, bias=False), state)


def is_heterograph(schema: Json) -> bool:
    return len(schema["types"]) != 1 or len(schema["relations"]) != 1


class Finish(nn.Module):  # type: ignore[misc]
    """Applies the rest of a layer after DGL's convolution, using the layer's remaining arrays."""

    def __init__(self, weights: Weights, spec: Json, is_last: bool):
        super().__init__()
        self.own = nn.ModuleList(
            weights.linear(term) for term in ["self", "residual"] if f"{term}/weight" in weights
        )
        self.bias = nn.Parameter(weights.take("bias")) if "bias" in weights else 0
        self.has_residual = spec["residual"]
        self.tail = nn.Sequential()
        if "norm/gain" in weights:
            state = {"weight": weights.take("norm/gain"), "bias": weights.take("norm/shift")}
            self.tail.append(loaded(nn.LayerNorm(len(state["bias"])), state))
        if not is_last:
            self.tail.append(nn.ReLU())

    def forward(self, sums: Tensor, inputs: Tensor) -> Tensor:
        sums = sums + self.bias + sum(linear(inputs) for linear in self.own)
        if self.has_residual and inputs.shape[1] == sums.shape[1]:
            sums = sums + inputs
        return self.tail(sums)


class Layer(nn.Module):  # type: ignore[misc]
    """Computes one layer for the node types that are keys of `weights`."""

    def __init__(self, weights: dict[str, Weights], metadata: Json, is_last: bool):
        super().__init__()
        spec = metadata["model"]
        self.types = list(weights)
        self.relations = []
        convs = {}
        for r, relation in enumerate(relations_of(metadata["graph"])):
            if relation[2] not in weights:
                continue
            self.relations.append(relation)
            if spec["name"] == "gat" and is_heterograph(metadata["graph"]):
                own = weights[relation[2]]
                layer = "/".join(own.prefix.split("/")[:2])
                convs[relation] = relation_gat(
                    Weights(own.arrays, f"{layer}/relation{r}/attention")
                )
            elif spec["name"] == "rgcn" or is_heterograph(metadata["graph"]):
                weight = weights[relation[2]].take(f"relation{r}/weight")
                conv = gnn.GraphConv(*weight.shape, norm=spec["norm"], bias=False)
                convs[relation] = loaded(conv, {"weight": weight})
            else:
                convs[relation] = CONVOLUTIONS[spec["name"]](weights[relation[2]], spec)
        self.conv = gnn.HeteroGraphConv(convs, aggregate="sum")
        self.finishes = nn.ModuleList(Finish(weights[name], spec, is_last) for name in self.types)

    def forward(self, graph: dgl.DGLGraph, inputs: Rows) -> Rows:
        sums = self.conv(graph.edge_type_subgraph(self.relations), inputs) if self.relations else {}
        outputs = {}
        for name, finish in zip(self.types, self.finishes, strict=True):
            nothing = inputs[name].new_zeros(len(inputs[name]), 1)
            # flatten(1) concatenates the heads of GATConv.
            outputs[name] = finish(sums.get(name, nothing).flatten(1), inputs[name])
        return outputs


class Model(nn.Module):  # type: ignore[misc]
    """Maps a whole graph to the logits of each node type that has training nodes."""

    def __init__(self, path: str):
        super().__init__()
        metadata, everything = read(path, "rondo-model", "rondo-checkpoint")
        if metadata["model"]["task"] != "gnn":
            raise ValueError(f"{path}: is no graph model")
        self.spec, self.schema = metadata["model"], metadata["graph"]
        has_quantity = any("quantity" in kind for kind in self.schema["types"])
        if self.spec.get("predicts", "nodes") != "nodes" or has_quantity:
            raise ValueError(f"{path}: this example takes only models of the classes of nodes")
        arrays = {name: array for name, array in everything.items() if name.startswith("model/")}
        self.types = [kind["name"] for kind in self.schema["types"]]

        def weights_of(layer: str) -> dict[str, Weights]:
            """Returns a layer's arrays by node type. A type that affects no prediction has none."""
            suffixes = [f"/type{t}" for t in range(len(self.types))] if self.types[1:] else [""]
            each = [Weights(arrays, f"model/{layer}{suffix}") for suffix in suffixes]
            return {name: w for name, w in zip(self.types, each, strict=True) if "bias" in w}

        # PyTorch does not allow every string as a key, so these are keyed by the type's index.
        self.embeddings, self.projections = nn.ParameterDict(), nn.ModuleDict()
        inputs = weights_of("input")
        for t, name in enumerate(self.types):
            if f"model/embedding/type{t}" in arrays:
                self.embeddings[str(t)] = arrays.pop(f"model/embedding/type{t}")
            if name in inputs:
                self.projections[str(t)] = inputs[name].linear("self", has_bias=True)
        last = self.spec["layers"]
        self.layers = nn.ModuleList(
            Layer(weights_of(f"layer{n}"), metadata, n == last) for n in range(1, last + 1)
        )
        if arrays:
            raise ValueError(f"{path}: no layer takes {', '.join(arrays)}")

    def forward(self, graph: dgl.DGLGraph) -> Rows:
        if set(graph.canonical_etypes) != set(relations_of(self.schema)):
            raise ValueError("the graph's relations are not those of the model")
        rows = {}
        for t, name in enumerate(self.types):
            if str(t) in self.embeddings:
                rows[name] = self.embeddings[str(t)]
            elif "feat" in graph.nodes[name].data:
                rows[name] = graph.nodes[name].data["feat"]
                if self.spec["normalize_features"]:
                    rows[name] = functional.normalize(rows[name], p=1)
            if str(t) in self.projections:
                rows[name] = self.projections[str(t)](rows[name])
        has_loops = self.spec["self"] and self.spec["name"] in ("gcn", "gat")
        if has_loops and not is_heterograph(self.schema):
            graph = dgl.add_self_loop(graph)
        for layer in self.layers:
            rows = layer(graph, rows)
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a graph model of Rondo's in DGL.")
    parser.add_argument("model", help="model.h5 from `rondo gnn freeze`, or a checkpoint")
    parser.add_argument("graph", help="a file from `rondo gnn import`")
    parser.add_argument("--node-type", help="needed if the model predicts several")
    arguments = parser.parse_args()

    try:
        model = Model(arguments.model).eval()
        graph, ids = load_graph(arguments.graph, arguments.model)
        with torch.no_grad():
            logits = model(graph)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    names = [name for name in logits if arguments.node_type in (None, name)]
    if len(names) != 1:
        parser.error(f"--node-type must be one of {', '.join(logits)}")
    (name,) = names
    kind = model.schema["types"][model.types.index(name)]
    probabilities = logits[name].sigmoid() if kind["multi_label"] else logits[name].softmax(1)

    print("id", *kind["classes"], sep="\t")
    for node, row in zip(ids[name], probabilities.tolist(), strict=True):
        print(node, *(f"{value:.8g}" for value in row), sep="\t")


if __name__ == "__main__":
    main()
