"""rondo.ctr: the kinds of table, the results, and a model's files."""

import concurrent.futures
import datetime
import inspect
import os
import pickle
import shutil

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from harness import Rondo, arrays_of, only_error
from samples import QUICK, clicks

import rondo


@pytest.fixture(scope="module")
def trained():
    return rondo.ctr.train(clicks(), **QUICK)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The command, in a folder where it has trained on the same rows as CSV and as Parquet."""
    program = Rondo(tmp_path_factory.mktemp("command"))
    for form in ("csv", "parquet"):
        getattr(clicks(), f"to_{form}")(program.folder / f"log.{form}", index=False)
        flags = {"train_data_path": f"log.{form}", "model_output_dir": form}
        program("ctr train --num-passes 1 --threads 1", **flags)
    return program


def saved_bytes(model, folder):
    model.save(folder)
    (checkpoint,) = folder.glob("*.h5")
    return checkpoint.read_bytes()


@pytest.mark.parametrize(
    "convert",
    [
        lambda log: log.set_axis(np.random.default_rng(0).permutation(len(log))),
        pl.from_pandas,
        duckdb.from_df,
        lambda log: pa.Table.from_batches(pa.table(log).to_batches(333)),
        lambda log: [log[:1500], pl.from_pandas(log[1500:])],
        lambda log: log.astype({"city": "category"}),
        lambda log: log.to_dict("list"),
        lambda log: log.to_dict("records"),
    ],
)
def test_every_kind_of_table_gives_the_commands_model(convert, program, tmp_path):
    rondo.ctr.train(convert(clicks()), **QUICK | {"num_passes": 1}).save(tmp_path)
    # A model of a text file also notes that file's separator, so only its arrays are the same.
    assert program.frozen(tmp_path) == program.frozen("parquet")
    ours, theirs = (arrays_of(program.checkpoints(name)[-1]) for name in (tmp_path, "csv"))
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(program.folder / "csv"))


@pytest.mark.parametrize("rows", [0, 1, 7, 256, 700, 21_000])
def test_predictions_are_those_of_the_command_in_order(trained, rows, tmp_path):
    new = clicks(max(rows, 1), seed=1)
    new.loc[len(new) // 2, :] = np.nan  # A row without any value still has its prediction.
    new["user_id"] = clicks(len(new), seed=1).user_id.astype("Int64").where(new.price.notna())
    new.to_parquet(tmp_path / "new.parquet")
    trained.save(tmp_path / "models")
    Rondo(tmp_path)("ctr infer --model-path models --data-path new.parquet --output p.npy")
    predictions = trained.predict(new[:rows])
    assert predictions.shape == (rows,) and predictions.dtype == np.float32
    assert predictions == pytest.approx(np.load(tmp_path / "p.npy")[:rows], abs=1e-6)


def test_one_row_gives_what_it_does_in_a_table():
    random = np.random.default_rng(0)
    log = clicks(1500).assign(
        size=random.choice([0.1, 0.2, 0.3], 1500).astype(np.float32),
        when=pd.Timestamp("2026-01-01", tz="Asia/Tokyo")
        + pd.to_timedelta(random.integers(10**7, size=1500), "s"),
        day=[datetime.date(2026, 1, 1 + i % 28) for i in range(1500)],
        is_new=random.random(1500) < 0.5,
        tags=[list(random.choice(["a b", "c", 'd"'], i % 3)) for i in range(1500)],
        vector=list(random.normal(size=(1500, 4)).astype(np.float32)),
        count=pd.array([None if i % 4 == 0 else i % 9 for i in range(1500)], "Int64"),
    )
    log = log.assign(
        band=pd.cut(log.price, [0, 5, 20, 1e9]),
        answer=[[True, False, "unknown"][i % 3] for i in range(1500)],
        wait=pd.to_timedelta(random.integers(10**6, size=1500), "s").astype("timedelta64[ms]"),
        code=[10**30 + i % 3 for i in range(1500)],
    )
    numbers = log[["click", "user_id", "price", "size"]]
    for table in (log, log.iloc[:, :-4], numbers, numbers.astype({"size": "Float32"})):
        model = rondo.ctr.train(table, label_column="click", keep_columns=list(table)[1:], **QUICK)
        expected = model.predict(table[:9])
        for i, row in enumerate(table[:9].to_dict("records")):
            row["size"] = table["size"][i]
            for form in (row, table[i : i + 1], [row]):
                assert model.predict(form) == pytest.approx(expected[i : i + 1], abs=1e-6)


def test_a_number_names_a_column_that_is_called_so():
    log = clicks().assign(size=np.arange(4000) % 7).set_axis(range(5), axis=1)
    for table, label in ((log, 0), (log[[1, 2, 3, 4, 0]].set_axis(range(5), axis=1), 4)):
        model = rondo.ctr.train(table, label_column=label, **QUICK)
        predictions = model.predict(table.drop(columns=label))
        assert np.corrcoef(predictions, table[label])[0, 1] > 0.4


def test_columns_in_a_dict_go_together_by_their_indexes(trained):
    new = clicks(20)
    turned = {name: values[::-1] if name == "city" else values for name, values in new.items()}
    for table in (new.to_dict(), turned, pl.from_pandas(new).lazy()):
        assert np.array_equal(trained.predict(table), trained.predict(new))


def test_many_threads_predict_at_once(trained):
    new = clicks(300, seed=2)
    rows = new.to_dict("records")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        # Every other row has its columns in another order.
        turned = [dict(reversed(row.items())) if i % 2 else row for i, row in enumerate(rows)]
        predictions = np.concatenate(list(pool.map(trained.predict, turned * 5)))
    assert predictions == pytest.approx(np.tile(trained.predict(new), 5), abs=1e-6)


def test_classes_quantities_and_several_labels():
    log = clicks().assign(spent=lambda rows: rows.price * 3 + 5 * rows.click)
    model = rondo.ctr.train(log, label_column=["spent", "city"], **QUICK | {"num_passes": 8})
    assert model.outputs == ["spent", "city:Oslo", "city:Pune", "city:São Paulo"]
    predictions = model.predict(log)
    assert np.corrcoef(predictions[:, 0], log.spent)[0, 1] > 0.9
    assert predictions[:, 1:].sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert model.test(log)["targets"].keys() == {"spent", "city"}


def test_a_column_of_mixed_types_is_read_as_in_a_csv_file(tmp_path):
    log = clicks().assign(code=[[7, "x", None, 7.5][i % 4] for i in range(4000)])
    log.to_csv(tmp_path / "log.csv", index=False)
    ours, theirs = (rondo.ctr.train(table, **QUICK) for table in (log, tmp_path / "log.csv"))
    assert np.array_equal(ours.predict(log), theirs.predict(log))


def test_bad_input_raises_the_commands_message(trained, tmp_path):
    log = clicks(100).astype({"price": str})
    log.loc[41, "price"] = "cheap"
    log.to_parquet(tmp_path / "bad.parquet")
    trained.save(tmp_path / "models")
    result = Rondo(tmp_path)("ctr test --model-path models --data-path bad.parquet", code=2)
    message = only_error(result).replace("error: bad.parquet", "<table>")
    with pytest.raises(ValueError) as error:
        trained.test(log)
    assert str(error.value) == message
    with pytest.raises(ValueError, match="<table>: row 42: .*cheap") as error:
        trained.predict(log)
    assert message.startswith(str(error.value))
    with pytest.warns(rondo.RondoWarning, match="1 bad row"):
        assert np.isnan(trained.predict(log, skip_bad_rows=True)).nonzero()[0].tolist() == [41]


@pytest.mark.parametrize(
    "table, flags, kind, message",
    [
        (clicks(), {"batch_size": 0}, ValueError, "--batch-size: '0' is not a whole number"),
        (clicks(), {"batchsize": 5}, TypeError, "did you mean 'batch_size'"),
        (clicks(), {"resume": True}, ValueError, "resume needs the model_output_dir"),
        (clicks(), {"ranks": 0}, ValueError, "ranks: 0"),
        (clicks()[:0], {}, ValueError, "<table>: .*no row"),
        (pd.DataFrame(), {}, ValueError, "<table>: has no column"),
        (clicks().price, {}, ValueError, "is a single column"),
        (np.zeros((5, 2)), {}, TypeError, "not ndarray"),
        ("absent.csv", {}, ValueError, "absent.csv: cannot open"),
    ],
)
def test_mistakes_are_named(table, flags, kind, message):
    with pytest.raises(kind, match=message):
        rondo.ctr.train(table, **flags)


def test_a_missing_or_drifted_column_is_reported(trained):
    with pytest.raises(ValueError, match="price"):
        trained.predict({"user_id": 1, "city": "Oslo"})
    with pytest.warns(rondo.RondoWarning, match="column 'price'") as caught:
        trained.predict(clicks(500).assign(price=np.nan))
    assert caught[0].filename == __file__


def test_a_model_keeps_its_files_whatever_happens_to_the_folder(trained, tmp_path):
    folder, new = tmp_path / "run", clicks(50, seed=3)
    first = rondo.ctr.train(clicks(), model_output_dir=folder, **QUICK)
    first.save(folder)  # It holds this model already.
    loaded = rondo.load(folder)
    rondo.ctr.train(clicks(seed=1), model_output_dir=folder, overwrite=True, **QUICK)
    shutil.rmtree(folder)
    for model in (first, loaded, pickle.loads(pickle.dumps(loaded))):
        assert np.array_equal(model.predict(new), trained.predict(new))


def test_saving_replaces_only_what_it_is_told_to(trained, tmp_path):
    other = rondo.ctr.train(clicks(seed=1), **QUICK | {"num_passes": 3})
    before = saved_bytes(other, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="holds another model"):
        trained.save(tmp_path)
    assert saved_bytes(other, tmp_path) == before
    trained.save(tmp_path, overwrite=True)
    assert saved_bytes(trained, tmp_path) == saved_bytes(trained, tmp_path / "fresh") != before
    assert (tmp_path / "notes.txt").read_text() == "mine"
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/settings.toml").write_text("mine = 1")
    with pytest.raises(ValueError, match="settings.toml"):
        trained.save(tmp_path / "theirs", overwrite=True)
    assert (tmp_path / "theirs/settings.toml").read_text() == "mine = 1"


def test_a_saved_model_resumes_freezes_and_starts_another(trained, tmp_path):
    log, longer = clicks(), QUICK | {"num_passes": 3}
    trained.save(tmp_path / "run")
    resumed = rondo.ctr.train(log, model_output_dir=tmp_path / "run", resume=True, **longer)
    assert np.array_equal(resumed.predict(log), rondo.ctr.train(log, **longer).predict(log))
    trained.freeze(tmp_path / "frozen")
    with pytest.raises(ValueError, match="holds a frozen model"):
        resumed.save(tmp_path / "frozen", overwrite=True)
    rondo.load(tmp_path / "frozen").save(tmp_path / "again")
    assert np.array_equal(rondo.load(tmp_path / "again").predict(log), trained.predict(log))
    warm = rondo.ctr.train(clicks(seed=1), warm_start=trained, learning_rate=0, **QUICK)
    assert np.corrcoef(warm.predict(log), trained.predict(log))[0, 1] > 0.99


def test_a_callback_sees_each_validation_and_ends_the_run():
    seen = []

    def callback(result):
        seen.append(result)
        return result["pass"] == 3

    valid = clicks(seed=1)
    model = rondo.ctr.train(clicks(), valid, callback=callback, verbose=False)
    assert [result["pass"] for result in seen] == [1, 2, 3]
    best = [result for result in seen if result["is_best"]][-1]
    assert model.summary["steps"] == seen[-1]["step"]
    assert model.test(valid)["auc"] == pytest.approx(best["auc"], abs=1e-4)
    with pytest.raises(ZeroDivisionError):
        rondo.ctr.train(clicks(), callback=lambda _: 1 / 0)


def test_a_time_limit_still_gives_a_model():
    with pytest.warns(rondo.RondoWarning, match="max_seconds"):
        model = rondo.ctr.train(clicks(), max_seconds=3, num_passes=10**6, verbose=False)
    assert model.test(clicks())["auc"] > 0.7


def test_keywords_come_from_the_options(tmp_path):
    flags = Rondo(tmp_path)("ctr train --help-all").stdout
    parameters = inspect.signature(rondo.ctr.train).parameters
    for name in ("embedding_size", "sync_every", "warm_start"):
        assert name in parameters and "--" + name.replace("_", "-") in flags
    assert parameters["embedding_size"].default == 10
    assert "The width of a token's embedding. From 1 to 4096." in rondo.ctr.train.__doc__
