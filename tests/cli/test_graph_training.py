"""Training, testing and inference on graphs, through the command line."""

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import SMALL_GRAPH, Rondo, arrays_of, only_error, table_of

NAMES = ["cat", "dog", "red fox"]


def import_tables(rondo, nodes, edges, output):
    write_rows(rondo.folder / "nodes.csv", nodes)
    write_rows(rondo.folder / "edges.csv", edges)
    rondo("gnn import --edges edges.csv --nodes nodes.csv --undirected", output=output)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """Returns a folder with graph files, and with a model of named.h5 in models/."""
    program = Rondo(tmp_path_factory.mktemp("graphs"))
    program("gnn generate --nodes 400 --edges 2000 --features 9 --classes 4 --output plain.h5")
    program("gnn generate --nodes 400 --edges 4000 --features 0 --classes 4 --output bare.h5")
    program("gnn generate --heterogeneous --output shop.h5")
    import_tables(program, *Sample().tables("n{}".format, NAMES.__getitem__), "named.h5")
    train(program, "named.h5", learning_rate=0.02)
    return program.folder


def train(rondo, graph, **flags):
    length = {} if "max_steps" in flags else {"num_passes": 20}
    settings = SMALL_GRAPH | {"model": "sage"} | length | flags
    rondo("gnn train", graph=graph, summary="s.json", **settings)
    return rondo.summary()


def measure(rondo, graph, model="models", **flags):
    rondo("gnn test", graph=graph, model_path=model, summary="s.json", **flags)
    return rondo.summary()


@pytest.mark.parametrize(
    "graph, flags",
    [
        ("plain.h5", {"model": "gcn", "block_degrees": True, "input_dropout": 0.2}),
        ("plain.h5", {"model": "sage", "sampler": "labor", "batch_size": 2, "layer_norm": True}),
        ("plain.h5", {"model": "gat", "attention_dropout": 0.3, "residual": True}),
        ("bare.h5", {"model": "gcn", "weight_decay": 0.01, "drop_last": True}),
        ("shop.h5", {"model": "rgcn", "relation_fanouts": ["clicks=2,all", "rev_clicks=1,1"]}),
        ("shop.h5", {"model": "gat", "attention_dropout": 0.3, "input_dropout": 0.2}),
    ],
)
def test_the_layout_does_not_change_the_loss(rondo, graphs, graph, flags):
    losses, tests = [], []
    for layout in [{"threads": 2}, {"ranks": 2}, {"ranks": 3, "ranks_per_host": 2}]:
        summary = train(rondo, graphs / graph, max_steps=20, overwrite=True, **flags, **layout)
        losses.append(summary["loss"])
        tests.append(measure(rondo, graphs / graph, **layout)["loss"])
    assert np.ptp(losses) < 1e-4 and np.ptp(tests) < 1e-4


def test_a_site_without_examples_logs_its_step(rondo, graphs):
    flags = {"batch_size": 1, "max_steps": 3, "log_every": 1, "overwrite": True}
    flat = train(rondo, graphs / "plain.h5", **flags)
    at_sites = train(rondo, graphs / "plain.h5", ranks=2, sites=2, **flags)
    assert at_sites["loss"] == pytest.approx(flat["loss"], abs=1e-4)


@pytest.mark.parametrize("graph, precision", [("plain.h5", "bf16"), ("bare.h5", "fp32")])
def test_resume_is_exact(rondo, graphs, graph, precision):
    flags = {"ranks": 2, "precision": precision}
    train(rondo, graphs / graph, max_steps=17, model_output_dir="whole", **flags)
    train(rondo, graphs / graph, max_steps=7, **flags)
    train(rondo, graphs / graph, max_steps=17, resume=True, **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()
    refused = rondo("gnn train --resume", code=2, graph=graphs / graph, **SMALL_GRAPH, dropout=0.1)
    assert "--dropout was 0.5 and is now 0.1" in only_error(refused)


@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
def test_models_learn_in_bf16_too(rondo, graphs, model):
    flags = {"model": model, "fanouts": "10,10", "precision": "bf16", "learning_rate": 0.02}
    summary = train(rondo, graphs / "plain.h5", **flags)
    assert measure(rondo, graphs / "plain.h5")["accuracy"] > 0.75
    valid = measure(rondo, graphs / "plain.h5", split="valid", precision="bf16")
    assert valid["accuracy"] == summary["validation_accuracy"]


def test_attention_on_a_heterograph_is_the_same_from_disk(rondo, graphs):
    flags = {"model": "gat", "max_steps": 6, "overwrite": True}
    results = []
    for more in [{}, {"memory_budget": "2GiB", "disk_mode": "packed", "scratch_dir": "."}]:
        loss = train(rondo, graphs / "shop.h5", **flags, **more)["loss"]
        results.append([loss, measure(rondo, graphs / "shop.h5", **more)["loss"]])
    assert results[0] == pytest.approx(results[1], abs=1e-5)


def test_features_that_bf16_would_blur_get_fp32(rondo):
    sample = Sample()
    sample.features[:, 3] = 2013 + np.arange(60) % 3
    rondo(f"gnn import {sample.write_numpy(rondo.folder / 's')} --output g.h5")
    log = rondo("gnn train --graph g.h5 --max-steps 1 --normalize-features", ranks=2).stderr
    assert "differ so much in scale" in log and "precision fp32" in log


def test_batches_cover_a_pass_unless_the_last_is_dropped(rondo, graphs):
    training = (arrays_of(graphs / "plain.h5")["nodes/0/split"] == 1).sum()
    assert training % 50 > 0
    for drops, examples in [(None, 2 * training), (True, 2 * (training - training % 50))]:
        flags = {"num_passes": 2, "drop_last": drops, "overwrite": True}
        assert train(rondo, graphs / "plain.h5", **flags)["examples"] == examples


def test_infer_speaks_in_the_users_names_and_agrees_with_test(rondo, graphs):
    rondo("gnn freeze", model_input_dir=graphs / "models")
    flags = {"graph": graphs / "named.h5", "model_path": "infer_model"}
    rows = [line.split("\t") for line in rondo("gnn infer", ranks=3, **flags).stdout.splitlines()]
    assert [row[0] for row in rows] == [f"n{node}" for node in range(60)]
    hits = [rows[node][1] == NAMES[node % 3] for node in range(45, 59)]
    assert measure(rondo, flags["graph"], "infer_model")["accuracy"] == np.mean(hits) > 0.7

    listed = rondo.write("list.txt", ["ID\n", "n50\r\n", "n0\n", "n50\n"])
    text = rondo("gnn infer --print probabilities", ranks=2, nodes=listed, **flags).stdout
    ids, chances = table_of(text, header=True)
    assert text.startswith("id\tcat\tdog\tred fox\n") and ids == ["n50", "n0", "n50"]
    assert [NAMES[c] for c in chances.argmax(1)] == [rows[node][1] for node in (50, 0, 50)]

    # Node 0 has no neighbours, so its logits follow from its embedding alone.
    _, hidden = table_of(rondo("gnn infer --print embeddings", nodes=listed, **flags).stdout)
    weights = arrays_of(rondo.folder / "infer_model/model.h5")
    odds = np.exp(hidden[1] @ weights["model/layer2/self/weight"] + weights["model/layer2/bias"])
    assert chances[1] == pytest.approx(odds / odds.sum(), abs=1e-5)

    unknown = rondo("gnn infer", code=2, nodes=rondo.write("bad.txt", ["n1\n", "7\n"]), **flags)
    assert "bad.txt:2: the graph has no node '7'" in only_error(unknown)


def test_f1_of_several_labels(rondo):
    sample = Sample()
    truth = np.stack([sample.labels == 0, sample.labels >= 1, sample.features[:, 3] > 0], 1)
    rondo(f"gnn import {sample.write_numpy(rondo.folder / 's', labels=truth)} --output g.h5")
    train(rondo, "g.h5", ranks=2)
    lines = rondo("gnn infer --graph g.h5 --model-path models").stdout.splitlines()
    predicted = np.array([[c in line.split("\t")[1:] for c in "012"] for line in lines])[45:59]
    hits, named = (predicted & truth[45:59]).sum(0), predicted.sum(0) + truth[45:59].sum(0)
    summary = measure(rondo, "g.h5", ranks=2)
    assert summary["micro_f1"] == pytest.approx(2 * hits.sum() / named.sum())
    assert summary["macro_f1"] == pytest.approx(np.mean(2 * hits / named))
    assert "accuracy" not in summary


def test_a_model_that_does_not_fit_is_refused(rondo, graphs, model):
    nodes, _ = Sample().tables(label_of=NAMES.__getitem__)
    import_tables(rondo, *Sample().tables(), "numbered.h5")
    write_rows(rondo.folder / "nodes.csv", nodes)
    rondo("gnn import --edges edges.csv --nodes nodes.csv --directed --output directed.h5")
    for graph, stored, message in [
        ("directed.h5", graphs / "models", "was trained with reverse edges"),
        (graphs / "plain.h5", graphs / "models", "has 9 features, not 4"),
        (graphs / "shop.h5", graphs / "models", "it lacks the node type"),
        ("numbered.h5", graphs / "models", "class '0', which the model does not know"),
        (graphs / "named.h5", model, "is not a graph model"),
        (model / "model.h5", graphs / "models", "not a graph"),
    ]:
        result = rondo("gnn test", ranks=2, code=2, graph=graph, model_path=stored)
        assert message in only_error(result)


@pytest.mark.parametrize(
    "graph, flags, message",
    [
        ("shop.h5", {"relation_fanouts": "buys=1,1"}, "has no relation 'buys'"),
        ("plain.h5", {"heads": 2}, "--heads has no effect on sage"),
        ("plain.h5", {"model": "gat", "heads": 3}, "3 heads cannot share"),
        ("plain.h5", {"fanouts": "5,0"}, "'0' is neither"),
        ("plain.h5", {"batch_size": 999, "drop_last": True}, "leaves nothing"),
    ],
)
def test_flags_that_cannot_work(rondo, graphs, graph, flags, message):
    assert message in only_error(
        rondo("gnn train", code=2, graph=graphs / graph, **SMALL_GRAPH | flags)
    )
    assert not (rondo.folder / "models").exists()


@pytest.mark.parametrize("model", ["sage", "gat"])
def test_features_that_are_mostly_zero_train_as_they_do_when_read_whole(rondo, model):
    sample = Sample()
    words = np.zeros((sample.count, 300))
    words[np.arange(sample.count)[:, None], (sample.features * 30).astype(int) % 300] = 1
    sample.write_numpy(rondo.folder / "words", features=words)
    rondo("gnn import words --undirected --output words.h5")
    flags = {"graph": "words.h5", "model": model, "input_dropout": 0.3, "max_steps": 12}
    results = []
    # A memory budget turns the sparse copy of the features off.
    for more in [{"ranks": 2}, {"memory_budget": "2GiB"}]:
        log = rondo("gnn train --overwrite --summary s.json", **SMALL_GRAPH | flags | more).stderr
        assert ("treated as sparse" in log) == ("ranks" in more)
        results.append([rondo.summary()["loss"], measure(rondo, "words.h5", **more)["loss"]])
    assert results[0] == pytest.approx(results[1], abs=1e-5)
