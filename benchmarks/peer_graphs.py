"""Runs the baselines of graphs.py: GraphSAGE with DGL's classic loader, GraphBolt or PyG.

dgl-graph and dgl-blocks are full-batch variants. dgl-graph runs on the graph itself, as DGL's
examples do, and dgl-blocks runs on blocks that are built once. Loading and the first two steps are
not timed. Except in dgl-graph, each layer computes only the rows that the next layer needs. The
script prints one line of JSON.
"""

import argparse
import itertools
import json
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

FANOUTS, BATCH_SIZE, HIDDEN, RATE, UNTIMED_STEPS = [15, 10, 5], 1024, 256, 3e-3, 2


@dataclass
class Batch:
    inputs: torch.Tensor | None  # None means all nodes. The targets are then picked from them.
    blocks: list[Any]  # The input layer's block comes first.
    targets: torch.Tensor


def from_dgl(edges: torch.Tensor, count: int, train: torch.Tensor) -> Iterator[Batch]:
    import dgl

    graph = dgl.graph(tuple(edges), num_nodes=count).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(list(reversed(FANOUTS)))
    options = {"batch_size": BATCH_SIZE, "shuffle": True, "drop_last": True}
    passes = itertools.repeat(dgl.dataloading.DataLoader(graph, train, sampler, **options))
    for inputs, targets, blocks in itertools.chain.from_iterable(passes):
        yield Batch(inputs, blocks, targets)


def whole_graph(edges: torch.Tensor, count: int, train: torch.Tensor) -> Iterator[Batch]:
    import dgl

    graph = dgl.graph(tuple(edges), num_nodes=count)
    return itertools.repeat(Batch(None, [graph] * len(FANOUTS), train))


def whole_blocks(edges: torch.Tensor, count: int, train: torch.Tensor) -> Iterator[Batch]:
    import dgl

    sampler = dgl.dataloading.MultiLayerFullNeighborSampler(len(FANOUTS))
    inputs, targets, blocks = sampler.sample(dgl.graph(tuple(edges), num_nodes=count), train)
    return itertools.repeat(Batch(inputs, blocks, targets))


def from_graphbolt(edges: torch.Tensor, count: int, train: torch.Tensor) -> Iterator[Batch]:
    import dgl
    from dgl import graphbolt

    graph = graphbolt.from_dglgraph(dgl.graph(tuple(edges), num_nodes=count), is_homogeneous=True)
    items = graphbolt.ItemSet(train, names="seeds")
    pipe = graphbolt.ItemSampler(items, BATCH_SIZE, shuffle=True, drop_last=True)
    loader = graphbolt.DataLoader(pipe.sample_neighbor(graph, list(reversed(FANOUTS))))
    for sample in itertools.chain.from_iterable(itertools.repeat(loader)):
        yield Batch(sample.input_nodes, sample.blocks, sample.seeds)


def from_pyg(edges: torch.Tensor, count: int, train: torch.Tensor, **more: Any) -> Iterator[Batch]:
    """Yields the batches of PyG's NeighborLoader, which takes `more` as further options."""
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader

    options = {"batch_size": BATCH_SIZE, "shuffle": True, "drop_last": True, "input_nodes": train}
    loader = NeighborLoader(Data(edge_index=edges, num_nodes=count), FANOUTS, **(options | more))
    for sample in itertools.chain.from_iterable(itertools.repeat(loader)):
        # Nodes and edges are listed hop by hop, so a layer's block is a prefix of each.
        rows = itertools.accumulate(sample.num_sampled_nodes)
        ends = itertools.accumulate(sample.num_sampled_edges)
        blocks = [(n, sample.edge_index[:, :end]) for n, end in zip(rows, ends, strict=False)]
        yield Batch(sample.n_id, blocks[::-1], sample.n_id[: sample.batch_size])


def make_layers(peer: str, widths: list[int]) -> torch.nn.ModuleList:
    if peer == "pyg":
        from torch_geometric.nn import SAGEConv
    else:
        from dgl.nn import SAGEConv
    return torch.nn.ModuleList(SAGEConv(*pair, "mean") for pair in itertools.pairwise(widths))


def predict(peer: str, layers: torch.nn.ModuleList, x: torch.Tensor, batch: Batch) -> torch.Tensor:
    h = x if batch.inputs is None else x.index_select(0, batch.inputs)
    for depth, (layer, block) in enumerate(zip(layers, batch.blocks, strict=True)):
        h = h.relu_() if depth > 0 else h
        h = layer((h, h[: block[0]]), block[1]) if peer == "pyg" else layer(block, h)
    return (h[batch.targets] if batch.inputs is None else h).float()


def main() -> None:
    loaders: dict[str, Callable[..., Iterator[Batch]]] = {"dgl": from_dgl, "pyg": from_pyg}
    loaders |= {"graphbolt": from_graphbolt, "dgl-graph": whole_graph, "dgl-blocks": whole_blocks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=loaders)
    parser.add_argument("folder", type=Path, help="a NumPy folder that lists each edge once")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16}[args.precision]

    def load(name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(args.folder / f"{name}.npy"))

    x, labels, edges = load("features").to(kind), load("labels"), load("edges")
    batches = loaders[args.peer](torch.hstack([edges, edges[[1, 0]]]), len(x), load("train"))
    layers = make_layers(args.peer, [x.shape[1], HIDDEN, HIDDEN, int(labels.max()) + 1]).to(kind)
    optimizer = torch.optim.Adam(layers.parameters(), RATE)
    for step in range(-UNTIMED_STEPS, args.steps):
        if step == 0:
            start = time.perf_counter()
        batch = next(batches)
        logits = predict(args.peer, layers, x, batch)
        loss = torch.nn.functional.cross_entropy(logits, labels[batch.targets])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    figures = {
        "examples_per_second": args.steps * len(batch.targets) / (time.perf_counter() - start),
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "last_loss": loss.item(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
