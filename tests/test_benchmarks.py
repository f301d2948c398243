"""The benchmarks still run against the code. Nothing here looks at a time."""

import runpy
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pilotfish.synthetic.pipeline import write_pipeline_set

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = sorted(path.name for path in FOLDER.glob("*.py") if path.name != "commands.py")


@pytest.fixture
def benchmark(monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *map(str, options)])
        with suppress(SystemExit):
            runpy.run_path(str(FOLDER / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_starts(benchmark, name):
    assert "usage" in benchmark(name, "--help")


def test_training_is_timed_beside_the_bare_loop(benchmark, tmp_path):
    root = write_pipeline_set(tmp_path, train=24, test=0, size=(64, 64))
    tiny = "--steps=3", "--model.encoder=test_vit", "--model.pretrained=false"
    assert "of the bare loop" in benchmark("training.py", root, *tiny)
