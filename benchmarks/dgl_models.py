"""Runs the DGL baselines of graph_models.py: GCN, GAT, R-GCN and inference.

It prints one line of JSON. Sampled training uses GraphBolt's loader or the classic one, and its
first two steps are not timed. Inference applies each layer to the whole graph at once, which is
faster than using mini-batches. Loading is not timed, except for Cora, where the caller times the
whole process.
"""

import argparse
import itertools
import json
import resource
import time
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from dgl.nn import GATConv, GraphConv, HeteroGraphConv, SAGEConv
from peer_graphs import BATCH_SIZE, HIDDEN, RATE, UNTIMED_STEPS, Batch, from_dgl, from_graphbolt
from torch.nn import functional

HEADS, RELATIONS, RELATION_FANOUTS = 4, 3, [5, 3, 2]


class RelationalLayer(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = torch.nn.Linear(inputs, outputs)
        self.relations = HeteroGraphConv(
            {f"r{r}": GraphConv(inputs, outputs, "right", bias=False) for r in range(RELATIONS)}
        )

    def forward(self, block: Any, h: torch.Tensor) -> torch.Tensor:
        return self.relations(block, {"node": h})["node"] + self.own(h[: block.num_dst_nodes()])


def make_layer(model: str, inputs: int, outputs: int) -> Any:
    if model == "gat":
        heads = HEADS if outputs == HIDDEN else 1
        return GATConv(inputs, outputs // heads, heads, allow_zero_in_degree=True)
    if model == "gcn":
        return GraphConv(inputs, outputs, allow_zero_in_degree=True)
    return (
        RelationalLayer(inputs, outputs) if model == "rgcn" else SAGEConv(inputs, outputs, "mean")
    )


def predict(layers: Any, blocks: list[Any], h: torch.Tensor) -> torch.Tensor:
    for depth, (layer, block) in enumerate(zip(layers, blocks, strict=True)):
        h = layer(block, h.relu_() if depth > 0 else h).flatten(1)
    return h.float()


def relational_batches(edges: torch.Tensor, count: int, train: torch.Tensor) -> Any:
    """Assigns each edge to a relation by the sum of its node ids, so its reverse gets the same."""
    kinds = edges.sum(0) % RELATIONS
    graph = dgl.heterograph(
        {("node", f"r{r}", "node"): tuple(edges[:, kinds == r]) for r in range(RELATIONS)},
        {"node": count},
    ).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(RELATION_FANOUTS[::-1])
    loader = dgl.dataloading.DataLoader(
        graph, train, sampler, batch_size=BATCH_SIZE, shuffle=True, drop_last=True
    )
    for inputs, targets, blocks in itertools.chain.from_iterable(itertools.repeat(loader)):
        yield Batch(inputs, blocks, targets)


def run_large(
    args: argparse.Namespace, arrays: dict[str, torch.Tensor], edges: torch.Tensor
) -> float:
    """Returns the throughput in nodes per second."""
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16}[args.precision]
    x, labels = arrays["features"].to(kind), arrays["labels"]
    widths = [x.shape[1], HIDDEN, HIDDEN, int(labels.max()) + 1]
    layers = torch.nn.ModuleList(
        make_layer(args.job, *pair) for pair in itertools.pairwise(widths)
    ).to(kind)
    if args.job == "inference":
        graph = dgl.graph(tuple(edges), num_nodes=len(x)).formats("csc")
        graph.create_formats_()
        start = time.perf_counter()
        with torch.no_grad():
            predict(layers, [graph] * len(layers), x).argmax(1)
        return len(x) / (time.perf_counter() - start)

    loader = (
        relational_batches if args.job == "rgcn" else from_graphbolt if args.graphbolt else from_dgl
    )
    batches = loader(edges, len(x), arrays["train"])
    optimizer = torch.optim.Adam(layers.parameters(), RATE)
    for step in range(-UNTIMED_STEPS, args.steps):
        if step == 0:
            start = time.perf_counter()
        batch = next(batches)
        logits = predict(layers, batch.blocks, x.index_select(0, batch.inputs))
        optimizer.zero_grad()
        functional.cross_entropy(logits, labels[batch.targets]).backward()
        optimizer.step()
    return float(args.steps * BATCH_SIZE / (time.perf_counter() - start))


def run_cora(arrays: dict[str, torch.Tensor], edges: torch.Tensor) -> float:
    """Trains as configs/cora-gcn.toml does, and returns the test accuracy of the best epoch."""
    x, labels = functional.normalize(arrays["features"], p=1), arrays["labels"]
    graph = dgl.graph(tuple(edges), num_nodes=len(x)).add_self_loop()
    first, second = GraphConv(x.shape[1], 64), GraphConv(64, int(labels.max()) + 1)
    optimizer = torch.optim.Adam(
        [*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4
    )

    def logits(is_training: bool) -> torch.Tensor:
        h = first(graph, functional.dropout(x, 0.8, is_training)).relu()
        return second(graph, functional.dropout(h, 0.8, is_training))

    passes = []
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(logits(True)[arrays["train"]], labels[arrays["train"]]).backward()
        optimizer.step()
        with torch.no_grad():
            hits = (logits(False).argmax(1) == labels).float()
        passes.append([float(hits[arrays[split]].mean()) for split in ["valid", "test"]])
    return max(passes, key=lambda scores: scores[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["gcn", "gat", "rgcn", "inference", "cora"])
    parser.add_argument("folder", type=Path, help="a NumPy folder that lists each edge once")
    parser.add_argument("--graphbolt", action="store_true")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    arrays = {path.stem: torch.from_numpy(np.load(path)) for path in args.folder.glob("*.npy")}
    edges = torch.hstack([arrays["edges"], arrays.pop("edges").flip(0)])
    if args.job == "cora":
        figures = {"accuracy": run_cora(arrays, edges)}
    else:
        figures = {"examples_per_second": run_large(args, arrays, edges)}
    print(
        json.dumps(
            figures | {"peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
        )
    )


if __name__ == "__main__":
    main()
