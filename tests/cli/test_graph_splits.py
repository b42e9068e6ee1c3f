"""Drawn splits, held-out validation nodes, and tests on nodes that a model was trained on."""

import shutil

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import ROOT, SMALL_GRAPH, arrays_of, metadata_of, only_error

COUNT = 500
DICE = np.random.default_rng(0)
LABELS = DICE.integers(3, size=COUNT)
FEATURES = DICE.normal(size=(COUNT, 40)).round(2)  # A model can only memorise this noise.
TRAIN, VALID, TEST = 1, 2, 3


def import_nodes(rondo, order, labels=LABELS, id_of=str, splits=None, output="g.h5", **flags):
    """Imports the nodes in this order, and returns the split of each by its number."""
    rows = [["id", "label", "split", *(f"x{i}" for i in range(FEATURES.shape[1]))]]
    rows += [[id_of(n), labels[n], splits[n] if splits else "", *FEATURES[n]] for n in order]
    write_rows(rondo.folder / "nodes.csv", rows)
    write_rows(rondo.folder / "edges.csv", [["source", "target"], [rows[1][0], rows[2][0]]])
    rondo("gnn import --nodes nodes.csv --edges edges.csv", output=output, **flags)
    found = np.zeros(COUNT, int)
    found[order] = arrays_of(rondo.folder / output)["nodes/0/split"]
    return found


def train(rondo, **flags):
    rondo("gnn train --graph g.h5 --summary s.json", **SMALL_GRAPH | flags)
    return rondo.summary()


def test_a_node_keeps_its_split(rondo):
    everyone, shuffled = np.arange(COUNT), DICE.permutation(COUNT)
    first = import_nodes(rondo, everyone)
    assert np.bincount(first)[1:] / COUNT == pytest.approx([0.6, 0.2, 0.2], abs=0.06)
    assert np.array_equal(import_nodes(rondo, shuffled), first)
    assert np.array_equal(import_nodes(rondo, shuffled, id_of=float), first)
    some = shuffled[:300]
    assert np.array_equal(import_nodes(rondo, some)[some], first[some])
    assert np.mean(import_nodes(rondo, everyone, seed=1) == first) < 0.6

    (rondo.folder / "arrays").mkdir()
    np.save(rondo.folder / "arrays/edges", [[0, 1, 2], [1, 2, 3]])
    np.save(rondo.folder / "arrays/labels", LABELS[:400])
    rondo("gnn import arrays --output g.h5")
    assert np.array_equal(arrays_of(rondo.folder / "g.h5")["nodes/0/split"], first[:400])


@pytest.mark.parametrize("split", [None, "60,30,30"])
def test_each_split_has_each_class_and_few_nodes_move(rondo, split):
    # Ten classes have three nodes each, and one has a single node.
    labels = np.array([*np.repeat(np.arange(3, 13), 3), 13, *LABELS[31:]])
    plain = import_nodes(rondo, np.arange(COUNT), split=split)
    found = import_nodes(rondo, np.arange(COUNT), labels, split=split)
    assert all(set(found[labels == c]) >= {TRAIN, VALID, TEST} for c in range(13))
    assert found[30] == TRAIN
    assert np.array_equal(import_nodes(rondo, DICE.permutation(COUNT), labels, split=split), found)
    if split:
        assert np.bincount(found)[1:].tolist() == [60, 30, 30]
    else:
        gaps = sum(3 - len(set(plain[labels == c])) for c in range(13)) + (plain[30] != TRAIN)
        assert (found != plain).sum() == gaps


def test_each_split_has_each_of_several_labels(rondo):
    labels = [f"a|rare{node // 3}" if node < 30 else "a" for node in range(COUNT)]
    found = import_nodes(rondo, np.arange(COUNT), labels, label_separator="|")
    assert (np.sort(found[:30].reshape(10, 3)) == [TRAIN, VALID, TEST]).all()


def test_with_counts_new_nodes_move_no_training_node_into_the_test(rondo):
    before = import_nodes(rondo, np.arange(400), split="150,50,50")
    after = import_nodes(rondo, np.arange(COUNT), split="150,50,50")
    assert ((before == after) | (before == 0) | (after == 0)).all()
    assert (after[before == TRAIN] == TRAIN).mean() > 0.7


@pytest.mark.parametrize("id_of", [str, "n{}".format], ids=["numbers", "text"])
def test_a_test_leaves_out_the_nodes_that_the_model_was_trained_on(rondo, id_of):
    before = import_nodes(rondo, np.arange(COUNT), id_of=id_of)
    train(rondo, num_passes=2)
    rondo("gnn freeze")
    after = import_nodes(rondo, np.arange(COUNT)[::-1], id_of=id_of, seed=1)
    rondo("gnn partition --graph g.h5 --parts 2 --output parts")
    frozen = rondo("gnn test --model-path infer_model --graph g.h5", code=2)
    assert "test the run's folder" in only_error(frozen)
    assert all(
        name.startswith(("model/", "inputs/"))
        for name in arrays_of(rondo.folder / "infer_model/model.h5")
    )
    words = "gnn test --model-path models --summary s.json"
    seen = ((after == TEST) & (before == TRAIN)).sum()
    for flags in [{"graph": "g.h5"}, {"graph": "parts", "ranks": 2, "ranks_per_host": 1}]:
        assert f"leave out {seen} nodes" in rondo(words, **flags).stderr
        assert rondo.summary()["left_out_training_nodes"] == seen > 0
        assert rondo.summary()["examples"] == (after == TEST).sum() - seen

    turned = ["test" if split == TRAIN else "train" for split in before]
    import_nodes(rondo, np.arange(COUNT), id_of=id_of, splits=turned)
    assert "trained on every node" in only_error(rondo(words, graph="g.h5", code=2))

    # Another graph whose nodes merely have the same ids is tested whole.
    import_nodes(rondo, np.arange(COUNT), LABELS[::-1], id_of=id_of, splits=turned)
    rondo(words, graph="g.h5")
    assert rondo.summary()["examples"] == (before == TRAIN).sum()


def test_a_model_without_that_record_refuses_a_newly_drawn_split(rondo):
    fixture = ROOT / "tests/fixtures/graph-format-2"
    rondo("gnn test", graph=fixture / "graph.h5", model_path=fixture / "infer_model")
    users = [[f"u{i}{c}", name, '"1,0"'] for c, name in ["ac", "bd"] for i in range(4)]
    write_rows(rondo.folder / "s/users.csv", [["node_id", "label", "feat"], *users])
    write_rows(rondo.folder / "s/tags.csv", ["node_id", "red", "green", "blue"])
    write_rows(rondo.folder / "s/uses.csv", [["src_id", "dst_id"], ["u1a", "red"]])
    (rondo.folder / "s/meta.yaml").write_text(
        "node_data: [{file_name: users.csv, ntype: user}, {file_name: tags.csv, ntype: tag}]\n"
        "edge_data: [{file_name: uses.csv, etype: [user, uses, tag]}]\n"
    )
    rondo("gnn import s --output g.h5")
    result = rondo("gnn test --graph g.h5", model_path=fixture / "infer_model", code=2)
    assert "its split was drawn anew" in only_error(result)


def test_without_validation_nodes_a_default_run_holds_some_out(rondo):
    splits = ["train"] * 400 + ["test"] * 100
    records = []
    for order, ranks in [(np.arange(COUNT), 1), (DICE.permutation(COUNT), 2)]:
        import_nodes(rondo, order, splits=splits)
        summary = train(rondo, overwrite=True, ranks=ranks, patience=0)
        assert 300 < summary["examples"] / 20 < 340 and "validation_accuracy" in summary
        records.append(arrays_of(rondo.checkpoints()[-1])["training/trained_on/type0/ids"])
    assert np.array_equal(*records) and len(records[0]) == summary["examples"] / 20

    # A resumed run still holds those nodes out, even though it sets the number of passes.
    assert train(rondo, resume=True, num_passes=21)["examples"] == len(records[0])


@pytest.mark.parametrize("flags", [{"num_passes": 2}, {"max_steps": 16}, {"no_eval": True}])
def test_a_run_of_fixed_length_holds_no_nodes_out_even_on_resume(rondo, flags):
    import_nodes(rondo, np.arange(COUNT), splits=["train"] * 400 + ["test"] * 100)
    first = train(rondo, **flags)
    second = train(rondo, resume=True)
    assert first["examples"] + second["examples"] == 20 * 400
    assert "validation_accuracy" not in first | second


def test_a_full_batch_holds_nodes_out_too(rondo):
    sample = Sample()
    sample.splits = {"train": np.arange(59)}
    rondo(f"gnn import {sample.write_numpy(rondo.folder / 's')} --output g.h5")
    flags = {"full_batch": True, "fanouts": "all,all", "batch_size": None, "patience": 3}
    summary = train(rondo, **flags)
    assert summary["steps"] < 200 and summary["examples"] / summary["steps"] < 59


def test_a_best_score_in_another_measure_does_not_count_on_resume(rondo):
    shutil.copytree(ROOT / "tests/fixtures/graph-format-2", rondo.folder, dirs_exist_ok=True)
    before = metadata_of(rondo.checkpoints()[-1])["training"]["validation_digest"]
    rondo("gnn train --config run.toml --resume --max-steps 5")
    after = metadata_of(rondo.checkpoints()[-1])["training"]["validation_digest"]
    assert before and after != before
