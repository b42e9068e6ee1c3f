#!/usr/bin/env python3
"""Measures sites that are separate jobs: their speed, traffic, memory and AUC, and random kills.

It needs root, and Debian's vde-switch, vde-wirefilter and nftables. The hub and the first site are
on one simulated host. The second site is behind address translation and a link of 100 Mbit/s with
a round trip of 50 ms. Each site has one thread. See docs/sites.md.
"""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sites import split
from turns import PROGRAM, ROOT, Figures, rondo, summarize

sys.path.append(str(ROOT / "tests/cluster"))
Hosts: Any = __import__("hosts").Hosts

HUB = "10.77.0.1:7500"
ROWS = 2_000_000
LENGTH = ["--num-passes=1"]
Process = subprocess.Popen[bytes]


class Run(contextlib.ExitStack):
    """A hub and its sites, which are numbered from 0. No process outlives the `with` block."""

    def __init__(self, hosts: Any, folder: Path, rows: str, places: list[str], *flags: str) -> None:
        super().__init__()
        self.hosts, self.data, self.rows, self.places = hosts, folder, rows, places
        self.flags = flags
        self.folder = folder / "run"
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.names = [str(site) for site in range(len(places))]
        self.jobs: dict[str, Process] = {}

    def start(self, name: str) -> None:
        key = f"--key={self.data / 'site.key'}"
        if name == "hub":
            host, words = "n1", ["site", "hub", f"--listen={HUB}", f"--sites={len(self.names)}"]
        else:
            host, words = self.places[int(name)], ["ctr", "train", f"--hub={HUB}", f"--site={name}"]
            words += [f"--train-data-path={self.data / self.rows}-{name}.txt", "--threads=1"]
            words += [f"--model-output-dir={name}", f"--summary={name}.json", "--resume"]
            words += self.flags
        with (self.folder / f"{name}.log").open("a") as log:
            command = self.hosts.on(host, PROGRAM, *words, key)
            self.jobs[name] = subprocess.Popen(command, cwd=self.folder, stderr=log)
        self.callback(self.jobs[name].wait)
        self.callback(self.jobs[name].kill)

    def start_all(self) -> None:
        for name in ["hub", *self.names]:
            self.start(name)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def wait_for_step(self, step: int) -> None:
        while f"batch: {step} " not in self.log("0"):
            if self.jobs["0"].poll() is not None:
                sys.exit(self.log("0"))
            time.sleep(0.02)

    def finish(self) -> list[Figures]:
        """Returns each site's summary, after checking that all have the same model."""
        models = set()
        for name in self.names:
            if self.jobs[name].wait(timeout=900) != 0:
                sys.exit(self.log("hub") + self.log(name))
            frozen = self.folder / f"frozen-{name}"
            rondo(1, "ctr freeze", model_input_dir=self.folder / name, model_output_dir=frozen)
            models.add((frozen / "model.h5").read_bytes())
        if len(models) > 1:
            sys.exit("The sites have different models.")
        return [json.loads((self.folder / f"{name}.json").read_text()) for name in self.names]

    def choice(self) -> str:
        return str(re.findall("choosing (.*)", self.log("0"))[0])


def auc_of(model: Path, folder: Path) -> float:
    return float(summarize(1, "ctr test", model_path=model, data_path=folder / "test.txt")["auc"])


def print_row(title: str, summary: Figures, steps: int, link_bytes: int, auc: float) -> None:
    rate = f"{summary['examples_per_second']:,.0f}"
    print(f"| {title} | {rate} | {link_bytes / steps / 1000:,.1f} | {auc:.4f} |", flush=True)


def measure_flat(folder: Path) -> None:
    """Trains one job on all rows. Its bytes across the link are those of its first steps."""
    train, models = folder / "train.txt", folder / "flat"
    words = f"ctr train {LENGTH[0]} --overwrite"
    summary = summarize(2, words, train_data_path=train, model_output_dir=models)
    counted = summarize(2, f"{words} --max-steps 30 --ranks-per-host 1", train_data_path=train)
    print_row("One job", summary, 30, counted["sent_bytes"], auc_of(models, folder))


def measure(hosts: Any, folder: Path, title: str, rows: str, far: str, *flags: str) -> str:
    """Trains at two sites, and returns what --wan auto has chosen, if it was left to."""
    before = hosts.link_bytes()
    with Run(hosts, folder, rows, ["n1", far], *LENGTH, *flags) as run:
        run.start_all()
        if "away" in title:
            run.wait_for_step(700)
            run.jobs["1"].send_signal(signal.SIGUSR1)
            run.jobs["1"].wait()
            run.wait_for_step(1200)
            run.start("1")
        first, second = run.finish()
        if "away" in title:
            title += f", for {second['missed_steps']} steps"
        choice = "" if flags else run.choice()
    crossed = hosts.link_bytes() - before
    print_row(f"{title} {choice}", first, first["steps"], crossed, auc_of(run.folder / "0", folder))
    return choice


def compare(hosts: Any, folder: Path, repeats: int) -> None:
    print("| | Rows a second | kB a step across the link | AUC |\n|---|---|---|---|")
    measure_flat(folder)
    for _ in range(repeats):
        choice = measure(hosts, folder, "Two sites", "even", "n2")
        measure(hosts, folder, "Those flags without the link", "even", "n1", *choice.split())
        measure(hosts, folder, "Skewed sites", "skewed", "n2")
        measure(hosts, folder, "One site away", "even", "n2")


def grow(hosts: Any, folder: Path, method: Sequence[str]) -> None:
    """Deals the same rows to two and to eight sites, which all run on the hub's host."""
    print("\n| Sites | kB a step for a site, both ways | MiB for a site | AUC |\n|---|---|---|---|")
    for count in [2, 8]:
        with (folder / "train.txt").open() as rows, contextlib.ExitStack() as stack:
            paths = [folder / f"dealt-{site}.txt" for site in range(count)]
            files = [stack.enter_context(path.open("w")) for path in paths]
            for number, row in enumerate(rows):
                files[number % count].write(row)
        with Run(hosts, folder, "dealt", ["n1"] * count, *LENGTH, *method) as run:
            run.start_all()
            summaries = run.finish()
        traffic = max(one["inter_site_bytes"] / one["steps"] / 1000 for one in summaries)
        memory = max(one["peak_rss_mib"] for one in summaries)
        auc = auc_of(run.folder / "0", folder)
        print(f"| {count} | {traffic:.1f} | {memory:.0f} | {auc:.4f} |", flush=True)


def kill_at_random(hosts: Any, folder: Path, kills: int) -> None:
    dice = random.Random(0)
    runs = done = 0
    while done < kills:
        with Run(hosts, folder, "even", ["n1", "n2"], *LENGTH, "--checkpoint-seconds=1") as run:
            run.start_all()
            for _ in range(10):
                time.sleep(dice.uniform(0, 3))
                name = dice.choice(["hub", *run.names])
                if run.jobs[name].poll() is not None:
                    continue
                run.jobs[name].kill()
                run.jobs[name].wait()
                time.sleep(dice.uniform(0, 1))
                run.start(name)
                done += 1
            run.finish()
        runs += 1
        print(f"Run {runs} has finished, after {done} kills in all:", end=" ")
        print(f"AUC {auc_of(run.folder / '0', folder):.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["compare", "grow", "kill"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--method", default="--sync-every 64 --codec topk --top-share 0.03")
    args = parser.parse_args()
    os.environ["OMP_WAIT_POLICY"] = "passive"
    with tempfile.TemporaryDirectory() as name, Hosts(Path(name, "hosts"), 2, "slow") as hosts:
        folder = Path(name)
        hosts.translate_addresses("n2")
        rondo(1, "ctr generate", rows=ROWS, seed=0, output=folder / "train.txt")
        rondo(1, "ctr generate", rows=200_000, seed=1, output=folder / "test.txt")
        rondo(1, "site key", output=folder / "site.key")
        split(folder / "train.txt", folder)
        if "compare" in args.jobs:
            compare(hosts, folder, args.repeats)
        if "grow" in args.jobs:
            grow(hosts, folder, args.method.split())
        if "kill" in args.jobs:
            kill_at_random(hosts, folder, args.kills)


if __name__ == "__main__":
    main()
