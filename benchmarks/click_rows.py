"""Loads a Criteo-format log as arrays, and defines the network's sizes, for the baselines."""

import argparse
import json
import resource
import zlib
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

TABLE_ROWS, WIDTH, NUMBERS, FIELDS, HIDDEN = 1_000_001, 10, 13, 26, 400
BATCH_SIZE, RATE, UNTIMED_STEPS = 1000, 1e-3, 10


@dataclass
class Rows:
    labels: Any
    numbers: Any
    ids: Any


def load(path: Path) -> Rows:
    """Returns the parsed rows, and caches them next to the log. Parsing is slow, and not timed."""
    cache = path.with_name(path.name + ".npz")
    if cache.exists():
        return Rows(**np.load(cache))
    floats, ids = array("f"), array("q")
    salts = [b"%d " % field for field in range(FIELDS)]
    with path.open("rb") as file:
        for line in file:
            cells = line.rstrip(b"\r\n").split(b"\t")
            floats.extend([float(cell or 0) for cell in cells[: 1 + NUMBERS]])
            ids.extend(map(zlib.crc32, map(bytes.__add__, salts, cells[1 + NUMBERS :])))
    table = np.frombuffer(floats, np.float32).reshape(-1, 1 + NUMBERS)
    hashes = np.frombuffer(ids, np.int64).reshape(-1, FIELDS)
    rows = Rows(table[:, 0].copy(), np.log1p(table[:, 1:].clip(0)), hashes % TABLE_ROWS)
    np.savez(cache, **vars(rows))
    return rows


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", type=Path)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--threads", type=int, required=True)
    return parser


def auc_of(scores: Any, labels: Any) -> float:
    negatives, positives = np.sort(scores[labels == 0]), scores[labels == 1]
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def report(rate: float, scores: Any, labels: Any) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    auc = auc_of(scores, labels)
    print(json.dumps({"examples_per_second": rate, "peak_rss_mib": peak, "auc": auc}))
