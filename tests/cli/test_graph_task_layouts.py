"""Each task gives one model on any ranks, partition, budget and sites, and after a resume."""

import numpy as np
import pytest
from graph_tasks import TASKS, import_task, job_of, read_csv, scores_of, write_tables
from harness import Rondo, arrays_of

HOSTS = {"graph": "parts", "ranks": 2, "ranks_per_host": 1}
LAYOUTS = {
    "ranks": {"ranks": 3},
    "hosts": HOSTS,
    "disk": HOSTS | {"memory_budget": "2GiB", "disk_mode": "packed"},
    "sites": {"ranks": 2, "sites": 2},
}


@pytest.fixture(scope="module", params=TASKS)
def task(request, tmp_path_factory):
    """A folder with a graph, its partition and a model from one rank, and that run's flags."""
    rondo = Rondo(tmp_path_factory.mktemp("task"))
    write_tables(rondo.folder)
    import_task(rondo, request.param)
    rondo("gnn partition --graph graph.h5 --parts 2 --output parts")
    job = job_of(request.param) | {"graph": "graph.h5"}
    rondo("gnn train", **job)
    return rondo, job


def weights_of(rondo, run):
    arrays = arrays_of(rondo.checkpoints(run)[-1])
    return np.concatenate(
        [arrays[name].ravel() for name in sorted(arrays) if name.startswith("model/")]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_does_not_change_the_model(task, layout):
    rondo, job = task
    rondo("gnn train", **job | LAYOUTS[layout], model_output_dir=layout)
    assert weights_of(rondo, layout) == pytest.approx(weights_of(rondo, "models"), abs=2e-4)


def test_a_resumed_run_equals_one_that_never_stopped(task):
    rondo, job = task
    rondo("gnn train", **job | {"max_steps": 4}, model_output_dir="resumed")
    early = weights_of(rondo, "resumed")
    rondo("gnn train --graph graph.h5 --resume --max-steps 10 --model-output-dir resumed")
    assert np.abs(weights_of(rondo, "resumed") - early).max() > 2e-3
    assert np.array_equal(weights_of(rondo, "resumed"), weights_of(rondo, "models"))


def test_the_layout_does_not_change_scores_or_predictions(task):
    rondo, job = task
    rondo("gnn freeze")
    wanted = {"top_k": 3} if job.get("task") == "links" else {}
    results = []
    for layout in [{"graph": "graph.h5"}, LAYOUTS["disk"]]:
        scores = scores_of(rondo, model="infer_model", **layout)
        rondo("gnn infer --model-path infer_model --output out.csv", **layout, **wanted)
        results.append((scores, read_csv(rondo.folder / "out.csv")))
    (expected_scores, expected), (scores, rows) = results
    for key in expected_scores.keys() & {"examples", "loss", "auc", "mrr", "recall_at_20", "r2"}:
        assert scores[key] == pytest.approx(expected_scores[key], abs=1e-3), key
    first, *_, last = expected[0]
    assert [row[first] for row in rows] == [row[first] for row in expected]
    values = [float(row[last]) for row in expected]
    assert [float(row[last]) for row in rows] == pytest.approx(values, rel=1e-4, abs=1e-4)


def test_weights_count_alike_in_a_full_batch_and_in_copied_lists(rondo):
    write_tables(rondo.folder)
    rondo(
        "gnn import --nodes nodes.csv --edges edges.csv --output graph.h5",
        label_column="value",
        weight_column="amount",
    )
    rondo("gnn partition --graph graph.h5 --parts 2 --output parts")
    words = "gnn train --model gcn --fanouts all,all --hidden 8 --max-steps 4"
    words += " --optimizer sgd --learning-rate 0.2"
    rondo(words, graph="graph.h5")
    for name in ["full_batch", "replicate_topology"]:
        rondo(words, **HOSTS, model_output_dir=name, **{name: True})
        assert weights_of(rondo, name) == pytest.approx(weights_of(rondo, "models"), abs=1e-5)
