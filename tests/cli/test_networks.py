"""Network files, histories, and what every ranking model must guarantee."""

from pathlib import Path

import numpy as np
import pytest
from harness import PROGRAM, ROOT, arrays_of, only_error
from ranking import MODELS, flags_for, make_log, save

SCORE = Path(PROGRAM).parent / "tests/score_example"


def weights_of(rondo, folder="models"):
    arrays = arrays_of(rondo.checkpoints(folder)[-1])
    return {name: array for name, array in arrays.items() if name.startswith("model/")}


@pytest.mark.parametrize("model", MODELS)
def test_ranks_sites_and_resuming_do_not_change_the_model(rondo, model):
    # The last step of a pass has one example, so most ranks have none.
    flags = flags_for(model, rondo.folder, rows=601) | {"dropout": 0.2, "threads": 1}
    flags |= {"optimizer": "sgd", "learning_rate": 0.05, "resume": True}
    rondo("ctr train --max-steps 10 --model-output-dir whole", **flags)
    rondo("ctr train --max-steps 4", ranks=3, sites=2, **flags)
    rondo("ctr train --max-steps 10", ranks=2, **flags)
    whole, parts = weights_of(rondo, "whole"), weights_of(rondo)
    for name, array in whole.items():
        assert parts[name] == pytest.approx(array, abs=2e-5), name


@pytest.mark.parametrize("model, quantize", [*((name, None) for name in MODELS), ("mmoe", "int8")])
def test_infer_the_scorer_and_onnx_agree(rondo, onnxruntime, model, quantize):
    flags = flags_for(model, rondo.folder) | {"learning_rate": 0.03, "precision": "bf16"}
    rondo("ctr train --max-steps 40", **flags)
    rondo("ctr freeze --format onnx", quantize=quantize)
    rows = make_log(300, seed=1, items=range(35))
    rows["seen"][0] = "|".join(f"i{i % 30}" for i in range(130))
    path = save(rondo.folder / "new.csv", rows, labels=[])
    rondo.infer("infer_model", path, output="out.npy")
    expected = np.load(rondo.folder / "out.npy").reshape(300, -1)
    assert expected.std(axis=0).min() > 0.003

    scored = rondo.run([SCORE, "infer_model", "--header"], input=path.read_text()).stdout
    assert np.loadtxt(scored.splitlines(), ndmin=2) == pytest.approx(expected, rel=1e-6, abs=1e-5)
    rondo("ctr encode --model-path infer_model --output-dir encoded", data_path=path)
    inputs = {file.stem: np.load(file) for file in (rondo.folder / "encoded").iterdir()}
    session = onnxruntime.InferenceSession(rondo.folder / "infer_model/model.onnx")
    # Only a history has slots for as many values as `infer` takes of the first row.
    first = 0 if "sequence_column" in flags else 1
    assert session.run(None, inputs)[0][first:] == pytest.approx(
        expected[first:], rel=1e-6, abs=1e-5
    )


def test_a_quantised_table_is_small_and_nearly_as_good(rondo, data):
    rondo.train(data / "train.txt", model="deepfm", num_passes=4, sparse_feature_dim=30_001)
    rondo("ctr freeze --model-output-dir small --quantize int8")
    whole, small = weights_of(rondo), arrays_of(rondo.folder / "small/model.h5")
    codes, scales = (small[f"quantized/embedding/{name}"] for name in ["codes", "scales"])
    assert "model/embedding" not in small
    assert codes.nbytes + scales.nbytes < 0.3 * whole["model/embedding"].nbytes
    steps = scales.repeat(32, axis=0)[: len(codes)]
    assert (abs((codes - 128.0) * steps - whole["model/embedding"]) <= 0.5001 * steps).all()
    before, after = (rondo.test(name, data / "test.txt", ranks=2) for name in ["models", "small"])
    assert after["auc"] == pytest.approx(before["auc"], abs=5e-4)

    rondo.train(
        data / "valid.txt",
        warm_start="small",
        sparse_feature_dim=None,
        max_steps=1,
        model_output_dir="next",
    )
    rondo("ctr freeze")
    refused = rondo("ctr freeze --model-input-dir infer_model --quantize int8", code=2)
    assert "would replace the model that it reads" in only_error(refused)


def test_a_history_finds_the_item_among_its_newest_values(rondo):
    def write(name, rows, seed, older=()):
        random = np.random.default_rng(seed)
        seen, is_seen = random.integers(40, size=(rows, 4)), random.random(rows) < 0.3
        item = np.where(
            is_seen,
            seen[np.arange(rows), random.integers(4, size=rows)],
            random.integers(40, size=rows),
        )
        click = random.random(rows) < np.where((seen == item[:, None]).any(axis=1), 0.9, 0.1)
        history = [str([*older, *row]) for row in seen.tolist()]
        return save(
            rondo.folder / name, {"click": click.astype(int), "item": item, "seen": history}
        )

    log = rondo(
        "ctr train --sequence-column seen=item", train_data_path=write("log.csv", 12_000, 0)
    )
    assert "--model din" in log.stderr
    assert rondo.test("models", write("later.csv", 2000, 1))["auc"] > 0.86
    assert len(weights_of(rondo)["model/embedding"]) == 40 + 2

    schema = rondo.folder / "models/schema.toml"
    schema.write_text(schema.read_text().replace('of = "item" }', 'of = "item", max-values = 4 }'))
    rondo("ctr train --train-data-path log.csv --max-steps 50 --overwrite", schema=schema)
    longer = rondo("ctr infer --model-path models", data_path=write("longer.csv", 2000, 1, [7, 8]))
    assert longer.stdout == rondo.infer("models", "later.csv") and "warning" not in longer.stderr


@pytest.mark.parametrize("model", ["deepfm", "dlrm", "finalmlp", "dcnv3", "ple", "esmm"])
def test_a_printed_model_trains_as_the_built_in_one(rondo, model):
    flags = flags_for(model if model in MODELS else "finalmlp", rondo.folder) | {"model": model}
    flags |= {"max_steps": 3}
    rondo("ctr train --model-output-dir built_in", **flags)
    names = ["model", "embedding_size", "hidden", "cross_layers", "batch_norm"]
    sizes = {name: flags.pop(name, None) for name in names}
    rondo("ctr network --output net.toml", **sizes)
    assert "is not replaced" in only_error(rondo("ctr network --output net.toml", code=2))
    rondo("ctr train --network net.toml", **flags)
    np.testing.assert_equal(weights_of(rondo), weights_of(rondo, "built_in"))
    assert (
        rondo("ctr network --model-path models").stdout == (rondo.folder / "net.toml").read_text()
    )


NETWORK = """operations = [
  { name = "fields", op = "embed", width = "embedding-size" },
  { name = "user", op = "select", inputs = ["fields"], columns = ["user"] },
  { name = "item", op = "select", inputs = ["fields"], columns = ["item"] },
  { name = "both", op = "multiply", inputs = ["user", "item"] },
  { name = "all", op = "concat", inputs = ["fields", "both"] },
  { name = "deep", op = "mlp", inputs = ["all"], widths = [16, 8] },
  { name = "out", op = "logit", inputs = ["deep"] },
  { name = "wide", op = "first_order" },
  { name = "sum", op = "add", inputs = ["out", "wide"] },
]
"""


def test_an_own_network_learns_resumes_without_its_file_and_warm_starts(rondo):
    path = save(rondo.folder / "log.csv", make_log(4000), ["click"])
    rondo.write("net.toml", NETWORK)
    rondo("ctr train --network net.toml --embedding-size 4 --max-steps 5", train_data_path=path)
    rondo.write("net.toml", NETWORK.replace("16", "17"))
    refused = rondo("ctr train --resume --network net.toml", train_data_path=path, code=2)
    assert "cannot resume: --network was" in only_error(refused)
    rondo("ctr train --resume --max-steps 500", train_data_path=path)
    assert weights_of(rondo)["model/deep/layer1/weight"].shape == (5 * 4, 16)
    rondo("ctr train --warm-start models --model-output-dir next", train_data_path=path)
    assert rondo.test("next", save(rondo.folder / "later.csv", make_log(1000, 1)))["auc"] > 0.75


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (
            '["user", "item"]',
            '["user", "fields"]',
            "5: operation 'both' ('multiply'): it needs inputs of one shape; "
            "'user' is [rows × 10], 'fields' is [rows × 40]",
        ),
        (
            '["out", "wide"]',
            '["deep", "wide"]',
            "10: operation 'sum' ('add'): it needs inputs of one shape; "
            "'deep/layer2' is [rows × 8], 'wide' is 1 logit",
        ),
        ('"multiply"', '"times"', "5: operation 'both' ('times'): this Rondo has no operation"),
        ('columns = ["item"]', 'columns = ["itm"]', "4: operation 'item' ('select'): no column"),
        ('["all"]', '["al"]', "7: operation 'deep/layer1' ('dense'): no operation before it is"),
        ("[16, 8]", "[16, 0]", "7: operation 'deep/layer2' ('dense'): it needs `width` from 1"),
        ("[16, 8]", "[16, 8.5]", "7: operation 'deep': 'widths' takes whole numbers"),
        ('["deep"] }', '["deep"], dropout = 0.2 }', "8: operation 'out': dropout is true or false"),
        (
            '["deep"] }',
            '["deep"], target = 2 }',
            "8: operation 'out' ('logit'): the table has only",
        ),
        (
            '["fields", "both"]',
            '["fields", "user"]',
            "5: operation 'both' ('multiply'): nothing uses",
        ),
        ('name = "wide"', 'name = "../wide"', "9: an operation needs a name"),
        ('"first_order" },', '"first_order" }', "10: "),
        ("operations", "layers", "1: 'layers' is no key of a network"),
    ],
)
def test_a_mistake_names_its_line_its_operation_and_the_shapes(rondo, old, new, cause):
    path = save(rondo.folder / "log.csv", make_log(200), ["click"])
    rondo.write("net.toml", NETWORK.replace(old, new))
    refused = rondo("ctr train --network net.toml", train_data_path=path, code=2)
    assert f"net.toml:{cause}" in only_error(refused)


def test_a_mistake_ends_all_ranks_with_one_message(rondo):
    path = save(rondo.folder / "log.csv", make_log(200), ["click"])
    rondo.write("net.toml", NETWORK)
    for flags, cause in [
        ({"network": "net.toml", "hidden": 8}, "--hidden has no effect, since net.toml does not"),
        ({"model": "din"}, "the table has no history; name one with --sequence-column"),
        ({"sequence_column": "seen"}, "takes HISTORY=COLUMN"),
    ]:
        assert cause in only_error(
            rondo("ctr train", train_data_path=path, ranks=2, code=2, **flags)
        )


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/frappe-*")), ids=lambda path: path.stem)
def test_the_frappe_recipes_run(rondo, path):
    for folder in ["configs", "datasets"]:
        (rondo.folder / folder).symlink_to(ROOT / folder)
    names = "label user item daytime weekday isweekend homework cost weather country city".split()
    values = np.random.default_rng(0).integers(2, size=(len(names), 300))
    log = save(rondo.folder / "log.csv", dict(zip(names, values, strict=True)))
    flags = {"train_data_path": log, "valid_data_path": log, "max_steps": 1}
    assert "VALID" in rondo("ctr train", config=path, **flags).stderr
