"""Compressed files and archives are read whole or refused, by every reader."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from graphs import Sample
from harness import metadata_of, only_error, preloading


def through(*command):
    """Returns a function that pipes bytes through a program."""
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


FORMATS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": through("zstd", "-c"),
    "lz4": through("lz4", "-c"),
}
each_format = pytest.mark.parametrize("pack", FORMATS.values(), ids=FORMATS.keys())


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return buffer.getvalue()


def flip(data, position):
    """Returns the data with one bit of one byte inverted."""
    changed = bytearray(data)
    changed[position] ^= 1
    return bytes(changed)


@pytest.fixture
def log(data):
    """A click log of 3,001 rows."""
    return (data / "train.txt").read_bytes()


@pytest.fixture
def rows_read(rondo, model):
    """A function that tests a model on a file with the given bytes, and returns the row count."""

    def count(contents):
        (rondo.folder / "log").write_bytes(contents)
        return rondo.test(model, "log")["examples"]

    return count


@pytest.fixture
def refusal(rondo, model):
    """A function that expects a file with the given bytes to be refused, and returns the error."""

    def message(contents):
        (rondo.folder / "log").write_bytes(contents)
        return only_error(rondo("ctr test --data-path log", model_path=model, code=2))

    return message


@each_format
def test_all_members_are_read(rows_read, log, pack):
    members = pack(log[:777]) + pack(b"") + pack(log[777:]) + pack(log)
    assert rows_read(members + bytes(512)) == 6002


@each_format
def test_a_bad_boundary_between_members_is_refused(refusal, log, pack):
    member = pack(log)
    for rest in [bytes(1001) + member, flip(member, 1), log, member[:3], member[:-1]]:
        assert "log: cannot unpack" in refusal(member + rest)


def test_unusual_but_valid_files(rows_read, log):
    # Through a pipe, zstd does not know the size, and so it declares the whole window of 2 GiB.
    assert rows_read(through("zstd", "-c", "--long=31")(log)) == 3001
    skippable_frame = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    assert rows_read(2 * (skippable_frame + FORMATS["zstd"](log))) == 6002
    assert rows_read(lzma.compress(log) + bytes(8) + lzma.compress(log)) == 6002
    assert rows_read(gzip.compress(bz2.compress(log))) == 3001


def test_a_tar_archive_must_hold_one_log(rows_read, refusal, log):
    one = tar_of({"léeme": b"hola", "año/train.txt": log, "año/test.txt": log})
    assert rows_read(gzip.compress(one)) == 3001
    two = tar_of({"may/train.txt": log, "june/train.txt": log})
    assert "june/train.txt" in refusal(two)
    appended = gzip.compress(one) + gzip.compress(tar_of({"july/train.txt": log}))
    assert "july/train.txt" in refusal(appended)
    assert "cannot unpack" in refusal(one + log)
    assert "cannot unpack" in refusal(flip(two, two.index(b"june/")))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress], ids=["gzip", "bzip2"])
def test_a_graphs_tables_and_arrays_are_read_whole(rondo, pack):
    member = pack(b"".join(b"%d,%d\n" % (node, node + 1) for node in range(50)))
    (rondo.folder / "edges").write_bytes(member + flip(member, 0))
    assert "edges: cannot unpack" in only_error(
        rondo("gnn import --edges edges --output g.h5", code=2)
    )

    labels = Sample().write_numpy(rondo.folder / "source") / "labels.npy"
    array = labels.read_bytes()
    labels.write_bytes(pack(array))
    rondo("gnn import source --output g.h5")
    for contents in [pack(array) + array, pack(tar_of({"a.npy": array, "b.npy": array}))]:
        labels.write_bytes(contents)
        assert "labels.npy: " in only_error(rondo("gnn import source --output h.h5", code=2))


def test_names_in_an_npz_file(rondo):
    raw = Sample().write_ogb_typed_binary(rondo.folder / "source") / "raw"
    relations = {f"node___{name}___node": np.array([[1, 2], [3, 4]]) for name in ["to", "préfère"]}
    np.savez(raw / "edge_index_dict.npz", **relations)
    np.savez(raw / "num_edges_dict.npz", **dict.fromkeys(relations, [2]))
    rondo("gnn import source --output g.h5")
    stored = metadata_of(rondo.folder / "g.h5")["graph"]["relations"]
    assert {"to", "préfère"} <= {relation["name"] for relation in stored}

    with zipfile.ZipFile(raw / "node_feat.npz", "a") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        archive.writestr("node.npy", archive.read("node.npy"))
    assert "two arrays named" in only_error(rondo("gnn import source --output h.h5", code=2))


@pytest.fixture(scope="module")
def bad_sector(tmp_path_factory):
    """A function that returns an environment in which the middle of a file cannot be read."""
    env = preloading("bad_sector", tmp_path_factory.mktemp("preload"))
    return lambda path: env | {
        "BAD_FILE": str(path),
        "BAD_BYTE": str(path.stat().st_size // 2),
    }


@each_format
def test_a_read_error_under_a_decompressor_is_a_failure(rondo, model, log, bad_sector, pack):
    path = rondo.folder / "log"
    member = pack(log)
    path.write_bytes(member * (1 + 1_000_000 // len(member)))
    result = rondo("ctr test --data-path log", model_path=model, code=1, env=bad_sector(path))
    assert "log: cannot read: Input/output error" in only_error(result)


def test_a_read_error_in_an_npz_file_is_a_failure(rondo, bad_sector):
    path = Sample().write_ogb_binary(rondo.folder / "source") / "raw/data.npz"
    result = rondo("gnn import source --output g.h5", code=1, env=bad_sector(path))
    assert "data.npz: cannot read: Input/output error" in only_error(result)
