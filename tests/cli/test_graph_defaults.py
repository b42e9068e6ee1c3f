"""The network and the length of a run that `gnn train` chooses for a graph."""

import re

import numpy as np
import pytest
from harness import Rondo

RESIDUAL = "--project-inputs --residual --layer-norm"
WORDS = "--model gcn --fanouts 15,10 --normalize-features"


def import_graph(rondo, name, features, alike=True, nodes=120):
    """Half of the nodes are for training. Each edge stays within a class, or else none does."""
    dice = np.random.default_rng(0)
    labels = np.arange(nodes) % 3
    sources = dice.integers(nodes, size=4 * nodes)
    targets = dice.integers(nodes // 3, size=4 * nodes) * 3 + (sources + (not alike)) % 3
    arrays = {"edges": [sources, targets], "labels": labels}
    splits = np.split(np.arange(nodes), [nodes // 2, 3 * nodes // 4])
    arrays |= zip(["train", "valid", "test"], splits, strict=True)
    words = (dice.random((nodes, 500)) < 0.02).astype(float)
    if features == "words and a number":
        words[:, 0] = dice.normal(size=nodes)
    if features == "numbers":
        arrays["features"] = dice.normal(size=(nodes, 3)) + np.eye(3)[labels]
    elif features:
        arrays["features"] = words
    (folder := rondo.folder / name).mkdir()
    for key, array in arrays.items():
        np.save(folder / key, array)
    rondo(f"gnn import {name} --output {name}.h5")


def chosen(result):
    return "".join(re.findall("chosen for this graph: (.*)", result.stderr))


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    program = Rondo(tmp_path_factory.mktemp("graphs"))
    import_graph(program, "words", "words")
    import_graph(program, "unlike", "words", alike=False)
    import_graph(program, "labelled", "words", nodes=420)
    import_graph(program, "mixed", "words and a number")
    import_graph(program, "numbers", "numbers")
    import_graph(program, "bare", None)
    program("gnn generate --heterogeneous --output shop.h5")
    program("gnn generate --nodes 100000 --edges 1000 --features 1 --classes 2 --output large.h5")
    return program.folder


@pytest.mark.parametrize(
    "graph, flags, expected",
    [
        ("words", "", f"{WORDS} .* --patience 150 --num-passes 3000"),
        ("unlike", "", f"--model sage --fanouts 15,10 {RESIDUAL} .* --weight-decay 0.03 .*"),
        ("labelled", "", f"--model sage --fanouts 15,10 {RESIDUAL} .* --weight-decay 0.008 .*"),
        ("mixed", "", f"--model sage --fanouts 15,10 {RESIDUAL} .*"),
        ("numbers", "", f"--model sage --fanouts 10,10,10,10 {RESIDUAL} --dropout 0.2 .*"),
        ("bare", "", "--model gcn --fanouts 15,10 --hidden 64 .*"),
        ("shop", "", f"--model rgcn --fanouts 15,10 {RESIDUAL} .*"),
        ("large", "", "--model sage --patience 5 --num-passes 100"),
        ("words", "--full-batch", "--model gcn --fanouts all,all .* --patience 150 .*"),
        ("words", "--model sage --batch-size 2", "--patience 5 --num-passes 100"),
        ("words", "--model sage --num-passes 5", ""),
        ("words", "--model sage --patience 0", ""),
        (
            "numbers",
            "--fanouts 3,3 --hidden 8 --residual=false --dropout 0 --no-eval",
            "--model sage --project-inputs --layer-norm --learning-rate 0.01",
        ),
    ],
)
def test_the_graph_decides_what_the_user_leaves_open(rondo, graphs, graph, flags, expected):
    result = rondo(f"gnn train --dry-run {flags}", graph=graphs / f"{graph}.h5")
    assert re.fullmatch(expected, chosen(result))


@pytest.mark.parametrize("graph", ["words", "unlike"])
def test_hosts_and_parts_do_not_change_the_choice(rondo, graphs, graph):
    rondo("gnn partition --parts 2 --output parts", graph=graphs / f"{graph}.h5")
    words = "gnn train --max-steps 1 --no-eval --overwrite"
    alone = rondo(words, graph=graphs / f"{graph}.h5")
    assert chosen(rondo(words, graph="parts", ranks=2, ranks_per_host=1)) == chosen(alone) != ""


def test_the_logged_flags_and_a_resume_give_the_same_model(rondo, graphs):
    flags = {"graph": graphs / "unlike.h5", "summary": "s.json"}
    choice = chosen(rondo("gnn train --max-steps 4", **flags))
    loss = rondo.summary()["loss"]
    assert not chosen(rondo(f"gnn train --max-steps 2 --overwrite {choice}", **flags))
    rondo("gnn train --max-steps 4 --resume", **flags)
    assert rondo.summary()["loss"] == loss


def test_the_forecast_of_memory_counts_the_averaged_weights(rondo, graphs):
    def peak(flags):
        words = f"gnn train --dry-run --model sage --fanouts 1,1,1 --hidden 2048 {flags}"
        table = rondo(words, graph=graphs / "numbers.h5").stdout
        return int(re.search(r"^ +0 +0 .* (\d+) +0$", table, re.MULTILINE)[1])

    # The middle layer has two matrices of 16 MiB.
    assert peak("--average-weights") - peak("") == pytest.approx(32, abs=1)


def test_a_run_ends_although_a_class_is_never_predicted(rondo, graphs):
    words = "gnn train --model sage --fanouts 1 --batch-size 2 --learning-rate 0 --summary s.json"
    import_graph(rondo, "blank", None)
    log = rondo(words, graph="blank.h5", embedding_deviation=0).stderr
    assert "predicts one class" in log and rondo.summary()["steps"] == 6 * 30
