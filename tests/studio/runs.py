"""Runs on generated footage, as a search that makes mistakes would leave them."""

from dataclasses import replace

import numpy as np

import pilotfish
from pilotfish.geometry import Box, Patch
from pilotfish.media.images import write_image
from pilotfish.media.sources import find_sources
from pilotfish.runs.near_misses import NearMiss
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.runs.tracks import TrackedSource, TrackMask
from pilotfish.synthetic.scene import Camera, Rock, Scene, Shark
from pilotfish.synthetic.survey import write_survey
from tests.jobs.test_teach import photo

SHARKS = Shark(3.0, (-4, -2.5), tailbeat_hz=1.0), Shark(2.6, (4, 2.5), 270, tailbeat_hz=1.25)
BAY = Scene("bay", 640, 360, 10, 4, SHARKS, (Rock((6, -3)),), Camera(15), glare=0.2, srt=True)
ROCK = Box(490, 60, 60, 40)


def true_masks(folder):
    """By frame and shark."""
    return {(m.frame, m.track_id): m.patch for m in SourceResult(folder / "truth/bay").masks()}


def filled(box):
    return Patch(np.ones((int(box.height), int(box.width)), bool), int(box.x), int(box.y))


def video_run(folder):
    """Track 1 is the first shark, and track 2 a rock. The second shark is a near miss."""
    write_survey(folder, BAY)
    truth, result = true_masks(folder), SourceResult(folder / "run/bay")
    masks = [TrackMask(frame, 1, truth[frame, 1]) for frame in range(40)]
    masks += [TrackMask(frame, 2, filled(ROCK)) for frame in range(10, 20)]
    source = SourceResult(folder / "truth/bay").source
    source = replace(source, confidences={1: 0.9, 2: 0.6}, labels={1: "shark", 2: "shark"})
    result.write(source, sorted(masks, key=lambda mask: mask.frame))
    result.write_near_misses([NearMiss(20, truth[20, 2].box, 0.4, "shark")])
    TrackingRun(folder / "run").record({"model.target": "shark"})
    return pilotfish.measure(folder / "run")


def photo_run(folder, count):
    """In each photo, track 1 is a shark and track 2 the rock. The second shark is missed."""
    photos = [photo(seed) for seed in range(count)]
    for seed, (pixels, _, _) in enumerate(photos):
        write_image(folder / f"photos/{seed}.png", pixels)
    for source, (_, sharks, rock) in zip(find_sources(folder / "photos"), photos, strict=True):
        tracked = replace(
            TrackedSource.of(source, {1: 0.9, 2: 0.6}), labels={1: "shark", 2: "shark"}
        )
        masks = [TrackMask(0, 1, sharks[0]), TrackMask(0, 2, filled(rock))]
        SourceResult(folder / "run" / source.stem).write(tracked, masks)
    TrackingRun(folder / "run").record({"model.target": "shark"})
    return pilotfish.measure(folder / "run"), [sharks for _, sharks, _ in photos]
