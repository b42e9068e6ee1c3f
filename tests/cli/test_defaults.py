"""With default flags, a table gives a good and calibrated click model."""

import numpy as np
import pytest
from harness import arrays_of, metadata_of, only_error

USERS, ITEMS = np.random.default_rng(7).normal(size=(2, 1000))


def write_log(rondo, name, rows, seed=0, users=(0, 100), offset=0.0):
    """Writes clicks that depend on a user, an item and a price, and returns the best log loss."""
    random = np.random.default_rng(seed)
    user, item = random.integers(*users, rows), random.integers(50, size=rows)
    price = random.lognormal(2, 1, rows).round(3)
    chance = 1 / (1 + np.exp(-(USERS[user] + ITEMS[item] - 0.5 * np.log(price) + 1 + offset)))
    click = random.random(rows) < chance
    lines = (f"{c:d},u{u},i{i},{p}\n" for c, u, i, p in zip(click, user, item, price, strict=True))
    rondo.write(name, ["click,user,item,price\n", *lines])
    return -np.log(np.where(click, chance, 1 - chance)).mean()


def train(rondo, **flags):
    return rondo("ctr train", train_data_path="log.csv", summary="s.json", **flags).stderr


def test_the_model_comes_close_to_the_truth_and_knows_nothing_of_new_users(rondo):
    write_log(rondo, "log.csv", 8000)
    log = train(rondo)
    assert "chosen for these rows: --model deepfm" in log and "stopping early" in log
    assert "cut short" not in log
    best = write_log(rondo, "later.csv", 5000, seed=1)
    assert rondo.test("models", "later.csv")["loss"] < best + 0.025
    write_log(rondo, "new.csv", 5000, seed=2, users=(100, 1000))
    assert rondo.test("models", "new.csv")["calibration_ratio"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("model", ["lr", "fm"])
def test_a_short_run_on_rare_clicks_is_calibrated(rondo, model):
    write_log(rondo, "log.csv", 8000, offset=-4.5)
    train(rondo, model=model, batch_size=1000, num_passes=2)
    assert rondo.test("models", "log.csv")["calibration_ratio"] == pytest.approx(1, abs=0.1)


def test_a_run_that_ends_while_it_improves_says_so(rondo):
    write_log(rondo, "log.csv", 2000)
    log = train(rondo, model="lr", valid_data_path="log.csv", num_passes=2)
    assert "cut short while it was still improving" in log


def test_flags_and_named_models_keep_their_meaning(rondo):
    def options(**flags):
        train(rondo, max_steps=1, overwrite=True, **flags)
        return metadata_of(rondo.checkpoints()[-1])["training"]["fixed_settings"]

    write_log(rondo, "log.csv", 1000)
    given = options(hidden="8", batch_size=50, embedding_l2=0.5)
    assert [given[f"--{name}"] for name in ("hidden", "batch-size", "table-update")] == [
        "8",
        "50",
        "touched",
    ]
    named = options(model="dnn")
    assert named["--hidden"] == "400,400,400" and named["--average-weights"] == "on"
    tuned = options(model="dnn", learning_rate=0.01)
    assert tuned["--batch-size"] == "1000" and tuned["--average-weights"] == "off"
    assert tuned["--token-dropout"] == tuned["--embedding-l2"] == "0"


def test_the_served_weights_are_the_weighted_mean_of_the_steps(rondo):
    write_log(rondo, "log.csv", 1000)
    train(rondo, max_steps=5, checkpoint_every=1, keep_checkpoints=5)
    steps = [arrays_of(path) for path in rondo.checkpoints()]
    # In polynomial-decay averaging of power 2, step t counts t (t + 1) times.
    weights = [t * (t + 1) for t in range(1, 6)]
    for name in ["embedding", "hidden1/weight"]:
        mean = np.average([step[f"training/current/{name}"] for step in steps], 0, weights)
        assert steps[-1][f"model/{name}"] == pytest.approx(mean, abs=1e-6)


@pytest.mark.parametrize("ranks, precision", [(1, "fp32"), (3, "bf16")])
def test_a_resume_repeats_what_was_chosen_and_given(rondo, ranks, precision):
    write_log(rondo, "log.csv", 1000)
    same = {"ranks": ranks, "precision": precision}
    tuned = {"hidden": "8", "learning_rate": 0.02}
    train(rondo, max_steps=70, model_output_dir="whole", **same, **tuned)
    train(rondo, max_steps=9, **same, **tuned)
    train(rondo, max_steps=70, resume=True, **same)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()


def test_the_settings_of_a_resumed_run_repeat_it(rondo):
    write_log(rondo, "log.csv", 1000)
    train(rondo, max_steps=3, hidden="8", learning_rate=0.02, clip_norm=0.01, warmup_steps=6)
    train(rondo, max_steps=8, resume=True)
    settings = (rondo.folder / "models/settings.toml").read_text()
    assert "\nhidden = [8]\n" in settings and "\nclip-norm = 0.01\n" in settings
    rondo("ctr train", config="models/settings.toml", model_output_dir="again")
    assert rondo.frozen("again") == rondo.frozen("models")


def test_ranks_do_not_change_the_default_model(rondo):
    write_log(rondo, "log.csv", 1000)
    tables = []
    for ranks in (1, 3):
        train(rondo, ranks=ranks, max_steps=10, overwrite=True)
        tables.append(arrays_of(rondo.checkpoints()[-1])["model/embedding"])
    assert np.abs(tables[0] - tables[1]).mean() < 1e-6


def test_sites_in_lockstep_do_not_change_the_default_model(rondo):
    write_log(rondo, "log.csv", 1000)
    tables = []
    for sites in (None, 2):
        train(rondo, ranks=2, sites=sites, max_steps=10, overwrite=True)
        tables.append(arrays_of(rondo.checkpoints()[-1])["model/embedding"])
    assert np.abs(tables[0] - tables[1]).mean() < 1e-6


def test_sites_with_local_steps_get_defaults_that_they_can_use(rondo):
    write_log(rondo, "log.csv", 1000)
    train(rondo, ranks=2, sites=2, sync_every=4, max_steps=10)
    chosen = metadata_of(rondo.checkpoints()[-1])["training"]["fixed_settings"]
    assert chosen["--model"] == "deepfm" and rondo.summary()["steps"] == 10
    assert (chosen["--average-weights"], chosen["--table-update"]) == ("off", "touched")


def test_hashed_tokens_have_no_dropout(rondo, data):
    refused = rondo("ctr train", train_data_path=data / "train.txt", token_dropout=2, code=2)
    assert "needs the tokens' counts" in only_error(refused)
