#!/usr/bin/env python3
"""Times the scorer library and ONNX Runtime on one thread. It needs onnxruntime and numpy.

Rondo's time includes parsing and encoding the rows. ONNX Runtime receives encoded rows. The
overhead of a call from Python is measured with an empty batch, and subtracted from ONNX Runtime's
time.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from turns import ROOT, rondo, run

SECONDS = 0.2


def time_rondo(model: Path, data: Path, rows: int) -> float:
    with data.open() as lines:
        command = [str(word) for word in [ROOT / "build/score_latency", model, rows, SECONDS]]
        return float(subprocess.check_output(command, stdin=lines))


def time_onnx(model: Path, encoded: Path, rows: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model / "model.onnx", options)
    arrays = {port.name: np.load(encoded / f"{port.name}.npy") for port in session.get_inputs()}
    starts = range(0, len(arrays["ids"]) - rows + 1, max(rows, 1))
    batches = [{name: array[i : i + rows] for name, array in arrays.items()} for i in starts]
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        session.run(None, batches[len(times) % len(batches)])
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def prepare(name: str, folder: Path) -> Path:
    model = folder / name
    flags = {"train_data_path": folder / "train.txt", "model_output_dir": model, "num_passes": 1}
    rondo(1, "ctr train", model=name, **flags)
    rondo(1, "ctr freeze --format onnx", model_input_dir=model, model_output_dir=model / "frozen")
    rondo(1, "ctr encode", model_path=model, data_path=folder / "new.txt", output_dir=folder)
    return model / "frozen"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["dnn", "deepfm", "dcnv2", "dlrm"])
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    run("cmake", "--build", ROOT / "build", "--target", "score_latency")
    print("| Microseconds | 1 row: Rondo | ONNX Runtime | 256 rows: Rondo | ONNX Runtime |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rondo(1, "ctr generate", rows=100_000, output=folder / "train.txt")
        rondo(1, "ctr generate", rows=10_240, seed=1, output=folder / "new.txt")
        overhead = time_onnx(prepare("lr", folder), folder, 0)
        for kind in args.models:
            model = folder / "lr/frozen" if kind == "lr" else prepare(kind, folder)
            cells = [f"`{kind}`"]
            for rows in [1, 256]:
                turns = [
                    (
                        time_rondo(model, folder / "new.txt", rows),
                        time_onnx(model, folder, rows) - overhead,
                    )
                    for _ in range(args.repeats)
                ]
                cells += [f"{statistics.median(side):,.1f}" for side in zip(*turns, strict=True)]
            print(f"| {' | '.join(cells)} |")
    print(f"\nONNX Runtime {onnxruntime.__version__}, less {overhead:.1f} microseconds a call.")


if __name__ == "__main__":
    main()
