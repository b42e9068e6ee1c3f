"""Regression, classes, soft labels and several targets, from the table to the report."""

import json

import numpy as np
import pytest
from harness import lines_of, only_error
from ranking import auc_of, make_log, read_csv, save

LATER = make_log(1500, seed=1)


def fit(rondo, labels, log=None, **flags):
    """Trains on these labels, and returns the summary and the predictions for `LATER`."""
    path = save(rondo.folder / "log.csv", log or make_log(5000), labels.split(","))
    flags = {"label_column": labels, "overwrite": True} | flags
    rondo("ctr train", train_data_path=path, **flags)
    later = save(rondo.folder / "later.csv", LATER, labels.split(","))
    model = flags.get("model_output_dir", "models")
    rondo.infer(model, later, output="out.csv")
    return rondo.test(model, later), read_csv(rondo.folder / "out.csv")


@pytest.mark.parametrize("label, most_error", [("rating", 5.5), ("minutes", 6)])
def test_a_quantity_is_predicted_and_measured_in_its_own_unit(rondo, label, most_error):
    summary, output = fit(rondo, label)
    errors = output[label].astype(float) - LATER[label]
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert summary["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    assert summary["r2"] == pytest.approx(1 - np.mean(errors**2) / LATER[label].var(), abs=1e-4)
    assert summary["rmse"] < most_error and abs(errors.mean()) < 0.05 * LATER[label].std()
    is_skewed = 'objective = "tweedie"' in (rondo.folder / "models/schema.toml").read_text()
    assert is_skewed == (label == "minutes")
    assert rondo.infer("models", "later.csv").split() == list(output[label])


def test_classes_are_named_and_have_probabilities(rondo):
    summary, output = fit(rondo, "shelf")
    assert list(output) == ["shelf", "shelf:low", "shelf:middle", "shelf:top"]
    assert summary["accuracy"] == pytest.approx((output["shelf"] == LATER["shelf"]).mean())
    assert summary["accuracy"] > 0.9 and summary["macro_f1"] > 0.9
    assert rondo.infer("models", "later.csv").split("\n")[0].split("\t") == [
        column[0] for column in output.values()
    ]

    path = save(rondo.folder / "new.csv", LATER | {"shelf": ["attic"] * 1500}, ["shelf"])
    assert len(rondo.infer("models", path).splitlines()) == 1500
    refused = rondo("ctr test --model-path models --data-path new.csv", code=2)
    assert "new.csv:2: column 5 (shelf): 'attic' is none of the label's 3" in only_error(refused)


def test_soft_labels_are_matched(rondo):
    summary, output = fit(rondo, "share", objective="binary")
    assert output["share"].astype(float) == pytest.approx(LATER["share"], abs=0.1)
    assert summary["rmse"] < 0.02 and 0.75 < summary["auc"] < 0.9


@pytest.mark.parametrize("model", [None, "dnn", "ple"])
def test_a_missing_label_adds_nothing_to_its_target(rondo, model):
    summary, output = fit(rondo, "buy,click,rating", model=model, hidden=model and "32,16")
    assert list(output) == ["buy", "click", "rating"]
    buy, is_known = output["buy"].astype(float), LATER["click"] == 1
    targets = summary["targets"]
    assert targets["buy"]["examples"] == is_known.sum() and targets["click"]["examples"] == 1500
    assert targets["buy"]["auc"] == pytest.approx(auc_of(buy, LATER["buy"]), abs=1e-6)
    assert buy[is_known].mean() == pytest.approx(np.nanmean(LATER["buy"]), abs=0.04)
    assert (
        min(targets["buy"]["auc"], targets["click"]["auc"]) > 0.75 and targets["rating"]["r2"] > 0.8
    )
    assert summary["loss"] == pytest.approx(
        sum(one["loss"] * one["examples"] / 1500 for one in targets.values())
    )


def test_one_wild_label_does_not_undo_a_warm_start(rondo):
    fit(rondo, "rating", model_output_dir="first")
    log = make_log(2000, seed=2)
    log["rating"][7] = 1e7
    flags = {"warm_start": "first", "label_column": None, "num_passes": 3}
    assert fit(rondo, "rating", log, **flags)[0]["r2"] > 0.8


def test_a_target_counts_by_its_weight(rondo):
    summary, _ = fit(rondo, "click,rating", target_weights="3,0.5", max_steps=2)
    click, rating = (summary["targets"][name]["loss"] for name in ["click", "rating"])
    assert summary["loss"] == pytest.approx(3 * click + 0.5 * rating)


def test_a_funnel_predicts_for_all_rows_whether_or_not_the_zeros_are_written(rondo):
    summary, output = fit(rondo, "click,buy", model="esmm")
    click, buy = (output[name].astype(float) for name in ["click", "buy"])
    assert (buy <= click).all() and buy.mean() == pytest.approx(
        np.nansum(LATER["buy"]) / 1500, abs=0.03
    )
    assert summary["targets"]["buy"]["examples"] == 1500
    log = make_log(5000)
    _, same = fit(rondo, "click,buy", log | {"buy": np.nan_to_num(log["buy"])}, model="esmm")
    assert same["buy"].astype(float) == pytest.approx(buy, abs=0.02)


def test_preprocess_keeps_all_labels_and_their_gaps(rondo):
    labels = ["shelf", "buy", "minutes"]
    path = save(rondo.folder / "log.csv", make_log(900), labels)
    rondo("ctr preprocess --output-dir data", data_path=path, label_column=",".join(labels))
    rondo.write(
        "all.txt",
        lines_of(rondo.folder / "data/train.txt") + lines_of(rondo.folder / "data/valid.txt"),
    )
    rondo("ctr train --transform data --train-data-path data/train.txt --max-steps 3")
    raw, copied = (rondo.test("models", name)["targets"] for name in [path, "all.txt"])
    for name in labels:
        assert copied[name]["examples"] == raw[name]["examples"]
        assert copied[name]["loss"] == pytest.approx(raw[name]["loss"], rel=1e-5)


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--label-column stars", "say which with --objective regression or --objective multiclass"),
        ("--label-column shelf --model deepfm", "cannot predict several classes; these can: dnn"),
        ("--label-column click --model esmm", "needs two or more targets"),
        ("--label-column buy,click --model esmm", "'click' is the more common"),
        ("--label-column click,rating --model esmm", "must be binary, but 'rating'"),
        ("--label-column click,buy --target-weights 1", "a weight for each of several labels"),
        ("--label-column click,buy --objective binary,binary,soft", "names 3 objectives for 2"),
        ("--label-column click,click", "names column 'click' twice"),
        ("--label-column click,same", "label 'same' is the same in every training row"),
        ("--label-column rating --objective poisson", "'poisson' is not one of binary"),
        ("--label-column change --objective tweedie", "is no number of 0 or more"),
        ("--label-column buy", "is a missing label; remove the rows"),
        ("--label-column answer", "'NA' is a missing label"),
        ("--label-column spike", "has the value 999999, which lies so far"),
        ("--label-column offset", "subtract a constant"),
        ("--label-column capped", "look like a quantity, but '<990' is"),
    ],
)
def test_labels_and_options_that_do_not_fit_are_refused(rondo, flags, cause):
    log = make_log(300)
    log |= {"stars": np.arange(300) % 5 + 1, "same": [0] * 300, "change": log["rating"] - 1000}
    log |= {
        "answer": ["yes", "no"] * 147 + ["NA"] * 6,
        "spike": [999999, *log["rating"][1:]],
        "offset": 1.7e9 + 50 * log["rating"],
        "capped": ["<990" if value < 990 else value for value in log["rating"]],
    }
    path = save(rondo.folder / "log.csv", log)
    assert cause in only_error(rondo(f"ctr train {flags}", train_data_path=path, code=2))


def test_importance_finds_the_columns_that_matter_even_in_a_sorted_log(rondo):
    fit(rondo, "click,buy,rating,shelf")
    order = np.argsort(LATER["item"])
    path = save(rondo.folder / "sorted.csv", {name: np.array(LATER[name])[order] for name in LATER})
    summary = rondo.test("models", path, importance=True, batch_size=50)
    rises, buy = summary["importance"], summary["targets"]["buy"]["importance"]
    assert min(rises["user"], rises["item"]) > 0.5 and max(rises["price"], rises["seen"]) < 0.03
    assert buy["item"] > 0.15 > 0.05 > buy["user"]
    spread = rondo.test("models", path, importance=True, batch_size=50, ranks=3)
    assert spread["importance"] == pytest.approx(rises, abs=1e-5)

    rondo("report models --tests s.json --output report.html")
    page = (rondo.folder / "report.html").read_text()
    titles = [
        "Importance of buy: s.json",
        "ROC of click",
        "Predictions and labels of rating",
        "Confusion matrix of shelf",
        "RMSE of rating",
    ]
    assert [title for title in titles if title not in page] == [] and "unreadable" not in page
    assert (
        f"{json.loads((rondo.folder / 's.json').read_text())['targets']['rating']['r2']:.4f}"
        in page
    )


def test_held_out_rows_that_share_a_quantity_leave_the_choice_to_the_loss(rondo):
    rows = [f"{i % 7},{12.5 if i == 3 else 0}\n" for i in range(30)]
    rondo.write("log.csv", ["size,spent\n", *rows])
    flags = "--train-data-path log.csv --label-column spent --objective regression --best-by score"
    assert "holding out 3 rows" in rondo(f"ctr train {flags}").stderr
