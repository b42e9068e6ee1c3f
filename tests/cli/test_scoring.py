"""What `ctr test` measures and `ctr infer` prints, against NumPy."""

import gzip

import numpy as np
import pytest
from harness import clicks_of, lines_of, only_error, table_of

EDGES = [0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *np.arange(1, 11) / 10]
NAMES = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]


def auc(clicks, labels, weights):
    pairs = np.outer(weights * labels, weights * (1 - labels))
    is_right = (np.sign(clicks[:, None] - clicks) + 1) / 2
    return (pairs * is_right).sum() / pairs.sum() if pairs.any() else np.nan


def expected_figures(clicks, labels, weights, groups):
    bins = np.digitize(clicks, EDGES)
    members = [groups == group for group in np.unique(groups)]
    aucs = np.array([auc(clicks[rows], labels[rows], weights[rows]) for rows in members])
    sizes = np.array([weights[rows].sum() for rows in members])
    is_scored = ~np.isnan(aucs)
    is_positive = weights * labels > 0
    is_named = clicks >= clicks[is_positive, None]
    precisions = (is_named @ (weights * labels)) / (is_named @ weights)
    return {
        "loss": np.average(-np.log(np.where(labels, clicks, 1 - clicks)), weights=weights),
        "auc": auc(clicks, labels, weights),
        "average_precision": np.average(precisions, weights=(weights * labels)[is_positive]),
        "observed_rate": np.average(labels, weights=weights),
        "calibration_ratio": weights @ clicks / (weights @ labels),
        "expected_calibration_error": (
            abs(np.bincount(bins, weights * (clicks - labels))).sum() / weights.sum()
        ),
        "group_auc": np.average(aucs[is_scored], weights=sizes[is_scored]),
        "groups": len(members),
        "scored_groups": is_scored.sum(),
    }


def test_calibration_and_the_auc_by_group(rondo, data, model):
    rows = lines_of(data / "test.txt")
    users = np.arange(len(rows)) ** 2 % 499
    rows = [f"u{user}\t{row}" for user, row in zip(users, rows, strict=True)]
    header = "\t".join(["user", *NAMES]) + "\n"
    for rank, part in enumerate([rows[:100], rows[100:]]):
        rondo.write(f"part-{rank}.txt", [header, *part])
    clicks = clicks_of(rondo.infer(model, data / "test.txt"))
    labels = np.array([int(row.split("\t")[1]) for row in rows])
    expected = expected_figures(clicks, labels, np.ones(len(rows)), users)
    assert 0 < expected["scored_groups"] < expected["groups"]

    flags = {"model_path": model, "ignore_columns": "user", "batch_size": 77, "summary": "s.json"}
    for ranks, paths, column in [
        (3, ["part-0.txt", "part-1.txt"], "user"),
        (2, "part-{rank}.txt", 1),
    ]:
        result = rondo("ctr test", ranks=ranks, data_path=paths, group_column=column, **flags)
        summary = rondo.summary()
        assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=2e-6)
    assert [row["weight"] for row in summary["calibration"]] == [
        count for count in np.histogram(clicks, EDGES)[0] if count > 0
    ]
    groups, last = result.stdout.splitlines()
    (calibration,) = (line for line in result.stderr.splitlines() if "CALIBRATION" in line)
    assert calibration.endswith(f"ece: {expected['expected_calibration_error']:.4f}")
    assert groups.endswith(f"scored: {expected['scored_groups']} AUC: {expected['group_auc']:.4f}")
    assert last == f"TEST --> batch: 13 loss: {expected['loss']:.4f} auc: {expected['auc']:.4f}"


def test_groups_of_one_label_have_no_auc(rondo, data, model):
    summary = rondo.test(model, data / "test.txt", group_column="label")
    assert (summary["groups"], summary["scored_groups"]) == (2, 0) and "group_auc" not in summary
    result = rondo(
        "ctr test --group-column user", model_path=model, data_path=data / "test.txt", code=2
    )
    assert "has no column 'user'" in only_error(result)


def test_ids_stay_with_their_predictions(rondo, data, model):
    rows = [row.replace("\t", ",") for row in lines_of(data / "test.txt")]
    ids = ['"a ""b"""', '"c\td"', "007", *(f"row{i}" for i in range(3, len(rows)))]
    rows = [f"{id_},{row}" for id_, row in zip(ids, rows, strict=True)]
    rows[500], ids[500] = "row500,bad\n", ""
    path = rondo.write("rows.csv", [",".join(["key", *NAMES]) + "\n", *rows])
    flags = {"ignore_columns": "key", "skip_bad_rows": True, "batch_size": 100, "ranks": 3}
    plain = rondo.infer(model, path, **flags).splitlines()
    assert plain[500] == "nan\tnan"
    expected = [f"{id_}\t{line}" for id_, line in zip(ids, plain, strict=True)]
    assert rondo.infer(model, path, id_column="key", **flags).splitlines() == expected
    result = rondo("ctr infer --with-id", model_path=model, data_path=path, code=2)
    assert "schema has no id column" in only_error(result)


def test_the_outputs_name_chooses_its_format(rondo, data, model):
    rows = [f"u{i},{i},{row}" for i, row in enumerate(lines_of(data / "test.txt")[:40])]
    rows[7] = "u7,7,bad\n"
    path = rondo.write("rows.csv", [",".join(["user", "n", *NAMES]) + "\n", *rows])
    (rondo.folder / path).write_text((rondo.folder / path).read_text().replace("\t", ","))
    flags = {"skip_bad_rows": True, "batch_size": 9}
    lines = rondo.infer(model, path, id_column="2,user", **flags).splitlines()
    assert [line.split("\t")[:2] for line in lines[6:8]] == [["6", "u6"], ["", ""]]
    clicks = [line.split("\t")[3] for line in lines]

    rondo.infer(model, path, id_column="2,user", output="out.csv.gz", **flags)
    expected = [f"{i},u{i},{click}" if i != 7 else ",," for i, click in enumerate(clicks)]
    text = gzip.decompress((rondo.folder / "out.csv.gz").read_bytes()).decode()
    assert text.splitlines() == ["n,user,label", *expected]
    rondo.infer(model, path, output="out.npy", ranks=2, **flags)
    np.testing.assert_allclose(np.load(rondo.folder / "out.npy"), np.array(clicks, float), 1e-5)


def test_weights_count_in_validation_and_test(rondo):
    random = np.random.default_rng(0)
    x, users = random.random(400), random.integers(0, 20, 400)
    labels = (random.random(400) < x).astype(int)
    weights = random.integers(0, 8, 400) / 4 * (1 + 2 * labels * (x < 0.5))
    columns = zip(labels, weights, x, users, strict=True)
    rows = [f"r{i},{a},{b},{c:.3f},u{d}\n" for i, (a, b, c, d) in enumerate(columns)]
    path = rondo.write("log.csv", ["id,label,weight,x,user\n", *rows])
    kinds = {name: name for name in ["id", "label", "weight"]}
    kinds |= {"x": "numeric", "user": "categorical"}
    entries = ", ".join(f'{{name = "{name}", kind = "{kind}"}}' for name, kind in kinds.items())
    rondo.write("log.toml", [f"columns = [{entries}]\n"])
    rondo("ctr preprocess --data-path log.csv --schema log.toml --output-dir fitted")
    rondo.train(
        path, valid_data_path=path, transform="fitted", sparse_feature_dim=None, max_steps=4
    )
    validated = rondo.summary()["validation_auc"]

    ids, printed = table_of(rondo.infer("models", path, with_id=True))
    assert ids == [f"r{i}" for i in range(400)]
    expected = expected_figures(printed[:, 1], labels, weights, users)
    summary = rondo.test("models", path, group_column="user", ranks=2)
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=2e-5)
    assert validated == pytest.approx(expected["auc"], abs=2e-5)
