"""Files of every released format must keep opening, and meaning the same."""

import json
import shutil

import h5py
import numpy as np
import pytest
from harness import ROOT, arrays_of, clicks_of, lines_of, metadata_of, table_of
from hubs import Meeting

FIXTURES = ROOT / "tests/fixtures"
VERSIONS = sorted(FIXTURES.glob("format-*"))
EXPORTS = sorted(FIXTURES.glob("export-format-*"))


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


@pytest.mark.parametrize("task, name", [("ctr", "format-2"), ("gnn", "graph-format-2")])
def test_a_resume_checks_all_that_an_old_checkpoint_has_fixed(rondo, task, name):
    shutil.copytree(FIXTURES / name, rondo.folder, dirs_exist_ok=True)
    old = metadata_of(rondo.checkpoints()[0])["training"]["fixed_settings"]
    # The graph's checkpoint is older than this option, so it was trained with the default.
    refused = rondo(f"{task} train --config run.toml --resume --embedding-l2 0.1", code=2)
    assert "--embedding-l2 was 0 and is now 0.1" in refused.stderr
    rondo(f"{task} train --config run.toml --resume --max-steps 8")
    assert old.items() <= metadata_of(rondo.checkpoints()[-1])["training"]["fixed_settings"].items()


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


@pytest.mark.parametrize("links", sorted(FIXTURES.glob("graph-format-*/links.txt")))
def test_old_models_of_links_recommend_as_they_did(rondo, links):
    paths = {"graph": links.parent / "graph.h5", "model_path": links.parent / "link_model"}
    actual = rondo("gnn infer --top-k 1", **paths).stdout.split()
    expected = links.read_text().split()
    assert actual[1::3] == expected[1::3]
    assert np.float32(actual[2::3]) == pytest.approx(np.float32(expected[2::3]), abs=1e-6)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("state-format-*")), ids=lambda p: p.name)
@pytest.mark.parametrize(
    "task, name, state",
    [
        ("ctr", "codec", "site/residual"),
        ("ctr", "local-steps", "site/own"),
        ("gnn", "delayed", "halo"),
    ],
)
def test_old_runs_of_approximate_modes_resume_as_they_did(rondo, folder, task, name, state):
    shutil.copytree(folder, rondo.folder, dirs_exist_ok=True)
    stored = arrays_of(rondo.checkpoints(name)[0])
    assert any(array.startswith(f"training/{state}") for array in stored)

    log = rondo(f"{task} train --config {name}/settings.toml --resume", ranks=2).stderr
    assert "resuming after step 5" in log
    assert "have changed" not in log and "afresh" not in log
    weights = arrays_of(rondo.checkpoints(name)[-1])
    for array, expected in arrays_of(folder / f"{name}-step-9/model.h5").items():
        assert weights[array] == pytest.approx(expected, abs=1e-4), array


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("state-format-*/separate")), ids=lambda path: path.parent.name
)
def test_old_separate_sites_and_their_hub_go_on_as_they_did(rondo, folder):
    shutil.copytree(folder, rondo.folder, dirs_exist_ok=True)
    flags = {"train_data_path": folder.parent / "rows.txt", "max_steps": 9, "hidden": 4}
    flags |= {"sparse_feature_dim": 31, "embedding_size": 2, "sync_every": 2, "sync_overlap": 2}
    with Meeting(rondo, "ctr", flags | {"codec": "topk", "top_share": 0.5}) as meeting:
        lima, _ = meeting.start_all()
        meeting.finish()
    assert "resuming after step 5" in lima.log()
    weights = arrays_of(rondo.checkpoints("oslo")[-1])
    for array, expected in arrays_of(folder.parent / "separate-step-9/model.h5").items():
        assert weights[array] == pytest.approx(expected, abs=1e-4), array


@pytest.mark.parametrize(
    "schema", sorted(FIXTURES.glob("format-*/schema.toml")), ids=lambda path: path.parent.name
)
def test_an_old_schema_gives_the_transform_that_it_did(rondo, schema):
    rondo("ctr preprocess", data_path=schema.with_name("rows.txt"), schema=schema, output_dir=".")
    old, new = schema.with_name("transform.h5"), rondo.folder / "transform.h5"
    columns = metadata_of(new)["transform"]["columns"]
    # A list's longest length is no longer a limit, but still the width of a padded row.
    stored = metadata_of(old)["transform"]["columns"]
    if "width" not in stored[-1]:
        columns[-1]["max_values"] = columns[-1].pop("width")
    assert columns == stored
    for name, keys in arrays_of(old).items():
        np.testing.assert_equal(arrays_of(new)[name], keys)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("ranking-format-*")), ids=lambda p: p.name)
def test_old_ranking_models_predict_and_retrain_as_they_did(rondo, folder):
    shutil.copytree(folder, rondo.folder, dirs_exist_ok=True)
    rondo("ctr train --warm-start checkpoint.h5 --train-data-path rows.txt --max-steps 2")
    for model, name in [("checkpoint.h5", "whole"), ("model.h5", "int8"), ("models", "next")]:
        rondo.infer(model, "rows.txt", output="out.npy")
        expected = np.load(folder / f"{name}.npy")
        assert np.load(rondo.folder / "out.npy") == pytest.approx(expected, abs=1e-4), name


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda path: path.name)
def test_rows_are_encoded_as_an_old_onnx_model_expects(rondo, folder):
    rondo("ctr encode", model_path=folder, data_path=folder / "rows.txt", output_dir=".")
    for name in ["ids.npy", "floats.npy"]:
        found, expected = np.load(rondo.folder / name), np.load(folder / name)
        assert found.dtype == expected.dtype and found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda path: path.name)
def test_old_and_new_onnx_models_take_the_same_input(rondo, onnxruntime, folder):
    rondo("ctr freeze --format onnx", model_input_dir=folder)
    inputs = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    expected = clicks_of(rondo.infer(folder, folder / "rows.txt"))
    for path in [folder / "model.onnx", rondo.folder / "infer_model/model.onnx"]:
        clicks = onnxruntime.InferenceSession(path).run(["probability"], inputs)[0][:, 0]
        assert clicks == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda path: path.name)
def test_an_old_summary_keeps_its_keys_and_goes_into_a_report(rondo, folder):
    old = json.loads((folder / "test.json").read_text())
    assert set(old) <= set(rondo.test(folder, folder / "rows.txt", group_column="city"))
    run = FIXTURES / "log-format-1/clicks"
    rondo(f"report {run}", tests=folder / "test.json", output="report.html")
    assert f"{old['auc']:.4f}" in (rondo.folder / "report.html").read_text()


def test_other_tools_read_the_documented_layout(rondo, data, model):
    checkpoint = max((data / "models").glob("*.h5"))
    assert 'DATASET "embedding"' in rondo.run(["h5dump", "-H", checkpoint]).stdout
    full, frozen = arrays_of(checkpoint), arrays_of(model / "model.h5")
    assert full["optimizer/second_moment/embedding"].shape == (1009, 10)
    assert set(frozen) == {name for name in full if name.startswith("model/")}
    assert all(np.array_equal(frozen[name], full[name]) for name in frozen)

    shown = rondo(f"inspect {model}").stdout
    assert "rondo-model, format version 4" in shown and "float32[273,96]" in shown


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
