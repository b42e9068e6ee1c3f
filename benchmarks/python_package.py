#!/usr/bin/env python3
"""Times the Python package: training from a frame and from files, one row, and Ctrl-C.

It needs the package, pandas and Polars:

    PYTHONPATH=build/package build/venv/bin/python benchmarks/python_package.py
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import rondo

ROWS = 500_000
NAMES = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_training(tables: dict[str, Any]) -> None:
    """Takes the tables in turns, so that a change in the machine's speed affects all alike."""
    print("| Training for one pass, from | Seconds |\n|---|---|")
    times: dict[str, list[float]] = {name: [] for name in tables}
    for _ in range(5):
        for name, table in tables.items():
            train = partial(rondo.ctr.train, table, model="fm", num_passes=1, verbose=False)
            times[name].append(seconds_of(train))
    for name, seconds in times.items():
        print(f"| {name} | {statistics.median(seconds):.2f} |")


def time_one_row(title: str, frame: Any, **flags: Any) -> None:
    model = rondo.ctr.train(frame, num_passes=1, verbose=False, **flags)
    frames = [frame[i : i + 1] for i in range(500)]
    tables = [pa.table(row).replace_schema_metadata() for row in frames]
    forms = [frame[:500].to_dict("records"), tables, list(map(pl.from_pandas, frames))]
    cells = []
    for rows in [*forms, frames]:
        times = [seconds_of(partial(model.predict, row)) for row in rows * 4]
        cells.append(f"{statistics.median(times) * 1e6:.0f}")
    print(f"| {title} | {' | '.join(cells)} |")


def time_interrupt(title: str, call: Callable[[], object]) -> None:
    """Prints the longest delay among interrupts at several moments of the call."""
    delays = []
    for moment in (0.1, 0.4, 1.0, 2.0):
        timer = threading.Timer(moment, os.kill, [os.getpid(), signal.SIGINT])
        start = time.perf_counter()
        try:
            timer.start()
            call()
            timer.cancel()
        except KeyboardInterrupt:
            delays.append(time.perf_counter() - start - moment)
        for thread in set(threading.enumerate()) - {threading.main_thread()}:
            thread.join()
    print(f"| {title} | {max(delays):.2f} |")


def main() -> None:
    warnings.simplefilter("ignore", rondo.RondoWarning)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        text, parquet = f"{folder}/log.txt", f"{folder}/log.parquet"
        generate = f"ctr generate --rows {ROWS} --output {text}"
        subprocess.run([sys.executable, "-m", "rondo", *generate.split()], check=True)
        frame = pd.read_csv(text, sep="\t", names=NAMES)
        frame.to_parquet(parquet)
        files = {"Text": text, "Parquet": parquet}
        time_training(files | {"pandas": frame, "Polars": pl.from_pandas(frame)})

    print("\n| Microseconds for one row | dict | Arrow | Polars | pandas |\n|---|---|---|---|---|")
    time_one_row("Ten columns, default model", frame[NAMES[:5] + NAMES[14:20]][:50_000])
    time_one_row("Criteo's 39 columns, reference network", frame[:50_000])

    print("\n| Ctrl-C during | Seconds |\n|---|---|")
    time_interrupt("`ctr.train`", partial(rondo.ctr.train, frame, verbose=False))
    time_interrupt(
        "`ctr.train` on 2 ranks", partial(rondo.ctr.train, frame, ranks=2, verbose=False)
    )
    edges = np.random.default_rng(0).integers(1_000_000, size=(2, 10_000_000))
    time_interrupt("`import_graph`", partial(rondo.gnn.import_graph, edges=edges, verbose=False))
    graph = rondo.gnn.import_graph(edges=edges, verbose=False)
    time_interrupt("`gnn.train`", partial(rondo.gnn.train, graph, verbose=False))


if __name__ == "__main__":
    main()
