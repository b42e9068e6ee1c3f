#!/usr/bin/env python3
"""Compares Rondo and LightGBM on tables, each with its default settings.

Both get the same training rows, and each one's time includes reading them. LightGBM trains on all
of those rows, while Rondo holds some out for early stopping. See docs/benchmarks.md.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from turns import ROOT, Figures, last_json, run

RONDO = ROOT / "build/rondo"


@dataclass
class Table:
    name: str
    train: Path
    test: Path
    read: Callable[[Path], pd.DataFrame]  # Its result has the column "label", with 0 or 1.


def read_criteo(path: Path) -> pd.DataFrame:
    tokens = [f"C{i}" for i in range(1, 27)]
    names = ["label", *(f"I{i}" for i in range(1, 14)), *tokens]
    return pd.read_csv(path, sep="\t", names=names, dtype=dict.fromkeys(tokens, str))


def read_census(path: Path) -> pd.DataFrame:
    """Reads Adult or Census-Income, whose last column says whether an income is high."""
    rows = pd.read_csv(path, header=None, skipinitialspace=True, keep_default_na=False, comment="|")
    income = rows.pop(rows.columns[-1])
    return rows.add_prefix("c").assign(label=income.str.contains(r"^>|\+").astype(int))


def read_avazu(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype=str).drop(columns="id")
    return rows.assign(label=rows.pop("click").astype(int))


def read_frappe(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str).astype({"label": int})


def split(path: Path, folder: Path, has_header: bool) -> tuple[Path, Path]:
    """Writes a random quarter of a file's rows to a test file, and the rest to a training file."""
    rows = pd.read_csv(path, dtype=str, header=0 if has_header else None, keep_default_na=False)
    rows = rows.sample(frac=1, random_state=0)
    cut = len(rows) - len(rows) // 4
    train, test = (folder / f"{path.stem}-{part}.csv" for part in ("train", "test"))
    rows[:cut].to_csv(train, index=False, header=has_header)
    rows[cut:].to_csv(test, index=False, header=has_header)
    return train, test


def tables(args: argparse.Namespace, folder: Path) -> Iterator[Table]:
    if args.criteo:
        yield Table("Criteo", args.criteo / "train.txt", args.criteo / "test.txt", read_criteo)
    if args.adult:
        yield Table("Adult", args.adult[0], args.adult[1], read_census)
    if args.avazu:
        yield Table("Avazu", *split(args.avazu, folder, has_header=True), read_avazu)
    if args.census:
        yield Table("Census-Income", *split(args.census, folder, has_header=False), read_census)
    if args.frappe:
        yield Table("Frappe", args.frappe / "train.csv", args.frappe / "test.csv", read_frappe)


def with_rondo(table: Table, seed: int, program: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        flags = [f"--model-output-dir={folder}", f"--seed={seed}"]
        run(program, "ctr", "train", "--train-data-path", table.train, *flags)
        seconds = time.perf_counter() - start
        summary = Path(folder, "summary.json")
        flags = [f"--model-path={folder}", f"--summary={summary}"]
        run(program, "ctr", "test", "--data-path", table.test, *flags)
        return last_json(summary.read_text().replace("\n", "")) | {"seconds": seconds}


def with_lightgbm(table: Table) -> Figures:
    """Text columns are categorical. With its defaults, LightGBM does not depend on a seed."""

    def features(rows: pd.DataFrame) -> pd.DataFrame:
        text = rows.select_dtypes(exclude="number").columns
        return rows.drop(columns="label").astype(dict.fromkeys(text, "category"))

    start = time.perf_counter()
    train = table.read(table.train)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(features(train), train["label"])
    seconds = time.perf_counter() - start
    test = table.read(table.test)
    clicks = model.predict_proba(features(test))[:, 1]
    auc, loss = roc_auc_score(test["label"], clicks), log_loss(test["label"], clicks)
    return {"auc": auc, "loss": loss, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--criteo", type=Path, help="a folder with train.txt and test.txt")
    parser.add_argument("--adult", type=Path, nargs=2, help="the training and the test file")
    parser.add_argument("--avazu", type=Path, help="rows of Avazu's log, with their header")
    parser.add_argument("--census", type=Path, help="rows of Census-Income (KDD)")
    parser.add_argument("--frappe", type=Path, help="a folder with train.csv and test.csv")
    parser.add_argument("--rondo", type=Path, default=RONDO)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print("| Table | Rondo's AUC | Lowest | Log loss | Highest | Seconds ", end="")
    print("| LightGBM's AUC | Log loss | Seconds |\n" + "|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for table in tables(args, Path(folder)):
            runs = [with_rondo(table, seed, args.rondo) for seed in range(args.seeds)]
            peer = with_lightgbm(table)
            aucs, losses, seconds = ([one[key] for one in runs] for key in peer)
            print(
                f"| {table.name} | {statistics.mean(aucs):.4f} | {min(aucs):.4f} "
                f"| {statistics.mean(losses):.4f} | {max(losses):.4f} "
                f"| {statistics.median(seconds):.1f} "
                f"| {peer['auc']:.4f} | {peer['loss']:.4f} | {peer['seconds']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
