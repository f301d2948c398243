"""A generated inspection dive, with its navigation log and the list of what it passes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from pilotfish.media.frames import resize
from pilotfish.media.video_writer import write_video
from pilotfish.synthetic.inspection import CLASS_NAMES, PipeSection, View
from pilotfish.utils.progress import progress
from pilotfish.utils.tables import write_table

START = datetime(2024, 5, 17, 8, 30)
FIRST_KP = 12.0
_TRUTH_SIZE, _TRUTH_STEP_S = (128, 72), 0.1
_VISIBLE_SHARE, _CLEAR_SHARE = 0.001, 0.01


@dataclass(frozen=True)
class Dive:
    """A vehicle follows a pipe at about 0.8 m/s. Every third anode has another just after it.

    The water is murky for a quarter of each two minutes, and the arm reaches in every 100 s.
    `drawn` is the size at which it is rendered, before it is enlarged to `size`.
    """

    seconds: float = 60
    fps: int = 10
    size: tuple[int, int] = (384, 216)
    drawn: tuple[int, int] = (384, 216)
    seed: int = 0

    def along_m(self, time_s: float) -> float:
        return 0.8 * time_s + 3 * float(np.sin(time_s / 17))

    def view(self, time_s: float) -> View:
        murk = 0.2 + 0.5 * float(np.clip(4 - abs(time_s % 120 - 45) / 5, 0, 1))
        arm = 0.5 + 0.2 * float(np.sin(time_s)) if 22 <= time_s % 100 < 28 else None
        across_m, heading_deg = 0.25 * np.sin(time_s / 3), 90 + 12 * np.sin(time_s / 5)
        return View(self.along_m(time_s), across_m, heading_deg, murk=murk, vehicle=arm)

    def section(self) -> PipeSection:
        section = PipeSection(np.random.default_rng(self.seed), self.along_m(self.seconds) + 5)
        twins_m = section.anodes_m[::3] + np.resize([1.4, 2.2, 3.0], len(section.anodes_m[::3]))
        section.anodes_m = np.sort(np.append(section.anodes_m, twins_m))
        apart = list[list[float]]()
        for boulder in sorted(section.boulders):  # two abreast would be one event
            apart += [boulder] * (not apart or boulder[0] > apart[-1][0] + 2)
        section.boulders = apart
        return section


def write_dive(folder: Path, dive: Dive) -> Path:
    """Write a video, whose path is returned, with `navigation.csv` and the true `events.csv`."""
    section, rng = dive.section(), np.random.default_rng(dive.seed)
    path = folder / f"dive_{START:%Y%m%d_%H%M%S}.mp4"
    with write_video(path, dive.size, dive.fps, crf=20, preset="superfast") as video:
        for index in progress(
            range(round(dive.seconds * dive.fps)), "Drawing the dive", unit="frame"
        ):
            pixels, _ = section.render(dive.view(index / dive.fps), dive.drawn, rng)
            video.write(resize(pixels, dive.size), index / dive.fps)
    rows = [
        {
            "Time": (START + timedelta(seconds=second)).isoformat(" "),
            "KP": round(FIRST_KP + (along_m := dive.along_m(second)) / 1000, 5),
            "Latitude": round(58.4 + along_m / 111_195, 7),
            "Longitude": 1.9,
            "Depth (m)": round(104 + along_m / 200, 2),
        }
        for second in range(-30, int(dive.seconds) + 30)
    ]
    write_table(folder / "navigation.csv", list(rows[0]), rows)
    events = [row | {"source": path.name} for row in true_events(dive)]
    write_table(folder / "events.csv", ("source", "class", "start_s", "end_s", "kp"), events)
    return path


def true_events(dive: Dive) -> list[dict[str, object]]:
    """Each thing that ever fills 1% of the picture, for as long as it fills 0.1%."""
    section, rng = dive.section(), np.random.default_rng(0)
    places_m = {
        "anode": section.anodes_m,
        "field joint": section.joints_m,
        "boulder": np.array([boulder[0] for boulder in section.boulders]),
    }
    seen: dict[tuple[str, float], list[tuple[float, float]]] = {}
    for time_s in np.arange(0, dive.seconds - 1 / dive.fps + 1e-6, _TRUTH_STEP_S).tolist():
        _, mask = section.render(view := dive.view(time_s), _TRUTH_SIZE, rng)
        along_m = section.ground_m(view, _TRUTH_SIZE)[0]
        for class_id in np.unique(mask[mask > 0]):
            name, own_m = CLASS_NAMES[class_id], along_m[mask == class_id]
            if name in places_m:
                own_m = places_m[name][np.abs(own_m[:, None] - places_m[name]).argmin(axis=1)]
            else:
                own_m = np.full(len(own_m), -1 - (time_s // 100 if name == "vehicle" else 0))
            for place_m, count in zip(*np.unique(own_m, return_counts=True), strict=True):
                if count >= _VISIBLE_SHARE * mask.size:
                    seen.setdefault((name, float(place_m)), []).append((time_s, count / mask.size))
    return [
        {"class": name, "start_s": round(own[0][0], 2), "end_s": round(own[-1][0], 2)}
        | {"kp": FIRST_KP + place_m / 1000 if place_m >= 0 else None}
        for (name, place_m), own in seen.items()
        if max(share for _, share in own) >= _CLEAR_SHARE
    ]
