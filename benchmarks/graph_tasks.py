#!/usr/bin/env python3
"""Times link prediction beside DGL, and PageRank and components beside the GAP suite.

Both use the graph of graphs.py. See docs/benchmarks.md.
"""

import argparse
import functools
import re
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np
from graphs import PEER_WARM_UP_STEPS, export_graph, train_peer
from turns import (
    PROGRAM,
    ROOT,
    Contenders,
    Figures,
    generate_graph,
    peer_precisions,
    print_table,
    run,
    summarize,
    take_turns,
)

BATCH_SIZE = 512
# GAP's PageRank gets Rondo's tolerance.
GAP_COMMANDS = {"pagerank": ["pr", "-t", "1e-6", "-i", "1000"], "components": ["cc"]}


def train_links(graph: Path, steps: int, precision: str) -> Figures:
    words = "gnn train --task links --model sage --dropout 0 --no-eval"
    flags = {"batch-size": BATCH_SIZE, "max-steps": steps + PEER_WARM_UP_STEPS}
    return summarize(1, words, graph=graph, precision=precision, **flags)


def compare_links(args: argparse.Namespace, graph: Path) -> None:
    contenders: Contenders = {
        f"Rondo, {precision}": functools.partial(train_links, graph, args.steps, precision)
        for precision in ["bf16", "fp32"]
    }
    if args.dgl:
        export_graph(graph, graph.parent)
        command = [args.dgl, str(ROOT / "benchmarks/peer_links.py"), f"--batch-size={BATCH_SIZE}"]
        for precision in peer_precisions():
            contenders[f"DGL, {precision}"] = functools.partial(
                train_peer, command, precision, graph.parent, args.steps
            )
    print_table(take_turns(contenders, args.repeats), "Links a second")


def rate_from(pattern: str, text: str, edges: int) -> Figures:
    return {"examples_per_second": edges / float(re.findall(pattern, text)[-1]) / 1e6}


def analyze(analysis: str, graph: Path, edges: int, *flags: str) -> Figures:
    command = [str(PROGRAM), "gnn", "analyze", analysis, f"--graph={graph}", *flags]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    if bool(flags) != ("stay on disk" in log):
        raise SystemExit(f"the edges are not where they are meant to be:\n{log}")
    return rate_from(r" in ([\d.]+) s, after", log, edges)


def run_gap(program: Path, flags: list[str], graph: Path, edges: int) -> Figures:
    return rate_from(r"Average Time:\s+([\d.]+)", run(program, "-f", graph, "-n", 1, *flags), edges)


def write_for_gap(graph: Path, gap: Path) -> Path:
    """Writes the graph in GAP's own format. Its converter drops repeats and self-loops."""
    with h5py.File(graph) as file:
        sources = file["edges/0/sources"][:]
        degrees = np.diff(file["edges/0/offsets"][:].astype(np.int64))
    targets = np.repeat(np.arange(len(degrees), dtype=np.uint32), degrees)
    listed = graph.with_suffix(".el")
    np.stack([sources, targets], axis=1)[sources < targets].tofile(listed, sep=" ")
    run(gap / "converter", "-s", "-f", listed, "-b", graph.with_suffix(".sg"))
    return graph.with_suffix(".sg")


def compare_analyses(args: argparse.Namespace, graph: Path) -> None:
    with h5py.File(graph) as file:
        edges = len(file["edges/0/sources"])
    for_gap = write_for_gap(graph, args.gap) if args.gap else None
    contenders: Contenders = {}
    for analysis, (program, *flags) in GAP_COMMANDS.items():
        ours = functools.partial(analyze, analysis, graph, edges)
        contenders[f"{analysis}, Rondo"] = ours
        contenders[f"{analysis}, Rondo from disk"] = functools.partial(
            ours, "--memory-budget=128MiB"
        )
        if for_gap:
            contenders[f"{analysis}, GAP"] = functools.partial(
                run_gap, args.gap / program, flags, for_gap, edges
            )
    print_table(take_turns(contenders, args.repeats), "Million edges a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["links", "analyses"])
    parser.add_argument("--dgl", metavar="PYTHON", help="an interpreter that has dgl")
    parser.add_argument("--gap", type=Path, help="a folder with GAP's pr, cc and converter")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.h5")
        generate_graph(graph)
        (compare_links if args.part == "links" else compare_analyses)(args, graph)


if __name__ == "__main__":
    main()
