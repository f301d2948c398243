"""Labelling a `fit` run in a real browser, from generated video with a tiny network."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import pilotfish
from benchmarks.browser import on_picture
from pilotfish.cli import main
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import Point, PointStore, split_point_id
from pilotfish.labelling.request import read_request
from pilotfish.synthetic.inspection import CLASS_NAMES
from pilotfish.synthetic.pipeline import write_survey_video
from tests.jobs.test_active_learning import TINY
from tests.labelling import tools

POINTS = [
    "--active_learning.unit=points",
    "--active_learning.budget=36",
    "--active_learning.rounds=3",
]
MASKS = ["--active_learning.budget=6", "--active_learning.held_out_share=0"]


@pytest.fixture(autouse=True)
def no_download(request, monkeypatch):
    if not request.node.get_closest_marker("weights"):  # opening a mask prepares SAM 2
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def root(tmp_path):
    return tools.make_dataset(tmp_path / "data", [], CLASS_NAMES)


@pytest.fixture
def truth(root):
    return write_survey_video(root / "train/images/dive.mp4", seconds=30, fps=2, size=(96, 64))


@pytest.fixture
def fit(root, truth, tmp_path):
    def fit(options):
        folders = f"--data.root={root}", f"--output={tmp_path / 'run'}"
        assert main(["fit", *TINY, "--trainer.logger=false", *folders, *options]) == 0
        return pilotfish.open_run(tmp_path / "run")

    return fit


def labels(root):
    return {point: one.label for point, one in PointStore(root).points().items()}


def question(page):
    return page.locator("[data-question]").get_attribute("data-question")


def press_for_next(page, key):
    asked = question(page)
    page.keyboard.press(key)
    expect(page.locator(f'[data-question="{asked}"]')).to_have_count(0)
    return asked


def drag(page, start, end):
    page.mouse.move(*on_picture(page, *start))
    page.mouse.down()
    page.mouse.move(*on_picture(page, *end), steps=4)
    page.mouse.up()


def opened_mask(page):
    page.wait_for_selector("[data-image] canvas[data-frame]")
    return page.locator("[data-image]").get_attribute("data-image")


def test_from_raw_video_to_a_model_with_the_server_killed(fit, root, truth, serve, page):
    given = {}

    def answer(count):
        for _ in range(count):
            image, x, y = split_point_id(question(page))
            number = int(truth[int(image[-11:-4])][y, x])
            given[press_for_next(page, str(number + 1))] = CLASS_NAMES[number]
            assert labels(root) == given

    run = fit(POINTS)
    page.goto((server := serve(run.folder)).address)
    slip = press_for_next(page, "x")
    assert labels(root) == {slip: None}
    page.keyboard.press("z")
    expect(page.locator(f'[data-question="{slip}"]')).to_be_visible()
    answer(12)
    expect(page.locator("#running")).to_contain_text("Training")
    answer(3)  # and nobody waits for it

    server.kill()
    page.keyboard.press("1")
    expect(page.locator("#alerts")).to_contain_text("The studio has stopped")
    assert labels(root) == given
    page.goto(serve(run.folder).address)
    expect(page.get_by_text("15 of 36 answers")).to_be_visible()
    answer(21)

    page.get_by_role("link", name="See the progress").click()
    expect(page.get_by_role("button", name="Go on labelling")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text=CLASS_NAMES[1]).first).to_be_visible()
    assert run.complete
    assert run.state.rounds[-1].points_seen == len(given) == 36
    assert pilotfish.load_segmenter(run.folder).predict(np.zeros((64, 96, 3), np.uint8)).size


def test_a_requested_mask_is_drafted_finished_and_undone(fit, root, serve, page):
    run = fit(MASKS)
    page.goto(serve(run.folder).address)
    image = opened_mask(page)
    for key in "b3":
        page.keyboard.press(key)
    drag(page, (10, 20), (80, 20))
    drag(page, (10, 50), (80, 50))
    page.keyboard.press("z")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.reload()
    assert (opened_mask(page), tools.stored(root)) == (image, {})

    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is saved")
    (mask,) = tools.stored(root).values()
    assert (mask[20, 12:78] == 2).all()
    assert not mask[26:].any()
    assert opened_mask(page) != image
    page.keyboard.press("z")
    expect(page.locator(f'[data-image="{image}"]')).to_contain_text("Draft saved")
    assert not tools.stored(root)

    page.keyboard.press("Delete")
    expect(page.locator("#toast")).to_contain_text("unusable")
    assert read_request(run.folder, 1).progress(open_dataset(root)).skipped == (image,)


@pytest.mark.weights
def test_a_box_outlines_a_thing_and_a_key_fills_it(fit, root, serve, page):
    picture = np.full((128, 192, 3), (20, 70, 90), np.uint8)
    disc = np.hypot(*np.ogrid[-60:68, -90:102]) < 25
    picture[disc] = 230, 200, 60
    tools.save(root / "train/images/disc.png", picture)
    page.goto(serve(fit(MASKS).folder).address + "#masks?image=train/disc.png")
    opened_mask(page)
    drag(page, (62, 32), (118, 88))
    page.keyboard.press("2")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is saved")
    painted = tools.stored(root)["train/masks/disc.png"] == 1
    assert (painted & disc).sum() / (painted | disc).sum() > 0.9


def test_steering_to_a_new_class_in_a_frame_that_was_never_sampled(fit, root, serve, page):
    run = fit(POINTS)
    pool = [sample.id for sample in open_dataset(root).train]
    PointStore(root).add(Point(pool[n], 9, 9, CLASS_NAMES[n]) for n in (0, 1))
    fit(POINTS)
    sampled = next(n for n in range(0, 56, 2) if {frame(n), frame(n + 2)} <= set(pool))
    page.goto(serve(run.folder).address + f"#dives?folder=dive_mp4&image={frame(sampled)}")
    page.wait_for_selector("[data-overlay]")
    page.keyboard.press("ArrowRight")
    page.wait_for_selector(f'[data-overlay] canvas[data-frame="{sampled + 1}"]')

    page.keyboard.press("n")
    page.keyboard.type("<b>dent</b>\n")
    expect(page.locator(".palette")).to_contain_text("<b>dent</b>")
    page.mouse.click(*on_picture(page, 40.5, 30.5))
    page.keyboard.press(str(len(CLASS_NAMES) + 1))
    expect(page.locator("#toast")).to_contain_text("Saved as <b>dent</b>")
    assert labels(root)[f"{frame(sampled + 1)}#40,30"] == "<b>dent</b>"
    assert frame(sampled + 1) in open_dataset(root, 1).by_id

    page.keyboard.press("m")
    expect(page.locator(".questions")).to_contain_text("looks like the spot")
    page.keyboard.press("v")
    page.wait_for_selector(".viewer canvas[data-frame]")
    page.keyboard.press("c")
    drag(page, (-3, 0.1), (99, 16))
    page.get_by_role("button", name="Ignore", exact=True).click()
    expect(page.get_by_text("In all images")).to_be_visible()
    expect(page.locator("dialog")).to_have_count(0)
    (region,) = open_dataset(root).regions
    assert (region.left, region.right, region.bottom) == pytest.approx((0, 1, 0.25), abs=0.01)
    page.keyboard.press("z")
    expect(page.locator("#toast")).to_contain_text("Took back ignoring a region")
    assert not open_dataset(root).regions


def frame(index):
    return f"train/dive_mp4/dive_{index:07d}.jpg"


def test_classes_are_merged_and_a_disagreement_is_settled(fit, root, serve, page, tmp_path):
    run = fit(MASKS)
    image, file = next(iter(read_request(run.folder, 1).files.items()))
    masks = np.zeros((2, 64, 96), np.uint8)
    masks[0, :20], masks[1, 30:] = 2, 3
    for name, mask in zip(("alice", "bob"), masks, strict=True):
        export = tools.coco_json(tmp_path / f"{name}.json", {file: mask}, CLASS_NAMES)
        assert main(["import-labels", str(export), f"--root={root}"]) == 0
    page.goto(serve(run.folder).address + "#classes")
    page.get_by_role("button", name=f"Rename {CLASS_NAMES[1]}").click()
    page.keyboard.type(f"{CLASS_NAMES[2]}\n")
    expect(page.locator("dialog .problem")).to_contain_text("already")
    page.keyboard.press("Escape")
    page.get_by_role("button", name=f"Merge {CLASS_NAMES[1]}").click()
    page.locator("dialog").get_by_role("button", name="Merge").click()
    expect(page.get_by_text(f"was {CLASS_NAMES[1]}")).to_be_visible()

    page.get_by_role("link", name="Masks", exact=True).click()
    page.get_by_role("button", name=file).click()
    expect(page.locator(f'[data-image="{image}"]')).to_contain_text(
        re.compile("bob.json and alice")
    )
    page.keyboard.press("v")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("is saved")
    dataset = open_dataset(root)
    assert np.array_equal(dataset.read_truth(dataset.sample(image)), masks[0] // 2)


def test_a_failed_training_is_named_on_the_page(fit, root, serve, page):
    run = fit(POINTS)
    page.goto(serve(run.folder).address + "#dives")
    shutil.copyfile(root / "classes.txt", root / "train/images/broken.mp4")
    page.get_by_role("button", name="Train now").click()
    expect(page.locator("#alerts")).to_contain_text(re.compile("Training failed: .*broken.mp4"))


def test_a_finished_request_trains_by_itself_and_the_run_can_go_on(fit, root, serve, page):
    run = fit([*MASKS, "--active_learning.budget=2", "--active_learning.rounds=1"])
    page.goto(serve(run.folder).address)
    for _ in range(2):
        image = opened_mask(page)
        for key in "b2":
            page.keyboard.press(key)
        drag(page, (10, 20), (80, 20))
        page.keyboard.press("Enter")
        expect(page.locator(f'[data-image="{image}"]')).to_have_count(0)
    page.get_by_role("button", name="Go on labelling").click()
    page.keyboard.press("Enter")
    assert opened_mask(page) in read_request(run.folder, 2).files
    expect(page.get_by_text("the model\u2019s guess")).to_be_visible()
    assert (run.state.budget, run.state.rounds[0].labelled_train) == (3, 2)


def test_a_simulation_of_the_first_release_opens_to_be_looked_at(cli, serve, page, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/fit-format-1.zip", tmp_path)
    assert "If it has moved" in cli("studio", tmp_path / "run", check=False).stderr
    state = json.loads((path := tmp_path / "run/pool.json").read_text())
    tools.write_json(path, state | {"root": str(tmp_path / "data")})
    page.goto(serve(tmp_path / "run").address)
    expect(page.locator(".figure")).to_have_text("26.9")
    expect(page.locator("#tabs a")).to_have_text(["Progress", "Dives"])
