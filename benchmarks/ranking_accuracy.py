#!/usr/bin/env python3
"""Measures the recipes for Frappe and Census-Income, and what quantising their tables costs.

Run it from the project's root, from where the recipes name their files. See docs/benchmarks.md.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import pandas as pd
from turns import rondo_alone

MARITAL_STATUS, INCOME = 7, 41


def split_census(path: Path, folder: Path) -> dict[str, object]:
    """Writes the two labels in place of their columns, and keeps a random quarter for the test."""
    rows = pd.read_csv(path, header=None, skipinitialspace=True, dtype=str, keep_default_na=False)
    income, status = rows.pop(INCOME), rows.pop(MARITAL_STATUS)
    rows = rows.add_prefix("c").assign(
        income=income.str.contains("+", regex=False), never_married=status == "Never married"
    )
    rows = rows.sample(frac=1, random_state=0)
    cut = len(rows) - len(rows) // 4
    rows[:cut].to_csv(folder / "train.csv", index=False)
    rows[cut:].to_csv(folder / "test.csv", index=False)
    return {"train_data_path": folder / "train.csv"}


def aucs_of(model: Path, test: Path) -> dict[str, float]:
    rondo_alone("ctr test", model_path=model, data_path=test, summary=model / "test.json")
    summary = json.loads((model / "test.json").read_text())
    return {name: one["auc"] for name, one in summary.get("targets", {"click": summary}).items()}


def measure(recipe: str, data: dict[str, object], test: Path, seeds: int) -> None:
    runs = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as name:
            run, small = Path(name, "run"), Path(name, "small")
            rondo_alone(
                f"ctr train --config configs/{recipe}.toml", model_output_dir=run, seed=seed, **data
            )
            rondo_alone("ctr freeze --quantize int8", model_input_dir=run, model_output_dir=small)
            runs.append((aucs_of(run, test), aucs_of(small, test)))
    for target in runs[0][0]:
        aucs = [whole[target] for whole, _ in runs]
        loss = max(whole[target] - small[target] for whole, small in runs)
        print(
            f"| `{recipe}.toml` | {target} | {statistics.mean(aucs):.4f} "
            f"| {min(aucs):.4f} | {loss:.5f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frappe", type=Path, help="a folder with train.csv, valid.csv, test.csv")
    parser.add_argument("--census", type=Path, help="rows of Census-Income (KDD)")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print("| Recipe | Target | Mean AUC | Lowest | Most lost in int8 |\n" + "|---" * 5 + "|")
    if args.census:
        with tempfile.TemporaryDirectory() as folder:
            measure(
                "census-mmoe",
                split_census(args.census, Path(folder)),
                Path(folder, "test.csv"),
                args.seeds,
            )
    for recipe in ["frappe-deepfm", "frappe-finalmlp"] if args.frappe else []:
        data = {f"{part}_data_path": args.frappe / f"{part}.csv" for part in ["train", "valid"]}
        measure(recipe, data, args.frappe / "test.csv", args.seeds)


if __name__ == "__main__":
    main()
