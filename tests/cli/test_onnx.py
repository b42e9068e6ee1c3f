import random

import numpy as np
import pytest
from harness import Rondo, clicks_of, only_error

MODELS = ["lr", "fm", "dnn", "wide-deep", "deepfm", "dcnv2", "dlrm"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Prepares logs with a bag and a number, with that number as a token, and without the bag."""
    program, dice = Rondo(tmp_path_factory.mktemp("logs")), random.Random(0)
    rows = []
    for _ in range(700):
        tags, price = dice.sample("abcdefg", dice.randint(0, 3)), round(dice.uniform(0, 9), 2)
        click = int(dice.random() < 0.1 + 0.5 * ("a" in tags) + price / 30)
        rows.append(f"{click},{price},{dice.choice(['Oslo', 'Rome', 'Bern'])},{'|'.join(tags)}\n")
    program.write("log.csv", ["click,price,city,tags\n", *rows])
    for name, flags in {
        "numbers": "--numeric-encoding log1p",
        "bag": "--numeric-encoding quantiles",
        "tokens": "--numeric-encoding quantiles --ignore-columns tags",
    }.items():
        program(f"ctr preprocess --data-path log.csv {flags}", output_dir=name)
    return program.folder


@pytest.mark.parametrize(
    "name, kind", [*((name, "numbers") for name in MODELS), ("deepfm", "bag"), ("dlrm", "tokens")]
)
def test_onnx_runtime_predicts_as_rondo_does(rondo, onnxruntime, logs, name, kind):
    flags = {"transform": logs / kind, "sparse_feature_dim": None, "learning_rate": 0.03}
    flags |= {"hidden": None} if name in ["lr", "fm"] else {"batch_norm": name[0] == "d" or None}
    rondo.train(logs / kind / "train.txt", model=name, num_passes=3, **flags)
    rondo("ctr freeze --format onnx")
    paths = {"model_path": "infer_model", "data_path": logs / "log.csv", "output_dir": "encoded"}
    rondo("ctr encode", ranks=3 if kind == "bag" else 1, **paths)

    session = onnxruntime.InferenceSession(rondo.folder / "infer_model/model.onnx")
    inputs = {path.stem: np.load(path) for path in (rondo.folder / "encoded").iterdir()}
    assert set(inputs) == {port.name for port in session.get_inputs()}
    names = session.get_modelmeta().custom_metadata_map
    assert names["numbers"] == ('["price"]' if kind == "numbers" else "[]")
    assert names["fields"].startswith('["city"')
    expected = clicks_of(rondo.infer("infer_model", logs / "log.csv"))
    assert expected.std() > 0.01
    assert session.run(None, inputs)[0][:, 0] == pytest.approx(expected, abs=1e-5)


def test_a_graph_model_has_no_export(rondo, jobs):
    rondo("gnn train --max-steps 1", **jobs["gnn"])
    assert "not a click model" in only_error(
        rondo("ctr freeze --format onnx --model-output-dir g", code=2)
    )
