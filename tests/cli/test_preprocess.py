import tarfile
from collections import Counter

from harness import arrays_of, lines_of, metadata_of, only_error


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_splits_and_fits_the_training_rows_alone(rondo):
    rondo("ctr generate", rows=20_000, output="raw.txt")
    rows = lines_of(rondo.folder / "raw.txt")
    rondo("ctr preprocess", data_path="raw.txt", output_dir="out", shards=3, min_count=4)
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


def test_an_archive_on_three_ranks_gives_the_same_files(rondo, data):
    with tarfile.open(rondo.folder / "dac.tar.gz", "w:gz") as archive:
        archive.add(data / "test.txt", "dac/test.txt")
        archive.add(data / "train.txt", "dac/train.txt")
    rondo("ctr preprocess", data_path=data / "train.txt", output_dir="a", shards=2)
    rondo("ctr preprocess", data_path="dac.tar.gz", output_dir="b", shards=2, ranks=3)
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
