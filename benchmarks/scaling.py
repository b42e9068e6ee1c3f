#!/usr/bin/env python3
"""Checks the cost model of docs/scaling.md against measured counts, and projects from it."""

import argparse
import json
import math
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build/rondo"

# These are the sizes of the default networks' gradient buckets, in bytes. The GraphSAGE model has
# 128 features, 3 layers of width 256, and 47 classes.
CLICK_BUCKETS = [4 * (401 + 401 * 400), 4 * 401 * 400, 4 * 274 * 400]
SAGE_BUCKETS = [4 * (513 * 47 + 513 * 256), 4 * 257 * 256]
ROW_BYTES = 4 + 2 * 4 * 10  # Each id is sent with its embedding row and that row's gradient.
EXAMPLE_BYTES = 4 * 40
WINDOW_ROWS = 131072
LATENCY_BYTES = 32 << 10
RING_CHUNK_BYTES = 63 << 10


@dataclass
class Cost:
    """Holds the communication cost of one step. Messages and bytes are summed over all ranks."""

    rounds: float = 0
    messages: float = 0
    bytes: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.rounds + other.rounds, self.messages + other.messages, self.bytes + other.bytes
        )


@dataclass
class Network:
    name: str
    latency: float  # Seconds per round of communication.
    overhead: float  # Seconds that a rank spends on a message.
    rate: float  # Bytes per second that a host can send.

    def seconds(self, cost: Cost, hosts: int) -> float:
        """Returns the time of `cost`, with one rank per host and no overlap with computation."""
        sending = cost.messages * self.overhead + cost.bytes / self.rate
        return cost.rounds * self.latency + sending / hosts


NETWORKS = [Network("TCP", 30e-6, 3e-6, 25e9 / 8), Network("RDMA", 2e-6, 0.3e-6, 100e9 / 8)]


def route(size: int, hosts: int) -> str:
    if size <= LATENCY_BYTES:
        return "doubling"
    return "ring" if hosts < 4 or size // hosts >= LATENCY_BYTES else "halving"


def all_reduce(size: int, hosts: int, lanes: int) -> Cost:
    if route(size, hosts) == "ring":
        chunks = math.ceil(size / lanes / hosts / RING_CHUNK_BYTES)
        rounds = 2 * (hosts - 1)
        return Cost(rounds, lanes * hosts * rounds * chunks, rounds * size)
    steps = hosts.bit_length() - 1
    extra = hosts - 2**steps
    if route(size, hosts) == "halving":
        messages = 2 * (steps * 2**steps + extra)
        return Cost(2 * steps + 2 * bool(extra), lanes * messages, 2 * (hosts - 1) * size)
    messages = steps * 2**steps + 2 * extra
    return Cost(steps + 2 * bool(extra), lanes * messages, messages * size)


def dense(buckets: list[int], hosts: int, lanes: int = 1) -> Cost:
    return sum((all_reduce(size, hosts, lanes) for size in buckets), Cost())


def embeddings(ranks: int, distinct: float) -> Cost:
    """Returns the cost of exchanging ids, rows and gradients. Empty messages are not sent."""
    pairs = ranks * (ranks - 1) * (1 - (1 - 1 / ranks) ** distinct)
    return Cost(3, 3 * pairs, (ranks - 1) * distinct * ROW_BYTES)


def dealing(ranks: int, rows: int) -> Cost:
    """Returns the cost of redistributing parsed rows: two exchanges per shuffle window."""
    windows = 1 / max(1, WINDOW_ROWS // (ranks * rows))
    return Cost(2 * windows, 2 * windows * ranks * (ranks - 1), (ranks - 1) * rows * EXAMPLE_BYTES)


def library(ranks: int, has_table: bool) -> Cost:
    """Returns the cost of MPI's collectives for the loss and id counts, which --summary omits."""
    steps = math.ceil(math.log2(ranks))
    return Cost(steps + has_table, ranks * (steps + has_table * (ranks - 1)))


def generate(path: Path, rows: int) -> None:
    command = [str(PROGRAM), "ctr", "generate", "--rows", str(rows), "--output", str(path)]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)


def distinct_tokens(path: Path, rows: int) -> float:
    """Returns the mean number of distinct tokens in a batch of `rows` rows."""
    lines = path.read_text().splitlines()
    batches = [lines[first : first + rows] for first in range(0, len(lines) - rows + 1, rows)]
    tokens = (
        {cell for line in batch for cell in enumerate(line.split("\t")[14:])} for batch in batches
    )
    return sum(map(len, tokens)) / len(batches)


def check(folder: Path) -> bool:
    rows = 1024
    print("| Ranks | Hosts | Route | Messages | Model | Megabytes | Model |\n" + "|---" * 7 + "|")
    holds = True
    for ranks, each in [(2, 1), (3, 1), (4, 1), (8, 1), (12, 1), (16, 1), (32, 1), (8, 4), (32, 4)]:
        # Train on as many whole steps as fit in one shuffle window.
        steps = WINDOW_ROWS // (ranks * rows)
        generate(folder / "train.txt", steps * ranks * rows)
        flags = (
            f"--train-data-path train.txt --batch-size {ranks * rows} --num-passes 1 --overwrite"
        )
        flags += f" --precision fp32 --ranks-per-host {each} --summary summary.json"
        launcher = [str(ROOT / "mpi_scripts/run_local.sh"), "-n", str(ranks), "ctr", "train"]
        subprocess.run([*launcher, *flags.split()], cwd=folder, check=True, capture_output=True)
        summary = json.loads((folder / "summary.json").read_text())
        counted = Cost(0, summary["sent_messages"] / steps, summary["sent_bytes"] / steps)

        hosts = ranks // each
        model = dense(CLICK_BUCKETS, hosts, each) + dealing(ranks, rows)
        model += embeddings(ranks, distinct_tokens(folder / "train.txt", rows))
        routes = ", ".join(sorted({route(size, hosts) for size in CLICK_BUCKETS}))
        print(
            f"| {ranks} | {hosts} | {routes} | {counted.messages:,.1f} | {model.messages:,.1f} "
            f"| {counted.bytes / 1e6:.2f} | {model.bytes / 1e6:.2f} |"
        )
        holds &= math.isclose(counted.messages, model.messages, rel_tol=0.01)
        holds &= math.isclose(counted.bytes, model.bytes, rel_tol=0.01)
    return holds


def project(folder: Path, rows: int, nodes: int, cores: int) -> None:
    generate(folder / "train.txt", 4 * rows)
    distinct = distinct_tokens(folder / "train.txt", rows)
    # The rates per core are based on docs/benchmarks.md.
    click_seconds, sage_seconds = rows / (30_000 * cores), nodes / (1850 * cores)
    shares = [f"{job}, {network.name}" for job in ["Clicks", "GraphSAGE"] for network in NETWORKS]
    columns = ["Hosts", "Clicks: MB a host", "Clicks: messages a host", *shares]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for hosts in [4, 16, 64, 256, 1024]:
        clicks = dense(CLICK_BUCKETS, hosts) + embeddings(hosts, distinct) + dealing(hosts, rows)
        clicks += library(hosts, has_table=True)
        sage = dense(SAGE_BUCKETS, hosts) + library(hosts, has_table=False)
        cells = [
            f"{hosts:,}",
            f"{clicks.bytes / hosts / 1e6:.1f}",
            f"{clicks.messages / hosts:,.0f}",
        ]
        for cost, seconds in [(clicks, click_seconds), (sage, sage_seconds)]:
            cells += [f"{seconds / (seconds + net.seconds(cost, hosts)):.0%}" for net in NETWORKS]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "project"])
    parser.add_argument("--rows", type=int, default=8192, help="of clicks, for a host and step")
    parser.add_argument("--nodes", type=int, default=1024, help="of a graph, for a host and step")
    parser.add_argument("--cores", type=int, default=32, help="in a host")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.action == "project":
            project(Path(scratch), options.rows, options.nodes, options.cores)
        elif not check(Path(scratch)):
            raise SystemExit("The model is more than 1% off.")


if __name__ == "__main__":
    main()
