"""Runs the baseline of graph_tasks.py: link prediction with GraphSAGE in DGL.

It samples as DGL's own example does, with one uniform negative for each link, and without the
batch's edges and their reverses. Scores are dot products. Loading and the first two steps are not
timed. The script prints one line of JSON.
"""

import argparse
import json
import resource
import time
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from peer_graphs import FANOUTS, HIDDEN, RATE, UNTIMED_STEPS, make_layers


def make_loader(edges: torch.Tensor, nodes: int, batch_size: int) -> Any:
    count = edges.shape[1]
    graph = dgl.graph(tuple(torch.hstack([edges, edges[[1, 0]]])), num_nodes=nodes)
    sampler = dgl.dataloading.as_edge_prediction_sampler(
        dgl.dataloading.NeighborSampler(list(reversed(FANOUTS))),
        exclude="reverse_id",
        reverse_eids=torch.arange(2 * count).roll(count),
        negative_sampler=dgl.dataloading.negative_sampler.Uniform(1),
    )
    return dgl.dataloading.DataLoader(
        graph, torch.arange(count), sampler, batch_size=batch_size, shuffle=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a NumPy folder that lists each edge once")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    kind = {"fp32": torch.float32, "bf16": torch.bfloat16}[args.precision]
    x = torch.from_numpy(np.load(args.folder / "features.npy")).to(kind)
    edges = torch.from_numpy(np.load(args.folder / "edges.npy"))
    batches = iter(make_loader(edges, len(x), args.batch_size))
    layers = make_layers("dgl", [x.shape[1], HIDDEN, HIDDEN, HIDDEN]).to(kind)
    optimizer = torch.optim.Adam(layers.parameters(), RATE)
    for step in range(-UNTIMED_STEPS, args.steps):
        if step == 0:
            start = time.perf_counter()
        inputs, links, negatives, blocks = next(batches)
        h = x.index_select(0, inputs)
        for depth, (layer, block) in enumerate(zip(layers, blocks, strict=True)):
            h = layer(block, h.relu_() if depth > 0 else h)
        gaps = dgl.ops.u_dot_v(negatives, h, h) - dgl.ops.u_dot_v(links, h, h)
        loss = torch.nn.functional.softplus(gaps.float()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    figures = {
        "examples_per_second": args.steps * args.batch_size / (time.perf_counter() - start),
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "last_loss": loss.item(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
