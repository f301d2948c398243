import json

import numpy as np
import pytest
from PIL import Image

from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.package import RequestedImage
from pilotfish.labelling.prelabels import tidy
from pilotfish.labelling.request import read_request, write_request
from pilotfish.media.images import read_image
from tests.labelling import tools
from tests.labelling.tools import drawing, load, make_dataset, save, stored

IDS = ("train/a.jpg", "train/one/x.jpg", "train/two/x.jpg", "train/<b>é &.jpg")


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "my data", IDS)


@pytest.fixture
def asked(root, tmp_path):
    dataset = open_dataset(root)
    images = (RequestedImage(s, "=Unsure <i>", drawing(), np.eye(6)) for s in dataset.train)
    return write_request(tmp_path / "run", 2, dataset, images)


def test_a_request_has_everything_under_safe_unique_names(asked, root, tmp_path):
    assert read_request(tmp_path / "run", 2) == asked
    assert read_request(tmp_path / "run", 3) is None
    assert asked.files["train/a.jpg"] == "a.jpg"
    for folder in ("images", "prelabels", "uncertainty"):
        assert len(list((asked.folder / folder).iterdir())) == len(IDS)
    page = (asked.folder / "index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;é" in page
    assert "=Unsure &lt;i&gt;" in page
    tasks = json.loads((asked.folder / "label-studio/tasks.json").read_text())
    assert all(task["predictions"] and "annotations" not in task for task in tasks)
    assert f"--root '{root}'" in asked.instructions(open_dataset(root))


def test_answers_find_their_images_even_after_the_pool_has_grown(asked, root, tmp_path, cli):
    make_dataset(root, ["train/later/a.jpg"])
    masks = {asked.files[image_id]: drawing(n) for n, image_id in enumerate(IDS, 1)}
    cli("import-labels", tools.label_studio_json(tmp_path / "e.json", masks), "--root", root)
    dataset = open_dataset(root)
    for n, image_id in enumerate(IDS, 1):
        assert np.array_equal(dataset.read_mask(dataset.by_id[image_id]), drawing(n))


@pytest.mark.parametrize(
    "part", ["", "cvat/annotations.zip", "annotations", "label-studio", "labelme", "prelabels"]
)
def test_a_prelabel_never_counts_by_itself(asked, root, cli, part):
    result = cli("import-labels", asked.folder / part, "--root", root)
    assert "untouched" in result.stdout
    assert all(image_id in result.stdout for image_id in IDS)
    assert not stored(root)
    assert not asked.progress(open_dataset(root)).ready


def test_a_person_can_vouch_for_a_prelabel(asked, root, cli):
    cli("import-labels", asked.folder / "annotations", "--root", root, "--accept", "a.jpg")
    assert list(stored(root)) == ["train/masks/a.png"]
    cli("import-labels", asked.folder / "annotations", "--root", root, "--accept", "all")
    assert [np.array_equal(mask, drawing()) for mask in stored(root).values()] == [True] * 4


def test_work_saved_inside_the_request_is_found_and_never_overwritten(asked, root, tmp_path, cli):
    document = json.loads((asked.folder / "labelme/a.json").read_text())
    document["shapes"].pop()
    tools.write_json(asked.folder / "labelme/a.json", document)
    cli("import-labels", asked.folder, "--root", root, "--skip", "one/x.jpg")
    assert np.array_equal(*stored(root).values(), np.minimum(drawing(), 1))
    progress = asked.progress(open_dataset(root))
    assert (progress.labelled, progress.skipped) == (("train/a.jpg",), ("train/one/x.jpg",))
    assert len(progress.pending) == 2
    assert progress.ready

    write_request(tmp_path / "run", 2, open_dataset(root), [])
    kept = tmp_path / "run/requests/round-02.earlier-1/labelme/a.json"
    assert json.loads(kept.read_text()) == document


def test_images_go_out_upright_in_eight_bits(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    root = make_dataset(tmp_path / "data", [])
    save(root / "train/images/turned.png", drawing() * 100, exif=exif)
    save(root / "train/images/deep.tif", drawing().astype(np.uint16) * 30000)
    save(root / "train/images/clear.png", Image.fromarray(drawing()).convert("RGBA"))
    dataset = open_dataset(root)
    asked = write_request(
        tmp_path / "run", 1, dataset, [RequestedImage(s, "") for s in dataset.train]
    )
    for sample in dataset.train:
        assert np.array_equal(
            load(asked.folder / "images" / asked.files[sample.id]), read_image(sample.image)
        )


def test_specks_take_the_class_around_them():
    noisy = drawing()
    noisy[5, 4] = noisy[22, 29] = 2
    assert np.array_equal(tidy(noisy, (32, 24)), drawing())
    assert np.array_equal(tidy(drawing(), (64, 48))[::2, ::2], drawing())
