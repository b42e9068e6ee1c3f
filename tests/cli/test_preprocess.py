import tarfile
from collections import Counter

import pytest
from harness import arrays_of, lines_of, metadata_of, only_error


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_splits_and_fits_the_training_rows_alone(rondo):
    rondo("ctr generate", rows=20_000, output="raw.txt")
    rows = lines_of(rondo.folder / "raw.txt")
    flags = {"shards": 3, "min_count": 4, "numeric_encoding": "minmax"}
    rondo("ctr preprocess", data_path="raw.txt", output_dir="out", **flags)
    out = rondo.folder / "out"
    assert lines_of(out / "train.txt") == rows[:18_000]
    assert lines_of(out / "valid.txt") == rows[18_000:]
    assert lines_of(out / "train-1.txt") == rows[6000:12_000]

    cells = list(zip(*(row[:-1].split("\t") for row in rows[:18_000]), strict=True))
    vocabularies = arrays_of(out / "transform.h5")
    columns = metadata_of(out / "transform.h5")["transform"]["columns"]
    assert [column["kind"] for column in columns[13:15]] == ["numeric", "categorical"]
    for column, values in zip(columns[1:], cells[1:], strict=True):
        if column["kind"] == "numeric":
            numbers = [float(value) for value in values if value]
            assert (column["min"], column["max"]) == (min(numbers), max(numbers))
        else:
            frequent = sum(count >= 4 for count in Counter(values).values())
            assert len(vocabularies["transform/" + column["name"]]) == frequent


@pytest.mark.parametrize("order", ["ascending", "descending", "nearly ascending"])
def test_a_log_sorted_by_label_gives_both_files_both_labels(rondo, data, order):
    rows = sorted(lines_of(data / "train.txt"), key=lambda row: row[0], reverse=order[0] == "d")
    if order == "nearly ascending":
        rows = rows[2:] + rows[:2]
    rondo("ctr preprocess --output-dir out", data_path=rondo.write("log.txt", rows), ranks=2)
    train, valid = (lines_of(rondo.folder / "out" / name) for name in ["train.txt", "valid.txt"])
    assert len(valid) == 300 and sorted(train + valid) == sorted(rows)
    clicks = sum(row[0] == "1" for row in rows)
    assert sum(row[0] == "1" for row in valid) == pytest.approx(clicks / 10, abs=3)


def test_a_log_with_one_click_gets_no_validation_file(rondo, data):
    rows = sorted(lines_of(data / "train.txt"), key=lambda row: row[0])
    path = rondo.write("log.txt", [*rows[:99], rows[-1]])
    assert "no valid.txt" in rondo("ctr preprocess --output-dir out", data_path=path).stderr
    assert set(files_of(rondo.folder / "out")) == {"schema.toml", "train.txt", "transform.h5"}
    assert len(lines_of(rondo.folder / "out/train.txt")) == 100


def test_a_schema_with_control_bytes_can_be_read_again(rondo):
    rows = [f"{i % 2},\x02{i % 5}\x7f,{i % 7}\u2028\n" for i in range(200)]
    rondo.write("log.csv", ["label,a\x7f\x1bb,c\u0085\u2029d\n", *rows])
    rondo("ctr preprocess --data-path log.csv --output-dir a")
    rondo("ctr preprocess --data-path log.csv --output-dir b --schema a/schema.toml")
    assert files_of(rondo.folder / "a") == files_of(rondo.folder / "b")


def test_an_archive_on_three_ranks_gives_the_same_files(rondo, data):
    with tarfile.open(rondo.folder / "dac.tar.gz", "w:gz") as archive:
        archive.add(data / "test.txt", "dac/test.txt")
        archive.add(data / "train.txt", "dac/train.txt")
    rondo("ctr preprocess", data_path=data / "train.txt", output_dir="a", shards=2)
    rondo("ctr preprocess", data_path="dac.tar.gz", output_dir="b", shards=2, ranks=3)
    assert files_of(rondo.folder / "a") == files_of(rondo.folder / "b")


def test_skipped_rows_shift_neither_the_split_nor_the_shards(rondo, data):
    rows = lines_of(data / "train.txt")
    path = rondo.write("bad.txt", [*rows[:500], *["junk\n"] * 200, *rows[500:]])
    rondo("ctr preprocess", data_path=data / "train.txt", output_dir="a", shards=3)
    rondo("ctr preprocess", data_path=path, output_dir="b", shards=3, skip_bad_rows=True)
    assert files_of(rondo.folder / "a") == files_of(rondo.folder / "b")


def test_a_model_carries_its_transform(rondo, data):
    rondo("ctr preprocess", data_path=data / "train.txt", output_dir="out", shards=2)
    flags = {"transform": "out/transform.h5", "sparse_feature_dim": None, "num_passes": 4}
    rondo.train("out/train-{rank}.txt", ranks=2, **flags)
    rondo("ctr freeze")
    (rondo.folder / "out/transform.h5").unlink()
    assert rondo.test("infer_model", data / "test.txt")["auc"] > 0.64


def test_nothing_is_overwritten_unasked_and_the_input_never(rondo, data):
    flags = {"data_path": data / "train.txt", "output_dir": "out"}
    rondo("ctr preprocess", shards=3, **flags)
    before = files_of(rondo.folder / "out")
    assert "--overwrite" in only_error(rondo("ctr preprocess", code=2, **flags))
    own = {"data_path": "out/train.txt", "output_dir": "out", "overwrite": True}
    assert "overwrite the input" in only_error(rondo("ctr preprocess", code=2, **own))
    assert files_of(rondo.folder / "out") == before

    rondo("ctr preprocess", overwrite=True, valid_share=0, **flags)
    assert set(files_of(rondo.folder / "out")) == {"schema.toml", "train.txt", "transform.h5"}


def test_files_that_it_did_not_write_and_does_not_replace_stay(rondo, data):
    for name in ["train.txt", "valid.txt", "train-0.txt"]:
        rondo.write(name, ["mine"])
    rondo(
        "ctr preprocess", data_path=data / "test.txt", output_dir=".", valid_share=0, overwrite=True
    )
    assert files_of(rondo.folder)["valid.txt"] == files_of(rondo.folder)["train-0.txt"] == b"mine"
