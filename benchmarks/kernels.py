#!/usr/bin/env python3
"""Times whole jobs on real data with each special kernel on and off, and prints what it gains.

RONDO_DISABLE_KERNELS turns a kernel off (see src/kernels/switches.hpp). A machine's speed drifts,
so the runs of a job take turns and their medians are compared. Each run has one rank and one
thread. A kernel that gains under 5% on every job should be deleted. See docs/benchmarks.md.
"""

import argparse
import functools
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from turns import ROOT, Contenders, Figures, run, take_turns

# A training job is a title, the command's flags and the kernels to turn off, one at a time.
Training = tuple[str, list[object], list[str]]

CLICK_JOBS: list[Training] = [
    # ReLU's zeros multiply as training goes on, so these jobs take several passes.
    ("`dnn`, fp32", ["--num-passes=6", "--precision=fp32"], ["sparse_product", "sparse_columns"]),
    ("`dnn`, bf16", ["--num-passes=8", "--precision=bf16"], ["fixed_point", "pruned_product"]),
    ("`fm`", ["--num-passes=4", "--model=fm"], ["short_row"]),
]
GCN = ["--config", ROOT / "configs/cora-gcn.toml"]
SAGE = ["--config", ROOT / "configs/amazon-computers-sage.toml"]
FULL_BATCH: list[object] = [
    "--model=sage",
    "--full-batch",
    "--fanouts=all,all",
    "--hidden=128",
    "--num-passes=6",
]
GRAPH_JOBS: dict[str, list[Training]] = {
    "cora": [("GCN", [*GCN, "--num-passes=40"], ["sparse_features", "grouped_sums"])],
    "computers": [
        ("GraphSAGE, fp32", [*SAGE, "--num-passes=1"], ["sparse_product", "grouped_sums"]),
        ("GraphSAGE, bf16", [*SAGE, "--num-passes=1", "--precision=bf16"], ["fixed_point"]),
        ("full-batch GraphSAGE", FULL_BATCH, ["cached_sums", "grouped_sums"]),
    ],
    "physics": [("GraphSAGE", [*SAGE, "--max-steps=2"], ["sparse_features"])],
}


@dataclass
class Job:
    title: str
    kernels: list[str]
    # Runs the job without the named kernel, or with all kernels if the name is empty.
    measure: Callable[[str], Figures]


def train(args: argparse.Namespace, command: list[object], disabled: str) -> Figures:
    program = args.program
    if disabled == "short_row":
        program, disabled = args.without_short_row, ""
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        flags = ["--threads=1", "--model-output-dir", folder, "--summary", summary]
        run(program, *command, *flags, environment={"RONDO_DISABLE_KERNELS": disabled})
        return dict(json.loads(summary.read_text()))


def score(args: argparse.Namespace, model: Path, rows: int, disabled: str) -> Figures:
    microseconds = run(
        *["sh", "-c", '"$0" "$1" "$2" 0.2 < "$3"'],
        *[args.score_latency, model, rows, args.clicks / "test.txt"],
        environment={"RONDO_DISABLE_KERNELS": disabled},
    )
    return {"examples_per_second": 1e6 * rows / float(microseconds)}


def click_jobs(args: argparse.Namespace, folder: Path) -> Iterator[Job]:
    command = ["ctr", "train", "--train-data-path", args.clicks / "train.txt"]
    for title, flags, kernels in CLICK_JOBS:
        yield Job(f"clicks, {title}", kernels, functools.partial(train, args, command + flags))
    if "thin_product" not in args.kernels:
        return
    trained, frozen = folder / "trained", folder / "frozen"
    run(args.program, *command, "--num-passes=2", "--model-output-dir", trained)
    run(args.program, "ctr", "freeze", "--model-input-dir", trained, "--model-output-dir", frozen)
    for rows in [1, 8]:
        measure = functools.partial(score, args, frozen, rows)
        yield Job(f"clicks, scorer of `dnn`, calls of {rows}", ["thin_product"], measure)


def graph_jobs(args: argparse.Namespace, name: str, folder: Path) -> Iterator[Job]:
    graph: Path = getattr(args, name)
    if graph.is_dir():
        run(args.program, "gnn", "import", graph, "--output", folder / f"{name}.h5")
        graph = folder / f"{name}.h5"
    for title, flags, kernels in GRAPH_JOBS[name]:
        command = ["gnn", "train", "--no-eval", "--graph", graph, *flags]
        yield Job(f"{name}, {title}", kernels, functools.partial(train, args, command))


def compare(job: Job, args: argparse.Namespace) -> None:
    """Prints a row for each chosen kernel of the job. They share the runs with all kernels on."""
    kernels = [kernel for kernel in job.kernels if kernel in args.kernels]
    if not kernels:
        return
    contenders: Contenders = {job.title: functools.partial(job.measure, "")}
    contenders |= {kernel: functools.partial(job.measure, kernel) for kernel in kernels}
    results = take_turns(contenders, args.repeats)
    on = results[job.title]["examples_per_second"]
    for kernel in kernels:
        off = results[kernel]["examples_per_second"]
        row = f"| `{kernel}` | {job.title} | {on:,.0f} | {off:,.0f} | {on / off - 1:+.0%} |"
        print(row, flush=True)


def parse_arguments() -> argparse.Namespace:
    jobs = CLICK_JOBS + [job for jobs in GRAPH_JOBS.values() for job in jobs]
    kernels = sorted({"thin_product"}.union(*(kernels for _, _, kernels in jobs)))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=Path, help="a folder with Criteo's train.txt and test.txt")
    for name, title in [
        ("cora", "Cora"),
        ("computers", "Amazon Computers"),
        ("physics", "Coauthor Physics"),
    ]:
        parser.add_argument(f"--{name}", type=Path, help=f"{title}: a graph, or a folder to import")
    parser.add_argument("--kernels", nargs="+", choices=kernels, default=kernels)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--program", type=Path, default=ROOT / "build/rondo")
    parser.add_argument("--score-latency", type=Path, help="default: built in build/")
    parser.add_argument(
        "--without-short-row",
        type=Path,
        metavar="PROGRAM",
        help="a build with -DRONDO_DISABLE_SHORT_ROW; else short_row is left out",
    )
    args = parser.parse_args()
    if not any(getattr(args, name) for name in ["clicks", *GRAPH_JOBS]):
        parser.error("give at least one data set")
    # A row for a kernel that cannot run, or cannot be turned off, would only show noise.
    args.kernels = set(args.kernels)
    if not args.without_short_row:
        args.kernels.discard("short_row")
    if "avx512bw" not in run("lscpu"):
        args.kernels.discard("pruned_product")
    return args


def main() -> None:
    args = parse_arguments()
    if args.clicks and "thin_product" in args.kernels and not args.score_latency:
        run("cmake", "--build", ROOT / "build", "--target", "score_latency")
        args.score_latency = ROOT / "build/score_latency"
    print("| Kernel | Job | Examples a second, on | Off | Gain |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        jobs = list(click_jobs(args, Path(folder))) if args.clicks else []
        for name in GRAPH_JOBS:
            if getattr(args, name):
                jobs += graph_jobs(args, name, Path(folder))
        for job in jobs:
            compare(job, args)


if __name__ == "__main__":
    main()
