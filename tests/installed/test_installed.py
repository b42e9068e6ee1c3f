"""Rondo outside the checkout: from `cmake --install`, and from the Debian package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import MPIRUN, PROGRAM, SMALL, SMALL_GRAPH, Rondo, arguments, clicks_of, needs

BUILD = Path(PROGRAM).parent


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    Rondo(folder).run(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "my tools")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    can_pack = shutil.which("dpkg-shlibdeps") and "CONDA_PREFIX" not in os.environ
    needs("dpkg-dev", can_pack, "install it, and build with Debian's libraries")
    folder = tmp_path_factory.mktemp("package")
    Rondo(folder).run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder])
    (path,) = folder.glob("rondo_*.deb")
    return path


@pytest.fixture(scope="module")
def unpacked(package):
    Rondo(package.parent).run(["dpkg", "--extract", package, "root"])
    return package.parent / "root/usr"


def library_of(prefix, name):
    (path,) = prefix.glob(f"lib*/**/librondo_{name}.so")
    return path


def configure(rondo, prefix, *options, code=0):
    command = ["cmake", "-S", "source", "-B", "build", "-G", "Ninja"]
    return rondo.run([*command, f"-DCMAKE_PREFIX_PATH={prefix}", *options], code)


def build_example(rondo, prefix, name, *options):
    shutil.copytree(prefix / "share/rondo/examples" / name, rondo.folder / "source")
    configure(rondo, prefix, *options)
    rondo.run(["cmake", "--build", "build"])


@pytest.mark.parametrize("origin", ["prefix", "unpacked"])
def test_both_jobs_run_from_the_installed_scripts(rondo, request, origin):
    root = request.getfixturevalue(origin)

    def launch(words, **flags):
        return rondo.run([root / "bin/rondo-run-local", "-n", "2", *arguments(words, flags)]).stdout

    rondo.run([root / "share/rondo/datasets/make_sample.sh"])
    paddle = root / "share/rondo/configs/paddle.toml"
    launch("ctr train --train-data-path sample/train.txt --num-passes 2", config=paddle, **SMALL)
    launch("ctr test --model-path models --data-path sample/test.txt --summary s.json")
    assert rondo.summary()["auc"] > 0.65

    launch("gnn generate --nodes 1000 --edges 8000 --output graph.h5")
    words = "gnn train --graph graph.h5 --num-passes 6 --learning-rate 0.02 --model-output-dir gnn"
    launch(words, **SMALL_GRAPH)
    launch("gnn test --graph graph.h5 --model-path gnn --summary s.json")
    assert rondo.summary()["accuracy"] > 0.5


@pytest.mark.parametrize("origin", ["prefix", "unpacked"])
def test_parquet_needs_nothing_from_the_build_folder(rondo, request, origin, model, data):
    root = request.getfixturevalue(origin)
    flags = {"model_path": model, "data_path": data / "test.txt", "output": "out.parquet"}
    command = [root / "bin/rondo", *arguments("ctr infer", flags)]
    loaded = re.findall(r"calling init: (.*)", rondo.run(command, env={"LD_DEBUG": "libs"}).stderr)
    assert (rondo.folder / "out.parquet").read_bytes().startswith(b"PAR1")
    assert not any(Path(path).is_relative_to(BUILD) for path in loaded)
    if any("libarrow" in path and Path(path).is_relative_to(root) for path in loaded):
        assert "Apache Arrow" in (root / "share/doc/rondo/arrow/NOTICE.txt").read_text()
    assert "arrow" not in output_of("ldd", root / "bin/rondo")


def test_the_scripts_find_their_own_program(rondo, prefix):
    find = 'source "$0/share/rondo/mpi_scripts/common.sh"; find_program; echo "$program"'
    assert rondo.run(["bash", "-c", find, prefix]).stdout == f"{prefix}/bin/rondo\n"
    for name in ["run-hosts", "place-shards"]:
        assert "usage:" in rondo.run([prefix / f"bin/rondo-{name}"], code=2).stderr
    assert os.access(prefix / "share/rondo/mpi_scripts/ctr_train.sbatch", os.X_OK)


def test_the_links_in_the_installed_docs_lead_somewhere(prefix):
    pages = list((prefix / "share/doc/rondo").rglob("*.md"))
    assert len(pages) > 10
    for page in pages:
        for target in re.findall(r"\]\(([^):#]+\.md)[#)]", page.read_text()):
            assert (page.parent / target).exists(), page


def test_the_package_names_what_it_needs(rondo, package):
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    for name in ["openmpi-bin", "libopenmpi", "libdnnl", "libhdf5", "libmetis", "libstdc++6"]:
        assert name in depends
    assert "-dev" not in depends
    version = output_of("dpkg-deb", "--field", package, "Version").strip()
    assert rondo("--version").stdout.startswith(f"rondo {version} ")


def test_only_the_interface_is_installed(prefix):
    headers = sorted((prefix / "include").rglob("*.*"))
    assert [path.name for path in headers] == ["all_reduce.hpp", "scorer.hpp"]
    assert not any(re.search(r'#include ("|<rondo)', path.read_text()) for path in headers)
    assert not list(prefix.rglob("*.a"))


@pytest.mark.parametrize(
    "name, class_name, unwanted",
    [
        ("all_reduce", "AllReduce", r"hdf5|dnnl|omp\."),
        ("scorer", "Scorer", "mpi|onnx|protobuf|arrow"),
    ],
)
def test_a_library_exports_its_class_alone(prefix, name, class_name, unwanted):
    library = library_of(prefix, name)
    table = output_of("nm", "--dynamic", "--defined-only", "--demangle", library)
    symbols = [line.split(" ", 2)[2] for line in table.splitlines() if " A " not in line]
    assert f"rondo::{class_name}::~{class_name}()@@RONDO_0" in symbols
    assert [
        s for s in symbols if not re.match(rf"rondo::{class_name}::[^:(]+(\[abi:\w+])?\(", s)
    ] == []
    assert f"[librondo_{name}.so.0]" in output_of("readelf", "--dynamic", library)
    assert not re.search(rf"^\s*lib\w*({unwanted})", output_of("ldd", library), re.MULTILINE)


def test_the_all_reduce_example_builds_and_averages(rondo, prefix):
    build_example(rondo, prefix, "all_reduce")
    result = rondo.run([*MPIRUN, "-n", "3", "build/average"])
    assert result.stdout.splitlines() == [f"step {n}: the mean is {2 * n}" for n in (1, 2, 3)]
    assert result.stderr == ""


def test_the_scoring_example_builds_without_mpi_and_matches_infer(rondo, prefix, model):
    build_example(rondo, prefix, "score", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")
    rondo("ctr generate --rows 700 --max-tokens 10 --seed 5 --no-labels --output new.txt")
    expected = clicks_of(rondo.infer(model, "new.txt", precision="fp32"))
    result = rondo.run(["build/score", model], input=(rondo.folder / "new.txt").read_text())
    assert len(expected) == 700 and expected.std() > 0.01 and result.stderr == ""
    np.testing.assert_allclose(np.array(result.stdout.split(), float), expected, atol=2e-6)
    assert "row 1" in rondo.run(["build/score", model], code=1, input="1\t2\n").stderr


@pytest.mark.parametrize(
    "component, cause", [("all_reduce", "needs MPI"), ("trainer", "has no component trainer")]
)
def test_a_missing_component_is_explained(rondo, prefix, component, cause):
    (rondo.folder / "source").mkdir()
    lines = ["cmake_minimum_required(VERSION 3.16)\n", "project(user CXX)\n"]
    rondo.write("source/CMakeLists.txt", [*lines, f"find_package(rondo REQUIRED {component})\n"])
    result = configure(rondo, prefix, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", code=1)
    assert cause in result.stderr
