"""What an edge may have besides its ends, and labels other than the classes of nodes."""

import numpy as np
import pytest
from graph_tasks import GROUP, NODES, edge_rows, import_task, read_csv, scores_of, write_tables
from graphs import write_rows
from harness import arrays_of, only_error, table_of

INFER = "gnn infer --graph graph.h5 --model-path models"
IMPORT = "gnn import --nodes nodes.csv --edges edges.csv --output graph.h5"


def write_noisy_nodes(rondo, count=1200):
    """Writes nodes whose one feature says little about their class, and returns the classes."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=count)
    rows = zip(range(count), labels, (labels + random.normal(0, 1, count)).round(2), strict=True)
    write_rows(
        rondo.folder / "nodes.csv",
        [["id", "label", "x"], *([str(u), str(c), x] for u, c, x in rows)],
    )
    return labels


@pytest.mark.parametrize("form", ["column", "repeats"])
def test_weights_tell_which_neighbours_matter(rondo, form):
    labels = write_noisy_nodes(rondo)
    pairs = np.random.default_rng(1).integers(len(labels), size=(20_000, 2))
    weights = np.where(labels[pairs[:, 0]] == labels[pairs[:, 1]], 9, 1)
    rows = [["source", "target", "weight"], *np.column_stack([pairs, weights])]
    if form == "repeats":
        rows = [["source", "target"], *np.repeat(pairs, weights, axis=0)]
    write_rows(rondo.folder / "edges.csv", rows)
    accuracies = []
    for flag in ["", "--weight-column none"]:
        rondo(f"{IMPORT} {flag}")
        rondo("gnn train --graph graph.h5 --overwrite --fanouts 10 --num-passes 30")
        accuracies.append(scores_of(rondo)["accuracy"])
    assert accuracies[0] > 0.9 and accuracies[1] < 0.8


@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
def test_a_weight_counts_as_that_many_edges(rondo, model):
    write_noisy_nodes(rondo, 60)
    pairs = np.unique(np.sort(np.random.default_rng(1).integers(60, size=(200, 2))), axis=0)
    weights = 1 + pairs.sum(axis=1) % 7
    outputs = []
    write_rows(
        rondo.folder / "edges.csv", [["source", "target"], *np.repeat(pairs, weights, axis=0)]
    )
    for flag in ["", "--keep-duplicates"]:
        rondo(f"{IMPORT} {flag}")
        assert ("edges/0/weights" in arrays_of(rondo.folder / "graph.h5")) == (flag == "")
        rondo(
            "gnn train --graph graph.h5 --overwrite --fanouts all,all --hidden 8 --max-steps 3",
            model=model,
        )
        outputs.append(table_of(rondo(INFER, print="probabilities").stdout, header=True)[1])
    assert outputs[0] == pytest.approx(outputs[1], abs=1e-4)


def test_the_features_of_edges_reach_their_nodes(rondo):
    labels = write_noisy_nodes(rondo)
    random = np.random.default_rng(1)
    rows = [
        [str(u), str(v), round(3 * labels[u] + random.normal(), 2)]
        for u, v in random.integers(1200, size=(6000, 2))
    ]
    write_rows(rondo.folder / "edges.csv", [["source", "target", "amount"], *rows])
    rondo(f"{IMPORT} --edge-feature-columns amount")
    rondo("gnn train --graph graph.h5 --num-passes 20")
    assert scores_of(rondo)["accuracy"] > 0.95


@pytest.mark.parametrize("offset, is_seen", [(-2000, True), (0, False), (2000, False)])
def test_a_node_sees_only_older_edges(rondo, offset, is_seen):
    """Each node's one edge comes from the hub of its class, and so gives its label away."""
    labels = np.random.default_rng(0).integers(2, size=1000)
    nodes = [[f"n{i}", label, 10_000 + i, 0] for i, label in enumerate(labels)]
    hubs = [[f"hub{label}", "", 0, 2 * label - 1] for label in range(2)]
    write_rows(rondo.folder / "nodes.csv", [["id", "label", "at", "x"], *nodes, *hubs])
    edges = [[f"hub{label}", f"n{i}", 10_000 + i + offset] for i, label in enumerate(labels)]
    write_rows(rondo.folder / "edges.csv", [["source", "target", "at"], *edges])
    rondo(f"{IMPORT} --time-column at --keep-columns x")
    splits = arrays_of(rondo.folder / "graph.h5")["nodes/0/split"][:1000]
    assert splits.tolist() == [1] * 600 + [2] * 200 + [3] * 200
    rondo("gnn train --graph graph.h5 --num-passes 5")
    assert scores_of(rondo)["auc"] == pytest.approx(1 if is_seen else 0.5, abs=0.02)


def test_edges_are_predicted_in_the_order_of_their_table(rondo):
    rows = edge_rows(4000)
    truth = np.array([row[-1] for row in rows])
    write_tables(
        rondo.folder, [[*row[:-1], "" if i % 10 == 0 else row[-1]] for i, row in enumerate(rows)]
    )
    rondo(f"{IMPORT} --edge-label-column inside --ignore-columns value,at")
    rondo("gnn train --graph graph.h5")
    assert scores_of(rondo)["auc"] > 0.9
    rondo(INFER, print="probabilities", output="out.csv", ranks=2)
    written = read_csv(rondo.folder / "out.csv")
    assert [[row["source"], row["target"]] for row in written] == [row[:2] for row in rows]
    predicted = np.array([float(row["1"]) > 0.5 for row in written])
    assert (predicted == truth)[::10].mean() > 0.9


def test_the_values_of_edges_are_learnt_from_their_features(rondo):
    write_tables(
        rondo.folder,
        [[*row[:-1], round(100 + 7 * row[2] + 20 * row[-1], 2)] for row in edge_rows()],
    )
    rondo(f"{IMPORT} --edge-label-column inside --ignore-columns value,at")
    rondo("gnn train --graph graph.h5")
    assert scores_of(rondo)["r2"] > 0.85


def test_a_quantity_is_predicted_in_its_own_units(rondo):
    write_tables(rondo.folder)
    rondo(f"{IMPORT} --label-column value")
    rondo("gnn train --graph graph.h5")
    rondo(INFER, output="out.csv")
    predicted = np.array([float(row["prediction"]) for row in read_csv(rondo.folder / "out.csv")])
    arrays = arrays_of(rondo.folder / "graph.h5")
    errors = (predicted - arrays["nodes/0/labels"])[arrays["nodes/0/split"] == 3]
    scores = scores_of(rondo)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert scores["r2"] > 0.7
    header, *rows = (line.split(",") for line in (rondo.folder / "nodes.csv").read_text().split())
    write_rows(
        rondo.folder / "nodes.csv", [header, *([u, 1.01 * float(y), *x] for u, y, *x in rows)]
    )
    rondo(f"{IMPORT} --label-column value --seed 1")
    assert scores_of(rondo)["left_out_training_nodes"] > 20
    assert "has no probabilities" in only_error(rondo(INFER, print="probabilities", code=2))


@pytest.mark.parametrize("weights, rate", [(None, 0.1), ("balanced", 0.5), ("yes=27", 0.75)])
def test_class_weights_move_the_predicted_rate(rondo, weights, rate):
    nodes = [
        [node, "yes" if node % 10 == 0 else "no", "train", node // 10 % 2] for node in range(400)
    ]
    write_rows(rondo.folder / "nodes.csv", [["id", "label", "split", "x"], *nodes])
    write_rows(rondo.folder / "edges.csv", [["source", "target"], [1, 2]])
    rondo(IMPORT)
    words = (
        "gnn train --graph graph.h5 --model sage --fanouts 1 --learning-rate 0.1 --num-passes 150"
    )
    rondo(words, class_weights=weights)
    _, values = table_of(rondo(INFER, print="probabilities").stdout, header=True)
    assert np.median(values[:, 1]) == pytest.approx(rate, abs=0.02)
    assert "no class 'maybe'" in only_error(
        rondo(f"{words} --overwrite --class-weights maybe=2", code=2)
    )


def test_a_warm_start_keeps_the_classes_and_remembers_the_training_nodes(rondo):
    write_tables(rondo.folder)
    nodes = [[f"n{node}", "abcdef"[GROUP[node]]] for node in range(NODES)]
    write_rows(rondo.folder / "nodes.csv", [["id", "label"], *nodes])
    rondo(IMPORT)
    rondo("gnn train --graph graph.h5")
    write_rows(
        rondo.folder / "nodes.csv", [["id", "label"], *([u, c.strip("a")] for u, c in nodes[::-1])]
    )
    rondo("gnn import --nodes nodes.csv --edges edges.csv --seed 3 --output next.h5")
    words = "gnn train --graph next.h5 --warm-start models --model-output-dir next --max-steps 1"
    assert "validation examples, which now train again" in rondo(words).stderr
    scores = scores_of(rondo, "next.h5", "next")
    assert scores["left_out_training_nodes"] > 10 and scores["accuracy"] > 0.8


@pytest.mark.parametrize(
    "cell, flag, message",
    [
        ("-2", "--weight-column amount", "is negative"),
        ("", "--weight-column amount", "is missing"),
        ("soon", "--time-column amount", "'soon'"),
        ("", "--relation-column amount", "the relation is empty"),
    ],
)
def test_a_bad_cell_of_an_edge_is_named(rondo, cell, flag, message):
    write_rows(
        rondo.folder / "edges.csv",
        [["source", "target", "amount"], ["a", "b", 1], ["b", "c", cell]],
    )
    error = only_error(rondo(f"gnn import --edges edges.csv {flag} --output graph.h5", code=2))
    assert "edges.csv:3" in error and message in error


def test_years_and_dates_are_not_mixed(rondo):
    rondo.write("edges.csv", ["source,target,at\n", "a,b,2019\n", "b,c,2018-05-01\n"])
    result = rondo("gnn import --edges edges.csv --time-column at --output graph.h5", code=2)
    assert "some times are dates" in only_error(result)


def test_a_model_needs_the_weights_that_it_was_trained_with(rondo):
    write_tables(rondo.folder)
    import_task(rondo, "weighted links")
    import_task(rondo, "links", "plain.h5")
    rondo("gnn train --graph graph.h5 --max-steps 1")
    assert "lack weights" in only_error(
        rondo("gnn test --graph plain.h5 --model-path models", code=2)
    )
