"""The click models and their options. tests/ctr compares their arithmetic with PyTorch."""

import json
import re

import numpy as np
import pytest
from harness import ROOT, SMALL, arrays_of, clicks_of, lines_of, only_error

# These flags combine all features whose results must not depend on the number of ranks.
REGULARIZED = {
    "model": "dcnv2",
    "cross_layers": 1,
    "batch_norm": True,
    "dropout": 0.2,
    "clip_norm": 0.1,
    "table_update": "whole",
    "embedding_l2": 1e-3,
    "warmup_steps": 5,
    "optimizer": "adagrad",
}


def weights_of(checkpoint):
    return {
        name: array for name, array in arrays_of(checkpoint).items() if name.startswith("model/")
    }


@pytest.mark.parametrize("name", ["lr", "fm", "wide-deep", "deepfm", "dcnv2", "dlrm"])
def test_each_model_learns_in_bf16(rondo, data, name):
    flags = {"hidden": None} if name in ["lr", "fm"] else {}
    rondo.train(
        data / "train.txt", model=name, num_passes=4, precision="bf16", learning_rate=0.01, **flags
    )
    assert rondo.test("models", data / "test.txt")["auc"] > 0.64


def test_dropout_batch_norm_and_clipping_do_not_depend_on_ranks_threads_or_sites(rondo, data):
    results = []
    for layout in [{"threads": 2}, {"ranks": 2}, {"ranks": 5}, {"ranks": 3, "sites": 2}]:
        # The 16th step has one example, so most ranks have none.
        flags = REGULARIZED | {"threads": 1, "optimizer": "sgd", "learning_rate": 1} | layout
        rondo.train(data / "train.txt", max_steps=20, overwrite=True, **flags)
        results.append(weights_of(rondo.checkpoints()[-1]))
    assert np.abs(results[0]["model/hidden1/norm/mean"]).max() > 0.01
    for other in results[1:]:
        for name, array in results[0].items():
            assert other[name] == pytest.approx(array, abs=1e-4), name


def test_dropout_acts_in_training_alone(rondo, data):
    def first_loss(rate):
        rondo.train(data / "train.txt", max_steps=1, learning_rate=0, dropout=rate, overwrite=True)
        return rondo.summary()["loss"], rondo.infer("models", data / "valid.txt")

    (plain, predictions), (dropped, same) = first_loss(0), first_loss(0.5)
    assert plain != dropped and predictions == same


@pytest.mark.parametrize(
    "more", [{"precision": "bf16"}, {"sites": 2, "sync_every": 3, "table_update": None}]
)
def test_a_run_with_a_schedule_resumes_bit_for_bit(rondo, data, more):
    flags = REGULARIZED | {"ranks": 2, "resume": True, "valid_data_path": data / "valid.txt"}
    flags |= {"plateau_factor": 0.5, "learning_rate": 0.3, "batch_size": 500, "clip_norm": 9} | more
    whole = rondo.train(data / "train.txt", max_steps=70, model_output_dir="whole", **flags)
    assert "the learning rate drops to 0.15" in whole.stderr
    for steps in [3, 63, 70]:
        rondo.train(data / "train.txt", max_steps=steps, **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()


def test_the_rate_warms_up_and_drops_after_each_pass_that_is_no_better(rondo, data):
    flags = {"valid_data_path": data / "valid.txt", "batch_size": 1001, "log_every": 1}
    # So small a rate changes no weight, and so no pass beats the first.
    flags |= {"learning_rate": 1e-30, "warmup_steps": 4, "plateau_factor": 0.1, "patience": 3}
    rondo.train(data / "train.txt", **flags)
    events = map(json.loads, lines_of(rondo.folder / "models/log.jsonl"))
    rates = [event["learning_rate"] * 1e30 for event in events if event["event"] == "step"]
    assert rates == pytest.approx([0.25, 0.5, 0.75, 1, 1, 1, *[0.1] * 3, *[0.01] * 3])

    rondo.train(data / "train.txt", resume=True, no_eval=True, max_steps=13, batch_size=1001)
    events = map(json.loads, lines_of(rondo.folder / "models/log.jsonl"))
    assert [e for e in events if e["event"] == "step"][-1]["learning_rate"] == pytest.approx(3e-6)


def test_running_statistics_take_no_outer_step_between_sites(rondo, data):
    flags = {"batch_norm": True, "learning_rate": 0, "max_steps": 15, "overwrite": True}
    variances = []
    for more in [
        {},
        {
            "ranks": 2,
            "sites": 2,
            "sync_every": 8,
            "sync_overlap": 0,
            "outer_step": "nesterov",
            "codec": "topk",
        },
    ]:
        rondo.train(data / "train.txt", **flags, **more)
        variances.append(arrays_of(rondo.checkpoints()[-1])["model/hidden1/norm/variance"])
    assert variances[1] == pytest.approx(variances[0], rel=0.01)


def test_the_whole_table_decays_and_otherwise_only_what_is_used(rondo, data):
    def table(**flags):
        flags |= {"optimizer": "sgd", "sparse_feature_dim": 5000, "overwrite": True}
        rondo.train(data / "train.txt", max_steps=1, **flags)
        return arrays_of(rondo.checkpoints()[-1])["model/embedding"]

    first = table(learning_rate=0, embedding_deviation=2)
    assert first.std() == pytest.approx(2, rel=0.02)
    flags = {"learning_rate": 0.5, "embedding_l2": 0.2, "embedding_deviation": 2}
    touched, whole = table(**flags), table(table_update="whole", **flags)
    is_used = (touched != first).any(axis=1)
    assert 100 < is_used.sum() < 300
    assert whole[is_used] == pytest.approx(touched[is_used], abs=1e-6)
    assert whole[~is_used] == pytest.approx(0.9 * first[~is_used], rel=1e-6)


def test_a_warm_start_predicts_as_yesterday_and_then_learns_new_tokens(rondo, data):
    rondo("ctr generate --max-tokens 14 --seed 7 --rows 3000 --output today.txt")
    rondo("ctr preprocess", data_path=data / "train.txt", output_dir="monday")
    rondo("ctr preprocess", data_path="today.txt", output_dir="tuesday")
    flags = {"model": "deepfm", "batch_norm": None, "sparse_feature_dim": None, "num_passes": 3}
    rondo.train("monday/train.txt", transform="monday", model_output_dir="old", **flags)
    before = clicks_of(rondo.infer("old", "tuesday/valid.txt"))

    def start(**flags):
        paths = {"train_data_path": "tuesday/train.txt", "warm_start": "old", "batch_size": 200}
        return rondo("ctr train --overwrite --precision fp32", **paths | flags)

    start(transform="tuesday", learning_rate=0, max_steps=1, ranks=3)
    assert clicks_of(rondo.infer("models", "tuesday/valid.txt")) == pytest.approx(before, abs=1e-6)
    rows = [
        len(arrays_of(rondo.checkpoints(name)[-1])["model/embedding"]) for name in ["old", "models"]
    ]
    assert rows[1] > rows[0] + 100
    start(transform="tuesday", num_passes=2)
    assert (
        rondo.test("models", "tuesday/valid.txt")["loss"]
        < rondo.test("old", "tuesday/valid.txt")["loss"]
    )

    assert "--hidden does not fit" in only_error(start(hidden=5, code=2))
    assert "would replace the model" in only_error(start(model_output_dir="old", code=2))
    assert clicks_of(rondo.infer("old", "tuesday/valid.txt")).tolist() == before.tolist()


def test_a_warm_start_resumes(rondo, data, model):
    flags = {"warm_start": model, "sparse_feature_dim": None, "resume": True}
    rondo.train(data / "train.txt", max_steps=9, model_output_dir="whole", **flags)
    for steps in [4, 9]:
        rondo.train(data / "train.txt", max_steps=steps, **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--model lr --hidden 8", "--hidden has no effect with --model lr"),
        ("--model fm --dropout 0.1", "--dropout has no effect"),
        ("--cross-layers 2", "--cross-layers has no effect with --model dnn"),
        ("--no-eval --plateau-factor 0.1", "without validation"),
        ("--sites 2 --sync-every 4 --table-update whole", "changes every row"),
    ],
)
def test_options_that_do_not_fit_are_refused(rondo, flags, cause):
    assert cause in only_error(rondo(f"ctr train {flags}", code=2))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/[bs]*-d[ec]*.toml")), ids=lambda path: path.stem
)
def test_the_recipes_run(rondo, data, path):
    rondo(
        "ctr preprocess",
        config=ROOT / "configs/bars-preprocess.toml",
        data_path=data / "valid.txt",
        output_dir=".",
    )
    flags = {"train_data_path": "train.txt", "valid_data_path": "valid.txt", "transform": "."}
    log = rondo("ctr train", config=path, hidden=SMALL["hidden"], max_steps=1, **flags).stderr
    assert re.search(f"model {path.stem.split('-')[-1]}:", log) and "VALID" in log


def test_weight_decay_shrinks_weights_and_leaves_running_statistics_alone(rondo, data):
    flags = {"batch_norm": True, "optimizer": "sgd", "max_steps": 1, "overwrite": True}
    runs = []
    for rate, decay in [(0, 0), (0.1, 0), (0.1, 2)]:
        rondo.train(data / "train.txt", learning_rate=rate, weight_decay=decay, ranks=2, **flags)
        runs.append(weights_of(rondo.checkpoints()[-1]))
    start, plain, decayed = runs
    for name in set(start) - {"model/embedding"}:
        share = 0 if name.endswith(("/mean", "/variance")) else 0.2
        assert decayed[name] == pytest.approx(plain[name] - share * start[name], abs=1e-6), name


def test_the_embedding_options_work_for_graphs_too(rondo, jobs):
    def embeddings(**flags):
        rondo("gnn train --max-steps 1 --optimizer sgd --overwrite", **jobs["gnn"], **flags)
        return weights_of(rondo.checkpoints()[-1])["model/embedding/type0"]

    start = embeddings(learning_rate=0, embedding_deviation=0.5)
    assert start.std() == pytest.approx(0.5, rel=0.05)
    flags = {"learning_rate": 0.1, "embedding_deviation": 0.5}
    decayed = embeddings(embedding_l2=2, table_update="whole", **flags)
    assert decayed == pytest.approx(embeddings(**flags) - 0.2 * start, abs=1e-6)
