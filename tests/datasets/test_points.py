"""The journal of point labels."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pilotfish.datasets.classes import IGNORE, Classes
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import Point, PointStore, split_point_id
from pilotfish.errors import InputError
from pilotfish.synthetic.pipeline import write_survey_video

PIPE, SAND = Point("train/a#1.jpg", 3, 4, "pipe"), Point("train/b.jpg", 0, 0, "sand", "asked")


def stored(root):
    return list(PointStore(root).points().values())


def test_reading_writes_nothing(tmp_path):
    assert stored(tmp_path) == []
    assert not any(tmp_path.iterdir())


def test_a_later_answer_lies_over_an_earlier_one_until_it_is_undone(tmp_path):
    store, unsure = PointStore(tmp_path), Point(PIPE.image, 3, 4, None)
    store.add([PIPE, SAND, Point("train/c.jpg", 1, 1, "sand", "imported")])
    store.add([unsure])
    assert stored(tmp_path)[-1] == unsure
    assert store.history(PIPE.id) == [PIPE, unsure]
    assert [store.undo(), store.undo()] == [unsure, SAND]
    assert stored(tmp_path)[0] == PIPE
    assert [store.undo(PIPE.id), store.undo(PIPE.id), store.undo()] == [PIPE, None, None]
    assert [point.origin for point in stored(tmp_path)] == ["imported"]


def test_a_line_that_a_crash_cut_short_costs_only_itself(tmp_path):
    store = PointStore(tmp_path)
    store.add([PIPE])
    whole = store.path.read_bytes()
    store.path.write_bytes(whole + whole[:30])
    assert stored(tmp_path) == [PIPE]
    store.add([SAND])
    assert stored(tmp_path) == [PIPE, SAND]


def test_a_journal_that_is_put_back_from_a_copy_is_read_again(tmp_path):
    store = PointStore(tmp_path)
    store.add([PIPE])
    copy = store.path.read_bytes()
    store.add([SAND])
    assert len(store.points()) == 2
    store.path.write_bytes(copy)
    assert list(store.points()) == [PIPE.id]


def test_writers_do_not_lose_each_others_answers(tmp_path):
    stores = [PointStore(tmp_path) for _ in range(3)]
    with ThreadPoolExecutor(6) as writers:
        list(writers.map(lambda x: stores[x % 3].add([Point("train/a.jpg", x, 0, "a")]), range(60)))
    assert {point.x for point in stores[0].points().values()} == set(range(60))


def test_points_find_a_class_by_an_earlier_name(tmp_path):
    store = PointStore(tmp_path)
    store.add([PIPE, SAND, unsure := Point("train/b.jpg", 1, 1, None)])
    with pytest.raises(InputError, match="uses the class 'sand'"):
        SAND.class_id(Classes(("water", "pipe")))
    merged = Classes(("water", "pipe"), aliases={"Sand": 1})
    assert [p.class_id(merged) for p in stored(tmp_path)] == [1, 1, IGNORE]
    assert stored(tmp_path)[-1] == unsure


@pytest.mark.parametrize(
    ("line", "message"), [("{oops", "damaged in line 2"), ('{"format": 9}', "Upgrade pilotfish")]
)
def test_a_damaged_or_newer_journal_is_refused_and_kept(tmp_path, line, message):
    store = PointStore(tmp_path)
    store.add([PIPE])
    store.path.write_text(text := f"{store.path.read_text()}{line}\n")
    with pytest.raises(InputError, match=message):
        store.add([SAND])
    assert store.path.read_text() == text


def test_an_id_names_its_pixel():
    assert split_point_id(PIPE.id) == (PIPE.image, 3, 4)
    with pytest.raises(InputError, match="not the id of a point"):
        split_point_id("train/a.jpg")


def test_a_frame_with_a_point_stays_at_another_sampling_rate(tmp_path):
    (tmp_path / "train/images").mkdir(parents=True)
    (tmp_path / "classes.txt").write_text("water\npipe")
    write_survey_video(tmp_path / "train/images/dive.mp4", seconds=2, fps=4, size=(48, 32))
    slow = {sample.id for sample in open_dataset(tmp_path, 1).train}
    other = next(sample.id for sample in open_dataset(tmp_path, 4).train if sample.id not in slow)
    PointStore(tmp_path).add([Point(other, 1, 1, "pipe")])
    assert {sample.id for sample in open_dataset(tmp_path, 1).train} == slow | {other}
