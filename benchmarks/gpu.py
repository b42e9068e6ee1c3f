#!/usr/bin/env python3
"""Times the reference click network beside PyTorch, and GraphSAGE beside PyG, on one GPU.

Each side runs with several settings, and its fastest median counts. Every run trains a new model
for the same number of passes, and its first pass is not timed. The interpreter needs torch,
torch_geometric and h5py. See docs/gpu.md.
"""

import argparse
import contextlib
import functools
import importlib.util
import json
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click_rows
from graphs import export_graph
from peer_process import PeerFailure, PeerProcess
from turns import (
    PROGRAM,
    ROOT,
    Contenders,
    Figures,
    generate_graph,
    print_table,
    rondo_alone,
    run,
    spell,
    take_turns,
)

NOT_A_GPU = "These are NOT a GPU's figures: the sizes are tiny, and the peers ran on the CPU."
LOSS, AUC = ("loss", "Mean loss of the last pass"), ("auc", "Test AUC")


@dataclass
class Workload:
    title: str
    unit: str
    target: int  # Rondo aims to be this many times as fast as the peer.
    command: list[str]  # Rondo's command, to which each of `our_settings` adds flags.
    our_settings: list[str]
    peer: str
    peer_command: list[str]  # A script and its flags, to which each of `peer_settings` adds more.
    peer_settings: list[str]
    test_rows: Path | None = None


def make_clicks(folder: Path, is_tiny: bool) -> Workload:
    batch_size, steps, table_rows = (
        (256, 4, 10_007) if is_tiny else (8192, 128, click_rows.TABLE_ROWS)
    )
    train, test = folder / "train.txt", folder / "test.txt"
    rondo_alone("ctr generate", rows=batch_size * steps, seed=0, output=train)
    rondo_alone("ctr generate", rows=batch_size * min(steps, 8), seed=1, output=test)
    for path in train, test:
        click_rows.load(path)  # This caches the parsed rows, which all the peers then share.
    ours = {"train_data_path": train, "batch_size": batch_size, "sparse_feature_dim": table_rows}
    theirs = {"train": train, "test": test, "batch-size": batch_size, "table-rows": table_rows}
    settings = ["--precision bf16 --sparse", "--precision bf16", "--precision tf32"]
    if not is_tiny:
        settings[1:] = [f"{flags} --cuda-graph" for flags in settings[1:]]
        settings.append("--precision bf16 --cuda-graph --compile")
    return Workload(
        title=f"The reference click network at batch {batch_size:,}",
        unit="Rows a second",
        target=3,
        command=["ctr", "train", "--model=dnn", *spell(ours)],
        our_settings=[
            "--precision bf16",
            "--precision bf16 --table-update whole",
            "--precision fp32",
        ],
        peer="PyTorch",
        peer_command=[str(ROOT / "benchmarks/gpu_pytorch.py"), *spell(theirs)],
        peer_settings=settings,
        test_rows=test,
    )


def make_sage(folder: Path, is_tiny: bool) -> Workload:
    batch_size, scale = (16, 0.001) if is_tiny else (1024, 1)
    graph = folder / "graph.h5"
    generate_graph(graph, scale)
    export_graph(graph, folder)
    settings = [f"--precision {precision} --sampler device" for precision in ["bf16", "tf32"]]
    if not is_tiny:
        settings += [f"{flags} --compile" for flags in settings]
    if any(map(importlib.util.find_spec, ["pyg_lib", "torch_sparse"])):
        settings.append("--precision bf16 --sampler NeighborLoader")
    else:
        print("PyG's NeighborLoader cannot run here, because it needs pyg-lib or torch-sparse.")
    size = f"--batch-size={batch_size}"
    return Workload(
        title=f"GraphSAGE at batch {batch_size:,}",
        unit="Nodes a second",
        target=2,
        command=[
            *"gnn train --model=sage --dropout=0 --drop-last".split(),
            size,
            f"--graph={graph}",
        ],
        our_settings=[
            "--precision bf16 --features device",
            "--precision bf16 --features pinned",
            "--precision fp32 --features device",
        ],
        peer="PyG",
        peer_command=[str(ROOT / "benchmarks/gpu_pyg.py"), size, f"--folder={folder}"],
        peer_settings=settings,
    )


def train_rondo(workload: Workload, settings: str, passes: int) -> Figures:
    """Returns the figures of one run. Its log has one line for the last step of each pass.

    The log's clock is read once that step's loss has come back from the GPU.
    """
    with tempfile.TemporaryDirectory() as folder:
        flags = {"num_passes": passes, "log_every": 10**9, "model_output_dir": folder}
        run(
            PROGRAM,
            *workload.command,
            *settings.split(),
            "--device=cuda",
            "--no-eval",
            *spell(flags),
        )
        log = map(json.loads, Path(folder, "log.jsonl").read_text().splitlines())
        _, *timed = (event for event in log if event["event"] == "step")
        seconds = sum(event["examples"] / event["examples_per_second"] for event in timed)
        rate = sum(event["examples"] for event in timed) / seconds
        figures = {"examples_per_second": rate, "loss": timed[-1]["mean_loss"]}
        if workload.test_rows:
            summary = Path(folder, "summary.json")
            rondo_alone(
                "ctr test", model_path=folder, data_path=workload.test_rows, summary=summary
            )
            figures["auc"] = json.loads(summary.read_text())["auc"]
        return figures


def start_peers(
    workload: Workload, args: argparse.Namespace, stack: contextlib.ExitStack
) -> Contenders:
    """Starts the peers side by side, and returns those that are ready in time."""
    flags = spell({"device": "cpu" if args.tiny else "cuda", "passes": args.passes})
    command = [sys.executable, *workload.peer_command, *flags]
    processes = {
        f"{workload.peer} {settings}": stack.enter_context(PeerProcess(command + settings.split()))
        for settings in workload.peer_settings
    }
    deadline = time.monotonic() + args.patience
    peers: Contenders = {}
    for name, process in processes.items():
        try:
            process.wait_until_ready(deadline)
            peers[name] = process.take_turn
        except PeerFailure as failure:
            print(f"{name} is left out, because {failure}")
    if not peers:
        sys.exit(f"{workload.peer} ran with none of its settings.")
    return peers


def time_all(ours: Contenders, peers: Contenders, repeats: int) -> dict[str, Figures]:
    """Lets all take turns. A peer that fails is removed from `peers`, and the turns begin again."""

    def take_turn(name: str) -> Figures:
        try:
            return peers[name]()
        except PeerFailure as failure:
            print(f"{name} is left out, because {failure}")
            del peers[name]
            raise

    while peers:
        with contextlib.suppress(PeerFailure):
            theirs: Contenders = {name: functools.partial(take_turn, name) for name in peers}
            return take_turns(ours | theirs, repeats)
    sys.exit("The peer failed with all of its settings.")


def compare(workload: Workload, args: argparse.Namespace) -> None:
    ours: Contenders = {
        f"Rondo {settings}": functools.partial(train_rondo, workload, settings, args.passes)
        for settings in workload.our_settings
    }
    next(iter(ours.values()))()  # Like the peers, Rondo first makes a run that does not count.
    with contextlib.ExitStack() as stack:
        peers = start_peers(workload, args, stack)
        results = time_all(ours, peers, args.repeats)
    print(f"\n{workload.title}\n")
    print_table(results, workload.unit, *([LOSS, AUC] if workload.test_rows else [LOSS]))
    rates = {name: figures["examples_per_second"] for name, figures in results.items()}
    best, best_peer = (max(side, key=rates.__getitem__) for side in (ours, peers))
    print(f"\nThe fastest are `{best}` and `{best_peer}`.")
    ratio = rates[best] / rates[best_peer]
    verdict = (
        NOT_A_GPU if args.tiny else "It is met." if ratio >= workload.target else "It is missed."
    )
    if len(peers) < len(workload.peer_settings):
        verdict += (
            f" Some of {workload.peer}'s settings were left out, so the ratio may be too high."
        )
    print(
        f"{workload.title}: Rondo is {ratio:.2f} times {workload.peer}, and the target is",
        f"{workload.target} times. {verdict}",
    )


def main() -> None:
    workloads = {"clicks": make_clicks, "sage": make_sage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("--passes", type=int, default=5, help="in a run, with the untimed one")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--patience", type=float, default=300, help="seconds for the peers to start and compile"
    )
    parser.add_argument(
        "--tiny", action="store_true", help="try the script out, with the peers on the CPU"
    )
    args = parser.parse_args()
    if args.passes < 2 or args.repeats < 1:
        parser.error("it takes at least two passes and one repeat")
    # Leaving by an exception ends the peers and removes the data.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The benchmark was stopped."))
    with tempfile.TemporaryDirectory() as folder:
        compare(workloads[args.workload](Path(folder), args.tiny), args)


if __name__ == "__main__":
    main()
