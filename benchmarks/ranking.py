#!/usr/bin/env python3
"""Times one epoch of the ranking models in Rondo and in PyTorch, alternately and on the same cores.

Both have layers of 400 and batches of 1,000. Rondo's time includes reading and encoding its text,
with a transform that was fitted before. See docs/benchmarks.md.
"""

import argparse
import functools
import json
import sys
import tempfile
from pathlib import Path

from ranking_rows import write_table
from turns import (
    PEER_ENVIRONMENT,
    ROOT,
    Contenders,
    Figures,
    count_cores,
    last_json,
    peer_precisions,
    rondo,
    rondo_alone,
    run,
    take_turns,
)

MODELS = ["finalmlp", "dcnv3", "din", "mmoe", "ple", "esmm"]


def train_rondo(model: str, data: Path) -> Figures:
    """The loss is the mean of the last 20 steps."""
    words = f"ctr train --model {model} --batch-size 1000 --num-passes 1 --log-every 20 --overwrite"
    summary = data / "summary.json"
    paths = {"train_data_path": data / "train.txt", "transform": data, "summary": summary}
    rondo(count_cores(), words, model_output_dir=data / "run", **paths)
    events = map(json.loads, (data / "run/log.jsonl").read_text().splitlines())
    loss = [event["mean_loss"] for event in events if event["event"] == "step"][-1]
    return {
        "examples_per_second": json.loads(summary.read_text())["examples_per_second"],
        "loss": loss,
    }


def train_peer(python: str, model: str, precision: str, log: Path) -> Figures:
    flags = [
        f"--model={model}",
        f"--precision={precision}",
        f"--threads={count_cores()}",
        f"--test={log}",
    ]
    script = ROOT / "benchmarks/pytorch_ranking.py"
    return last_json(run(python, script, log, *flags, environment=PEER_ENVIRONMENT))


def prepare(log: Path, model: str) -> Path:
    """Returns a folder with the rows and the transform for this model."""
    extras = model in ["mmoe", "ple", "esmm"], model == "din"
    data = log.with_name("data-{:d}{:d}".format(*extras))
    if not data.exists():
        table, schema = log.with_name("table.txt"), log.with_name("schema.toml")
        write_table(log, table, schema, *extras)
        rondo_alone(
            "ctr preprocess --valid-share 0", data_path=table, schema=schema, output_dir=data
        )
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="|".join(MODELS))
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--rows", type=int, default=300_000, help="of the generated log")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print("| Model | Rondo's rows a second | PyTorch's | Ratio | Rondo's last loss | PyTorch's |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.txt")
        rondo_alone("ctr generate", rows=args.rows, output=log)
        for model in args.models:
            turns: Contenders = {
                "Rondo": functools.partial(train_rondo, model, prepare(log, model))
            }
            for precision in peer_precisions():
                turns[precision] = functools.partial(train_peer, args.python, model, precision, log)
            results = take_turns(turns, args.repeats)
            ours = results.pop("Rondo")
            peer = max(results.values(), key=lambda figures: figures["examples_per_second"])
            rate, peer_rate = ours["examples_per_second"], peer["examples_per_second"]
            print(
                f"| `{model}` | {rate:,.0f} | {peer_rate:,.0f} | {rate / peer_rate:.2f} "
                f"| {ours['loss']:.4f} | {peer['loss']:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
