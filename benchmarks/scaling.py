#!/usr/bin/env python3
"""Checks the cost model of docs/scaling.md against measurements, and projects from it."""

import argparse
import functools
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from turns import PROGRAM, count_cores, generate_graph, rondo_alone, spell, summarize

# These are the sizes of the default networks' gradient buckets, in bytes. The GraphSAGE model has
# 128 features, 3 layers of width 256, and 47 classes.
CLICK_BUCKETS = [4 * (401 + 401 * 400), 4 * 401 * 400, 4 * 274 * 400]
SAGE_BUCKETS = [4 * (513 * 47 + 513 * 256), 4 * 257 * 256]
ROW_BYTES = 4 + 2 * 4 * 10  # Each id is sent with its embedding row and that row's gradient.
EXAMPLE_BYTES = 138
BLOCK_ROWS = 512
MOST_DIRECT_RANKS = 64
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


def hops(ranks: int) -> list[int]:
    """Returns how many ranks each hop of an all-to-all reaches, including the sender."""
    side = math.ceil(math.sqrt(ranks))
    return [ranks] if ranks <= MOST_DIRECT_RANKS else [side, math.ceil(ranks / side)]


def embeddings(ranks: int, rows: int, distinct: Callable[[int], float]) -> Cost:
    """Returns the cost of exchanging ids, rows and gradients, and between two hops also counts."""
    cost, merged = Cost(), 1
    exchanges = 3 if ranks <= MOST_DIRECT_RANKS else 4
    for peers in hops(ranks):
        ids = distinct(rows * merged) / merged  # The rank between two hops merges its requests.
        sent = ids * ROW_BYTES * (peers - 1) / peers
        cost += Cost(exchanges, ranks * exchanges * (peers - 1), ranks * sent)
        merged *= peers
    return cost


def dealing(ranks: int, rows: int, threads: int = 1) -> Cost:
    """Returns the cost of bringing encoded rows to the ranks that train on them."""
    size = (ranks - 1) * rows * EXAMPLE_BYTES
    if (steps := WINDOW_ROWS // (ranks * rows)) > 1:
        return Cost(2 / steps, 2 * ranks * (ranks - 1) / steps, size)
    # A rank asks the holders of its blocks, for as many steps at once as it has threads. Each
    # holder answers with a size and the rows.
    holders = (ranks - 1) * (1 - (1 - 1 / ranks) ** (threads * rows / BLOCK_ROWS))
    requests = holders
    if ranks > MOST_DIRECT_RANKS:
        asked = threads * rows / BLOCK_ROWS
        requests = sum((peers - 1) * (2 - (1 - 1 / peers) ** asked) for peers in hops(ranks))
    return Cost(
        (2 + 2 * len(hops(ranks))) / threads, ranks * (requests + 2 * holders) / threads, size
    )


def library(ranks: int, has_table: bool) -> Cost:
    """Returns the cost of MPI's collectives for the loss and id counts, which --summary omits."""
    steps = math.ceil(math.log2(ranks))
    has_counts = has_table and ranks <= MOST_DIRECT_RANKS
    return Cost(steps + has_counts, ranks * (steps + has_counts * (ranks - 1)))


class Log:
    """A generated click log."""

    def __init__(self, folder: Path, rows: int) -> None:
        self.path = folder / f"{rows}.txt"
        rondo_alone("ctr generate", rows=rows, output=self.path)
        self.distinct_tokens = functools.cache(self._distinct_tokens)

    def _distinct_tokens(self, rows: int) -> float:
        """Returns the mean number of distinct tokens in a batch of this many rows."""
        lines = self.path.read_text().splitlines()
        firsts = range(0, len(lines) - rows + 1, rows)[:8]
        return statistics.mean(
            len({cell for line in lines[i : i + rows] for cell in enumerate(line.split("\t")[14:])})
            for i in firsts
        )


def check_counts(folder: Path) -> bool:
    rows = 1024
    print("| Ranks | Hosts | Messages | Model | Megabytes | Model |\n" + "|---" * 6 + "|")
    holds = True
    for ranks, each in [(2, 1), (3, 1), (8, 1), (12, 1), (32, 1), (32, 4), (81, 1)]:
        steps = max(
            WINDOW_ROWS // (ranks * rows), 2
        )  # They fill one shuffle window, if there is one.
        log = Log(folder, steps * ranks * rows)
        flags = {"train_data_path": log.path, "batch_size": ranks * rows, "ranks_per_host": each}
        summary = summarize(ranks, "ctr train --num-passes 1 --precision fp32", **flags)
        counted = Cost(0, summary["sent_messages"] / steps, summary["sent_bytes"] / steps)
        model = dense(CLICK_BUCKETS, ranks // each, each) + dealing(ranks, rows)
        model += embeddings(ranks, rows, log.distinct_tokens)
        print(
            f"| {ranks} | {ranks // each} | {counted.messages:,.0f} | {model.messages:,.0f} "
            f"| {counted.bytes / 1e6:.2f} | {model.bytes / 1e6:.2f} |"
        )
        holds &= math.isclose(counted.messages, model.messages, rel_tol=0.02)
        holds &= math.isclose(counted.bytes, model.bytes, rel_tol=0.02)
    return holds


def step_seconds(ranks: int, words: str, **flags: object) -> float:
    """Returns the wall time of a step on ranks of one thread, without the reading of the input."""
    summary = summarize(ranks, words, threads=1, **flags)
    seconds = sum(summary["phase_seconds"].values()) - summary["phase_seconds"].get("index", 0)
    return float(seconds / summary["steps"])


def check_time(folder: Path, rows: int) -> None:
    """The ranks share all cores, so the processor time of each follows from a step's wall time."""
    print("\n| Ranks | Processor time of a rank, in ms a step |\n|---|---|")
    log = Log(folder, 32 * 4 * rows)
    for ranks in (1, 2, 8, 32):
        flags = {"train_data_path": log.path, "batch_size": ranks * rows, "max_steps": 8}
        seconds = step_seconds(ranks, "ctr train --ranks-per-host 1", **flags)
        print(f"| {ranks} | {1000 * seconds * min(count_cores(), ranks) / ranks:.0f} |")


def serial_share(words: str, **flags: object) -> float:
    """Returns the share of a run's processor time that only its busiest thread spends.

    Idle threads are made to sleep, so the result does not depend on the number of cores.
    """
    threads = 4
    with tempfile.TemporaryDirectory() as folder:
        flags |= {"threads": threads, "num_passes": 10**6, "model_output_dir": folder}
        environment = os.environ | {"OMP_WAIT_POLICY": "passive", "GOMP_SPINCOUNT": "0"}
        command = [str(PROGRAM), *words.split(), "--no-eval", *spell(flags)]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as job:
            readings = []
            for seconds in (3, 5):  # The first reading comes once the input has been loaded.
                time.sleep(seconds)
                files = Path(f"/proc/{job.pid}/task").glob("*/schedstat")
                readings.append({file: int(file.read_text().split()[0]) for file in files})
            job.kill()
    spent = [total - readings[0].get(file, 0) for file, total in readings[1].items()]
    others = (sum(spent) - max(spent)) / (threads - 1)
    return (max(spent) - others) / sum(spent)


def project(folder: Path, rows: int, nodes: int, cores: int) -> None:
    log, graph = Log(folder, 64 * rows), folder / "graph.h5"
    generate_graph(graph)
    click_flags = {"train_data_path": log.path, "batch_size": rows}
    jobs = {
        "Clicks": ("ctr train", click_flags),
        "GraphSAGE": ("gnn train --model sage --dropout 0", {"graph": graph, "batch_size": nodes}),
    }
    print(
        f"| Job | ms a step on one core | Serial share | ms on {cores} cores |\n|---|---|---|---|"
    )
    computing = []
    for name, (words, flags) in jobs.items():
        alone = step_seconds(1, f"{words} --no-eval --max-steps 30", **flags)
        share = serial_share(words, **flags)
        computing.append(alone * (share + (1 - share) / cores))
        print(f"| {name} | {1000 * alone:.0f} | {share:.1%} | {1000 * computing[-1]:.1f} |")

    shares = [f"{job}, {network.name}" for job in jobs for network in NETWORKS]
    columns = ["Hosts", "Clicks: MB a host", "Clicks: messages a host", *shares]
    print(f"\n| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for hosts in [4, 16, 64, 256, 1024]:
        clicks = dense(CLICK_BUCKETS, hosts) + embeddings(hosts, rows, log.distinct_tokens)
        clicks += dealing(hosts, rows, cores) + library(hosts, has_table=True)
        sage = dense(SAGE_BUCKETS, hosts) + library(hosts, has_table=False)
        cells = [
            f"{hosts:,}",
            f"{clicks.bytes / hosts / 1e6:.1f}",
            f"{clicks.messages / hosts:,.0f}",
        ]
        for cost, seconds in zip([clicks, sage], computing, strict=True):
            cells += [f"{seconds / (seconds + net.seconds(cost, hosts)):.0%}" for net in NETWORKS]
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["counts", "time", "project"])
    parser.add_argument("--rows", type=int, default=8192, help="of clicks, for a host and step")
    parser.add_argument("--nodes", type=int, default=1024, help="of a graph, for a host and step")
    parser.add_argument("--cores", type=int, default=32, help="in a host")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.action == "project":
            project(Path(scratch), options.rows, options.nodes, options.cores)
        elif options.action == "time":
            check_time(Path(scratch), options.rows)
        elif not check_counts(Path(scratch)):
            raise SystemExit("The model is more than 2% off.")


if __name__ == "__main__":
    main()
