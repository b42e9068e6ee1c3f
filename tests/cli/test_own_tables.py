"""`ctr train` on a table that has not been through `preprocess`."""

import numpy as np
import pytest
from harness import arrays_of, metadata_of, only_error

TINY = {"hidden": 8, "batch_size": 100, "model": "dnn"}


def table(count=600, seed=0, cities=20):
    random = np.random.default_rng(seed)
    city, price = random.integers(cities, size=count), random.random(count)
    bought = random.random(count) < 0.2 + 0.6 * (city % 2)
    tags = ["|".join(f"t{t}" for t in random.integers(9, size=1 + i % 3)) for i in range(count)]
    cells = enumerate(zip(city, price, tags, bought, strict=True))
    rows = [f"n{i % 7},c{c},{p:.3f},{t},{b:d}\n" for i, (c, p, t, b) in cells]
    return ["note,city,price,tags,bought\n", *rows]


def train(rondo, path="log.csv", **flags):
    label = {} if {"schema", "warm_start"} & set(flags) else {"label_column": "bought"}
    return rondo("ctr train", train_data_path=path, **(TINY | label | flags))


def transform_of(path):
    arrays = {name: a.tolist() for name, a in arrays_of(path).items() if "transform/" in name}
    return metadata_of(path)["transform"], arrays


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_it_gives_the_model_that_preprocess_would(rondo):
    rows = table()
    rondo.write("log.csv", rows)
    rondo.write("valid.csv", table(200, 1))
    flags = {"valid_data_path": "valid.csv", "num_passes": 2}
    log = train(rondo, ignore_columns="note", **flags).stderr
    assert all(f"  {name} " in log for name in rows[0].strip().split(","))
    assert not any(name.endswith(".txt") for name in names_in(rondo.folder / "models"))

    rondo(
        "ctr preprocess --data-path log.csv --output-dir out --valid-share 0",
        schema="models/schema.toml",
    )
    train(rondo, transform="out", label_column=None, model_output_dir="other", **flags)
    assert rondo.frozen("models") == rondo.frozen("other")


def test_held_out_rows_and_the_division_among_ranks_do_not_shape_the_transform(rondo):
    header, *rows = table()
    rows = [row.replace(",c", f",only{i}-", 1) for i, row in enumerate(rows)]
    rondo.write("log.csv", [header, *rows])
    columns = ['{name = "city", kind = "categorical"}', '{name = "bought", kind = "label"}']
    rondo.write("own.toml", [f"min-count = 1\ncolumns = [{', '.join(columns)}]\n"])
    rondo.write("part-0.csv", [header, *rows[:77]])
    rondo.write("part-1.csv", [header])
    rondo.write("part-2.csv", [header, *rows[77:]])
    flags = {"schema": "own.toml", "patience": 1, "max_steps": 2, "overwrite": True}
    found = []
    for path, layout in [
        ("log.csv", {}),
        ("part-{rank}.csv", {"ranks": 3}),
        ("log.csv", {"ranks": 2, "sites": 2}),
    ]:
        assert "holding out 60 rows" in train(rondo, path, **layout, **flags).stderr
        found.append(transform_of(rondo.checkpoints()[-1]))
    assert len(found[0][1]["transform/city"]) == 540
    assert found[0] == found[1] == found[2]

    (rondo.folder / "part-2.csv").replace(rondo.folder / "part-1.csv")
    train(rondo, "part-{site}.csv", ranks=3, sites=2, no_eval=True, **flags | {"patience": None})
    at_sites = transform_of(rondo.checkpoints()[-1])[1]
    train(rondo, no_eval=True, **flags | {"patience": None})
    assert at_sites["transform/city"] == transform_of(rondo.checkpoints()[-1])[1]["transform/city"]


def test_skipped_rows_do_not_shape_the_model(rondo):
    rows = table()
    rondo.write("log.csv", rows)
    rondo.write("bad.csv", [*rows[:50], "n1,c1,0.5,t1,1,2,3\n", *rows[50:]])
    flags = {"patience": 1, "max_steps": 3}
    train(rondo, **flags)
    train(rondo, "bad.csv", skip_bad_rows=True, model_output_dir="other", **flags)
    assert rondo.frozen("models") == rondo.frozen("other")


def test_a_resume_keeps_its_transform_and_the_edited_schema(rondo):
    rondo.write("log.csv", table())
    flags = {"ignore_columns": "note", "no_eval": True}
    train(rondo, max_steps=8, model_output_dir="whole", **flags)
    train(rondo, max_steps=3, **flags)
    schema = rondo.folder / "models/schema.toml"
    edited = schema.read_text().replace('"ignored"', '"categorical"') + "# Mine\n"
    schema.write_text(edited)
    error = only_error(train(rondo, max_steps=8, resume=True, schema=schema, code=2, **flags))
    assert "began with another schema" in error
    assert "proposing" not in train(rondo, max_steps=8, resume=True, **flags).stderr
    assert rondo.frozen("models") == rondo.frozen("whole")
    assert schema.read_text() == edited


def test_a_resume_warns_once_of_a_damaged_checkpoint(rondo):
    rondo.write("log.csv", table())
    train(rondo, max_steps=2, checkpoint_every=1, keep_checkpoints=2)
    newest = rondo.checkpoints()[-1]
    newest.write_bytes(newest.read_bytes()[:2000])
    assert train(rondo, max_steps=3, resume=True).stderr.count("passing over it") == 1


def test_an_edited_schema_is_never_lost(rondo):
    rows = table()
    rondo.write("log.csv", rows)
    rondo.write("next.csv", table(seed=1, cities=30))
    rondo.write("bad.csv", [*rows, "n1,c1,0.5,t1,1,2,3\n"])
    folder = rondo.folder / "models"
    flags = {"max_steps": 1, "overwrite": True}
    train(rondo, **flags)
    first = (folder / "schema.toml").read_text()
    train(rondo, "next.csv", **flags)
    assert (folder / "schema.toml").read_text() != first and "schema-1.toml" not in names_in(folder)

    edited = (folder / "schema.toml").read_text() + "# Mine\n"
    (folder / "schema.toml").write_text(edited)
    train(rondo, max_steps=1, code=2)
    train(rondo, learning_rate=1e3, optimizer="sgd", code=1, **flags | {"max_steps": 30})
    error = only_error(train(rondo, "bad.csv", code=2, **flags))
    assert "bad.csv:602" in error and "--schema models/schema-1.toml" in error
    train(rondo, schema=folder / "schema.toml", **flags)
    assert (folder / "schema.toml").read_text() == edited

    assert "is now models/schema-2.toml" in train(rondo, **flags).stderr
    assert (folder / "schema-2.toml").read_text() == edited
    assert (folder / "schema.toml").read_text() == first


@pytest.mark.parametrize("schema", [None, "first/schema.toml"])
def test_a_warm_start_learns_new_tokens(rondo, schema):
    rondo.write("log.csv", table())
    rondo.write("next.csv", table(900, seed=1, cities=30))
    train(rondo, max_steps=1, model_output_dir="first")
    train(rondo, "next.csv", max_steps=1, warm_start="first", schema=schema)
    assert len(transform_of(rondo.checkpoints()[-1])[1]["transform/city"]) == 30


def test_only_criteos_form_is_hashed(rondo, data):
    rondo.write("log.csv", table())
    assert "Criteo's form" in only_error(train(rondo, sparse_feature_dim=99, code=2))
    assert "hashed tokens" in rondo.train(data / "train.txt", max_steps=1).stderr
    assert "schema.toml" not in names_in(rondo.folder / "models")
