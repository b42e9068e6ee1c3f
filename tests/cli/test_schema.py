"""Logs with a team's own columns, from the proposal to predictions."""

import random

import numpy as np
from harness import arrays_of, lines_of, metadata_of, only_error

HEADER = "request,price,city,tags,weight,comment,clicked\n"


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
    assert (columns["tags"]["max_values"], columns["clicked"]["positive"]) == (3, ["yes"])
    prices = [int(row.split(",")[1]) for row in rows[:2700]]
    sizes = np.bincount(np.digitize(prices, columns["price"]["edges"]))
    assert 56 <= len(sizes) <= 64 and 10 <= sizes.min() <= sizes.max() <= 55
    kept = [row.replace("?", "").replace(",", "\t") for row in [HEADER, *rows[2700:-1]]]
    assert lines_of(rondo.folder / "a/valid.txt")[:-1] == kept

    rondo.write("joined.txt", [(rondo.folder / f"a/train-{i}.txt").read_text() for i in (0, 1)])
    trained = rondo.train("joined.txt", transform="a", sparse_feature_dim=None, num_passes=4)
    assert "read 2,700 rows" in trained.stderr and "skipped" not in trained.stderr

    fresh = ["new,500,Lima,a|b|c|d|e,1,,yes\n", *own_rows(500, seed=1)]
    flags = {"model_path": "models", "summary": "s.json"}
    tested = rondo("ctr test", data_path=rondo.write("fresh.csv", fresh), **flags)
    assert rondo.summary()["auc"] > 0.75
    assert (
        "left out 2 values" in tested.stderr and "fresh.csv:1: column tags has 5" in tested.stderr
    )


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
    assert lines_of(rondo.folder / "out/valid.txt")[-1] == "last\t\tOslo\ta\t1\t\tno\n"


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
        assert "100% of the tokens in column 'tags' are unknown to the model, against 0%" in said
        assert said.count("unknown") == 1
