"""Logs with a team's own columns, from the proposal to predictions."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest
from harness import ROOT, arrays_of, clicks_of, lines_of, metadata_of, only_error

HEADER = "request,price,city,tags,row_weight,comment,clicked\n"


def own_rows(count, seed=0):
    """Middling prices are clicked, which no monotonic function of the price would show."""
    dice = random.Random(seed)
    rows = []
    for row in range(count):
        price = dice.randrange(1000)
        city = dice.choice(["Oslo", "New York", "?"])
        tags = "|".join(dice.sample("abcdef", dice.randrange(4)))
        label = "yes" if dice.random() < (0.9 if 400 <= price < 600 else 0.1) else "no"
        rows.append(f"r{row},{price},{city},{tags},{dice.choice([1, 0.5])},,{label}\n")
    return rows


def columns_of(path):
    return {column.pop("name"): column for column in metadata_of(path)["transform"]["columns"]}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_raw_log_is_learnt_in_three_commands(rondo):
    rows = own_rows(3000)
    rows[-1] = rows[-1].replace(",,no", ",,NO.").replace(",,yes", ",,YES.")
    log = rondo.write("log.csv", [HEADER, *rows])
    rondo("ctr preprocess", data_path=log, output_dir="a", shards=2)
    rondo("ctr preprocess", data_path=log, output_dir="b", shards=2, ranks=3)
    for path in (rondo.folder / "a").iterdir():
        assert path.read_bytes() == (rondo.folder / "b" / path.name).read_bytes(), path.name

    columns = columns_of(rondo.folder / "a/transform.h5")
    kinds = ["id", "numeric", "categorical", "multi-valued", "weight", "ignored", "label"]
    assert [column["kind"] for column in columns.values()] == kinds
    assert (columns["tags"]["width"], columns["clicked"]["positive"]) == (3, ["yes"])
    kept = [row.replace("?", "").split(",") for row in [HEADER, *rows[2700:-1]]]
    kept = ["\t".join(cells[:5] + cells[6:]) for cells in kept]
    assert lines_of(rondo.folder / "a/valid.txt")[:-1] == kept

    rondo.write("joined.txt", [(rondo.folder / f"a/train-{i}.txt").read_text() for i in (0, 1)])
    trained = rondo.train("joined.txt", transform="a", sparse_feature_dim=None, num_passes=4)
    assert "read 2,700 rows" in trained.stderr and "skipped" not in trained.stderr

    fresh = ["new,500,Lima,a|b|c|d|e,1,,yes\n", *own_rows(500, seed=1)]
    flags = {"model_path": "models", "summary": "s.json"}
    tested = rondo("ctr test", data_path=rondo.write("fresh.csv", fresh), **flags)
    assert rondo.summary()["auc"] > 0.75
    assert "warning" not in tested.stderr


def test_an_edited_schema_is_used_and_never_lost(rondo):
    rows = own_rows(300)
    flags = {"data_path": rondo.write("log.csv", [HEADER, *rows]), "output_dir": "out"}
    rondo("ctr preprocess", **flags)
    schema = rondo.folder / "out/schema.toml"
    edit(schema, '"numeric" }', '"numeric", encoding = "log-square", min-count = 20 }')
    edit(schema, '"categorical" }', '"categorical", min-count = 200 }')
    edit(schema, 'separator = "|" }', 'separator = "|", max-values = 9 }')
    edited = schema.read_text()

    rondo("ctr preprocess", schema=schema, overwrite=True, **flags)
    assert schema.read_text() == edited
    assert columns_of(rondo.folder / "out/transform.h5")["tags"]["max_values"] == 9
    prices = np.array([int(row.split(",")[1]) for row in rows[:270]])
    frequent = (np.bincount((np.log(prices[prices > 2]) ** 2).astype(int)) >= 20).sum()
    sizes = {name: len(keys) for name, keys in arrays_of(rondo.folder / "out/transform.h5").items()}
    assert sizes.pop("training/rare_tokens") > 0
    assert sizes.pop("transform/%counts") == frequent + 7 + 3
    assert sizes == {"transform/price": frequent, "transform/city": 0, "transform/tags": 7}

    assert "out/schema-1.toml" in rondo("ctr preprocess", overwrite=True, **flags).stderr
    assert (rondo.folder / "out/schema-1.toml").read_text() == edited != schema.read_text()


def test_a_proposal_that_does_not_fit_is_left_to_be_corrected(rondo):
    rows = [*own_rows(100), "last,cheap,Oslo,a,1,,no\n"]
    flags = {"data_path": rondo.write("log.csv", [HEADER, *rows]), "output_dir": "out"}
    message = only_error(rondo("ctr preprocess", ranks=2, code=2, **flags))
    assert "log.csv:102: column 2 (price): 'cheap'" in message
    assert "--schema out/schema.toml" in message
    edit(rondo.folder / "out/schema.toml", '["?"]', '["?", "cheap"]')
    rondo("ctr preprocess", schema="out/schema.toml", **flags)
    assert lines_of(rondo.folder / "out/valid.txt")[-1] == "last\t\tOslo\ta\t1\tno\n"


def test_other_spellings_of_markers_codes_and_lists_encode_alike_or_are_refused(rondo):
    columns = [
        '{ name = "y", kind = "label" }',
        '{ name = "age", kind = "numeric", encoding = "minmax" }',
        '{ name = "shop", kind = "categorical", codes = true }',
        '{ name = "tags", kind = "multi-valued", separator = "," }',
    ]
    rondo.write(
        "s.toml", [f'missing-values = ["-1"]\nmin-count = 1\ncolumns = [{", ".join(columns)}]']
    )
    plain = ['1,,,"a,b"\n', "0,30,100000,b\n", "0,20,7,\n"]
    spelled = ["1,-1.0,-1.0,\"['a', 'b']\"\n", '0,30.0,100000.0,"[""b""]"\n', "0,20,7,[]\n"]
    rondo(
        "ctr preprocess --schema s.toml --valid-share 0 --output-dir d",
        data_path=rondo.write("log.csv", spelled),
    )
    rondo("ctr train --train-data-path d/train.txt --transform d --max-steps 2 --hidden 8")
    predictions = {
        rondo.infer("models", path)
        for path in ["log.csv", "d/train.txt", rondo.write("plain.csv", plain)]
    }
    assert len(predictions) == 1 and len(set(predictions.pop().splitlines())) == 3
    rondo.write("r.csv", [*plain, "0,30,1e+05,b\n"])
    assert "r.csv:4: column 3 (shop)" in only_error(
        rondo("ctr infer --model-path models --data-path r.csv", code=2)
    )


def test_a_marker_among_numbers_stays_a_token_and_unknown_spellings_are_noticed(rondo):
    rows = [
        f"{i % 2},{i % 7 or 'NA'},{['NA', '', 'São Tomé'][i % 3]},"
        f"a|{'bc'[i % 2]}|{'de'[i % 5 % 2]}\n"
        for i in range(300)
    ]
    rows = [row if i % 11 else "1" + row[1:] for i, row in enumerate(rows)]
    log = rondo.write("log.csv", ["click,price,country,tags\n", *rows])
    assert "São Tomé" in rondo("ctr preprocess --output-dir d", data_path=log).stderr
    assert len(arrays_of(rondo.folder / "d/transform.h5")["transform/country"]) == 3
    rondo("ctr train --train-data-path d/train.txt --transform d --max-steps 2 --hidden 8")
    assert "unknown" not in rondo("ctr infer --model-path models", data_path=log).stderr
    rondo.write("other.csv", [row.replace("|", "+") for row in rows])
    for words in ["test", "infer", "encode --output-dir e"]:
        said = rondo(f"ctr {words} --model-path models --data-path other.csv", ranks=2).stderr
        assert "'tags' has tokens that are unknown to the model in 100% of the rows" in said
        assert said.count("unknown") == 1


def warehouse_rows(count, other_spelling=False, unit=1):
    """Rows with a time, a boolean, a vector, a list, a price, a leak and an address."""
    dice = random.Random(0)
    rows = ["click;at;member;image;tags;price;dwell;email\n"]
    for row in range(count):
        click, member = dice.random() < 0.3, dice.random() < 0.5
        at = 1_700_000_000 + 1801 * row
        x, y, price = (round(dice.uniform(1, 9), 2) for _ in range(3))
        tags = dice.sample(["a", "b c", "d"], dice.randrange(1, 4))
        cells = [at, member, [x, y], tags]
        if other_spelling:
            iso = datetime.fromtimestamp(at, UTC).isoformat()
            cells = [iso, float(member), f"[{x} {y}]", "{" + ",".join(tags) + "}"]
        cells += [price * unit, click * (row % 2), f"p{row % 9}@example.invalid"]
        rows.append(";".join(map(str, [int(click), *cells])) + "\n")
    return rows


def test_a_warehouse_table_scores_alike_in_other_spellings_and_its_drift_is_named(rondo):
    flags = {"data_path": rondo.write("log.csv", warehouse_rows(600)), "ignore_columns": "email"}
    said = rondo("ctr preprocess --output-dir a", **flags).stderr
    assert "--keep-columns dwell" in said and "example.invalid" not in said
    rondo("ctr preprocess --output-dir b", ranks=3, **flags)
    for path in (rondo.folder / "a").iterdir():
        assert path.read_bytes() == (rondo.folder / "b" / path.name).read_bytes(), path.name
        assert b"example.invalid" not in path.read_bytes()
    kinds = [column["kind"] for column in columns_of(rondo.folder / "a/transform.h5").values()]
    assert kinds[1:6] == ["time", "categorical", "vector", "multi-valued", "numeric"]

    rondo("ctr train --train-data-path a/train.txt --transform a --max-steps 2 --hidden 8")
    expected = rondo.infer("models", "log.csv")
    rondo.write("other.csv", warehouse_rows(600, other_spelling=True))
    other = rondo("ctr infer --model-path models --data-path other.csv")
    assert other.stdout == expected and "warning" not in other.stderr
    assert expected.startswith(rondo.infer("models", "a/train.txt"))

    rondo.write("cents.csv", warehouse_rows(600, unit=100))
    said = rondo("ctr test --model-path models --data-path cents.csv", ranks=2).stderr
    assert said.count("warning") == 1 and "column 'price' has values about" in said


def test_an_ambiguous_date_is_asked_about(rondo):
    rows = [f"{row % 3 % 2},{1 + row % 11:02}/{1 + row % 7:02}/2024\n" for row in range(99)]
    flags = {"data_path": rondo.write("log.csv", ["y,opened\n", *rows]), "output_dir": "out"}
    message = only_error(rondo("ctr preprocess", code=2, **flags))
    assert "log.csv:9: column 2 (opened): '08/01/2024' may have the day or the month" in message
    edit(rondo.folder / "out/schema.toml", '"time",', '"time", format = "day-first",')
    rondo("ctr preprocess", schema="out/schema.toml", **flags)
    assert lines_of(rondo.folder / "out/train.txt")[8] == "1\t2024-01-08\n"


@pytest.mark.parametrize(
    "column", ['kind = "vector", length = 1', 'kind = "numeric", encoding = "log1p"']
)
def test_dense_features_alone_make_a_model(rondo, column):
    rondo.write(
        "s.toml", [f'columns = [{{ name = "y", kind = "label" }}, {{ name = "x", {column} }}]']
    )
    rondo.write("log.csv", ["y,x\n", *(f"{int(row % 10 > 6)},{row % 10}\n" for row in range(200))])
    rondo("ctr train --train-data-path log.csv --schema s.toml --model lr --max-steps 9")
    assert rondo.test("models", "log.csv")["auc"] > 0.99


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/fixtures/transform-format-*")))
def test_a_stored_transform_of_every_kind_predicts_as_it_did(rondo, folder):
    stored = metadata_of(folder / "transform.h5")["transform"]
    assert stored == metadata_of(folder / "model.h5")["transform"]
    expected = clicks_of((folder / "predictions.txt").read_text())
    found = clicks_of(rondo.infer(folder / "model.h5", folder / "rows.txt"))
    assert found == pytest.approx(expected, abs=1e-6)
