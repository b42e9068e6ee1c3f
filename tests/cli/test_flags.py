"""How flags, variables and config files are read, and what bad usage prints."""

import json
import os
import pty
import subprocess

import pytest
from harness import ENVIRONMENT, MPIRUN, PROGRAM, SMALL, after_shell, arguments, only_error


def test_the_command_line_wins_then_the_environment_then_the_file(rondo):
    rondo.write("c.toml", ["rows = 1\n", "no_labels = true\n"])

    def rows(words, **env):
        return rondo(f"ctr generate --config c.toml {words}", env=env).stdout.splitlines()

    assert [row.count("\t") for row in rows("")] == [38]
    assert len(rows("", RONDO_ROWS="2")) == 2
    assert len(rows("--rows=3 --max_tokens 5", RONDO_ROWS="2")) == 3
    assert rows("", RONDO_NO_LABELS="false")[0].count("\t") == 39


@pytest.mark.parametrize(
    "words, cause",
    [
        ("", "name a command"),
        ("ctr", "name a command"),
        ("ctr train --epochs 3", "does not take '--epochs'"),
        ("ctr train --summary models/a.h5", "text would overwrite"),
        ("ctr test --data-path x", "--model-path is required"),
        ("ctr train --batch-size 0", "--batch-size: '0' is not a whole number from 1"),
        ("ctr train --batch-size -5", "--batch-size: '-5' is not"),
        ("ctr train --learning-rate nan", "--learning-rate: 'nan' is not"),
        ("ctr train --precision fp16", "not one of auto, bf16, fp32"),
        ("ctr train --no-eval --patience 3", "--patience has no effect"),
        ("ctr train --warm-start m", "--warm-start needs --train-data-path"),
        ("ctr train --summary a.json --trace ./a.json", "two outputs name the same file"),
        ("ctr train --seed 1 --seed=2", "--seed is given 2 times, but takes one value"),
        ("ctr train --no-eval --no_eval", "--no-eval is given 2 times"),
        ("ctr train --config a --config b", "--config is given 2 times"),
        ("gnn import --edges a.csv --output g.h5 --output h.h5", "--output is given 2 times"),
        ("ctr train --config deep.toml", "deep.toml:2: a key has more than 16 dotted parts"),
        ("ctr train --transform t --sparse-feature-dim 9", "--sparse-feature-dim has no effect"),
        ("ctr train --numeric-min 0,-3", "each need 13 values"),
        ("ctr train --resume --overwrite", "choose --resume or --overwrite"),
        ("ctr train --config unknown.toml", "unknown.toml:2: batchsize: `rondo ctr train` has no"),
        ("ctr train --config broken.toml", "broken.toml:1:"),
        ("ctr train --config missing.toml", "missing.toml: cannot open"),
        ("ctr test --model-path . --data-path x", "neither a checkpoint nor a frozen model"),
    ],
)
def test_bad_usage(rondo, words, cause):
    rondo.write("unknown.toml", ["seed = 1\n", "batchsize = 5\n"])
    rondo.write("broken.toml", ["seed = = 1\n"])
    rondo.write("deep.toml", ['a = "#"\n', '"=".' * 300_000 + "a = 1\n"])
    assert cause in only_error(rondo(words, code=2))


def test_a_list_may_be_repeated_or_have_commas(rondo, data):
    valid, test = data / "valid.txt", data / "test.txt"
    for paths in [f"{valid},{test}", f"{valid} --train-data-path {test}"]:
        words = f"ctr train --hidden 8 --hidden 4,2 --max-steps 1 --train-data-path {paths}"
        log = rondo(words, overwrite=True, sparse_feature_dim=9).stderr
        assert "read 1,801 rows" in log and "hidden 8,4,2" in log


def test_help_and_errors_appear_once_on_many_ranks(rondo):
    assert rondo("ctr train --help", ranks=3).stdout.count("--embedding-size N") == 1
    assert "RONDO_SEED: 'x'" in only_error(rondo("ctr train", 3, 2, {"RONDO_SEED": "x"}))


def test_an_ineffective_flag_from_a_variable_names_the_variable(rondo):
    error = only_error(rondo("ctr train --model lr", code=2, env={"RONDO_HIDDEN": "8"}))
    assert "--hidden has no effect with --model lr (it is set by RONDO_HIDDEN)" in error


def test_ranks_with_other_settings_are_refused(rondo):
    command = [*after_shell("export RONDO_SEED=$((RANK / 2))", 3), "ctr", "generate"]
    assert "rank 2 has --seed 1, unlike rank 0" in only_error(rondo.run(command, code=2))


def test_without_native_bf16_the_default_is_fp32(rondo, data):
    env = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    log = rondo.train(data / "train.txt", precision=None, max_steps=1, env=env).stderr
    assert "precision fp32" in log


@pytest.mark.parametrize("launcher", [[], [*MPIRUN, "-n", "2"]])
def test_only_a_terminal_shows_a_progress_bar(rondo, data, launcher):
    flags = SMALL | {"train_data_path": data / "train.txt", "max_steps": 4, "overwrite": True}
    command = [*launcher, PROGRAM, *arguments("ctr train", flags)]
    assert " left" not in rondo.run(command).stderr
    screen, terminal = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stderr": terminal}
    subprocess.run(command, cwd=rondo.folder, env=ENVIRONMENT, check=True, timeout=60, **streams)
    assert b" 25%  1/4  0:00:" in os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)


def test_the_matrix_benchmark_counts_its_work(rondo):
    result = json.loads(rondo("bench matmul", ranks=2, widths="8,16", seconds=0.01).stdout)
    flop_per_example = 1e9 * result["gflop_per_second"] / result["examples_per_second"]
    assert flop_per_example == pytest.approx(3 * 2 * 8 * 16)
