"""Public logs as they are published.

TEST_TABLES names a folder with these files, which the project does not ship.
"""

import os
from pathlib import Path

import pytest

TABLES = Path(os.environ.get("TEST_TABLES", "")).resolve()
pytestmark = pytest.mark.skipif("TEST_TABLES" not in os.environ, reason="TEST_TABLES is not set")
TRAIN = "ctr train --transform d --train-data-path d/train.txt --valid-data-path d/valid.txt"


def test_adult_is_learnt_in_three_commands(rondo):
    rondo("ctr preprocess --output-dir d", data_path=TABLES / "adult_train.csv")
    rondo(TRAIN)
    assert rondo.test("models", TABLES / "adult_test.csv")["auc"] >= 0.915


def test_avazu_trains(rondo):
    rondo("ctr preprocess --output-dir d", data_path=TABLES / "avazu_train_10k.csv")
    rondo(TRAIN, summary="s.json")
    assert rondo.summary()["validation_auc"] > 0.7
