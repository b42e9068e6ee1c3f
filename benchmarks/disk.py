#!/usr/bin/env python3
"""Times sampled GraphSAGE from disk, and compares it with an in-memory run and with fio.

The model has three layers of width 256, fan-outs 15, 10 and 5, a batch size of 1,024 and no
dropout. Unrecognised arguments are passed to `gnn train`. See docs/disk.md.
"""

import argparse
import functools
import json
import tempfile
from pathlib import Path

from turns import Contenders, Figures, print_table, rondo, run, summarize, take_turns

# The generated graph is a tenth of the size of ogbn-papers100M.
SHAPE = {"nodes": 11_000_000, "edges": 160_000_000, "features": 128, "classes": 172}


def fio_reads_a_second(file: Path, depth: int) -> float:
    flags = "--name=reads --readonly --rw=randread --direct=1 --bs=512 --ioengine=io_uring"
    timing = "--runtime=10 --time_based --norandommap --output-format=json"
    report = run("fio", *flags.split(), *timing.split(), f"--iodepth={depth}", f"--filename={file}")
    return float(json.loads(report)["jobs"][0]["read"]["iops"])


def train(graph: Path, flags: str) -> Figures:
    figures = summarize(1, f"gnn train --model sage --dropout 0 --no-eval {flags}", graph=graph)
    if "scattered" in flags:
        reading = figures["disk_read_microseconds"] / 1e6
        rate, limit = figures["disk_reads"] / reading, fio_reads_a_second(graph, 64)
        print(f"Scattered: {rate:,.0f} reads a second; fio: {limit:,.0f} ({rate / limit:.0%})")
    return figures


def compare(args: argparse.Namespace, graph: Path, train_flags: str) -> None:
    budget = f"--memory-budget {args.budget}"
    runs = {
        "In memory": "--num-passes 1",
        args.budget: f"--num-passes 1 {budget}",
        args.small_budget: f"--num-passes 1 --memory-budget {args.small_budget}",
        f"{args.budget}, scattered": f"--max-steps 12 {budget} --disk-mode scattered",
        f"{args.budget}, synchronous": f"--max-steps 4 {budget} --disk-mode synchronous",
    }
    contenders: Contenders = {
        name: functools.partial(train, graph, f"{flags} {train_flags}")
        for name, flags in runs.items()
    }
    results = take_turns(contenders, args.repeats)
    print_table(results, "Nodes a second", ("loss", "Last loss"))
    memory, best, *_, baseline = (figures["examples_per_second"] for figures in results.values())
    print(
        f"\n{args.budget}: {best / memory:.0%} of memory, {best / baseline:.0f} times synchronous."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--graph", type=Path, help="a graph file on the SSD to measure")
    parser.add_argument("--folder", type=Path, help="else, where to generate one")
    parser.add_argument("--budget", default="2GiB")
    parser.add_argument("--small-budget", default="1GiB")
    parser.add_argument("--repeats", type=int, default=3)
    args, train_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        graph = args.graph or Path(folder, "graph.h5")
        if args.graph is None:
            rondo(
                1,
                "gnn generate --keep-duplicates --split 121000,10000,10000",
                output=graph,
                **SHAPE,
            )
        compare(args, graph, " ".join(train_flags))


if __name__ == "__main__":
    main()
