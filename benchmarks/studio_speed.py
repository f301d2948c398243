"""How long a person waits in the studio, in a run with 200 tracks in a 20-minute video of 1080p.

    python benchmarks/studio_speed.py WORK [--minutes 20]

The video repeats a generated clip of four sharks, whose true masks stand in for the tracker's.
Times are taken in Chromium, from the key or click to the picture that shows its result.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
from browser import on_picture, studio
from commands import pilotfish
from playwright.sync_api import Page
from speed_clips import FPS, scenes

from pilotfish.geometry import spread_points
from pilotfish.media.sources import find_sources
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.runs.tracks import TrackedSource, TrackMask
from pilotfish.synthetic.survey import write_survey

_EVERY_S, _TRACK_S, _STRIDE = 24, 8, 6  # four tracks start together; the network's step in frames
_UNTIL = """([selector, event]) => new Promise((done) => {
  let start;
  addEventListener(event, () => { start = performance.now(); }, { capture: true, once: true });
  const look = () => (start && document.querySelector(selector)
    ? done((performance.now() - start) / 1000) : requestAnimationFrame(look));
  look();
})"""

_COUNT_PICTURES = """() => {
  window.shown = 0;
  new MutationObserver(() => window.shown++)
    .observe(document.querySelector("canvas"), { attributeFilter: ["data-frame"] });
}"""


def long_run(work: Path, minutes: float, clip_s: float) -> Path:
    if (work / "run/tracks.csv").exists():
        return work / "run"
    if not (work / "four/boxes.csv").exists():
        write_survey(work / "four", scenes(clip_s)["four"])
    truth = SourceResult(work / "four/truth/four")
    length, count = len(truth.source.times_s), round(minutes * 60 * FPS)
    _repeat(work / "four/videos/four.mp4", work / "long.mp4", length, count)
    by_frame = [truth.frame_masks(frame) for frame in range(length)]

    def masks() -> Iterator[TrackMask]:
        for frame in range(count):
            group, since = divmod(frame, _EVERY_S * FPS)
            for one in by_frame[frame % length] if since <= _TRACK_S * FPS else ():
                yield TrackMask(frame, 4 * group + one.track_id, one.patch, since % _STRIDE > 0)

    (source,), rng = find_sources(work / "long.mp4"), np.random.default_rng(0)
    ids = range(1, 4 * -(-count // (_EVERY_S * FPS)) + 1)
    tracked = TrackedSource.of(source, {n: round(rng.uniform(0.55, 1), 2) for n in ids})
    SourceResult(work / "run/long").write(
        replace(tracked, labels=dict.fromkeys(ids, "shark")), masks()
    )
    TrackingRun(work / "run").record({"model.target": "shark"})
    pilotfish("measure", work / "run", "--biometrics.overlay=false")
    return work / "run"


def _repeat(clip: Path, path: Path, length: int, count: int) -> None:
    """Copy the clip's packets, which needs no encoding."""
    with av.open(path, "w") as out:
        for first in range(0, count, length):
            with av.open(clip) as given:
                stream = given.streams.video[0]
                copy = out.streams.video[0] if first else out.add_stream_from_template(stream)
                shift = round(first / FPS / stream.time_base)
                for packet in (packet for packet in given.demux(stream) if packet.size):
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        copy,
                    )
                    out.mux(packet)


def waited_s(page: Page, act: Callable[[], None], event: str, until: str) -> float:
    """From the event that `act` causes until a selector matches."""
    page.evaluate(f"(given) => {{ window.waiting = ({_UNTIL})(given); }}", [until, event])
    act()
    return page.evaluate("window.waiting")


def report(name: str, seconds: list[float]) -> None:
    median_s, worst_s = statistics.median(seconds), max(seconds)
    print(f"{name}: median {median_s:.3f} s, worst {worst_s:.3f} s of {len(seconds)}", flush=True)


def in_the_browser(run: Path, repeats: int) -> None:
    result, rng = TrackingRun(run).result(), np.random.default_rng(0)
    with studio(run, (1920, 1080)) as (page, address):
        page.goto(address)
        page.wait_for_selector(".tracks tbody tr")
        report("The page opens", [page.evaluate("performance.now()") / 1000])

        page.keyboard.press("Enter")
        seconds = []
        for at in range(1, min(repeats, len(result.source.confidences)) + 1):
            key, state = (("k", "kept"), ("d", "dropped"))[at % 2]
            until = f".card:nth-child({at})[data-state={state}]"
            seconds.append(waited_s(page, partial(page.keyboard.press, key), "keydown", until))
            time.sleep(rng.uniform(0.4, 1.6))  # at times long enough for measuring to start
        report("Keep or drop", seconds)

        page.get_by_role("link", name="Watch").click()
        page.wait_for_selector(".place:not(:empty)")
        time.sleep(repeats / 2)  # in which a person finds their way, and SAM 2 loads
        strip, last, seconds = (
            page.locator(".timeline").bounding_box(),
            len(result.source.times_s) - 1,
            [],
        )
        for x in rng.integers(strip["x"] + 1, strip["x"] + strip["width"], repeats).tolist():
            frame = round((x - strip["x"]) / strip["width"] * last)
            until = ", ".join(f"canvas[data-frame='{frame + off}']" for off in (-1, 0, 1))
            seconds.append(
                waited_s(page, partial(page.mouse.click, x, strip["y"] + 4), "pointerdown", until)
            )
        report("A seek", seconds)

        page.goto(f"{address.partition('?')[0]}#watch?source=long.mp4&frame=0")
        page.wait_for_selector(".place:text('frame 0')")
        page.evaluate(_COUNT_PICTURES)
        page.keyboard.press("Space")
        time.sleep(play_s := min(repeats / 4, last / FPS / 2))
        page.keyboard.press("Space")
        reached = int(page.locator("canvas").get_attribute("data-frame"))
        pace, rate = reached / FPS / play_s, page.evaluate("shown") / play_s
        print(f"Playing: {pace:.2f} of real time, at {rate:.0f} pictures a second")

        firsts, laters = [], []
        for frame in rng.integers(0, min(_TRACK_S * FPS, last), max(repeats // 4, 1)).tolist():
            page.goto(f"{address.partition('?')[0]}#watch?source=long.mp4&frame={frame}")
            page.wait_for_selector(f".place:text('frame {frame}')")
            page.keyboard.press("a")
            patch = result.frame_masks(frame)[0].patch
            for times, place in zip(
                [firsts, laters, laters], spread_points(patch.mask), strict=False
            ):
                spot = on_picture(page, patch.x + place[1], patch.y + place[0])
                times.append(
                    waited_s(
                        page, partial(page.mouse.click, *spot), "pointerup", ".viewer:not(.busy)"
                    )
                )
        report("A first SAM 2 click in a frame", firsts)
        report("A later one", laters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--clip_s", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    work = args.work.resolve()
    shutil.rmtree(work / "reviewed", ignore_errors=True)
    run = shutil.copytree(long_run(work, args.minutes, args.clip_s), work / "reviewed")
    report(
        "pilotfish review drop", [pilotfish("review", run, "drop", n).seconds for n in (1, 2, 3)]
    )
    for _ in range(3):
        pilotfish("review", run, "undo")
    in_the_browser(run, args.repeats)


if __name__ == "__main__":
    main()
