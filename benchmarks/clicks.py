#!/usr/bin/env python3
"""Times one epoch of the click models in Rondo and in other frameworks, and `ctr preprocess`.

All programs run on the same cores. A machine's speed drifts, so the programs run alternately and
their medians are compared. The network's dense matrix products are also timed on their own, as an
upper bound on the rate. See docs/benchmarks.md.
"""

import argparse
import functools
import json
import shlex
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from turns import (
    PEER_ENVIRONMENT,
    ROOT,
    Contenders,
    Figures,
    count_cores,
    last_json,
    peer_precisions,
    print_table,
    rondo,
    rondo_alone,
    run,
    take_turns,
)

JOBS = ["dnn", "deepfm", "dcnv2", "dlrm", "preprocess"]
ONE_THREAD = "One rank of one thread"


def train_rondo(ranks: int, words: str, train: Path, test: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        flags = {"train_data_path": train, "model_output_dir": folder, "summary": summary}
        rondo(ranks, f"ctr train --num-passes 1 {words}", **flags)
        figures = json.loads(summary.read_text())
        rondo(ranks, "ctr test", model_path=folder, data_path=test, summary=summary)
        return {**figures, "auc": json.loads(summary.read_text())["auc"]}


def train_side_by_side(cores: int, train: Path) -> Figures:
    """Runs an unrelated job of one thread on each core, which bounds what ranks can reach."""

    def train_alone(_: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            summary = Path(folder, "summary.json")
            flags = {"train_data_path": train, "model_output_dir": folder, "summary": summary}
            rondo_alone("ctr train --num-passes 1 --threads 1", **flags)
            return float(json.loads(summary.read_text())["examples_per_second"])

    with ThreadPoolExecutor(cores) as pool:
        return {"examples_per_second": sum(pool.map(train_alone, range(cores)))}


def train_peer(command: list[str], precision: str, train: Path, test: Path) -> Figures:
    arguments = [train, "--test", test, "--precision", precision]
    return last_json(run(*command, *arguments, environment=PEER_ENVIRONMENT))


def measure_limit(ranks: int) -> Figures:
    return last_json(rondo(ranks, "bench matmul --seconds 2"))


def preprocess(train: Path, rows: int) -> Figures:
    """Times the whole command, from its launch until its files are on the disk."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        run(ROOT / "build/rondo", "ctr", "preprocess", "--data-path", train, "--output-dir", folder)
        return {"examples_per_second": rows / (time.perf_counter() - start)}


def peer_commands(args: argparse.Namespace, model: str, cores: int) -> dict[str, list[str]]:
    if args.peer:
        return {name: shlex.split(text) for name, text in (p.split("=", 1) for p in args.peer)}
    script, threads = (
        [str(ROOT / "benchmarks/pytorch_clicks.py"), f"--model={model}"],
        f"--threads={cores}",
    )
    ddp = f"-m torch.distributed.run --master-addr 127.0.0.1 --nproc-per-node {cores}".split()
    commands = {"PyTorch": [args.python, *script, threads]}
    if args.fbgemm:
        commands["PyTorch with FBGEMM"] = [args.fbgemm, *script, threads, "--fbgemm"]
    if model == "dnn":
        commands["PyTorch DDP"] = [args.python, *ddp, *script, "--threads=1"]
    if model == "dnn" and args.paddle:
        commands["PaddlePaddle"] = [args.paddle, str(ROOT / "benchmarks/paddle_clicks.py"), threads]
    return commands


def compare(args: argparse.Namespace, model: str, train: Path, test: Path) -> None:
    cores = count_cores()

    def job(ranks: int, words: str = "") -> "functools.partial[Figures]":
        return functools.partial(train_rondo, ranks, f"--model {model} {words}", train, test)

    ours: Contenders = {f"Rondo, {cores} ranks": job(cores)}
    others: Contenders = {}
    if model == "dnn":
        others[ONE_THREAD] = job(1, "--threads 1")
        others["Unrelated jobs of one thread"] = functools.partial(train_side_by_side, cores, train)
        others["Dense products alone"] = functools.partial(measure_limit, cores)
        others[f"Rondo, {cores} threads"] = job(1)
        others[f"Rondo, {cores} ranks, fp32"] = job(cores, "--precision fp32")
    peers: Contenders = {
        f"{name}, {precision}": functools.partial(train_peer, command, precision, train, test)
        for name, command in peer_commands(args, model, cores).items()
        for precision in (["fp32"] if name == "PaddlePaddle" else peer_precisions())
    }
    results = take_turns(ours | others | peers, args.repeats)
    print(f"\n{model}\n")
    print_table(results, "Rows a second", ("auc", "Test AUC"))
    rates = {name: figures["examples_per_second"] for name, figures in results.items()}
    of_ranks = rates[f"Rondo, {cores} ranks"]
    rate = max(of_ranks, rates.get(f"Rondo, {cores} threads", 0))
    print(f"\nRondo's best is {rate / max(map(rates.__getitem__, peers)):.2f} times the best peer.")
    if others:
        print(f"It is {rate / rates['Dense products alone']:.0%} of the dense products' rate.")
        print(f"{cores} ranks are {of_ranks / rates[ONE_THREAD]:.2f} times one thread.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, metavar="|".join(JOBS))
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--fbgemm", metavar="PYTHON", help="one that also has fbgemm_gpu")
    parser.add_argument("--paddle", metavar="PYTHON", help="one that has paddle")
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
        train, test = Path(folder, "train.txt"), Path(folder, "test.txt")
        if args.data:
            train.symlink_to(args.data[0].resolve())
            test.symlink_to(args.data[1].resolve())
        else:
            rondo(1, "ctr generate", rows=args.rows, seed=0, output=train)
            rondo(1, "ctr generate", rows=50_000, seed=1, output=test)
        for job in args.jobs:
            if job != "preprocess":
                compare(args, job, train, test)
                continue
            with train.open("rb") as lines:
                turn = functools.partial(preprocess, train, sum(1 for _ in lines))
            print()
            print_table(
                take_turns({"`ctr preprocess`": turn}, args.repeats), "Rows a second", ("", "")
            )


if __name__ == "__main__":
    main()
