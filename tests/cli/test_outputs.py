"""What a command may replace, and what it leaves behind when it is interrupted."""

import os
import signal
import subprocess

import h5py
import numpy as np
import pytest
from harness import ENVIRONMENT, MPIRUN, SMALL, command_line, lines_of, only_error, wait_for

TRAIN = (
    "ctr train --max-steps 1 --hidden 4 --sparse-feature-dim 9 --train-data-path {data}/test.txt"
)
SCORE = "--model-path {model} --data-path {data}/test.txt"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_foreign(path):
    """Writes a file as another program would, in the format that its suffix suggests."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["kernel"] = np.eye(2)
    elif path.suffix == ".npy":
        np.save(path, np.eye(2, dtype=np.int64))
    else:
        path.write_text("batch-size = 5\n")


@pytest.mark.parametrize(
    "name, words",
    [
        ("infer_model/model.h5", "ctr freeze --model-input-dir {model}"),
        ("infer_model/model.h5", "gnn freeze --model-input-dir {model}"),
        ("infer_model/model.onnx", "ctr freeze --model-input-dir {model} --format onnx"),
        ("models/settings.toml", TRAIN),
        ("models/settings.toml", TRAIN + " --config models/settings.toml"),
        ("models/train.log", TRAIN + " --overwrite"),
        ("models/log.jsonl", TRAIN),
        ("models/checkpoint-000000007.h5", TRAIN + " --overwrite"),
        ("flags", TRAIN + " --config flags --summary flags"),
        ("flags", f"ctr infer {SCORE} --config flags --output ./flags"),
        ("notes.json", TRAIN + " --trace notes.json"),
        ("notes.json", f"ctr test {SCORE} --summary notes.json"),
        ("notes.json", "bench allreduce --summary notes.json"),
        ("part-0", "ctr test --model-path {model} --data-path part-{{rank}} --summary part-0"),
        ("index.html", "report {data}/models --output index.html"),
        ("out/ids.npy", f"ctr encode {SCORE} --output-dir out"),
        (
            "out/transform.h5",
            "ctr preprocess --data-path {data}/test.txt --output-dir out --overwrite",
        ),
        ("net.h5", "gnn generate --nodes 9 --edges 9 --output net.h5"),
        ("net.h5", "ctr generate --rows 1 --output net.h5"),
        ("out/part-7.h5", "gnn partition --graph g --parts 2 --output out --overwrite"),
    ],
)
def test_a_file_of_another_kind_is_not_replaced(rondo, data, model, name, words):
    write_foreign(rondo.folder / name)
    before = files_in(rondo.folder)
    assert name in only_error(rondo(words.format(data=data, model=model), code=2))
    assert files_in(rondo.folder) == before


def test_text_does_not_replace_a_model_under_any_name(rondo, model):
    stored = (model / "model.h5").read_bytes()
    (rondo.folder / "best").write_bytes(stored)
    assert "is not plain text" in only_error(rondo("ctr generate --output best", code=2))
    assert (rondo.folder / "best").read_bytes() == stored


@pytest.mark.parametrize(
    "name, words",
    [
        ("out.txt", f"ctr infer {SCORE} --output out.txt"),
        ("out.json", f"ctr test {SCORE} --summary out.json"),
        ("out.json", "bench allreduce --max-bytes 4096 --seconds 0.001 --summary out.json"),
        ("out.json", TRAIN + " --overwrite --trace out.json"),
        ("models/train.log", TRAIN + " --overwrite"),
        ("models/checkpoint-000000001.h5", TRAIN + " --overwrite"),
        ("out.html", "report {data}/models --output out.html"),
        ("out/ids.npy", f"ctr encode {SCORE} --output-dir out"),
        (
            "out/valid.txt",
            "ctr preprocess --data-path {data}/test.txt --output-dir out --overwrite",
        ),
        ("infer_model/model.h5", "ctr freeze --model-input-dir {model} --format onnx"),
        ("out.h5", "gnn generate --nodes 9 --edges 9 --output out.h5"),
    ],
)
def test_an_earlier_output_is_replaced_and_keeps_its_mode(rondo, data, model, name, words):
    path = rondo.folder / name
    rondo(words.format(data=data, model=model))
    path.chmod(0o640)
    earlier = path.stat().st_ino
    rondo(words.format(data=data, model=model))
    assert path.stat().st_ino != earlier and path.stat().st_mode & 0o777 == 0o640
    assert not [*rondo.folder.rglob("*.partial"), *rondo.folder.rglob(".rondo-*.lock")]


def test_freeze_keeps_an_export_up_to_date(rondo, data, model):
    rondo("ctr freeze --format onnx", model_input_dir=model)
    rondo.train(data / "train.txt", max_steps=1)
    rondo("ctr freeze")
    rondo("ctr freeze --format onnx --model-output-dir fresh")
    kept, fresh = (rondo.folder / name / "model.onnx" for name in ["infer_model", "fresh"])
    assert kept.read_bytes() == fresh.read_bytes()


def test_a_freeze_that_fails_replaces_nothing(rondo, model, jobs):
    rondo("ctr freeze", model_input_dir=model)
    before = files_in(rondo.folder / "infer_model")
    rondo("gnn train --max-steps 1", **jobs["gnn"])
    rondo("ctr freeze --format onnx", code=2)
    assert files_in(rondo.folder / "infer_model") == before


def test_two_commands_with_one_output_do_not_mix(rondo):
    with rondo.start("ctr generate --rows 1e11 --threads 1 --output out.txt") as endless:
        wait_for(lambda: list(rondo.folder.glob("out.*.partial")), endless.log)
        rondo("ctr generate --rows 300 --seed 1 --output out.txt")
        endless.process.terminate()
        endless.wait()
    expected = rondo("ctr generate --rows 300 --seed 1").stdout
    assert (rondo.folder / "out.txt").read_text() == expected


def test_a_second_preprocess_is_locked_out_of_the_folder(rondo, data):
    os.mkfifo(rondo.folder / "pipe")
    words = "ctr preprocess --output-dir out --overwrite"
    with rondo.start(words, data_path="pipe") as first:
        with open(rondo.folder / "pipe", "w") as pipe:
            error = only_error(rondo(words, data_path=data / "valid.txt", code=2))
            assert "another `preprocess` is writing" in error
            pipe.write((data / "test.txt").read_text())
        assert first.wait() == 0
    assert lines_of(rondo.folder / "out/train.txt") == lines_of(data / "test.txt")[:901]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_output_and_no_partial_file(rondo, how):
    rondo.write("out.txt", ["earlier\n"])
    with rondo.start("ctr generate --rows 1e11 --threads 1 --output out.txt") as job:
        wait_for(lambda: list(rondo.folder.glob("out.*.partial")), job.log)
        job.process.send_signal(how)
        assert job.wait() == -how
    assert sorted(os.listdir(rondo.folder)) == ["out.txt", "stderr.txt"]
    assert lines_of(rondo.folder / "out.txt") == ["earlier\n"]


@pytest.mark.parametrize("target, ranks", [("/dev/full", "1"), ("predictions.txt", "2")])
def test_predictions_to_a_redirected_stdout_are_refused_under_mpirun(
    rondo, data, model, target, ranks
):
    flags = {"model_path": model, "data_path": data / "test.txt"}
    command = [*MPIRUN, "-n", ranks, *command_line("ctr infer", 1, flags)]
    with open(rondo.folder / target, "w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
        result = subprocess.run(command, env=ENVIRONMENT, text=True, timeout=60, **streams)
    assert result.returncode == 2 and "name the file with --output" in only_error(result)


@pytest.mark.parametrize("name", ["a\x1b\x7fb", "caf\udce9", 'x"\\\n\u2028\u00e9', "a,b"])
def test_settings_can_be_read_whatever_the_paths(rondo, data, name):
    (rondo.folder / name).write_bytes((data / "test.txt").read_bytes())
    flags = SMALL | {"train_data_path": name, "max_steps": 1}
    for command in [
        command_line("ctr train", 1, flags),
        command_line("ctr train --config models/settings.toml --model-output-dir again", 1, {}),
    ]:
        rondo.run(command, errors="replace")
    assert rondo.checkpoints("again")[0].read_bytes() == rondo.checkpoints()[0].read_bytes()
