"""Graph models give the same results on the GPU as on the CPU, wherever the features lie."""

import re

import numpy as np
import pytest
from devices import (
    BF16_TOLERANCE,
    compare_runs,
    require_nccl_if_simulated,
    require_same_arrays,
    simulated_only,
    spread_over_gpus,
    train,
)
from graph_tasks import TASKS, import_task, job_of, scores_of, write_tables
from graphs import Sample
from harness import SMALL_GRAPH, Rondo, only_error, table_of

JOB = SMALL_GRAPH | {"model": "sage", "max_steps": 10, "learning_rate": 0.01}
MODELS = {
    "gcn": ("plain.h5", {"block_degrees": True, "input_dropout": 0.2}),
    "sage": ("plain.h5", {"layer_norm": True, "residual": True}),
    "gat": ("plain.h5", {"attention_dropout": 0.3}),
    "rgcn": ("shop.h5", {}),
}
ON_DISK = {"memory_budget": "2GiB", "disk_mode": "packed"}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    program = Rondo(tmp_path_factory.mktemp("graphs"))
    program("gnn generate --nodes 400 --edges 2000 --features 9 --classes 4 --output plain.h5")
    program("gnn generate --nodes 400 --edges 4000 --features 0 --classes 4 --output bare.h5")
    program("gnn generate --heterogeneous --output shop.h5")
    program("gnn partition --graph plain.h5 --parts 2 --output parts")
    return program.folder


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", MODELS)
def test_each_model_trains_as_on_the_cpu(rondo, graphs, name, precision):
    graph, more = MODELS[name]
    flags = JOB | more | {"graph": graphs / graph, "model": name, "precision": precision}
    log = compare_runs(
        rondo, "gnn", flags, tolerance=1e-4 if precision == "fp32" else BF16_TOLERANCE
    )
    assert "on the GPU (--features device)" in log


@pytest.mark.parametrize(
    "graph, flags, on_gpu, said",
    [
        ("plain.h5", {}, {"features": "pinned"}, "in pinned memory (--features pinned)"),
        (
            "shop.h5",
            {"model": "gat", "optimizer": "sgd"},
            {"features": "pinned"},
            "(--features pinned)",
        ),
        ("plain.h5", {}, {"features": "cached"}, "and the rest in pinned memory"),
        ("plain.h5", {}, ON_DISK | {"features": "cached"}, "and the rest gathered by the host"),
        ("plain.h5", {}, ON_DISK, "(--features device)"),
        ("parts", {"ranks": 2, "ranks_per_host": 1}, {"features": "cached"}, "by the host"),
        ("parts", {"ranks": 2, "ranks_per_host": 1}, {}, "(--features device)"),
        ("plain.h5", {}, {"ranks": 2, "features": "pinned"}, "(--features pinned)"),
    ],
)
def test_the_place_of_the_features_does_not_change_the_model(
    rondo, graphs, graph, flags, on_gpu, said
):
    assert said in compare_runs(rondo, "gnn", JOB | {"graph": graphs / graph} | flags, on_gpu)


@pytest.mark.parametrize("layout", [{}, spread_over_gpus(2), {"ranks": 3, "threads": 1}])
def test_embeddings_of_nodes_train_on_any_ranks(rondo, graphs, layout):
    flags = JOB | {"graph": graphs / "bare.h5", "optimizer": "sgd", "learning_rate": 1}
    log = compare_runs(rondo, "gnn", flags, layout)
    require_same_arrays(rondo, "cpu", "cuda")
    if "env" in layout:
        require_nccl_if_simulated(log)


@pytest.mark.parametrize("task", TASKS)
def test_each_task_trains_and_tests_as_on_the_cpu(rondo, task):
    write_tables(rondo.folder)
    import_task(rondo, task)
    compare_runs(rondo, "gnn", job_of(task) | {"graph": "graph.h5"})
    require_same_arrays(rondo, "cpu", "cuda")
    losses = [scores_of(rondo, model="cpu", device=device)["loss"] for device in ["cpu", "cuda"]]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def test_a_checkpoint_resumes_on_the_other_device(rondo, graphs):
    flags = JOB | {"graph": graphs / "shop.h5", "model": "rgcn", "resume": True}
    _, expected = train(rondo, "gnn", "whole", **flags)
    for steps, device in [(3, "cuda"), (6, "cpu"), (10, "cuda")]:
        _, losses = train(rondo, "gnn", "mixed", **flags | {"max_steps": steps, "device": device})
    assert losses[-4:] == pytest.approx(expected[-4:], abs=1e-4)


def test_features_may_be_named_on_a_resume_and_are_left_out_of_the_settings(rondo, graphs):
    flags = JOB | {"graph": graphs / "plain.h5", "max_steps": 2}
    rondo("gnn train --device cuda --features pinned", **flags)
    rondo("gnn train --config models/settings.toml --device cpu --model-output-dir cpu")
    resumed = rondo("gnn train --resume --features cached", **flags | {"max_steps": 4})
    assert "(--features cached)" in resumed.stderr
    refused = rondo("gnn train --resume --features cached --model-output-dir cpu", code=2, **flags)
    assert "no effect without --device cuda" in only_error(refused)


def test_sparse_features_get_the_same_dropout_masks(rondo):
    words = np.random.default_rng(0).random((300, 200)) < 0.02
    Sample(300).write_numpy(rondo.folder / "arrays", features=words.astype("float32"))
    rondo("gnn import arrays --output words.h5")
    flags = JOB | {"graph": "words.h5", "model": "gcn", "input_dropout": 0.5, "batch_size": 10}
    compare_runs(rondo, "gnn", flags)
    assert "treated as sparse" in rondo("gnn test --graph words.h5 --model-path cuda").stderr


@pytest.mark.parametrize(
    "graph, model, more",
    [
        ("plain.h5", "gat", {"features": "pinned"}),
        ("plain.h5", "sage", ON_DISK | {"features": "cached"}),
        ("shop.h5", "rgcn", spread_over_gpus(2)),
        ("parts", "gcn", {"ranks": 2, "ranks_per_host": 1, "features": "cached"}),
    ],
)
def test_test_and_infer_agree_with_the_cpu(rondo, graphs, graph, model, more):
    whole = graphs / ("plain.h5" if graph == "parts" else graph)
    rondo("gnn train", **JOB | {"graph": whole, "model": model})
    results = []
    for flags in [{"graph": whole}, {"graph": graphs / graph, "device": "cuda"} | more]:
        rondo("gnn test --model-path models --summary s.json", **flags)
        printed = rondo("gnn infer --model-path models --print embeddings", **flags).stdout
        results.append((rondo.summary()["loss"], *table_of(printed)))
    (loss, ids, rows), (gpu_loss, gpu_ids, gpu_rows) = results
    assert gpu_loss == pytest.approx(loss, abs=1e-5)
    assert gpu_ids == ids and gpu_rows == pytest.approx(rows, abs=1e-4)


@simulated_only
def test_the_default_goes_by_what_fits(rondo):
    rondo("gnn generate --nodes 60000 --edges 120000 --features 200 --classes 4 --output big.h5")
    flags = JOB | {"graph": "big.h5", "no_eval": True, "threads": 1, "overwrite": True}

    def on_gpu_of(mebibytes):
        return {"device": "cuda", "env": {"HOST_LAUNCHER_BYTES": str(int(mebibytes * 2**20))}}

    log = compare_runs(rondo, "gnn", flags, on_gpu_of(20))
    cached = re.search(r"features: ([\d,]+) of 60,000 rows on the GPU, and the rest in pinned", log)
    rows = int(cached[1].replace(",", ""))
    assert 5_000 < rows < 20 * 2**20 / 800

    # This GPU is smaller by nearly all of that cache.
    tight = 20 - (rows - 100) * 800 / 0.9 / 2**20
    assert "(--features pinned)" in compare_runs(rondo, "gnn", flags, on_gpu_of(tight))
    assert "(--features device)" in compare_runs(rondo, "gnn", flags, on_gpu_of(80))
    refused = rondo("gnn train", code=2, features="device", **flags | on_gpu_of(20))
    assert "all features would take" in only_error(refused)
    refused = rondo("gnn train", code=2, **flags | on_gpu_of(tight / 2))
    assert "lower --batch-size" in only_error(refused)


@simulated_only
@pytest.mark.parametrize("model", ["sage", "gat"])
def test_validation_takes_smaller_chunks_on_a_small_gpu(rondo, model):
    rondo("gnn generate --nodes 20000 --edges 60000 --features 60 --classes 4 --output big.h5")
    flags = JOB | {"graph": "big.h5", "model": model, "hidden": 64, "batch_size": 10}
    # Neither the features nor a layer's rows fit on this GPU.
    on_gpu = {"env": {"HOST_LAUNCHER_BYTES": str(4 << 20)}}
    assert "(--features cached)" in compare_runs(rondo, "gnn", flags | {"optimizer": "sgd"}, on_gpu)
