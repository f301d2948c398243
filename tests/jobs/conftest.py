"""A small labelled pool, a copy of it to change, and a place for a run."""

import shutil

import pytest

from pilotfish.synthetic.pipeline import write_pipeline_set


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return write_pipeline_set(folder, train=30, val=0, test=4, size=(96, 64))


@pytest.fixture
def root(pool, tmp_path):
    return shutil.copytree(pool, tmp_path / "data")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
