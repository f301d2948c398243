"""Gathering what is known of a source's camera: its own telemetry, and the user's settings."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pilotfish.biometrics.facts import find_scale
from pilotfish.biometrics.lens import given_lens
from pilotfish.biometrics.per_video import SourceSetup, SurveySettings
from pilotfish.biometrics.scale import Scale
from pilotfish.biometrics.settings import Settings
from pilotfish.errors import InputError
from pilotfish.media.sources import Source, SourceKind
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.telemetry.log import Log
from pilotfish.telemetry.matching import Timing, match_logs
from pilotfish.telemetry.reading import OwnLogs, read_log
from pilotfish.utils.files import fingerprint


def video_durations_s(sources: list[Source]) -> dict[str, float | None]:
    """What `open_survey` needs, from the files' headers. A broken video lasts 0 s."""
    return {source.name: _duration_s(source) for source in sources}


def _duration_s(source: Source) -> float | None:
    try:
        return None if source.kind == "photo" else source.reader.duration_s
    except InputError:
        return 0.0  # it is named when its turn comes


def open_survey(settings: Settings, durations_s: Mapping[str, float | None]) -> SurveySettings:
    """Check settings against all sources, before any long work. Photos have no duration."""
    survey = SurveySettings(settings, durations_s)
    for own in (survey.common, *survey.rows.values()):
        own.files()
        given_lens(own, long_side_px=1)
        _given_logs(own)
    videos = sum(duration_s is not None for duration_s in durations_s.values())
    single = ["telemetry_offset_s", "laser_offset_s"]
    if settings.telemetry and _given_logs(settings)[0].kind != "flight log":
        single.insert(0, "telemetry")
    for name in single:
        if videos > 1 and getattr(settings, name) is not None:
            raise InputError(
                f"--biometrics.{name} fits one video, and there are {videos}. "
                f"Give it for each in a {name} column of --biometrics.per_video."
            )
    return survey


def survey_of(
    run: TrackingRun, changes: Mapping[str, Any], results: Sequence[SourceResult]
) -> SurveySettings:
    """`open_survey` for a run and its results, with changes to the settings that it has stored."""
    stored = run.measure_settings
    durations_s = {
        source.name: None if source.kind == "photo" else source.times_s[-1]
        for source in (result.source for result in results)
    }
    unfinished = dict.fromkeys(name for name in stored.sources if name not in durations_s)
    settings = Settings(**stored.settings).changed(changes)
    return open_survey(settings, unfinished | durations_s | stored.durations_s)


def source_scale(
    own: OwnLogs,
    kind: SourceKind,
    size: tuple[int, int],
    times_s: np.ndarray,
    setup: SourceSetup,
    span: range | None = None,
) -> Scale:
    """Find a source's camera in each frame, from its own logs and its own settings.

    Logs are matched to all `times_s` of the file. Metres are for `span` only, if there is one.
    """
    (logs, problems), settings, timing = own, setup.settings, Timing()
    if kind != "photo":
        given = _given_logs(settings)
        logs = given + [log for log in logs if log.name not in [other.name for other in given]]
        offsets_s = settings.telemetry_offset_s, settings.laser_offset_s
        timing = Timing(*offsets_s, settings.capture_fps, setup.rivals_s)
    flight = match_logs(logs, times_s, timing, settings.ignored)
    flight.problems[:0] = problems
    return find_scale(settings, flight, size, times_s, span or range(len(times_s)), kind == "photo")


def _given_logs(settings: Settings) -> list[Log]:
    paths = [Path(path) for path in (settings.telemetry, settings.laser_log) if path]
    return [_read_once(path, fingerprint(path)) for path in paths]


@lru_cache(64)
def _read_once(path: Path, content: str) -> Log:
    """One flight log often serves many videos."""
    return read_log(path)
