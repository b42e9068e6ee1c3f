"""A warm start on each new day's table."""

import json
import shutil

import numpy as np
import pytest
from harness import arrays_of, lines_of, metadata_of, only_error, step_of
from ranking import make_log, save


def write_day(rondo, name, rows, seed, items):
    return save(rondo.folder / f"{name}.csv", make_log(rows, seed, items), ["click"])


def train(rondo, name, start=None, path=None, **flags):
    flags |= {"warm_start": start, "model_output_dir": name}
    return rondo("ctr train", train_data_path=path or f"{name}.csv", **flags).stderr


def item_count(rondo, name):
    return len(arrays_of(rondo.checkpoints(name)[-1])["transform/item"])


@pytest.fixture
def monday(rondo):
    """Trains a first model, and writes a second day that also has new items."""
    write_day(rondo, "monday", 3000, 0, range(30))
    write_day(rondo, "tuesday", 3000, 1, range(20, 50))
    train(rondo, "monday", hidden="16,8", ignore_columns="seen")


def test_counts_add_up_over_days_and_absent_ids_leave(rondo):
    def day(number, counts, **flags):
        items = np.repeat(list(counts), list(counts.values()))
        columns = {"click": np.arange(len(items)) % 2, "item": [f"i{item}" for item in items]}
        save(rondo.folder / f"day{number}.csv", columns)
        flags |= (
            {"start": f"day{number - 1}", "forget_after": 2} if number > 1 else {"min_count": 10}
        )
        train(rondo, f"day{number}", max_steps=1, **flags)
        return item_count(rondo, f"day{number}")

    usual = dict.fromkeys(range(150), 10)
    assert day(1, usual | {500: 9, 501: 4, 600: 10, 601: 10, 700: 5}) == 152
    # Item 500 has now been seen 18 times, and a single row keeps item 601.
    assert day(2, usual | {500: 9, 501: 4, 601: 1}, ranks=3) == 153
    # Item 501 has reached 12. Items 600 and 700 have been absent twice, and are forgotten.
    assert day(3, usual | {501: 4, 601: 1}) == 153
    assert day(4, usual | {500: 1, 501: 1, 601: 1, 700: 5}) == 153


def test_the_optimiser_goes_on_where_it_was(rondo, monday):
    train(rondo, "first", path="monday.csv", hidden="16,8", max_steps=30, batch_size=100)
    train(rondo, "next", "first", "tuesday.csv", max_steps=1, batch_size=100, learning_rate=0)
    before, after = (rondo.checkpoints(name)[-1] for name in ["first", "next"])
    assert metadata_of(after)["training"]["earlier_updates"] == 30
    before, after = arrays_of(before), arrays_of(after)
    moment = "optimizer/second_moment/"
    assert (after[moment + "hidden1/weight"] >= 0.9989 * before[moment + "hidden1/weight"]).all()
    # The users come first in the table, and are the same on both days.
    assert (after[moment + "embedding"][:31] >= 0.9989 * before[moment + "embedding"][:31]).all()
    assert before[moment + "embedding"][:31].min() > 0
    assert "starts afresh" in train(
        rondo, "sgd", "first", "tuesday.csv", max_steps=1, optimizer="sgd"
    )


@pytest.mark.parametrize("layout", [{}, {"ranks": 2, "sites": 2, "sync_every": 4}])
def test_the_run_ends_on_all_rows_and_that_part_resumes_too(rondo, monday, layout):
    log = train(rondo, "tuesday", "monday", checkpoint_every=25, keep_checkpoints=100, **layout)
    events = list(map(json.loads, lines_of(rondo.folder / "tuesday/log.jsonl")))
    last = rondo.checkpoints("tuesday")[-1]
    first, end = metadata_of(last)["training"]["refit"]
    refit = sum(e["examples"] for e in events if e["event"] == "step" and e["step"] > first)
    assert "holding out 300 rows" in log and refit > 0 and refit % 3000 == 0
    assert step_of(last) == end and f"the model is tuesday/{last.name}" in log
    later = write_day(rondo, "later", 2000, 2, range(30, 50))
    assert rondo.test("tuesday", later)["auc"] > rondo.test("monday", later)["auc"] + 0.03

    whole = last.read_bytes()
    shutil.copytree(rondo.folder / "tuesday", rondo.folder / "complete")
    for cut in [first, first + 30]:
        shutil.copytree(rondo.folder / "complete", rondo.folder / "tuesday", dirs_exist_ok=True)
        for path in (rondo.folder / "tuesday").rglob("*.h5"):
            if step_of(path) > cut:
                path.unlink()
        assert metadata_of(rondo.checkpoints("tuesday")[-1])["training"]["model_step"] <= first
        train(rondo, "tuesday", "monday", resume=True, keep_checkpoints=100, **layout)
        assert last.read_bytes() == whole


@pytest.mark.parametrize("other", [None, "other"])
def test_a_resume_needs_the_model_that_the_run_began_from(rondo, monday, other):
    flags = {"train_data_path": write_day(rondo, "next", 500, 1, range(30)), "max_steps": 2}
    rondo("ctr train --warm-start monday --model-output-dir other", **flags)
    rondo("ctr train --warm-start monday", **flags)
    result = rondo("ctr train --resume", warm_start=other, code=2, **flags)
    assert "the --warm-start model was one with digest" in only_error(result)


def test_the_ranks_do_not_change_a_warm_start(rondo, monday):
    for ranks in [1, 3]:
        train(rondo, f"on{ranks}", "monday", "tuesday.csv", ranks=ranks, max_steps=20)
    one, three = (arrays_of(rondo.checkpoints(name)[-1]) for name in ["on1", "on3"])
    assert one["training/evidence/embedding"].max() > 1
    for name, array in one.items():
        if not name.startswith("training/auc"):
            assert three[name] == pytest.approx(array, rel=1e-3, abs=1e-4), name


def test_what_earlier_days_have_taught_outlasts_a_small_noisy_day(rondo):
    write_day(rondo, "month", 20_000, 0, range(30))
    write_day(rondo, "day", 300, 1, range(30))
    later = write_day(rondo, "later", 4000, 2, range(30))
    train(rondo, "month", hidden="16,8", ignore_columns="seen")
    train(rondo, "day", "month", num_passes=20)
    train(rondo, "free", "month", "day.csv", num_passes=20, consolidation=0)
    start, held, free = (rondo.test(name, later)["loss"] for name in ["month", "day", "free"])
    assert held - start < (free - start) / 2
