#!/usr/bin/env python3
"""Trains recipes to completion, alternately in Rondo and in FuxiCTR, with several seeds.

Rondo's time covers its two commands, `preprocess` and `train`, including their launch. FuxiCTR's
time covers only its training loop. See docs/benchmarks.md.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from turns import PEER_ENVIRONMENT, ROOT, Figures, count_cores, last_json, rondo, run, summarize

ENCODING = ROOT / "configs/bars-preprocess.toml"


def train_rondo(data: Path, config: Path, seed: int) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        rondo(
            1,
            "ctr preprocess --valid-share 0",
            config=ENCODING,
            data_path=data / "train.txt",
            output_dir=folder,
        )
        paths = {
            "train_data_path": data / "train.txt",
            "valid_data_path": data / "valid.txt",
            "transform": folder,
        }
        summary = Path(folder, "summary.json")
        rondo(
            count_cores(),
            "ctr train",
            config=config,
            seed=seed,
            model_output_dir=folder,
            summary=summary,
            **paths,
        )
        figures = json.loads(summary.read_text()) | {"seconds": time.perf_counter() - start}
        return dict(
            figures,
            auc=summarize(1, "ctr test", model_path=folder, data_path=data / "test.txt")["auc"],
        )


def train_peer(args: argparse.Namespace, config: Path, seed: int) -> Figures:
    min_count = tomllib.loads(ENCODING.read_text())["min-count"]
    flags = {
        "config": config,
        "min-count": min_count,
        "seed": seed,
        "threads": count_cores(),
        "precision": args.peer_precision,
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    return last_json(
        run(
            args.python,
            ROOT / "benchmarks/fuxictr_clicks.py",
            args.data,
            *words,
            environment=PEER_ENVIRONMENT,
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with train.txt, valid.txt and test.txt in Criteo's form"
    )
    parser.add_argument(
        "--configs", type=Path, nargs="+", default=sorted(ROOT.glob("configs/small-*.toml"))
    )
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has fuxictr")
    parser.add_argument("--peer-precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print("| Recipe | | Test AUC | Lowest to highest | Seconds | Rows trained on | MiB a process |")
    print("|---|---|---|---|---|---|---|")
    for config in args.configs:
        turns = [
            (train_rondo(args.data, config, seed), train_peer(args, config, seed))
            for seed in range(args.seeds)
        ]
        for name, runs in zip(["Rondo", "FuxiCTR"], zip(*turns, strict=True), strict=True):
            mean = {
                key: statistics.mean(one[key] for one in runs)
                for key in ["auc", "seconds", "examples", "peak_rss_mib"]
            }
            aucs = sorted(one["auc"] for one in runs)
            print(
                f"| `{config.name}` | {name} | {mean['auc']:.4f} | {aucs[0]:.4f} to {aucs[-1]:.4f} "
                f"| {mean['seconds']:.1f} | {mean['examples']:,.0f} | {mean['peak_rss_mib']:,.0f} |"
            )


if __name__ == "__main__":
    main()
