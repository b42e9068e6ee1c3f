"""Trains GraphSAGE in PyG on a GPU, as a baseline of gpu.py.

The features lie on the GPU. With `--sampler device`, the graph lies there too, and the next batch
is sampled on a second stream while a step runs. With `--sampler NeighborLoader`, PyG's loader
samples in worker processes on the host. Each layer computes only the rows that the next one needs.
"""

import argparse
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from device_sampler import DeviceSampler
from gpu_peer import autocast, make_parser, serve_turns, time_passes
from peer_graphs import HIDDEN, RATE, Batch, from_pyg, make_layers, predict
from torch import Tensor


def on_second_stream(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Makes each batch on a stream of its own, so that sampling does not wait for training."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(main)
    while True:
        with torch.cuda.stream(side):
            batch = next(batches)
        main.wait_stream(side)
        for tensor in [batch.inputs, batch.targets, *(edges for _, edges in batch.blocks)]:
            assert tensor is not None
            tensor.record_stream(main)  # Its memory must not be reused before the step has run.
        yield batch


def from_loader(
    edges: Tensor, count: int, nodes: Tensor, args: argparse.Namespace
) -> Iterator[Batch]:
    def move(tensor: Tensor) -> Tensor:
        return tensor.to(args.device, non_blocking=True)

    workers = max(1, len(os.sched_getaffinity(0)) - 2)
    options = {"batch_size": args.batch_size, "num_workers": workers, "persistent_workers": True}
    for batch in from_pyg(edges, count, nodes, pin_memory=args.device == "cuda", **options):
        # The first block's edges begin with those of the other blocks, so one copy serves all.
        moved = move(batch.blocks[0][1])
        blocks = [(rows, moved[:, : block.shape[1]]) for rows, block in batch.blocks]
        yield Batch(move(batch.inputs), blocks, move(batch.targets))


def loss_of(layers: torch.nn.ModuleList, x: Tensor, labels: Tensor, batch: Batch) -> Tensor:
    logits = predict("pyg", layers, x, batch)
    return torch.nn.functional.cross_entropy(logits, labels[batch.targets])


def train(
    args: argparse.Namespace, x: Tensor, labels: Tensor, batches: Iterator[Batch], steps: int
) -> dict[str, float]:
    widths = [x.shape[1], HIDDEN, HIDDEN, int(labels.max()) + 1]
    layers = make_layers("pyg", widths).to(args.device)
    for weights in layers.parameters():  # These are drawn as Rondo's are, so the losses compare.
        (torch.nn.init.xavier_uniform_ if weights.dim() > 1 else torch.nn.init.zeros_)(weights)
    optimizer = torch.optim.Adam(layers.parameters(), RATE, fused=True)
    forward = torch.compile(loss_of, dynamic=True) if args.compile else loss_of

    def step(batch: Batch) -> Tensor:
        optimizer.zero_grad()
        with autocast(args):
            loss = forward(layers, x, labels, batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    def train_pass() -> Tensor:
        return torch.stack([step(batch) for batch in itertools.islice(batches, steps)]).mean()

    return time_passes(train_pass, steps * args.batch_size, args)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="as graphs.py exports it")
    parser.add_argument("--sampler", choices=["device", "NeighborLoader"], required=True)
    args = parser.parse_args()
    x, labels, edges, nodes = (
        torch.from_numpy(np.load(args.folder / f"{name}.npy"))
        for name in ["features", "labels", "edges", "train"]
    )
    x = x.to(args.device, torch.bfloat16 if args.precision == "bf16" else torch.float32)
    labels, edges = labels.to(args.device), torch.hstack([edges, edges[[1, 0]]])
    if args.sampler == "device":
        sampler = DeviceSampler(edges.to(args.device), len(x))
        batches = sampler.batches(nodes.to(args.device), args.batch_size)
    else:
        batches = from_loader(edges, len(x), nodes, args)
    if args.device == "cuda":
        batches = on_second_stream(batches)
    serve_turns(lambda: train(args, x, labels, batches, len(nodes) // args.batch_size))


if __name__ == "__main__":
    main()
