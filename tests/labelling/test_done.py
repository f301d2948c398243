"""A mask counts because a person says that it is done."""

import json
from zipfile import ZipFile

import numpy as np
import pytest

from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.package import RequestedImage
from pilotfish.labelling.request import write_request
from tests.labelling import tools
from tests.labelling.tools import NAMES, make_dataset, stored

RADIUS = np.hypot(*np.ogrid[-120:120, -160:160])
DISC, TRIMMED, REDRAWN = (np.uint8(radius > RADIUS) for radius in (100, 99, 50))
DABBED = DISC.copy()
DABBED[5:11, 5:11] = 1
MARKING = (*NAMES, "__done__")


def marked(mask):
    mask = mask.copy()
    mask[:2, -2:] = 3
    return mask


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "data", [f"train/{n}.jpg" for n in "abcd"], size=(320, 240))


@pytest.fixture
def asked(root, tmp_path):
    """Only `d.jpg` has no pre-label, like a held-out image."""
    *drafted, plain = (dataset := open_dataset(root)).train
    images = [*(RequestedImage(s, "", DISC) for s in drafted), RequestedImage(plain, "")]
    return write_request(tmp_path / "run", 1, dataset, images)


@pytest.fixture
def bring(cli, root, asked):
    return lambda *arguments: cli("import-labels", *arguments, "--root", root).stdout


@pytest.mark.parametrize(
    ("write", "name"), [(tools.coco_json, "e.json"), (tools.cvat_zip, "e.zip")]
)
def test_a_dab_is_not_truth_and_a_trim_is_once_it_is_done(bring, root, tmp_path, write, name):
    unmarked = {"a.jpg": DABBED, "b.jpg": TRIMMED, "c.jpg": REDRAWN}
    waiting = bring(write(tmp_path / name, unmarked)).partition("not marked as done")[2]
    assert all(image in waiting for image in ("a.jpg", "b.jpg"))
    assert list(stored(root)) == ["train/masks/c.png"]

    done = {"a.jpg": DABBED, "b.jpg": marked(TRIMMED), "d.jpg": marked(0 * DISC)}
    bring(write(tmp_path / name, done, MARKING))
    masks = stored(root)
    assert "train/masks/a.png" not in masks
    assert np.array_equal(masks["train/masks/b.png"][2:], TRIMMED[2:])
    assert set(np.unique(masks["train/masks/d.png"])) <= {0, 255}


def test_where_people_mark_their_work_an_unmarked_mask_is_unfinished(bring, root, tmp_path):
    masks = {"a.jpg": marked(DISC), "b.jpg": REDRAWN}
    export = tools.coco_json(tmp_path / "e.json", masks, MARKING)
    assert "train/b.jpg" in bring(export).partition("not marked as done")[2]
    np.testing.assert_equal(stored(root), {"train/masks/a.png": DISC})
    bring(export, "--accept", "b.jpg")
    assert np.array_equal(stored(root)["train/masks/b.png"], REDRAWN)


def test_labelme_has_a_flag_and_label_studio_its_submit_button(bring, asked, root, tmp_path):
    document = json.loads((path := asked.folder / "labelme/a.json").read_text())
    assert document["flags"]["__done__"] is False
    bring(tools.write_json(path, document | {"flags": {"__done__": True}}))
    export = tools.label_studio_json(tmp_path / "project.json", {"b.jpg": TRIMMED, "c.jpg": DISC})
    bring(export)
    assert list(stored(root)) == ["train/masks/a.png", "train/masks/b.png"]
    tasks = json.loads(export.read_text())
    tasks[1]["annotations"][0]["lead_time"] = 12.5
    bring(tools.write_json(export, tasks))
    assert np.array_equal(stored(root)["train/masks/c.png"], DISC)


def test_no_black_mask_goes_to_cvat_and_one_that_comes_back_is_no_answer(
    bring, asked, root, tmp_path
):
    with ZipFile(asked.folder / "cvat/annotations.zip") as archive:
        sent = [name for name in archive.namelist() if name.endswith(".png")]
    assert sent == [f"SegmentationClass/{name}.png" for name in "abc"]
    whole = {"image_id": 1, "category_id": 1, "segmentation": {"size": [240, 320]}}
    whole["segmentation"]["counts"] = [0, 240 * 320]
    document = {
        "images": [{"id": 1, "file_name": "d.jpg", "width": 320, "height": 240}],
        "categories": [{"id": 1, "name": "background"}],
        "annotations": [whole],
    }
    assert "untouched" in bring(tools.write_json(tmp_path / "e.json", document))
    assert not stored(root)


def test_a_persons_empty_mask_survives_export_and_import(cli, root, tmp_path):
    path = tools.save(root / "train/masks/d.png", 0 * DISC)
    cli("export", root, "--format", "coco", "--output", tmp_path / "out")
    path.unlink()
    cli("import-labels", tmp_path / "out", "--root", root)
    np.testing.assert_equal(stored(root), {"train/masks/d.png": 0 * DISC})
