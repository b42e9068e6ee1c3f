"""Damaged checkpoints, full disks, diverged runs and resumes that must be refused."""

import os
import signal
from functools import partial

import h5py
import pytest
from harness import (
    SMALL,
    after_shell,
    arguments,
    command_line,
    lines_of,
    only_error,
    preloading,
    step_of,
    wait_for,
)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def change_a_weight(path):
    with h5py.File(path, "r+") as file:
        file["model/hidden1/weight"][3, 4] += 1


def drop_an_array(path):
    with h5py.File(path, "r+") as file:
        del file["optimizer/first_moment/embedding"]


def change_the_step(path):
    with h5py.File(path, "r+") as file:
        file.attrs.modify("metadata", file.attrs["metadata"].replace(b'"step":4', b'"step":5'))


@pytest.mark.parametrize("damage", [truncate, change_a_weight, drop_an_array, change_the_step])
def test_a_damaged_checkpoint_is_never_used(rondo, data, damage):
    rondo.train(data / "train.txt", max_steps=4, checkpoint_every=2)
    good, newest = rondo.checkpoints()
    damage(newest)
    for result in [
        rondo("ctr test", model_path="models", data_path=data / "test.txt", code=2),
        rondo("ctr freeze", code=2),
        rondo("inspect models", code=2),
    ]:
        assert f"{newest.name}: the file is damaged" in only_error(result)
    assert good.name in only_error(rondo("ctr freeze", code=2))
    assert "verified" in rondo(f"inspect models/{good.name}").stdout
    log = rondo.train(data / "train.txt", ranks=2, resume=True, max_steps=3).stderr
    assert f"warning: models/{newest.name}: the file is damaged" in log and "after step 2" in log


@pytest.mark.parametrize(
    "flags, cause",
    [
        ({"embedding_size": 8}, "--embedding-size was 10 and is now 8"),
        ({"hidden": "96"}, "--hidden was 96,80 and is now 96"),
        ({"sparse_feature_dim": 1010}, "was 1009 and is now 1010"),
        ({"batch_size": 100}, "--batch-size was 200"),
        ({"path": "valid.txt"}, "the training data was 3001 rows"),
        ({"resume": None}, "pass --resume to continue it"),
    ],
)
def test_another_run_cannot_continue_this_one(rondo, data, flags, cause):
    rondo.train(data / "train.txt", max_steps=2)
    before = {path: path.read_bytes() for path in (rondo.folder / "models").iterdir()}
    flags = {"resume": True, "path": "train.txt"} | flags
    assert cause in only_error(rondo.train(data / flags.pop("path"), ranks=2, code=2, **flags))
    assert {path: path.read_bytes() for path in (rondo.folder / "models").iterdir()} == before


def test_a_resume_with_another_model_names_that_and_not_its_layers(rondo):
    rondo("ctr train --model dnn --hidden 8 --max-steps 1 --no-eval")
    result = rondo("ctr train --model lr --max-steps 2 --no-eval --resume", code=2)
    assert "--model was dnn and is now lr" in only_error(result)


def test_a_resume_does_not_lose_the_best_pass_unasked(rondo, data):
    rondo.train(data / "train.txt", valid_data_path=data / "valid.txt", num_passes=1)
    assert "pass --no-eval" in only_error(rondo.train(data / "train.txt", resume=True, code=2))
    rondo.train(data / "train.txt", resume=True, no_eval=True, max_steps=17)
    assert rondo.summary()["model_step"] == 17


def test_the_same_rows_in_another_order_are_other_data(rondo, data):
    paths = [data / "valid.txt", data / "test.txt"]
    rondo.train(paths, max_steps=2)
    assert "the training data was" in only_error(rondo.train(paths[::-1], resume=True, code=2))


def test_a_diverged_run_keeps_its_last_good_checkpoint(rondo, data):
    # DeepFM's pairwise term overflows on any processor, whereas a ReLU may turn NaN into 0.
    train = partial(rondo.train, data / "train.txt", model="deepfm")
    train(max_steps=3)
    result = train(ranks=3, resume=True, learning_rate=1e30, code=1)
    assert "the loss is not finite at step 5" in only_error(result)
    assert [path.name for path in rondo.checkpoints()] == ["checkpoint-000000003.h5"]


def test_a_run_says_that_it_has_diverged_even_if_its_loss_is_finite(rondo, data):
    result = rondo.train(
        data / "train.txt", model="lr", hidden=None, max_steps=5, learning_rate=1e6
    )
    assert "warning: that model has diverged" in result.stderr


def test_a_full_disk_keeps_the_last_good_checkpoint(rondo, data):
    flags = SMALL | {"train_data_path": data / "train.txt", "sparse_feature_dim": 400_000}
    rondo("ctr train", max_steps=1, **flags)
    before = sorted(os.listdir(rondo.folder / "models"))
    # The limit is half of a checkpoint, which still leaves room for MPI's own files.
    limited = after_shell("ulimit -f 24000", 2)
    command = [*limited, *arguments("ctr train --resume --max-steps 2", flags)]
    assert "checkpoint-000000002.h5: cannot write" in only_error(rondo.run(command, code=1))
    assert sorted(os.listdir(rondo.folder / "models")) == before
    rondo("inspect models")


def test_an_output_that_cannot_be_written(rondo, data, model):
    flags = {"model_path": model, "data_path": data / "test.txt", "ranks": 2}
    assert "No space left" in only_error(rondo("ctr infer", output="/dev/full", code=1, **flags))
    for output in [data / "test.txt", model / "model.h5"]:
        assert "would overwrite" in only_error(rondo("ctr infer", output=output, code=2, **flags))


def test_a_model_under_any_name_is_not_overwritten(rondo, data, model):
    stored = (model / "model.h5").read_bytes()
    (rondo.folder / "m.bin").write_bytes(stored)
    for result in [
        rondo("ctr infer --model-path m.bin --output m.bin", data_path=data / "test.txt", code=2),
        rondo("ctr train --transform m.bin --summary m.bin", code=2),
    ]:
        assert "would overwrite the input" in only_error(result)
    assert (rondo.folder / "m.bin").read_bytes() == stored


def test_a_resume_passes_over_damaged_checkpoints_but_not_newer_formats(rondo, data):
    flags = {"valid_data_path": data / "valid.txt", "checkpoint_every": 10, "keep_checkpoints": 3}
    flags |= {"max_steps": 50, "resume": True, "ranks": 2}
    rondo.train(data / "train.txt", **flags)
    *_, good, second, newest = rondo.checkpoints()
    whole = newest.read_bytes()
    with h5py.File(newest, "r+") as file:
        file.attrs.modify("format_version", 99)
    assert "use a newer one" in only_error(rondo.train(data / "train.txt", code=2, **flags))

    newest.write_bytes(b"")
    change_a_weight(second)
    log = rondo.train(data / "train.txt", **flags).stderr
    assert log.count("passing over it") == 2 and f"from models/{good.name}" in log
    assert newest.read_bytes() == whole
    assert len(list((rondo.folder / "models").glob("*.h5.damaged"))) == 2

    for path in rondo.checkpoints():
        truncate(path)
    before = rondo.checkpoints()
    assert "every checkpoint is damaged" in only_error(
        rondo.train(data / "train.txt", code=2, **flags)
    )
    assert rondo.checkpoints() == before


def test_a_resume_notices_that_the_best_pass_is_damaged(rondo, data):
    path = rondo.write("few.txt", lines_of(data / "train.txt")[:600])
    flags = {"valid_data_path": data / "valid.txt", "num_passes": 200, "resume": True}
    rondo.train(path, **flags)
    best = rondo.checkpoints()[0]
    assert step_of(best) == rondo.summary()["model_step"]
    change_a_weight(best)
    assert "its score no longer counts" in rondo.train(path, **flags).stderr
    assert rondo.test("models", data / "test.txt")["examples"] == 1001


def test_two_runs_do_not_share_a_folder_even_without_locks(rondo, jobs):
    flags = jobs["ctr"] | {"resume": True, "checkpoint_every": 5}
    with rondo.start("ctr train --max-steps 1e9", **flags) as first:
        wait_for(rondo.checkpoints)
        error = only_error(rondo("ctr train", code=2, **flags))
        assert f"another run is writing to this folder: 'process {first.process.pid} on" in error

        first.process.send_signal(signal.SIGSTOP)
        (rondo.folder / "models/.lock").unlink()  # As if the lock had not reached another host.
        rondo("ctr train", max_steps=step_of(rondo.checkpoints()[-1]) + 3, **flags)
        before = {path: path.read_bytes() for path in rondo.checkpoints()}
        first.process.send_signal(signal.SIGCONT)
        assert first.wait() in (1, 2)
    assert "error: " in first.log()
    assert {path: path.read_bytes() for path in rondo.checkpoints()} == before


def test_a_run_saves_and_keeps_others_out_where_locks_are_mandatory(rondo, jobs):
    env = preloading("mandatory_locks", rondo.folder)
    flags = jobs["ctr"] | {"resume": True, "checkpoint_every": 5, "max_steps": 10**9}
    with rondo.start_command(command_line("ctr train", 1, flags), env) as first:
        first.wait_for_log("VALID --> pass: 2")
        error = only_error(rondo("ctr train", code=2, env=env, **flags))
        assert f"another run is writing to this folder: 'process {first.process.pid} on" in error
    assert rondo.checkpoints()
