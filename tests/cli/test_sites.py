"""Training across sites: each method's results and traffic, resuming, stopping and bad flags."""

import os
import re
import shutil
import signal

import numpy as np
import pytest
from harness import (
    SMALL,
    after_shell,
    arguments,
    arrays_of,
    lines_of,
    metadata_of,
    only_error,
    step_of,
)

MODES = {
    "exact": {},
    "gradients in int8": {"codec": "int8"},
    "largest gradients": {"codec": "topk", "top_share": 0.2},
    "local steps": {"sync_every": 4, "sync_overlap": 0},
    "overlapped": {"sync_every": 5, "sync_overlap": 5, "codec": "bf16", "precision": "bf16"},
    "nesterov": {"sync_every": 6, "codec": "topk", "top_share": 0.2, "outer_step": "nesterov"},
}


def train(rondo, task, flags, **more):
    """Trains, writes a summary, and returns the log."""
    defaults = {"summary": "s.json", "threads": 1, "overwrite": None if "resume" in more else True}
    return rondo(f"{task} train", **flags | defaults | more).stderr


def split_rows(rondo, data, *cuts):
    """Cuts the training rows at these indices, into train-0.txt, train-1.txt and so on."""
    rows = lines_of(data / "train.txt")
    for site, (begin, end) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
        rondo.write(f"train-{site}.txt", rows[begin:end])


def weights_of(checkpoint):
    arrays = arrays_of(checkpoint)
    return np.concatenate([arrays[n].ravel() for n in sorted(arrays) if n.startswith("model/")])


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_exact_training_at_sites_matches_flat_training(rondo, jobs, task):
    train(rondo, task, jobs[task], max_steps=20)
    flat = rondo.summary()
    for ranks, sites in [(2, 2), (5, 3)]:
        train(rondo, task, jobs[task], max_steps=20, ranks=ranks, sites=sites)
        summary = rondo.summary()
        assert summary["loss"] == pytest.approx(flat["loss"], abs=1e-4)
        assert summary["examples"] == flat["examples"]
        assert summary["inter_site_bytes"] > flat["inter_site_bytes"] == 0
        first, last = rondo.checkpoints()[-1], rondo.checkpoints(f"models/site-{sites - 1}")[-1]
        assert np.array_equal(weights_of(first), weights_of(last))


def test_sites_with_their_own_rows_are_weighted_by_them(rondo, data):
    split_rows(rondo, data, 2700)
    flags = SMALL | {"max_steps": 20, "ranks": 3}
    train(rondo, "ctr", flags, train_data_path="train-{host}.txt", ranks_per_host=2)
    flat = rondo.summary()["loss"]
    log = train(rondo, "ctr", flags, train_data_path="train-{site}.txt", sites=2)
    assert "shares of the examples are 0.9, 0.1" in log
    assert rondo.summary()["loss"] == pytest.approx(flat, abs=1e-4)


def test_one_round_is_the_weighted_mean_and_a_row_counts_only_where_it_was_touched(rondo, data):
    # With SGD and no shuffle, a site's first steps are those of a run on its rows alone.
    split_rows(rondo, data, 2250, 3000)
    (rondo.folder / "train-2.txt").unlink()
    flags = SMALL | {"optimizer": "sgd", "learning_rate": 0.5, "no_shuffle": True, "max_steps": 3}
    flags |= {"sparse_feature_dim": 5003}

    def arrays(**more):
        train(rondo, "ctr", flags, **more)
        return arrays_of(rondo.checkpoints()[-1])

    # All runs start from these weights, since a new model's bias would depend on its rows.
    start = arrays(train_data_path="train-0.txt", learning_rate=0)
    rondo("ctr freeze --model-output-dir start")
    flags |= {"warm_start": "start", "sparse_feature_dim": None}
    alone = [arrays(train_data_path=f"train-{i}.txt", batch_size=n) for i, n in enumerate([6, 2])]
    both = {"train_data_path": "train-{site}.txt", "batch_size": 8, "ranks": 3, "sites": 2}
    both |= {"sync_every": 3, "sync_overlap": 0}
    averaged = arrays(**both)
    outer = arrays(outer_step="nesterov", outer_rate=0.5, outer_momentum=0.8, **both)
    for name in [name for name in start if name.startswith("model/")]:
        a, b = (site[name] - start[name] for site in alone)
        change = 0.75 * a + 0.25 * b
        if name == "model/embedding":
            in_both = a.any(axis=1) & b.any(axis=1)
            assert 0 < in_both.sum() < b.any(axis=1).sum()
            change[~in_both] = (a + b)[~in_both]
        factor = 1 if name == "model/embedding" else 0.5 * 1.8
        assert np.allclose(averaged[name], start[name] + change, atol=1e-6)
        assert np.allclose(outer[name], start[name] + factor * change, atol=1e-6)


@pytest.mark.parametrize(
    "task, mode", [("ctr", mode) for mode in MODES] + [("gnn", "exact"), ("gnn", "nesterov")]
)
def test_every_mode_resumes_bit_for_bit(rondo, jobs, task, mode):
    flags = jobs[task] | MODES[mode] | {"ranks": 3, "sites": 2, "keep_checkpoints": 99}
    train(rondo, task, flags, max_steps=50, checkpoint_every=13, model_output_dir="whole")
    whole = [rondo.checkpoints(name)[-1].read_bytes() for name in ["whole", "whole/site-1"]]

    # Resume from a run that has ended, and so has merged its sites, and then from mid-run.
    train(rondo, task, flags, max_steps=7)
    train(rondo, task, flags, max_steps=50, resume=True)
    assert [rondo.checkpoints(n)[-1].read_bytes() for n in ["models", "models/site-1"]] == whole
    for name, kept in [("whole", 1), ("whole/site-1", 0)]:
        for path in [path for path in rondo.checkpoints(name) if step_of(path) > 26][kept:]:
            path.unlink()
    log = train(rondo, task, flags, max_steps=50, resume=True, model_output_dir="whole")
    assert "resuming after step 26" in log
    assert len(list(rondo.folder.glob("whole/*.unmatched"))) == 1
    assert rondo.checkpoints("whole")[-1].read_bytes() == whole[0]


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != "exact"])
def test_every_mode_learns(rondo, data, jobs, mode):
    train(rondo, "ctr", jobs["ctr"] | MODES[mode], num_passes=8, patience=0, ranks=2, sites=2)
    assert rondo.test("models", data / "test.txt")["auc"] > 0.66


def test_codecs_and_local_steps_send_less(rondo, jobs):
    def sent(**mode):
        train(rondo, "ctr", jobs["ctr"], max_steps=60, no_eval=True, ranks=2, sites=2, **mode)
        return rondo.summary()["inter_site_bytes"]

    exact = sent()
    assert sent(codec="bf16") / exact == pytest.approx(1 / 2, rel=0.05)
    assert sent(codec="int8") / exact == pytest.approx(17 / 64, rel=0.05)
    assert sent(codec="topk", top_share=0.01) < exact / 50
    assert sent(sync_every=20) < exact / 12


def test_the_automatic_choice_is_printed_and_kept(rondo, jobs):
    flags = jobs["ctr"] | {"ranks": 2, "sites": 2}
    train(rondo, "ctr", flags, wan="auto", max_steps=3)
    log = train(rondo, "ctr", flags, wan="auto", max_steps=13, resume=True)
    chosen = re.search(r"Mbit/s .* choosing (.*)", log)[1]
    assert f"keeping {chosen}" in train(rondo, "ctr", flags, wan="auto", max_steps=30, resume=True)

    chosen = re.search("choosing (.*)", train(rondo, "ctr", flags, wan="auto", max_steps=9))[1]
    train(rondo, "ctr", flags, wan="auto", max_steps=40, resume=True)
    rondo(f"ctr train {chosen} --max-steps 40 --threads 1", model_output_dir="manual", **flags)
    assert rondo.frozen("models") == rondo.frozen("manual")


@pytest.mark.parametrize("mode", ["exact", "overlapped"])
def test_a_stop_at_one_site_stops_all_at_one_step(rondo, jobs, mode):
    flags = jobs["ctr"] | MODES[mode] | {"sites": 2, "no_eval": True, "threads": 1}
    with rondo.start("ctr train --max-steps 1e9 --log-every 1", ranks=2, **flags) as job:
        job.wait_for_log("TRAIN")
        os.kill(job.ranks(2)[1], signal.SIGUSR1)
        assert job.wait() == 75
    steps = step_of(rondo.checkpoints()[-1]) + 9
    assert "all resume from" not in train(
        rondo, "ctr", flags, ranks=2, max_steps=steps, resume=True
    )
    train(rondo, "ctr", flags, ranks=2, max_steps=steps, model_output_dir="whole")
    assert rondo.frozen("models") == rondo.frozen("whole")


def test_a_run_goes_on_at_either_site_alone_and_at_both_again(rondo, data):
    split_rows(rondo, data, 1500)
    both = (
        SMALL | MODES["nesterov"] | {"train_data_path": "train-{site}.txt", "ranks": 2, "sites": 2}
    )
    train(rondo, "ctr", both, max_steps=20)
    shutil.copytree(rondo.folder / "models/site-1", rondo.folder / "far/site-1")

    alone = SMALL | {"train_data_path": "train-1.txt", "max_steps": 25, "resume": True}
    result = rondo("ctr train --model-output-dir far", code=2, **alone)
    assert "far/site-1 has" in only_error(result)
    log = rondo("ctr train --model-output-dir far/site-1", **alone).stderr
    assert "resuming after step 20" in log
    assert "--batch-size of about 100 would keep its place" in log

    ahead = shutil.copy(rondo.checkpoints("far/site-1")[-1], rondo.folder / "models/site-1")
    result = rondo("ctr train --resume --max-steps 30", code=2, **both)
    assert "has gone on alone beyond step 20" in only_error(result)
    shutil.move(ahead, rondo.folder / "models")
    assert "resuming after step 25" in train(rondo, "ctr", both, max_steps=30, resume=True)
    assert metadata_of(rondo.checkpoints("models/site-1")[-1])["training"]["step"] == 30


def test_a_variable_names_each_site_and_its_files(rondo, data):
    rows = lines_of(data / "train.txt")
    rondo.write("oslo.txt", rows[:3000])
    rondo.write("lima.txt", rows[3000:])
    launcher = after_shell('export RONDO_SITE=$([ "$RANK" = 1 ] && echo lima || echo oslo)', 3)
    words = "ctr train --train-data-path {site}.txt --num-passes 1 --sync-every 2 --summary s.json"
    log = rondo.run([*launcher, *arguments(words, SMALL)]).stderr
    assert re.search(r"site 0, .oslo.: 2 ranks\nsite 1, .lima.: 1 rank", log)
    assert rondo.summary()["examples"] == len(rows)


@pytest.mark.parametrize("task, name", [("ctr", "train.txt"), ("gnn", "graph.h5")])
def test_sites_with_other_copies_are_refused(rondo, data, jobs, task, name):
    for site in "01":
        (rondo.folder / site).mkdir()
        rondo.write(f"{site}/train.txt", lines_of(data / "train.txt")[int(site) :])
        rondo("gnn generate --nodes 100 --edges 300", seed=site, output=f"{site}/graph.h5")
    flag = "--graph" if task == "gnn" else "--train-data-path"
    command = [*after_shell("cd $RANK", 2), task, "train", flag, name, "--sites=2", "--max-steps=1"]
    cause = "the graph's digest" if task == "gnn" else "--per-site-files"
    assert cause in only_error(rondo.run(command, code=2))
    if task == "ctr":
        assert "are 0.5, 0.5" in rondo.run([*command, "--per-site-files"]).stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--sites 2", "needs as many ranks"),
        ("--sync-every 8", "without --site-file"),
        ("--sites 1 --site a", "choose one of"),
        ("--sites 1 --wan auto --codec int8", "with --wan auto"),
        ("--sites 1 --sync-every 4 --sync-overlap 5", "may not exceed"),
        ("--sites 1 --outer-step nesterov", "without --sync-every"),
        ("--site-file others.txt", "names no site for host"),
        ("--site-file twice.txt", "twice.txt:3: host"),
    ],
)
def test_bad_flags_and_site_files(rondo, flags, cause):
    rondo.write("others.txt", ["no-such-host east\n"])
    rondo.write("twice.txt", ["a east\n", "b east\n", "A west\n"])
    assert cause in only_error(rondo(f"ctr train {flags}", code=2))
