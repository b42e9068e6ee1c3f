import os
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from harness import ENVIRONMENT, MPIRUN, PROGRAM, SMALL, after_shell, arguments, only_error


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
def test_a_damaged_checkpoint_is_refused(rondo, data, damage):
    rondo.train(data / "train.txt", max_steps=4, checkpoint_every=2)
    good, newest = rondo.checkpoints()
    damage(newest)
    for result in [
        rondo.train(data / "train.txt", ranks=2, resume=True, code=2),
        rondo("ctr test", model_path="models", data_path=data / "test.txt", code=2),
        rondo("ctr freeze", code=2),
        rondo("inspect models", code=2),
    ]:
        assert f"{newest.name}: the file is damaged" in only_error(result)
    assert good.name in only_error(rondo("ctr freeze", code=2))
    assert "verified" in rondo(f"inspect models/{good.name}").stdout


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
    rondo.train(data / "train.txt", max_steps=3)
    result = rondo.train(data / "train.txt", ranks=3, resume=True, learning_rate=1e30, code=1)
    assert "the loss is not finite at step 5" in only_error(result)
    assert [path.name for path in rondo.checkpoints()] == ["checkpoint-000000003.h5"]


def test_a_full_disk_keeps_the_last_good_checkpoint(rondo, data):
    flags = SMALL | {"train_data_path": data / "train.txt", "sparse_feature_dim": 400_000}
    rondo("ctr train", max_steps=1, **flags)
    before = sorted(os.listdir(rondo.folder / "models"))
    # Half of a checkpoint, and room enough for MPI's own files.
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


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_ends_the_job_and_the_run_resumes(rondo, data, how):
    flags = SMALL | {"train_data_path": data / "train.txt", "checkpoint_every": 1, "resume": True}
    command = [*MPIRUN, "-n", "2", PROGRAM, *arguments("ctr train --timeout 5", flags)]
    job = subprocess.Popen(
        [*command, "--max-steps", "1000000"],
        cwd=rondo.folder,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        deadline = time.monotonic() + 60
        while not rondo.checkpoints():
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        assert "another run is writing" in only_error(rondo("ctr train", code=2, **flags))
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(ranks[0]), how)
        log = job.communicate(timeout=60)[1]
    finally:
        job.terminate()
        job.wait()
    assert job.returncode != 0
    assert how == signal.SIGKILL or "waited 5 s" in log

    step = int(re.findall(r"\d+", rondo.checkpoints()[-1].stem)[0])
    log = rondo("ctr train", max_steps=step + 1, **flags).stderr
    assert f"resuming after step {step}" in log
    assert not list((rondo.folder / "models").glob("*.partial"))
