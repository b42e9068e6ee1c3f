#!/usr/bin/env python3
"""Times sampled GraphSAGE in Rondo, DGL, GraphBolt and PyG, on the same cores.

The model has three layers of width 256, fan-outs 15, 10 and 5, a batch size of 1,024 and no
dropout. The script needs h5py and NumPy to convert the generated graph for the other frameworks.
See docs/benchmarks.md.
"""

import argparse
import functools
import shlex
import tempfile
from pathlib import Path

import h5py
import numpy as np
from turns import (
    PEER_ENVIRONMENT,
    ROOT,
    Contenders,
    Figures,
    count_cores,
    generate_graph,
    last_json,
    peer_precisions,
    print_table,
    rondo,
    run,
    summarize,
    take_turns,
)

PEER_WARM_UP_STEPS = 2
LIMIT = "Dense products alone, bf16"
GFLOP_A_BATCH = 38.7  # This is the work of one step's matrix products on the default graph.


def export_graph(graph: Path, folder: Path) -> None:
    """Writes an undirected graph as a NumPy folder that lists each edge once."""
    folder.mkdir(exist_ok=True)
    with h5py.File(graph) as file:
        sources = file["edges/0/sources"][:].astype(np.int64)
        degrees = np.diff(file["edges/0/offsets"][:].astype(np.int64))
        edges = np.stack([sources, np.repeat(np.arange(len(degrees)), degrees)])
        np.save(folder / "edges", np.ascontiguousarray(edges[:, edges[0] <= edges[1]]))
        np.save(folder / "features", file["nodes/0/features"][:])
        np.save(folder / "labels", file["nodes/0/labels"][:].astype(np.int64))
        for number, split in enumerate(["train", "valid", "test"], 1):
            np.save(folder / split, np.flatnonzero(file["nodes/0/split"][:] == number))


def train_rondo(ranks: int, flags: str, graph: Path, steps: int) -> Figures:
    words = f"gnn train --model sage --dropout 0 --no-eval {flags}"
    return summarize(ranks, words, graph=graph, max_steps=steps + PEER_WARM_UP_STEPS)


def train_peer(command: list[str], precision: str, folder: Path, steps: int) -> Figures:
    flags = [f"--precision={precision}", f"--steps={steps}", f"--threads={count_cores()}"]
    figures = last_json(run(*command, folder, *flags, environment=PEER_ENVIRONMENT))
    return figures | {"loss": figures["last_loss"]}


def measure_limit(ranks: int) -> Figures:
    words = "bench matmul --widths 512,256 --precision bf16 --seconds 2"
    rate = last_json(rondo(ranks, words, batch_size=512 * ranks))["gflop_per_second"]
    return {"examples_per_second": 1024 * rate / GFLOP_A_BATCH}


def peer_commands(args: argparse.Namespace) -> dict[str, list[str]]:
    commands = {name: shlex.split(text) for name, text in (p.split("=", 1) for p in args.peer)}
    script = str(ROOT / "benchmarks/peer_graphs.py")
    peers = [
        ("DGL", args.dgl, "dgl"),
        ("GraphBolt", args.dgl, "graphbolt"),
        ("PyG", args.pyg, "pyg"),
    ]
    if args.full_batch:
        peers = [("DGL", args.dgl, "dgl-graph"), ("DGL on blocks", args.dgl, "dgl-blocks")]
    for name, python, loader in peers:
        if python:
            commands[name] = [python, script, loader]
    return commands


def compare(args: argparse.Namespace, graph: Path, folder: Path) -> None:
    cores = count_cores()
    parts = graph.with_name("parts")
    rondo(1, "gnn partition", graph=graph, parts=cores, output=parts)
    layouts = {
        f"{cores} threads, bf16": (1, "--precision bf16", graph),
        f"{cores} threads, fp32": (1, "--precision fp32", graph),
        f"{cores} ranks, bf16": (cores, "--precision bf16", graph),
        f"{cores} parts as hosts, bf16": (cores, "--precision bf16 --ranks-per-host 1", parts),
    }
    mode = "--full-batch" if args.full_batch else "--drop-last"
    ours: Contenders = {
        f"Rondo, {name}": functools.partial(train_rondo, ranks, f"{mode} {flags}", path, args.steps)
        for name, (ranks, flags, path) in layouts.items()
    }
    peers: Contenders = {
        f"{name}, {precision}": functools.partial(
            train_peer, command, precision, folder, args.steps
        )
        for name, command in peer_commands(args).items()
        for precision in peer_precisions()
    }
    has_limit = not (args.full_batch or args.data or args.graph)
    limits: Contenders = {LIMIT: functools.partial(measure_limit, cores)} if has_limit else {}
    results = take_turns(ours | peers | limits, args.repeats)
    print_table(results, "Nodes a second", ("loss", "Last loss"))
    if peers:
        best = [max(results[n]["examples_per_second"] for n in side) for side in (ours, peers)]
        print(f"\nRondo's best is {best[0] / best[1]:.2f} times the best peer.")
    if limits:
        share = (
            max(results[name]["examples_per_second"] for name in ours)
            / results[LIMIT]["examples_per_second"]
        )
        print(f"It is {share:.0%} of the dense products' rate.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dgl", metavar="PYTHON", help="an interpreter that has dgl")
    parser.add_argument("--pyg", metavar="PYTHON", help="one that has torch_geometric and pyg_lib")
    parser.add_argument("--data", type=Path, help="another graph, as a NumPy folder")
    parser.add_argument("--graph", type=Path, help="or as a file that `gnn import` wrote")
    parser.add_argument("--full-batch", action="store_true", help="a step is a whole pass")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="other peers, which take the arguments and print the JSON of peer_graphs.py",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.h5")
        if args.data:
            rondo(1, "gnn import --undirected --keep-duplicates", args.data, output=graph)
        else:
            if args.graph:
                graph.symlink_to(args.graph.resolve())
            else:
                generate_graph(graph)
            export_graph(graph, Path(folder))
        compare(args, graph, args.data or Path(folder))


if __name__ == "__main__":
    main()
