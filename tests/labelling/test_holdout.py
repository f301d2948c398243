import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import integers, lists, sets

from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import Point, PointStore
from pilotfish.errors import InputError
from pilotfish.labelling.holdout import hold_out, reserve
from pilotfish.synthetic.pipeline import write_survey_video
from tests.labelling.tools import drawing, make_dataset, mask_folder, save, stored, write_json


@given(
    lengths=lists(integers(1, 300), min_size=1, max_size=8),
    masks=sets(integers(0, 2000), max_size=6),
    count=integers(1, 30),
    margin=integers(0, 6),
    seed=integers(0, 99),
)
def test_neighbours_never_fall_on_both_sides(lengths, masks, count, margin, seed):
    folders = np.repeat(np.arange(len(lengths)).astype(str), lengths)
    labelled = np.isin(np.arange(len(folders)), list(masks))
    blocks, zone = reserve(folders.tolist(), labelled, {"test": count, "val": count}, margin, seed)
    assert not zone[labelled].any()
    assert zone.mean() <= 2 / 3
    side = np.where(zone, "margin", "train")
    for split, block in blocks.items():
        assert (side[block] == "margin").all()
        side[block] = split
    for gap in range(1, max(margin, 2) + 1):
        a, b = side[gap:], side[:-gap]
        same_video = (folders[gap:] == folders[:-gap]) | (gap <= 2)
        assert not (same_video & (a != b) & (a != "margin") & (b != "margin")).any()
    if len(folders) >= 100 and not labelled.any():
        assert all(blocks.values())


def test_short_videos_are_held_out_whole():
    folders = np.repeat(np.arange(80).astype(str), 25)
    blocks, _ = reserve(folders.tolist(), np.zeros(2000, bool), {"val": 20}, 2, seed=0)
    assert set(np.unique(folders[blocks["val"]], return_counts=True)[1]) == {25}


def test_a_long_survey_keeps_most_of_its_pool():
    blocks, zone = reserve(
        ["dive"] * 7200, np.zeros(7200, bool), {"val": 12, "test": 12}, 2, seed=0
    )
    assert [len(block) for block in blocks.values()] == [360, 360]
    assert zone.mean() <= 0.15


def test_held_out_frames_stay_out_of_the_pool_at_any_rate(tmp_path, cli):
    root = make_dataset(tmp_path / "data", [])
    write_survey_video(root / "train/images/dive.mp4", seconds=60, fps=4, size=(32, 24))
    before = open_dataset(root, 1)
    dataset = hold_out(before, 3, 4, seed=0)
    assert (len(dataset.val), len(dataset.test)) == (3, 4)
    assert {s.id for s in (*dataset.train, *dataset.unused)} == set(before.by_id)
    assert hold_out(dataset, 9, 9, seed=1) == dataset

    def times_s(samples):
        return np.array([int(sample.image.stem[-7:]) / 4 for sample in samples])

    pool = times_s(open_dataset(root, 4).train)
    assert abs(pool[:, None] - times_s(dataset.asked_held_out)).min() > 2

    masks = {sample.image.name: drawing() for sample in dataset.asked_held_out}
    cli("import-labels", mask_folder(tmp_path / "masks", masks), "--root", root)
    assert sorted(name.split("/")[0] for name in stored(root)) == ["test"] * 4 + ["val"] * 3

    neighbour = next(s for s in dataset.unused if s.image.name not in masks)
    late = mask_folder(tmp_path / "late", {neighbour.image.name: drawing()})
    assert "kept out of training" in cli("import-labels", late, "--root", root).stdout
    assert not any(sample.labelled for sample in open_dataset(root, 1).train)


def test_supplied_splits_are_used_as_they_are(tmp_path):
    ids = [f"{split}/{n}.jpg" for split in ("train", "val", "test") for n in range(20)]
    save(make_dataset(tmp_path, ids) / "test/masks/3.png", drawing())
    dataset = hold_out(open_dataset(tmp_path), 2, 2, seed=0)
    assert len(dataset.train) == 20
    assert [sample.id for sample in dataset.asked_held_out] == ["val/5.jpg", "val/15.jpg"]


def test_a_tiny_pool_is_left_whole(tmp_path):
    dataset = hold_out(open_dataset(make_dataset(tmp_path)), 2, 2, seed=0)
    assert (len(dataset.train), dataset.asked_held_out) == (2, ())


@pytest.mark.parametrize(("old", "new"), [("day 1", "monday"), ("day 1/a.mp4", "day 1/b.mp4")])
def test_renaming_cannot_bring_held_out_frames_back(tmp_path, old, new):
    images = make_dataset(tmp_path, []) / "train/images"
    write_survey_video(images / "day 1/a.mp4", seconds=40, fps=1, size=(32, 24))
    dataset = hold_out(open_dataset(tmp_path, 1), 2, 2, seed=0)
    (images / old).rename(images / new)
    with pytest.raises(InputError, match="rename it back"):
        open_dataset(tmp_path, 1)
    (images / new).rename(images / old)
    assert open_dataset(tmp_path, 1) == dataset


def test_images_that_are_put_in_the_test_split_later_are_asked_for(tmp_path):
    ids = [f"{split}/{n}.jpg" for split in ("train", "test") for n in range(0, 40, 2)]
    save(make_dataset(tmp_path, ids) / "test/masks/4.png", drawing())
    assert not hold_out(open_dataset(tmp_path), 0, 2, seed=0).asked_held_out
    make_dataset(tmp_path, ["test/7.jpg", "test/more/a.jpg", "train/dive/a.jpg"])
    dataset = hold_out(open_dataset(tmp_path), 0, 2, seed=0)
    assert [sample.id for sample in dataset.asked_held_out] == ["test/7.jpg", "test/more/a.jpg"]
    assert not dataset.unused


@pytest.mark.parametrize("first_release", [False, True])
def test_a_new_dive_gives_its_share_away_from_all_that_is_labelled(tmp_path, first_release):
    before = hold_out(open_dataset(make_dataset(tmp_path, dive("a"))), 4, 4, seed=0)
    if first_release:
        old = {"format": 1, "spans": before.hold_out.spans, "asked": before.hold_out.asked}
        write_json(tmp_path / "labelling/holdout.json", old)
        time.sleep(0.02)
    make_dataset(tmp_path, dive("b"))
    save(tmp_path / "train/masks/b/10.png", drawing())
    PointStore(tmp_path).add([Point("train/b/30.jpg", 1, 1, "pipe")])
    dataset = hold_out(open_dataset(tmp_path), 4, 4, seed=0, busy=["train/b/50.jpg"])
    new = set(dataset.asked_held_out) - set(before.asked_held_out)
    assert {(sample.split, sample.folder) for sample in new} == {("val", "b"), ("test", "b")}
    pool = [int(sample.image.stem) for sample in dataset.train if sample.folder == "b"]
    assert {10, 30, 50} <= set(pool)
    assert min(abs(int(sample.image.stem) - frame) for sample in new for frame in pool) > 2
    assert {*before.train, *before.asked_held_out} <= set(dataset.by_id.values())
    assert hold_out(dataset, 4, 4, seed=1) == dataset


def dive(name):
    return [f"train/{name}/{frame}.jpg" for frame in range(90)]
