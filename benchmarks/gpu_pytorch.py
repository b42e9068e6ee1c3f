"""Trains the reference click network in PyTorch on a GPU, as a baseline of gpu.py.

The parsed rows lie on the GPU, and are shuffled there. With --sparse, a step updates only the
embeddings that it uses, as Rondo does by default. Otherwise fused Adam updates the whole table, as
Rondo does with `--table-update whole`. That needs no wait for the host, so the whole step can be
replayed as one CUDA graph.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
from click_rows import FIELDS, HIDDEN, NUMBERS, RATE, WIDTH, Rows, auc_of
from gpu_peer import autocast, make_parser, serve_turns, time_passes
from pytorch_clicks import Network, tensors_of
from torch import Tensor, nn

# Tensor cores are faster on rows whose length is a multiple of eight, so zeros pad the input.
PADDING = -(FIELDS * WIDTH + NUMBERS) % 8


def load_to_device(path: Path, args: argparse.Namespace) -> Rows:
    rows = tensors_of(path)
    numbers = nn.functional.pad(rows.numbers, (0, PADDING))
    return Rows(*(x.to(args.device) for x in [rows.labels, numbers, rows.ids % args.table_rows]))


def make_network(args: argparse.Namespace, labels: Tensor) -> Network:
    network = Network("dnn", is_fused=False)
    weights = network.table.weight.detach()[: args.table_rows]
    network.table = nn.Embedding.from_pretrained(weights, freeze=False, sparse=args.sparse)
    network.dense.deep[0] = nn.Linear(FIELDS * WIDTH + NUMBERS + PADDING, HIDDEN)
    # As in Rondo, the first predictions are the rate of clicks.
    nn.init.constant_(network.dense.deep[-1].bias, labels.mean().logit().item())
    network.to(args.device)
    return network


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """Returns a function that replays the step as a CUDA graph.

    The step first runs a few times on another stream, to make its lasting allocations.
    """
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def loss_of(network: Network, rows: Rows, batch: Tensor) -> Tensor:
    logits = network(rows.ids[batch], rows.numbers[batch])
    return nn.functional.binary_cross_entropy_with_logits(logits, rows.labels[batch])


def train(args: argparse.Namespace, rows: Rows, test: Rows) -> dict[str, float]:
    network = make_network(args, rows.labels)
    dense = (network.dense if args.sparse else network).parameters()
    optimizers = [torch.optim.Adam(dense, RATE, fused=True, capturable=args.cuda_graph)]
    if args.sparse:
        optimizers.append(torch.optim.SparseAdam(network.table.parameters(), RATE))
    forward = torch.compile(loss_of) if args.compile else loss_of
    # A CUDA graph always uses the same addresses, so these two are only ever changed in place.
    batch = torch.arange(args.batch_size, device=args.device)
    total_loss = torch.zeros((), device=args.device)

    def step() -> None:
        for optimizer in optimizers:
            optimizer.zero_grad()
        with autocast(args):
            loss = forward(network, rows, batch)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        total_loss.add_(loss.detach())

    take_step = capture(step) if args.cuda_graph else step

    def train_pass() -> Tensor:
        total_loss.zero_()
        order = torch.randperm(len(rows.labels), device=args.device).view(-1, args.batch_size)
        for numbers in order:
            batch.copy_(numbers)
            take_step()
        return total_loss / len(order)

    figures = time_passes(train_pass, len(rows.labels), args)
    with torch.no_grad():
        scores = network(test.ids, test.numbers)
    return figures | {"auc": auc_of(scores.cpu().numpy(), test.labels.cpu().numpy())}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a whole number of batches")
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--table-rows", type=int, required=True)
    parser.add_argument("--sparse", action="store_true")
    parser.add_argument("--cuda-graph", action="store_true")
    args = parser.parse_args()
    rows, test = load_to_device(args.train, args), load_to_device(args.test, args)
    serve_turns(lambda: train(args, rows, test))


if __name__ == "__main__":
    main()
