"""Click models learn, resume exactly, and do not depend on the number of ranks or threads."""

import re

import numpy as np
import pytest
from harness import ROOT, arrays_of, clicks_of, lines_of, measures_memory, metadata_of, only_error


def test_ranks_and_threads_do_not_change_the_model(rondo, data):
    losses, tables = [], []
    for ranks, threads in [(1, 1), (1, 2), (2, 1), (3, 1), (5, 1)]:
        # The 16th step has one example, so most ranks have none.
        rondo.train(data / "train.txt", ranks=ranks, threads=threads, max_steps=20, overwrite=True)
        assert rondo.summary()["examples"] == 3001 + 4 * 200
        losses.append(rondo.summary()["loss"])
        tables.append(arrays_of(rondo.checkpoints()[-1])["model/embedding"])
    assert max(losses) - min(losses) < 1e-4
    assert np.ptp(tables, axis=0).mean() < 1e-5


@pytest.mark.parametrize(
    "ranks, precision, optimizer", [(1, "fp32", "sgd"), (2, "fp32", "adam"), (3, "bf16", "adam")]
)
def test_a_resumed_run_equals_an_uninterrupted_one(rondo, data, ranks, precision, optimizer):
    flags = {"ranks": ranks, "precision": precision, "optimizer": optimizer, "resume": True}
    flags |= {"valid_data_path": data / "valid.txt", "shuffle_window": 1000}
    whole = rondo.train(data / "train.txt", max_steps=40, model_output_dir="whole", **flags)
    for steps in [7, 16, 40]:
        pieces = rondo.train(data / "train.txt", max_steps=steps, **flags)
    assert rondo.summary()["steps"] == 24
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()
    assert re.findall("TRAIN.*", pieces.stderr) == re.findall("TRAIN.*", whole.stderr)[-2:]

    assert "finished already" in rondo.train(data / "train.txt", max_steps=40, **flags).stderr


@measures_memory
def test_each_rank_holds_its_share_of_the_table_even_while_saving_and_loading(rondo, data):
    def peak_mib(rows):
        flags = {"sparse_feature_dim": rows, "model_output_dir": rows, "threads": 1, "resume": True}
        rondo.train(data / "train.txt", ranks=3, max_steps=1, **flags)
        rondo.train(data / "train.txt", ranks=4, max_steps=2, **flags)
        return rondo.summary()["peak_rss_mib"]

    table_mib = 128  # 128 bytes a row, with Adam's moments.
    assert peak_mib(1 << 20) - peak_mib(1009) < table_mib / 4 + 12


@pytest.mark.parametrize("task, before, after", [("ctr", 2, 3), ("gnn", 2, 3), ("ctr", 3, 1)])
def test_a_checkpoint_resumes_on_other_ranks(rondo, jobs, task, before, after):
    def losses(**flags):
        log = rondo(f"{task} train --log-every 1 --resume --summary s.json", **jobs[task], **flags)
        return [float(loss) for loss in re.findall(r"TRAIN.* loss: (\S+)", log.stderr)]

    whole = losses(ranks=before, max_steps=30, model_output_dir="whole")
    last = rondo.summary()["loss"]
    pieces = losses(ranks=before, max_steps=10) + losses(ranks=after, max_steps=30)
    # The log rounds to four decimals, so the last digit may differ.
    assert len(pieces) == 30 and pieces == pytest.approx(whole, abs=1.01e-4)
    assert rondo.summary()["loss"] == pytest.approx(last, abs=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_it_learns_and_infer_reproduces_test(rondo, data, precision):
    rondo.train(data / "train.txt", ranks=2, num_passes=4, precision=precision)
    tested = rondo.test("models", data / "test.txt", ranks=3)
    assert tested["auc"] > 0.66 and tested["examples"] == 1001

    rondo("ctr freeze", ranks=2)
    labels, rows = zip(*(line.split("\t", 1) for line in lines_of(data / "test.txt")), strict=True)
    predictions = rondo.infer("infer_model", rondo.write("bare.txt", rows), ranks=2, batch_size=100)
    assert np.allclose(np.loadtxt(predictions.splitlines()).sum(axis=1), 1)
    p, clicked = clicks_of(predictions), np.array(labels) == "1"
    auc = np.mean(np.sign(p[clicked, None] - p[None, ~clicked]) + 1) / 2
    assert auc == pytest.approx(tested["auc"], abs=2e-5)
    assert -np.log(np.where(clicked, p, 1 - p)).mean() == pytest.approx(tested["loss"], abs=1e-6)


def test_it_stops_early_and_keeps_the_best_pass(rondo, data):
    path = rondo.write("few.txt", lines_of(data / "train.txt")[:600])
    log = rondo.train(path, valid_data_path=data / "valid.txt", num_passes=200).stderr
    scores = [float(auc) for auc in re.findall(r"VALID.*auc: (\S+)", log)]
    assert "stopping early" in log and max(scores) == scores[-3]
    assert rondo.summary()["model_step"] == 3 * (len(scores) - 2)
    assert len(rondo.checkpoints()) <= 3

    rondo("ctr freeze")
    for model in ["models", "infer_model"]:
        assert rondo.test(model, data / "valid.txt")["auc"] == pytest.approx(max(scores), abs=1e-4)


def test_the_log_and_the_summary(rondo, data):
    result = rondo.train(data / "train.txt", ranks=2, threads=1, num_passes=2, log_every=10)
    assert result.stdout == ""
    for fact in ["2 ranks", "1 thread on core", "precision fp32", "read 3,001 rows"]:
        assert fact in result.stderr
    line = r"^TRAIN --> pass: (\d) batch: (\d+) loss: \d\.\d{4} auc: 0\.\d{4}, batch_auc: 0\.\d{4}$"
    logged = [(int(p), int(b)) for p, b in re.findall(line, result.stderr, re.MULTILINE)]
    assert logged == [(1, 10), (1, 16), (2, 4), (2, 14), (2, 16)]
    assert "TRAIN --> pass: 2" in (rondo.folder / "models/train.log").read_text()

    summary = rondo.summary()
    assert (summary["steps"], summary["examples"]) == (32, 6002)
    in_loop = sum(summary["phase_seconds"].values())
    assert summary["examples_per_second"] == pytest.approx(6002 / in_loop)
    assert in_loop < summary["seconds"] and summary["peak_rss_mib"] > 1

    tested = rondo("ctr test", model_path="models", data_path=data / "test.txt", batch_size=5)
    (last,) = tested.stdout.splitlines()
    assert re.fullmatch(r"TEST --> batch: 201 loss: 0\.\d{4} auc: 0\.\d{4}", last)
    assert "TEST --> batch: 100 " in tested.stderr


def test_a_runs_settings_repeat_it(rondo, data):
    rondo.train(data / "train.txt", max_steps=5, seed=3)
    rondo("ctr train", config="models/settings.toml", model_output_dir="again")
    assert rondo.checkpoints("again")[-1].read_bytes() == rondo.checkpoints()[-1].read_bytes()


def test_paddles_settings(rondo, data):
    rondo.train(data / "train.txt", config=ROOT / "configs/paddle.toml", max_steps=1)
    column = metadata_of(rondo.checkpoints()[-1])["transform"]["columns"][2]
    assert column == {"name": "I2", "kind": "numeric", "encoding": "minmax", "min": -3, "max": 600}


def test_without_data_it_learns_the_built_in_sample(rondo):
    assert "built-in synthetic log" in rondo.train(None, num_passes=2).stderr
    assert rondo.summary()["validation_auc"] > 0.7


def test_one_class_has_no_auc(rondo, data, model):
    path = rondo.write("zeros.txt", [row for row in lines_of(data / "valid.txt") if row[0] == "0"])
    assert "auc" not in rondo.test(model, path)
    result = rondo.train(data / "train.txt", valid_data_path=path, code=2)
    assert "every label is 0" in only_error(result)
