"""Parquet and folders as pyarrow writes them, and the formats of `--output`."""

import csv
import datetime as dt
import gzip
import json
import uuid
from decimal import Decimal

import numpy as np
import pytest
from harness import PROGRAM, Rondo, clicks_of, metadata_of, only_error

SCHEMA_FLAGS = {"label_column": "click", "max_steps": 3, "hidden": 8, "sparse_feature_dim": None}


def clicks(rows):
    random = np.random.default_rng(0)
    return {
        "click": random.integers(2, size=rows).tolist(),
        "user": [2**63 + int(user) for user in random.integers(9, size=rows)],
        "price": [None if row % 7 == 0 else row % 91 / 10 for row in range(rows)],
        "city": [["Oslo", " Lima ", "", None][row % 4] for row in range(rows)],
        "day": [row * 2 // rows + 1 for row in range(rows)],
    }


def write_csv(path, columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def read_csv(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def typed(pyarrow, columns):
    types = {"user": pyarrow.uint64(), "price": pyarrow.float32(), "day": pyarrow.float64()}
    arrays = {name: pyarrow.array(cells, types.get(name)) for name, cells in columns.items()}
    return pyarrow.table(arrays | {"city": arrays["city"].dictionary_encode()})


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table_model")
    write_csv(folder / "log.csv", clicks(300))
    Rondo(folder).train("log.csv", **SCHEMA_FLAGS)
    return folder / "models"


def test_every_form_of_a_table_gives_one_model(rondo, pyarrow):
    columns = {name: [*cells[:9], None, *cells[9:]] for name, cells in clicks(4500).items()}
    write_csv(rondo.folder / "log.csv", columns)
    table = typed(pyarrow, columns)
    pyarrow.parquet.write_table(table, rondo.folder / "one.parquet")
    for day, part in [(1, table[:2251]), (2, table[2251:])]:
        (folder := rondo.folder / f"parts/day={day}").mkdir(parents=True)
        part = part.drop_columns("day")
        pyarrow.parquet.write_table(part[:0], folder / "part-0.parquet")
        part = part.select(part.column_names[:: 3 - 2 * day]).filter(part["click"].is_valid())
        pyarrow.parquet.write_table(part, folder / "part-1.parquet", 700, compression="zstd")

    def model_of(path):
        rondo.train(path, ranks=2, overwrite=True, **SCHEMA_FLAGS)
        return rondo.infer("models", "log.csv")

    assert model_of("one.parquet") == model_of("log.csv") == model_of("parts")


def test_each_type_has_the_text_of_a_csv_file(rondo, pyarrow, table_model):
    pa, moment = pyarrow, dt.datetime(2024, 5, 1, 13, 45, 0, 250000)
    types = [
        (pa.bool_(), True, "true"),
        (pa.int8(), -128, "-128"),
        (pa.uint32(), 2**32 - 1, "4294967295"),
        (pa.uint64(), 2**64 - 1, "18446744073709551615"),
        (pa.float16(), np.float16(0.1), "0.1"),
        (pa.float32(), 0.3, "0.3"),
        (pa.float64(), 1e17, "100000000000000000"),
        (pa.decimal128(9, 2), Decimal("-12.50"), "-12.50"),
        (pa.decimal256(60, 3), Decimal(10**50), str(10**50)),
        (pa.large_string(), " 007 ", "007"),
        (pa.string_view(), "longer than twelve bytes", "longer than twelve bytes"),
        (pa.binary(), b"\x00\xff", "00ff"),
        (pa.binary(16), uuid.UUID(int=255).bytes, str(uuid.UUID(int=255))),
        (pa.date64(), moment.date(), "2024-05-01"),
        (pa.time64("ns"), moment.time(), "13:45:00.250"),
        (pa.timestamp("us"), dt.datetime(9999, 12, 31), "9999-12-31 00:00:00"),
        (pa.timestamp("ms", "+09:00"), moment, "2024-05-01 13:45:00.250"),
        (pa.list_(pa.string()), ['a"', None], '["a\\"",null]'),
        (pa.large_list(pa.list_(pa.int64())), [[1], None, []], "[[1],null,[]]"),
        (pa.list_(pa.float32(), 2), [0.1, 2], "[0.1,2]"),
        (pa.map_(pa.string(), pa.bool_()), [("k", False)], '{"k":false}'),
        (pa.list_(pa.struct({"a": pa.date32()})), [{"a": moment.date()}], '[{"a":"2024-05-01"}]'),
        (pa.null(), None, ""),
    ]
    table = typed(pa, clicks(2))
    expected = {"s.t.a": ["5", ""], "row": ["10", "12"]}
    for number, (kind, value, text) in enumerate(types):
        # Parquet cannot store a null among lists of a fixed size.
        is_fixed = pa.types.is_fixed_size_list(kind)
        cells = pa.array([value, value if is_fixed else None], kind)
        table = table.append_column(f"c{number}", cells)
        expected[f"c{number}"] = [text, text if is_fixed else ""]
    table = table.append_column("s", pa.array([{"t": {"a": 5}}, None]))
    index = {"kind": "range", "name": "row", "start": 10, "stop": 14, "step": 2}
    table = table.replace_schema_metadata({"pandas": json.dumps({"index_columns": [index]})})
    for has_int96 in [False, True]:
        path = rondo.folder / "types.parquet"
        pa.parquet.write_table(table, path, use_deprecated_int96_timestamps=has_int96)
        rondo.infer(table_model, path, id_column=",".join(expected), output="out.csv")
        found = read_csv(rondo.folder / "out.csv")
        assert {name: found[name] for name in expected} == expected


def test_a_graph_from_parts_with_an_index_is_the_graph_from_text(rondo, pyarrow):
    nodes = {
        "": [7, 3, 9, 1],
        "id": list("abcd"),
        "size": [0.5, 1.5, 2.5, 4.0],
        "label": [0, 1, 0, 1],
    }
    edges = {"source": list("abc"), "target": list("bcd")}
    write_csv(rondo.folder / "nodes.csv", nodes)
    write_csv(rondo.folder / "edges.csv", edges)
    nodes["__index_level_0__"] = nodes.pop("")
    index = {"pandas": json.dumps({"index_columns": ["__index_level_0__"]})}
    pyarrow.parquet.write_table(pyarrow.table(nodes, metadata=index), rondo.folder / "n.parquet")
    (rondo.folder / "edges").mkdir()
    for row in range(3):
        part = pyarrow.table(edges)[row : row + 1].select([row % 2, 1 - row % 2])
        pyarrow.parquet.write_table(part, rondo.folder / f"edges/part-{row}.parquet")
    rondo("gnn import --nodes nodes.csv --edges edges.csv --output text.h5")
    rondo("gnn import --nodes n.parquet --edges edges --output typed.h5")
    assert (rondo.folder / "typed.h5").read_bytes() == (rondo.folder / "text.h5").read_bytes()


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda whole: whole[:-9], "truncated"),
        (lambda whole: whole[:40] + b"\xff" * 9 + whole[49:], "may be damaged"),
        (lambda whole: whole[:-99] + b"\xff" * 91 + whole[-8:], "may be damaged"),
        (lambda whole: b"PARE" + whole[4:-4] + b"PARE", "encrypted"),
    ],
)
def test_a_damaged_file_is_named(rondo, pyarrow, table_model, damage, cause):
    path = rondo.folder / "log.parquet"
    pyarrow.parquet.write_table(typed(pyarrow, clicks(900)), path, write_page_checksum=True)
    path.write_bytes(damage(path.read_bytes()))
    error = only_error(rondo("ctr test", model_path=table_model, data_path=path, code=2))
    assert "log.parquet" in error and cause in error


def test_compressed_parquet_is_unpacked_or_named(rondo, pyarrow, table_model):
    path = rondo.folder / "log.parquet"
    pyarrow.parquet.write_table(typed(pyarrow, clicks(50)), path)
    (rondo.folder / "log.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert rondo.infer(table_model, "log.gz") == rondo.infer(table_model, path)
    assert "Parquet" in only_error(rondo("gnn import --edges log.gz --output g.h5", code=2))


def test_a_folder_may_have_more_parts_than_files_can_be_open(rondo, table_model):
    write_csv(rondo.folder / "log.csv", clicks(300))
    header, *rows = (rondo.folder / "log.csv").read_bytes().splitlines(keepends=True)
    (rondo.folder / "parts").mkdir()
    for number, text in enumerate([b"", header, *(header + row for row in rows)]):
        name, pack = (".csv", bytes) if number % 2 else (".csv.gz", gzip.compress)
        (rondo.folder / f"parts/part-{number}{name}").write_bytes(pack(text))
    limited = ["bash", "-c", 'ulimit -n 100 && exec "$@"', "bash", PROGRAM, "ctr", "infer"]
    result = rondo.run([*limited, "--model-path", table_model, "--data-path", "parts"])
    assert clicks_of(result.stdout) == pytest.approx(clicks_of(rondo.infer(table_model, "log.csv")))


def test_results_are_written_in_the_named_format(rondo, pyarrow, table_model):
    columns = clicks(300)
    write_csv(rondo.folder / "log.csv", columns)
    expected = pytest.approx(clicks_of(rondo.infer(table_model, "log.csv")), abs=1e-5)
    for name in ["out.csv.gz", "out.parquet", "out.npy"]:
        ids = None if name == "out.npy" else "user,day"
        for ranks in [1, 2]:
            rondo.infer(table_model, "log.csv", id_column=ids, output=name, ranks=ranks)

    text = read_csv(rondo.folder / "out.csv.gz")
    assert list(text) == ["user", "day", "click"] and list(map(float, text["click"])) == expected
    table = pyarrow.parquet.read_table(rondo.folder / "out.parquet").to_pydict()
    assert table == {"user": columns["user"], "day": columns["day"], "click": expected}
    assert np.load(rondo.folder / "out.npy").tolist() == expected


def test_results_replace_no_data_and_notice_a_full_disk(rondo, pyarrow, table_model):
    write_csv(rondo.folder / "log.csv", clicks(50))
    flags = {"model_path": table_model, "data_path": "log.csv"}
    pyarrow.parquet.write_table(typed(pyarrow, clicks(9)), rondo.folder / "mine.parquet")
    np.save(rondo.folder / "mine.npy", np.eye(2))
    for name in ["mine.parquet", "mine.npy"]:
        assert "not replaced" in only_error(rondo("ctr infer", output=name, code=2, **flags))
    for name in ["full.csv.gz", "full.parquet", "full.npy"]:
        (rondo.folder / name).symlink_to("/dev/full")
        error = only_error(rondo("ctr infer", output=name, code=1, **flags))
        assert name in error and "No space left" in error


def test_the_digest_of_parquet_rows_never_changes(rondo, pyarrow):
    """A checkpoint stores it, so a run could not be resumed after a change."""
    texts = ["", "a", "abc", "abcd", "abcdefgh", "abcdefghi", None, "z"]
    columns = {
        "click": [row % 3 // 2 for row in range(64)],
        "price": [0.5, None, 2.0, 7.0] * 16,
        "city": texts * 8,
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), rondo.folder / "rows.parquet")
    rondo.train("rows.parquet", **SCHEMA_FLAGS)
    settings = metadata_of(rondo.checkpoints()[-1])["training"]["fixed_settings"]
    assert settings["the training data"] == "64 rows with digest 603a14890895f856"
