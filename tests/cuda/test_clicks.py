"""Click models give the same results with --device cuda as on the CPU."""

import signal

import numpy as np
import pytest
from devices import (
    BF16_TOLERANCE,
    compare_runs,
    require_nccl_if_simulated,
    require_same_arrays,
    spread_over_gpus,
    train,
)
from harness import clicks_of, step_of
from ranking import MODELS as RANKING_MODELS
from ranking import flags_for

MODELS = ["dnn", "lr", "fm", "wide-deep", "deepfm", "dcnv2", "dlrm"]
# Adam turns rounding in a tiny gradient into a whole step, so comparisons of arrays use SGD.
REGULARIZED = {
    "model": "dcnv2",
    "cross_layers": 1,
    "batch_norm": True,
    "dropout": 0.2,
    "clip_norm": 0.1,
    "table_update": "whole",
    "embedding_l2": 1e-3,
    "weight_decay": 1e-3,
    "average_weights": True,
    "optimizer": "sgd",
    "learning_rate": 1,
}


@pytest.fixture
def job(jobs):
    """A run past the end of a pass, whose last step has one example."""
    return jobs["ctr"] | {"hidden": "24,16", "max_steps": 20}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", MODELS)
def test_each_model_trains_as_on_the_cpu(rondo, job, name, precision):
    flags = job | {"model": name, "precision": precision}
    flags |= {"hidden": None} if name in ["lr", "fm"] else {}
    compare_runs(rondo, "ctr", flags, tolerance=1e-4 if precision == "fp32" else BF16_TOLERANCE)


@pytest.mark.parametrize("name", RANKING_MODELS)
def test_each_ranking_model_trains_as_on_the_cpu(rondo, name):
    flags = flags_for(name, rondo.folder, rows=601) | {"dropout": 0.1, "max_steps": 10}
    compare_runs(rondo, "ctr", flags, spread_over_gpus(2) if name == "mmoe" else None)


@pytest.mark.parametrize(
    "layout, reduction",
    [
        ({}, ""),
        (spread_over_gpus(2), "nccl"),
        (spread_over_gpus(2) | {"all_reduce": "ring"}, "1 bucket by ring through the host"),
        ({"ranks": 3, "threads": 1, "env": {"CUDA_VISIBLE_DEVICES": "0"}}, "ranks share a GPU"),
    ],
)
def test_the_ranks_do_not_change_the_model(rondo, job, layout, reduction):
    log = compare_runs(rondo, "ctr", job | REGULARIZED, layout)
    require_same_arrays(rondo, "cpu", "cuda")
    if reduction == "nccl":
        require_nccl_if_simulated(log)
    else:
        assert reduction in log


def test_a_checkpoint_resumes_on_the_other_device(rondo, job):
    flags = job | {"model": "deepfm", "dropout": 0.1, "average_weights": True, "resume": True}
    _, expected = train(rondo, "ctr", "whole", **flags)
    for steps, device in [(5, "cuda"), (11, "cpu"), (20, "cuda")]:
        _, losses = train(rondo, "ctr", "mixed", **flags | {"max_steps": steps, "device": device})
    assert losses[-6:] == pytest.approx(expected[-6:], abs=1e-4)


def test_a_stopped_run_resumes_on_its_device_without_losing_the_prefetched_batch(rondo, job):
    flags = job | {"max_steps": 10**6, "batch_size": 10, "no_eval": True, "valid_data_path": None}
    with rondo.start("ctr train", **flags, device="cuda", log_every=1) as stopped:
        stopped.wait_for_log("batch: 3 ")
        stopped.process.send_signal(signal.SIGUSR1)
        assert stopped.wait() == 75
    flags["max_steps"] = step_of(rondo.checkpoints()[-1]) + 3
    assert "on the GPU" in rondo("ctr train --resume", **flags).stderr
    train(rondo, "ctr", "whole", **flags, device="cuda")
    require_same_arrays(rondo, "whole", "models", tolerance=0)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_run_repeats_and_resumes_bit_for_bit(rondo, job, precision):
    flags = job | REGULARIZED | {"optimizer": "adam", "learning_rate": 0.01, "precision": precision}
    flags |= {"device": "cuda", "resume": True}
    train(rondo, "ctr", "whole", **flags)
    for steps in [7, 20]:
        train(rondo, "ctr", "parts", **flags | {"max_steps": steps})
    require_same_arrays(rondo, "whole", "parts", tolerance=0)


@pytest.mark.parametrize("layout", [{}, spread_over_gpus(2)])
def test_test_and_infer_agree_with_the_cpu(rondo, data, model, layout):
    path = data / "test.txt"
    expected = clicks_of(rondo.infer(model, path))
    assert clicks_of(rondo.infer(model, path, device="cuda", **layout)) == pytest.approx(
        expected, abs=1e-5
    )
    loss = rondo.test(model, path)["loss"]
    assert rondo.test(model, path, device="cuda", **layout)["loss"] == pytest.approx(loss, abs=1e-5)


def write_table(rondo, name, users):
    random = np.random.default_rng(users)
    lines = ["clicked,user,price,tags,genres\n"]
    for user in random.integers(users, size=1500):
        tags, genres = (
            "|".join(f"t{tag}" for tag in random.integers(30, size=random.integers(most)))
            for most in [6, 4]
        )
        clicked = int(random.random() < 0.2 + 0.6 * (user % 2))
        lines.append(f"{clicked},u{user},{random.normal():.3f},{tags},{genres}\n")
    return rondo.write(name, lines)


def test_a_table_with_lists_trains_with_the_defaults_and_warm_starts(rondo):
    flags = {"train_data_path": write_table(rondo, "monday.csv", 20), "max_steps": 12}
    compare_runs(rondo, "ctr", flags)
    (rondo.folder / "cpu").rename(rondo.folder / "monday")
    flags |= {"train_data_path": write_table(rondo, "tuesday.csv", 30), "warm_start": "monday"}
    compare_runs(rondo, "ctr", flags | {"overwrite": True})
