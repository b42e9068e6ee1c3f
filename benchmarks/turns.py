"""Helps the benchmarks run competing programs alternately, because a machine's speed drifts."""

import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("RONDO_PROGRAM", ROOT / "build/rondo")
# PyTorch is faster when malloc keeps freed memory and uses huge pages. Rondo runs without these
# settings.
PEER_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    f":glibc.malloc.trim_threshold={16 << 30}",
    "GLOO_SOCKET_IFNAME": "lo",
}

MEDIANS = {"examples_per_second", "peak_rss_mib", "auc", "loss", "examples", "accuracy"}

Figures = dict[str, Any]
Contenders = dict[str, Callable[[], Figures]]


def run(*command: object, environment: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    env = {**os.environ, **(environment or {})}
    result = subprocess.run(words, env=env, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{shlex.join(words)} failed:\n{result.stderr}")
    return result.stdout


def last_json(text: str) -> Figures:
    return dict(json.loads(text.splitlines()[-1]))


def spell(flags: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]


def rondo(ranks: int, words: str, *paths: Path, **flags: object) -> str:
    launcher = [ROOT / "mpi_scripts/run_local.sh", "-n", ranks]
    return run(*launcher, *words.split(), *paths, *spell(flags))


def rondo_alone(words: str, **flags: object) -> str:
    """Runs a Rondo command as one process on all cores, which needs no MPI."""
    return run(PROGRAM, *words.split(), *spell(flags))


def summarize(ranks: int, words: str, **flags: object) -> Figures:
    """Runs a Rondo command with --summary, and returns the parsed summary."""
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        if "train" in words.split():
            flags.setdefault("model_output_dir", folder)
        rondo(ranks, words, summary=summary, **flags)
        return dict(json.loads(summary.read_text()))


def generate_graph(output: Path, scale: float = 1) -> None:
    """Generates the benchmark graph. At scale 4, it has the size of ogbn-products."""
    nodes, edges, training = (round(scale * count) for count in (600_000, 15_000_000, 48_000))
    shape = {"nodes": nodes, "edges": edges, "features": 100, "classes": 47}
    held_out = min(10_000, nodes // 4)
    split = f"{training},{held_out},{held_out}"
    rondo_alone("gnn generate --keep-duplicates", split=split, output=output, **shape)


def count_cores() -> int:
    listed = run("lscpu", "--parse=SOCKET,CORE").split("\n# Socket,Core\n")[-1].split()
    return min(len(set(listed)), len(os.sched_getaffinity(0)))


def peer_precisions() -> list[str]:
    """Returns the baselines' precisions. bf16 is slower without AMX or AMD's bf16 instructions."""
    processor = run("lscpu")
    is_native = "amx_bf16" in processor or (
        "avx512_bf16" in processor and "AuthenticAMD" in processor
    )
    return ["bf16", "fp32"] if is_native else ["fp32"]


def take_turns(contenders: Contenders, repeats: int) -> dict[str, Figures]:
    """Runs the programs alternately, and returns each one's medians and range of rates."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for turn, name in itertools.product(range(repeats), contenders):
        runs[name].append(contenders[name]())
        print(f"{turn + 1}: {name}: {runs[name][-1]['examples_per_second']:,.0f}", file=sys.stderr)
    results = {}
    for name, figures in runs.items():
        keys = MEDIANS & figures[0].keys()
        results[name] = {key: statistics.median(one[key] for one in figures) for key in keys}
        results[name]["rates"] = sorted(one["examples_per_second"] for one in figures)
    return results


def print_table(results: dict[str, Figures], unit: str, *qualities: tuple[str, str]) -> None:
    """Prints the results as Markdown. Each of `qualities` has a last column's key and title."""
    columns = [(key, title, ".4f") for key, title in qualities]
    if any("peak_rss_mib" in figures for figures in results.values()):
        columns.insert(0, ("peak_rss_mib", "MiB a process", ",.0f"))
    print(f"| | {unit} | Slowest to fastest |", *(f"{title} |" for _, title, _ in columns))
    print("|---" * (3 + len(columns)) + "|")
    for name, figures in results.items():
        cells = [name, f"{figures['examples_per_second']:,.0f}"]
        cells.append(f"{figures['rates'][0]:,.0f} to {figures['rates'][-1]:,.0f}")
        for key, _, style in columns:
            cells.append(format(figures[key], style) if key in figures else "")
        print(f"| {' | '.join(cells)} |")
