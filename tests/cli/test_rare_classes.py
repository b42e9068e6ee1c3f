"""Scores that a rare class moves, and the choice of the best pass by them."""

import json

import numpy as np
import pytest
from graphs import write_rows
from harness import SMALL_GRAPH, lines_of, table_of
from test_report import report

COUNT = 3000
IS_TEST = np.arange(COUNT) % 3 == 2
IS_RARE = np.arange(COUNT) % 50 == 0
FLAGS = SMALL_GRAPH | {"model": "sage", "batch_size": 250, "num_passes": 20}


def import_labels(rondo, labels, signal, **flags):
    """Shifts feature 0 of rare nodes by `signal` deviations. Feature 1 marks the odd nodes."""
    dice = np.random.default_rng(0)
    features = dice.normal(size=(COUNT, 6))
    features[:, 0] += signal * IS_RARE
    features[:, 1] += 8 * (np.arange(COUNT) % 2) - 4
    rows = [
        [node, labels[node], ["train", "valid", "test"][node % 3], *features[node].round(3)]
        for node in range(COUNT)
    ]
    write_rows(rondo.folder / "nodes.csv", [["id", "label", "split", *"abcdef"], *rows])
    write_rows(rondo.folder / "edges.csv", dice.integers(COUNT, size=(COUNT, 2)))
    rondo("gnn import --nodes nodes.csv --edges edges.csv --output g.h5", **flags)


def measure(rondo, **flags):
    result = rondo("gnn test --graph g.h5 --model-path models --summary s.json", **flags)
    return rondo.summary(), result


def ranking_of(rondo, name):
    """Computes the rare class's AUC and average precision on the test nodes, naively."""
    text = rondo("gnn infer --graph g.h5 --model-path models --print probabilities").stdout
    column = text.partition("\n")[0].split("\t").index(name) - 1
    chances, is_rare = table_of(text, header=True)[1][IS_TEST, column], IS_RARE[IS_TEST]
    auc = np.mean(np.sign(chances[is_rare, None] - chances[~is_rare]) + 1) / 2
    return auc, np.mean([is_rare[chances >= chance].mean() for chance in chances[is_rare]])


def validations(rondo):
    events = map(json.loads, lines_of(rondo.folder / "models/log.jsonl"))
    return [event for event in events if event["event"] == "validation"]


@pytest.mark.parametrize("common, rare", [("0", "1"), ("legit", "fraud")])
def test_two_classes_have_an_exact_auc_and_average_precision(rondo, common, rare):
    import_labels(rondo, np.where(IS_RARE, rare, common), signal=2)
    log = rondo("gnn train --graph g.h5 --summary s.json", ranks=2, **FLAGS).stderr
    trained = rondo.summary()
    expected = ranking_of(rondo, rare)
    for ranks in [1, 3]:
        summary, result = measure(rondo, ranks=ranks)
        assert (summary["auc"], summary["average_precision"]) == pytest.approx(expected, abs=1e-9)
    assert summary["positive_class"] == rare and f"auc: {expected[0]:.4f}" in result.stdout

    page, _ = report(rondo, "models", tests="s.json")
    assert f"{expected[1]:.4f}" in page.rows["s.json"] and len(page.curves("ROC")) == 1
    valid, _ = measure(rondo, split="valid")
    for key in ["accuracy", "auc", "average_precision", "balanced_score"]:
        assert trained[f"validation_{key}"] == pytest.approx(valid[key])
        assert f" {key}: {valid[key]:.4f}" in log
    assert valid["balanced_score"] == pytest.approx((valid["auc"] + valid["accuracy"]) / 2)
    assert page.after("Validation AUC") == f"{valid['auc']:.4f}"


@pytest.mark.parametrize("kind", ["two classes", "three classes", "several labels"])
def test_the_kept_pass_ranks_a_class_that_is_never_predicted(rondo, kind):
    parity = np.where(np.arange(COUNT) % 2, "odd", "even")
    labels = {
        "two classes": np.where(IS_RARE, "rare", "common"),
        "three classes": np.where(IS_RARE, "rare", parity),
        "several labels": np.where(IS_RARE, "even|rare", parity),
    }[kind]
    import_labels(rondo, labels, signal=2, label_separator="|")
    rondo("gnn train --graph g.h5 --learning-rate 0.01 --patience 2", **FLAGS | {"batch_size": 100})
    assert ranking_of(rondo, "rare")[0] > 0.8


def test_a_perfect_ranking_does_not_keep_a_pass_that_predicts_one_class(rondo):
    import_labels(rondo, IS_RARE.astype(int), signal=12, keep_columns="a")
    rondo("gnn train --graph g.h5", **FLAGS | {"num_passes": 40, "learning_rate": 0.02})
    assert measure(rondo)[0]["macro_f1"] > 0.8


def test_a_model_that_predicts_one_class_is_called_out_and_uses_no_patience(rondo):
    import_labels(rondo, IS_RARE.astype(int), signal=0)
    flags = FLAGS | {"learning_rate": 0.03, "batch_size": 50, "num_passes": 8, "patience": 1}
    log = rondo("gnn train --graph g.h5", **flags).stderr
    flaw = "predicts one class, '0', for all nodes"
    assert [event["flaw"] for event in validations(rondo)] == [flaw] * 8
    assert f"({flaw})" in log and f"warning: in validation, that model {flaw}" in log
    summary, result = measure(rondo, ranks=2)
    assert f"warning: the model {flaw}" in result.stderr and summary["flaw"] == flaw
    assert report(rondo, "models", tests="s.json")[0].texts.count(f"The model {flaw}.") == 2
