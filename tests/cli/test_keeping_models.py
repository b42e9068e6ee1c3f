"""A run's best model is not lost to a failed --overwrite, to --resume, or to overfitting when no
validation data is given."""

import os
import re
import signal

import numpy as np
import pytest
from harness import (
    PROGRAM,
    ROOT,
    SMALL,
    after_shell,
    arguments,
    arrays_of,
    lines_of,
    metadata_of,
    only_error,
)


def run_files(rondo):
    paths = (rondo.folder / "models").glob("[!.]*")
    return {path.name: path.read_bytes() for path in paths}


def scores_in(log):
    return [float(auc) for auc in re.findall(r"VALID.*auc: (\S+)", log)]


@pytest.fixture
def earlier(rondo, data):
    """The files of a finished run in `models`."""
    rondo.train(data / "train.txt", max_steps=20, checkpoint_every=10)
    return run_files(rondo)


def test_overwrite_keeps_the_earlier_run_if_the_new_one_diverges(rondo, data, model, earlier):
    flags = {"overwrite": True, "learning_rate": 1e30, "code": 1}
    rondo.train(data / "train.txt", ranks=2, **flags)
    assert run_files(rondo) == earlier
    log = rondo.train(data / "valid.txt", warm_start=model, sparse_feature_dim=None, **flags).stderr
    assert "VALID --> pass: 0" in log and run_files(rondo) == earlier


@pytest.mark.parametrize("flags", [{}, {"max_steps": 6, "checkpoint_every": 3, "ranks": 2}])
def test_overwrite_keeps_the_earlier_run_if_the_loss_is_huge(rondo, data, earlier, flags):
    words = "ctr train --model lr --sparse-feature-dim 9 --learning-rate 1e4 --overwrite"
    result = rondo(words, train_data_path=data / "train.txt", code=1, **flags)
    assert "has diverged" in only_error(result) and run_files(rondo) == earlier


def test_overwrite_keeps_the_earlier_run_on_a_full_disk(rondo, data, earlier):
    flags = SMALL | {"train_data_path": data / "train.txt", "sparse_feature_dim": 400_000}
    limited = after_shell("ulimit -f 24000", 2)
    rondo.run([*limited, *arguments("ctr train --overwrite --max-steps 1", flags)], code=1)
    assert run_files(rondo) == earlier


def test_overwrite_leaves_only_the_new_run(rondo, data, earlier):
    rondo.train(data / "valid.txt", overwrite=True, max_steps=3)
    files = run_files(rondo)
    assert set(files) == {"checkpoint-000000003.h5", "settings.toml", "train.log", "log.jsonl"}
    for name in ["settings.toml", "train.log", "log.jsonl"]:
        assert b"valid.txt" in files[name] and b"train.txt" not in files[name]


@pytest.mark.parametrize("done", range(3))
def test_an_interrupted_replacement_is_read_as_the_new_run(rondo, data, model, done):
    rondo.train(data / "valid.txt", max_steps=1, model_output_dir="other")
    flipped = [str(1 - int(row[0])) + row[1:] for row in lines_of(data / "train.txt")]
    flags = {"sparse_feature_dim": None, "valid_data_path": data / "valid.txt", "max_steps": 9}
    rondo.train(data / "test.txt", warm_start="other", **flags)
    flags |= {"path": rondo.write("flipped.txt", flipped), "warm_start": model}
    rondo.train(model_output_dir="new", **flags)
    # The process died after it had given `done` of these files their final names.
    names = ["checkpoint-000000000.h5", "settings.toml", "checkpoint-000000009.h5"]
    for i, name in enumerate(names):
        content = (rondo.folder / "new" / name).read_bytes()
        (rondo.folder / "models" / (name if i < done else f"{name}.new")).write_bytes(content)
    assert rondo.frozen("models") == (model / "model.h5").read_bytes()
    rondo.train(resume=True, **flags)
    assert set(run_files(rondo)) == {*names, "train.log", "log.jsonl"}
    assert rondo.frozen("models") == (model / "model.h5").read_bytes()


@pytest.mark.parametrize("launcher", [[], [ROOT / "mpi_scripts/run_local.sh", "-n", "2"]])
def test_ctrl_c_cancels_an_overwrite(rondo, data, earlier, launcher):
    flags = SMALL | {"train_data_path": data / "valid.txt", "max_steps": 10**9}
    words = arguments("ctr train --overwrite", flags)
    command = ["env", "--default-signal=INT", *(launcher or [PROGRAM]), *words]
    with rondo.start_command(command, {"RONDO_PROGRAM": PROGRAM}) as job:
        job.wait_for_log("TRAIN")
        job.process.send_signal(signal.SIGINT)
        assert job.wait() == 75
    assert "still holds the earlier run" in job.log() and run_files(rondo) == earlier


def test_a_run_on_synthetic_data_replaces_only_another_such_run(rondo, earlier):
    assert "synthetic rows" in only_error(rondo.train(None, overwrite=True, code=2))
    assert run_files(rondo) == earlier
    for steps in [2, 1]:
        rondo.train(None, overwrite=True, max_steps=steps, model_output_dir="demo")
    assert [path.name for path in rondo.checkpoints("demo")] == ["checkpoint-000000001.h5"]


@pytest.mark.parametrize("layout", [{}, {"ranks": 2, "sites": 2, "sync_every": 2}])
def test_the_best_pass_survives_a_change_of_validation_rows(rondo, data, layout):
    rondo.write("few.txt", lines_of(data / "train.txt")[:600])
    rows = lines_of(data / "valid.txt")
    flags = layout | {"num_passes": 30, "patience": 0, "resume": True, "learning_rate": 0.01}
    rondo.train("few.txt", valid_data_path=rondo.write("valid.txt", rows[:-1]), **flags)
    assert rondo.summary()["model_step"] < 60
    best = rondo.frozen("models")

    flags |= {"num_passes": 35, "valid_data_path": rondo.write("valid.txt", rows)}
    log = rondo.train("few.txt", **flags).stderr
    assert rondo.frozen("models") == best
    assert f"has auc: {rondo.test('models', 'valid.txt')['auc']:.4f}" in log


def test_a_pass_that_is_validated_again_lowers_the_rate_only_once(rondo, data):
    rows = lines_of(data / "valid.txt")
    flags = {"learning_rate": 0, "plateau_factor": 0.5, "num_passes": 2, "resume": True}
    for count in [800, 799]:
        path = rondo.write("valid.txt", rows[:count])
        log = rondo.train(data / "test.txt", valid_data_path=path, **flags).stderr
        assert "VALID --> pass: 2" in log
        assert metadata_of(rondo.checkpoints()[-1])["training"]["rate_share"] == 0.5


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_run_without_a_length_stops_early_on_held_out_rows(rondo, data, is_sorted):
    rows = lines_of(data / "train.txt")[:1000]
    rondo.write("few.txt", sorted(rows, key=lambda row: row[0]) if is_sorted else rows)
    flags = {"batch_size": 20, "learning_rate": 0.01}
    log = rondo.train("few.txt", **flags).stderr
    assert "holding out 100 rows" in log and "stopping early" in log
    assert rondo.summary()["examples"] == 900 * len(scores_in(log))

    rondo.train("few.txt", num_passes=10, model_output_dir="blind", **flags)
    assert rondo.summary()["examples"] == 10_000
    stopped, blind = (rondo.test(name, data / "test.txt")["loss"] for name in ["models", "blind"])
    assert stopped < 0.7 * blind


def test_a_lucky_score_does_not_keep_a_pass_that_has_learnt_nothing(rondo, data):
    # The labels are noise, so the AUC is luck. Only the click rate of a tenth can be learnt.
    clicks = np.random.default_rng(0).random(3001) < 0.1
    rows = lines_of(data / "train.txt")
    rondo.write("log.txt", [f"{c:d}{row[1:]}" for c, row in zip(clicks, rows, strict=True)])
    # The runs start from a model that expects every other row to be a click.
    rondo.write("even.txt", [f"{i % 2}{row[1:]}" for i, row in enumerate(rows)])
    rondo.train("even.txt", max_steps=1, model_output_dir="even")
    flags = {"warm_start": "even", "sparse_feature_dim": None, "overwrite": True}
    for seed in range(3):
        log = rondo.train("log.txt", batch_size=3000, seed=seed, **flags).stderr
        bests = [float(loss) for loss in re.findall(r"VALID.* loss: (\S+).*best so far", log)]
        assert bests[0] > 0.5 and bests[-1] < 0.36
    log = rondo.train("log.txt", max_steps=1, patience=1, **flags).stderr
    assert "warning: in validation, that model has a higher loss than a constant" in log


def test_the_held_out_rows_depend_on_neither_the_ranks_nor_the_files(rondo, data):
    rows = lines_of(data / "train.txt")
    for rank, part in enumerate([rows[:1], rows[1:1234], rows[1234:]]):
        rondo.write(f"part-{rank}", part)
    flags = {"learning_rate": 0, "overwrite": True, "patience": 1}
    logs = [
        rondo.train(data / "train.txt", **flags).stderr,
        rondo.train(["part-0", "part-1", "part-2"], ranks=2, **flags).stderr,
        rondo.train("part-{rank}", ranks=3, **flags).stderr,
    ]
    assert len({re.search("VALID.*", log)[0] for log in logs}) == 1


def test_a_resume_holds_out_the_same_rows(rondo, data):
    rondo.train(data / "train.txt", patience=0, max_steps=3)
    rondo.train(data / "train.txt", resume=True, num_passes=1)
    assert rondo.summary()["examples"] == 2701 - 600

    rondo.train(data / "train.txt", max_steps=3, overwrite=True)
    log = rondo.train(data / "train.txt", resume=True).stderr
    assert "has trained on all of its rows" in log and rondo.summary()["examples"] == 30_010 - 600


def test_a_log_with_one_click_gets_one_pass(rondo, data):
    rows = sorted(lines_of(data / "train.txt"), key=lambda row: row[0])
    assert "one pass" in rondo.train(rondo.write("log.txt", [*rows[:499], rows[-1]])).stderr
    assert rondo.summary()["examples"] == 500
    error = only_error(rondo.train(rondo.write("log.txt", rows[:499]), overwrite=True, code=2))
    assert "every label is 0" in error


@pytest.mark.parametrize("layout", [{}, {"ranks": 2, "sites": 2, "wan": "auto"}])
def test_a_warm_start_that_only_does_harm_keeps_its_model(rondo, data, model, layout):
    flipped = [str(1 - int(row[0])) + row[1:] for row in lines_of(data / "train.txt")]
    flags = layout | {"warm_start": model, "sparse_feature_dim": None, "resume": True}
    flags |= {"valid_data_path": data / "valid.txt", "keep_checkpoints": 1}
    log = rondo.train(rondo.write("flipped.txt", flipped), max_steps=20, **flags).stderr
    assert scores_in(log)[0] == pytest.approx(
        rondo.test(model, data / "valid.txt")["auc"], abs=1e-4
    )
    rondo.train("flipped.txt", **flags)
    assert rondo.summary()["model_step"] == 0
    assert rondo.frozen("models") == (model / "model.h5").read_bytes()


def test_a_resume_notices_that_two_columns_have_swapped_names(rondo, data):
    names = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
    rows = lines_of(data / "test.txt")
    rondo.train(rondo.write("log.txt", ["\t".join(names) + "\n", *rows]), max_steps=1)
    names[20], names[21] = names[21], names[20]
    rondo.write("log.txt", ["\t".join(names) + "\n", *rows])
    error = only_error(rondo.train("log.txt", max_steps=2, resume=True, code=2))
    assert "the training data's order of columns was the schema's" in error


def test_a_run_does_not_need_its_log_once_it_has_read_it(rondo, data):
    path = rondo.folder / rondo.write("log.txt", lines_of(data / "train.txt"))
    with rondo.start("ctr train --max-steps 1e9", train_data_path=path, **SMALL) as job:
        job.wait_for_log("pass: 1 ")
        path.write_text("")
        passes = int(re.findall(r"pass: (\d+) ", job.log())[-1])
        job.wait_for_log(f"pass: {passes + 3} ")


def test_a_resume_on_other_hosts_uses_each_row_once(rondo):
    # Every row has a token of its own, so a row of the table shows how often it was trained on.
    rows = [f"{i % 2},t{i}\n" for i in range(3000)]
    rondo.write("log.csv", ["label,token\n", *rows])
    columns = '{name = "label", kind = "label"}, {name = "token", kind = "categorical"}'
    rondo.write("schema.toml", [f"min-count = 1\ncolumns = [{columns}]\n"])
    rondo("ctr preprocess --data-path log.csv --schema schema.toml --valid-share 0 --output-dir t")
    words = "ctr train --transform t --model lr --optimizer adagrad --learning-rate 0 --resume"
    words += " --embedding-deviation 0 --batch-size 100 --shuffle-window 700 --ranks-per-host 1"
    for steps, cuts in [(9, [0, 1000, 3000]), (17, [0, 50, 2100, 3000]), (30, [0, 2900, 3000])]:
        os.mkdir(rondo.folder / f"{steps}")
        for host in range(len(cuts) - 1):
            rondo.write(f"{steps}/{host}", ["label,token\n", *rows[cuts[host] : cuts[host + 1]]])
        rondo(words, ranks=len(cuts) - 1, train_data_path=f"{steps}/{{host}}", max_steps=steps)
    assert metadata_of(rondo.checkpoints()[-1])["training"]["step"] == 30
    squares = arrays_of(rondo.checkpoints()[-1])["optimizer/sum_of_squares/embedding"][1:, 0]
    # The bias alone predicts, so a row's gradient depends only on its label.
    assert squares.min() > 0 and len(np.unique(squares)) <= 2
