"""Files of every released format must keep opening, and meaning the same."""

import shutil

import h5py
import numpy as np
import pytest
from harness import ROOT, arrays_of, clicks_of, lines_of, table_of

FIXTURES = ROOT / "tests/fixtures"
VERSIONS = sorted(FIXTURES.glob("format-*"))


def test_each_format_that_is_written_has_a_fixture(rondo, data, model):
    def kind(path):
        with h5py.File(path) as file:
            return file.attrs["format"], file.attrs["format_version"]

    rondo("ctr preprocess", data_path=data / "valid.txt", output_dir=".")
    rondo("gnn generate --nodes 9 --edges 9", output="graph.h5")
    rondo("gnn partition --graph graph.h5 --parts 2 --output .")
    written = [*rondo.folder.glob("*.h5"), model / "model.h5", *(data / "models").glob("*.h5")]
    assert set(map(kind, written)) <= set(map(kind, FIXTURES.rglob("*.h5")))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize("name", ["hashed", "vocabulary"])
def test_old_models_predict_as_they_did(rondo, folder, name):
    expected = clicks_of((folder / name / "predictions.txt").read_text())
    rows = next(path for path in [folder / name / "rows.txt", folder / "rows.txt"] if path.exists())
    predictions = rondo.infer(folder / name / "model.h5", rows)
    assert clicks_of(predictions) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda path: path.name)
def test_an_old_run_resumes_as_it_did(rondo, folder):
    shutil.copytree(folder, rondo.folder, dirs_exist_ok=True)
    log = rondo("ctr train --config run.toml --resume --max-steps 8", ranks=2).stderr
    assert "resuming after step 5" in log
    expected = clicks_of((folder / "resumed_predictions.txt").read_text())
    predictions = rondo.infer("models/checkpoint-000000008.h5", "rows.txt")
    assert clicks_of(predictions) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("graph-format-*")), ids=lambda p: p.name)
def test_old_graphs_and_their_models_predict_and_resume_as_they_did(rondo, folder):
    shutil.copytree(folder, rondo.folder, dirs_exist_ok=True)
    log = rondo("gnn train --config run.toml --resume --max-steps 5", ranks=2).stderr
    assert "resuming after step 2" in log
    for model, name in [
        ("infer_model", "probabilities.txt"),
        ("models/checkpoint-000000005.h5", "resumed_probabilities.txt"),
    ]:
        text = rondo("gnn infer --graph graph.h5 --print probabilities", model_path=model).stdout
        ids, values = table_of(text, header=True)
        expected_ids, expected = table_of((folder / name).read_text(), header=True)
        assert ids == expected_ids and values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("graph-format-*")), ids=lambda p: p.name)
def test_old_partitions_predict_as_their_graph_did(rondo, folder):
    words = "gnn infer --print probabilities --ranks-per-host 1"
    text = rondo(words, graph=folder / "parts", model_path=folder / "infer_model", ranks=2).stdout
    ids, values = table_of(text, header=True)
    expected_ids, expected = table_of((folder / "probabilities.txt").read_text(), header=True)
    assert ids == expected_ids and values == pytest.approx(expected, abs=1e-5)


def test_other_tools_read_the_documented_layout(rondo, data, model):
    checkpoint = max((data / "models").glob("*.h5"))
    assert 'DATASET "embedding"' in rondo.run(["h5dump", "-H", checkpoint]).stdout
    full, frozen = arrays_of(checkpoint), arrays_of(model / "model.h5")
    assert full["optimizer/second_moment/embedding"].shape == (1009, 10)
    assert set(frozen) == {name for name in full if name.startswith("model/")}
    assert all(np.array_equal(frozen[name], full[name]) for name in frozen)

    shown = rondo(f"inspect {model}").stdout
    assert "rondo-model, format version 2" in shown and "float32[273,96]" in shown


def test_numpy_computes_the_same_from_the_stored_weights(rondo, data):
    # With a table of one row, no hash is needed.
    rondo.train(data / "train.txt", sparse_feature_dim=1, max_steps=5)
    weights = arrays_of(rondo.checkpoints()[-1])
    rows = lines_of(data / "test.txt")
    numbers = np.array([[float(cell or 0) for cell in row.split("\t")[1:14]] for row in rows])
    x = np.hstack([np.tile(weights["model/embedding"], (len(rows), 26)), np.log1p(numbers)])
    for layer in ["hidden1", "hidden2", "output"]:
        z = x @ weights[f"model/{layer}/weight"] + weights[f"model/{layer}/bias"]
        x = np.maximum(z, 0)
    predictions = clicks_of(rondo.infer("models", data / "test.txt"))
    assert predictions == pytest.approx(1 / (1 + np.exp(-z[:, 0])), abs=1e-6)
