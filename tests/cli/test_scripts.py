"""The launch scripts, the download scripts and the examples."""

import re
import shutil
import tarfile

import pytest
from graphs import Sample
from harness import PROGRAM, ROOT, SMALL, arguments, arrays_of

ENV = {"RONDO_PROGRAM": PROGRAM}


def cores_by_rank(rondo, ranks):
    command = [
        ROOT / "mpi_scripts/run_local.sh",
        "-n",
        str(ranks),
        "ctr",
        "generate",
        "--rows",
        "1",
    ]
    result = []
    for listed in re.findall(r"on cores? (\S+)", rondo.run(command, env=ENV).stderr):
        ends = [[int(end) for end in part.split("-")] for part in listed.split(",")]
        result.append({core for pair in ends for core in range(pair[0], pair[-1] + 1)})
    return result


def test_the_launcher_gives_ranks_equal_cores_of_their_own(rondo):
    (everything,) = cores_by_rank(rondo, 1)
    first, second = cores_by_rank(rondo, 2)
    assert len(first) == len(second) == max(1, len(everything) // 2)
    assert first | second <= everything and (len(everything) == 1 or not first & second)
    assert len(cores_by_rank(rondo, 3)) == 3


def test_the_sample_files_hold_the_built_in_rows(rondo):
    rondo.run([ROOT / "datasets/make_sample.sh", "sample"], env=ENV)
    tables = []
    for path in [None, "sample/train.txt"]:
        flags = SMALL | {"train_data_path": path, "max_steps": 3, "overwrite": True}
        rondo.run([PROGRAM, *arguments("ctr train", flags)])
        tables.append(arrays_of(rondo.checkpoints()[-1])["model/embedding"].tobytes())
    assert tables[0] == tables[1]

    rondo.write("sample/train.txt", ["mine"])
    rondo.run([ROOT / "datasets/make_sample.sh", "sample"], code=2, env=ENV)
    assert (rondo.folder / "sample/train.txt").read_text() == "mine"


def test_the_download_keeps_only_a_whole_archive(rondo, data):
    with tarfile.open(rondo.folder / "whole", "w:gz") as archive:
        archive.add(data / "train.txt", "train.txt")
    whole = (rondo.folder / "whole").read_bytes()
    (rondo.folder / "cut").write_bytes(whole[:5000])
    command = [ROOT / "datasets/download_criteo.sh", "criteo"]

    rondo.run(command, code=1, env={"CRITEO_URL": (rondo.folder / "cut").as_uri()})
    assert not list((rondo.folder / "criteo").iterdir())
    rondo.run(command, env={"CRITEO_URL": (rondo.folder / "whole").as_uri()})
    assert (rondo.folder / "criteo/dac.tar.gz").read_bytes() == whole


def accuracy_of(result):
    return float(re.search(r"TEST --> .* accuracy: (\S+)", result.stdout)[1])


def test_the_heterograph_example_learns_from_neighbours(rondo):
    result = rondo.run([ROOT / "examples/heterograph.sh", "out"], env=ENV)
    for line in ["user: 1,000 nodes", "item: 500 nodes", "user:follows:user: 3,000 edges"]:
        assert line in result.stdout
    assert "item:rev_clicks:user: 5,000" in result.stdout and "dislikes:item: 500" in result.stdout
    assert accuracy_of(result) > 0.85  # A user's own features give about 0.3.


def test_the_citeseer_example_runs_from_a_local_archive(rondo):
    Sample(nodes=2600).write_linqs(rondo.folder / "mirror/citeseer", "citeseer")
    with tarfile.open(rondo.folder / "mirror/citeseer.tgz", "w:gz") as archive:
        archive.add(rondo.folder / "mirror/citeseer", "citeseer")
    env = ENV | {"LINQS_URL": (rondo.folder / "mirror").as_uri()}
    result = rondo.run([ROOT / "examples/citeseer.sh", "out"], env=env)
    assert "1,000 train" in result.stdout and accuracy_of(result) > 0.5


@pytest.mark.parametrize("is_whole", [True, False])
def test_an_ogb_download_is_unpacked_only_if_whole(rondo, is_whole):
    Sample().write_ogb_text(rondo.folder / "source/arxiv")
    archive = rondo.folder / "arxiv.zip"
    shutil.make_archive(rondo.folder / "arxiv", "zip", rondo.folder / "source")
    archive.write_bytes(archive.read_bytes()[: None if is_whole else 900])
    command = [ROOT / "datasets/download_ogb.sh", "ogbn-arxiv", "out"]
    rondo.run(command, code=0 if is_whole else 1, env={"OGB_URL": rondo.folder.as_uri()})
    if is_whole:
        assert "60 nodes" in rondo("gnn import out/arxiv --output g.h5").stdout
    else:
        assert not list((rondo.folder / "out").iterdir())
