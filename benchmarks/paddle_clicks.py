"""Trains the default click network for one epoch in PaddlePaddle, as a baseline of clicks.py.

Training is in fp32. Parsing and the first steps are not timed. The embedding table uses sparse
gradients and lazy Adam.
"""

import time
from typing import Any

import numpy as np
import paddle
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
from paddle import nn


class Network(nn.Layer):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(
            TABLE_ROWS, WIDTH, sparse=True, weight_attr=nn.initializer.Normal(std=0.01)
        )
        inputs = [FIELDS * WIDTH + NUMBERS, HIDDEN, HIDDEN]
        hidden = [part for width in inputs for part in (nn.Linear(width, HIDDEN), nn.ReLU())]
        self.deep = nn.Sequential(*hidden, nn.Linear(HIDDEN, 1))

    def forward(self, rows: Rows, first: int) -> Any:
        ids, numbers = (
            paddle.to_tensor(part[first : first + BATCH_SIZE]) for part in (rows.ids, rows.numbers)
        )
        return self.deep(paddle.concat([self.table(ids).flatten(1), numbers], axis=1)).flatten()


def main() -> None:
    args = make_parser(__doc__).parse_args()
    paddle.base.core.set_num_threads(args.threads)
    paddle.seed(0)
    network, rows = Network(), load(args.train)
    optimizer = paddle.optimizer.Adam(RATE, parameters=network.parameters(), lazy_mode=True)
    steps = len(rows.labels) // BATCH_SIZE
    for step in range(steps):
        if step == UNTIMED_STEPS:
            start = time.perf_counter()
        first = step * BATCH_SIZE
        labels = paddle.to_tensor(rows.labels[first : first + BATCH_SIZE])
        nn.functional.binary_cross_entropy_with_logits(network(rows, first), labels).backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
    rate = (steps - UNTIMED_STEPS) * BATCH_SIZE / (time.perf_counter() - start)

    test = load(args.test)
    with paddle.no_grad():
        scores = [network(test, first).numpy() for first in range(0, len(test.labels), BATCH_SIZE)]
    report(rate, np.concatenate(scores), test.labels)


if __name__ == "__main__":
    main()
