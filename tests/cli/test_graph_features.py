"""Node features of every kind, and models that meet another graph than they were trained on."""

import csv
import json
import runpy
import shutil

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import ROOT, Rondo, arrays_of, metadata_of, only_error, table_of

encode_features = runpy.run_path(ROOT / "examples/graph_features.py")["encode_features"]
COUNT = 400
# The model has one layer, so that NumPy can repeat it.
TRAIN = "gnn train --graph g.h5 --model sage --fanouts all --max-steps 3 --no-eval --precision fp32"


def accounts():
    """Returns a table as a list of cells for each column's name."""
    dice = np.random.default_rng(0)
    ids = np.arange(COUNT)
    times = np.datetime64("2024-01-01") + dice.integers(10**7, size=COUNT).astype("m8[s]")
    columns = {
        "id": [f"a{i}" for i in ids],
        "label": dice.integers(3, size=COUNT),
        "name": [f"person{i}" for i in ids],
        "row": ids,
        "country": dice.choice(["NA", "DE", "US", ""], COUNT),
        "zip": dice.choice(["02134", "90210", "123456789", "123456788", "K1A"], COUNT),
        "year": dice.integers(1990, 2021, COUNT),
        "age": np.where(ids % 10 == 3, "", dice.normal(40, 9, COUNT).round(1).astype(str)),
        "balance": dice.lognormal(14, 3, COUNT).round(2),
        "refund": np.where(ids % 9 == 0, dice.uniform(1e5, 1e6, COUNT).round(1), 0),
        "member": dice.choice(["True", "False"], COUNT),
        "opened": [str(time).replace("T", " ") for time in times],
        "tags": [str(dice.choice(30, dice.integers(4), replace=False).tolist()) for _ in ids],
        "place": ["{:.3f},{:.3f}".format(*dice.normal(size=2)) for _ in ids],
        "branch": dice.choice(["007", "012", "350", ""], COUNT),
        "blank": [""] * COUNT,
    }
    return {name: list(map(str, cells)) for name, cells in columns.items()}


def import_nodes(rondo, columns, output="g.h5", code=0, **flags):
    """The edges make a ring of the ids in sorted order."""
    with open(rondo.folder / "n.csv", "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    ids = sorted(columns["id"])
    write_rows(
        rondo.folder / "e.csv", [["source", "target"], *zip(ids, np.roll(ids, 1), strict=True)]
    )
    return rondo("gnn import --nodes n.csv --edges e.csv", output=output, code=code, **flags)


def columns_of(path):
    return {c["name"]: c for c in json.loads(arrays_of(path)["nodes/0/columns"].tobytes())}


def predict(rondo, graph, model, **flags):
    """Returns the probabilities in the order of the sorted ids, and the log."""
    done = rondo("gnn infer --print probabilities", graph=graph, model_path=model, **flags)
    ids, values = table_of(done.stdout, header=True)
    return values[np.argsort(ids)], done.stderr


def predict_in_numpy(graph, model):
    x = encode_features(graph, model)["node"]
    stored, weights = arrays_of(graph), arrays_of(model)
    text, ends = stored["nodes/0/id_text"].tobytes(), stored["nodes/0/id_offsets"].tolist()
    neighbours = x[stored["edges/0/sources"].reshape(-1, 2)].mean(axis=1)
    logits = x @ weights["model/layer1/self/weight"] + weights["model/layer1/bias"]
    odds = np.exp(logits + neighbours @ weights["model/layer1/neighbours/weight"])
    order = np.argsort([text[a:b] for a, b in zip(ends, ends[1:], strict=False)])
    return (odds / odds.sum(axis=1, keepdims=True))[order]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rondo = Rondo(tmp_path_factory.mktemp("features"))
    rondo.log = import_nodes(rondo, accounts()).stderr
    rondo(TRAIN)
    rondo("gnn freeze")
    rondo.graph, rondo.model = rondo.folder / "g.h5", rondo.folder / "infer_model/model.h5"
    rondo.expected = predict(rondo, rondo.graph, rondo.model)[0]
    return rondo


def test_import_says_what_it_took_each_column_for(trained):
    for line in [
        "'name': left out, since no two rows share a value; --keep-columns name keeps it",
        "'row': left out, since it counts the rows",
        "'country': a category, with 4 values",
        "'zip': a category, with 5 values",
        "'year': a number, standardised",
        "'age': a number, standardised; gaps are filled and marked",
        "'balance': a number, scaled by its quantiles",
        "'refund': a sparse number, scaled",
        "'member': 0 or 1",
        "'opened': a time, scaled, with its hour and weekday",
        "'tags': a list, with 30 values",
        "'place': a vector of 2 numbers, left as it is",
        "'branch': a category, with 4 values, and also a scaled number",
        "'blank': left out, since it is empty",
    ]:
        assert line in trained.log


def test_numpy_repeats_the_model_from_the_documented_encodings(trained):
    assert predict_in_numpy(trained.graph, trained.model) == pytest.approx(
        trained.expected, abs=1e-5
    )
    x = encode_features(trained.graph)["node"]
    year, balance, refund = x[:, 9], x[:, 12], x[:, 13]
    assert (year.mean(), year.std()) == pytest.approx((0, 1), abs=0.02)
    # The bulk of a heavy tail gets normal scores, and its far values stay further out.
    assert np.percentile(balance, [16, 50, 84]) == pytest.approx([-1, 0, 1], abs=0.05)
    assert 4 < balance.max() <= 6
    assert np.abs(x).max() <= 6 and np.array_equal(refund > 0.5, np.arange(COUNT) % 9 == 0)
    assert np.count_nonzero(refund) == len(range(0, COUNT, 9))


def test_another_spelling_and_order_of_the_table_predicts_the_same(rondo, trained):
    table = accounts()
    del table["label"], table["name"]
    table["Member"] = ["1.0" if cell == "True" else "0.0" for cell in table.pop("member")]
    table["age"] = [cell or "NA" for cell in table["age"]]
    table["place"] = [f"({cell})" for cell in table["place"]]
    table["extra"] = table["year"]
    import_nodes(rondo, {name: cells[::-1] for name, cells in reversed(table.items())})
    found, log = predict(rondo, "g.h5", trained.model)
    assert found == pytest.approx(trained.expected, abs=1e-6) and "warning" not in log


def test_columns_that_import_takes_for_other_kinds_are_read_as_in_training(rondo, trained):
    table = accounts()
    table["zip"] = ["90210", "123456789"] * (COUNT // 2)
    table["branch"] = ["350", "351", "K", "NULL"] * (COUNT // 4)
    table["tags"] = [str(i % 30) for i in range(COUNT)]
    table["year"] = [str(1990 + int(label)) for label in table["label"]]
    table["country"] = [f"new{i}" for i in range(COUNT)]
    table["age"] = table["place"] = [""] * COUNT
    table["balance"] = [str(1000 * float(cell)) for cell in table["balance"]]
    import_nodes(rondo, table)
    own = columns_of(rondo.folder / "g.h5")
    assert {own[name]["kind"] for name in ["year", "country", "age", "place"]} == {"none"}
    assert own["tags"]["kind"] != "list"

    found, log = predict(rondo, "g.h5", trained.model)
    assert found == pytest.approx(predict_in_numpy(rondo.folder / "g.h5", trained.model), abs=1e-5)
    x = encode_features(rondo.folder / "g.h5", trained.model)["node"]
    assert not x[:, :4].any() and (x[:, 4:9].sum(axis=1) == 1).all()
    warnings = "\n".join(line for line in log.splitlines() if line.startswith("warning"))
    assert all(f"'{name}'" in warnings for name in ["country", "age", "place", "balance"])
    assert "'refund'" not in warnings and "'opened'" not in warnings

    rondo("gnn partition --graph g.h5 --parts 2 --output parts")
    spread, spread_log = predict(rondo, "parts", trained.model, ranks=2, ranks_per_host=1)
    assert spread == pytest.approx(found, abs=1e-6)
    assert all(line in spread_log for line in warnings.replace("g.h5", "parts").splitlines())


def test_a_column_that_is_missing_or_unreadable_is_named(rondo, trained):
    def error_with(table):
        import_nodes(rondo, table)
        return only_error(rondo("gnn infer --graph g.h5", model_path=trained.model, code=2))

    table = accounts()
    assert "'a0': column 'age': 'old' is not a number" in error_with(
        table | {"age": ["old"] * COUNT}
    )
    assert "3 values in column 'place', not 2" in error_with(
        table | {"place": ["[0.5,1,2]"] * COUNT}
    )
    days = [str(45292 + i % 100) for i in range(COUNT)]
    assert "may count days, as spreadsheets do" in error_with(table | {"opened": days})
    del table["balance"]
    assert "lacks the feature column 'balance'" in error_with(table)


@pytest.mark.parametrize(
    "name, cell, cause",
    [
        ("year", "199O", "is not a number"),
        ("opened", "soon", "is not"),
        ("place", "1,2,3", "has 3"),
    ],
)
def test_a_stray_cell_is_an_error_at_its_row(rondo, name, cell, cause):
    table = accounts()
    table[name][7] = cell
    error = only_error(import_nodes(rondo, table, code=2))
    assert "n.csv:9: column" in error and f"('{name}'): '{cell}' {cause}" in error
    if name != "place":
        import_nodes(rondo, table, missing_values=cell)


def test_recurring_words_are_gaps_and_amounts_are_numbers(rondo, trained):
    table = accounts()
    import_nodes(rondo, table)
    plain = predict(rondo, "g.h5", trained.model)[0]
    import_nodes(rondo, table | {"balance": [f"${float(x):,.2f}" for x in table["balance"]]})
    assert (predict(rondo, "g.h5", trained.model)[0] == plain).all()

    table["age"] = [cell or "unknown" for cell in table["age"]]
    assert "'unknown' counts as a gap" in import_nodes(rondo, table).stderr
    assert (predict(rondo, "g.h5", trained.model)[0] == plain).all()
    table["age"][50] = "12x"
    assert "n.csv:52: column" in only_error(import_nodes(rondo, table, code=2))


def test_a_row_of_sums_is_refused(rondo):
    table = {name: accounts()[name] for name in ["id", "label", "year"]}
    for cells, cell in zip(
        table.values(), ["Summe", "", sum(map(int, table["year"]))], strict=True
    ):
        cells.append(cell)
    assert "'Summe' is no node" in only_error(import_nodes(rondo, table, code=2))
    table["id"][-1], table["year"][-1] = "Total", 2005
    assert "warning: n.csv:402: 'Total'" in import_nodes(rondo, table).stderr


def test_only_training_labels_show_that_a_column_gives_the_label_away(rondo):
    table = {name: accounts()[name] for name in ["id", "label", "year"]}
    labels, is_test = np.array(table["label"]), np.arange(COUNT) % 2 == 0
    table["split"] = np.where(is_test, "test", "train")
    table["copy"] = np.where(is_test, np.roll(labels, 1), labels)
    table["other"] = np.where(is_test, labels, np.roll(labels, 1))
    log = import_nodes(rondo, table).stderr
    assert "'copy': left out, since it gives the label away" in log and log.count("left out") == 1
    assert "left out" not in import_nodes(rondo, table, keep_columns="copy").stderr


def test_a_one_hot_vector_of_the_label_is_left_out(rondo):
    table = {name: accounts()[name] for name in ["id", "label", "place"]}
    table["copy"] = [str(np.eye(3)[int(label)].tolist()) for label in table["label"]]
    log = import_nodes(rondo, table).stderr
    assert "'copy': left out, since it gives the label away" in log and log.count("left out,") == 1
    assert "'copy': a vector of 3" in import_nodes(rondo, table, keep_columns="copy").stderr


def test_many_categories_get_distinct_features_of_bounded_width(rondo):
    cities = np.arange(6000) % 600
    import_nodes(rondo, {"id": [f"n{i}" for i in range(6000)], "city": [f"c{i}" for i in cities]})
    x = encode_features(rondo.folder / "g.h5")["node"]
    assert x.shape[1] == 128 + 2 * 22 and len(np.unique(x, axis=0)) == 600


def test_a_bag_of_words_is_stored_sparse_and_unscaled(rondo):
    dice = np.random.default_rng(0)
    words = dice.integers(1, 4, (COUNT, 100)) * (dice.random((COUNT, 100)) < 0.02)
    table = {name: accounts()[name] for name in ["id", "label"]}
    table |= {f"w{i}": column for i, column in enumerate(words.T)}
    table["copy"] = [int(label == "1") for label in table["label"]]
    assert "'copy': left out" in import_nodes(rondo, table).stderr
    assert "nodes/0/features" not in arrays_of(rondo.folder / "g.h5")
    assert np.array_equal(encode_features(rondo.folder / "g.h5")["node"], words)

    assert "treated as sparse" in rondo(TRAIN).stderr
    rondo("gnn partition --graph g.h5 --parts 2 --output parts")
    expected = predict_in_numpy(rondo.folder / "g.h5", rondo.checkpoints()[-1])
    assert predict(rondo, "parts", "models", ranks=2)[0] == pytest.approx(expected, abs=1e-5)


def test_an_array_is_scaled_only_if_it_needs_that(rondo):
    sample = Sample()

    def features_of(features):
        source = sample.write_numpy(rondo.folder / "s", features=features)
        rondo(f"gnn import {source} --output g.h5")
        return encode_features(rondo.folder / "g.h5")["node"]

    assert np.array_equal(features_of(sample.features / 10), np.float32(sample.features / 10))
    raw = sample.features * [1, 1e-4, 1e6, 1] + [0, 0, 0, 2000]
    raw[5, 0] = np.nan
    x = features_of(raw)
    assert np.abs(x.mean(axis=0)).max() < 0.05 and np.abs(x.std(axis=0) - 1).max() < 0.05
    rondo(f"{TRAIN} --normalize-features")
    unscaled = encode_features(rondo.folder / "g.h5", rondo.checkpoints()[-1])["node"]
    assert np.array_equal(unscaled[6:], np.float32(raw[6:]))


def test_embeddings_follow_their_ids_and_a_new_node_gets_their_mean(rondo):
    table = {name: accounts()[name] for name in ["id", "label"]}
    import_nodes(rondo, table)
    rondo(f"{TRAIN} --embedding-size 4")
    rondo("gnn freeze")
    weights = arrays_of(rondo.folder / "infer_model/model.h5")
    learned = dict(zip(table["id"], weights["model/embedding/type0"], strict=True))

    ids = [*table["id"][:100:-1], "new1", "new2"]
    import_nodes(rondo, {"id": ids, "extra": [0.5 * (i % 7) for i in range(len(ids))]})
    mean = weights["model/embedding/type0"].mean(axis=0)
    x = np.array([learned.get(name, mean) for name in sorted(ids)])
    neighbours = (np.roll(x, 1, axis=0) + np.roll(x, -1, axis=0)) / 2
    logits = x @ weights["model/layer1/self/weight"] + weights["model/layer1/bias"]
    odds = np.exp(logits + neighbours @ weights["model/layer1/neighbours/weight"])
    found, log = predict(rondo, "g.h5", "infer_model", ranks=3)
    assert found == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-6)
    assert "has not seen 2 of the 301 nodes" in log


def test_a_released_model_takes_a_new_import_of_its_table(rondo):
    old = ROOT / "tests/fixtures/graph-format-1"
    shutil.copytree(old / "infer_model", rondo.folder / "model")
    users = [f'u{i}a,cat,"[1,0.5]"' for i in "1234"] + [f'u{i}b,dog,"[-1,2]"' for i in "1234"]
    uses = {"red": "1a 2a 3a", "green": "2a 2b 4a 4b", "blue": "1b 2b 3b"}
    pairs = [[f"u{user}", tag] for tag, some in uses.items() for user in some.split()]
    write_rows(rondo.folder / "e.csv", [["user", "tag"], *pairs])

    def import_users(rows):
        write_rows(rondo.folder / "u.csv", ["id,label,feat", *rows])
        rondo("gnn import --nodes user=u.csv --edges user:uses:tag=e.csv --output g.h5")

    import_users(users)
    assert metadata_of(rondo.folder / "g.h5")["graph"]["types"][1]["features"] == 2
    expected = predict(rondo, old / "graph.h5", "model")[0]
    assert predict(rondo, "g.h5", "model")[0] == pytest.approx(expected, abs=1e-6)
    import_users([*users[:-1], "u4b,dog,"])
    error = only_error(rondo("gnn infer --graph g.h5 --model-path model", code=2))
    assert "'u4b'" in error and "a value is missing" in error


def test_true_and_false_match_the_classes_of_a_model_that_spells_them_as_words(rondo):
    ids = np.arange(COUNT)
    table = {name: accounts()[name] for name in ["id", "year"]}
    table["label"] = np.array(["True", "False", "Maybe"])[ids % 3]
    import_nodes(rondo, table | {"split": np.where(ids < 300, "train", "test")})
    rondo(TRAIN)
    table["label"][ids % 3 == 2] = ""
    import_nodes(rondo, table | {"split": np.where(ids % 3 == 2, "", "test")}, "later.h5")
    assert metadata_of(rondo.folder / "later.h5")["graph"]["types"][0]["classes"] == ["0", "1"]
    done = rondo("gnn test --graph later.h5 --model-path models")
    assert "leave out 200 nodes" in done.stderr and "nodes: 67 " in done.stdout


def test_a_type_may_have_no_nodes_next_week(rondo):
    def import_with(shops, visits, output):
        write_rows(
            rondo.folder / "u.csv",
            [["id", "label", "x"], *([i, i % 2, i % 5 / 2] for i in range(30))],
        )
        write_rows(rondo.folder / "s.csv", [["id", "size"], *shops])
        write_rows(rondo.folder / "e.csv", [["user", "shop"], *visits])
        tables = "--nodes user=u.csv --nodes shop=s.csv --edges user:visits:shop=e.csv"
        rondo(f"gnn import {tables}", output=output)

    import_with([["p", 10], ["q", 300]], [[i, "pq"[i % 2]] for i in range(30)], "g.h5")
    rondo(TRAIN)
    import_with([], [], "later.h5")
    assert predict(rondo, "later.h5", "models")[0].shape == (30, 2)


def test_features_that_need_encoding_are_the_same_on_disk(rondo, trained):
    flags = {"memory_budget": "1G", "disk_mode": "scattered", "scratch_dir": "."}
    found, log = predict(rondo, trained.graph, trained.model, **flags)
    assert "features: on disk" in log and found == pytest.approx(trained.expected, abs=1e-6)
