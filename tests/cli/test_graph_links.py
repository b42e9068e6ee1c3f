"""Link prediction: what is held out, how it is scored, and what `infer` writes."""

import numpy as np
import pytest
from graph_tasks import GROUP, NODES, edge_rows, import_task, read_csv, scores_of, write_tables
from graphs import write_rows
from harness import only_error, table_of

INFER = "gnn infer --graph graph.h5 --model-path models"


def write_pairs(path, pairs, header=("source", "target")):
    write_rows(path, [header, *pairs])


def embeddings_of(rondo, model="models", graph="graph.h5", **flags):
    ids, rows = table_of(
        rondo("gnn infer --print embeddings", graph=graph, model_path=model, **flags).stdout
    )
    return dict(zip(ids, rows, strict=True))


@pytest.mark.parametrize("model", [None, "sage", "gat", "lightgcn", "none"])
def test_each_model_learns_links(rondo, model):
    write_tables(rondo.folder, [row for row in edge_rows(3000) if row[-1]])
    import_task(rondo, "links")
    log = rondo("gnn train --graph graph.h5 --num-passes 12", model=model).stderr
    assert "has no labels, so the model learns to predict its links" in log
    assert scores_of(rondo)["auc"] > 0.85


@pytest.mark.parametrize("form", ["", "--directed", "--relation-column kind", "--time-column at"])
def test_random_links_stay_unpredictable(rondo, form):
    """Each pair is listed both ways and in two relations, so one that is seen would show."""
    pairs = np.random.default_rng(0).integers(1500, size=(6000, 2))
    rows = [
        [*pair[::step], kind, at]
        for at, pair in enumerate(pairs)
        for step in (1, -1)
        for kind in "ab"
    ]
    write_pairs(rondo.folder / "edges.csv", rows, ["source", "target", "kind", "at"])
    rondo(f"gnn import --edges edges.csv {form} --output graph.h5")
    rondo("gnn train --graph graph.h5 --model lightgcn --decoder dot --num-passes 3")
    assert scores_of(rondo)["auc"] == pytest.approx(0.5, abs=0.06)


def test_a_batch_does_not_see_its_own_links(rondo):
    """Each node has one edge, so only that edge could tell its partner."""
    random = np.random.default_rng(0)
    write_pairs(rondo.folder / "edges.csv", np.arange(4000).reshape(-1, 2))
    nodes = [[node, *random.normal(size=16).round(2)] for node in range(4000)]
    write_rows(rondo.folder / "nodes.csv", [["id", *(f"x{i}" for i in range(16))], *nodes])
    rondo("gnn import --edges edges.csv --nodes nodes.csv --output graph.h5")
    rondo(
        "gnn train --graph graph.h5 --model gcn --hidden 16 --num-passes 2",
        negatives=50,
        summary="s.json",
    )
    assert rondo.summary()["loss"] > np.log(50) - 0.2


@pytest.fixture
def shop(rondo):
    """Users and items with the same ids, and listed test links. Returns the links of each split."""
    pairs = sorted({(row[0], row[1]) for row in edge_rows()})
    train, test = [pair for i, pair in enumerate(pairs) if i % 5], pairs[::5]
    write_pairs(rondo.folder / "train.csv", train)
    write_pairs(rondo.folder / "test.csv", test)
    rondo(
        "gnn import --output graph.h5",
        edges="user:buys:item=train.csv",
        test_edges="user:buys:item=test.csv",
    )
    rondo(
        "gnn train --graph graph.h5 --model none --embedding-size 8 --temperature 0.5", num_passes=8
    )
    return train, test


def test_the_ranking_scores_follow_their_definitions(rondo, shop):
    train, test = shop
    users, items = (embeddings_of(rondo, node_type=name) for name in ["user", "item"])
    ranks, recalls, gains = [], [], []
    for user in {pair[0] for pair in test}:
        seen, wanted = ({v for u, v in pairs if u == user} for pairs in shop)
        order = sorted(items.keys() - seen, key=lambda item, user=user: -users[user] @ items[item])
        places = np.flatnonzero([item in wanted for item in order])
        ranks += list(1 + places - np.arange(len(places)))
        recalls.append(np.mean(places < 20))
        ideal = (1 / np.log2(2 + np.arange(min(20, len(places))))).sum()
        gains.append((1 / np.log2(2 + places[places < 20])).sum() / ideal)
    expected = {"mrr": np.mean(1 / np.array(ranks)), "hits_at_10": np.mean(np.array(ranks) <= 10)}
    expected |= {
        "recall_at_20": np.mean(recalls),
        "ndcg_at_20": np.mean(gains),
        "examples": len(test),
    }
    scores = scores_of(rondo, ranks=2)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert expected["recall_at_20"] > 0.1


def test_top_k_and_pairs_agree_with_the_embeddings(rondo, shop):
    known = {*shop[0], *shop[1]}
    users, items = (embeddings_of(rondo, node_type=name) for name in ["user", "item"])
    rondo(INFER, top_k=4, output="top.csv", ranks=3)
    rows = read_csv(rondo.folder / "top.csv")
    expected = [
        (user, item)
        for user in users
        for item in sorted(
            (v for v in items if (user, v) not in known), key=lambda v, u=user: -users[u] @ items[v]
        )[:4]
    ]
    assert [(row["source"], row["target"]) for row in rows] == expected

    asked = [*expected[::-7], *shop[0][:5], expected[0]]
    write_pairs(rondo.folder / "pairs.csv", [pair[::-1] for pair in asked], ["item_id", "user_id"])
    rondo(INFER, pairs="pairs.csv", output="scores.npy")
    scores = [2 * users[user] @ items[item] for user, item in asked]
    assert np.load(rondo.folder / "scores.npy").ravel() == pytest.approx(scores, abs=1e-5)

    write_pairs(rondo.folder / "pairs.csv", [asked[0], ("n1", "nobody")])
    error = only_error(rondo(INFER, pairs="pairs.csv", output="lost.csv", code=2))
    assert "pairs.csv:3" in error and "no item 'nobody'" in error
    write_rows(rondo.folder / "pairs.csv", [("who", "what"), *asked])
    assert "pairs.csv:1" in only_error(rondo(INFER, pairs="pairs.csv", output="lost.csv", code=2))
    assert not (rondo.folder / "lost.csv").exists()


def test_a_constant_model_takes_the_mean_rank(rondo):
    write_pairs(rondo.folder / "train.csv", [[f"u{i}", f"v{i}"] for i in range(10)])
    write_pairs(rondo.folder / "test.csv", [["u0", "v1"]])
    rondo("gnn import --edges a:to:b=train.csv --test-edges a:to:b=test.csv --output graph.h5")
    rondo(
        "gnn train --graph graph.h5 --model none --temperature 0 --embedding-deviation 0",
        max_steps=1,
    )
    scores = scores_of(rondo)
    assert (scores["auc"], scores["mrr"]) == (0.5, pytest.approx(1 / 5))


def test_complex_learns_the_direction_of_each_relation(rondo):
    random = np.random.default_rng(0)
    heads = random.integers(NODES, size=6000)
    shifts = random.integers(1, 3, size=6000)
    tails = (heads + 6 * random.integers(NODES // 6, size=6000) + shifts) % NODES
    write_rows(
        rondo.folder / "facts.txt",
        zip(heads, [f"plus{s}" for s in shifts], tails, strict=True),
        "\t",
    )
    rondo("gnn import --edges facts.txt --relation-column 2 --output graph.h5")
    log = rondo("gnn train --graph graph.h5 --embedding-size 16 --num-passes 15").stderr
    assert "--model none --decoder complex" in log
    rondo(INFER, top_k=2, output="top.csv")
    rows = read_csv(rondo.folder / "top.csv")
    fits = [
        GROUP[(int(row["source"]) + int(row["relation"][-1])) % NODES] == GROUP[int(row["target"])]
        for row in rows
    ]
    assert len(rows) == 4 * NODES and np.mean(fits) > 0.95

    # The best links score above the same pairs in the other relation.
    other = {"plus1": "plus2", "plus2": "plus1"}
    triples = [
        [row["source"], name, row["target"]]
        for row in rows
        for name in (row["relation"], other[row["relation"]])
    ]
    write_rows(rondo.folder / "asked.txt", triples, "\t")
    rondo(INFER, pairs="asked.txt", output="scores.npy")
    scores = np.load(rondo.folder / "scores.npy").reshape(-1, 2)
    assert (scores[:, 0] > scores[:, 1]).mean() > 0.95


def test_a_warm_start_matches_embeddings_by_id(rondo):
    rows = edge_rows()
    write_tables(rondo.folder, rows)
    rondo("gnn import --edges edges.csv --output graph.h5")
    rondo("gnn train --graph graph.h5 --model none --embedding-size 8 --num-passes 5")
    write_tables(rondo.folder, [["new", "n1", *rows[0][2:]], *rows[::-1]])
    rondo("gnn import --edges edges.csv --output next.h5")
    words = "gnn train --graph next.h5 --warm-start models --model-output-dir next --max-steps 2"
    assert "--embedding-size does not fit" in only_error(rondo(words, embedding_size=4, code=2))
    assert "has not seen 1 of" in rondo(words, learning_rate=1e-6).stderr
    before = embeddings_of(rondo)
    after = embeddings_of(rondo, rondo.checkpoints("next")[-1], "next.h5")
    assert np.array([after[name] for name in before]) == pytest.approx(
        np.array([*before.values()]), abs=1e-4
    )


def test_a_warm_start_on_listed_test_links_validates(rondo, shop):
    write_pairs(rondo.folder / "test.csv", shop[1][1:])
    tables = {"edges": "user:buys:item=train.csv", "test_edges": "user:buys:item=test.csv"}
    rondo("gnn import --output next.h5", **tables)
    rondo("gnn train --graph graph.h5 --model none --overwrite")
    log = rondo("gnn train --graph next.h5 --warm-start models --model-output-dir next").stderr
    assert "VALID --> pass: 0" in log


def test_edges_without_times_cannot_stand_beside_timed_links(rondo):
    write_tables(rondo.folder)
    write_pairs(rondo.folder / "views.csv", [row[:2] for row in edge_rows()])
    tables = ["user:buys:item=edges.csv", "user:views:item=views.csv"]
    rondo("gnn import --time-column at --output graph.h5", edges=tables)
    result = rondo("gnn train --graph graph.h5 --target-relations buys", code=2)
    assert "user:views:item has none" in only_error(result)


def test_another_seed_does_not_turn_training_links_into_test_links(rondo):
    write_tables(rondo.folder)
    rondo("gnn import --edges edges.csv --output graph.h5")
    rondo("gnn import --edges edges.csv --seed 5 --output other.h5")
    rondo("gnn train --graph graph.h5 --model none --num-passes 5")
    assert scores_of(rondo, "other.h5")["mrr"] == scores_of(rondo)["mrr"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("--full-batch --model gcn", "--full-batch is for the labels of nodes"),
        ("--batch-size 5000", "--batch-size must be well below"),
        ("--model none --fanouts 5", "--fanouts has no effect on none"),
        ("--model none --decoder complex --embedding-size 7", "an even width"),
        ("--class-weights balanced", "has no effect with --task links"),
        ("--target-relations likes", "has no relation 'likes'"),
        ("--task edges", "--edge-label-column"),
    ],
)
def test_flags_that_do_not_suit_links_are_refused(rondo, words, message):
    write_tables(rondo.folder)
    import_task(rondo, "links")
    assert message in only_error(rondo(f"gnn train --graph graph.h5 {words}", code=2))
