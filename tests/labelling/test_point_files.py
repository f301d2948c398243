"""Points in and out as CSV files."""

import pytest

from pilotfish.datasets.points import Point, PointStore
from tests.labelling.tools import HEIGHT, make_dataset

CLASSES = ("background", "pipe", "anode")


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "data", ["train/dive/a.jpg", "test/b.jpg"], CLASSES)


@pytest.fixture
def bring(cli, root, tmp_path):
    def bring(text, *options, check=True):
        (path := tmp_path / "points.csv").write_text(text)
        return cli("import-labels", path, "--root", root, *options, check=check)

    return bring


def stored(root):
    return {point.id: point.label for point in PointStore(root).points().values()}


def test_coralnets_export_comes_in_without_the_machines_guesses(bring, root):
    printed = bring(
        "Name,Date,Row,Column,Label code,Label ID,Annotator\n"
        "a.jpg,2024-01-01,3,7,PIP,12,kim\n"
        "a.jpg,2024-01-01,4,8,Anode,13,robot\n"
        "B.JPG,2024-01-01,0,0,anode,13,kim\n",
        "--rename=PIP=pipe",
    ).stdout
    assert "Imported 2 points.\nWith no label, or only a machine's: 1." in printed
    assert stored(root) == {"train/dive/a.jpg#7,3": "pipe", "test/b.jpg#0,0": "anode"}


def test_points_go_out_and_come_back(cli, root, tmp_path):
    PointStore(root).add([Point("train/dive/a.jpg", 1, 2, "pipe"), Point("test/b.jpg", 3, 4, None)])
    cli("export", root, "--format=points")
    path = root / "exports/points.csv"
    assert path.read_text().splitlines()[:2] == [
        "Name,Row,Column,Label",
        "train/dive/a.jpg,2,1,pipe",
    ]
    other = make_dataset(tmp_path / "other", ["train/dive/a.jpg", "test/b.jpg"], CLASSES)
    cli("import-labels", path, "--root", other)
    assert stored(other) == stored(root)
    assert "Already there: 2" in cli("import-labels", path, "--root", other).stdout


def test_an_old_file_does_not_undo_a_correction(bring, root):
    bring(old := "image;x;y;class\na.jpg;1;2;pipe\n")
    assert "in place of another answer: 1" in bring(old.replace("pipe", "anode")).stdout
    assert "Answered differently since, so not imported: 1" in bring(old).stdout
    assert stored(root) == {"train/dive/a.jpg#1,2": "anode"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c.jpg,1,1,pipe", "c.jpg matches no image"),
        ("a.jpg,1,1,kelp", "classes.txt does not list 'kelp'"),
        (f"a.jpg,{HEIGHT},1,pipe", f"row {HEIGHT}, column 1 is outside"),
        ("a.jpg,0,0,anode", "train/dive/a.jpg#0,0 is both"),
    ],
)
def test_an_unsound_row_stops_all_unless_partial(bring, root, row, cause):
    text = f"Name,Row,Column,Label\na.jpg,0,0,pipe\n{row}\n"
    assert f"line 3: {cause}" in bring(text, check=False).stderr
    assert stored(root) == {}
    assert cause in bring(text, "--partial").stdout
    assert stored(root) == {"train/dive/a.jpg#0,0": "pipe"}
