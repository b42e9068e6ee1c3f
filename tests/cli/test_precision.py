"""What `--precision auto` takes, and how far the model depends on the number of ranks."""

import re

import numpy as np
import pytest
from harness import clicks_of, table_of

# Under this cap, an x86 processor multiplies bf16 as 16-bit integers, and `auto` may take that.
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def precision_in(result):
    return re.search(r"^precision (\w+)", result.stderr, re.MULTILINE)[1]


def spread_over_ranks(rondo, task, flags, env):
    """Returns the precisions of runs on 1, 2, 3 and 5 ranks, and each probability's range."""
    precisions, predictions = set(), []
    for ranks in [1, 2, 3, 5]:
        folder = f"on-{ranks}"
        words = f"{task} train --max-steps 20 --no-eval --threads 1 --model-output-dir {folder}"
        precisions.add(precision_in(rondo(words, ranks=ranks, env=env, **flags)))
        if task == "ctr":
            predictions.append(clicks_of(rondo.infer(folder, flags["train_data_path"])))
        else:
            result = rondo(
                "gnn infer --print probabilities", graph=flags["graph"], model_path=folder
            )
            predictions.append(table_of(result.stdout, header=True)[1])
    return precisions, np.ptp(predictions, axis=0)


@pytest.mark.parametrize("task, env", [("ctr", {}), ("gnn", {}), ("gnn", AVX2)])
def test_by_default_a_small_job_gives_one_model_on_any_ranks(rondo, jobs, task, env):
    flags = jobs[task] | {"precision": None, "valid_data_path": None}
    precisions, spread = spread_over_ranks(rondo, task, flags, env)
    assert precisions == {"fp32"}
    assert spread.max() < 1e-4


@pytest.mark.parametrize("env", [{}, AVX2], ids=["widest", "AVX2"])
@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_in_bf16_the_models_of_any_ranks_stay_close(rondo, jobs, task, env):
    flags = jobs[task] | {"precision": "bf16", "valid_data_path": None}
    precisions, spread = spread_over_ranks(rondo, task, flags, env)
    assert precisions == {"bf16"}
    assert spread.mean() < 5e-3


@pytest.mark.parametrize(
    "shape",
    [
        "--nodes 100000 --edges 100000 --features 2",
        "--nodes 20000 --edges 1200000 --features 2",
        "--nodes 5000 --edges 5000 --features 3400",
    ],
)
def test_a_large_graph_takes_bf16_whatever_the_ranks_and_the_budget(rondo, shape):
    if "on AVX2" not in rondo("bench matmul --widths 8,8 --seconds 0.01", env=AVX2).stderr:
        pytest.skip("the processor has no AVX2")
    rondo(f"gnn generate {shape} --classes 3 --output g.h5")
    words = "gnn train --graph g.h5 --max-steps 1 --no-eval --hidden 8 --fanouts 2,2 --overwrite"
    for layout in [{}, {"ranks": 3}, {"memory_budget": "4GiB"}]:
        assert precision_in(rondo(words, env=AVX2, **layout)) == "bf16"
    test = "gnn test --graph g.h5 --model-path models"
    assert precision_in(rondo(test, env=AVX2)) == "bf16"
    rondo(words, precision="fp32")
    assert precision_in(rondo(test, env=AVX2)) == "fp32"


@pytest.mark.parametrize("model", ["sage", "gcn", "rgcn", "sage --residual"])
def test_a_narrowing_layer_that_multiplies_first_scores_as_in_training(rondo, jobs, model):
    graph = jobs["gnn"]["graph"]
    words = f"gnn train --model {model} --hidden 32 --num-passes 2 --summary s.json"
    log = rondo(words, graph=graph).stderr
    validated = re.findall(r"VALID.* loss: ([\d.]+).*best", log)[-1]
    for ranks in [1, 3]:
        rondo("gnn test --model-path models --split valid --summary s.json", ranks, graph=graph)
        assert rondo.summary()["loss"] == pytest.approx(float(validated), abs=1e-4)
