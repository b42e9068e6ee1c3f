"""Trains one of Rondo's click models for one epoch in PyTorch, as a baseline of clicks.py.

The script is set up to be as fast as PyTorch allows. Parsing and the first steps are not timed, the
embedding table uses sparse updates, and the dense layers use fused Adam. Under torchrun, it uses
DDP over Gloo. With --fbgemm, the embedding table is FBGEMM's, whose fused row-wise Adagrad is
cheaper than Adam.
"""

import os
import time
from pathlib import Path

import torch
from click_rows import (
    BATCH_SIZE,
    FIELDS,
    HIDDEN,
    NUMBERS,
    RATE,
    TABLE_ROWS,
    UNTIMED_STEPS,
    WIDTH,
    Rows,
    load,
    make_parser,
    report,
)
from torch import Tensor, nn

BOTTOM, CROSS_LAYERS = 64, 3


def layers(*widths: int) -> nn.Sequential:
    result = nn.Sequential()
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        result.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
    return result


class FusedTable(nn.Module):  # type: ignore[misc, unused-ignore]
    """Wraps FBGEMM's embedding table, whose row width must be padded to a multiple of four."""

    def __init__(self, width: int) -> None:
        from fbgemm_gpu import split_table_batched_embeddings_ops_training as fbgemm

        super().__init__()
        self.width = width
        shape = (
            TABLE_ROWS,
            -(-width // 4) * 4,
            fbgemm.EmbeddingLocation.HOST,
            fbgemm.ComputeDevice.CPU,
        )
        self.bags = fbgemm.SplitTableBatchedEmbeddingBagsCodegen(
            [shape], optimizer=fbgemm.OptimType.EXACT_ROWWISE_ADAGRAD, learning_rate=10 * RATE
        )
        self.bags.split_embedding_weights()[0].normal_(std=0.01)

    def forward(self, ids: Tensor) -> Tensor:
        rows = self.bags(ids.flatten(), torch.arange(ids.numel() + 1))
        return rows.view(*ids.shape, -1)[..., : self.width]


class Network(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: str, is_fused: bool) -> None:
        super().__init__()
        self.model = model
        width, inputs = WIDTH + (model == "deepfm"), FIELDS * WIDTH + NUMBERS
        if is_fused:
            self.table = FusedTable(width)
        else:
            self.table = nn.Embedding.from_pretrained(
                0.01 * torch.randn(TABLE_ROWS, width), freeze=False, sparse=True
            )
        self.dense = nn.ModuleDict()
        if model == "deepfm":
            self.dense["first_order"] = nn.Linear(NUMBERS, 1)
            nn.init.zeros_(self.dense.first_order.weight)
        if model == "dcnv2":
            self.dense["cross"] = nn.ModuleList(
                nn.Linear(inputs, inputs) for _ in range(CROSS_LAYERS)
            )
            self.dense["cross_output"] = nn.Linear(inputs, 1)
        if model == "dlrm":
            self.dense["bottom"] = layers(NUMBERS, BOTTOM, WIDTH)
            self.pairs = torch.ones(FIELDS + 1, FIELDS + 1).tril(-1).flatten().nonzero()[:, 0]
            inputs = WIDTH + len(self.pairs)
        self.dense["deep"] = layers(inputs, HIDDEN, HIDDEN, HIDDEN).append(nn.Linear(HIDDEN, 1))

    def forward(self, ids: Tensor, numbers: Tensor) -> Tensor:
        fields, dense = self.table(ids), self.dense
        if self.model == "dlrm":
            lead = dense.bottom(numbers)
            vectors = torch.cat([lead[:, None], fields], dim=1)
            dots = (vectors @ vectors.mT).flatten(1).index_select(1, self.pairs)
            return dense.deep(torch.cat([lead, dots], dim=1)).view(-1).float()
        if self.model == "deepfm":
            fields, weights = fields.split(WIDTH, dim=2)
        x = torch.cat([fields.flatten(1), numbers], dim=1)
        logits = dense.deep(x).view(-1).float()
        if self.model == "deepfm":
            pairs = fields.sum(1).square().sum(1) - fields.square().sum((1, 2))
            logits = logits + weights.sum((1, 2)) + dense.first_order(numbers).view(-1) + pairs / 2
        if self.model == "dcnv2":
            crossed = x
            for layer in dense.cross:
                crossed = torch.addcmul(crossed, x, layer(crossed))
            logits = logits + dense.cross_output(crossed).view(-1)
        return logits


def train(network: Network, rows: Rows, bf16: bool, rank: int, ranks: int) -> float:
    """Returns the throughput in examples per second, over all ranks."""
    module: nn.Module = network
    if ranks > 1:
        torch.distributed.init_process_group("gloo")
        module = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    optimizers = [torch.optim.Adam(network.dense.parameters(), lr=RATE, fused=True)]
    if isinstance(network.table, nn.Embedding):
        optimizers.append(torch.optim.SparseAdam(network.table.parameters(), lr=RATE))
    steps = len(rows.labels) // BATCH_SIZE
    for step in range(steps):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        first = step * BATCH_SIZE
        mine = slice(first + BATCH_SIZE * rank // ranks, first + BATCH_SIZE * (rank + 1) // ranks)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=bf16):
            logits = module(rows.ids[mine], rows.numbers[mine])
        nn.functional.binary_cross_entropy_with_logits(logits, rows.labels[mine]).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return (steps - UNTIMED_STEPS) * BATCH_SIZE / (time.perf_counter() - start)


def tensors_of(path: Path) -> Rows:
    return Rows(*map(torch.from_numpy, vars(load(path)).values()))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", choices=["dnn", "deepfm", "dcnv2", "dlrm"], default="dnn")
    parser.add_argument("--fbgemm", action="store_true")
    args = parser.parse_args()
    rank, ranks = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)

    network = Network(args.model, args.fbgemm)
    rate = train(network, tensors_of(args.train), args.precision == "bf16", rank, ranks)
    if rank == 0:
        test = tensors_of(args.test)
        with torch.no_grad():
            scores = torch.cat(
                list(map(network, test.ids.split(BATCH_SIZE), test.numbers.split(BATCH_SIZE)))
            )
        report(rate, scores.numpy(), test.labels.numpy())


if __name__ == "__main__":
    main()
