"""Time the studio from a key press to the next question, at rest and while the model trains.

    python benchmarks/question_speed.py [--images 5000] [--height 1080] [--keep FOLDER]

The pool is generated, and repeats 20 pictures. The network is a tiny one that trains for as long as
the answers take. Each time covers writing the answer to disk and drawing the next pictures, in
Debian's chromium.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from browser import studio
from playwright.sync_api import Page

from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import PointStore
from pilotfish.jobs.launch import launch
from pilotfish.media.frames import resize
from pilotfish.media.images import read_image, write_image
from pilotfish.synthetic.pipeline import write_pipeline_set

PICTURES = 20
PAUSE_MS = 500  # a quick person's look at a question
ANSWER = """(key) => new Promise((resolve) => {
  const began = performance.now(), screen = document.querySelector("[data-question]");
  const watcher = new MutationObserver(() => {
    watcher.disconnect();
    requestAnimationFrame(() => resolve((performance.now() - began) / 1000));
  });
  watcher.observe(screen, { attributeFilter: ["data-question"] });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def write_pool(root: Path, count: int, height: int) -> None:
    source = open_dataset(write_pipeline_set(root / "source", train=PICTURES, val=0, test=0))
    rng = np.random.default_rng(0)
    for number in range(count):
        path = root / f"train/images/{number}.jpg"
        if number < PICTURES:
            pixels = resize(read_image(source.train[number].image), (height * 16 // 9, height))
            grain = rng.normal(0, 3, (*pixels.shape[:2], 1))  # so that decoding costs what it does
            write_image(path, (pixels + grain).clip(0, 255).astype(np.uint8))
        else:
            os.link(path.with_stem(str(number % PICTURES)), path)
    shutil.copyfile(source.root / "classes.txt", root / "classes.txt")


def time_answers(page: Page, count: int, state: str) -> None:
    times_s = []
    for number in range(count):
        page.wait_for_timeout(PAUSE_MS)
        times_s.append(page.evaluate(ANSWER, str(number % 3 + 1)))
    median, most = np.percentile(times_s, [50, 95])
    print(f"{state}: median {median:.3f} s, 95% within {most:.3f} s, slowest {max(times_s):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--answers", type=int, default=60, help="In each of the two states.")
    parser.add_argument("--keep", type=Path, help="Keep the pool and the run here.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, run = ((args.keep or Path(scratch)) / name for name in ("data", "run"))
        if not run.exists():
            write_pool(root, args.images, args.height)
            tiny = "--model.encoder=test_vit", "--model.pretrained=false"
            endless = "--active_learning.steps_per_round=200000", "--active_learning.unit=points"
            folders = f"--data.root={root}", f"--output={run}"
            launch("fit", [*folders, *tiny, *endless, "--active_learning.held_out_share=0"])
        PointStore(root).path.unlink(missing_ok=True)
        with studio(run) as (page, address):
            page.goto(address)
            drive(page, args.answers)
        print(f"{len(PointStore(root).points())} of {2 * args.answers} answers are on disk")


def drive(page: Page, answers: int) -> None:
    page.wait_for_selector("[data-question]")
    time_answers(page, answers, "At rest")
    page.get_by_role("link", name="Progress").click()
    page.get_by_role("button", name="Train now").click()
    page.get_by_role("link", name="Questions").click()
    page.wait_for_selector("[data-question]")
    time_answers(page, answers, "While training")
    if not page.locator("#running .job").count():
        raise SystemExit("The training ended before the answers did.")


if __name__ == "__main__":
    main()
