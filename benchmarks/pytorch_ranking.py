"""Trains one of Rondo's ranking models for one epoch in PyTorch, as the baseline of ranking.py.

It is tuned as pytorch_clicks.py is: parsing and the first steps are not timed, the table has sparse
updates, and the dense layers use fused Adam. Histories are ragged, so no time goes to padding. The
first layers of experts that share an input are one product.
"""

import json
import time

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
    load,
    make_parser,
)
from pytorch_clicks import CROSS_LAYERS, layers
from ranking_rows import HISTORY_LENGTH, ITEM, extra_columns
from torch import Tensor, nn
from torch.nn import functional

INPUTS, TARGETS, EXPERTS, HEADS, ATTENTION_UNITS = FIELDS * WIDTH + NUMBERS, 2, 4, 4, 32


def mlp(inputs: int, depth: int = 3) -> nn.Sequential:
    return layers(inputs, *[HIDDEN] * depth)


def towers(inputs: int, depth: int) -> nn.ModuleList:
    return nn.ModuleList(mlp(inputs, depth).append(nn.Linear(HIDDEN, 1)) for _ in range(TARGETS))


def mix(scores: Tensor, experts: Tensor) -> Tensor:
    """Takes [rows, gates, experts] and [rows, experts, width]."""
    return scores.softmax(2) @ experts


class FinalMlp(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.zeros(2, INPUTS))
        self.streams = nn.ModuleList(mlp(INPUTS) for _ in range(2))
        self.outputs = nn.ModuleList(nn.Linear(HIDDEN, 1) for _ in range(2))
        self.fusion = nn.Parameter(0.003 * torch.randn(HEADS, HIDDEN // HEADS, HIDDEN // HEADS))

    def forward(self, x: Tensor) -> Tensor:
        gates = 2 * self.scores.sigmoid()
        first, second = (self.streams[i](x * gates[i]) for i in range(2))
        mapped = first.unflatten(1, (HEADS, -1)).transpose(0, 1) @ self.fusion
        fused = (mapped.transpose(0, 1) * second.unflatten(1, (HEADS, -1))).sum((1, 2))
        return fused[:, None] + self.outputs[0](first) + self.outputs[1](second)


class MaskedCross(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, is_exponential: bool) -> None:
        super().__init__()
        half = (INPUTS + 1) // 2
        self.is_exponential = is_exponential
        self.products = nn.ModuleList(
            nn.Linear(INPUTS, half, bias=False) for _ in range(CROSS_LAYERS)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(half) for _ in range(CROSS_LAYERS))
        self.biases = nn.ParameterList(torch.rand(INPUTS) for _ in range(CROSS_LAYERS))
        self.output = nn.Linear(INPUTS, 1)

    def forward(self, first: Tensor) -> Tensor:
        x = first
        for product, norm, bias in zip(self.products, self.norms, self.biases, strict=True):
            h = product(x)
            gate = torch.cat([h, h * norm(h).relu_()], dim=1)[:, :INPUTS] + bias
            x = torch.addcmul(x, x if self.is_exponential else first, gate)
        return self.output(x)


class Dcnv3(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.linear, self.exponential = MaskedCross(False), MaskedCross(True)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) + self.exponential(x)


class Din(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.attention = layers(3 * WIDTH, ATTENTION_UNITS).append(nn.Linear(ATTENTION_UNITS, 1))
        self.deep = mlp(INPUTS + 3 * WIDTH).append(nn.Linear(HIDDEN, 1))

    def forward(self, x: Tensor, keys: Tensor, lengths: Tensor) -> Tensor:
        owners = torch.repeat_interleave(lengths)
        item = x[:, ITEM * WIDTH : (ITEM + 1) * WIDTH]
        queries = item.index_select(0, owners)
        scores = self.attention(torch.cat([queries, keys, queries * keys], dim=1))
        terms = torch.cat([keys, scores * keys], dim=1)
        plain, attended = x.new_zeros(len(x), 2 * WIDTH).index_add_(0, owners, terms).chunk(2, 1)
        return self.deep(torch.cat([x, plain / lengths[:, None], attended, attended * item], dim=1))


class Mmoe(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.first = layers(INPUTS, EXPERTS * HIDDEN)
        self.second = nn.ModuleList(mlp(HIDDEN, 1) for _ in range(EXPERTS))
        self.gates = nn.Linear(INPUTS, TARGETS * EXPERTS, bias=False)
        self.towers = towers(HIDDEN, 1)

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.second, self.first(x).chunk(EXPERTS, 1), strict=True)
        experts = torch.stack([layer(h) for layer, h in pairs], dim=1)
        mixes = mix(self.gates(x).unflatten(1, (TARGETS, -1)), experts).unbind(1)
        return torch.cat([tower(h) for tower, h in zip(self.towers, mixes, strict=True)], dim=1)


class Ple(nn.Module):  # type: ignore[misc, unused-ignore]
    """A level's groups of experts are those of the targets, and then the shared one."""

    def __init__(self) -> None:
        super().__init__()
        group = EXPERTS // 2
        self.groups = nn.ModuleList(
            layers(width, group * HIDDEN) for width in (INPUTS, HIDDEN) for _ in range(TARGETS + 1)
        )
        self.gates = nn.ModuleList(
            nn.Linear(width, 2 * group, bias=False)
            for width in (INPUTS, HIDDEN)
            for _ in range(TARGETS)
        )
        self.shared_gate = nn.Linear(INPUTS, (TARGETS + 1) * group, bias=False)
        self.towers = towers(HIDDEN, 1)

    def forward(self, x: Tensor) -> Tensor:
        inputs = [x] * (TARGETS + 1)
        for level in range(2):
            groups = [
                self.groups[level * (TARGETS + 1) + i](h).unflatten(1, (-1, HIDDEN))
                for i, h in enumerate(inputs)
            ]
            for t in range(TARGETS):
                scores = self.gates[level * TARGETS + t](inputs[t])[:, None]
                inputs[t] = mix(scores, torch.cat([groups[t], groups[-1]], dim=1)).squeeze(1)
            if level == 0:
                inputs[-1] = mix(self.shared_gate(x)[:, None], torch.cat(groups, dim=1)).squeeze(1)
        return torch.cat([tower(h) for tower, h in zip(self.towers, inputs, strict=False)], dim=1)


class Esmm(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.towers = towers(INPUTS, 3)

    def forward(self, x: Tensor) -> Tensor:
        logits = torch.cat([tower(x) for tower in self.towers], dim=1).float()
        return logits.sigmoid().cumprod(1).logit(1e-7)


MODELS = {"finalmlp": FinalMlp, "dcnv3": Dcnv3, "din": Din, "mmoe": Mmoe, "ple": Ple, "esmm": Esmm}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", choices=MODELS, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    rows = load(args.train)
    purchases, earlier, lengths = map(torch.from_numpy, extra_columns(rows))
    ids, numbers = torch.from_numpy(rows.ids), torch.from_numpy(rows.numbers)
    labels = torch.stack([torch.from_numpy(rows.labels), purchases.float()], dim=1)
    histories = ids[:, ITEM][earlier][torch.arange(HISTORY_LENGTH) < lengths[:, None]]
    steps = len(labels) // BATCH_SIZE
    starts = [0, *lengths.cumsum(0)[BATCH_SIZE - 1 :: BATCH_SIZE].tolist()]

    network: nn.Module = MODELS[args.model]()
    table = nn.Embedding.from_pretrained(0.01 * torch.randn(TABLE_ROWS, WIDTH), False, sparse=True)
    optimizers = [
        torch.optim.Adam(network.parameters(), lr=RATE, fused=True),
        torch.optim.SparseAdam(table.parameters(), lr=RATE),
    ]
    losses = []
    for step in range(steps):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        batch = slice(step * BATCH_SIZE, (step + 1) * BATCH_SIZE)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=args.precision == "bf16"):
            inputs = [torch.cat([table(ids[batch]).flatten(1), numbers[batch]], dim=1)]
            if args.model == "din":
                inputs += [table(histories[starts[step] : starts[step + 1]]), lengths[batch]]
            logits = network(*inputs).float()
        loss = functional.binary_cross_entropy_with_logits(
            logits, labels[batch, : logits.shape[1]], reduction="sum"
        )
        (loss / BATCH_SIZE).backward()
        losses.append(loss.item() / BATCH_SIZE)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    rate = (steps - UNTIMED_STEPS) * BATCH_SIZE / (time.perf_counter() - start)
    print(json.dumps({"examples_per_second": rate, "loss": sum(losses[-20:]) / len(losses[-20:])}))


if __name__ == "__main__":
    main()
