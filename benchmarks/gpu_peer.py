"""Holds what the two baselines of gpu.py share: their flags, their clock and their turns."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--precision", choices=["bf16", "tf32"], required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--passes", type=int, required=True)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    return parser


def autocast(args: argparse.Namespace) -> Any:
    # A CUDA graph may not be captured while autocast caches its copies of the weights.
    is_on = args.precision == "bf16"
    return torch.autocast(args.device, torch.bfloat16, enabled=is_on, cache_enabled=False)


def time_passes(
    train_pass: Callable[[], torch.Tensor], examples: int, args: argparse.Namespace
) -> dict[str, float]:
    """Times all passes but the first. `train_pass` trains on `examples` and gives the mean loss."""

    def read_clock() -> float:
        if args.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    train_pass()
    start = read_clock()
    losses = [train_pass() for _ in range(args.passes - 1)]
    rate = len(losses) * examples / (read_clock() - start)
    return {"examples_per_second": rate, "loss": losses[-1].item()}


def serve_turns(train: Callable[[], dict[str, float]]) -> None:
    """Trains a new model at once, and again for each line of input, as peer_process.py expects."""
    # Whatever the libraries print goes to standard error, so that it is not taken for figures.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.set_float32_matmul_precision("high")  # This lets fp32 products use TF32.
    while True:
        torch.manual_seed(0)
        print(json.dumps(train()), file=answers, flush=True)
        if not sys.stdin.readline():
            return
