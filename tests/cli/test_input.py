import gzip
import subprocess

import pytest
from harness import PROGRAM, SMALL, after_shell, arguments, arrays_of, lines_of, only_error

NAMES = ["Label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]


def table_after_training(rondo, path, **flags):
    rondo.train(path, ranks=2, max_steps=18, overwrite=True, **flags)
    return arrays_of(rondo.checkpoints()[-1])["model/embedding"].tobytes()


def test_every_form_of_the_same_rows_trains_the_same_model(rondo, data):
    rows = lines_of(data / "train.txt")
    text = "".join(rows).encode()
    (rondo.folder / "a.gz").write_bytes(gzip.compress(text[:999]) + gzip.compress(text[999:]))
    subprocess.run(["zstd", "-q", data / "train.txt", "-o", rondo.folder / "a.zst"], check=True)
    csv = [",".join(["Id", *NAMES]) + "\r\n"]
    csv += [f"{i}," + row[:-1].replace("\t", ",") + "\r\n" for i, row in enumerate(rows)]
    forms = [
        "a.gz",
        "a.zst",
        rondo.write("a.csv", csv),
        [rondo.write("head.csv", csv[:8]), rondo.write("tail.txt", rows[7:])],
        rondo.write("stripped.txt", [row.rstrip() + "\n" for row in rows]),
    ]
    expected = table_after_training(rondo, data / "train.txt")
    (rondo.folder / "scratch").mkdir()
    for form in forms:
        assert table_after_training(rondo, form, scratch_dir="scratch") == expected, form
    assert not list((rondo.folder / "scratch").iterdir())


def test_rows_that_span_lines_are_found_by_any_number_of_ranks(rondo, data, model):
    rows = [row[:-1].replace("\t", ",") for row in lines_of(data / "test.txt")]
    lines = [",".join([*NAMES, "note"]) + "\n"]
    lines += [
        row + ',"say \\"hi\\",\n' + "word " * (i % 90) + '\n"\n' for i, row in enumerate(rows)
    ]
    path = rondo.write("notes.csv", lines)
    assert rondo.infer(model, path, ranks=3) == rondo.infer(model, data / "test.txt", ranks=3)

    rondo.write("open.csv", [*lines[:901], rows[0] + ',"open\n', *lines[901:]])
    done = rondo("ctr test", model_path=model, data_path="open.csv", ranks=3, code=2)
    assert "open.csv:2702: column 41: the quote that opens this cell" in only_error(done)


def test_short_rows_are_counted(rondo, data, model):
    rows = lines_of(data / "test.txt")
    path = rondo.write("stripped.txt", [row.rstrip() + "\n" for row in rows])
    short = sum(row.endswith("\t\n") for row in rows)
    log = rondo("ctr test", model_path=model, data_path=path, ranks=2).stderr
    first = 1 + next(i for i, row in enumerate(rows) if row.endswith("\t\n"))
    assert f"warning: {short} rows ended early" in log and f"stripped.txt:{first}:" in log


def test_a_short_row_is_an_error_where_nothing_shows_stripped_tabs(rondo, data):
    rows = [row for row in lines_of(data / "train.txt") if not row.endswith("\t\n")]
    path = rondo.write("cut.txt", [*rows, rows[0].rsplit("\t", 3)[0] + "\n"])
    assert f"cut.txt:{len(rows) + 1}: the row has 37" in only_error(rondo.train(path, code=2))


def test_a_model_remembers_what_counts_as_empty(rondo, data):
    rows = [row[:-1].split("\t") for row in lines_of(data / "test.txt")]
    path = rondo.write("marked.txt", ["\t".join(c or "9999" for c in row) + "\n" for row in rows])
    rondo.train(path, missing_values=9999, max_steps=3)
    rondo("ctr freeze")
    assert rondo.infer("infer_model", path) == rondo.infer("infer_model", data / "test.txt")


def test_a_pipe_works(rondo, data, model):
    command = [PROGRAM, "ctr", "infer", "--model-path", model, "--data-path", "/dev/stdin"]
    piped = rondo.run(command, input=(data / "test.txt").read_text())
    assert piped.stdout == rondo.infer(model, data / "test.txt")


@pytest.mark.parametrize("pattern, flags", [("{rank}", {}), ("{host}", {"ranks_per_host": 2})])
def test_own_files_of_uneven_length(rondo, data, model, pattern, flags):
    rows = lines_of(data / "test.txt")
    cuts = [0, 3, 900, 1001] if pattern == "{rank}" else [0, 950, 1001]
    for part in range(len(cuts) - 1):
        rondo.write(f"part-{part}", rows[cuts[part] : cuts[part + 1]])
    rondo.train(f"part-{pattern}", ranks=3, num_passes=2, **flags)
    assert (rondo.summary()["steps"], rondo.summary()["examples"]) == (12, 2002)

    assert "part-1 would not be read" in only_error(
        rondo.train(f"part-{pattern}", overwrite=True, code=2)
    )

    split = rondo.test(model, f"part-{pattern}", ranks=3, **flags)
    whole = rondo.test(model, data / "test.txt")
    assert [split["auc"], split["loss"]] == pytest.approx([whole["auc"], whole["loss"]], abs=2e-5)


def test_hosts_that_hold_other_rows_under_one_name(rondo, data):
    rows = lines_of(data / "train.txt")
    for host, part in enumerate([rows[:1000], rows[1000:]]):
        (rondo.folder / f"host{host}").mkdir()
        rondo.write(f"host{host}/train.txt", part)

    def launch(code, **flags):
        flags |= SMALL | {"train_data_path": "train.txt", "ranks_per_host": 1, "num_passes": 1}
        return rondo.run([*after_shell("cd host$RANK", 2), *arguments("ctr train", flags)], code)

    assert "--per-host-files" in only_error(launch(2))
    assert "read 3,001 rows" in launch(0, per_host_files=True).stderr
    assert not (rondo.folder / "host1/models").exists()


def test_a_malformed_row_stops_the_job_or_is_skipped(rondo, data, model):
    rows = lines_of(data / "train.txt")
    bad = "0\t12x\t" + rows[0].split("\t", 2)[2]
    path = rondo.write("bad.txt", [*rows[:2500], bad, *rows[2500:], "1\t2"])
    message = only_error(rondo.train(path, ranks=3, code=2))
    assert "bad.txt:2501: column 2 (I1): '12x' is not a number" in message
    assert not (rondo.folder / "models").exists()

    skipped = table_after_training(rondo, path, skip_bad_rows=True)
    assert rondo.summary()["skipped_rows"] == 2
    assert skipped == table_after_training(rondo, data / "train.txt")

    lines = rondo.infer(model, path, ranks=2, skip_bad_rows=True).splitlines()
    assert [i for i, line in enumerate(lines) if line == "nan\tnan"] == [2500, 3002]


@pytest.mark.parametrize("words", ["test --summary s.json", "infer", "encode --output-dir out"])
def test_skipping_stops_at_a_tenth_of_any_file(rondo, data, model, words):
    rows = lines_of(data / "test.txt")[:100]
    flags = {"model_path": model, "data_path": [data / "train.txt", "day2.txt"], "ranks": 2}
    rondo.write("day2.txt", [*rows[:90], *["2" + row[1:] for row in rows[90:]]])
    assert "skipped 10 bad rows" in rondo(f"ctr {words} --skip-bad-rows", **flags).stderr
    rondo.write("day2.txt", [*rows[:89], *["2" + row[1:] for row in rows[89:]]])
    error = only_error(rondo(f"ctr {words} --skip-bad-rows", code=2, **flags))
    assert "day2.txt:90: column 1" in error and "11 of that file's 100 rows are bad" in error


@pytest.mark.parametrize("header", [[], [",".join(NAMES) + "\n"]])
def test_a_row_of_empty_cells_is_scored_but_not_trained_on(rondo, data, model, header):
    rows = [row.replace("\t", ",") for row in lines_of(data / "test.txt")[:50]]
    empty = "," * 39 + "\n"
    rondo.write("gaps.csv", [*header, empty, *rows[:20], empty, "\n", *rows[20:], empty])
    rondo.write(
        "labelled.csv", [*header, "0" + empty, *rows[:20], "0" + empty, *rows[20:], "0" + empty]
    )
    assert rondo.infer(model, "gaps.csv") == rondo.infer(model, "labelled.csv")
    assert rondo.test(model, "gaps.csv")["examples"] == 50


@pytest.mark.parametrize(
    "name, cause",
    [
        ("missing", "missing: cannot open: No such file"),
        ("empty", "empty: holds no row"),
        ("header", "header: holds no row"),
        ("cut.gz", "cut.gz: cannot unpack"),
        ("flipped.gz", "flipped.gz: cannot unpack"),
        ("only-{rank}", "only-1: cannot open"),
    ],
)
def test_a_file_without_rows(rondo, data, name, cause):
    rondo.write("empty", [])
    rondo.write("header", [",".join(NAMES) + "\n"])
    rondo.write("only-0", lines_of(data / "valid.txt"))
    packed = gzip.compress((data / "train.txt").read_bytes(), compresslevel=0)
    (rondo.folder / "cut.gz").write_bytes(packed[:-3000])
    (rondo.folder / "flipped.gz").write_bytes(packed.replace(b"\n0\t", b"\n1\t", 1))
    assert cause in only_error(rondo.train(name, ranks=2, code=2))
