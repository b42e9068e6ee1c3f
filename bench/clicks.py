#!/usr/bin/env python3
"""Times one pass of the default click network in Rondo and in PyTorch, on the same cores.

A machine's speed drifts, so the contenders take turns and their medians are compared. The limit,
the network's dense matrix products alone, takes its turn with them. See docs/benchmarks.md.
"""

import argparse
import functools
import itertools
import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from turns import (
    PEER_ENVIRONMENT,
    ROOT,
    Contenders,
    Figures,
    count_cores,
    last_json,
    precisions,
    print_table,
    rondo,
    run,
    take_turns,
)


def train_rondo(ranks: int, precision: str, train: Path, test: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        flags = {"train_data_path": train, "model_output_dir": folder, "precision": precision}
        rondo(ranks, "ctr train", num_passes=1, summary=summary, **flags)
        figures = json.loads(summary.read_text())
        rondo(ranks, "ctr test", model_path=folder, data_path=test, summary=summary)
        return {**figures, "auc": json.loads(summary.read_text())["auc"]}


def train_peer(command: list[str], precision: str, train: Path, test: Path) -> Figures:
    arguments = [train, "--test", test, "--precision", precision]
    return last_json(run(*command, *arguments, environment=PEER_ENVIRONMENT))


def measure_limit(ranks: int, precision: str, seconds: float = 5) -> Figures:
    return last_json(rondo(ranks, "bench matmul", precision=precision, seconds=seconds))


def peer_commands(args: argparse.Namespace, cores: int) -> dict[str, list[str]]:
    if args.peer:
        return {name: shlex.split(text) for name, text in (p.split("=", 1) for p in args.peer)}
    script = str(ROOT / "bench/pytorch_clicks.py")
    ddp = f"-m torch.distributed.run --master-addr 127.0.0.1 --nproc-per-node {cores}".split()
    return {
        "PyTorch": [args.python, script, "--threads", str(cores)],
        "PyTorch DDP": [args.python, *ddp, script, "--threads", "1"],
    }


def compare(args: argparse.Namespace, train: Path, test: Path, short: Path) -> None:
    cores = count_cores()
    # Unless bf16 is native, it speeds neither side up.
    layouts = {f"{cores} ranks": cores, f"{cores} threads": 1}
    ours: Contenders = {}
    peers: Contenders = {}
    limits: Contenders = {}
    for precision in precisions():
        for layout, ranks in layouts.items():
            job = functools.partial(train_rondo, ranks, precision, train, test)
            ours[f"Rondo, {layout}, {precision}"] = job
        for name, command in peer_commands(args, cores).items():
            job = functools.partial(train_peer, command, precision, train, test)
            peers[f"{name}, {precision}"] = job
        limits[f"Dense products alone, {precision}"] = functools.partial(
            measure_limit, cores, precision
        )
    long_name = next(iter(ours))
    short_name = f"{long_name}, a tenth of the rows"
    tenth = {short_name: functools.partial(train_rondo, cores, precisions()[0], short, test)}
    results = take_turns({**tenth, **ours, **peers, **limits}, args.repeats)
    print_table(results, "Rows", ("auc", "Test AUC"))

    def best(names: Contenders) -> float:
        return float(max(results[name]["examples_per_second"] for name in names))

    def growth(of: Callable[[Figures], float]) -> float:
        return of(results[long_name]) / of(results[short_name])

    time = growth(lambda figures: figures["examples"] / figures["examples_per_second"])
    memory = growth(lambda figures: figures["peak_rss_mib"])
    print(f"\nRondo's best is {best(ours) / best(peers):.2f} times the best peer,", end=" ")
    print(f"and {best(ours) / best(limits):.0%} of the dense products' rate.")
    print(f"Ten times the rows take {time:.1f} times the time and {memory:.2f} times the memory.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the generated log")
    parser.add_argument("--data", type=Path, nargs=2, metavar=("TRAIN", "TEST"), help="other logs")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--peer",
        action="append",
        metavar="NAME=COMMAND",
        help="other peers, which take the arguments and print the JSON of pytorch_clicks.py",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        train, test = args.data or (Path(folder, "train.txt"), Path(folder, "test.txt"))
        if not args.data:
            rondo(1, "ctr generate", rows=args.rows, seed=0, output=train)
            rondo(1, "ctr generate", rows=50_000, seed=1, output=test)
        short = Path(folder, "short.txt")
        with train.open("rb") as lines, short.open("wb") as output:
            rows = sum(1 for _ in lines)
            lines.seek(0)
            output.writelines(itertools.islice(lines, rows // 10))
        compare(args, train, test, short)


if __name__ == "__main__":
    main()
