#!/usr/bin/env python3
"""Times one pass of `lr` and `fm` from text, in Rondo and in Vowpal Wabbit.

Each time covers the whole command, from its launch until its model is written. Both programs use
two cores, which Vowpal Wabbit divides between its parser and its learner. It reads its own text
format, whose making is not timed. The script needs the packages vowpalwabbit and scikit-learn.
"""

import argparse
import functools
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from sklearn.metrics import roc_auc_score
from turns import Figures, print_table, rondo_alone, run, summarize, take_turns

VOWPAL_WABBIT = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
# The table has 2²⁰ rows, as Rondo's has a million. `--rank` adds a factorisation machine's term.
# Of the other ways to do that, `--new_mf` does not learn these rows, and `--lrq` is much slower.
MODELS = {"lr": "-b 20 -l 0.1 --loss_function logistic", "fm": "-b 20 -l 0.1 --rank 10 -q cc"}


def convert(path: Path) -> Path:
    """Writes the rows with the features that Rondo derives: log(1 + x), and tokens by field."""
    with path.open() as rows, path.with_suffix(".vw").open("w") as converted:
        for row in rows:
            label, *cells = row.rstrip("\n").split("\t")
            numbers = [(i, max(float(x), 0)) for i, x in enumerate(cells[:13]) if x]
            words = [f"{i}:{math.log1p(x):.3g}" for i, x in numbers if x]
            words += ["|c", *(chr(97 + i) + token for i, token in enumerate(cells[13:]) if token)]
            converted.write(f"{2 * int(label) - 1} |n {' '.join(words)}\n")
    return path.with_suffix(".vw")


def rate_of(rows: int, command: Callable[[], object]) -> Figures:
    start = time.perf_counter()
    command()
    return {"examples_per_second": rows / (time.perf_counter() - start)}


def train_rondo(model: str, rows: int, train: Path, test: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        flags = {"train_data_path": train, "model_output_dir": folder, "learning_rate": 0.01}
        words = f"ctr train --model {model} --num-passes 1"
        figures = rate_of(rows, lambda: rondo_alone(words, **flags))
        return figures | {"auc": summarize(1, "ctr test", model_path=folder, data_path=test)["auc"]}


def train_peer(model: str, rows: int, train: Path, test: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        saved, scores = Path(folder, "model"), Path(folder, "scores")
        flags = MODELS[model].split()
        figures = rate_of(rows, lambda: run(*VOWPAL_WABBIT, *flags, "-d", train, "-f", saved))
        run(*VOWPAL_WABBIT, "-t", "-i", saved, "-d", test, "-p", scores)
        labels = [line.startswith("1") for line in test.read_text().splitlines()]
        return figures | {"auc": roc_auc_score(labels, list(map(float, scores.open())))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the generated log")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "train.txt"), Path(folder, "test.txt")
        rondo_alone("ctr generate", rows=args.rows, seed=0, output=logs[0])
        rondo_alone("ctr generate", rows=50_000, seed=1, output=logs[1])
        converted = convert(logs[0]), convert(logs[1])
        for model in MODELS:
            contenders = {
                "Rondo": functools.partial(train_rondo, model, args.rows, *logs),
                "Vowpal Wabbit": functools.partial(train_peer, model, args.rows, *converted),
            }
            results = take_turns({**contenders}, args.repeats)
            print(f"\n{model}\n")
            print_table(results, "Rows a second", ("auc", "Test AUC"))
            ours, theirs = (figures["examples_per_second"] for figures in results.values())
            print(f"\nRondo is {ours / theirs:.2f} times Vowpal Wabbit.")


if __name__ == "__main__":
    main()
