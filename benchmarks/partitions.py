#!/usr/bin/env python3
"""Compares partitioners, samplers, batch sizes, caches and full-batch exchanges.

Each row of the output changes one setting from the defaults. Training uses one rank per part, and
treats each rank as a separate host. Unrecognised arguments are passed to `gnn train`. See
docs/partitions.md.
"""

import argparse
import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from turns import generate_graph, rondo, summarize

METHODS = ["metis", "stream", "hash"]
SAMPLED = [
    "--sampler labor",
    "--sampler expansion-aware",
    "--batch-size 256",
    "--batch-size 4096",
    "--replication 0",
    "--replication 0.5",
    "--cache-policy degree",
    "--cache-policy presample",
    "--cache-policy oracle",
    "--halo 1",
    "--replicate-topology",
]
FULL = [f"--full-batch --exchange {exchange}" for exchange in ["exact", "delayed", "none"]]


@dataclass
class Trial:
    folder: Path
    args: argparse.Namespace
    train_flags: str

    def partition(self, method: str) -> str:
        """Returns the share of edges that are cut."""
        flags = {"graph": self.args.graph, "parts": self.args.parts, "method": method}
        report = rondo(1, "gnn partition", output=self.folder / method, **flags)
        return str(re.findall(r"[\d.]+%", report)[0])

    def measure(self, method: str, flags: str, seed: int) -> tuple[float, float, float]:
        """Returns the seconds per epoch, the remote MiB per epoch, and the test score."""
        passes = self.args.full_passes if flags in FULL else self.args.passes
        place = {"graph": self.folder / method, "ranks_per_host": 1}
        models = self.folder / "models"
        words = f"gnn train --overwrite --num-passes {passes} {self.train_flags} {flags}"
        run = summarize(self.args.parts, words, model_output_dir=models, seed=seed, **place)
        test = summarize(self.args.parts, "gnn test", model_path=models, **place)
        seconds = run["examples"] / run["examples_per_second"]
        return seconds / passes, run["remote_feature_bytes"] / passes / 2**20, test["micro_f1"]

    def print_row(self, name: str, method: str, flags: str = "") -> None:
        if not re.search(self.args.only, name):
            return
        runs = [self.measure(method, flags, seed) for seed in range(self.args.seeds)]
        seconds, moved, score = map(statistics.mean, zip(*runs, strict=True))
        print(f"| {name} | {seconds:.2f} | {moved:,.0f} | {100 * score:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--graph", type=Path, help="a graph file (default: a generated one)")
    parser.add_argument("--model", default="sage")
    parser.add_argument("--parts", type=int, default=4)
    parser.add_argument("--method", choices=METHODS, default="stream", help="for the other rows")
    parser.add_argument("--passes", type=int, default=2)
    parser.add_argument("--full-passes", type=int, default=0, help="for the full-batch rows")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the rows' names")
    args, train_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.graph is None:
            args.graph = Path(folder, "graph.h5")
            generate_graph(args.graph)
        trial = Trial(Path(folder), args, " ".join(["--model", args.model, *train_flags]))
        print("| | Seconds a pass | Remote MiB a pass | Test accuracy |\n|---|---|---|---|")
        for method in METHODS:
            trial.print_row(f"`--method {method}` (cut {trial.partition(method)})", method)
        for flags in SAMPLED + (FULL if args.full_passes > 0 else []):
            trial.print_row(f"`{flags}`", args.method, flags)


if __name__ == "__main__":
    main()
