"""Samples neighbours for PyG with PyTorch's own operations, on the device that holds the graph.

PyG's NeighborLoader runs on the host, and only with pyg-lib or torch-sparse. This sampler needs
neither, and gives batches of the same form: each node appears once, and gets its neighbours in the
hop after the one that found it. A node's neighbours are taken at equal distances in its list, from
a random start. So they are distinct and equally likely, though not independent of each other.
"""

from collections.abc import Iterator

import torch
from peer_graphs import FANOUTS, Batch
from torch import Tensor


class DeviceSampler:
    def __init__(self, edges: Tensor, count: int) -> None:
        self.sources = edges[0, edges[1].argsort()]
        self.degrees = edges[1].bincount(minlength=count)
        self.starts = self.degrees.cumsum(0) - self.degrees

    def choose(self, targets: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
        """Returns each chosen edge's source, and the position of its target in `targets`."""
        degrees = self.degrees[targets, None]
        spans = degrees.clamp(min=fanout)
        shifts = torch.randint_like(spans, 1 << 62) % spans
        places = (torch.arange(fanout, device=targets.device) * spans + shifts) // fanout
        rows, columns = (places < degrees).nonzero(as_tuple=True)
        return self.sources[(self.starts[targets, None] + places)[rows, columns]], rows

    def sample(self, seeds: Tensor) -> Batch:
        # A node's number is its position in the batch, or -1 until the node is found.
        numbers = torch.full_like(self.degrees, -1)
        numbers[seeds] = torch.arange(len(seeds), device=seeds.device)
        found, count = [seeds], len(seeds)
        edges, blocks = [], []
        for fanout in FANOUTS:
            sources, rows = self.choose(found[-1], fanout)
            targets = rows + (count - len(found[-1]))
            is_source = torch.zeros_like(numbers, dtype=torch.bool).index_fill_(0, sources, True)
            found.append((is_source & (numbers < 0)).nonzero()[:, 0])
            numbers[found[-1]] = torch.arange(count, count + len(found[-1]), device=seeds.device)
            edges.append(torch.stack([numbers[sources], targets]))
            blocks.append((count, torch.hstack(edges)))
            count += len(found[-1])
        return Batch(torch.cat(found), blocks[::-1], seeds)

    def batches(self, train: Tensor, size: int) -> Iterator[Batch]:
        """Yields shuffled batches without end, and leaves out the short one of each pass."""
        while True:
            order = train[torch.randperm(len(train), device=train.device)]
            yield from map(self.sample, order.split(size)[: len(train) // size])
