"""The peer of clicks.py: Rondo's default network, trained for one pass in PyTorch.

It is set up to be as fast as PyTorch allows. Parsing and the first steps are off the clock, the
table takes sparse updates, and the layers a fused Adam. Under torchrun it uses DDP over Gloo.
Prints one line of JSON.
"""

import argparse
import json
import os
import resource
import time
import zlib
from array import array
from dataclasses import dataclass
from pathlib import Path

import torch

TABLE_ROWS, WIDTH, NUMBERS, FIELDS, HIDDEN = 1_000_001, 10, 13, 26, 400
BATCH_SIZE, RATE, UNTIMED_STEPS = 1000, 1e-3, 10


@dataclass
class Rows:
    labels: torch.Tensor
    numbers: torch.Tensor
    ids: torch.Tensor


def load(path: Path) -> Rows:
    floats, ids = array("f"), array("q")
    salts = [b"%d " % field for field in range(FIELDS)]
    with path.open("rb") as file:
        for line in file:
            cells = line.rstrip(b"\r\n").split(b"\t")
            floats.extend([float(cell or 0) for cell in cells[: 1 + NUMBERS]])
            ids.extend(map(zlib.crc32, map(bytes.__add__, salts, cells[1 + NUMBERS :])))
    table = torch.frombuffer(floats, dtype=torch.float32).view(-1, 1 + NUMBERS)
    hashes = torch.frombuffer(ids, dtype=torch.int64).view(-1, FIELDS)
    return Rows(
        table[:, 0].clone(), table[:, 1:].clamp(min=0).log1p(), hashes.remainder_(TABLE_ROWS)
    )


class Network(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        weights = 0.01 * torch.randn(TABLE_ROWS, WIDTH)
        self.table = torch.nn.Embedding.from_pretrained(weights, freeze=False, sparse=True)
        self.layers = torch.nn.Sequential()
        for inputs in [FIELDS * WIDTH + NUMBERS, HIDDEN, HIDDEN]:
            self.layers.extend([torch.nn.Linear(inputs, HIDDEN), torch.nn.ReLU(inplace=True)])
        self.layers.append(torch.nn.Linear(HIDDEN, 1))

    def forward(self, ids: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        embedded = self.table(ids).view(len(ids), -1)
        return self.layers(torch.cat([embedded, numbers], dim=1)).view(-1).float()


def train(network: Network, rows: Rows, bf16: bool, rank: int, ranks: int) -> float:
    """Returns the examples a second over all ranks."""
    module: torch.nn.Module = network
    if ranks > 1:
        torch.distributed.init_process_group("gloo")
        module = torch.nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    sparse = torch.optim.SparseAdam(network.table.parameters(), lr=RATE)
    dense = torch.optim.Adam(network.layers.parameters(), lr=RATE, fused=True)
    steps = len(rows.labels) // BATCH_SIZE
    for step in range(steps):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        first = step * BATCH_SIZE
        mine = slice(first + BATCH_SIZE * rank // ranks, first + BATCH_SIZE * (rank + 1) // ranks)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=bf16):
            logits = module(rows.ids[mine], rows.numbers[mine])
        torch.nn.functional.binary_cross_entropy_with_logits(logits, rows.labels[mine]).backward()
        sparse.step()
        dense.step()
        network.zero_grad()
    return (steps - UNTIMED_STEPS) * BATCH_SIZE / (time.perf_counter() - start)


def auc_of(network: Network, rows: Rows) -> float:
    with torch.no_grad():
        scores = network(rows.ids, rows.numbers)
    negatives, positives = scores[rows.labels == 0].sort().values, scores[rows.labels == 1]
    below = torch.searchsorted(negatives, positives)
    below_or_tied = torch.searchsorted(negatives, positives, right=True)
    return float((below + below_or_tied).double().mean()) / (2 * len(negatives))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    rank, ranks = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)

    network = Network()
    rate = train(network, load(args.train), args.precision == "bf16", rank, ranks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if rank == 0:
        auc = auc_of(network, load(args.test))
        print(json.dumps({"examples_per_second": rate, "peak_rss_mib": peak, "auc": auc}))


if __name__ == "__main__":
    main()
