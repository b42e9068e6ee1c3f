"""rondo.gnn: the kinds of input, and each task."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from harness import Rondo
from samples import arrays, tables

import rondo

QUICK = {"hidden": 16, "num_passes": 20, "threads": 1, "verbose": False}


def adjacency(edges, weights=None, shape=(600, 600)):
    weights = np.ones(edges.shape[1]) if weights is None else weights
    return scipy.sparse.csr_array((weights, tuple(edges)), shape)


def test_frames_give_the_commands_model_and_results_in_their_order(tmp_path):
    nodes, edges = tables()
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    program = Rondo(tmp_path)
    program("gnn import --nodes nodes.csv --edges edges.csv --output graph.h5")
    program("gnn train --graph graph.h5 --hidden 16 --num-passes 20 --threads 1")
    program("gnn freeze --model-output-dir theirs")
    graph = rondo.gnn.import_graph(nodes=pl.from_pandas(nodes), edges=edges)
    model = rondo.gnn.train(graph, **QUICK)
    model.freeze(tmp_path / "ours")
    assert (tmp_path / "ours/model.h5").read_bytes() == (tmp_path / "theirs/model.h5").read_bytes()

    assert graph.ids().tolist() == nodes.id.tolist()
    predicted = model.predict(graph)
    assert (predicted == nodes.label).mean() > 0.85
    probabilities = model.predict(graph, print="probabilities")
    assert np.array_equal(model.classes()[probabilities.argmax(axis=1)], predicted)
    some = [500, 3, 77, 3]
    embeddings = model.embed(graph, nodes=nodes.id.to_numpy()[some])
    assert embeddings == pytest.approx(model.embed(graph)[some], abs=1e-4)
    assert model.predict(graph, nodes=nodes.id.iloc[some]).tolist() == predicted[some].tolist()
    is_red = nodes.label == "red"
    assert model.predict(graph, nodes=is_red).tolist() == predicted[is_red].tolist()
    loaded = rondo.load(tmp_path / "models")
    assert loaded.test(tmp_path / "graph.h5")["accuracy"] == model.test(graph)["accuracy"]
    model, graph = pickle.loads(pickle.dumps((model, graph)))
    graph.save(tmp_path / "saved.h5")
    assert np.array_equal(model.predict(tmp_path / "saved.h5"), predicted)
    with pytest.raises(ValueError, match="exists already"):
        graph.save(tmp_path / "nodes.csv")


def test_arrays_and_matrices_give_one_graph():
    features, edges, labels = arrays()
    train = np.arange(600) < 300
    split = {"train_nodes": train, "valid_nodes": range(300, 400), "test_nodes": range(400, 600)}
    graph = rondo.gnn.import_graph(nodes=features, edges=edges, labels=labels, **split)
    model = rondo.gnn.train(graph, **QUICK)
    assert model.test(graph)["examples"] == 200
    assert (model.predict(graph) == labels).mean() > 0.85
    for given in (
        {"nodes": features, "edges": edges.T},
        {"nodes": features, "edges": [tuple(pair) for pair in edges.T]},
        {"nodes": scipy.sparse.csr_matrix(features), "edges": adjacency(edges)},
        {"nodes": features, "edges": pd.DataFrame(edges.T, columns=["source", "target"])},
    ):
        same = rondo.gnn.import_graph(**given, labels=pd.Series(labels), **split)
        assert model.embed(same) == pytest.approx(model.embed(graph), abs=1e-5)


def test_a_matrix_has_weights_and_keeps_its_isolated_nodes():
    edges = np.array([[0, 0, 1, 2], [1, 2, 0, 0]])
    matrix = adjacency(edges, np.array([9.0, 1, 1, 1]), (5, 5))
    graph = rondo.gnn.import_graph(edges=matrix, directed=True)
    assert graph.ids().tolist() == [0, 1, 2, 3, 4]
    ranks = rondo.gnn.analyze("pagerank", graph)
    assert ranks[1] > 2 * ranks[2] > 2 * ranks[3]
    assert len(set(rondo.gnn.analyze("components", graph))) == 3


def test_rows_of_a_table_without_ids_are_numbered_for_a_matrix():
    features, edges, labels = arrays()
    nodes = pd.DataFrame(features).add_prefix("f").assign(label=labels == 1)
    graph = rondo.gnn.import_graph(nodes=nodes, edges=adjacency(edges))
    predicted = rondo.gnn.train(graph, **QUICK).predict(graph)
    assert (predicted == nodes.label).mean() > 0.85
    with pytest.raises(ValueError, match="needs the ids 0 to 599, in this order"):
        rondo.gnn.import_graph(nodes=nodes.assign(id=nodes.index[::-1]), edges=adjacency(edges))


@pytest.mark.parametrize("kind", ["words", "quantities", "several"])
def test_labels_of_every_kind(kind):
    features, edges, classes = arrays()
    labels = {
        "words": np.array(["a", "b", "007"])[classes],
        "quantities": 10.5 * classes + features[:, 5],
        "several": np.stack([classes == 0, classes < 2], axis=1).astype(int),
    }[kind]
    graph = rondo.gnn.import_graph(nodes=features, edges=edges, labels=labels)
    predicted = rondo.gnn.train(graph, **QUICK | {"num_passes": 60}).predict(graph)
    assert predicted.shape == labels.shape
    if kind == "quantities":
        assert np.corrcoef(predicted, labels)[0, 1] > 0.8
    else:
        assert (predicted == labels).mean() > 0.85


@pytest.mark.parametrize("name", [None, "paper"])
def test_an_index_gives_the_ids(name):
    nodes, edges = tables()
    indexed = nodes.set_index("id").rename_axis(name).assign(is_valid=1.5)
    graph = rondo.gnn.import_graph(nodes=indexed, edges=edges.to_dict("list"))
    assert graph.ids().tolist() == nodes.id.tolist()


def test_links():
    _, edges = tables()
    graph = rondo.gnn.import_graph(edges=edges)
    model = rondo.gnn.train(graph, num_passes=20)
    assert model.task == "links" and model.test(graph)["auc"] > 0.6
    assert graph.ids()[:2].tolist() == pd.unique(edges.to_numpy().ravel())[:2].tolist()
    assert len(model.embed(graph)) == len(graph.ids())
    best = model.predict(graph, top_k=4, nodes=["n2", "n5"])
    assert best["source"].tolist() == ["n2"] * 4 + ["n5"] * 4
    pairs = pd.DataFrame(best)[["source", "target"]][::-1]
    two = pairs.to_numpy()[:2]
    assert model.predict(graph, pairs=two) == pytest.approx(best["score"][:-3:-1], abs=1e-5)
    assert model.predict(graph, pairs=best) == pytest.approx(best["score"], abs=1e-5)
    assert model.predict(graph, pairs=pairs) == pytest.approx(best["score"][::-1], abs=1e-5)


def test_labels_of_edges():
    nodes, edges = tables()
    edges = edges.assign(late=[int(name[1:]) % 3 == 0 for name in edges.source])
    edges = edges.sample(frac=1, random_state=1)
    graph = rondo.gnn.import_graph(
        nodes=nodes.drop(columns="label"), edges=edges, edge_label_column="late"
    )
    model = rondo.gnn.train(graph, **QUICK)
    assert model.task == "edges" and (model.predict(graph) == edges.late).mean() > 0.85


def test_a_heterograph_of_dicts():
    features, edges, labels = arrays()
    buys = adjacency(np.stack([np.arange(600), labels * 10 + np.arange(600) % 7]), shape=(600, 30))
    graph = rondo.gnn.import_graph(
        nodes={"user": features},
        edges={("user", "knows", "user"): edges, "user:buys:item": buys},
        labels={"user": labels},
    )
    assert len(graph.ids("item")) == 30
    assert (rondo.gnn.train(graph, **QUICK).predict(graph) == labels).mean() > 0.9
    with pytest.raises(ValueError, match="choose one with node_type"):
        graph.ids()


@pytest.mark.parametrize(
    "given, message",
    [
        ({"edges": np.zeros((3, 3), int)}, r"shape \(2, E\) or \(E, 2\)"),
        ({"edges": scipy.sparse.eye(3, 4)}, "name its node types"),
        ({"edges": [[0, 1], [1, 2], [2, 9]], "nodes": np.eye(3)}, "id 9 is out of range"),
        ({"edges": [[0, 1]], "nodes": np.eye(3), "labels": ["a"]}, "has 1 rows"),
        ({"edges": tables()[1], "nodes": tables()[0], "labels": [1]}, "label_column"),
        ({"edges": tables()[1].assign(weight=-1)}, "<edges>: row 1"),
        ({"edges": np.array([[0, 1], [1, 2]])}, "may be read both ways"),
        ({"edges": arrays()[1], "nodes": tables()[0].drop(columns="id")}, "index or by its rows"),
        ({"edges": tables()[1], "nodes": tables()[0], "train_nodes": [True] * 600}, "split's ids"),
        ({}, "name either a source folder"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        rondo.gnn.import_graph(**given)
