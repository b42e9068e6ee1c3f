"""Runs a command on the CPU and on the GPU, and compares what they give.

With TEST_HOST_LAUNCHER set, the GPU is the simulated one of tests/host_launcher.
"""

import json
import os

import numpy as np
import pytest
from harness import arrays_of

IS_SIMULATED = bool(os.environ.get("TEST_HOST_LAUNCHER"))
simulated_only = pytest.mark.skipif(not IS_SIMULATED, reason="it shapes the host launcher's GPU")
HAS_NCCL = os.environ.get("TEST_NCCL") != "0"
has_nccl = pytest.mark.skipif(not HAS_NCCL, reason="the back end was built without NCCL")
TOLERANCE = 1e-4
# In bf16, a last-bit difference in a sum can round an activation the other way, by 1 part in 256.
BF16_TOLERANCE = 5e-3


def train(rondo, task, folder, /, **flags):
    """Trains into `folder`. Returns the log's text, and the losses of steps and validations."""
    result = rondo(f"{task} train", model_output_dir=folder, log_every=1, **flags)
    events = map(json.loads, (rondo.folder / folder / "log.jsonl").read_text().splitlines())
    return result.stderr, np.array([event["loss"] for event in events if "loss" in event])


def compare_runs(rondo, task, flags, on_gpu=None, tolerance=TOLERANCE):
    """Trains into cpu/ and cuda/, and requires the same losses. Returns the GPU's log."""
    _, expected = train(rondo, task, "cpu", **flags)
    log, losses = train(rondo, task, "cuda", **flags | {"device": "cuda"} | (on_gpu or {}))
    assert "on the GPU" in log
    assert len(expected) >= 8 and np.ptp(expected) > 2 * tolerance
    assert losses == pytest.approx(expected, abs=tolerance), "the losses differ"
    return log


def require_same_arrays(rondo, first, second, tolerance=TOLERANCE):
    """Compares the newest checkpoints of two runs, with the optimiser's state."""
    expected, actual = (arrays_of(rondo.checkpoints(name)[-1]) for name in [first, second])
    assert expected.keys() == actual.keys()
    for name, array in expected.items():
        if array.dtype.kind == "f":
            assert np.abs(actual[name] - array).max(initial=0) <= tolerance, name


def spread_over_gpus(ranks):
    """Returns flags for several ranks, which each have a GPU if the machine has that many."""
    return {"ranks": ranks, "threads": 1, "env": {"HOST_LAUNCHER_GPUS": str(ranks)}}


def require_nccl_if_simulated(log):
    if IS_SIMULATED and HAS_NCCL:
        assert "1 bucket by nccl" in log
