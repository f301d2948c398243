"""A tracking run's studio in Chromium, as a person uses it."""

import io
import json
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

import pilotfish
from benchmarks.browser import on_picture, stored
from pilotfish.geometry import Patch
from pilotfish.runs.tracks import TrackMask
from tests.biometrics.runs import swimmer, write_run
from tests.studio.runs import BAY, ROCK, photo_run, true_masks


def watch(page, server, frame, track="", source="bay.mp4"):
    page.goto(f"{server.address}#watch?source={source}&frame={frame}&track={track}")
    at_frame(page, frame)


def at_frame(page, frame):
    expect(page.locator(".viewer canvas")).to_have_attribute("data-frame", str(frame))
    if page.locator(".timeline").count():
        expect(page.locator(".place")).to_contain_text(f"frame {frame}")


def step_to(page, frame):
    now = int(page.locator(".viewer canvas").get_attribute("data-frame"))
    for _ in range(abs(frame - now)):
        page.keyboard.press("ArrowRight" if frame > now else "ArrowLeft")
    at_frame(page, frame)


def click(page, x, y, **options):
    page.mouse.click(*on_picture(page, x, y), **options)


def middle(patch):
    """A pixel well inside a mask."""
    rows, columns = np.nonzero(patch.mask)
    nearest = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
    return patch.x + columns[nearest] + 0.5, patch.y + rows[nearest] + 0.5


def ious(run, truth, track_id, shark, frames):
    masks = (run.masks("bay.mp4", frame)[track_id] for frame in frames)
    return [Patch.from_mask(m).iou(truth[f, shark]) for f, m in zip(frames, masks, strict=True)]


def test_sorting_is_stored_at_once_and_undone_step_by_step(page, serve, run, cli):
    page.goto(serve(run.folder).address)
    expect(page.locator(".tracks tbody tr")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator(".card").first).to_have_attribute("data-track", "2")  # the doubtful one
    expect(page.locator(".card img[src^=blob]")).to_have_count(2)
    stored(page, "d")
    assert run.tracks.track_id.tolist() == [1]
    assert "edit 1: drop track 2" in cli("review", run.folder).stdout
    page.keyboard.press("l")
    page.get_by_role("combobox").fill("<i>ray</i>")
    stored(page, "Enter")
    expect(page.locator(".card b").nth(1)).to_have_text("<i>ray</i>")
    assert run.tracks[["label", "review"]].to_numpy().tolist() == [["<i>ray</i>", "kept"]]

    page.reload()
    expect(page.locator("#checked")).to_have_text("2 of 2 tracks checked")
    stored(page, "z")
    assert run.tracks.label.tolist() == ["shark"]
    stored(page, "Control+z")
    expect(page.locator(".card")).to_have_count(2)
    stored(page, "a", "k")
    assert run.tracks.review.tolist() == ["kept", "kept"]
    stored(page, "z")
    assert run.tracks.review.isna().all()
    expect(page.locator("#undo")).to_be_disabled()


def test_outlines_belong_to_the_frame_in_view(page, serve, run):
    watch(page, serve(run.folder), 9)
    click(page, *ROCK.centre)
    expect(page.locator(".side h2")).to_have_count(0)
    step_to(page, 10)  # the rock's first
    click(page, *ROCK.centre)
    expect(page.locator(".side h2")).to_have_text("Track 2")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".plot .title").first).to_contain_text("Tail offset")
    width = (plot := page.locator(".plot").first).bounding_box()["width"]
    plot.click(position={"x": width * 26 / 39, "y": 30})
    at_frame(page, 26)
    page.keyboard.press("Space")
    at_frame(page, 39)


def test_splitting_merging_and_leaving_out(page, serve, run):
    def spans():
        return run.tracks[["track_id", "first_frame", "last_frame", "frames"]].to_numpy().tolist()

    watch(page, serve(run.folder), 25, track=1)
    stored(page, "s")
    assert spans() == [[1, 0, 24, 25], [2, 10, 19, 10], [3, 25, 39, 15]]
    page.keyboard.press("j")
    page.get_by_role("button", name="3 shark").click()
    expect(page.locator("#toast")).to_contain_text("now part of track 1")
    page.keyboard.press("r")
    step_to(page, 29)
    stored(page, "x")
    assert spans() == [[1, 0, 39, 35], [2, 10, 19, 10]]
    assert [1 in run.masks(None, frame) for frame in (24, 25, 29, 30)] == [True, False, False, True]


def test_a_persons_measurements_are_marked_as_theirs(page, serve, run):
    watch(page, serve(run.folder), 5, track=1)
    before = run.frames().query("track_id == 1").set_index("frame").loc[5]
    page.keyboard.press("m")
    snout, tail = (
        np.array([before[f"{end}_x"], before[f"{end}_y"]]) + 0.5 for end in ("snout", "tail")
    )
    page.mouse.move(*on_picture(page, *snout))
    page.mouse.down()
    page.mouse.move(*on_picture(page, *(snout + np.array([10, 0]))), steps=4)
    page.mouse.up()
    stored(page, "Enter")
    assert run.tracks.length_px[0] == pytest.approx(before.length_px + 10, abs=1.5)

    page.keyboard.press("m")
    for across in (0, 40, 80):
        click(page, tail[0] + across, tail[1] + 15)
    stored(page, "Enter")
    for frame in (5, 13, 21):
        step_to(page, frame)
        stored(page, "t")
    page.keyboard.press("f")
    for name, typed in (("take-off above", "0"), ("depth", "0,0"), ("35 mm", "27,98")):
        page.get_by_label(name).fill(typed)
    stored(page, "Enter")
    track = run.tracks.iloc[0]
    assert (track.length_px, track.tailbeat_hz) == pytest.approx((80, 1.25), abs=0.5)
    assert track.length_m == pytest.approx(track.length_px / BAY.pixels_per_m(0), rel=0.01)
    assert (track.by_person, track.good_frames) == ("length tailbeat", 1)
    expect(page.locator(".side dl")).to_contain_text(f"{track.length_m:.2f} m✎")
    stored(page, "z")
    assert run.tracks.length_m.isna().all()


@pytest.mark.weights
def test_a_missed_animal_is_added_with_a_click_and_a_mask_is_mended(page, serve, run, filmed):
    truth, result = true_masks(filmed), run.result()

    def headless(mask):
        kept = mask.patch.mask[:, : mask.patch.mask.shape[1] * 6 // 10]
        return TrackMask(mask.frame, 1, Patch.from_mask(kept, mask.patch.x, mask.patch.y))

    masks = [headless(m) if m.frame >= 25 else m for m in result.masks()]
    result.write(result.source, masks)
    pilotfish.measure(run.folder)
    watch(page, serve(run.folder), 25)
    page.keyboard.press("a")
    click(page, *middle(truth[25, 2]))
    stored(page, "Enter")
    expect(page.locator(".side .tag").first).to_have_text("added")
    assert min(ious(run, truth, 3, 2, range(40))) > 0.7
    assert run.tracks.tailbeat_hz[2] == pytest.approx(1.25, abs=0.1)

    click(page, *middle(headless(TrackMask(25, 1, truth[25, 1])).patch))
    page.keyboard.press("e")
    click(page, truth[25, 1].box.right - 12, middle(truth[25, 1])[1])
    stored(page, "Enter")
    expect(page.locator(".side .tag").first).to_have_text("mended")
    assert min(ious(run, truth, 1, 1, range(40))) > 0.75
    assert [m.patch.area for m in result.masks()] == [m.patch.area for m in masks]
    stored(page, "z")
    stored(page, "z")
    assert run.tracks.track_id.tolist() == [1, 2]
    assert max(ious(run, truth, 1, 1, range(25, 40))) < 0.6


@pytest.mark.weights
def test_a_killed_server_loses_nothing_and_its_work_goes_on(page, serve, run, filmed):
    page.goto(f"{(server := serve(run.folder)).address}#sort")
    expect(page.locator(".card")).to_have_count(2)
    stored(page, "d")
    stored(page, "g", "k")  # the near miss, which is yet to be outlined and followed
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("The studio has stopped")
    assert run.tracks.track_id.tolist() == [1]

    page.goto(f"{serve(run.folder, server.port).address}#sort?show=kept")
    expect(page.locator(".card .tag")).to_have_text("added")
    assert run.tracks.track_id.tolist() == [1, 3]
    assert min(ious(run, true_masks(filmed), 3, 2, range(40))) > 0.7
    stored(page, "z")
    expect(page.locator("#toast")).to_contain_text("Undone: add track 3")


@pytest.mark.weights
def test_teaching_keeps_the_review_and_marks_what_is_new(page, serve, tmp_path):
    run, sharks = photo_run(tmp_path, 6)
    page.goto(f"{serve(run.folder).address}#watch?source=0.png")
    for seed in range(4):
        expect(page.get_by_label("Source")).to_have_value(f"{seed}.png")
        at_frame(page, 0)
        click(page, *middle(Patch.from_mask(run.masks(f"{seed}.png", 0)[2])), button="right")
        page.keyboard.press("a")
        click(page, *middle(sharks[seed][1]))
        page.keyboard.press("v")
        page.get_by_role("button", name="All marked", pressed=True).wait_for()
        page.keyboard.press("n")
    before = run.tracks
    page.get_by_role("link", name="Teach").click()
    page.get_by_role("button", name="Teach and search again").click()
    expect(page.locator("#outcome")).to_contain_text(
        "2 new tracks, 2 found again, and 2 moved", timeout=600_000
    )
    expect(page.locator(".worklist .card")).to_have_count(2)

    after = run.tracks
    assert after[after.source < "4"].equals(before[before.source < "4"].astype(after.dtypes))
    for seed in (4, 5):
        found = {n: Patch.from_mask(mask) for n, mask in run.masks(f"{seed}.png", 0).items()}
        assert [
            found[n].iou(shark) > 0.6 for n, shark in zip(found, sharks[seed], strict=True)
        ] == [True] * 2
        assert after[after.source == f"{seed}.png"].review.fillna("").tolist() == ["", "new"]
    stored(page, "z")
    assert run.tracks.equals(before)


def test_exports_hold_the_review(page, serve, run):
    def downloaded(name):
        with page.expect_download() as download:
            page.get_by_label(f"Download {name}").click()
        return download.value.path().read_bytes()

    page.goto(f"{serve(run.folder).address}#sort")
    expect(page.locator(".card")).to_have_count(2)
    stored(page, "d")
    page.get_by_role("link", name="Export").click()
    tables = zipfile.ZipFile(io.BytesIO(downloaded("tables.zip")))
    assert [tables.read(name).count(b"\n") for name in ("tracks.csv", "bay/frames.csv")] == [2, 41]
    page.get_by_label("Make COCO").click()
    assert len(json.loads(downloaded("coco-"))["annotations"]) == 40


def test_names_stay_text_and_missing_footage_is_named(page, serve, tmp_path):
    name = "<img src=x onerror=alert(1)> & #1?.mp4"
    write_run(tmp_path / "run", name, swimmer(1, range(5)))
    write_run(tmp_path / "run", "b.mp4", swimmer(1, range(5)))
    run = pilotfish.measure(tmp_path / "run")
    page.goto(f"{serve(run.folder).address}#sort")
    expect(page.locator(".note")).to_contain_text("The footage is missing")
    page.keyboard.press("a")
    stored(page, "i", "Enter")
    assert run.tracks.individual.tolist() == ["A1", "A1"]
    page.get_by_role("link", name="Survey").click()
    page.get_by_role("link", name=name).click()
    expect(page.locator(".viewer .message")).to_contain_text(name)
    expect(page.locator(".side h2")).to_have_text("Track 1")
    page.get_by_role("link", name="Export").click()
    page.get_by_label("Make Data set").click()
    expect(page.get_by_role("alert")).to_contain_text("is gone or has changed")


def test_sources_appear_and_are_reviewed_while_the_search_runs(page, serve, run, filmed):
    run.write_measure_settings(sources=("bay.mp4", "later.mp4"))
    with run.lock():
        page.goto(serve(run.folder).address)
        expect(page.locator(".sources tbody tr").last).to_contain_text("waiting")
        page.keyboard.press("Enter")
        expect(page.locator(".card")).to_have_count(2)
        stored(page, "d")
        write_run(run.folder, "later.mp4", swimmer(1, range(5)))
        pilotfish.measure(run.folder)
        expect(page.locator(".card")).to_have_count(3)
    assert run.tracks.source.tolist() == ["bay.mp4", "later.mp4"]
