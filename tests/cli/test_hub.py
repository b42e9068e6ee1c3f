"""Sites as separate jobs: their results, their agreement, and what they refuse."""

import re
import shutil

import numpy as np
import pytest
from harness import SMALL, arrays_of, clicks_of, lines_of, metadata_of, only_error, wait_for
from hubs import Meeting, kill, model_of, split_rows

CLICKS = SMALL | {"train_data_path": "{site}.txt", "max_steps": 24}


def error_in(job, code=2):
    assert job.wait() == code, job.log()
    (error,) = re.findall("^error: .*", job.log(), re.MULTILINE)
    return error


@pytest.mark.parametrize(
    "task, method",
    [
        ("ctr", {"sync_every": 1}),
        ("ctr", {"sync_every": 5, "outer_step": "nesterov"}),
        ("gnn", {"sync_every": 1}),
        ("gnn", {"sync_every": 3, "sync_overlap": 3}),
    ],
)
def test_separate_jobs_train_the_model_of_one_job(rondo, data, jobs, task, method):
    split_rows(rondo, data / "train.txt")
    flags = jobs[task] | method | {"max_steps": 24}
    if task == "ctr":
        flags["train_data_path"] = "{site}.txt"
    with Meeting(rondo, task, flags) as meeting:
        meeting.start("oslo")
        meeting.start("lima", ranks=2)
        weights = meeting.finish()

    for number, name in enumerate(meeting.names):
        shutil.copy(rondo.folder / f"{name}.txt", rondo.folder / f"{number}.txt")
    rondo(f"{task} train --sites 2 --threads 1", ranks=3, **flags)
    assert np.allclose(weights, model_of(rondo.folder / "models"), atol=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        {},
        {"codec": "int8", "batch_norm": True},
        {"codec": "topk", "top_share": 0.2},
        {"sync_every": 4, "codec": "bf16", "precision": "bf16"},
        {"sync_every": 4, "codec": "topk", "top_share": 0.2, "batch_norm": True},
    ],
    ids=str,
)
def test_every_method_learns_at_three_sites(rondo, data, method):
    split_rows(rondo, data / "train.txt", 3)
    flags = CLICKS | method | {"max_steps": 120, "valid_data_path": data / "valid.txt"}
    with Meeting(rondo, "ctr", flags, sites=3) as meeting:
        logs = meeting.start_all()
        meeting.finish()
    assert ("choosing --sync-every" in logs[0].log()) == (not method)
    assert rondo.test("rome", data / "test.txt")["auc"] > 0.66


def write_tables(rondo):
    """Writes a table of each site's own customers, in which "shop" differs only between sites."""
    random = np.random.default_rng(0)
    everything = ["shop,city,price,click\n"]
    for shop, (name, count) in enumerate([("lima", 3000), ("oslo", 2000)]):
        cities = random.integers(40, size=count) + 20 * shop
        prices = random.normal(50 * shop, 10, size=count)
        clicks = random.random(count) < np.where(cities % 2, 0.7, 0.2)
        rows = [
            f"{name},c{city},{price:.3f},{int(click)}\n"
            for city, price, click in zip(cities, prices, clicks, strict=True)
        ]
        # Only the sum over both sites makes the first of these tokens frequent.
        rows += [f"{name},split,1.5,1\n", f"{name},only-{name},1.5,0\n"]
        rondo.write(f"{name}.txt", everything[:1] + rows)
        everything += rows
    rondo.write("all.txt", everything)


def test_sites_fit_the_transform_of_all_rows_with_default_flags(rondo):
    write_tables(rondo)
    flags = {"train_data_path": "{site}.txt", "label_column": "click"}
    with Meeting(rondo, "ctr", flags) as meeting:
        meeting.start("lima", ranks=2)
        meeting.start("oslo")
        meeting.finish()
    assert "the table is small; choosing --sync-every 1" in meeting.jobs["oslo"].log()
    assert rondo.test("oslo", "all.txt")["auc"] > 0.73
    assert "shifted" not in rondo("ctr test --model-path oslo --data-path all.txt").stderr
    with Meeting(rondo, "ctr", flags | {"label_column": None}, state_dir="next") as meeting:
        for name in meeting.names:
            meeting.start(name, warm_start=name, model_output_dir=f"next-{name}")
        assert all(job.wait() == 0 for job in meeting.jobs.values()), meeting.logs()
    assert rondo.frozen("next-lima") == rondo.frozen("next-oslo")
    assert rondo.infer("lima", "all.txt") == rondo.infer("oslo", "all.txt")

    schema = (rondo.folder / "lima/schema.toml").read_text()
    flags |= {"schema": rondo.write("schema.toml", [schema]), "label_column": None, "max_steps": 1}
    with Meeting(rondo, "ctr", flags | {"resume": None, "overwrite": True}) as meeting:
        meeting.start_all()
        meeting.finish()
    rondo("ctr train", **flags | {"train_data_path": "all.txt"})
    merged, whole = (rondo.checkpoints(name)[-1] for name in ["oslo", "models"])
    exact = [name for name in arrays_of(whole) if name.startswith("transform/")]
    assert len(exact) > 2
    for name in exact:
        assert np.array_equal(arrays_of(merged)[name], arrays_of(whole)[name]), name
    price, expected = (metadata_of(path)["transform"]["columns"][2] for path in [merged, whole])
    assert price["edges"] == pytest.approx(expected["edges"], abs=0.6)


@pytest.mark.parametrize(
    "other, cause",
    [
        ({"model": "fm", "hidden": None}, "at site oslo, --model is fm"),
        ({"seed": 3}, "--seed is 3"),
        ({"max_steps": 25}, "--max-steps is 25"),
        ({"codec": "int8"}, "the method is --sync-every 1 --codec int8"),
        ({"sparse_feature_dim": 1013}, "1013"),
        ({"key": "other.key"}, "has another key"),
    ],
)
def test_a_site_that_differs_is_refused_and_the_right_one_can_follow(rondo, data, other, cause):
    split_rows(rondo, data / "train.txt")
    rondo("site key --output other.key")
    with Meeting(rondo, "ctr", CLICKS) as meeting:
        first = meeting.start("lima")
        first.wait_for_log("joined")
        wrong = meeting.start("oslo", **other)
        # Of two sites that differ, the hub refuses the later one.
        wait_for(meeting.has_one_ended, meeting.logs)
        refused = wrong if wrong.process.poll() is not None else first
        assert cause in error_in(refused)
        kill(wrong)
        if refused is first:
            meeting.start("lima")
        meeting.start("oslo")
        if meeting.jobs["lima"].wait() == 75:
            meeting.start("lima")
        meeting.finish()


def test_a_finished_run_needs_no_hub_and_can_be_taken_further(rondo, data):
    split_rows(rondo, data / "train.txt")
    flags = CLICKS | {"sync_every": 4}
    with Meeting(rondo, "ctr", flags) as meeting:
        meeting.start_all()
        meeting.finish()
        again = meeting.start("oslo")
        assert again.wait() == 0 and "finished already" in again.log()

        meeting.start_hub()
        meeting.start_all(max_steps=40)
        further = meeting.finish()
        meeting.start_hub()
        meeting.start_all(max_steps=40, resume=None, overwrite=True)
        assert np.array_equal(meeting.finish(), further)


def test_a_run_does_not_resume_with_other_rows_or_at_another_hub(rondo, data):
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS) as meeting:
        meeting.start_all()
        meeting.finish()
    with Meeting(rondo, "ctr", CLICKS | {"max_steps": 40}, state_dir="empty") as meeting:
        assert "does not hold the run of site oslo" in error_in(meeting.start("oslo"))
        assert "--site was oslo" in error_in(meeting.start("rome", model_output_dir="oslo"))
        rondo.write("lima.txt", lines_of(rondo.folder / "lima.txt")[1:])
        assert "a change in the training rows" in error_in(meeting.start("lima"))
    flags = CLICKS | {"train_data_path": "oslo.txt", "max_steps": 30, "model_output_dir": "oslo"}
    assert "resuming after step 24" in rondo("ctr train --resume", **flags).stderr


def test_the_key_stays_secret(rondo, data):
    split_rows(rondo, data / "train.txt")
    with Meeting(rondo, "ctr", CLICKS) as meeting:
        meeting.start_all()
        meeting.finish()
    key = rondo.folder / "site.key"
    text = key.read_text()
    secret = text.strip().split(":")[1]
    assert key.stat().st_mode & 0o777 == 0o600
    for path in rondo.folder.rglob("*"):
        if path.is_file() and path != key:
            assert secret.encode() not in path.read_bytes(), path
            assert bytes.fromhex(secret) not in path.read_bytes(), path

    assert "exists" in only_error(rondo("site key --output site.key", code=2))
    assert key.read_text() == text
    hub = "site hub --listen 127.0.0.1:0 --sites 2"
    assert secret not in rondo(hub, key=secret, code=2).stderr
    key.chmod(0o644)
    assert "chmod 600" in only_error(rondo(hub, key="site.key", code=2))
    key.write_text(text[:-5])
    assert "is not a key" in only_error(rondo(hub, key="site.key", code=2))


@pytest.mark.parametrize(
    "words, cause",
    [
        ("ctr train --hub 127.0.0.1:1 --site a", "needs --key"),
        ("ctr train --hub 127.0.0.1 --site a --key k", "takes ADDRESS:PORT"),
        ("ctr train --hub 127.0.0.1:1 --site a --key k --sites 2", "choose one of"),
        ("ctr train --key k", "without --hub"),
        ("site hub --listen :7500 --key k --sites 2", "takes ADDRESS:PORT"),
        ("site hub --listen 127.0.0.1:0 --key k --sites 1", "--sites"),
    ],
)
def test_bad_flags(rondo, words, cause):
    rondo("site key --output k")
    assert cause in only_error(rondo(words, code=2))


def test_the_model_knows_each_sites_click_rate(rondo):
    random = np.random.default_rng(0)
    rates = {"lima": 0.15, "oslo": 0.45}
    for name, rate in rates.items():
        cities, clicks = random.integers(20, size=50_000), random.random(50_000) < rate
        rows = [f"{name},c{city},{int(c)}\n" for city, c in zip(cities, clicks, strict=True)]
        rondo.write(f"{name}.txt", ["shop,city,click\n", *rows])
    # The run ends before its first exchange, so only the fit after the merge can tell the rates.
    flags = {"train_data_path": "{site}.txt", "max_steps": 7, "batch_size": 2000, "model": "dnn"}
    with Meeting(rondo, "ctr", flags | {"hidden": "64,64", "learning_rate": 0.01}) as meeting:
        meeting.start_all()
        meeting.finish()
    for name, rate in rates.items():
        assert clicks_of(rondo.infer("lima", f"{name}.txt")).mean() == pytest.approx(rate, abs=0.04)


def test_the_label_has_the_classes_of_all_sites(rondo):
    rows = {"lima": ["red", "blue"] * 300, "oslo": ["red", "green"] * 100}
    for name, labels in rows.items():
        rondo.write(f"{name}.txt", ["x,y\n", *(f"{i % 7},{y}\n" for i, y in enumerate(labels))])
    flags = {"train_data_path": "{site}.txt", "label_column": "y", "max_steps": 3}
    with Meeting(rondo, "ctr", flags) as meeting:
        meeting.start_all()
        meeting.finish()
    assert 'classes = ["blue", "green", "red"]' in (rondo.folder / "oslo/schema.toml").read_text()
