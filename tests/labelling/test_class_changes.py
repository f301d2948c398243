import numpy as np
import pytest
import torch

import pilotfish
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import Point, PointStore
from pilotfish.labelling.package import RequestedImage
from pilotfish.labelling.request import write_request
from pilotfish.labelling.storing import record_labels
from pilotfish.models.segmentation.late_classes import leeway_logits
from pilotfish.models.segmentation.loss import segmentation_loss
from pilotfish.models.segmentation.spots import group_points
from tests.labelling import tools
from tests.labelling.tools import NAMES, coco_json, drawing, make_dataset, save

LATER = (*NAMES, "anode")


@pytest.fixture
def root(tmp_path, cli):
    root = make_dataset(tmp_path / "data", [f"train/{name}.jpg" for name in "abc"])
    cli("import-labels", coco_json(tmp_path / "old.json", {"a.jpg": drawing()}), "--root", root)
    PointStore(root).add([Point("train/c.jpg", 1, n, name) for n, name in enumerate(NAMES)])
    return root


def unknown(root):
    dataset = open_dataset(root)
    return {sample.name: dataset.record(sample).unknown for sample in dataset.with_masks}


def meaning(root):
    dataset = open_dataset(root)
    points = [one.class_id(dataset.classes) for one in PointStore(root).points().values()]
    masks = {sample.name: dataset.read_mask(sample).tolist() for sample in dataset.with_masks}
    return dataset.classes.names, points, masks, unknown(root)


@pytest.mark.parametrize("how", ["command", "editor"])
def test_older_masks_are_unknown_for_a_later_class_until_revisited(cli, root, tmp_path, how):
    save(root / "train/masks/b.png", drawing(1))
    record_labels(open_dataset(root))
    if how == "command":
        assert "unknown in 2 older masks" in cli("classes", root, "add", "anode").stdout
    else:
        (root / "classes.txt").write_text("\n".join(LATER))
    assert unknown(root) == {"a.jpg": (3,), "b.jpg": (3,)}
    # A cumulative export brings `a` along, which nobody has looked at again.
    masks = {"a.jpg": drawing(), "b.jpg": drawing(2), "c.jpg": drawing()}
    cli("import-labels", export := coco_json(tmp_path / "e.json", masks, LATER), "--root", root)
    assert unknown(root) == {"a.jpg": (3,), "b.jpg": (), "c.jpg": ()}
    cli("import-labels", export, "--root", root, "--accept", "a.jpg")
    assert not any(unknown(root).values())


@pytest.mark.parametrize("write", [coco_json, tools.label_studio_json])
def test_so_are_masks_that_come_later_from_a_tool_without_the_class(cli, root, tmp_path, write):
    dataset = open_dataset(root)
    write_request(tmp_path / "run", 1, dataset, [RequestedImage(dataset.train[1], "")])
    pilotfish.add_class(root, "anode")
    export = write(tmp_path / "e.json", {"b.jpg": drawing()})
    assert "unknown for it: 1 mask" in cli("import-labels", export, "--root", root).stdout
    assert unknown(root) == {"a.jpg": (3,), "b.jpg": (3,)}
    cli("classes", root, "absent", "anode")
    assert not any(unknown(root).values())


def test_older_labels_hold_a_class_back_only_until_newer_ones_say_where_it_is_not(root):
    def cost():
        dataset = open_dataset(root)
        points = group_points(dataset, PointStore(root).points().values())
        leeway = leeway_logits(dataset, dataset.with_masks, points)
        silent = torch.from_numpy(dataset.unknown_classes(dataset.train[0]))
        return segmentation_loss(logits, background, (leeway * silent)[None])

    logits = torch.tensor([3.0, -5, -5, 12]).view(1, 4, 1, 1).expand(1, 4, 8, 8)
    background = torch.zeros(1, 8, 8, dtype=torch.uint8)
    pilotfish.add_class(root, "anode")
    PointStore(root).add(Point("train/c.jpg", x, 8, "anode") for x in range(30))
    assert 1 < cost() < segmentation_loss(logits, background) - 4
    PointStore(root).add(Point("train/c.jpg", x, 9, "pipe") for x in range(30))
    assert cost() < 0.02


def test_after_a_rename_points_colours_and_old_exports_follow(cli, root, tmp_path):
    (root / "labelmap.txt").write_text("background:0,0,0::\npipe:9,8,7::\nfield joint:1,2,3::")
    _, *before = meaning(root)
    cli("classes", root, "rename", "Pipe", "flow line")
    assert meaning(root) == (("background", "flow line", "field joint"), *before)
    assert "flow line:9,8,7" in (root / "labelmap.txt").read_text()
    assert "Already there" in cli("import-labels", tmp_path / "old.json", "--root", root).stdout


def test_a_merge_renumbers_everything_and_can_be_undone(cli, root, tmp_path):
    save(root / "train/masks/b.bmp", drawing(1))
    cli("import-labels", coco_json(tmp_path / "old.json", {"a.jpg": drawing(7)}), "--root", root)
    pilotfish.add_class(root, "anode")
    before = meaning(root)
    cli("classes", root, "merge", "pipe", "background")
    joints = {name: (drawing(n) // 2).tolist() for name, n in (("a.jpg", 7), ("b.jpg", 1))}
    names = ("background", "field joint", "anode")
    assert meaning(root) == (names, [0, 0, 1], joints, {"a.jpg": (2,), "b.jpg": (2,)})
    first = coco_json(tmp_path / "old.json", {"a.jpg": drawing()})
    assert "Older than" in cli("import-labels", first, "--root", root).stdout
    assert "merging 'pipe'" in pilotfish.undo_change(root)
    assert meaning(root) == before


def test_a_class_that_points_use_cannot_be_undone(cli, root):
    pilotfish.add_class(root, "anode")
    PointStore(root).add([Point("train/c.jpg", 5, 5, "anode")])
    assert "Points have been labelled 'anode'" in cli("undo", root, check=False).stderr
    PointStore(root).undo()
    cli("undo", root)
    assert (open_dataset(root).classes.names, unknown(root)) == (NAMES, {"a.jpg": ()})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "Field_Joint"], "already"),
        (["add", "pipe"], "earlier name of 'tube'"),
        (["add", "a: b"], "colons"),
        (["add", "__done__"], "meaning of its own"),
        (["rename", "background", "classes"], "looks like a heading"),
        (["rename", "weld", "seam"], "no class 'weld'"),
        (["merge", "pipe", "tube"], "same class"),
        (["merge", "tube"], "merge NAME INTO"),
    ],
)
def test_a_refused_change_changes_nothing(cli, root, arguments, cause):
    pilotfish.rename_class(root, "pipe", "tube")
    before = meaning(root)
    assert cause in cli("classes", root, *arguments, check=False).stderr
    assert meaning(root) == before


def test_a_broken_mask_stops_a_merge_before_anything_changes(cli, root):
    (root / "train/masks/b.png").write_bytes(b"?")
    assert "b.png" in cli("classes", root, "merge", "pipe", "background", check=False).stderr
    assert open_dataset(root).classes.names == NAMES
    assert np.array_equal(tools.load(root / "train/masks/a.png"), drawing())


def test_the_first_releases_list_of_classes_shows_which_are_new(root):
    (root / "labelling/masks.json").unlink()
    tools.write_json(root / "labelling/classes.json", {"format": 1, "names": NAMES})
    (root / "classes.txt").write_text("\n".join(LATER))
    save(root / "train/masks/b.png", np.where(drawing() == 2, 3, drawing()).astype(np.uint8))
    assert unknown(root) == {"a.jpg": (3,), "b.jpg": ()}


def test_points_that_are_older_than_a_class_are_unknown_for_it_too(root):
    def silent():
        (group,) = group_points(open_dataset(root), PointStore(root).points().values())
        return group.unknown[:, 3].tolist()

    pilotfish.add_class(root, "anode")
    PointStore(root).add([Point("train/c.jpg", 9, 9, "pipe")])
    assert silent() == [True, True, True, False]
    pilotfish.confirm_absent(root, "anode")
    assert not any(silent())
