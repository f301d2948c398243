"""Old exports, corrections and second opinions."""

import json
import os
import shutil

import numpy as np
import pytest

from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.labelling.drawn import Seen, finish_mask
from tests.labelling import tools
from tests.labelling.tools import coco_json, drawing, make_dataset, save, stored

A = "train/a.jpg"


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "data")


@pytest.fixture
def bring(cli, root):
    return lambda *arguments: cli("import-labels", *arguments, "--root", root).stdout


def truth(root):
    dataset = open_dataset(root)
    return dataset.read_truth(dataset.sample(A))


def draw(root, mask):
    dataset = open_dataset(root)
    finish_mask(root, A, mask, Seen.of(dataset, dataset.sample(A)))


@pytest.mark.parametrize("corrected_in", ["the tool", "the studio", "an editor"])
def test_an_old_export_never_undoes_a_correction(bring, root, tmp_path, corrected_in):
    monday = coco_json(tmp_path / "monday.json", {"a.jpg": drawing(), "b.jpg": drawing(1)})
    bring(monday)
    if corrected_in == "the tool":
        bring(coco_json(tmp_path / "friday.json", {"a.jpg": drawing(9), "b.jpg": drawing(1)}))
    elif corrected_in == "the studio":
        draw(root, drawing(9))
    else:
        save(root / "train/masks/a.png", drawing(9))
    again = shutil.copyfile(monday, tmp_path / "downloaded again.json")
    for options in ([], ["--accept", "all"]):
        assert A in bring(again, *options).partition("Older than")[2]
        assert np.array_equal(truth(root), drawing(9))
    bring(again, "--prefer", "a.jpg")
    assert np.array_equal(truth(root), drawing())


def test_masks_that_the_first_release_replaced_are_known_too(bring, root, tmp_path):
    save(root / "labelling/history/20260101-000000-000000/train/masks/a.png", drawing())
    save(root / "train/masks/a.png", drawing(9))
    assert "Older than" in bring(coco_json(tmp_path / "old.json", {"a.jpg": drawing()}))
    assert np.array_equal(truth(root), drawing(9))


def test_an_older_export_that_comes_late_does_not_count(bring, root, tmp_path):
    monday = coco_json(tmp_path / "monday.json", {"a.jpg": drawing(), "b.jpg": drawing(1)})
    os.utime(monday, (1e9, 1e9))
    bring(coco_json(tmp_path / "friday.json", {"a.jpg": drawing(9), "b.jpg": drawing(1)}))
    assert "Older than" in bring(monday)
    assert np.array_equal(truth(root), drawing(9))


def test_a_folder_that_collects_exports_can_be_imported_as_it_grows(bring, root, tmp_path):
    for shift in (0, 5, 9):
        coco_json(tmp_path / f"inbox/{shift}.json", {"a.jpg": drawing(shift), "b.jpg": drawing()})
        bring(tmp_path / "inbox")
        assert np.array_equal(truth(root), drawing(shift))


def test_an_old_skip_does_not_remove_an_image_that_was_brought_back(bring, root, tmp_path):
    bring(export := tools.label_studio_json(tmp_path / "project.json", {"a.jpg": None}))
    (root / "labelling/skipped.txt").write_text("")
    bring(export)
    assert A in open_dataset(root).by_id


@pytest.mark.parametrize("settled_by", ["alice", "bob", "the studio"])
def test_neither_labeller_wins_until_somebody_decides(bring, root, tmp_path, settled_by):
    masks = {"alice": drawing(), "bob": drawing(9), "the studio": drawing(4)}
    exports = {name: coco_json(tmp_path / f"{name}.json", {"a.jpg": masks[name]}) for name in masks}
    bring(exports["alice"])
    for again in ("bob", "alice"):
        said = bring(exports[again]).partition("Labellers disagree")[2]
        assert all(word in said for word in (A, "alice.json", "bob.json"))
        assert np.array_equal(truth(root), np.where(drawing() == drawing(9), drawing(), 255))
    if settled_by == "the studio":
        draw(root, masks[settled_by])
    else:
        bring(exports[settled_by], "--prefer", "all")
    assert "disagree" not in bring(exports["alice"]) + bring(exports["bob"])
    assert np.array_equal(truth(root), masks[settled_by])


def test_two_labellers_of_one_task_are_both_heard(bring, root, tmp_path):
    def annotation(user, shift):
        export = tools.label_studio_json(tmp_path / "project.json", {"a.jpg": drawing(shift)})
        (task,) = json.loads(export.read_text())
        return task["annotations"][0] | {"completed_by": user}

    task = {"data": {"image": "a.jpg"}, "annotations": [annotation(1, 0), annotation(2, 9)]}
    assert "user 1 against" in bring(tools.write_json(tmp_path / "project.json", [task]))
    assert (truth(root) == 255).any()
    task["annotations"][0]["ground_truth"] = True
    bring(tools.write_json(tmp_path / "project.json", [task]))
    assert np.array_equal(truth(root), drawing())


def test_whoever_was_sent_a_mask_corrects_it_but_not_a_colleague(cli, bring, root, tmp_path):
    draw(root, drawing())
    cli("export", root, "--format", "coco", "--output", tmp_path / "out")
    assert "disagree" not in bring(coco_json(tmp_path / "alice.json", {"a.jpg": drawing(5)}))
    assert np.array_equal(truth(root), drawing(5))
    assert "disagree" in bring(coco_json(tmp_path / "bob.json", {"a.jpg": drawing(12)}))


def test_a_mask_begun_before_an_import_does_not_overwrite_it(bring, root, tmp_path):
    seen = Seen.of(dataset := open_dataset(root), dataset.sample(A))
    bring(coco_json(tmp_path / "e.json", {"a.jpg": drawing()}))
    with pytest.raises(InputError, match="has changed since it was opened"):
        finish_mask(root, A, drawing(9), seen)
    assert np.array_equal(truth(root), drawing())


def test_imports_are_undone_the_last_one_first(cli, bring, root, tmp_path):
    for shift in (0, 9):
        bring(coco_json(tmp_path / "e.json", {"a.jpg": drawing(shift)}))
    bring(tmp_path / "e.json")  # which changes nothing, and so is no step
    assert "importing e.json" in cli("undo", root).stdout
    assert np.array_equal(truth(root), drawing())
    save(root / "train/masks/a.png", drawing(3))
    assert "has changed since" in cli("undo", root, check=False).stderr
    assert np.array_equal(*stored(root).values(), drawing(3))
