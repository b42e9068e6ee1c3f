"""The fixtures that the Python tests share, and the rule for skipped tests."""

import importlib.util
import os
import re

import pytest
from harness import SMALL, SMALL_GRAPH, Rondo, needs


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """If TEST_ALLOWED_SKIPS is set, a skip fails unless its reason matches that pattern."""
    report = (yield).get_result()
    allowed = os.environ.get("TEST_ALLOWED_SKIPS")
    if allowed and report.skipped and not re.search(allowed, report.longrepr[2]):
        report.outcome = "failed"
        report.longrepr = f"This machine should be able to run this test. {report.longrepr[2]}"


@pytest.fixture
def rondo(tmp_path):
    return Rondo(tmp_path)


@pytest.fixture(scope="session")
def onnxruntime():
    """Returns the onnxruntime module, or skips the test if it is not installed."""
    needs("onnxruntime", importlib.util.find_spec("onnxruntime"), "pip install onnxruntime")
    return importlib.import_module("onnxruntime")


@pytest.fixture(scope="session")
def pyarrow():
    """Returns pyarrow with its module `parquet`, or skips the test if it is not installed."""
    needs("pyarrow", importlib.util.find_spec("pyarrow"), "scripts/test.sh installs it")
    importlib.import_module("pyarrow.parquet")
    return importlib.import_module("pyarrow")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with train.txt, valid.txt and test.txt."""
    program = Rondo(tmp_path_factory.mktemp("data"))
    for seed, (name, rows) in enumerate({"train": 3001, "valid": 800, "test": 1001}.items()):
        program("ctr generate --max-tokens 8", rows=rows, seed=seed, output=f"{name}.txt")
    return program.folder


@pytest.fixture(scope="session")
def model(data):
    """A frozen model's folder."""
    program = Rondo(data)
    program.train(data / "train.txt", num_passes=4)
    program("ctr freeze")
    return data / "infer_model"


@pytest.fixture(scope="session")
def jobs(data):
    """The flags of a small run with validation and embeddings, by task."""
    Rondo(data)("gnn generate --nodes 400 --edges 4000 --features 0 --classes 4 --output graph.h5")
    paths = {"train_data_path": data / "train.txt", "valid_data_path": data / "valid.txt"}
    return {
        "ctr": SMALL | paths,
        "gnn": SMALL_GRAPH | {"graph": data / "graph.h5", "model": "sage"},
    }
