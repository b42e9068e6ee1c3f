#!/usr/bin/env python3
"""Compares the bytes, time and AUC of the methods for training a click model at two sites.

It needs two hosts, one at each site, that can both access --folder. Run it on the first host. Each
host runs one rank. See docs/sites.md.
"""

import argparse
import collections
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from turns import ROOT, Figures, rondo, run, summarize

EVERY_STEP = [
    "flat",
    "--codec fp32",
    "--codec bf16",
    "--codec int8",
    "--codec topk --top-share 0.01",
]
LOCAL_STEPS = [
    "--sync-every 128 --codec int8",
    "--sync-every 128 --codec int8 --outer-step nesterov",
    "--sync-every 32 --sync-overlap 32 --codec topk",
]
TIMED_STEPS = 30  # Methods that are too slow for a whole epoch are timed over this many steps.
SKEWING_COLUMN = 22  # This is C9. About half of the rows have its most common token.


def split(log: Path, folder: Path) -> None:
    """Splits the log into even-SITE.txt by alternating rows, and skewed-SITE.txt by a token."""
    with log.open() as rows:
        tokens = [row.split("\t")[SKEWING_COLUMN] for row in rows]
    commonest = collections.Counter(tokens).most_common(1)[0][0]
    for site in range(2):
        with (
            log.open() as rows,
            (folder / f"even-{site}.txt").open("w") as even,
            (folder / f"skewed-{site}.txt").open("w") as skewed,
        ):
            for number, (row, token) in enumerate(zip(rows, tokens, strict=True)):
                even.write(row if number % 2 == site else "")
                skewed.write(row if (token != commonest) == site else "")


@dataclass
class Trial:
    folder: Path
    args: argparse.Namespace

    def words(self, method: str, mix: str) -> list[str]:
        flags = [] if method == "flat" else ["--sites=2", *method.split()]
        paths = [
            f"--train-data-path={self.folder / mix}-{{rank}}.txt",
            f"--model-output-dir={self.folder / 'models'}",
        ]
        return [
            "ctr",
            "train",
            "--num-passes=1",
            "--overwrite",
            *paths,
            *flags,
            f"--summary={self.folder / 's.json'}",
        ]

    def summary(self) -> Figures:
        return dict(json.loads((self.folder / "s.json").read_text()))

    def auc(self) -> float:
        return float(
            summarize(
                1, "ctr test", model_path=self.folder / "models", data_path=self.args.data[1]
            )["auc"]
        )

    def interface_bytes(self) -> int:
        counters = Path("/sys/class/net", self.args.interface, "statistics")
        return sum(int((counters / f"{way}_bytes").read_text()) for way in ["rx", "tx"])

    def over_link(self, method: str, *more: str) -> Figures:
        script = [
            ROOT / "mpi_scripts/run_hosts.sh",
            "-H",
            self.args.hosts,
            "--interface",
            self.args.interface,
        ]
        before = self.interface_bytes()
        run(*script, *self.words(method, "even"), *more)
        return self.summary() | {"link_bytes": self.interface_bytes() - before}

    def on_this_host(self, method: str, mix: str) -> Figures:
        """Runs both sites on this host. That changes the time, but not the model."""
        run(ROOT / "mpi_scripts/run_local.sh", "-n", 2, *self.words(method, mix))
        return self.summary() | {"auc": self.auc()}

    def print_row(self, method: str) -> None:
        if method in EVERY_STEP:
            linked = self.over_link(method, f"--max-steps={TIMED_STEPS}")
            even = self.on_this_host(method, "even")
        else:
            linked = self.over_link(method)
            even = {"auc": self.auc()}
        skewed = self.on_this_host(method, "skewed")
        cells = [
            f"{linked[key] / linked['steps'] / 1000:,.0f}"
            for key in ["link_bytes", "sent_bytes" if method == "flat" else "inter_site_bytes"]
        ]
        cells += [f"{figures['examples_per_second']:,.0f}" for figures in [linked, skewed]]
        print(
            f"| `{method}` | {' | '.join(cells)} | {even['auc']:.4f} | {skewed['auc']:.4f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", default="n1,n2")
    parser.add_argument("--interface", default="eth0")
    parser.add_argument("--folder", type=Path, help="for the data (default: a temporary one)")
    parser.add_argument("--data", type=Path, nargs=2, metavar=("TRAIN", "TEST"))
    parser.add_argument("--only", default="", metavar="REGEX", help="of the methods")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        if not args.data:
            args.data = [folder / "train.txt", folder / "test.txt"]
            for seed, rows in enumerate([2_000_000, 200_000]):
                rondo(1, "ctr generate", rows=rows, seed=seed, output=args.data[seed])
        split(args.data[0], folder)
        print(
            "| | kB a step | Counted | Rows a second | Without the link | AUC, even | AUC, skewed |"
        )
        print("|---|---|---|---|---|---|---|")
        for method in EVERY_STEP + LOCAL_STEPS:
            if re.search(args.only, method):
                Trial(folder, args).print_row(method)


if __name__ == "__main__":
    main()
