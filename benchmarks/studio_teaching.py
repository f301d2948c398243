"""How far a few clicks in the studio take a search, on the pictures that they did not touch.

    python benchmarks/studio_teaching.py WORK --data SAMPLES [--ground beach] [--inputs 150]

A script answers from the true boxes, in Chromium. A key, a click and a drag are one input each,
and choosing a photo from the list is two. It checks whole photos, spread evenly over the survey.
"""

import argparse
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import samples
from browser import on_picture, studio
from commands import track
from playwright.sync_api import Page, expect

import pilotfish
from pilotfish.evaluation.annotations import Instance
from pilotfish.evaluation.scores import match
from pilotfish.geometry import Box, spread_points

BOX_IOU = 0.35
_TO_TEACH = 2  # the tab and its button


def pairs(truth: Sequence[Box], found: Sequence[Box]) -> list[tuple[Box, Box]]:
    sides = ([Instance(0, box) for box in side] for side in (truth, found))
    return [(true.box, hit.box) for true, hit in match(*sides, BOX_IOU, {})]


def masks_of(run: pilotfish.TrackingRun, photo: samples.Photo) -> dict[Box, pilotfish.Patch]:
    return {m.patch.box: m.patch for m in run.result(photo.path.name).reviewed_frame(0)}


def scores(run: pilotfish.TrackingRun, photos: Sequence[samples.Photo]) -> str:
    found = [list(masks_of(run, photo)) for photo in photos]
    hits = sum(len(pairs(photo.boxes, own)) for photo, own in zip(photos, found, strict=True))
    true, reported = sum(len(photo.boxes) for photo in photos), sum(map(len, found))
    return (
        f"F1 {2 * hits / (true + reported):.3f}, recall {hits / true:.2f}, "
        f"precision {hits / max(reported, 1):.2f} of {true} animals in {len(photos)} photos"
    )


def spread(photos: Sequence[samples.Photo]) -> list[samples.Photo]:
    """An order of which any beginning covers the survey evenly."""
    places = sorted(range(len(photos)), key=lambda at: f"{at:016b}"[::-1])
    return [photos[at] for at in places]


def check(page: Page, run: pilotfish.TrackingRun, photo: samples.Photo, left: int) -> int:
    """Correct one photo and mark it as checked, if enough inputs are left. Returns those used."""
    masks = masks_of(run, photo)
    matched = pairs(photo.boxes, list(masks))
    false = [patch for box, patch in masks.items() if all(box != hit for _, hit in matched)]
    missed = [box for box in photo.boxes if all(box != true for true, _ in matched)]
    if (inputs := 3 + len(false) + len(missed) + bool(missed)) > left:
        return 0
    page.get_by_label("Source").select_option(photo.path.name)
    page.wait_for_url(f"**source={photo.path.name}&frame=0*")
    for patch in false:
        (row, column), *_ = spread_points(patch.mask)
        with page.expect_response("**/api/edit?"):
            spot = on_picture(page, patch.x + column + 0.5, patch.y + row + 0.5)
            page.mouse.click(*spot, button="right")
    if missed:
        page.keyboard.press("a")
    for box in missed:
        page.mouse.move(*on_picture(page, box.x, box.y))
        page.mouse.down()
        page.mouse.move(*on_picture(page, box.right, box.bottom), steps=3)
        page.mouse.up()
    page.keyboard.press("v")
    page.get_by_role("button", name="All marked", pressed=True).wait_for()
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--ground", default="beach")
    parser.add_argument("--split", default="test")
    parser.add_argument("--inputs", type=int, default=150)
    args = parser.parse_args()
    photos = samples.seals(args.data, args.ground, args.split)
    by_name, folder = (args.work / f"{args.ground}-{name}" for name in ("by-name", "reviewed"))
    track(photos[0].path.parent, by_name, "--model.target=seal")
    shutil.rmtree(folder, ignore_errors=True)
    run, used, rest = pilotfish.open_run(shutil.copytree(by_name, folder)), _TO_TEACH + 1, []
    with studio(folder) as (page, address):
        page.goto(address)
        page.get_by_role("link", name="Watch").click()
        for photo in spread(photos):
            # It stops at the first photo that is too much, or it would go on with only easy ones.
            inputs = 0 if rest else check(page, run, photo, args.inputs - used)
            used, rest = used + inputs, rest + [photo] * (not inputs)
        print(f"{used} inputs checked {len(photos) - len(rest)} photos.")
        print(f"By name: {scores(run, rest)}", flush=True)
        page.get_by_role("link", name="Teach").click()
        start_s = time.perf_counter()
        ending = page.locator("#outcome, #alerts p")
        page.get_by_role("button", name="Teach and search again").click()
        expect(ending).to_be_visible(timeout=7_200_000)
        print(ending.inner_text(), f"({time.perf_counter() - start_s:.0f} s)")
    print(f"Taught: {scores(run, rest)}")


if __name__ == "__main__":
    main()
